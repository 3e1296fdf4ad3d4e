"""What its team means for a tree: the ways in which it may be planned, and its ceilings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from extender.cluster.holds import Hold, HoldKind, Precedence
from extender.cluster.state import Cluster
from extender.objects.needs import Amounts
from extender.objects.pod import Pod
from extender.planning.decision import Decision
from extender.planning.problem.attempt import Attempt
from extender.planning.room.ledger import Room
from extender.planning.teams.asks import ask_of, by_pod, total_of
from extender.planning.teams.borrowing import Lenders
from extender.planning.teams.rights import Rights, with_team
from extender.teams.accounts import Accounts, accounts_of, counts_as_use
from extender.teams.coverage import covered_first, figures, guarantor, judged, over_limit
from extender.teams.hierarchy import Account
from extender.teams.words import ByTeam
from solver.causes import Cause
from solver.problem import MAX_AMOUNT, Ceiling, Ints


def ways_to_plan(attempt: Attempt) -> list[Attempt]:
    """Within a guarantee, and as a borrower if that guarantee would not cover all of it."""
    if (accounts := accounts_of(attempt.cluster)) is None:
        return [attempt]
    account, own = accounts.teams.of(attempt.tree.root.namespace), accounts.held_by(attempt.own)
    ask = ask_of(attempt.cluster, accounts, attempt.tree, attempt.own)
    team, of_all = (guarantor(account, each, attempt.rights.priority, own) for each in ask)
    attempt = replace(attempt, covered=ask.least) if team else attempt
    return [
        _under(attempt, accounts, way)
        for way in dict.fromkeys((team, team if of_all is team else None))
    ]


def ways_to_check(attempt: Attempt) -> list[Attempt]:
    """A plan is valid if it is in any of these. One under way keeps its hold's precedence."""
    if (accounts := accounts_of(attempt.cluster)) is None:
        return [attempt]
    if attempt.own and attempt.own.kind is HoldKind.PLAN:
        return [replace(attempt, rights=attempt.rights._replace(precedence=attempt.own.precedence))]
    ways = ways_to_plan(attempt)
    if all(way.guarantor for way in ways):
        ways.append(_under(attempt, accounts, None))
    return ways


def _under(attempt: Attempt, accounts: Accounts, team: Account | None) -> Attempt:
    rights = with_team(attempt.rights, accounts, attempt.tree.root.namespace, team)
    return replace(attempt, rights=rights, guarantor=team)


def precedence_of(
    cluster: Cluster, rights: Rights, decision: Decision, own: Hold | None
) -> Precedence:
    """Of the hold for a plan: that of a guarantee only if all of the plan is within one."""
    if (accounts := accounts_of(cluster)) is None:
        return rights.precedence
    pods, teams = [pod for pod, _, _ in decision.assignments], accounts.teams
    asked = total_of(accounts, by_pod(cluster, accounts, pods, own).values())
    team = guarantor(teams.of(pods[0].namespace), asked, rights.priority, accounts.held_by(own))
    return with_team(rights, accounts, pods[0].namespace, team).precedence


def ceilings(
    attempt: Attempt,
    accounts: Accounts,
    room: Room,
    asks: Sequence[Amounts],
    lenders: Lenders | None,
) -> Iterator[Ceiling]:
    """Each limit above the tree, and the guarantee that it is to keep within. `asks` by shape."""
    account, own = accounts.teams.of(attempt.tree.root.namespace), accounts.held_by(attempt.own)
    limited = [each for each in account.chain() if each.limit]
    if not (limited or attempt.guarantor):
        return
    least = ask_of(attempt.cluster, accounts, attempt.tree, attempt.own).least
    nothing = np.zeros(0, dtype=np.int64)

    def by_shape(name: str) -> Ints:
        return np.array([min(dict(ask).get(name, 0), MAX_AMOUNT) for ask in asks], np.int64)

    for each in limited:
        for name, amount in least:
            if name in each.limit:
                used = each.used(name) - own[name]
                if room is Room.NOW:
                    used += each.leaving[name]
                yield Ceiling(
                    by_shape(name),
                    *(lenders.frees(each, name) if lenders else (nothing, nothing)),
                    max(each.limit[name] - used, -MAX_AMOUNT),
                    f"the limit of {each}",
                    ByTeam.OVER_LIMIT(**figures(each, each.limit, name, used, amount)),
                )
    if team := attempt.guarantor:
        first = dict(covered_first(account, attempt.rights.priority, own))[team]
        for name, amount in judged(account, least):
            if name in team.borrows_above:
                headroom = max(team.borrows_above[name] - first[name], -MAX_AMOUNT)
                facts = figures(team, team.borrows_above, name, first[name], amount)
                said = f"the guarantee of {team}", ByTeam.PAST_GUARANTEE(**facts)
                yield Ceiling(by_shape(name), nothing, nothing, headroom, *said)


def awaits_exits(cluster: Cluster, hold: Hold) -> bool:
    """Whether the hold's pods would pass a limit while pods of its team have yet to exit."""
    if hold.ready or (accounts := accounts_of(cluster)) is None or not counts_as_use(hold):
        return False
    asked = accounts.cost(hold.pods)
    return any(
        asked[name] and each.leaving[name] and each.used(name) + each.leaving[name] > most
        for each in accounts.teams.of(hold.root.namespace).chain()
        for name, most in each.limit.items()
    )


def limit_of_pod(
    cluster: Cluster, accounts: Accounts, pod: Pod, more: Mapping[str, int]
) -> Cause | None:
    """The limit that binding this lone pod would pass, after `more`."""
    holds = [hold for hold in cluster.holds.of_pod.get(pod.uid, ()) if counts_as_use(hold)]
    if pod.uid in cluster.running.rows or any(hold.ready for hold in holds):
        return None
    credit = accounts.freed({pod.uid})
    credit.subtract(more)
    [asked] = accounts.asked(cluster, [pod], {pod.uid})
    return over_limit(accounts.teams.of(pod.namespace), asked, lambda _: credit, leaving=True)


def with_team_causes(attempt: Attempt, verdict: Decision) -> Decision:
    """Add to the reason that a tree does not fit where it stands with its team."""
    if (accounts := accounts_of(attempt.cluster)) is None:
        return verdict
    account, own = accounts.teams.of(attempt.tree.root.namespace), accounts.held_by(attempt.own)
    least = ask_of(attempt.cluster, accounts, attempt.tree, attempt.own).least
    if limit := over_limit(account, least, lambda _: own):
        if not verdict.has(ByTeam.OVER_LIMIT):
            verdict = verdict.noting(limit)
        elif not verdict.retry_at:  # room is beside the point
            verdict = replace(verdict, causes=(limit,))
        return replace(verdict, remedies=())
    governed = tuple((name, amount) for name, amount in least if name in accounts.teams.governed)
    if not governed:
        return verdict
    return verdict.noting(_cover(account, judged(account, governed), attempt.rights.priority, own))


def _cover(account: Account, asked: Amounts, priority: int, own: Mapping[str, int]) -> Cause:
    if account.problem:
        return ByTeam.TEAM_NOT_VALID(team=account.name, problem=account.problem.message)
    if not account.name:
        return ByTeam.NO_TEAM()
    within = guarantor(account, asked, priority, own)
    team = within or next((each for each in account.chain() if each.guaranteed), account)
    used = dict(covered_first(account, priority, own))[team]
    spare = {
        (name, amount): team.borrows_above[name] - used[name] - amount
        for name, amount in asked
        if name in team.borrows_above
    }
    if not spare:
        return ByTeam.NOTHING_GUARANTEED(team=account.name)
    name, amount = min(spare, key=spare.__getitem__)
    above = str(priority) if used[name] < team.used(name) - own[name] else ""
    code = ByTeam.WITHIN_GUARANTEE if within else ByTeam.WOULD_BORROW
    return code(above=above, **figures(team, team.borrows_above, name, used[name], amount))

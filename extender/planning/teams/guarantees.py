"""What its team means for a tree: the ways in which it may be planned, and its ceilings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from extender.cluster.holds import Hold, HoldKind, Precedence
from extender.cluster.state import Cluster
from extender.objects.needs import Amounts
from extender.objects.pod import Pod
from extender.objects.resources import on_type, untyped
from extender.planning.decision import Assignment, Decision, Unit
from extender.planning.problem.attempt import Attempt
from extender.planning.room.ledger import Room
from extender.planning.teams.asks import ask_of, by_pod, total_of
from extender.planning.teams.borrowing import Lenders
from extender.planning.teams.rights import Rights, with_team
from extender.planning.trees.node_types import is_accelerated
from extender.teams.accounts import Accounts, accounts_of, counts_as_use
from extender.teams.coverage import covered_first, figures, guarantor, judged, over_limit
from extender.teams.hierarchy import Account
from extender.teams.words import ByTeam
from solver.causes import Cause, Ground
from solver.problem import MAX_AMOUNT, Ceiling, Ints


def ways_to_plan(attempt: Attempt) -> list[Attempt]:
    """On each node type: within a guarantee, and as a borrower if that would not cover all of it.

    Among ways that cost the same the first wins: a guarantee, and then the pods' own preference.
    """
    types = attempt.node_types()
    ways = [way for each in types for way in _ways_on(attempt, each)]
    if len(types) > 1:
        ways.sort(key=lambda way: (way.guarantor is None, way.node_type is None, -_liking(way)))
    return [way for way in ways if not way.barred] or ways[:1]


def ways_to_check(attempt: Attempt, assignments: Sequence[Assignment]) -> list[Attempt]:
    """A plan is valid if it is in any of these. One under way keeps its hold's precedence."""
    allowed, type_of = attempt.node_types(), attempt.cluster.nodes.type_of
    taken = {type_of(node) for pod, _, node in assignments if is_accelerated(pod)}
    node_type = next((each for each in allowed if {each} == taken), allowed[-1])
    attempt = replace(attempt, node_type=node_type, placed=tuple(assignments))
    if (accounts := accounts_of(attempt.cluster)) is None:
        return [attempt]
    if attempt.own and attempt.own.kind is HoldKind.PLAN:
        return [replace(attempt, rights=attempt.rights._replace(precedence=attempt.own.precedence))]
    ways = _ways_on(attempt, node_type)
    if all(way.guarantor for way in ways):
        ways.append(_under(attempt, accounts, None))
    return ways


def _ways_on(attempt: Attempt, node_type: str | None) -> list[Attempt]:
    if node_type != attempt.node_type:
        attempt = replace(attempt, node_type=node_type)
    if (accounts := accounts_of(attempt.cluster)) is None:
        return [attempt]
    account, own = accounts.teams.of(attempt.tree.root.namespace), accounts.held_by(attempt.own)
    ask = ask_of(attempt.cluster, accounts, attempt.tree, attempt.own, node_type)
    team, of_all = (guarantor(account, each, attempt.rights.priority, own) for each in ask)
    by_type = {
        untyped(name)[0] for each in account.chain() for name in each.guaranteed if "@" in name
    }
    if node_type is None and not by_type.isdisjoint(dict(ask.most)):
        team = of_all = None  # some of its pods might land beyond the guarantee of their type
    attempt = replace(attempt, covered=ask.least) if team else attempt
    return [
        _under(attempt, accounts, way)
        for way in dict.fromkeys((team, team if of_all is team else None))
    ]


def _liking(way: Attempt) -> int:
    nodes, pod = way.cluster.nodes, next(filter(is_accelerated, way.tree.pending()))
    scores = nodes.preference(pod.needs.nodes)
    if scores is None or way.node_type is None:
        return 0
    return int(scores[nodes.of_type(way.node_type)].max(initial=0))


def _under(attempt: Attempt, accounts: Accounts, team: Account | None) -> Attempt:
    rights = with_team(attempt.rights, accounts, attempt.tree.root.namespace, team)
    own_team = accounts.teams.of(attempt.tree.root.namespace)
    barred = ByTeam.ONLY_WITHIN() if attempt.tree.wishes.pinned and team is not own_team else None
    return replace(attempt, rights=rights, guarantor=team, barred=barred)


def precedence_of(
    cluster: Cluster, rights: Rights, decision: Decision, own: Hold | None
) -> Precedence:
    """Of the hold for a plan: that of a guarantee only if all of the plan is within one."""
    if (accounts := accounts_of(cluster)) is None:
        return rights.precedence
    pods, teams = [pod for pod, _, _ in decision.assignments], accounts.teams
    amounts, type_of = by_pod(cluster, accounts, pods, own), cluster.nodes.type_of
    placed = [on_type(amounts[pod.uid], type_of(node)) for pod, _, node in decision.assignments]
    asked = total_of(accounts, placed)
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
    nothing = np.zeros(0, dtype=np.int64)
    if attempt.barred:
        every = np.ones(len(asks), dtype=np.int64)
        yield Ceiling(every, nothing, nothing, 0, "its team's guarantee", attempt.barred)
    if not (limited or attempt.guarantor):
        return
    least = ask_of(attempt.cluster, accounts, attempt.tree, attempt.own, attempt.node_type).least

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
        for name, amount in judged(team, least):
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
    cluster: Cluster, accounts: Accounts, pod: Pod, more: Mapping[str, int], node_type: str
) -> Cause | None:
    """The limit that binding this lone pod on that type would pass, after `more`."""
    holds = [hold for hold in cluster.holds.of_pod.get(pod.uid, ()) if counts_as_use(hold)]
    if pod.uid in cluster.running.rows or any(hold.ready for hold in holds):
        return None
    credit = accounts.freed({pod.uid})
    credit.subtract(more)
    [asked] = accounts.asked(cluster, [pod], {pod.uid})
    account, asked = accounts.teams.of(pod.namespace), on_type(asked, node_type)
    pinned = cluster.wishes_of(pod).pinned
    if pinned and guarantor(account, asked, pod.priority, credit) is not account:
        return ByTeam.ONLY_WITHIN()
    return over_limit(account, asked, lambda _: credit, leaving=True)


def with_team_causes(attempt: Attempt, verdict: Decision) -> Decision:
    """Add to the reason that a tree does not fit where it stands with its team."""
    if (accounts := accounts_of(attempt.cluster)) is None:
        return verdict
    account, own = accounts.teams.of(attempt.tree.root.namespace), accounts.held_by(attempt.own)
    least = ask_of(attempt.cluster, accounts, attempt.tree, attempt.own, attempt.node_type).least
    if limit := over_limit(account, least, lambda _: own):
        if not verdict.has(ByTeam.OVER_LIMIT):
            verdict = verdict.noting(limit)
        elif not verdict.retry_at:  # room is beside the point
            verdict = replace(verdict, causes=(limit,))
        return replace(verdict, remedies=())
    governed = tuple((name, amount) for name, amount in least if name in accounts.teams.governed)
    if not governed:
        return verdict
    return verdict.noting(_cover(account, governed, attempt.rights.priority, own))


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
        for name, amount in judged(team, asked)
        if name in team.borrows_above
    }
    if not spare:
        return ByTeam.NOTHING_GUARANTEED(team=account.name)
    name, amount = min(spare, key=spare.__getitem__)
    above = str(priority) if used[name] < team.used(name) - own[name] else ""
    code = ByTeam.WITHIN_GUARANTEE if within else ByTeam.WOULD_BORROW
    return code(above=above, **figures(team, team.borrows_above, name, used[name], amount))


def notice_for(cluster: Cluster, namespace: str, victims: Iterable[Unit]) -> float:
    """The longest notice that the teams of these victims give before their room is taken back."""
    if (accounts := accounts_of(cluster)) is None:
        return 0.0
    seconds, teams = 0.0, accounts.teams
    for unit in victims:
        account = teams.of(unit.pods[0].namespace)
        # A recorded plan does not say why a victim goes.
        recorded = unit.grounds[:1] == (Ground.RECORDED(),) and account is not teams.of(namespace)
        if unit.borrowed or recorded:
            seconds = max(seconds, account.reclaim_after)
    return seconds

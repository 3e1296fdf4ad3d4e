"""Where a job stands with its team: within a guarantee, borrowing, or stopped by a limit."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from extender.objects.kind import Json
from extender.objects.needs import Amounts
from extender.objects.resources import is_accelerator, untyped
from extender.teams.hierarchy import Account
from extender.teams.words import ByTeam, quantity
from solver.causes import Cause

Credit: TypeAlias = Callable[[Account], Mapping[str, int]]  # use that is to be left out


class Ask(NamedTuple):
    """What a job would add to its team's use, of the resources that Teams name."""

    least: Amounts  # to start at all; each resource that a pod asks for is here, even with 0
    most: Amounts


def no_credit(account: Account) -> Mapping[str, int]:
    return Counter()


def judged(account: Account, asked: Amounts) -> Amounts:
    """Work with an accelerator that any team is guaranteed is judged by those alone.

    On a node type for which the team has a guarantee, it is judged by that guarantee alone.
    """
    governed, left = account.borrows_above, dict(asked)
    for name, amount in asked:
        resource, node_type = untyped(name)
        if node_type and name in governed and resource in left:
            left[resource] -= amount
            if left[resource] <= 0:
                del left[resource]
    return (
        tuple(each for each in left.items() if each[0] in governed and is_accelerator(each[0]))
        or asked
    )


def covered_first(
    account: Account, priority: int, own: Mapping[str, int] = {}
) -> Iterator[tuple[Account, Counter[str]]]:
    """The team and each ancestor, with the use that its guarantee covers before such a job.

    `own` is what the job's hold has of that use.
    """
    passed = Counter(own)  # what an ancestor would count only for a guarantee further down
    for each in account.chain():
        yield each, each.staying + each.held - each.behind(priority) - passed
        passed += each.behind(priority) - each.gives_way(priority)


def guarantor(
    account: Account, asked: Amounts, priority: int, own: Mapping[str, int] = {}
) -> Account | None:
    """The team itself or its nearest ancestor whose guarantee would cover this."""
    for each, used in () if account.problem else covered_first(account, priority, own):
        most, counted = each.borrows_above, judged(each, asked)
        if any(each.guaranteed.get(name) for name, _ in counted) and all(
            not amount or used[name] + amount <= most[name]
            for name, amount in counted
            if name in most
        ):
            return each
    return None


def best_guarantor(
    account: Account, asks: Iterable[Ask], priority: int, own: Mapping[str, int] = {}
) -> Account | None:
    """The nearest on any of the node types that a job may take."""
    found = {guarantor(account, ask.least, priority, own) for ask in asks}
    return next((each for each in account.chain() if each in found), None)


def over_limit(
    account: Account, asked: Amounts, credit: Credit = no_credit, *, leaving: bool = False
) -> Cause | None:
    """A limit that this would pass, if any. With `leaving`, pods count until they exit."""
    for each in account.chain():
        for name, amount in asked:
            if amount and name in each.limit:
                used = each.used(name) + leaving * each.leaving[name]
                if used - credit(each)[name] + amount > each.limit[name]:
                    return ByTeam.OVER_LIMIT(**figures(each, each.limit, name, used, amount))
    return None


def figures(team: Account, most: Mapping[str, int], name: str, used: int, needs: int) -> Json:
    """The facts of a cause that concerns a limit or a guarantee."""
    amounts = {"needs": needs, "most": most[name], "used": used}
    return {"team": team.name} | {key: quantity(name, each) for key, each in amounts.items()}

"""Where a job stands with its team: within a guarantee, borrowing, or stopped by a limit."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from extender.objects.kind import Json
from extender.objects.needs import Amounts
from extender.objects.resources import is_accelerator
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
    """Work with an accelerator that any team is guaranteed is judged by those alone."""
    governed = account.borrows_above
    return tuple((n, amount) for n, amount in asked if n in governed and is_accelerator(n)) or asked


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
    asked = judged(account, asked)
    for each, used in () if account.problem else covered_first(account, priority, own):
        most = each.borrows_above
        if any(each.guaranteed.get(name) for name, _ in asked) and all(
            not amount or used[name] + amount <= most[name]
            for name, amount in asked
            if name in most
        ):
            return each
    return None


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

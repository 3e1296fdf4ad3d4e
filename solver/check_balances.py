"""The checker's part for teams. Like the rest of it, it shares nothing with the search."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from solver.problem import Balance, Ceiling, Mask, Problem


def balance_faults(problem: Problem, placed: Mapping[int, int], evicted: Mask) -> Iterator[str]:
    for term in broken_terms(problem, placed, evicted):
        verb = "it would go past" if isinstance(term, Ceiling) else "its victims would take from"
        yield f"{verb} {term.label}"


def broken_terms(
    problem: Problem, placed: Mapping[int, int], evicted: Mask
) -> Iterator[Ceiling | Balance]:
    """`placed` has the pods of each shape, and `evicted` marks candidate rows."""
    for ceiling in problem.ceilings:
        asked = sum(int(ceiling.asks[shape]) * pods for shape, pods in placed.items())
        freed = sum(ceiling.frees[evicted[ceiling.candidates]].tolist())
        if asked and asked - freed > ceiling.headroom:
            yield ceiling
    for balance in problem.balances:
        if not _keeps(problem, balance, evicted):
            yield balance


def _keeps(problem: Problem, balance: Balance, evicted: Mask) -> bool:
    surplus, goes = balance.surplus.tolist(), evicted[balance.candidates]
    units: dict[int, list[int]] = defaultdict(lambda: [0] * len(surplus))
    owners = problem.candidates.unit[balance.candidates[goes]].tolist()
    for unit, amounts in zip(owners, balance.amounts[goes].tolist(), strict=True):
        units[unit] = [a + b for a, b in zip(units[unit], amounts, strict=True)]
    borrowed = [
        index
        for index, lost in enumerate(zip(*units.values(), strict=True))
        if (sum(lost) - max(lost) < surplus[index] and balance.last_may_cross)
        or sum(lost) <= surplus[index]
    ]
    return all(any(amounts[index] for index in borrowed) for amounts in units.values())

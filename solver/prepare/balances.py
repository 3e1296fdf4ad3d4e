"""A problem's balances and ceilings, by unit.

They only rule plans out. So whatever ignores them gives a valid bound, and no valid plan.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from solver.prepare.arrays import NONE, sum_by
from solver.problem import Balance, Ceiling, Ints, Mask, Problem


class UnitBalance(NamedTuple):
    balance: Balance
    units: Ints
    amounts: Ints  # (units, K), cut off where more makes no difference

    def kept(self, amounts: Ints) -> bool:
        """Whether victims with these amounts may go together."""
        lost = amounts.sum(axis=0)
        if self.balance.last_may_cross:
            lost += 1 - amounts.max(axis=0, initial=0)
        return bool(amounts[:, lost <= self.balance.surplus].any(axis=1).all())


class UnitCeiling(NamedTuple):
    ceiling: Ceiling
    units: Ints
    frees: Ints

    def allowance(self, evicted: Mask | None) -> int:
        """What the placed pods may ask for."""
        freed = 0 if evicted is None else sum(self.frees[evicted[self.units]].tolist())
        return self.ceiling.headroom + freed

    def asked(self, pods: Mapping[int, int]) -> int:
        return sum(int(self.ceiling.asks[shape]) * count for shape, count in pods.items())

    def excess(self, pods: Mapping[int, int], evicted: Mask | None) -> int:
        asked = self.asked(pods)
        return max(0, asked - self.allowance(evicted)) if asked else 0


def unit_balances(problem: Problem) -> Iterator[UnitBalance]:
    """Leaves out those that allow all their units to go."""
    for balance in problem.balances:
        units, index = np.unique(problem.candidates.unit[balance.candidates], return_inverse=True)
        most = np.maximum(balance.surplus, 0) + 1
        amounts = sum_by(index, np.minimum(balance.amounts, most), len(units))
        each = UnitBalance(balance, units, np.minimum(amounts, most))
        if not each.kept(each.amounts):
            yield each


def unit_ceilings(problem: Problem, demand: Mapping[int, int]) -> Iterator[UnitCeiling]:
    """Leaves out those that allow every pod."""
    for ceiling in problem.ceilings:
        if UnitCeiling(ceiling, NONE, NONE).excess(demand, None):
            owners = problem.candidates.unit[ceiling.candidates]
            units, index = np.unique(owners, return_inverse=True)
            frees = sum_by(index, ceiling.frees, len(units))
            yield UnitCeiling(ceiling, units[frees > 0], frees[frees > 0])

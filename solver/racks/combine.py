"""Chooses a fill for some racks of a region, so that every replica has a place.

The racks depend on each other only through the number of replicas, shared units and budgets. The
linear relaxation over the fills known so far puts a price on each of those. At these prices each
rack finds its cheapest fill alone, which gives new fills and a lower bound on every plan. The bound
is worked out here and holds for any prices.
"""

from dataclasses import dataclass

import numpy as np

from solver.exact.engine import run_simplex
from solver.exact.program import Linear, LinearBuilder
from solver.prepare.arrays import Floats, float_sums
from solver.prepare.clock import Clock, OutOfTimeError
from solver.prepare.units import Levels
from solver.problem import Mask
from solver.racks.fills import Filler
from solver.racks.region import Fills, Racks

_TIES = 1e-3  # the most that the levels with no weight add to any plan, to break ties
_ERROR = 1e-11  # relative to the terms that are summed
_LOOSE = 2**20  # an upper bound that never binds, so that rows get the duals


@dataclass(frozen=True, eq=False)
class Bound:
    """A plan that uses a fill costs at least `value` plus its price, less `par[rack, pattern]`."""

    value: float
    filler: Filler  # with the prices
    least: Floats  # (racks, patterns), no fill's price is lower
    par: Floats


class Combination:
    """The program over some fills. It chooses fills, shared units and budget violations.

    Levels are `held` from the top. Only the `tracked` units count as shared. If `relaxed`,
    replicas may be missing, so that there is always a solution.
    """

    def __init__(self, racks: Racks, fills: Fills, held: Levels, tracked: Mask, relaxed: bool):
        units, program, count = racks.task.units, LinearBuilder(), racks.replicas.count
        upper = _LOOSE if relaxed else 1
        chosen = program.variables(np.full(len(fills.rack), upper))
        fill, share = racks.shares(fills)
        fill, share = (column[tracked[racks.share_unit[share]]] for column in (fill, share))
        shared, unit = np.unique(racks.share_unit[share], return_inverse=True)
        evicted = program.variables(np.full(len(shared), upper))
        hit = np.flatnonzero(units.mask(shared)[units.hit_unit])
        self.budgets, budget = np.unique(units.hit_budget[hit], return_inverse=True)
        excess = program.variables(np.full(len(self.budgets), _LOOSE))
        self.missing = program.variables(count * relaxed)
        self.levels = np.zeros((len(program.upper), units.depth), dtype=np.int64)
        self.levels[chosen] = racks.cost[fills.covers].sum(axis=1)
        self.levels[evicted, units.level[shared]] = units.amount[shared]
        self.levels[excess, 0] = 1

        # The order of the rows is that in which `Pricing` reads their duals.
        patterns = racks.patterns[fills.pattern]
        own, kind = np.nonzero(patterns)
        lacking = np.arange(len(count)), self.missing, -1
        program.all_at_most(-count, (kind, own, -patterns[own, kind]), lacking)
        variable, level = np.nonzero(self.levels[:, : len(held)])
        program.all_at_most(
            np.array(held, np.int64), (level, variable, self.levels[variable, level])
        )
        spends = budget, evicted[np.searchsorted(shared, units.hit_unit[hit])], units.hits[hit]
        program.all_at_most(
            units.allowed[self.budgets], spends, (np.arange(len(excess)), excess, -1)
        )
        self.shares, sample, row = np.unique(share, return_index=True, return_inverse=True)
        implied = np.arange(len(sample)), evicted[unit[sample]], -1
        program.all_at_most(np.zeros_like(sample), (row, fill, 1), implied)
        program.all_at_most(np.ones(len(racks.alive), np.int64), (fills.rack, chosen, 1))
        self.program: Linear = program.linear()


class Pricing:
    """Minimizes a weighted sum of the levels in the relaxation, adding to `fills` on the way."""

    def __init__(self, racks: Racks, fills: Fills, weights: Floats, held: Levels) -> None:
        self._racks, self._weights, self._held, self.fills = racks, weights, held, fills
        units = racks.task.units
        self.tracked: Mask = units.budgeted | (units.level <= np.flatnonzero(weights)[-1])
        ties = np.where(np.cumsum(weights[::-1])[::-1] > 0, 0, units.weights / units.weights[0])
        self._ties = _TIES * ties / max(float(units.amount @ ties[units.level]), 1e-300)
        self.value = np.inf  # of the relaxation over `fills`
        self.bound: Bound | None = None
        self._center: Floats | None = None
        self._sizes = np.cumsum([len(racks.replicas.kinds), len(held), len(units.allowed)])

    def seed(self, clock: Clock) -> None:
        """Starts from a cheap fill for each rack and pattern."""
        filler = self._filler(np.zeros(self._sizes[-1] + len(self._racks.share_unit)))[0]
        self.fills = self.fills.joined(filler.any_fills(clock))

    def step(self, penalty: float, clock: Clock) -> bool:
        """One round, and whether it found a fill. A missing replica costs `penalty`."""
        racks = self._racks
        choice = Combination(racks, self.fills, self._held, self.tracked, relaxed=True)
        objective = choice.levels @ self._weights
        objective[choice.missing] = penalty
        if (relaxation := run_simplex(choice.program, objective, clock)) is None:
            raise OutOfTimeError
        self.value = float(objective @ relaxation[0])
        rows = np.concatenate(
            (
                np.arange(self._sizes[1]),
                self._sizes[1] + choice.budgets,
                self._sizes[2] + choice.shares,
            )
        )
        duals = np.zeros(self._sizes[-1] + len(racks.share_unit))
        duals[rows] = np.maximum(-relaxation[1][: len(rows)], 0)
        known = len(self.fills.rack)
        # The duals swing from round to round. Halfway to the best so far, they settle sooner.
        if self._center is not None:
            self._try((duals + self._center) / 2, clock)
        if len(self.fills.rack) == known:
            self._try(duals, clock)
        return len(self.fills.rack) > known

    def _try(self, duals: Floats, clock: Clock) -> None:
        racks, kinds = self._racks, duals[: self._sizes[0]]
        filler, refund, duals = self._filler(duals)
        worth = racks.patterns @ kinds
        least, found = filler.bargains(worth, self.fills, clock)
        gain = (worth - least).max(axis=1, initial=0)
        income, outgo = float(kinds @ racks.replicas.count), float(gain.sum()) + refund
        value = income - outgo - _TIES - _ERROR * (income + outgo)
        if self.bound is None or value > self.bound.value:
            self.bound, self._center = Bound(value, filler, least, worth - gain[:, None]), duals
        self.fills = self.fills.joined(found)

    def _filler(self, duals: Floats) -> tuple[Filler, float, Floats]:
        """The prices, what the held levels and budgets allow for free, and the duals used."""
        racks, units = self._racks, self._racks.task.units
        kinds, levels, budgets, shares = np.split(duals, self._sizes)
        weights = self._weights + self._ties + np.pad(levels, (0, units.depth - len(levels)))
        budgets = np.minimum(budgets, weights[0])
        whole = units.amount * weights[units.level]
        whole += float_sums(units.hit_unit, units.hits * budgets[units.hit_budget], units.count)
        # A unit's shares add up to its cost: what the duals leave of it is spread evenly.
        unit = racks.share_unit
        given, whole = float_sums(unit, shares, units.count)[unit], whole[unit]
        shares = shares * np.minimum(1, whole / np.maximum(given, 1e-30))
        pieces = np.bincount(racks.piece_share)
        shares += np.maximum(whole - given, 0) * pieces / np.bincount(unit, pieces)[unit]
        refund = float(levels @ np.array(self._held) + budgets @ units.allowed)
        return (
            Filler(racks, weights, shares, self.tracked),
            refund,
            np.concatenate((kinds, levels, budgets, shares)),
        )

"""Minimizes one level of the objective, showing CP-SAT only the variables that can matter.

The duals of the linear relaxation give a bound, and a price for moving each variable off its best
value. Within a given distance of the bound, most variables cannot move at all. The bound is worked
out here and holds for any duals, so an inexact relaxation costs time and never a solution.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from solver.exact.engine import Answer, run_sat, run_simplex
from solver.exact.program import INFINITE, Linear
from solver.prepare.arrays import Floats, float_sums
from solver.prepare.clock import Clock
from solver.problem import Ints

_SMALL = 150  # variables; CP-SAT alone is quicker below this
_LARGE = 2000  # variables; above this CP-SAT is slow to settle the domains of the groups
_MUCH = 0.7  # a target that leaves this share of the variables is not worth its own search
_DIVE_VARIABLES, _DIVE_EFFORT = 400, 0.15
_STEPS = 64  # the first step above the bound is at least this part of the way to the limit
_ERROR = 1e-11  # relative to the terms that are summed


@dataclass(frozen=True)
class _Prices:
    """objective >= bound + the price of each variable and row times its distance from its best."""

    bound: float
    variables: Floats
    rows: Floats
    values: Floats


def _free(program: Linear) -> int:
    return int(np.count_nonzero(program.upper > program.lower))


class Narrower:
    """One objective over one program."""

    def __init__(self, program: Linear, objective: Ints, clock: Clock) -> None:
        self._program, self._objective, self._clock = program, objective, clock
        self._prices = self._price()
        ends = np.where(objective > 0, program.lower, program.upper)
        self.bound = int(objective @ ends)
        if self._prices is not None:
            self.bound = max(self.bound, math.ceil(self._prices.bound))
        elif _free(program) >= _SMALL and objective.any():
            # The relaxation has no solution, but only CP-SAT's word for that is a proof.
            answer = run_sat(program, objective * 0, clock)
            if answer.finished and answer.values is None:
                self.bound = INFINITE

    def _price(self) -> _Prices | None:
        program = self._program
        if _free(program) < _SMALL or not self._objective.any():
            return None
        relaxation = run_simplex(program, self._objective.astype(np.float64), self._clock)
        if relaxation is None:
            return None
        values, duals = relaxation
        side = np.where(duals > 0, program.low, program.high)
        duals[np.abs(side) == INFINITE] = 0
        terms = duals[program.row] * program.coefficient
        prices = self._objective - float_sums(program.variable, terms, len(program.upper))
        ends = np.where(prices > 0, program.lower, program.upper)
        scale = np.abs(duals * side).sum() + np.abs(self._objective * program.upper).sum()
        scale += np.abs(terms * program.upper[program.variable]).sum()
        bound = float((duals * side).sum() + (prices * ends).sum() - _ERROR * (1 + scale))
        return _Prices(bound, prices, duals, values)

    def within(self, limit: int) -> Linear:
        """The program, narrowed without losing any solution whose objective is `limit` or less."""
        return self._near(limit).holding(self._objective, self.bound, limit)

    def _near(self, limit: int) -> Linear:
        program, prices = self._program, self._prices
        if prices is None:
            return program
        gap = max(0.0, limit - prices.bound)

        def reach(price: Floats) -> Ints:
            return np.minimum(gap / np.maximum(np.abs(price), 1e-30), 2.0**60).astype(np.int64)

        moves, slack = reach(prices.variables), reach(prices.rows)
        up, down = prices.variables > 0, prices.variables < 0
        lower = np.where(down, np.maximum(program.lower, program.upper - moves), program.lower)
        upper = np.where(up, np.minimum(program.upper, program.lower + moves), program.upper)
        tight = slack < 2**20
        up, down = tight & (prices.rows > 0), tight & (prices.rows < 0)
        low = np.where(down, np.maximum(program.low, program.high - slack * down), program.low)
        high = np.where(up, np.minimum(program.high, program.low + slack * up), program.high)
        return replace(program, lower=lower, upper=upper, low=low, high=high)

    def split(self, flags: Ints, limit: int) -> list[Linear] | None:
        """Two programs that settle the flag which the relaxation leaves most in doubt.

        The likelier comes last. None if no flag is in doubt, or CP-SAT will do better.
        """
        if self._prices is None or not len(flags):
            return None
        values, program = self._prices.values[flags], self._near(limit)
        review_now = np.minimum(values, 1 - values) * (program.upper > program.lower)[flags]
        if review_now.max() < 1e-3 or _free(program) < _LARGE:
            return None
        halves = [program.fixing(int(flags[review_now.argmax()]), value) for value in (0, 1)]
        return halves if values[review_now.argmax()] >= 0.5 else halves[::-1]

    def minimize(self, limit: int) -> Answer:
        """The best solution whose objective is `limit` or less. Raises `bound` on the way."""
        best, step = None, 0
        if self._prices is not None and self.bound <= limit:
            best = self._dive(limit)
        while True:
            if best is not None:
                limit = int(self._objective @ best) - 1
            if self.bound > limit:
                return Answer(best, True, self.bound)
            # Close to the bound the program is small, and the optimum is seldom far from it.
            target = min(limit, self.bound + step)
            if _free(self._near(target)) > _MUCH * _free(self._near(limit)):
                target = limit
            answer = run_sat(self.within(target), self._objective, self._clock)
            best = best if answer.values is None else answer.values
            if not answer.finished:
                self.bound = max(self.bound, answer.bound)
                return Answer(best, False, self.bound)
            self.bound = (
                target + 1 if answer.values is None else int(self._objective @ answer.values)
            )
            step = max(2 * step + 1, (limit - self.bound) // _STEPS)

    def _dive(self, limit: int) -> Ints | None:
        """A quick search near the relaxation's solution, which is often optimal."""
        assert self._prices is not None
        program, values = self._near(limit), self._prices.values
        pinned = np.clip(np.rint(values).astype(np.int64), program.lower, program.upper)
        free = np.abs(values - pinned) > 1e-6
        if free.any():
            # What the relaxation uses may move, and so may the cheapest and simplest of the rest.
            free |= pinned > program.lower
            rank = (
                np.abs(self._prices.variables) + np.bincount(program.variable, None, len(free)) / 8
            )
            rank += np.random.default_rng(0).random(len(free)) / 100
            rank[free | (program.upper == program.lower)] = np.inf
            free[np.argsort(rank)[:_DIVE_VARIABLES]] = True
            # So may whatever those depend on.
            rows = np.zeros(len(program.low), dtype=np.bool_)
            rows[program.row[free[program.variable] & (program.coefficient > 0)]] = True
            rows &= np.bincount(program.row[program.coefficient < 0], None, len(rows)) == 1
            free[program.variable[rows[program.row] & (program.coefficient < 0)]] = True
        near = replace(
            program,
            lower=np.where(free, program.lower, pinned),
            upper=np.where(free, program.upper, pinned),
        )
        near = near.holding(self._objective, self.bound, limit)
        return run_sat(near, self._objective, self._clock, _DIVE_EFFORT).values

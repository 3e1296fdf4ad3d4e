"""An integer linear program in arrays, so that it can be built and cut down in bulk."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from solver.prepare.arrays import NONE, sum_by
from solver.problem import Ints

Terms: TypeAlias = dict[int, int]  # variable -> coefficient

INFINITE = 2**63 - 1


def total(variables: Iterable[int], coefficient: int = 1) -> Terms:
    return dict.fromkeys(variables, coefficient)


@dataclass(frozen=True, eq=False)
class Linear:
    """Rows `low <= sum(coefficient * variable) <= high`, with their terms sorted by row."""

    lower: Ints
    upper: Ints
    row: Ints
    variable: Ints
    coefficient: Ints
    low: Ints
    high: Ints
    when: dict[int, tuple[int, ...]]  # a row -> the booleans that must all hold for it to apply

    def holding(self, objective: Ints, low: int, high: int) -> "Linear":
        """The same program, with a linear expression kept within bounds."""
        used = np.flatnonzero(objective)
        return replace(
            self,
            row=np.append(self.row, np.full(len(used), len(self.low))),
            variable=np.append(self.variable, used),
            coefficient=np.append(self.coefficient, objective[used]),
            low=np.append(self.low, low),
            high=np.append(self.high, high),
        )

    def without(self, objective: Ints) -> "Linear":
        """The same program, with a sum of positive terms held at zero."""
        if objective @ self.lower:
            return self.holding(objective, 0, 0)
        return replace(self, upper=self.upper * (objective == 0))

    def unconditional(self) -> "Linear":
        """A relaxation, in which the conditional rows always hold."""
        low, high = self.low.copy(), self.high.copy()
        low[list(self.when)], high[list(self.when)] = -INFINITE, INFINITE
        return replace(self, low=low, high=high, when={})

    def fixing(self, variable: int, value: int) -> "Linear":
        """Also fixes the variables for which that leaves no room in some row."""
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[variable] = upper[variable] = value
        rising = self.coefficient > 0
        for _ in range(2):
            ends = np.where(rising, lower[self.variable], upper[self.variable])
            full = sum_by(self.row, self.coefficient * ends, len(self.low)) == self.high
            full[list(self.when)] = False
            stuck = self.variable[full[self.row] & rising]
            upper[stuck] = lower[stuck]
        return replace(self, lower=lower, upper=upper)

    def shrunk(self) -> tuple["Linear", Ints, Ints]:
        """Without fixed variables and rows that always hold, and with every lower bound at 0.

        Also returns the variables and the rows that remain.
        """
        span, rows = self.upper - self.lower, len(self.low)
        fixed = sum_by(self.row, self.coefficient * self.lower[self.variable], rows)
        swing = self.coefficient * span[self.variable]
        least = fixed + sum_by(self.row, np.minimum(swing, 0), rows)
        most = fixed + sum_by(self.row, np.maximum(swing, 0), rows)
        needed = (least < self.low) | (most > self.high)
        number = np.cumsum(needed) - 1
        when = {}
        for row, literals in self.when.items():
            if needed[row]:
                when[int(number[row])] = literals
        stays = span > 0
        flags = [v if v >= 0 else ~v for literals in when.values() for v in literals]
        stays[flags] = True
        place = np.cumsum(stays) - 1
        # A boolean that switches a row keeps its meaning, so a true one stays at 1.
        lower = np.zeros_like(self.lower)
        lower[flags] = self.lower[flags]
        terms = needed[self.row] & (swing != 0)
        return (
            Linear(
                lower=lower[stays],
                upper=(lower + span)[stays],
                row=number[self.row[terms]],
                variable=place[self.variable[terms]],
                coefficient=self.coefficient[terms],
                low=np.where(least < self.low, self.low - fixed, -INFINITE)[needed],
                high=np.where(most > self.high, self.high - fixed, INFINITE)[needed],
                when={
                    row: tuple(int(place[v]) if v >= 0 else ~int(place[~v]) for v in literals)
                    for row, literals in when.items()
                },
            ),
            np.flatnonzero(stays),
            np.flatnonzero(needed),
        )


class LinearBuilder:
    """Variables are numbers, and range from 0 to their upper bound. `~v` negates a boolean."""

    def __init__(self) -> None:
        self.upper: list[int] = []
        self._low: list[int] = []
        self._high: list[int] = []
        self._when: dict[int, tuple[int, ...]] = {}
        self._terms: tuple[list[int], list[int], list[int]] = [], [], []
        self._blocks: list[tuple[Ints, Ints, Ints]] = [(NONE, NONE, NONE)]

    def variable(self, upper: int = 1) -> int:
        self.upper.append(upper)
        return len(self.upper) - 1

    def variables(self, upper: Ints) -> Ints:
        self.upper += upper.tolist()
        return np.arange(len(self.upper) - len(upper), len(self.upper))

    def most(self, terms: Terms) -> int:
        return sum(c * self.upper[variable] for variable, c in terms.items() if c > 0)

    def at_most(self, terms: Terms, limit: int, when: Sequence[int] = ()) -> None:
        if self.most(terms) > limit:
            # Amounts in bytes share large factors, and would overflow without this division.
            factor = math.gcd(*terms.values())
            if factor > 1:
                terms, limit = {v: c // factor for v, c in terms.items()}, limit // factor
            self._row(terms, -INFINITE, limit, when)

    def at_least(self, terms: Terms, limit: int, when: Sequence[int] = ()) -> None:
        self._row(terms, limit, INFINITE, when)

    def equal(self, terms: Terms, amount: int) -> None:
        self._row(terms, amount, amount, ())

    def _row(self, terms: Terms, low: int, high: int, when: Sequence[int]) -> None:
        if when:
            self._when[len(self._low)] = tuple(when)
        rows, variables, coefficients = self._terms
        rows += [len(self._low)] * len(terms)
        variables += terms
        coefficients += terms.values()
        self._low.append(low)
        self._high.append(high)

    def all_at_most(self, limits: Ints, *terms: tuple[Ints, Ints, Ints | int]) -> None:
        """A row for each limit. Each of `terms` holds rows, variables and their coefficients."""
        for rows, variables, coefficients in terms:
            self._blocks.append(
                (rows + len(self._low), variables, np.broadcast_to(coefficients, rows.shape))
            )
        self._low += [-INFINITE] * len(limits)
        self._high += limits.tolist()

    def any_of(self, variables: Sequence[int]) -> int:
        """A boolean that is true exactly when one of `variables` is above zero."""
        if len(variables) == 1 and self.upper[variables[0]] == 1:
            return variables[0]
        flag = self.variable()
        for variable in variables:
            self.at_most({variable: 1, flag: -self.upper[variable]}, 0)
        self.at_least(total(variables) | {flag: -1}, 0)
        return flag

    def linear(self) -> Linear:
        row, variable, coefficient = (
            np.concatenate([np.array(column, dtype=np.int64), *(b[i] for b in self._blocks)])
            for i, column in enumerate(self._terms)
        )
        order = np.argsort(row, kind="stable")
        upper, low, high = (
            np.array(a, dtype=np.int64) for a in (self.upper, self._low, self._high)
        )
        terms = row[order], variable[order], coefficient[order]
        return Linear(np.zeros_like(upper), upper, *terms, low, high, dict(self._when))

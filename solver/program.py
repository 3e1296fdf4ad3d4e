"""An integer linear program, and the one place that calls CP-SAT.

OR-Tools is imported on the first solve: most trees never need it. Rows go straight into the
model's proto, because the expression layer is slower and brings pandas with it.
"""

import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from solver.clock import Clock
from solver.problem import Ints

Terms: TypeAlias = dict[int, int]  # variable -> coefficient

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_CANCEL_POLL = 0.02


def total(variables: Iterable[int], coefficient: int = 1) -> Terms:
    return dict.fromkeys(variables, coefficient)


def value(terms: Terms, values: Ints) -> int:
    return sum(coefficient * int(values[variable]) for variable, coefficient in terms.items())


@dataclass(frozen=True)
class Answer:
    """`finished` with no `values` proves that the program has no solution."""

    values: Ints | None
    finished: bool
    bound: int = 0  # on the objective


class Program:
    """Variables are numbers, and range from 0 to their upper bound. `~v` negates a boolean."""

    def __init__(self) -> None:
        self.upper: list[int] = []
        self._rows: list[tuple[Terms, int, int, Sequence[int]]] = []

    def variable(self, upper: int = 1) -> int:
        self.upper.append(upper)
        return len(self.upper) - 1

    def most(self, terms: Terms) -> int:
        return sum(c * self.upper[variable] for variable, c in terms.items() if c > 0)

    def at_most(self, terms: Terms, limit: int, when: Sequence[int] = ()) -> None:
        if self.most(terms) > limit:
            # Amounts in bytes share large factors, and would overflow without this division.
            factor = math.gcd(*terms.values())
            if factor > 1:
                terms, limit = {v: c // factor for v, c in terms.items()}, limit // factor
            self._rows.append((terms, _LOWEST, limit, when))

    def at_least(self, terms: Terms, limit: int, when: Sequence[int] = ()) -> None:
        self._rows.append((terms, limit, _HIGHEST, when))

    def equal(self, terms: Terms, amount: int) -> None:
        self._rows.append((terms, amount, amount, ()))

    def any_of(self, variables: Sequence[int]) -> int:
        """A boolean that is true exactly when one of `variables` is above zero."""
        if len(variables) == 1 and self.upper[variables[0]] == 1:
            return variables[0]
        flag = self.variable()
        for variable in variables:
            self.at_most({variable: 1, flag: -self.upper[variable]}, 0)
        self.at_least(total(variables) | {flag: -1}, 0)
        return flag

    def minimize(
        self,
        objective: Terms,
        clock: Clock,
        hint: Mapping[int, int] | None = None,
        effort: float | None = None,
    ) -> Answer:
        """`effort` limits the search in CP-SAT's deterministic seconds, so results repeat."""
        if clock.expired():
            return Answer(None, finished=False)
        from ortools.sat.python import cp_model_helper as sat

        model = sat.CpModelProto()
        self._fill(model, objective, hint)
        parameters = sat.SatParameters()
        _tune(parameters)
        parameters.max_time_in_seconds = clock.left()
        if effort is not None:
            parameters.max_deterministic_time = effort
        search = sat.SolveWrapper()
        search.set_parameters(parameters)
        response = _run(search, model, clock)
        status = sat.CpSolverStatus
        if response.status == status.MODEL_INVALID:
            raise OverflowError(f"CP-SAT refused the model: {response.solution_info[:200]}")
        found = response.status in (status.OPTIMAL, status.FEASIBLE)
        return Answer(
            np.array(list(response.solution), dtype=np.int64) if found else None,
            finished=response.status in (status.OPTIMAL, status.INFEASIBLE),
            bound=response.inner_objective_lower_bound,
        )

    def _fill(self, model: Any, objective: Terms, hint: Mapping[int, int] | None) -> None:
        variables, constraints = model.variables, model.constraints
        for upper in self.upper:
            variables.add().domain.extend([0, upper])
        for terms, low, high, when in self._rows:
            constraint = constraints.add()
            linear = constraint.linear
            linear.vars.extend(list(terms))
            linear.coeffs.extend(list(terms.values()))
            linear.domain.extend([low, high])
            if when:
                constraint.enforcement_literal.extend(list(when))
        if objective:
            model.objective.vars.extend(list(objective))
            model.objective.coeffs.extend(list(objective.values()))
        if hint:
            model.solution_hint.vars.extend(list(hint))
            model.solution_hint.values.extend(list(hint.values()))


def _tune(parameters: Any) -> None:
    """These models are decided by their linear relaxation, so the time goes there."""
    parameters.num_workers = 1
    parameters.linearization_level = 2
    parameters.cp_model_probing_level = 0
    parameters.symmetry_level = 0
    parameters.max_presolve_iterations = 1
    # The default gap is compared in floating point, which cannot tell large objectives apart.
    parameters.absolute_gap_limit = 0
    # Otherwise SIGINT bypasses Python's handler from then on.
    parameters.catch_sigint_signal = False


def _run(search: Any, model: Any, clock: Clock) -> Any:
    if clock.cancelled is None:
        return search.solve(model)
    done = threading.Event()

    def watch() -> None:
        # Repeated, because a stop that comes before the search has started is lost.
        while not done.wait(_CANCEL_POLL):
            if clock.expired():
                search.stop_search()

    watcher = threading.Thread(target=watch, name="solver-cancel", daemon=True)
    watcher.start()
    try:
        return search.solve(model)
    finally:
        done.set()
        watcher.join()

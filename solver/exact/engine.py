"""The calls into OR-Tools: CP-SAT for a program, and Glop for its linear relaxation.

OR-Tools is imported on first use, as most trees never need it. Rows go straight into CP-SAT's
proto, because the expression layer is slower and brings pandas with it.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from solver.exact.program import INFINITE, Linear
from solver.prepare.arrays import Floats, starts
from solver.prepare.clock import Clock
from solver.problem import Ints

_CANCEL_POLL = 0.02
_MOST_SAT_TERMS, _MOST_SIMPLEX_TERMS = 400_000, 1_000_000
_TERM_SECONDS = 2e-6


@dataclass(frozen=True)
class Answer:
    """When `finished`, the values are optimal, or None proves that there is no solution."""

    values: Ints | None
    finished: bool
    bound: int = -INFINITE  # on the objective


def run_sat(
    program: Linear,
    objective: Ints,
    clock: Clock,
    effort: float | None = None,
    hint: Ints | None = None,
) -> Answer:
    """Minimizes. `effort` is a limit in CP-SAT's deterministic seconds, so results repeat."""
    if clock.expired():
        return Answer(None, finished=False)
    from ortools.sat.python import cp_model_helper as sat

    small, kept, _ = program.shrunk()
    if not _has_time(small, _MOST_SAT_TERMS, clock):
        return Answer(None, finished=False)
    offset = program.lower.copy()
    offset[kept] -= small.lower
    model = sat.CpModelProto()
    _fill(model, small, objective[kept], None if hint is None else (hint - offset)[kept])
    parameters = sat.SatParameters()
    _tune(parameters)
    parameters.max_time_in_seconds = max(0, clock.left() - len(small.row) * _TERM_SECONDS)
    if effort is not None:
        parameters.max_deterministic_time = effort
    search: Any = sat.SolveWrapper()
    search.set_parameters(parameters)
    with _cancelling(clock, search.stop_search):
        response = search.solve(model)
    status = sat.CpSolverStatus
    if response.status == status.MODEL_INVALID:
        raise OverflowError(f"CP-SAT refused the model: {response.solution_info[:200]}")
    if response.status not in (status.OPTIMAL, status.FEASIBLE):
        return Answer(None, finished=response.status == status.INFEASIBLE)
    bound = int(objective @ offset) + response.inner_objective_lower_bound
    offset[kept] += np.array(list(response.solution), dtype=np.int64)
    return Answer(offset, response.status == status.OPTIMAL, bound)


def _has_time(program: Linear, most: int, clock: Clock) -> bool:
    """Loading a program cannot be interrupted, and its search takes memory by its size."""
    return len(program.row) <= min(most, clock.left() / _TERM_SECONDS / 2)


def _fill(model: Any, program: Linear, objective: Ints, hint: Ints | None) -> None:
    variables, constraints = model.variables, model.constraints
    for domain in np.stack((program.lower, program.upper), axis=1).tolist():
        variables.add().domain.extend(domain)
    first = starts(program.row, len(program.low)).tolist()
    indices, coefficients = program.variable.tolist(), program.coefficient.tolist()
    for row, domain in enumerate(np.stack((program.low, program.high), axis=1).tolist()):
        constraint = constraints.add()
        linear = constraint.linear
        linear.vars.extend(indices[first[row] : first[row + 1]])
        linear.coeffs.extend(coefficients[first[row] : first[row + 1]])
        linear.domain.extend(domain)
        if row in program.when:
            constraint.enforcement_literal.extend(list(program.when[row]))
    if objective.any():
        model.objective.vars.extend(np.flatnonzero(objective).tolist())
        model.objective.coeffs.extend(objective[objective != 0].tolist())
    if hint is not None:
        model.solution_hint.vars.extend(list(range(len(hint))))
        model.solution_hint.values.extend(np.clip(hint, program.lower, program.upper).tolist())


def _tune(parameters: Any) -> None:
    """These models are decided by their linear relaxation, so the time goes there."""
    parameters.num_workers = 1
    parameters.linearization_level = 2
    parameters.cp_model_probing_level = 0
    parameters.symmetry_level = 0
    parameters.add_lp_constraints_lazily = False
    parameters.max_presolve_iterations = 1
    parameters.find_big_linear_overlap = False
    parameters.presolve_inclusion_work_limit = 0
    parameters.merge_at_most_one_work_limit = 0
    parameters.use_sat_inprocessing = False
    # The default gap is compared in floating point, which cannot tell large objectives apart.
    parameters.absolute_gap_limit = 0
    # Otherwise SIGINT bypasses Python's handler from then on.
    parameters.catch_sigint_signal = False


def run_simplex(program: Linear, objective: Floats, clock: Clock) -> tuple[Floats, Floats] | None:
    """Values and duals at the optimum, if any, without integrality and conditional rows."""
    if clock.expired():
        return None
    from ortools.linear_solver.python import model_builder_helper as lp

    whole, duals = program, np.zeros(len(program.low))
    program, kept, needed = program.unconditional().shrunk()
    if not _has_time(program, _MOST_SIMPLEX_TERMS, clock):
        return None
    objective = objective[kept]
    model: Any = lp.ModelBuilderHelper()
    count, rows = len(objective), len(program.low)
    bounds = program.lower.astype(np.float64), program.upper.astype(np.float64)
    model.add_var_array_with_bounds(*bounds, np.zeros(count, dtype=np.bool_), "")
    model.set_objective_coefficients(list(range(count)), objective.tolist())
    low = np.where(program.low > -INFINITE, program.low, -np.inf)
    high = np.where(program.high < INFINITE, program.high, np.inf)
    for row, row_low, row_high in zip(range(rows), low.tolist(), high.tolist(), strict=True):
        model.add_linear_constraint()
        model.set_constraint_lower_bound(row, row_low)
        model.set_constraint_upper_bound(row, row_high)
    add = model.add_term_to_constraint
    coefficients = program.coefficient.astype(np.float64).tolist()
    for term in zip(program.row.tolist(), program.variable.tolist(), coefficients, strict=True):
        add(*term)
    simplex: Any = lp.ModelSolverHelper("glop")
    # Callers work out their own bound from the duals, so imprecise ones will do.
    settings = "use_preprocessing: false change_status_to_imprecise: false"
    simplex.set_solver_specific_parameters(settings)
    simplex.set_time_limit_in_seconds(max(clock.left(), 1e-3))
    with _cancelling(clock, simplex.interrupt_solve):
        simplex.solve(model)
    if simplex.status() != lp.SolveStatus.OPTIMAL:
        return None
    values = whole.lower.astype(np.float64)
    values[kept] += simplex.variable_values()
    duals[needed] = simplex.dual_values()
    return values, duals


@contextmanager
def _cancelling(clock: Clock, stop: Callable[[], object]) -> Iterator[None]:
    if clock.cancelled is None:
        yield
        return
    done = threading.Event()

    def watch() -> None:
        # Repeated, because a stop that comes before the search has started is lost.
        while not done.wait(_CANCEL_POLL):
            if clock.expired():
                stop()

    watcher = threading.Thread(target=watch, name="solver-cancel", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()

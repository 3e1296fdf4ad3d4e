"""Problem in, Plan out."""

from collections.abc import Callable

from solver.clock import Clock
from solver.model import Model
from solver.plan import Outcome, Plan, Victim
from solver.problem import Problem
from solver.program import value
from solver.tree import analyse
from solver.units import Units


def solve(
    problem: Problem,
    time_limit: float,
    cancelled: Callable[[], bool] | None = None,
    explain: bool = True,
) -> Plan:
    """The best plan found within `time_limit` seconds."""
    clock = Clock.start(time_limit, cancelled)
    root, units = analyse(problem.root), Units(problem)
    model = Model(problem, root, units, units.evictable)
    best, proven = None, True
    for objective in [*filter(None, model.levels), dict.fromkeys(model.placed, -1)]:
        answer = model.program.minimize(
            objective, clock, None if best is None else dict(enumerate(best.tolist()))
        )
        if answer.values is None and best is None:
            if answer.finished:
                return Plan(Outcome.UNSCHEDULABLE, f"its {root.pods} pods do not fit", proven=True)
            return Plan(Outcome.TIMED_OUT, f"no plan found in {time_limit:g} s")
        best = best if answer.values is None else answer.values
        assert best is not None
        if not answer.finished:
            proven = objective not in model.levels
            break
        model.program.at_most(objective, value(objective, best))
    assert best is not None
    solution = model.solution(best)
    levels = units.levels(solution.units)
    evictions = sum(levels[1:])
    after = f" after {evictions} eviction{'s' * (evictions > 1)}" if evictions else ""
    return Plan(
        Outcome.PREEMPTING if evictions else Outcome.PLACED,
        f"{solution.pods} of {root.pods} pods fit{after}",
        solution.placements,
        tuple(Victim(unit, "makes room") for unit in solution.units.tolist()),
        proven,
        units.cost(levels),
        units.cost(levels if proven else (0,) * units.depth),
    )

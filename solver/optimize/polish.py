"""Levels 3 and 4 of the objective: more members, then preferences, at a cost that is settled.

Each step keeps what the earlier ones reached, and gives up rather than use much time.
"""

from collections import defaultdict
from contextlib import suppress
from functools import partial

import numpy as np

from solver.bounding.capacity import most_pods
from solver.exact.engine import run_sat
from solver.exact.model import Model
from solver.exact.narrow import Narrower
from solver.exact.program import INFINITE, Terms, total
from solver.heuristic.greedy import preempt, reprieve
from solver.heuristic.packing import pack
from solver.optimize.prove import SearchSpace, hold
from solver.optimize.span import footprint, least_spans, nodes_of, running_on, span_terms, spans
from solver.prepare.clock import Clock, OutOfTimeError
from solver.prepare.room import Solution
from solver.prepare.task import Scope, Task
from solver.prepare.tree import rebuilt
from solver.problem import Group, Topology

_SMALL = 40  # nodes; up to here a step may take all the time that is left
_PACKING_SECONDS, _MEMBERS_SECONDS, _TOPOLOGY_SECONDS = 0.25, 1.0, 0.5
_FEW_PIECES = 64  # victims are compared exactly among this many
_VICTIMS_EFFORT = 0.02


def polish(task: Task, solution: Solution, clock: Clock, listed: bool) -> Solution:
    """`listed` is false where `max_victims` has ruled out a cheaper plan."""
    small = task.size <= _SMALL
    if len(solution.units):
        # Even when time is up: without this, a plan would place no member beyond the minimum.
        grace = _PACKING_SECONDS if solution.pods < task.root.pods else 0
        last = Clock.start(max(clock.left(), grace), clock.cancelled)
        solution = _repack(task, solution, last)
    if solution.pods < task.root.pods:
        step = clock if small else clock.within(_MEMBERS_SECONDS)
        if more := _match(task, solution, solution.pods + 1, step, listed):
            solution = _repack(task, more, clock)
    if any(group.preferred for group in task.problem.root.walk()):
        step = clock if small else clock.within(_TOPOLOGY_SECONDS)
        task, solution = _gather(task, solution, step, listed)
    if len(solution.units):
        with suppress(OutOfTimeError):
            solution = _spare(task, solution, clock)
        solution = reprieve(task, solution)
    return solution


def _packed(task: Task, solution: Solution, clock: Clock, pods: int) -> Solution | None:
    """At least so many pods, placed afresh in the room that the solution's victims leave."""
    packed = pack(task, clock, solution.units)
    return packed if packed and packed.pods >= pods else None


def _repack(task: Task, solution: Solution, clock: Clock) -> Solution:
    return _packed(task, solution, clock, solution.pods) or solution


def _match(task: Task, known: Solution, pods: int, clock: Clock, listed: bool) -> Solution | None:
    """The most pods, and at least `pods`, that can be placed at the cost of `known`."""
    if clock.expired() or (not len(known.units) and most_pods(task, task.problem.free) < pods):
        return None
    cost, best = task.units.levels(known.units), None
    space = SearchSpace(task, cost, equal=True, listed=listed)
    space.sharpen(cost, clock)
    with suppress(OutOfTimeError):
        for region in space.floors:
            if pods > task.root.pods:
                break
            model = space.model(region, cost, clock)
            if (program := hold(model, model.program.linear(), cost, clock)) is not None:
                answer = Narrower(program, -model.expression(model.placed), clock).minimize(-pods)
                if answer.values is not None:
                    best = model.solution(answer.values)
                    pods = best.pods + 1
    return best


def _gather(task: Task, solution: Solution, clock: Clock, listed: bool) -> tuple[Task, Solution]:
    """Keeps each group to the fewest domains that cost nothing, and makes that a requirement."""
    root, kept = task.problem.root, dict[str, Topology]()
    for group in root.walk():
        if not group.preferred or not (nodes := nodes_of(group, solution)):
            continue
        for topology in group.preferred:
            domains = set(topology.domain[nodes + running_on(group)].tolist())
            if len(domains) > 1 or -1 in domains:
                if clock.expired():
                    continue
                tighter = task.changed(_confine(root, kept | {group.name: topology}))
                if (
                    found := _equal(tighter, solution, clock.within(clock.left() / 2), listed)
                ) is None:
                    continue
                solution = found
            kept[group.name] = topology
            break
        if kept.get(group.name) is not group.preferred[0]:
            if len(nodes_of(group, solution)) == len(solution.placements) and not clock.expired():
                solution = _fewer(
                    task.changed(_confine(root, kept)), group, solution, clock, listed
                )
            kept[group.name] = footprint(group, solution)
    return task.changed(_confine(root, kept)), solution


def _fewer(task: Task, group: Group, known: Solution, clock: Clock, listed: bool) -> Solution:
    """A plan as good as `known` in fewer domains, for a group that has all the placed pods."""
    plain = len(task.demand) == 1 and not (task.rules or task.confined or task.balanced)
    if plain and not len(known.units):  # counting has found them
        return known
    cost = task.units.levels(known.units)
    room = task.room_after(np.flatnonzero(task.units.affordable(cost, equal=True)))
    if (least := least_spans(task, group, known, room)) >= spans(group, known):
        return known
    space = SearchSpace(task, cost, equal=True, listed=listed)
    space.sharpen(cost, clock)
    with suppress(OutOfTimeError):
        for region in space.floors:
            model = space.model(region, cost, clock, group.preferred)
            model.program.at_least(model.placed, known.pods)
            objective = model.expression(span_terms(model, group))
            if (program := hold(model, model.program.linear(), cost, clock)) is None:
                continue
            if (values := run_sat(program, objective, clock).values) is not None:
                found = _repack(task, model.solution(values), clock)
                known = min(known, found, model.solution(values), key=partial(spans, group))
            if least >= spans(group, known):
                break
    return known


def _equal(task: Task, known: Solution, clock: Clock, listed: bool) -> Solution | None:
    """A plan for a stricter tree that is as good as `known`."""
    if found := _packed(task, known, clock, known.pods):
        return found
    if len(known.units) and (found := preempt(task, clock, shared=True)):
        same = task.units.levels(found.units) == task.units.levels(known.units)
        if same and (found := _packed(task, found, clock, known.pods)):
            return found
    return _match(task, known, known.pods, clock, listed)


def _confine(group: Group, topologies: dict[str, Topology]) -> Group:
    """Wraps each named group in a parent that requires the topology."""

    def wrap(inner: Group) -> Group:
        topology = topologies.get(inner.name)
        return (
            Group(f"{inner.name} (preferred)", 1, (inner,), topology=topology)
            if topology
            else inner
        )

    return rebuilt(group, wrap)


def _spare(task: Task, solution: Solution, clock: Clock) -> Solution:
    """Swaps victims for equal ones that break fewer gangs, hold fewer accelerators, are younger.

    A small cluster is searched whole, and a large one on the nodes of the plan.
    """
    units = task.units
    if len(solution.units) > _FEW_PIECES or clock.expired():
        return solution
    cost = units.levels(solution.units)
    scope = Scope.of(task, units.affordable(cost, equal=True), extras=True)
    if len(scope.pieces(units)) > _FEW_PIECES or scope.nodes.sum() > _FEW_PIECES:
        scope = scope.on(np.isin(np.arange(task.size), [p.node for p in solution.placements]))
    pieces = scope.pieces(units)
    if len(pieces) > _FEW_PIECES or np.isin(units.unit[pieces], solution.units).all():
        return solution
    model = Model(task, scope, None, clock)
    aims = [_broken_gangs(task, model), *_losses(task, model), _dislike(task, model)]
    model.program.at_least(model.placed, solution.pods)
    program, values = model.program.linear(), None
    for level, limit in enumerate(cost):
        program = program.holding(model.level(level), -INFINITE, limit)
    for aim in filter(None, aims):
        objective = model.expression(aim)
        answer = run_sat(program, objective, clock, _VICTIMS_EFFORT, values)
        if answer.values is None or not answer.finished:
            break
        values = answer.values
        program = program.holding(objective, -INFINITE, int(objective @ values))
    return solution if values is None else _repack(task, model.solution(values), clock)


def _broken_gangs(task: Task, model: Model) -> Terms:
    """A boolean for each gang that could be taken below its minimum."""
    pods = task.problem.candidates
    if pods.gang is None or pods.surplus is None:
        return {}
    members: dict[int, Terms] = defaultdict(lambda: defaultdict(int))
    for row in np.flatnonzero(np.isin(pods.unit, list(model.evict)) & (pods.gang >= 0)).tolist():
        members[int(pods.gang[row])][model.evict[int(pods.unit[row])]] += 1
    broken = []
    for gang, terms in members.items():
        surplus = max(0, int(pods.surplus[gang]))
        if (beyond := sum(terms.values()) - surplus) > 0:
            broken.append(model.program.variable())
            model.program.at_most(terms | {broken[-1]: -beyond}, surplus)
    return total(broken)


def _losses(task: Task, model: Model) -> list[Terms]:
    """The accelerators that the victims hold, and their age, each on a scale of a million."""
    losses = []
    for loss in task.units.accelerators, task.units.age:
        scale = 2**20 / max(1.0, loss.max())
        terms = {variable: round(loss[u] * scale) for u, variable in model.evict.items()}
        losses.append(terms if any(terms.values()) else {})
    return losses


def _dislike(task: Task, model: Model) -> Terms:
    terms: Terms = {}
    for shape, variables in model.on_node.items():
        if (preference := task.problem.shapes[shape].preference) is not None:
            terms |= {variable: -int(preference[node]) for node, variable in variables.items()}
    return terms

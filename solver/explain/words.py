"""What a plan does, and why each victim was chosen."""

from collections.abc import Iterator

from solver.amounts import counted, positive
from solver.causes import Cause, Found, Ground
from solver.plan import Cost, Victim, work_text
from solver.prepare.room import Solution, usage
from solver.prepare.task import Task
from solver.problem import MOVED, Topology, priority_of


def noun(topology: Topology) -> str:
    """What one domain is called: "zone" for topology.kubernetes.io/zone."""
    name = topology.key.rpartition("/")[2]
    return "node" if name == "hostname" else name


def at_level(level: int) -> str:
    if level == MOVED:
        return "that only move"
    last = "" if priority_of(level) == level else " within its team's guarantee"
    return f"at priority {priority_of(level)}{last}"


def summary(placed: int, pending: int, cost: Cost, bound: Cost, evictions: int) -> Iterator[Cause]:
    if evictions:
        yield Found.FITS_AFTER(placed=placed, pending=pending, evictions=evictions)
    else:
        yield Found.FITS(placed=placed, pending=pending)
    if cost.violations:
        yield Found.BEYOND_BUDGET(pods=cost.violations)
    if cost.work:
        yield Found.LOSES_WORK(work=work_text(sum(work for _, work in cost.work)))
    if bound == cost:
        return
    if bound.violations < cost.violations:
        floor = f"{counted(bound.violations, 'budget violation')}"
    elif cost.work:
        least = dict(bound.work)
        priority, work = next((p, n) for p, n in cost.work if least.get(p, 0) != n)
        floor = f"{least.get(priority, 0) * 100 // work}% of the work lost {at_level(priority)}"
    else:
        least = dict(bound.victims)
        priority, pods = next((p, n) for p, n in cost.victims if least.get(p, 0) != n)
        floor = f"{least.get(priority, 0)} of its {counted(pods, 'victim')} {at_level(priority)}"
    yield Found.NOT_PROVEN(bound=floor)


def victims(task: Task, solution: Solution) -> tuple[Victim, ...]:
    """Each victim with the room that the plan would lack without it, or the rule that it breaks."""
    if not len(solution.units):
        return ()
    problem, units = task.problem, task.units
    evicted, used = units.mask(solution.units), usage(problem, solution.placements)
    spare = task.room_after(solution.units) - used
    pieces = units.pieces(solution.units)
    nodes, frees = units.node[pieces], units.frees[pieces]
    needed = frees * ((frees > spare[nodes]) & (used[nodes] > 0))
    room: dict[int, list[Cause]] = {}
    rows = zip(units.unit[pieces].tolist(), nodes.tolist(), needed.tolist(), strict=True)
    for unit, node, values in rows:
        if any(values):
            freed = Ground.ON_NODE(
                amounts=positive(problem.resources, values), node=problem.nodes[node]
            )
            room.setdefault(unit, []).append(freed)
    violating, found = units.contested(evicted), []
    tight = [each for each in task.ceilings if each.excess(solution.by_shape(), None)]
    for unit in solution.units.tolist():
        grounds = [Ground.FREES(room=tuple(room[unit]))] if unit in room else []
        grounds += [Ground.MAKES_ROOM_UNDER(term=e.ceiling.label) for e in tight if unit in e.units]
        grounds = grounds[:2] or [_conflict(task, unit)]
        if (priority := priority_of(units.priorities[units.level[unit] - 1])) < problem.priority:
            grounds.append(
                Ground.LOWER_PRIORITY(priority=int(priority), preemptor=problem.priority)
            )
        if problem.candidates.work is not None:
            grounds.append(Ground.LOSES(work=work_text(int(units.amount[unit]))))
        if units.size[unit] > 1:
            grounds.append(Ground.GO_TOGETHER(pods=int(units.size[unit])))
        if violating[unit]:
            grounds.append(Ground.OVER_BUDGET())
        found.append(Victim(unit, tuple(grounds)))
    return tuple(found)


def _conflict(task: Task, unit: int) -> Cause:
    labels = (rule.label for rule in task.rules if unit in task.matched(rule))
    return Ground.IN_THE_WAY(rules=tuple(dict.fromkeys(labels)))

"""The sentences of a plan: what it does, and why each victim was chosen."""

from solver.plan import Cost, Victim, work_text
from solver.prepare.room import Solution, usage
from solver.prepare.task import Task
from solver.problem import Resource, Topology, priority_of

_BYTES = ("", "Ki", "Mi", "Gi", "Ti", "Pi")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def amount(resource: Resource, value: int) -> str:
    """An amount as kubectl would write it, never rounded down."""
    if resource.unit == "milli":
        return f"{f'{value}m' if value % 1000 else value // 1000} {resource.name}"
    if resource.unit == "bytes":
        power = min(len(_BYTES) - 1, max(0, (value.bit_length() - 1) // 10))
        whole, tenths = divmod(-(-value * 10 // 1024**power), 10)
        return f"{whole}{f'.{tenths}' if tenths else ''}{_BYTES[power]} {resource.name}"
    return counted(value, "pod slot") if resource.name == "pods" else f"{value} {resource.name}"


def amounts(resources: tuple[Resource, ...], values: list[int]) -> str:
    """The positive values, accelerators first."""
    pairs = sorted(zip(resources, values, strict=True), key=lambda pair: not pair[0].accelerator)
    return listing([amount(resource, value) for resource, value in pairs if value > 0])


def listing(items: list[str], most: int = 3) -> str:
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def noun(topology: Topology) -> str:
    """What one domain is called: "zone" for topology.kubernetes.io/zone."""
    name = topology.key.rpartition("/")[2]
    return "node" if name == "hostname" else name


def at_level(level: int) -> str:
    last = "" if priority_of(level) == level else " within its team's guarantee"
    return f"at priority {priority_of(level)}{last}"


def summary(placed: int, pending: int, cost: Cost, bound: Cost, evictions: int = 0) -> str:
    """`evictions` is for a cost in lost work, which counts no pods."""
    text = f"{placed} of {counted(pending, 'pod')} fit{'s' if pending == 1 else ''}"
    if evictions := evictions or sum(pods for _, pods in cost.victims):
        text += f" after {counted(evictions, 'eviction')}"
    if cost.violations:
        text += f", {cost.violations} of them beyond a disruption budget"
    if cost.work:
        text += f", losing {work_text(sum(work for _, work in cost.work))}"
    if bound == cost:
        return text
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
    return (
        f"{text}; not proven the {'least' if cost.work else 'fewest'}: the lower bound is {floor}"
    )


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
    room: dict[int, list[str]] = {}
    rows = zip(units.unit[pieces].tolist(), nodes.tolist(), needed.tolist(), strict=True)
    for unit, node, values in rows:
        if any(values):
            freed = amounts(problem.resources, values)
            room.setdefault(unit, []).append(f"{freed} on {problem.nodes[node]}")
    violating, found = units.contested(evicted), []
    tight = [each for each in task.ceilings if each.excess(solution.by_shape(), None)]
    for unit in solution.units.tolist():
        parts = [f"frees {listing(room[unit], 2)}"] if unit in room else []
        parts += [f"makes room under {each.ceiling.label}" for each in tight if unit in each.units]
        reason = "; ".join(parts[:2]) or _conflict(task, unit)
        if (priority := priority_of(units.priorities[units.level[unit] - 1])) < problem.priority:
            reason += f"; priority {priority} is below {problem.priority}"
        if problem.candidates.work is not None:
            reason += f"; loses {work_text(int(units.amount[unit]))}"
        if units.size[unit] > 1:
            reason += f"; its {units.size[unit]} pods can only go together"
        if violating[unit]:
            reason += "; its disruption budget is exceeded"
        found.append(Victim(unit, reason))
    return tuple(found)


def _conflict(task: Task, unit: int) -> str:
    labels = [rule.label for rule in task.rules if unit in task.matched(rule)]
    return f"stands in the way of {listing(list(dict.fromkeys(labels)))}"

"""Why a tree cannot start, in numbers. `solver.explain.remedies` says what would let it."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from solver.amounts import Quantity, positive
from solver.bounding.capacity import most_pods
from solver.causes import Cause, Found
from solver.exact.narrow import Narrower
from solver.explain.words import noun
from solver.heuristic.packing import pack
from solver.optimize.start import fits, harmless, model_after
from solver.plan import Shortfall
from solver.prepare.clock import Clock, OutOfTimeError
from solver.prepare.room import Solution, requests_on, usage
from solver.prepare.task import Task
from solver.prepare.tree import Subtree, rebuilt
from solver.problem import MAX_AMOUNT, Group, Ints, Mask, Shape, Topology

_MOST_KINDS = 32  # of children, tried one by one


@dataclass(frozen=True)
class Obstacle:
    """`groups` run from the one that is stuck up to the root. `nodes` is where it came closest."""

    causes: tuple[Cause, ...]
    groups: tuple[Group, ...]
    nodes: Mask
    shortfall: Shortfall | None = None


def diagnose(task: Task, clock: Clock) -> Obstacle:
    """Looks at the lowest group that the tree needs and that cannot start even alone."""
    path = [task.root]
    while child := _blocked_child(task, path):
        path.append(child)
    part, groups = path[-1], tuple(p.group for p in reversed(path))
    everywhere = np.ones(task.size, dtype=np.bool_)
    if plain := _plain_fault(task, path):
        return Obstacle((plain,), groups, everywhere)
    alone = task.changed(_only(path, part.group))
    loose = task.changed(_only(path, rebuilt(part.group, lambda group: replace(group, minimum=1))))
    fitting = _most_that_fit(loose, clock.within(clock.left() / 2))
    wanted = max(1, part.fewest)
    name = "" if part is task.root.trunk() else part.name
    topology = next((p.topology for p in reversed(path) if p.topology is not None), None)
    if fitting.pods < wanted:
        level, each = topology and noun(topology), _each(alone)
        need = Found.TOO_FEW_FIT(pods=wanted, each=each, level=level, group=name, fit=fitting.pods)
    else:
        need = Found.NOT_TOGETHER(pods=wanted, group=name)
    nodes = _best_region(task.changed(alone.problem.root, rules=()), fitting)
    if rules := _rule_fault(alone, clock):
        causes, shortfall = [rules], None
    else:
        causes, shortfall = _shortage(alone, fitting, nodes, topology)
    if not causes:
        causes = [_crowding(task, path, clock)]
    elif len(task.problem.candidates) and task.units.evictable.any():
        causes.append(Found.EVEN_EVICTING())
    return Obstacle((need, *causes), groups, nodes, shortfall)


def _each(task: Task) -> tuple[Quantity, ...]:
    """What one pod asks, if all ask the same: its accelerators, or else the rest."""
    problem = task.problem
    asks = {positive(problem.resources, _least(problem.shapes[s]).tolist()) for s in task.demand}
    if len(asks) != 1:
        return ()
    asked = tuple(each for each in asks.pop() if each.resource.name != "pods")
    return tuple(each for each in asked if each.resource.accelerator) or asked


def _least(shape: Shape) -> Ints:
    requests = shape.requests if shape.requests.ndim == 1 else shape.requests[shape.eligible]
    least: Ints = np.atleast_2d(requests).min(axis=0, initial=MAX_AMOUNT)
    return least


def _crowding(task: Task, path: list[Subtree], clock: Clock) -> Cause:
    """There is room enough, but not where the group's members or children need it."""
    part = path[-1]
    alone = task.changed(_only(path, part.group))
    if not part.kinds or not (cut := least_cut(alone, part.group, part.need - 1, clock)):
        return Found.NO_ARRANGEMENT()
    levels = tuple(dict.fromkeys(noun(child.topology) for child in part.children if child.topology))
    return Found.TOO_FEW_GROUPS_FIT(fit=part.need - cut, groups=part.need, levels=levels)


def least_cut(task: Task, group: Group, most: int, clock: Clock) -> int | None:
    """By how much, up to `most`, the group's minimum must be lowered for the tree to start."""

    def works(cut: int) -> bool:
        def lower(each: Group) -> Group:
            return replace(each, minimum=each.minimum - cut) if each.name == group.name else each

        return fits(task.changed(rebuilt(task.problem.root, lower)), clock)

    return least(works, most)


def least(works: Callable[[int], bool], most: int) -> int | None:
    """The smallest change from 1 to `most` that works, given that a larger one then does too."""
    if most < 1 or not works(most):
        return None
    fails = 0
    while most - fails > 1:
        middle = min((fails + most) // 2, 2 * fails + 1)
        fails, most = (fails, middle) if works(middle) else (middle, most)
    return most


def _only(path: list[Subtree], group: Group) -> Group:
    """The tree with nothing in it but this group, which takes the place of the last on the path.

    The running members of the groups left out still tie their ancestors to a domain.
    """
    for parent, child in reversed(list(pairwise(path))):
        others = [c.group for c in parent.children if c is not child]
        nodes = tuple(n for other in others for g in other.walk() for n in g.running_on)
        running = (Group(f"{parent.name} (running)", 1, running_on=nodes),) if nodes else ()
        group = replace(parent.group, minimum=1, children=(group, *running))
    return group


def _blocked_child(task: Task, path: list[Subtree]) -> Subtree | None:
    part = path[-1]
    if len(part.children) == 1 and part.need <= 1:
        return part.children[0]
    kinds = [kind for kind in part.kinds if kind[0].need or not part.need]
    blocked = [
        kind
        for kind in sorted(kinds, key=lambda kind: -kind[0].fewest)[:_MOST_KINDS]
        if not most_pods(task.changed(_only([*path, kind[0]], kind[0].group)), task.emptied)
    ]
    if sum(map(len, kinds)) - sum(map(len, blocked)) >= max(1, part.need):
        return None
    return min((kind[0] for kind in blocked if kind[0].pods), key=lambda c: c.fewest, default=None)


def _plain_fault(task: Task, path: list[Subtree]) -> Cause | None:
    """What stops a group whatever the room."""
    part = path[-1]
    for above in path:
        if above.topology is not None and -1 in above.homes:
            return Found.RUNS_UNLABELLED(group=above.name, label=above.topology.key)
        if above.topology is not None and above.stranded:
            names = tuple(sorted(above.topology.names[home] for home in above.homes))
            return Found.RUNS_APART(group=above.name, label=above.topology.key, domains=names)
    if not part.pods:
        return Found.NONE_PENDING(group=part.name)
    possible = sum(c.need > 0 and c.pods >= c.fewest for c in part.children)
    if (possible if part.kinds else part.pods) < part.need:
        has = part.group.minimum - part.need + (possible if part.kinds else part.pods)
        what = "complete groups" if part.kinds else "pods"
        return Found.TOO_FEW_EXIST(group=part.name, has=has, minimum=part.group.minimum, what=what)
    eligible = np.any([task.problem.shapes[s].eligible for s in part.demand()], axis=0)
    if not eligible.any() or any(
        not task.problem.shapes[s].eligible.any() for s in part.required()
    ):
        nodes = int(task.problem.capacity.any(axis=1).sum())  # a node that is gone leaves its row
        return Found.NO_ELIGIBLE_NODE(group=part.name, nodes=nodes)
    for topology in (above.topology for above in path if above.topology is not None):
        if not (topology.domain[eligible] >= 0).any():
            return Found.NO_LABELLED_NODE(label=topology.key)
    return None


def _most_that_fit(task: Task, clock: Clock) -> Solution:
    """With every unit gone that no rule matches. Exact unless time runs out."""
    gone = harmless(task)
    # The count is wanted even when time is up, and the greedy is quick.
    best = pack(task, Clock.start(1.0, clock.cancelled), gone) or Solution((), gone)
    if best.pods < most_pods(task, task.emptied) and not clock.expired():
        with suppress(OutOfTimeError):
            model = model_after(task, gone, clock, extras=True)
            stage = Narrower(model.program.linear(), -model.expression(model.placed), clock)
            if (values := stage.minimize(-best.pods - 1).values) is not None:
                return model.solution(values)
    return best


def _best_region(task: Task, fitting: Solution) -> Mask:
    """The region where most pods fit or, if none does anywhere, the one with the closest node."""
    region = task.region
    if fitting.placements:
        return np.isin(region, region[fitting.placements[0].node])
    shape = max(task.root.required() or task.demand, key=task.bulk.__getitem__)
    closest = _closest(task, shape, task.emptied, region >= 0)
    return region >= 0 if closest is None else np.isin(region, region[closest[0]])


def _closest(task: Task, shape: int, room: Ints, nodes: Mask) -> tuple[int, Ints] | None:
    """The eligible node that lacks least for one more pod, and what it lacks."""
    usable = np.flatnonzero(nodes & task.problem.shapes[shape].eligible)
    if not len(usable):
        return None
    requests = requests_on(task.problem.shapes[shape], usable)
    lack = np.maximum(requests - room[usable], 0) * (requests > 0)
    best = int((lack / np.maximum(requests, 1)).sum(axis=1).argmin())
    return int(usable[best]), lack[best]


def _rule_fault(task: Task, clock: Clock) -> Cause | None:
    """Names the rules without which the group would start: one if that is enough, else all."""
    labels = list(dict.fromkeys(rule.label for rule in task.rules))

    def starts_without(dropped: list[str]) -> bool:
        rules = tuple(rule for rule in task.rules if rule.label not in dropped)
        return fits(task.changed(rules=rules), clock)

    if not labels or not starts_without(labels):
        return None
    alone = [label for label in labels[:8] if len(labels) > 1 and starts_without([label])]
    return Found.RULES(rules=tuple(alone[:1] or labels))


def _shortage(
    task: Task, fitting: Solution, nodes: Mask, topology: Topology | None
) -> tuple[list[Cause], Shortfall | None]:
    """What the best region has in pieces that are too small, and what it lacks."""
    problem, trunk = task.problem, task.root.trunk()
    wanted = _smallest_demand(task, trunk if trunk.pods else task.root)
    usable = nodes & np.any([problem.shapes[shape].eligible for shape in wanted], axis=0)
    if not usable.any():
        return [Found.NO_NODE_IN_DOMAIN(level=noun(topology) if topology else "domain")], None
    # Python's integers, as the sum over a cluster may not fit in 64 bits.
    lack = [-sum(column) for column in np.maximum(task.emptied[usable], 0).T.tolist()]
    for shape, pods in wanted.items():
        requests = np.atleast_2d(requests_on(problem.shapes[shape], np.flatnonzero(usable)))
        lack = [a + pods * b for a, b in zip(lack, requests.min(axis=0).tolist(), strict=True)]
    room = task.emptied - usage(problem, fitting.placements)
    for placement in fitting.placements:
        wanted[placement.shape] -= placement.count
    causes, shortfall, on_closest = [], None, None
    for shape in sorted(+wanted, key=task.bulk.__getitem__, reverse=True):
        if (closest := _closest(task, shape, room, nodes)) and closest[1].any():
            lacks = positive(problem.resources, closest[1].tolist())
            on_closest = Found.NODE_SHORT(node=problem.nodes[closest[0]], lacks=lacks)
            shortfall = Shortfall(shape, wanted[shape], tuple(np.flatnonzero(usable).tolist()))
            column = np.maximum(room[usable, problem.resources.index(lacks[0].resource)], 0)
            if np.count_nonzero(column) > 1:
                free = Quantity(lacks[0].resource, sum(column.tolist()))
                causes.append(Found.SCATTERED(free=free))
            break
    if not (in_all := positive(problem.resources, lack)):
        return [*causes, on_closest] if on_closest else [], shortfall
    if topology is None:
        return [*causes, Found.CLUSTER_SHORT(lacks=in_all)], shortfall
    domain = topology.names[topology.domain[nodes.argmax()]]
    short = Found.DOMAIN_SHORT(level=noun(topology), domain=domain, lacks=in_all)
    return [*causes, short], shortfall


def _smallest_demand(task: Task, part: Subtree) -> Counter[int]:
    """The pods of a small way to satisfy the group."""
    missing, wanted = max(1, part.need), Counter[int]()
    for shape, pods in sorted(part.pending, key=lambda pending: task.bulk[pending[0]]):
        wanted[shape] = min(pods, missing)
        missing -= wanted[shape]
    children = [child for child in part.children if child.pods and (child.need or not part.need)]
    for child in sorted(children, key=lambda child: child.fewest)[:missing]:
        wanted += _smallest_demand(task, child)
    return +wanted

"""The smallest changes that would let a tree start. Each is offered only once a plan shows it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from solver.explain.obstacle import Obstacle, least
from solver.explain.words import counted
from solver.optimize.start import fits
from solver.prepare.clock import Clock
from solver.prepare.room import fitting
from solver.prepare.task import Task
from solver.problem import Affinity, Group, Ints, Problem, Rule, Shape, Spread, Together, Topology

_MOST_GROUPS = 4  # whose minimum is tried


def remedies(task: Task, obstacle: Obstacle, clock: Clock) -> tuple[str, ...]:
    """Each kind of change has its share of the time, so that a hard one hides no other."""
    found: list[str] = []
    for index, kind in enumerate((_lower_minimum, _drop_topology, _add_nodes)):
        found += kind(task, obstacle, clock.within(clock.left() / (3 - index)))
    return tuple(found)


def _rebuilt(group: Group, change: Callable[[Group], Group]) -> Group:
    return change(replace(group, children=tuple(_rebuilt(c, change) for c in group.children)))


def _lower_minimum(task: Task, obstacle: Obstacle, clock: Clock) -> Iterator[str]:
    below = sorted(obstacle.groups[0].walk(), key=lambda group: -group.minimum)
    groups = [g for g in dict.fromkeys((*obstacle.groups, *below)) if g.minimum > 1]
    for group in groups[:_MOST_GROUPS]:

        def works(cut: int, name: str = group.name) -> bool:
            def lower(g: Group) -> Group:
                return replace(g, minimum=g.minimum - cut) if g.name == name else g

            return fits(task.with_root(_rebuilt(task.problem.root, lower)), clock) is not None

        if cut := least(works, group.minimum - 1):
            field = "minGroupCount" if group.children else "minCount"
            yield f"lower {field} of {group.name} from {group.minimum} to {group.minimum - cut}"


def _drop_topology(task: Task, obstacle: Obstacle, clock: Clock) -> Iterator[str]:
    root = task.problem.root
    for key in dict.fromkeys(g.topology.key for g in root.walk() if g.topology is not None):
        names = [g.name for g in root.walk() if g.topology is not None and g.topology.key == key]

        def drop(group: Group, names: list[str] = names) -> Group:
            return replace(group, topology=None) if group.name in names else group

        if fits(task.with_root(_rebuilt(root, drop)), clock):
            where = names[0] if len(names) == 1 else f"its {len(names)} groups"
            yield f"drop the topology key {key} from {where}"


def _add_nodes(task: Task, obstacle: Obstacle, clock: Clock) -> Iterator[str]:
    """Adds empty copies of the node that holds the most, where the tree came closest."""
    problem = task.problem
    shapes = [shape for group in obstacle.groups[0].walk() for shape, pods in group.pending if pods]
    if not shapes or not task.size:
        return
    largest = problem.shapes[max(shapes, key=task.bulk.__getitem__)]
    holds = fitting(largest.requests, problem.capacity, task.root.pods) * largest.eligible
    model = int(np.argmax(holds + (holds > 0) * obstacle.nodes * task.root.pods))

    def works(count: int) -> bool:
        nodes = np.append(np.arange(task.size), np.full(count, model))
        grown = Task(replace(_Grower(problem, nodes).grown(), max_victims=task.cap))
        return fits(grown, clock) is not None

    if holds[model] and (count := least(works, max(1, task.root.pods))):
        topologies = [g.topology for g in problem.root.walk() if g.topology is not None]
        labels = [f"{t.key}={t.names[t.domain[model]]}" for t in topologies if t.domain[model] >= 0]
        where = f", with {', '.join(dict.fromkeys(labels))}" if labels else ""
        yield f"add {counted(count, 'node')} like {problem.nodes[model]}{where}"


class _Grower:
    """Copies a problem onto `nodes`: those that it has, and then empty copies of some."""

    def __init__(self, problem: Problem, nodes: Ints) -> None:
        self._problem, self._nodes, self._size = problem, nodes, len(problem.nodes)
        self._topologies: dict[Topology, Topology] = {}

    def grown(self) -> Problem:
        problem, nodes = self._problem, self._nodes
        capacity = problem.capacity[nodes]

        def regroup(group: Group) -> Group:
            topology = group.topology and self._topology(group.topology)
            return replace(group, topology=topology, preferred=())

        return replace(
            problem,
            nodes=tuple(problem.nodes[node] for node in nodes.tolist()),
            capacity=capacity,
            free=np.vstack((problem.free, capacity[self._size :])),
            shapes=tuple(
                Shape(s.requests if s.requests.ndim == 1 else s.requests[nodes], s.eligible[nodes])
                for s in problem.shapes
            ),
            root=_rebuilt(problem.root, regroup),
            rules=tuple(map(self._rule, problem.rules)),
        )

    def _topology(self, topology: Topology) -> Topology:
        if topology not in self._topologies:
            domain, names = topology.domain[self._nodes], topology.names
            # The host name is the one label that a new node cannot share.
            if topology.key.endswith("hostname") and domain[-1] >= 0:
                added = len(domain) - self._size
                domain[self._size :] = len(names) + np.arange(added)
                names += ("",) * added
            self._topologies[topology] = Topology(topology.key, domain, names)
        return self._topologies[topology]

    def _rule(self, rule: Rule) -> Rule:
        if isinstance(rule, Together):
            return replace(rule, topology=self._topology(rule.topology))
        fixed = np.pad(rule.others.fixed, (0, len(self._nodes) - self._size))
        others = replace(rule.others, fixed=fixed)
        if isinstance(rule, Affinity):
            topologies = tuple(map(self._topology, rule.topologies))
            return replace(rule, topologies=topologies, others=others)
        if isinstance(rule, Spread):
            rule = replace(rule, counted=rule.counted[self._nodes])
        return replace(rule, topology=self._topology(rule.topology), others=others)

"""The smallest changes that would let a tree start. Each is offered only once a plan shows it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from solver.causes import Cause, Remedy
from solver.explain.obstacle import Obstacle, least, least_cut
from solver.optimize.start import fits
from solver.prepare.clock import Clock
from solver.prepare.room import fitting, requests_on
from solver.prepare.task import Task
from solver.prepare.tree import rebuilt
from solver.problem import Affinity, Group, Problem, Rule, Shape, Spread, Together, Topology

_MOST_GROUPS = 4  # whose minimum is tried


def remedies(task: Task, obstacle: Obstacle, clock: Clock) -> tuple[Cause, ...]:
    """Each kind of change has its share of the time, so that a hard one hides no other."""
    found: list[Cause] = []
    for index, kind in enumerate((_lower_minimum, _drop_topology, _add_nodes)):
        found += kind(task, obstacle, clock.within(clock.left() / (3 - index)))
    return tuple(found)


def _lower_minimum(task: Task, obstacle: Obstacle, clock: Clock) -> Iterator[Cause]:
    below = sorted(obstacle.groups[0].walk(), key=lambda group: -group.minimum)
    groups = [g for g in dict.fromkeys((*obstacle.groups, *below)) if g.minimum > 1]
    groups = [group for group in groups if group.minimum_name != ""]
    for group in groups[:_MOST_GROUPS]:
        if cut := least_cut(task, group, group.minimum - 1, clock):
            field = group.minimum_name or ("minGroupCount" if group.children else "minCount")
            minimum, to = group.minimum, group.minimum - cut
            yield Remedy.LOWER_MINIMUM(field=field, group=group.name, minimum=minimum, to=to)


def _drop_topology(task: Task, obstacle: Obstacle, clock: Clock) -> Iterator[Cause]:
    root = task.problem.root
    for key in dict.fromkeys(g.topology.key for g in root.walk() if g.topology is not None):
        names = [g.name for g in root.walk() if g.topology is not None and g.topology.key == key]

        def drop(group: Group, names: list[str] = names) -> Group:
            return replace(group, topology=None) if group.name in names else group

        if fits(task.changed(rebuilt(root, drop)), clock):
            yield Remedy.DROP_TOPOLOGY(label=key, groups=tuple(names))


def _add_nodes(task: Task, obstacle: Obstacle, clock: Clock) -> Iterator[Cause]:
    """Adds empty copies of the node that holds the most, where the tree came closest."""
    problem = task.problem
    shapes = [shape for group in obstacle.groups[0].walk() for shape, pods in group.pending if pods]
    if not shapes or not task.size:
        return
    largest = problem.shapes[max(shapes, key=task.bulk.__getitem__)]
    holds = fitting(largest.requests, problem.capacity, task.root.pods) * largest.eligible
    model = int(np.argmax(holds + (holds > 0) * obstacle.nodes * task.root.pods))

    def works(count: int) -> bool:
        return fits(Task(replace(_grown(problem, model, count), max_victims=task.cap)), clock)

    if holds[model] and (count := least(works, max(1, task.root.pods))):
        topologies = [g.topology for g in problem.root.walk() if g.topology is not None]
        labels = [f"{t.key}={t.names[t.domain[model]]}" for t in topologies if t.domain[model] >= 0]
        like, where = problem.nodes[model], tuple(dict.fromkeys(labels))
        yield Remedy.ADD_NODES(nodes=count, like=like, labels=where, after=())


def _grown(problem: Problem, model: int, count: int) -> Problem:
    """The problem with `count` more nodes, each an empty copy of `model`."""
    size = len(problem.nodes)
    nodes = np.append(np.arange(size), np.full(count, model))

    @cache
    def extended(topology: Topology) -> Topology:
        domain, names = topology.domain[nodes], topology.names
        # The host name is the one label that a new node cannot share.
        if topology.key.endswith("hostname") and domain[-1] >= 0:
            domain[size:], names = len(names) + np.arange(count), names + ("",) * count
        return Topology(topology.key, domain, names)

    def regroup(group: Group) -> Group:
        return replace(group, topology=group.topology and extended(group.topology), preferred=())

    def widen(rule: Rule) -> Rule:
        if not isinstance(rule, Together):
            fixed = np.pad(rule.others.fixed, (0, count))
            rule = replace(rule, others=replace(rule.others, fixed=fixed))
        if isinstance(rule, Affinity):
            return replace(rule, topologies=tuple(map(extended, rule.topologies)))
        if isinstance(rule, Spread):
            rule = replace(rule, counted=rule.counted[nodes])
        return replace(rule, topology=extended(rule.topology))

    return replace(
        problem,
        nodes=problem.nodes + (problem.nodes[model],) * count,
        capacity=problem.capacity[nodes],
        free=np.vstack((problem.free, problem.capacity[nodes[size:]])),
        shapes=tuple(Shape(requests_on(s, nodes), s.eligible[nodes]) for s in problem.shapes),
        root=rebuilt(problem.root, regroup),
        rules=tuple(map(widen, problem.rules)),
    )

"""Whose pods and holds have the room that a tree lacks."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from extender.cluster.running import NODE, STATE, State
from extender.objects.group import GroupKey
from extender.planning.causes.why import Why
from extender.planning.problem.draft import Draft
from extender.planning.trees.tree import root_of
from solver.causes import Cause
from solver.plan import Shortfall
from solver.problem import Ints, Problem

_MOST_NODES = 64  # whose pods are looked at


def in_the_way(draft: Draft, problem: Problem, shortfall: Shortfall) -> Iterator[Cause]:
    """On the nodes that lack least for one more of the pods that found no room."""
    closest, lacks = _closest(problem, shortfall)
    cluster, attempt = draft.attempt.cluster, draft.attempt
    lacking = {
        problem.nodes[node]: {r.name for r, n in zip(problem.resources, row, strict=True) if n}
        for node, row in zip(closest.tolist(), lacks.tolist(), strict=True)
        if problem.nodes[node] in cluster.nodes.by_name
    }
    held: Counter[GroupKey] = Counter()
    for hold in attempt.respected(draft.room):
        for pod, node in hold.pods.values() if not lacking.keys().isdisjoint(hold.amounts) else ():
            if node in lacking and (pod.claims or lacking[node] & dict(pod.needs.requests).keys()):
                held[hold.root] += 1
    running, occupied = cluster.running, Counter[GroupKey]()
    table = running.table[: len(running.pods)]
    there = np.isin(table[:, NODE], [cluster.nodes.numbers[name] for name in lacking])
    there &= np.isin(table[:, STATE], (State.LIVE, State.FIXED))
    there[draft.choice.rows[draft.choice.rows < len(there)]] = False
    for pod in map(running.pod, np.flatnonzero(there).tolist()):
        takes = pod.claims or lacking[pod.node] & dict(pod.needs.requests).keys()
        if takes and pod.controller not in ("DaemonSet", "Node"):
            occupied[root_of(cluster, pod)] += 1
    if names := _names(occupied, attempt.tree.root):
        yield Why.OCCUPIED(nodes=len(lacking), jobs=names)
    if names := _names(held, attempt.tree.root):
        yield Why.HELD_FOR(jobs=names)


def _closest(problem: Problem, shortfall: Shortfall) -> tuple[Ints, Ints]:
    """Those nodes, and what each lacks."""
    shape, pods = problem.shapes[shortfall.shape], problem.candidates
    room = problem.free.copy()
    if len(pods):
        np.add.at(room, pods.node, pods.requests)
    nodes = np.array(shortfall.nodes, dtype=np.int64)
    asks, room = np.broadcast_to(shape.requests, room.shape)[nodes], room[nodes]
    fit = np.where(asks > 0, np.maximum(room, 0) // np.maximum(asks, 1), 2**20).min(axis=1)
    wanted = asks * (fit[:, None] + 1)
    lacks = np.maximum(wanted - room, 0) * (asks > 0)
    could = shape.eligible[nodes] & (wanted <= problem.capacity[nodes]).all(axis=1)
    order = np.argsort((lacks / np.maximum(asks, 1)).sum(axis=1), kind="stable")
    order = order[could[order]][: min(shortfall.pods, _MOST_NODES)]
    return nodes[order], lacks[order]


def _names(pods: Counter[GroupKey], own: GroupKey) -> tuple[str, ...]:
    """Those with the most pods first."""
    roots = sorted(pods.keys() - {own}, key=lambda root: (-pods[root], root))
    return tuple(map(str, roots))

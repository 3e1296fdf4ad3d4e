"""Reads a tree as so many replicas of a few kinds, where that loses no cheapest plan."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from solver.prepare.task import Task, on_one_node
from solver.prepare.tree import Subtree, divide
from solver.problem import Ints, Mask, Topology

Members: TypeAlias = list[tuple[str, int]]  # the leaf and shape of each pod

_MOST_NODES, _MOST_SHAPES = 64, 16  # in one rack, and in the tree


class _IrregularError(Exception):
    """The tree leaves a choice of pods, or has a constraint that spans racks."""


@dataclass(frozen=True, eq=False)
class Replicas:
    """Every cheapest plan places just these. A pod that may go anywhere is a replica by itself."""

    kinds: list[list[Members]]
    pods: Ints  # (kinds, shapes), in one replica; the shapes are those of the task, sorted
    rack: Ints  # (N,), -1 outside every region. A node without the label is a rack by itself.
    allowed: Mask  # (N, kinds)

    @property
    def count(self) -> Ints:
        return np.array([len(kind) for kind in self.kinds])


def replicas_of(task: Task) -> Replicas | None:
    """None if the tree is not made of replicas, or has a rule that looks beyond one node.

    Also for a single shape: its covers are few, and one model for all racks is quicker.
    """
    trunk, shapes = task.root.trunk(), sorted(task.demand)
    confined = [part for child in trunk.children for part in child.walk() if part.topology]
    if len(confined) < 2 or (topology := confined[0].topology) is None:
        return None
    if (
        not 1 < len(shapes) <= _MOST_SHAPES
        or task.balanced  # racks are priced apart, and these rows span them
        or (task.rules and task.ruled.any())
        or not all(map(on_one_node, task.rules))
    ):
        return None
    kinds: dict[tuple[frozenset[int] | None, tuple[int, ...]], list[Members]] = defaultdict(list)
    try:
        for homes, members in _replicas(task.root, set(confined), topology):
            pods = Counter(shape for _, shape in members)
            kinds[homes, tuple(pods[shape] for shape in shapes)].append(members)
    except _IrregularError:
        return None
    rack, domain = divide(task.region, topology), topology.domain
    if np.bincount(rack[rack >= 0]).max(initial=0) > _MOST_NODES:
        return None
    alone = (domain < 0) & (task.region >= 0)
    rack[alone] = rack.max(initial=0) + 1 + np.arange(alone.sum())
    allowed = np.ones((task.size, len(kinds)), dtype=np.bool_)
    for column, (homes, _) in zip(allowed.T, kinds, strict=True):
        column &= homes is None or domain >= 0
        for home in homes or ():
            column &= domain == home
    return Replicas(list(kinds.values()), np.array([pods for _, pods in kinds]), rack, allowed)


def _replicas(
    part: Subtree, confined: set[Subtree], topology: Topology
) -> Iterator[tuple[frozenset[int] | None, Members]]:
    """Each replica, with the racks of its running members, or None if it may go anywhere."""
    if part in confined:
        if any(below.topology not in (None, topology) for below in part.walk()):
            raise _IrregularError
        yield part.homes, _members(part)
    elif part.kinds:
        for child in _needed(part):
            yield from _replicas(child, confined, topology)
    else:
        yield from ((None, [member]) for member in _members(part))


def _needed(part: Subtree) -> list[Subtree]:
    """The children that must start: all that have not, or any of some equal ones."""
    waiting = [child for child in part.children if child.need]
    choice = len(waiting) > part.need and len({child.kind for child in waiting}) > 1
    if choice or not 0 < part.need <= len(waiting):
        raise _IrregularError
    return waiting[: part.need]


def _members(part: Subtree) -> Members:
    if part.kinds:
        return [member for child in _needed(part) for member in _members(child)]
    if (part.pods > part.need and len(part.pending) > 1) or not 0 < part.need <= part.pods:
        raise _IrregularError
    return [(part.name, shape) for shape, pods in part.pending for _ in range(pods)][: part.need]

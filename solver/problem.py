"""What the solver is asked: one tree, the room on each node, and the pods that it may evict.

Everything is indexed: N nodes, R resources, P candidate pods. Amounts are int64 and at most
`MAX_AMOUNT` each. A problem pickles cheaply and is never changed once built.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solver.amounts import Resource
from solver.causes import Cause

Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

# Leaves room to add up a thousand amounts on one node without overflowing 64 bits.
MAX_AMOUNT = 2**53
# Keeps the lost work of a whole cluster exact in floating point.
MAX_WORK = 2**32
# Added to the priority of units that may go only where no others will do. Priorities have 32 bits.
LAST_RESORT = 2**34
# The level of a cost for pods that only move, which is below that of any victim.
MOVED = -(2**34)


def priority_of(level: int) -> int:
    """The priority of the victims at a level of a cost."""
    return level - LAST_RESORT if level > LAST_RESORT // 2 else level


def _no_ints() -> Ints:
    return np.zeros(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Topology:
    """A node label. `domain[n]` indexes `names`, or is -1 where node n lacks the label."""

    key: str
    domain: Ints
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Shape:
    """Pending pods that are interchangeable. Several groups may share a shape.

    `requests` is (R,), or (N, R) where what a pod takes depends on its node. A zero request
    always fits, even where `free` is negative. Higher `preference` (N,) only breaks ties.
    """

    requests: Ints
    eligible: Mask
    preference: Ints | None = None


@dataclass(frozen=True, eq=False)
class Group:
    """A level of the tree: a leaf has `pending`, a composite has `children`.

    A leaf is satisfied when `running` plus its placed pods reach `minimum`; a composite, when
    `minimum` direct children are. A basic group has minimum 1. A pod is placed only if its group
    and every ancestor are satisfied.

    Under `topology`, the placed pods beneath the group and the nodes in `running_on` beneath it
    share one domain. `preferred` lists topologies, tightest first: use the first whose one domain
    holds the group at no further cost.
    """

    name: str  # unique within the tree
    minimum: int
    children: tuple["Group", ...] = ()
    pending: tuple[tuple[int, int], ...] = ()  # (shape, number of pods)
    running: int = 0  # members that already count toward the minimum
    running_on: tuple[int, ...] = ()  # nodes that hold members of this leaf
    topology: Topology | None = None
    preferred: tuple[Topology, ...] = ()
    minimum_name: str | None = None  # for remedies, if not Kubernetes'; "" if nobody can lower it

    def walk(self) -> Iterator["Group"]:
        """This group and all beneath it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True, eq=False)
class Candidates:
    """The running pods that may be evicted, one row each. Units are listed whole."""

    node: Ints = field(default_factory=_no_ints)  # (P,)
    requests: Ints = field(default_factory=lambda: np.zeros((0, 0), dtype=np.int64))  # (P, R)
    unit: Ints = field(default_factory=_no_ints)  # (P,), numbered from 0 without gaps
    priority: Ints = field(default_factory=_no_ints)  # (P,), equal within a unit
    # Pod `budget_pod[i]` counts against budget `budget[i]`, which allows `allowed[budget[i]]`.
    budget_pod: Ints = field(default_factory=_no_ints)
    budget: Ints = field(default_factory=_no_ints)
    allowed: Ints = field(default_factory=_no_ints)
    # For preferences alone. `gang` (P,) is -1 or indexes `surplus`: members above the minimum.
    started: Ints | None = None  # (P,), seconds
    gang: Ints | None = None
    surplus: Ints | None = None
    # (P,), from 1 to `MAX_WORK` accelerator-seconds. If given, victims cost this and not 1 a pod.
    work: Ints | None = None
    borrowed: Mask | None = None  # (P,), equal within a unit: it may go whatever its priority
    rank: Ints | None = None  # (P,), below 2**32: orders the pods of a node, for `node_rank`

    def __len__(self) -> int:
        return len(self.node)


@dataclass(frozen=True, eq=False)
class Matches:
    """The pods that a selector matches: pending shapes, candidate rows, and those that stay."""

    shapes: tuple[int, ...]
    candidates: Ints
    fixed: Ints  # (N,), how many on each node


@dataclass(frozen=True, eq=False)
class Repulsion:
    """No pod of `shape` shares a domain with another, surviving pod of `others`.

    Covers anti-affinity in both directions and host ports. Nodes without the label pass.
    """

    shape: int
    topology: Topology
    others: Matches
    label: str  # how a message names the rule


@dataclass(frozen=True, eq=False)
class Affinity:
    """In each of `topologies`, a pod of `shape` shares a domain with a pod of `others`.

    That pod survives or arrives earlier, so the placed pods must have an order of arrival. A pod
    that is itself among `others` also passes when it arrives while no pod of `others` is on a
    node with any of the labels. The node needs every label either way.
    """

    shape: int
    topologies: tuple[Topology, ...]
    others: Matches
    label: str


@dataclass(frozen=True, eq=False)
class Spread:
    """A domain that receives a pod of `shape` ends at most `max_skew` above the emptiest.

    Surviving and placed pods of `others` count, on `counted` nodes only; the domains are those
    of the counted nodes. The emptiest counts as 0 when there are fewer than `min_domains`.
    """

    shape: int
    topology: Topology
    counted: Mask
    others: Matches
    max_skew: int
    min_domains: int
    label: str


@dataclass(frozen=True, eq=False)
class Together:
    """All placed pods of `shapes` share one domain, as the users of one device claim must."""

    shapes: tuple[int, ...]
    topology: Topology
    label: str


Rule: TypeAlias = Repulsion | Affinity | Spread | Together


@dataclass(frozen=True, eq=False)
class Balance:
    """Another team's pods, which may go only while that team is above its guarantee.

    Each victim unit among them has some resource of which all those victims together have no more
    than `surplus`. With `last_may_cross` it is enough that, but for the largest, they have less.
    """

    candidates: Ints
    amounts: Ints  # (candidates, K), of the resources that the guarantee covers
    surplus: Ints  # (K,), the team's use less its guarantee
    last_may_cross: bool
    label: str
    cause: Cause | None = None  # for a tree that only this keeps waiting


@dataclass(frozen=True, eq=False)
class Ceiling:
    """What the placed pods ask, less what the victims free, is at most `headroom`.

    A victim counts on whichever node it runs. Asking for nothing always passes.
    """

    asks: Ints  # for each shape
    candidates: Ints
    frees: Ints  # for each of `candidates`
    headroom: int  # may be negative
    label: str
    cause: Cause | None = None  # likewise


@dataclass(frozen=True, eq=False)
class Moves:
    """A candidate may go only if it has a place again, where it asks for what it frees.

    It may take room that other candidates leave, unless it needs its place `at_once`. Then all that
    comes to its node must fit there before anything has left.
    """

    eligible: tuple[Mask, ...]  # sets of nodes
    where: Ints  # (P,), each candidate's set
    at_once: Mask  # (P,)


@dataclass(frozen=True, eq=False)
class Problem:
    """A plan satisfies `root` and places at least one pod, even if `root` is satisfied already."""

    nodes: tuple[str, ...]
    resources: tuple[Resource, ...]
    capacity: Ints  # (N, R), an empty node's room
    free: Ints  # (N, R), with every candidate still running; may be negative
    shapes: tuple[Shape, ...]
    root: Group
    priority: int = 0  # a victim's is strictly lower, unless its room is borrowed
    candidates: Candidates = field(default_factory=Candidates)
    rules: tuple[Rule, ...] = ()
    max_victims: int | None = None  # pods
    balances: tuple[Balance, ...] = ()
    ceilings: tuple[Ceiling, ...] = ()
    # (N,), each number once. If given, ties go by this and not by how nodes and pods are numbered.
    node_rank: Ints | None = None
    moves: Moves | None = None

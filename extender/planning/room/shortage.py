"""Counting that shows, without a solve, that a tree cannot fit.

Every count here is an upper bound on what `room` and `victims` would give the solver. A tree that
is short by such a count does not fit; one that is not may or may not.
"""

import math
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from extender.cluster.holds import Hold, Place
from extender.cluster.state import Cluster
from extender.devices.extended import may_provide
from extender.objects import matching
from extender.objects.group import GroupKey
from extender.objects.needs import Needs, NodeRules
from extender.objects.resources import is_accelerator
from extender.planning.problem.attempt import Attempt
from extender.planning.room import ledger
from extender.planning.room.backfill import overrunning
from extender.planning.room.reclaimable import lent_room
from extender.planning.teams.rights import GUARANTEED
from extender.planning.trees.tree import Tree
from solver.problem import MAX_AMOUNT, Ints, Mask

MAX_RESERVATIONS = 4  # ahead of a tree on its nodes; it then waits for one of them to end
_MOST_THRESHOLDS = 16  # that are counted for one tree
_Limits: TypeAlias = tuple[float, float, bool]  # the last three fields of a measure


class Measure(NamedTuple):
    """Places for a pod that asks `amount` of one resource. With no resource, for a reservation."""

    rules: NodeRules
    resource: str = ""
    amount: int = 0
    topology: str = ""  # all in one domain of this label
    yields_to: float = math.inf  # firm holds of this priority and above take room
    evicts_below: float = math.inf  # running pods of a lower priority take none
    reclaims: bool = False  # nor do those of teams that borrow


class Threshold(NamedTuple):
    measure: Measure
    places: int
    runtime: float = math.inf  # of its pods, by which they may borrow reserved room


class Demand(NamedTuple):
    """What a tree must find to start."""

    thresholds: tuple[Threshold, ...]
    shapes: tuple[Needs, ...]  # the most frequent first
    yields_to: float
    evicts_below: float
    reclaims: bool = False

    def reclaiming(self) -> "Demand":
        """The same within a team's guarantee."""
        limits = GUARANTEED, self.evicts_below, self.evicts_below > -math.inf
        thresholds = (t._replace(measure=Measure(*t.measure[:4], *limits)) for t in self.thresholds)
        return Demand(tuple(thresholds), self.shapes, *limits)

    def vacancy(self) -> Measure:
        return Measure(self.shapes[0].nodes)

    def to_reserve(self) -> list[Threshold]:
        """What it must find to get a reservation, for which every running pod may end."""
        thresholds = (Threshold(Measure(*t.measure[:4]), t.places) for t in self.thresholds)
        return [*thresholds, Threshold(self.vacancy(), 1)]


def demand_of(attempt: Attempt) -> Demand:
    tree, rights = attempt.tree, attempt.rights
    shapes = Counter(pod.needs for pod in tree.pending())
    spare = shapes.total() - max(1, fewest_needed(tree, tree.root))
    asking: dict[tuple[NodeRules, str], Counter[int]] = {}
    for shape, count in shapes.items():
        for name, amount in shape.requests:
            asking.setdefault((shape.nodes, name), Counter())[amount] += count
    may_preempt = attempt.may_preempt and tree.may_preempt
    cluster = attempt.cluster
    overdue = bool(cluster.run_times.terms) and cluster.running.any_overdue(attempt.now)
    any_priority = overdue or overrunning(cluster, tree, attempt.now)
    evicts_below = math.inf if any_priority else rights.evicts_below
    on_one_type = None not in attempt.node_types()
    limits = rights.priority, evicts_below if may_preempt else -math.inf
    topology, thresholds = tree.groups[tree.root].topology, []
    for (rules, name), amounts in asking.items():
        places = -spare
        for amount in sorted(amounts, reverse=True):  # a larger pod takes a smaller one's place too
            if (places := places + amounts[amount]) > 0:
                typed = on_one_type and is_accelerator(name)
                within = topology or (cluster.nodes.type_label if typed else "")
                measure = Measure(rules, name, amount, within, *limits)
                thresholds.append(Threshold(measure, places, attempt.runtime))
    if any(pod.guess for pod in tree.pending()):  # the tree may start without a guessed member
        thresholds = []
    thresholds.sort(
        key=lambda threshold: (not is_accelerator(threshold.measure.resource), -threshold.places)
    )
    return Demand(
        tuple(thresholds[:_MOST_THRESHOLDS]), tuple(s for s, _ in shapes.most_common()), *limits
    )


def worth_solving(ways: list[Attempt]) -> list[Attempt]:
    """The ways to plan a tree that counting does not rule out; else the closest, to say why."""
    first = ways[0]
    if first.own is not None:  # counting cannot tell its own hold from another tree's
        return ways
    nodes, demand = first.cluster.nodes, demand_of(first)
    whole = Headroom(first.cluster, nodes.usable(first.policy.pool), now=first.now)

    def share_met(way: Attempt) -> float:
        room = whole if way.node_type is None else whole.within(nodes.of_type(way.node_type))
        thresholds = (demand.reclaiming() if way.guarantor else demand).thresholds
        confined = (each for each in thresholds if is_accelerator(each.measure.resource))
        return min((room.share_met(each, way.rights.place) for each in confined), default=1.0)

    shares = list(map(share_met, ways))
    possible = [way for way, share in zip(ways, shares, strict=True) if share >= 1]
    return possible or [ways[shares.index(max(shares))]]


def fewest_needed(tree: Tree, key: GroupKey) -> int:
    """No fewer pending members can satisfy this group."""
    minimum = tree.groups[key].minimum
    if not key.composite:
        return max(0, minimum - tree.leaves[key].counted)
    return sum(sorted(fewest_needed(tree, child) for child in tree.children[key])[:minimum])


class Headroom:
    """The measures at one instant, when these nodes have just got new room."""

    def __init__(
        self, cluster: Cluster, pool: Mask, freed: Collection[str] = (), now: float = 0.0
    ) -> None:
        self._cluster, self._pool, self._freed, self._now = cluster, pool, freed, now
        self._rooms: dict[tuple[str, _Limits], Ints] = {}
        self._most: dict[tuple[str, _Limits], int] = {}
        self._counts: dict[tuple[Measure, tuple[Hold, ...]], int] = {}

    def within(self, nodes: Mask) -> "Headroom":
        part = Headroom(self._cluster, self._pool & nodes, self._freed, self._now)
        part._rooms = self._rooms
        return part

    def share_met(self, threshold: Threshold, place: Place) -> float:
        return self.count(threshold.measure, place, threshold.runtime) / threshold.places

    def count(self, measure: Measure, place: Place, runtime: float = math.inf) -> int:
        """For a tree at this place in the queue. It is no higher for any later place."""
        holds, end = self._cluster.holds.soft, self._now + runtime
        ahead = [h for h in holds if h.precedence.place < place and not h.lends_until(end)]
        if (key := (measure, tuple(ahead))) not in self._counts:
            self._counts[key] = self._count(measure, ahead)
        return self._counts[key]

    def shortage(self, thresholds: Collection[Threshold], place: Place) -> Threshold | None:
        """The threshold that is furthest from being met, if any is not."""
        met = {threshold: self.share_met(threshold, place) for threshold in thresholds}
        return min(
            (threshold for threshold in met if met[threshold] < 1),
            key=met.__getitem__,
            default=None,
        )

    def touches(self, rules: NodeRules) -> bool:
        """Whether these rules admit a node with new room, or a pod might move there."""
        if self._cluster.running.movable:
            return True
        nodes = filter(None, map(self._cluster.nodes.by_name.get, self._freed))
        return any(matching.selects(rules, n) and matching.tolerates(rules, n) for n in nodes)

    def may_have_grown(self, measure: Measure) -> bool:
        rules, resource, amount = measure[:3]
        enough = not resource or bool(self._cluster.running.movable)
        enough = enough or self._most_freed(resource, measure[4:]) >= amount
        return enough and self.touches(rules)

    def may_help(self, demand: Demand) -> bool:
        """Whether a member could go where there is new room, or victims elsewhere have changed."""
        limits = demand.yields_to, demand.evicts_below, demand.reclaims
        return (
            demand.reclaims
            or bool(self._cluster.running.movable)
            or any(p < demand.evicts_below for p in self._cluster.running.staying)
            or any(
                all(self._most_freed(name, limits) >= amount for name, amount in shape.requests)
                for shape in demand.shapes
            )
        )

    @cached_property
    def _freed_numbers(self) -> list[int]:
        nodes = self._cluster.nodes
        return [nodes.numbers[name] for name in self._freed if name in nodes.by_name]

    def _most_freed(self, resource: str, limits: _Limits) -> int:
        if (key := (resource, limits)) not in self._most:
            self._most[key] = int(self._room(*key)[self._freed_numbers].max(initial=0))
        return self._most[key]

    def _room(self, resource: str, limits: _Limits) -> Ints:
        if (key := (resource, limits)) not in self._rooms:
            yields_to, evicts_below, reclaims = limits
            room = ledger.free_at_most(self._cluster, resource, yields_to, evicts_below)
            if reclaims:
                room += lent_room(self._cluster, resource, evicts_below)
            if may_provide(self._cluster, resource):
                room[:] = MAX_AMOUNT
            self._rooms[key] = room
        return self._rooms[key]

    def _count(self, measure: Measure, ahead: list[Hold]) -> int:
        rules, resource, amount, topology = measure[:4]
        nodes = self._cluster.nodes
        eligible = self._pool & nodes.selected(rules) & nodes.tolerated(rules)
        if not resource:
            near = (any(eligible[nodes.numbers[name]] for name in h.amounts) for h in ahead)
            return max(0, MAX_RESERVATIONS - sum(near))
        room = self._room(resource, measure[4:])
        if ahead:
            room = room - ledger.held_by(self._cluster, ahead, [resource])[:, 0]
        places = self._places(room // amount * eligible, topology)
        if self._cluster.running.movable and measure.evicts_below > -math.inf:
            # Moves make no room, but gather it. Pods that borrow this tree's room are evicted.
            moving = ledger.movable(self._cluster, resource)
            gathered = self._places((room + moving) // amount * eligible, topology)
            lent = moving if self._cluster.run_times.borrowers else 0
            in_all = int((room.clip(0, 2**40) + lent).sum()) // amount
            return max(places, min(gathered, in_all))
        return places

    def _places(self, on_nodes: Ints, topology: str) -> int:
        nodes, places = self._cluster.nodes, np.clip(on_nodes, 0, 2**32)
        if not topology:
            return int(places.sum())
        by_domain = np.bincount(nodes.topology(topology).domain + 1, weights=places)
        unlabelled = topology == nodes.type_label  # those nodes are as one more type
        return int(by_domain[0 if unlabelled else 1 :].max(initial=0))

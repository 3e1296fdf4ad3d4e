"""The nodes, by number, and what is derived from their labels and taints.

A number stays with its name while the node exists or a pod or hold is on it, and is then reused.
Anything that outlives one step of the event loop therefore refers to nodes by name.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Mapping
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from extender.cluster.arrays import Numbering, Tally
from extender.objects import matching
from extender.objects.names import NODE_TYPE_LABEL
from extender.objects.needs import Amounts, NodeRules, NodeTerm
from extender.objects.node import Node
from extender.objects.selectors import Labels, Requirement, Selector
from solver.problem import Ints, Mask, Topology

T = TypeVar("T")

_CACHE_SIZE = 1024
_LABELS = attrgetter("labels")


class Nodes:
    def __init__(self) -> None:
        self.by_name: dict[str, Node] = {}
        self.broken: dict[str, Node] = {}
        self.closing: dict[str, Node] = {}  # those with a time of maintenance
        self.allocatable = Tally()
        self.type_label = NODE_TYPE_LABEL
        self._numbering: Numbering[str] = Numbering()
        self.numbers = self._numbering.numbers
        self._provided: dict[str, Mapping[str, int]] = {}  # by resource and node
        self._derived: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        """The length of every per-node array, unused numbers included."""
        return len(self._numbering.values)

    def put(self, name: str, node: Node | None) -> None:
        """Add, change or (with None) remove a node."""
        old = self.by_name.pop(name, None)
        self.broken.pop(name, None)
        self.closing.pop(name, None)
        if node is not None:
            self.by_name[name] = node
            if node.maintenance:
                self.closing[name] = node
            if node.broken:
                self.broken[name] = node
            self.allocatable.add(self.take(name), self._room_of(node))
        if old is not None:
            self.allocatable.add(self.numbers[name], self._room_of(old), -1)
            self.give_back(self.numbers[name])
        self._derived.clear()

    def provide(self, resource: str, counts: Mapping[str, int]) -> None:
        """Sets how much of a resource devices provide on each node. A device plugin comes first."""
        old = self._provided.get(resource, {})
        changed = {name for name, _ in old.items() ^ counts.items()} & self.by_name.keys()
        for name in changed:
            self.allocatable.add(self.numbers[name], self._room_of(self.by_name[name]), -1)
        self._provided.pop(resource, None)
        if counts:
            self._provided[resource] = counts
        for name in changed:
            self.allocatable.add(self.numbers[name], self._room_of(self.by_name[name]))

    def provides(self, resource: str) -> bool:
        return resource in self._provided

    def _room_of(self, node: Node) -> Amounts:
        provided = {r: on[node.name] for r, on in self._provided.items() if node.name in on}
        return tuple((provided | dict(node.allocatable)).items()) if provided else node.allocatable

    def take(self, name: str) -> int:
        """The node's number, kept until it is given back. The node need not exist."""
        if name not in self.numbers:
            self._derived.clear()
        return self._numbering.take(name)

    def give_back(self, number: int) -> None:
        self._numbering.give_back(number)

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, remembered until any node changes. Callers must not change the result."""
        if key not in self._derived:
            if len(self._derived) >= _CACHE_SIZE:
                self._derived.clear()
            self._derived[key] = compute()
        result: T = self._derived[key]
        return result

    def names(self) -> tuple[str, ...]:
        return self.cached("names", lambda: tuple(self._numbering.values))

    def ranks(self) -> Ints:
        """Each node's place by name, as in node-2 before node-10. Unused numbers come last."""

        def compute() -> Ints:
            ranks, names = np.empty(len(self), dtype=np.int64), self.names()
            keys = [
                (node is None, len(n), n) for node, n in zip(self.records(), names, strict=True)
            ]
            ranks[sorted(range(len(keys)), key=keys.__getitem__)] = np.arange(len(keys))
            return ranks

        return self.cached("ranks", compute)

    def records(self) -> list[Node | None]:
        """By number; None where no such node exists."""

        def compute() -> list[Node | None]:
            records: list[Node | None] = [None] * len(self)
            for name, node in self.by_name.items():
                records[self.numbers[name]] = node
            return records

        return self.cached("records", compute)

    def where(self, key: Hashable, test: Callable[[Node], bool]) -> Mask:
        """The nodes that exist and pass `test`, which `key` identifies."""
        return self.cached(
            key, lambda: np.array([bool(n and test(n)) for n in self.records()], dtype=np.bool_)
        )

    def usable(self, pool: Selector) -> Mask:
        return self.where(
            ("usable", pool), lambda n: not n.error and not n.leaving and pool.matches(n.labels)
        )

    def selected(self, rules: NodeRules) -> Mask:
        def compute() -> Mask:
            return self.reached(rules.required) & self._meeting_all(rules.selector)

        return self.cached(("selected", rules.selector, rules.required), compute)

    def reached(self, terms: tuple[NodeTerm, ...] | None) -> Mask:
        """`matching.reaches` for every node, as a new array.

        It loops over no nodes, since each member, volume or device may have terms of its own.
        """
        mask = np.full(len(self), terms is None)
        for term in terms or ():
            if term.labels.requirements or term.fields.requirements:
                mask |= self._meeting_all(term.labels) & self._meeting_all(term.fields, _fields)
        mask &= self.where("exists", bool)
        return mask

    def tolerated(self, rules: NodeRules) -> Mask:
        key = ("tolerated", rules.tolerations)
        return self.where(key, lambda node: matching.tolerates(rules, node))

    def open_until(self, time: float) -> Mask:
        """Those whose maintenance, if they have any, begins later."""
        mask = np.ones(len(self), dtype=np.bool_)
        mask[[self.numbers[n] for n, node in self.closing.items() if node.maintenance <= time]] = (
            False
        )
        return mask

    def working(self) -> Mask:
        """A pod that tolerates every taint would still not run on the others."""
        return self.where("working", lambda node: not node.broken)

    def preference(self, rules: NodeRules) -> Ints | None:
        def compute() -> Ints:
            scores = [matching.preference(rules, node) if node else 0 for node in self.records()]
            return np.array(scores, dtype=np.int64)

        return self.cached(("preference", rules.preferred), compute) if rules.preferred else None

    def type_of(self, name: str) -> str:
        """Empty for a node that has no type, or does not exist."""
        node = self.by_name.get(name)
        return node.labels.get(self.type_label, "") if node else ""

    def types(self) -> Topology:
        return self.topology(self.type_label)

    def of_type(self, node_type: str) -> Mask:
        key = "type", self.type_label, node_type
        return self.where(key, lambda node: self.type_of(node.name) == node_type)

    def topology(self, key: str) -> Topology:
        return self._topology(key, _LABELS)

    def _topology(self, key: str, read: Callable[[Node], Labels]) -> Topology:
        def compute() -> Topology:
            values = [read(node).get(key) if node else None for node in self.records()]
            names = sorted({value for value in values if value is not None})
            index: dict[str | None, int] = {name: number for number, name in enumerate(names)}
            domain = np.array([index.get(value, -1) for value in values], dtype=np.int64)
            return Topology(key, domain, tuple(names))

        return self.cached(("topology", key, read), compute)

    def _meeting_all(self, selector: Selector, read: Callable[[Node], Labels] = _LABELS) -> Mask:
        mask = np.ones(len(self), dtype=np.bool_)
        for requirement in selector.requirements:
            mask &= self._meeting(requirement, read)
        return mask

    def _meeting(self, requirement: Requirement, read: Callable[[Node], Labels]) -> Mask:
        if requirement.operator not in ("In", "NotIn"):
            return self.where((requirement, read), lambda node: requirement.matches(read(node)))
        topology = self._topology(requirement.key, read)
        named = np.zeros(len(self), dtype=np.bool_)
        for value in requirement.values:
            index = bisect_left(topology.names, value)
            if topology.names[index : index + 1] == (value,):
                named |= topology.domain == index
        return named if requirement.operator == "In" else ~named


def _fields(node: Node) -> Labels:
    return {"metadata.name": node.name}

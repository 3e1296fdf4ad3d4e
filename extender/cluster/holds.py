"""Room kept for plans."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.cluster.arrays import Tally
from extender.cluster.forest import unlink
from extender.cluster.nodes import Nodes
from extender.objects.group import GroupKey, Ref
from extender.objects.pod import Pod


class Rank(NamedTuple):
    """A place in the queue; the lowest goes first."""

    demotion: int  # the priority, negated
    whole: bool  # False for a tree that is running below its minimum
    created: float
    order: int = 0

    @property
    def priority(self) -> int:
        return -self.demotion


@dataclass(eq=False)
class Hold:
    """A plan's hold yields only to a higher priority.

    A reservation is room that a tree waits for: it yields to everything ahead of it in the queue.
    """

    root: GroupKey
    rank: Rank
    reservation: bool = False
    number: int = 0  # rises with the time of creation
    ready: bool = False  # its room is really empty
    pods: dict[str, tuple[Pod, str]] = field(default_factory=dict)  # by UID, with the node
    amounts: dict[str, Counter[str]] = field(default_factory=dict)  # by node
    freeing: dict[str, Counter[str]] = field(default_factory=dict)  # what its victims still take
    turned_away: set[Ref] = field(default_factory=set)

    def binds(self, rank: Rank) -> bool:
        """Whether a pod of that rank must leave this room alone."""
        return self.rank <= rank if self.reservation else self.rank.priority >= rank.priority

    def beyond_victims(self, node: str, resource: str) -> int:
        """What it needs on a node besides the room that its own victims will leave."""
        freeing = self.freeing.get(node)
        return max(0, self.amounts[node][resource] - (freeing[resource] if freeing else 0))


class Holds:
    def __init__(self, nodes: Nodes) -> None:
        self.all: set[Hold] = set()
        self.reservations: set[Hold] = set()
        self.on_node: dict[str, set[Hold]] = {}
        self.by_priority: dict[int, Tally] = {}  # without the reservations
        self.of_pod: dict[str, set[Hold]] = {}  # by UID
        self.repelling: dict[Hold, set[str]] = {}  # UIDs of the held pods with anti-affinity
        self._nodes = nodes
        self._count = 0

    def __iter__(self) -> Iterator[Hold]:
        return iter(self.all)

    def open(self, root: GroupKey, rank: Rank, *, reservation: bool = False) -> Hold:
        self._count += 1
        hold = Hold(root, rank, reservation, self._count)
        self.all.add(hold)
        if reservation:
            self.reservations.add(hold)
        return hold

    def add(self, hold: Hold, pod: Pod, node: str) -> None:
        hold.pods[pod.uid] = (pod, node)
        hold.amounts.setdefault(node, Counter()).update(dict(pod.needs.requests))
        self.on_node.setdefault(node, set()).add(hold)
        self.of_pod.setdefault(pod.uid, set()).add(hold)
        if pod.needs.anti_affinity:
            self.repelling.setdefault(hold, set()).add(pod.uid)
        number = self._nodes.take(node)
        if not hold.reservation:
            self.by_priority.setdefault(hold.rank.priority, Tally()).add(number, pod.needs.requests)

    def remove(self, hold: Hold, uid: str) -> None:
        if uid not in hold.pods:
            return
        pod, node = hold.pods.pop(uid)
        hold.amounts[node] -= Counter(dict(pod.needs.requests))
        if not hold.amounts[node]:
            del hold.amounts[node]
            unlink(self.on_node, node, hold)
        unlink(self.of_pod, uid, hold)
        unlink(self.repelling, hold, uid)
        number = self._nodes.numbers[node]
        if not hold.reservation:
            self.by_priority[hold.rank.priority].add(number, pod.needs.requests, -1)
            if not self.by_priority[hold.rank.priority]:
                del self.by_priority[hold.rank.priority]
        self._nodes.give_back(number)

    def close(self, hold: Hold) -> None:
        for uid in list(hold.pods):
            self.remove(hold, uid)
        self.all.discard(hold)
        self.reservations.discard(hold)

"""Room that is kept for trees, indexed."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from extender.cluster.arrays import Tally
from extender.cluster.forest import unlink
from extender.cluster.freed import Freed
from extender.cluster.nodes import Nodes
from extender.cluster.recount import Recount
from extender.objects.group import GroupKey
from extender.objects.pod import Pod


class Place(NamedTuple):
    """In the queue; the lowest goes first."""

    demotion: int  # the priority, negated; lower still within a team's guarantee
    whole: bool  # False for a tree that is running below its minimum
    turn: tuple[int, ...]  # of its team, among borrowers
    created: float
    order: int = 0


class Precedence(NamedTuple):
    """A firm hold yields only to a higher priority, and any other to every earlier place."""

    priority: int  # within a team's guarantee, one above all others
    place: Place


class HoldKind(StrEnum):
    PLAN = "Plan"
    RETRY = "Retry"  # of a plan that failed or came too late, while the tree is planned again
    RESERVATION = "Reservation"  # for a tree that has waited long, as running pods end
    FITTED = "Fitted"  # for the pods that a resumed Job is about to create
    MOVE = "Move"  # for the pods that take the place of moved ones
    PROVISION = "Provision"  # of the nodes that an autoscaler adds for a gang
    RETURN = "Return"  # for the pods that a job's controller is about to create again


@dataclass(eq=False)
class Hold:
    root: GroupKey
    kind: HoldKind
    precedence: Precedence
    expires: float
    firm: bool  # its room is empty or on its way; else the tree only waits for it
    number: int = 0  # rises with the time of creation
    ready: bool = False  # its room is really empty
    has_victims: bool = False  # pods are evicted for this room, or have been
    pods: dict[str, tuple[Pod, str]] = field(default_factory=dict)  # by UID, with the node
    amounts: dict[str, Counter[str]] = field(default_factory=dict)  # by node
    freeing: dict[str, Counter[str]] = field(default_factory=dict)  # what its victims still take
    starts_at: float = 0.0  # when a reservation's room is free by the declared run times, if known
    takes_back: bool = False  # a reservation's tree may evict, so movable pods may borrow it
    lenders: frozenset[str] = frozenset()  # the roots whose reserved room a plan borrows

    def lends_until(self, end: float) -> bool:
        """Whether a pod that is gone by then may have this room. A movable one is at once."""
        return self.takes_back if end == -math.inf else end <= self.starts_at

    def binds(self, other: Precedence) -> bool:
        """Whether a pod of that precedence must leave this room alone."""
        own = self.precedence
        return own.priority >= other.priority if self.firm else own.place <= other.place

    def goes_before(self, other: "Hold") -> bool:
        """Whether this one gets room that comes free, where both wait for it."""
        earlier = self.ready or self.number < other.number
        return self is not other and self.firm and earlier and self.binds(other.precedence)

    def beyond_victims(self, node: str, resource: str) -> int:
        """What it needs on a node besides the room that its own victims will leave."""
        freeing = self.freeing.get(node)
        return max(0, self.amounts[node][resource] - (freeing[resource] if freeing else 0))


class Holds:
    def __init__(self, nodes: Nodes, recount: Recount, freed: Freed) -> None:
        self.all: set[Hold] = set()
        self.soft: set[Hold] = set()  # those that are not firm
        self.on_node: dict[str, set[Hold]] = {}
        self.by_priority: dict[int, Tally] = {}  # of the firm ones
        self.of_pod: dict[str, set[Hold]] = {}  # by UID
        self.repelling: dict[Hold, set[str]] = {}  # UIDs of the held pods with anti-affinity
        self._nodes, self._recount, self._freed = nodes, recount, freed
        self._count = 0

    def __iter__(self) -> Iterator[Hold]:
        return iter(self.all)

    def is_planned(self, uid: str) -> bool:
        return any(hold.kind is HoldKind.PLAN for hold in self.of_pod.get(uid, ()))

    def amend(self, reservation: Hold, precedence: Precedence, starts_at: float) -> None:
        """With a later place it keeps fewer out, and with a later start more may borrow it."""
        if reservation.precedence.place < precedence.place or reservation.starts_at < starts_at:
            self._freed.note(reservation.amounts)
        reservation.precedence, reservation.starts_at = precedence, starts_at

    def open(
        self, root: GroupKey, kind: HoldKind, precedence: Precedence, expires: float, *, firm: bool
    ) -> Hold:
        self._count += 1
        hold = Hold(root, kind, precedence, expires, firm, self._count)
        self.all.add(hold)
        if not firm:
            self.soft.add(hold)
        return hold

    def add(self, hold: Hold, pod: Pod, node: str) -> None:
        hold.pods[pod.uid] = (pod, node)
        self._recount.pod(pod.uid)
        if (amounts := hold.amounts.get(node)) is None:
            amounts = hold.amounts[node] = Counter()
        for name, amount in pod.needs.requests:
            amounts[name] = amounts.get(name, 0) + amount
        self.on_node.setdefault(node, set()).add(hold)
        self.of_pod.setdefault(pod.uid, set()).add(hold)
        if pod.needs.anti_affinity:
            self.repelling.setdefault(hold, set()).add(pod.uid)
        number = self._nodes.take(node)
        if hold.firm:
            self.by_priority.setdefault(hold.precedence.priority, Tally()).add(
                number, pod.needs.requests
            )

    def remove(self, hold: Hold, uid: str) -> None:
        if uid not in hold.pods:
            return
        pod, node = hold.pods.pop(uid)
        self._recount.pod(uid)
        self._freed.release(uid, node)
        amounts = hold.amounts[node]
        for name, amount in pod.needs.requests:
            if left := amounts.pop(name, 0) - amount:
                amounts[name] = left
        if not amounts:
            del hold.amounts[node]
            unlink(self.on_node, node, hold)
        unlink(self.of_pod, uid, hold)
        unlink(self.repelling, hold, uid)
        number = self._nodes.numbers[node]
        if hold.firm:
            self.by_priority[hold.precedence.priority].add(number, pod.needs.requests, -1)
            if not self.by_priority[hold.precedence.priority]:
                del self.by_priority[hold.precedence.priority]
        self._nodes.give_back(number)

    def close(self, hold: Hold) -> None:
        for uid in list(hold.pods):
            self.remove(hold, uid)
        self.all.discard(hold)
        self.soft.discard(hold)

"""What is free on which nodes, for whom and when. No other code takes requests from capacity."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from extender.cluster.arrays import Tally
from extender.cluster.holds import Hold, Precedence
from extender.cluster.running import State
from extender.cluster.state import Cluster
from extender.objects.needs import Amounts
from extender.objects.pod import Pod
from solver.problem import Ints


class Room(Enum):
    NOW = auto()  # empty already, and held by nobody
    SOON = auto()  # also what leaving pods take, and what lower priorities hold


class Asker(NamedTuple):
    """Who asks for room, and what it has to leave to others."""

    precedence: Precedence
    room: Room
    ends: float = math.inf  # by then its pods are gone, so it may borrow what is reserved for later
    own: Hold | None = None
    reservations: bool = True  # False for a plan that has its room already
    left_alone: frozenset[Hold] = frozenset()  # firm holds of lower priorities

    def respects(self, hold: Hold) -> bool:
        if hold is self.own or hold.lends_until(self.ends):
            return False
        if not hold.firm:
            return self.reservations and hold.binds(self.precedence)
        return self.room is Room.NOW or hold.binds(self.precedence) or hold in self.left_alone


# For every node at once, as (nodes, names) arrays.


def capacity(cluster: Cluster, names: Sequence[str]) -> Ints:
    return cluster.nodes.allocatable.matrix(len(cluster.nodes), names)


def used(cluster: Cluster, names: Sequence[str], room: Room = Room.NOW) -> Ints:
    """By running pods. Soon, those that are leaving use nothing."""
    taken = cluster.running.used.matrix(len(cluster.nodes), names)
    if room is Room.SOON:
        taken -= cluster.running.leaving.matrix(len(cluster.nodes), names)
    return taken


def held_by(cluster: Cluster, holds: Iterable[Hold], names: Sequence[str]) -> Ints:
    held = np.zeros((len(cluster.nodes), len(names)), dtype=np.int64)
    for hold in holds:
        if hold.amounts:
            held[[cluster.nodes.numbers[node] for node in hold.amounts]] += [
                [amounts.get(name, 0) for name in names] for amounts in hold.amounts.values()
            ]
    return held


def asked_by(cluster: Cluster, placed: Iterable[tuple[Pod, str]], names: Sequence[str]) -> Ints:
    tally = Tally()
    for pod, node in placed:
        if node in cluster.nodes.numbers:
            tally.add(cluster.nodes.numbers[node], pod.needs.requests)
    return tally.matrix(len(cluster.nodes), names)


def free(
    cluster: Cluster, asker: Asker, names: Sequence[str], nominees: Iterable[Pod] = ()
) -> Ints:
    """With every pod still running that could be evicted. It may be negative."""
    size, own = len(cluster.nodes), asker.own
    left = capacity(cluster, names) - used(cluster, names, asker.room)
    for priority, tally in cluster.holds.by_priority.items():
        if asker.room is Room.NOW or priority >= asker.precedence.priority:
            left -= tally.matrix(size, names)
    if asker.room is Room.SOON and asker.left_alone:
        left -= held_by(cluster, asker.left_alone, names)
    if own and own.firm and (asker.room is Room.NOW or own.binds(asker.precedence)):
        left += held_by(cluster, [own], names)
    if nominated := [(pod, pod.nominated) for pod in nominees]:
        left -= asked_by(cluster, nominated, names)
    if reservations := list(filter(asker.respects, cluster.holds.soft)):
        reserved = held_by(cluster, reservations, names)
        left -= reserved
        # Evicting where a reservation is still short would free room for that one first.
        # So such a node owes more than all its pods could free.
        left -= used(cluster, names) * ((reserved > 0) & (left < 0))
    return left


def free_at_most(cluster: Cluster, name: str, yields_to: float, evicts_below: float) -> Ints:
    """(nodes,): without the holds below one priority, and the running pods below another."""
    taken = [each for p, each in cluster.running.staying.items() if p >= evicts_below]
    taken += [each for p, each in cluster.holds.by_priority.items() if p >= yields_to]
    left = capacity(cluster, [name])
    for tally in taken:
        left -= tally.matrix(len(cluster.nodes), [name])
    return left[:, 0]


def movable(cluster: Cluster, name: str) -> Ints:
    """(nodes,): what the pods that may be moved take."""
    return cluster.running.movable.matrix(len(cluster.nodes), [name])[:, 0]


def idle(cluster: Cluster, held: Iterable[tuple[Pod, str]], names: Sequence[str]) -> Ints:
    """Neither used nor promised to these pods, whose room may be what leaving pods still take."""
    promised = used(cluster, names, Room.SOON) + asked_by(cluster, held, names)
    left: Ints = capacity(cluster, names) - np.maximum(used(cluster, names), promised)
    return left.clip(0)


# For one node.


def free_on(
    cluster: Cluster, node: str, name: str, beside: Iterable[Hold] = (), room: Room = Room.NOW
) -> int:
    number, running = cluster.nodes.numbers[node], cluster.running
    left = cluster.nodes.allocatable.at(number, name) - running.used.at(number, name)
    if room is Room.NOW:
        return left - sum(hold.beyond_victims(node, name) for hold in beside)
    return left + running.leaving.at(number, name) - sum(h.amounts[node][name] for h in beside)


def fits_on(
    cluster: Cluster,
    node: str,
    asked: Amounts,
    beside: Collection[Hold] = (),
    room: Room = Room.NOW,
) -> bool:
    return all(amount <= free_on(cluster, node, name, beside, room) for name, amount in asked)


def cuts_into(cluster: Cluster, node: str, asked: Amounts, holds: Collection[Hold]) -> bool:
    """Whether this much would take some of what these holds want.

    That is so even where their victims have it all: kube-scheduler may have seen those go already.
    """
    wanted = tuple(each for each in asked if any(hold.amounts[node][each[0]] for hold in holds))
    return not fits_on(cluster, node, wanted, holds)


# What-ifs.


@contextmanager
def what_if(cluster: Cluster, *, leaving: Iterable[Pod]) -> Iterator[None]:
    """Within it, every answer is as if these pods were leaving. Nothing else may change."""
    before = {pod.uid: cluster.treated_as(pod.uid) for pod in leaving}
    noting, cluster.freed.noting = cluster.freed.noting, False
    for uid in before:
        cluster.treat(uid, State.LEAVING)
    try:
        yield
    finally:
        for uid, state in before.items():
            cluster.treat(uid, state)
        cluster.freed.noting = noting

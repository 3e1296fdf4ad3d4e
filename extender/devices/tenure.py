"""Who has each device, and who has been promised one."""

from collections.abc import Collection, Hashable
from itertools import repeat
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from extender.cluster.running import STATE, State
from extender.cluster.state import Cluster
from extender.devices.inventory import Inventory, inventory_of
from extender.devices.parts import ClaimPart, bitset, resolve, unpacked
from extender.devices.reach import layout_of
from extender.devices.uses import Use, uses_of
from extender.devices.ways import TooTangled, pick
from extender.objects.devices import Claim, ClaimSpec
from extender.objects.pod import Pod
from solver.problem import Ints, Mask

_NOBODY = "/"  # no pod has this UID


class Allocations:
    """The allocated claims as arrays. Never changes."""

    def __init__(self, inventory: Inventory, claims: list[Claim]) -> None:
        self.inventory, self.source = inventory, claims
        self.claims = [claim for claim in claims if claim.allocated]
        self.numbers: dict[Hashable, int] = {
            (claim.namespace, claim.name): number for number, claim in enumerate(self.claims)
        }
        self.reserved = {pod.uid for claim in self.claims for pod in claim.pods}
        self.sole_user = [
            c.pods[0].uid if len(c.pods) == 1 and not (c.others or c.of_group) else _NOBODY
            for c in self.claims
        ]
        holder = [-1] * (len(inventory) + 1)  # the last stands for devices that no slice lists
        for number, claim in enumerate(self.claims):
            for device in claim.devices:
                holder[inventory.numbers.get(device, -1)] = number
        self.holder = np.array(holder[:-1], dtype=np.int64)

    def devices_of(self, claim: Claim) -> list[int]:
        numbers = self.inventory.numbers
        return [numbers[device] for device in claim.devices if device in numbers]

    def unlisted(self, cluster: Cluster) -> list[Pod]:
        """Bound pods that no claim is reserved for: written by hand, or ahead of the watch."""
        pods = map(cluster.running.pods.__getitem__, sorted(cluster.running.special))
        return [pod for pod in pods if pod and pod.claims and pod.uid not in self.reserved]


_allocations: WeakKeyDictionary[Cluster, Allocations] = WeakKeyDictionary()


def allocations_of(cluster: Cluster) -> Allocations:
    """Built again only when a claim or a slice has changed."""
    inventory, claims = inventory_of(cluster), list(cluster.table(Claim).values())
    known = _allocations.get(cluster)
    if known is None or known.inventory is not inventory or known.source != claims:
        known = _allocations[cluster] = Allocations(inventory, claims)
    return known


class Pledge(NamedTuple):
    """Part of a claim that the scheduler has yet to allocate on a node."""

    pod: Pod
    node: int
    part: ClaimPart
    devices: Ints  # set aside for it
    met: bool  # False if too few were left, so that it wants all that could serve it


class Tenure:
    """The devices at one moment. A claim counts once, by its allocation or else by its promise.

    `whole` says that every pod is known, so that a reservation for an unknown one is about to end.
    The claims in `kept` stay allocated, whoever leaves.
    """

    def __init__(self, cluster: Cluster, *, whole: bool, kept: Collection[Hashable] = ()) -> None:
        self.cluster = cluster
        allocations = allocations_of(cluster)
        self.inventory = allocations.inventory
        self.layout = layout_of(self.inventory, cluster.nodes)
        self.free: Mask = allocations.holder < 0
        self.taken: Mask = ~self.free  # allocated or pledged; a partition may be neither, nor free
        self.leaving: Mask = np.zeros_like(self.free)  # free once the leaving pods are gone
        self.abandoned: Mask = np.zeros_like(self.free)  # leaving, and its pods are gone already
        self.owner: Ints = np.full(len(self.free), -1)  # the one running row that keeps it
        self.shared: list[tuple[list[int], list[int]]] = []  # devices, and the rows that keep them
        self.pledges: list[Pledge] = []
        self.settled: dict[Hashable, list[int]] = {}  # unallocated claims' devices, by `Use.key`
        self._parts: dict[ClaimSpec, list[ClaimPart]] = {}
        self._whole = whole
        groups = cluster.forest.groups.values()
        self._kept = {*kept, *((g.key.namespace, name) for g in groups for _, name in g.claims)}
        self._read(allocations)
        self._mind_counters(np.flatnonzero(self.taken).tolist())

    def promise(self, pod: Pod, node: str, spare: Mask | None = None) -> None:
        """Set aside devices for the pod's unallocated claims, those in `spare` last."""
        for use in uses_of(self.cluster, pod):
            if not use.allocated and use.key not in self.settled:
                number = self.cluster.nodes.numbers[node]
                pledges = [self._pledge(pod, number, part, spare) for part in self.parts(use)]
                self.settled[use.key] = [n for p in pledges if p.met for n in p.devices.tolist()]
                self.pledges += pledges

    def parts(self, use: Use) -> list[ClaimPart]:
        if use.spec is None:
            return []
        if use.spec not in self._parts:
            resolved = resolve(self.cluster, self.inventory, [use.spec])
            self._parts[use.spec] = resolved[use.spec].parts
        return self._parts[use.spec]

    def _pledge(self, pod: Pod, node: int, part: ClaimPart, spare: Mask | None) -> Pledge:
        near = self.layout.devices_at(node)
        free, leaving = bitset(self.free[near]), bitset(self.leaving[near])
        avoided = 0 if spare is None else bitset(spare[near])
        try:
            ways = part.ways(near)
            chosen = pick(ways, free, avoided) or pick(ways, free | leaving, avoided or leaving)
        except TooTangled:
            chosen = None
        devices = unpacked(chosen, near) if chosen else near[part.devices[near]]
        self.free[devices] = self.leaving[devices] = False
        if chosen:
            self.taken[devices] = True
            self._mind_counters(devices.tolist())
        else:  # what an eviction frees here would go to this pod
            self.owner[devices] = -1
        return Pledge(pod, node, part, devices, bool(chosen))

    def _mind_counters(self, changed: list[int]) -> None:
        """A partition is free only beside its siblings, and leaving if those in its way are."""
        for whole in self.inventory.partitions.wholes(changed):
            taken = [number for number in whole.parts if self.taken[number]]
            staying = [number for number in taken if not self.leaving[number]]
            others = [number for number in whole.parts if not self.taken[number]]
            self.free[others] = self.leaving[others] = False
            self.leaving[whole.fitting(staying)] = True
            self.free[now := whole.fitting(taken)] = True
            self.leaving[now] = False

    def _read(self, allocations: Allocations) -> None:
        cluster, running = self.cluster, self.cluster.running
        users: dict[Hashable, list[Pod]] = {}
        for pod in (unlisted := allocations.unlisted(cluster)):
            for use in uses_of(cluster, pod):
                users.setdefault(use.key, []).append(pod)

        # Most claims have one running pod, and need no closer look.
        rows = np.array([*map(running.rows.get, allocations.sole_user, repeat(-1)), -1])
        numbers = allocations.numbers
        rows[[numbers[key] for key in (*self._kept, *users) if key in numbers]] = -1
        self.owner[:] = rows[allocations.holder]
        self.leaving[:] = (self.owner >= 0) & (running.table[self.owner, STATE] == State.LEAVING)
        self.owner[self.leaving] = -1
        for number in np.flatnonzero(rows[:-1] < 0).tolist():
            claim = allocations.claims[number]
            key = (claim.namespace, claim.name)
            holders = self._holders(claim, users.get(key, []))
            if holders is not None and key not in self._kept:
                self._give(allocations.devices_of(claim), holders)

        leaving, owner = self.leaving.copy(), self.owner.copy()
        self.leaving[:] = False  # a pod that runs has its devices already
        for pod in unlisted:
            self.promise(pod, pod.node)
        self.leaving, self.owner, self.pledges = leaving, owner, []
        for each, devices in self.settled.items():
            if each not in self._kept:
                self._give(devices, users[each])

    def _holders(self, claim: Claim, unlisted: list[Pod]) -> list[Pod] | None:
        """The running pods whose end frees the claim; None if no pod's end does."""
        if claim.others or claim.of_group or not (claim.pods or unlisted or claim.deleting):
            return None
        pods = list(unlisted)
        for name, uid in claim.pods:
            pod = self.cluster.pods.get(uid)
            if pod is None and not (uid and self._whole):
                pod = self.cluster.pod_named(claim.namespace, name)
            if pod is None:
                if not (self._whole or claim.deleting):
                    return None
            elif pod.uid in self.cluster.running.rows:
                pods.append(pod)
            elif not (pod.finished or pod.terminating):
                return None
        return pods

    def _give(self, devices: list[int], pods: list[Pod]) -> None:
        running = self.cluster.running
        rows = {running.rows[p.uid] for p in pods if running.state(p.uid) is not State.LEAVING}
        if not rows:
            self.leaving[devices] = True
            self.abandoned[devices] = not pods
        elif len(rows) == 1:
            self.owner[devices] = min(rows)
        else:
            self.shared.append((devices, sorted(rows)))

"""What a page or a table adds up: one resource or all GPUs, from device plugins and from DRA."""

from collections.abc import Callable, Hashable, Iterator

import numpy as np

from extender.cluster.state import Cluster
from extender.devices.inventory import Filter
from extender.devices.reach import layout_of
from extender.devices.tenure import allocations_of
from extender.devices.uses import uses_of
from extender.objects.devices import Claim, DeviceClass
from extender.objects.needs import Amounts
from extender.objects.pod import Pod
from extender.objects.resources import counts_as_gpu, is_accelerator, is_extended
from extender.objects.team import DEVICES_SUFFIX
from extender.planning.room import ledger
from extender.teams.charges import Tariff
from solver.problem import Ints


def resources_of(cluster: Cluster) -> list[str]:
    """Those that can be measured here: GPUs, other accelerators, other devices, CPU and memory."""
    kinds = {node.allocatable for node in cluster.nodes.by_name.values()}
    offered = {name for amounts in kinds for name, _ in amounts if is_extended(name)}
    classes = set(Tariff(cluster).aliases.values())
    offered |= {name for name in classes if RoomMeasure(cluster, name.__eq__).capacity.any()}
    ranked = sorted(offered, key=lambda n: (not counts_as_gpu(n), not is_accelerator(n), n))
    return [*ranked, "cpu", "memory"]


class RoomMeasure:
    """Of the resources that `counts` accepts. A DeviceClass has the name that Teams give it.

    Devices that several nodes share are left out. It holds until the cluster changes.
    """

    def __init__(self, cluster: Cluster, counts: Callable[[str], bool] = counts_as_gpu) -> None:
        self._cluster, self._tariff, nodes = cluster, Tariff(cluster), cluster.nodes
        self._counts, self._sizes = counts, dict[Amounts, int]()
        offered = (self.requested(node.allocatable) if node else 0 for node in nodes.records())
        self.capacity: Ints = np.fromiter(offered, np.int64, len(nodes))  # by the node's number
        self._classes: set[str] = set()  # whose devices are all counted
        self._claims: dict[Hashable, tuple[Claim, int, int]] = {}  # each with its node and amount
        if any(map(counts, self._tariff.aliases.values())):
            self._add_devices()

    @property
    def has_devices(self) -> bool:
        return bool(self._classes)

    def counts(self, name: str) -> bool:
        return self._counts(self._tariff.aliases.get(name, name))

    def requested(self, requests: Amounts) -> int:
        if (size := self._sizes.get(requests)) is None:
            size = self._sizes[requests] = sum(n for name, n in requests if self.counts(name))
        return size

    def in_use(self) -> Ints:
        """By the requests of the pods on each node."""
        names = list(filter(self.counts, self._cluster.running.used.names()))
        sums: Ints = ledger.used(self._cluster, names).sum(axis=1)
        return sums

    def size(self, pod: Pod, paid: set[Hashable]) -> int:
        """With its claims, but for those in `paid`. It adds them there, since pods share claims."""
        size = self.requested(pod.needs.requests)
        if pod.claims and self._classes:
            charges = dict(self._tariff.charges(self._cluster, pod))
            for use in uses_of(self._cluster, pod):
                if use.key in paid:
                    continue
                paid.add(use.key)
                if not use.allocated:
                    size += sum(n for name, n in charges[use.key] if name in self._classes)
                elif use.key in self._claims:
                    size += self._claims[use.key][2]
        return size

    def unpaid(self, paid: set[Hashable]) -> Iterator[tuple[Claim, int, int]]:
        """The other allocated claims, each with the number of its node and its amount."""
        return (each for key, each in self._claims.items() if key not in paid)

    def _add_devices(self) -> None:
        allocations, aliases = allocations_of(self._cluster), self._tariff.aliases
        inventory, chosen = allocations.inventory, {}
        for each in self._cluster.table(DeviceClass).values():
            selection = inventory.select([Filter(each.selectors)])[Filter(each.selectors)]
            if not selection.unseen and selection.devices.any():
                chosen[aliases[each.name + DEVICES_SUFFIX]] = selection.devices
        counted = np.zeros(len(inventory), dtype=np.bool_)
        for name in filter(self._counts, chosen):
            counted |= chosen[name]
        self._classes = {name for name, devices in chosen.items() if counted[devices].all()}
        node = layout_of(inventory, self._cluster.nodes).node
        counted &= node >= 0
        # A device plugin and a driver on one node offer the same devices.
        on_nodes = np.bincount(node[counted], minlength=len(self.capacity))
        self.capacity = np.maximum(self.capacity, on_nodes)
        taken = np.flatnonzero(counted & (allocations.holder >= 0))
        found = np.unique(allocations.holder[taken], return_index=True, return_counts=True)
        for number, first, amount in zip(*(each.tolist() for each in found), strict=True):
            if not (claim := allocations.claims[number]).extended:  # else a request stands for it
                self._claims[claim.namespace, claim.name] = claim, node.item(taken[first]), amount

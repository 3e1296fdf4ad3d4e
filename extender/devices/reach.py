"""Which nodes can reach which devices.

A site is a set of nodes that reach the same devices: one node, a rack, or the whole cluster.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from extender.cluster.nodes import Nodes
from extender.devices.inventory import Inventory
from extender.objects.devices import Reach
from solver.problem import Ints, Mask, Topology


def reachable(nodes: Nodes, reach: Reach) -> Mask:
    if not isinstance(reach, str):
        return nodes.reached(reach)
    mask = np.zeros(len(nodes), dtype=np.bool_)
    if reach in nodes.by_name:
        mask[nodes.numbers[reach]] = True
    return mask


@dataclass(frozen=True, eq=False)
class Sites:
    """`topology.domain` gives each node's site and `of_device` each device's, or -1."""

    topology: Topology
    of_device: Ints
    local: bool  # each site is one node, and has that node's number


class DeviceLayout:
    """An inventory on the nodes as they are now."""

    def __init__(self, inventory: Inventory, nodes: Nodes) -> None:
        self.inventory = inventory
        self.by_node = Topology("node", np.arange(len(nodes), dtype=np.int64), nodes.names())
        only = np.full(len(inventory.reaches), -1, dtype=np.int64)
        self._wide: dict[int, Ints] = {}  # the reaches with several nodes
        for number, reach in enumerate(inventory.reaches):
            if isinstance(reach, str):
                only[number] = nodes.numbers[reach] if reach in nodes.by_name else -1
            elif len(found := np.flatnonzero(reachable(nodes, reach))) > 1:
                self._wide[number] = found
            elif len(found):
                only[number] = found[0]
        self._only = only
        self.node = only[inventory.reach]  # of each device that just one node reaches; else -1
        self.wide = np.isin(inventory.reach, list(self._wide))

    def sites(self, devices: Mask) -> Sites | None:
        """None if some node is in two different sites of these devices."""
        if not (devices & self.wide).any():
            return Sites(self.by_node, np.where(devices, self.node, -1), local=True)
        domain = np.full(len(self.by_node.names), -1, dtype=np.int64)
        site = np.full(len(self._only), -1, dtype=np.int64)
        known: dict[bytes, int] = {}
        names: list[str] = []
        for reach in np.unique(self.inventory.reach[devices & (self.wide | (self.node >= 0))]):
            nodes = self._wide.get(reach, self._only[reach : reach + 1])
            site[reach] = known.setdefault(nodes.tobytes(), len(names))
            if site[reach] == len(names):
                if (domain[nodes] >= 0).any():
                    return None
                domain[nodes] = len(names)
                names.append(f"around {self.by_node.names[nodes[0]]}")
        of_device = np.where(devices, site[self.inventory.reach], -1)
        return Sites(Topology("device pool", domain, tuple(names)), of_device, local=False)

    def nodes_near(self, devices: Mask) -> Mask:
        """The nodes that reach any of these devices."""
        mask = np.zeros(len(self.by_node.names), dtype=np.bool_)
        mask[self.node[devices & (self.node >= 0)]] = True
        for reach in np.unique(self.inventory.reach[devices & self.wide]).tolist():
            mask[self._wide[reach]] = True
        return mask

    def devices_at(self, node: int) -> Ints:
        """The devices that a node reaches, in order."""
        order, bounds = self._local
        found = order[bounds[node] : bounds[node + 1]]
        if wide := self._wide_at.get(node):
            return np.sort(np.concatenate([found, *wide]))
        return found

    @cached_property
    def _local(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.node, kind="stable")
        return order, np.searchsorted(self.node[order], np.arange(len(self.by_node.names) + 1))

    @cached_property
    def _wide_at(self) -> dict[int, list[Ints]]:
        found: dict[int, list[Ints]] = {}
        for reach, nodes in self._wide.items():
            devices = np.flatnonzero(self.inventory.reach == reach)
            for node in nodes.tolist():
                found.setdefault(node, []).append(devices)
        return found


def layout_of(inventory: Inventory, nodes: Nodes) -> DeviceLayout:
    """Built again only when a slice or a node has changed."""
    kept: list[DeviceLayout] = nodes.cached("devices", list)
    if not kept or kept[0].inventory is not inventory:
        kept[:] = [DeviceLayout(inventory, nodes)]
    return kept[0]

"""Extended resources that a DeviceClass provides: matching devices count as allocatable."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from extender.cluster.state import Cluster
from extender.devices.inventory import Filter
from extender.devices.tenure import allocations_of
from extender.objects.devices import DeviceClass


def provide(cluster: Cluster, asked: Collection[str]) -> list[str]:
    """Brings `cluster.nodes` up to date for these resources. Returns those that it undercounts.

    A pod's request stands for the claim that kube-scheduler makes for it. Left out are devices
    that ordinary claims have, that several nodes share, or whose selector cannot be evaluated.
    """
    classes = {
        name: each
        for each in cluster.table(DeviceClass).values()
        for name in (each.extended_resource, f"deviceclass.resource.kubernetes.io/{each.name}")
    }
    undercounted = []
    for name in sorted(asked):
        counts: Counter[str] = Counter()
        if name in classes:
            allocations, wanted = allocations_of(cluster), Filter(classes[name].selectors)
            inventory = allocations.inventory
            chosen = inventory.select([wanted])[wanted]
            ordinary = np.array([*(not claim.extended for claim in allocations.claims), False])
            local = np.array([isinstance(reach, str) for reach in inventory.reaches], np.bool_)
            counted = chosen.tolerated & local[inventory.reach] & ~ordinary[allocations.holder]
            counted &= not chosen.unseen
            for reach, count in enumerate(np.bincount(inventory.reach[counted]).tolist()):
                if count:
                    counts[str(inventory.reaches[reach])] = count
            if (chosen.tolerated & ~counted).any():
                undercounted.append(name)
        cluster.nodes.provide(name, counts)
    return undercounted


def may_provide(cluster: Cluster, resource: str) -> bool:
    """If so, the nodes' amounts of it are up to date only while a problem is built."""
    return resource.startswith("deviceclass.resource.kubernetes.io/") or any(
        each.extended_resource == resource for each in cluster.table(DeviceClass).values()
    )


def offers_extended(cluster: Cluster) -> bool:
    return any(each.extended_resource for each in cluster.table(DeviceClass).values())

"""What a pod costs its team: its requests, and the devices of its claims, by class."""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.devices.uses import Use, uses_of
from extender.objects.devices import MAX_DEVICES, DeviceClass
from extender.objects.needs import Amounts
from extender.objects.pod import Pod
from extender.objects.team import DEVICES_PREFIX, DEVICES_SUFFIX


class Charge(NamedTuple):
    """It is paid once, however many pods share its key."""

    key: Hashable  # a pod's UID, or a claim
    amounts: Amounts


class Tariff:
    """A class's devices have up to three names, and are counted under one."""

    def __init__(self, cluster: Cluster) -> None:
        self.aliases: dict[str, str] = {}
        for each in cluster.table(DeviceClass).values():
            names = each.name + DEVICES_SUFFIX, DEVICES_PREFIX + each.name
            self.aliases |= dict.fromkeys(names, each.extended_resource or names[0])

    def requested(self, requests: Amounts) -> Amounts:
        if not self.aliases or not any(name in self.aliases for name, _ in requests):
            return requests
        total: Counter[str] = Counter()
        for name, amount in requests:
            total[self.aliases.get(name, name)] += amount
        return tuple(total.items())

    def charges(self, cluster: Cluster, pod: Pod) -> list[Charge]:
        claims = (Charge(use.key, self.requested(_devices(use))) for use in uses_of(cluster, pod))
        return [Charge(pod.uid, self.requested(pod.needs.requests)), *claims]


def _devices(use: Use) -> Amounts:
    """As a ResourceQuota counts: the most that the claim may get of each class."""
    total: Counter[str] = Counter()
    every = len(use.claim.devices) if use.claim and use.allocated else MAX_DEVICES
    for alternatives in use.spec.requests if use.spec else ():
        most: Counter[str] = Counter()
        for each in alternatives:
            number = 0 if each.admin else every if each.number is None else each.number
            most |= Counter({each.device_class + DEVICES_SUFFIX: number})
        total += most
    return tuple(total.items())

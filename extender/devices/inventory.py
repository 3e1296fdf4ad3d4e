"""The devices that slices publish, numbered, and those that a request's selectors pick."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from extender.cluster.state import Cluster
from extender.devices.partitions import Partitions
from extender.devices.verdicts import DeviceSelector, Exhausted, Meter, Unsupported, Verdict
from extender.objects.devices import Device, DeviceClass, DeviceId, Reach, Slice, TaintRule, Value
from extender.objects.matching import tolerates
from extender.objects.needs import NodeRules, Toleration
from extender.objects.node import Node
from extender.translate.errors import show
from solver.problem import Ints, Mask

H = TypeVar("H", bound=Hashable)

_CACHE_SIZE = 512


class Filter(NamedTuple):
    """A class's selectors followed by a request's own, and the request's tolerations."""

    selectors: tuple[str, ...]
    tolerations: tuple[Toleration, ...] = ()


@dataclass(frozen=True, eq=False)
class Selection:
    """With anything `unseen`, `devices` may hold some that the scheduler would not give."""

    devices: Mask
    tolerated: Mask  # those of `devices` whose taints are tolerated
    unseen: tuple[str, ...] = ()
    shareable: bool = False  # some of them serve several claims at once


class Inventory:
    """Never changes. Only a pool's newest slices count, and only if all of them are there."""

    def __init__(
        self, slices: list[Slice], rules: list[TaintRule], earlier: "Inventory | None" = None
    ) -> None:
        self.slices, self.rules = slices, rules
        self.partitions = Partitions()
        self.devices: list[Device] = []
        self.numbers: dict[DeviceId, int] = {}
        self.unusable: list[str] = []  # pools
        for (driver, name), newest in sorted(_pools(slices).items()):
            devices = [device for each in newest for device in each.devices]
            distinct = len({device.name for device in devices}) == len(devices)
            if not distinct or newest[0].slices not in (0, len(newest)):
                self.unusable.append(f"{driver}/{name}")
                continue
            counters = tuple(counter for each in newest for counter in each.counters)
            self.partitions.add_pool(counters, devices, len(self.devices))
            for device in devices:
                self.numbers[driver, name, device.name] = len(self.devices)
                self.devices.append(device)
        reaches: dict[Reach, int] = {}
        self.reach = _numbered((device.reach for device in self.devices), reaches)
        self.reaches = list(reaches)
        self._selections: dict[Filter, Selection] = {}
        self._bins: dict[str, Ints] = {}
        self._selectors: dict[str, DeviceSelector] = earlier._selectors if earlier else {}
        # Remembered, so that a plan and its check agree on what is modelled.
        self._too_costly: set[frozenset[Filter]] = earlier._too_costly if earlier else set()
        for rule in rules:
            self._taint(rule)

    def __len__(self) -> int:
        return len(self.devices)

    def select(self, filters: Collection[Filter]) -> dict[Filter, Selection]:
        """The filters of one tree share one meter."""
        for cache in (self._selections, self._selectors, self._too_costly, self._bins):
            if len(cache) > _CACHE_SIZE:
                cache.clear()
        together, meter = frozenset(filters), Meter()
        if together not in self._too_costly:
            try:
                for each in together - self._selections.keys():
                    self._selections[each] = self._select(each, meter)
                return {each: self._selections[each] for each in together}
            except Exhausted:
                self._too_costly.add(together)
        everything = np.ones(len(self), dtype=np.bool_)
        unknown = Selection(everything, everything, ("a set of CEL selectors this costly",))
        return dict.fromkeys(together, unknown)

    def bins(self, attribute: str) -> Ints:
        """A number for each value of the attribute; 0 where a device lacks it."""
        if attribute not in self._bins:
            values = (device.attributes.get(attribute) for device in self.devices)
            numbers: dict[Value | None, int] = {None: 0}
            self._bins[attribute] = _numbered(values, numbers)
        return self._bins[attribute]

    def _taint(self, rule: TaintRule) -> None:
        wanted = Filter(rule.selectors)
        chosen = self.select([wanted])[wanted].devices
        self._selections.clear()
        for identity, number in self.numbers.items():
            stated = zip((rule.driver, rule.pool, rule.device), identity, strict=True)
            if chosen[number] and all(name in ("", own) for name, own in stated):
                device = self.devices[number]
                self.devices[number] = replace(device, taints=(*device.taints, rule.taint))

    def _select(self, wanted: Filter, meter: Meter) -> Selection:
        found, unseen = list(range(len(self))), []
        for depth, expression in enumerate(wanted.selectors, 1):
            if (
                known := self._selections.get(Filter(wanted.selectors[:depth]))
            ) and not known.unseen:
                found = np.flatnonzero(known.devices).tolist()  # as a rule, its class's
                continue
            try:
                if expression not in self._selectors:
                    self._selectors[expression] = DeviceSelector(expression, meter)
                verdict = self._selectors[expression].verdict
                verdicts = [verdict(self.devices[number], meter) for number in found]
            except Unsupported as error:
                unseen.append(f"the CEL selector {show(expression)} (for {error})")
                continue
            if failures := verdicts.count(Verdict.FAILS):
                unseen.append(
                    f"the CEL selector {show(expression)} (it reads a key that {failures} of "
                    f"{len(found)} devices lack, which is an error for kube-scheduler)"
                )
            found = [n for n, said in zip(found, verdicts, strict=True) if said is Verdict.YES]
        devices = np.zeros(len(self), dtype=np.bool_)
        devices[found] = True
        tolerated, shareable, features = devices.copy(), False, set[str]()
        rules = NodeRules(tolerations=wanted.tolerations)
        for number in found:
            device = self.devices[number]
            if device.taints:
                tolerated[number] = tolerates(rules, Node("", taints=device.taints))
            if device.unseen:
                features.update(device.unseen)
                shareable |= device.shareable
        unseen += [f"a device with {feature}" for feature in sorted(features)]
        return Selection(devices, tolerated, tuple(unseen), shareable)


_inventories: WeakKeyDictionary[Cluster, Inventory] = WeakKeyDictionary()


def inventory_of(cluster: Cluster) -> Inventory:
    """Built again only when a slice or a DeviceTaintRule has changed."""
    slices, classes = list(cluster.table(Slice).values()), cluster.table(DeviceClass)
    rules = []
    for rule in cluster.table(TaintRule).values():
        if not rule.device_class:
            rules.append(rule)
        elif named := classes.get(("", rule.device_class)):
            rules.append(replace(rule, selectors=named.selectors + rule.selectors))
    known = _inventories.get(cluster)
    if known is None or (known.slices, known.rules) != (slices, rules):
        known = _inventories[cluster] = Inventory(slices, rules, known)
    return known


def warm_up(cluster: Cluster) -> None:
    """Load the CEL parser and match every class now, so that no first claim holds up webhooks."""
    for each in cluster.table(DeviceClass).values():
        inventory_of(cluster).select([Filter(each.selectors)])


def _pools(slices: list[Slice]) -> dict[tuple[str, str], list[Slice]]:
    pools: dict[tuple[str, str], list[Slice]] = {}
    for each in sorted(slices, key=lambda each: (-each.generation, each.name)):
        newest = pools.setdefault((each.driver, each.pool), [])
        if not newest or newest[0].generation == each.generation:
            newest.append(each)
    return pools


def _numbered(values: Iterable[H], numbers: dict[H, int]) -> Ints:
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int64)

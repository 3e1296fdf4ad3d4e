"""A claim's requests, resolved to devices and split into parts that no constraint links."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from extender.cluster.state import Cluster
from extender.devices.inventory import Filter, Inventory, Selection
from extender.devices.ways import Need, TooTangled, Way, Ways, pods_served, simplest
from extender.objects.devices import MAX_DEVICES, Alternative, ClaimSpec, DeviceClass, Match
from solver.problem import Ints, Mask

_MOST_WAYS = 256
_MOST_REQUESTS = 128  # distinct ones, in one tree


class Option(NamedTuple):
    alternative: Alternative
    selection: Selection
    matches: tuple[int, ...]  # the constraints that cover it, as indexes of `ClaimPart.bins`

    @property
    def label(self) -> str:
        alternative = self.alternative
        narrowed = alternative.selectors or self.matches
        return alternative.device_class + (f" (request {alternative.name})" if narrowed else "")


@dataclass(frozen=True, eq=False)
class ClaimPart:
    requests: tuple[tuple[Option, ...], ...]
    bins: tuple[Ints, ...]  # for each constraint, each device's value
    _known: dict[bytes, Ways] = field(default_factory=dict)

    @cached_property
    def devices(self) -> Mask:
        """All that it might be given."""
        masks = [option.selection.devices for request in self.requests for option in request]
        devices: Mask = np.any(masks, axis=0)
        return devices

    @cached_property
    def traits(self) -> Ints:
        """A row for each device; devices with equal rows are alike to this part."""
        selections = [option.selection for request in self.requests for option in request]
        columns = [s.devices.astype(np.int64) + s.tolerated for s in selections]
        return np.column_stack([*columns, *self.bins])

    def describe(self) -> str:
        return " and ".join(
            " or ".join(f"{o.alternative.number or 'all'} {o.label}" for o in request)
            for request in self.requests
        )

    def ways(self, devices: Ints) -> Ways:
        """How these devices could serve it if all were free. Raises `TooTangled`."""
        key = self.traits[devices].tobytes()
        if key not in self._known:
            if prod(map(len, self.requests)) > _MOST_WAYS:
                raise TooTangled
            found: list[Way] = []
            for options in product(*self.requests):
                found += self._ways_of(options, devices)
                if len(found) > _MOST_WAYS:
                    raise TooTangled
            self._known[key] = simplest(found)
        return self._known[key]

    def _ways_of(self, options: Sequence[Option], devices: Ints) -> Iterator[Way]:
        needs = [_need(option, devices) for option in options]
        numbers = [need.number for need in needs]
        if not all(numbers) or sum(numbers) > MAX_DEVICES:
            return
        ways = [tuple(needs)]
        for index, bins in enumerate(self.bins):
            covered = [index in option.matches for option in options]
            values = bins[devices]
            if sum(n for n, yes in zip(numbers, covered, strict=True) if yes) <= 1:
                groups = [bitset(values > 0)]  # one device matches itself, if it has the attribute
            else:
                groups = [bitset(values == value) for value in dict.fromkeys(values) if value]
            ways = [w for way in ways for g in groups if _possible(w := _within(way, covered, g))]
            if len(ways) > _MOST_WAYS:
                raise TooTangled
        yield from filter(_possible, ways)


def bitset(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def unpacked(chosen: int, devices: Ints) -> Ints:
    """Those of `devices` whose bits are set."""
    return devices[[index for index in range(chosen.bit_length()) if chosen >> index & 1]]


def joint_ways(parts: Sequence[ClaimPart], devices: Ints) -> Ways:
    """The ways to serve several parts at once."""
    each = [part.ways(devices) for part in parts]
    if len(each) == 1:
        return each[0]
    if prod(map(len, each)) > _MOST_WAYS:
        raise TooTangled
    joined = (tuple(need for way in ways for need in way) for ways in product(*each))
    return simplest(list(filter(_possible, joined)))


def _need(option: Option, devices: Ints) -> Need:
    selection, number = option.selection, option.alternative.number
    if number is None:
        number = 1 if selection.unseen else int(selection.devices[devices].sum())
    return Need(bitset(selection.tolerated[devices]), number, option.label)


def _within(way: Way, covered: list[bool], group: int) -> Way:
    return tuple(
        need._replace(devices=need.devices & group) if yes else need
        for need, yes in zip(way, covered, strict=True)
    )


def _possible(way: Way) -> bool:
    return all(need.devices for need in way) and pods_served(way, -1) > 0


@dataclass
class Resolved:
    """What one claim spec comes to."""

    parts: list[ClaimPart] = field(default_factory=list)
    visits: list[ClaimPart] = field(default_factory=list)  # they need devices but take none away
    unseen: list[str] = field(default_factory=list)
    fault: str = ""  # why no node can serve it


def resolve(
    cluster: Cluster, inventory: Inventory, specs: Collection[ClaimSpec]
) -> dict[ClaimSpec, Resolved]:
    """The specs of one tree, which share one allowance of work."""
    alternatives = {a for spec in specs for request in spec.requests for a in request}
    if len(alternatives) > _MOST_REQUESTS:
        unseen = f"a job with more than {_MOST_REQUESTS} different device requests"
        return {spec: Resolved(unseen=[unseen]) for spec in specs}
    classes = cluster.table(DeviceClass)
    filters = {
        a: Filter(known.selectors + a.selectors, a.tolerations)
        for a in alternatives
        if (known := classes.get(("", a.device_class)))
    }
    selected = inventory.select(filters.values())
    selections = {alternative: selected[each] for alternative, each in filters.items()}
    return {spec: _resolve(spec, selections, inventory) for spec in specs}


def _resolve(
    spec: ClaimSpec, selections: dict[Alternative, Selection], inventory: Inventory
) -> Resolved:
    alternatives = [alternative for request in spec.requests for alternative in request]
    if missing := [a.device_class for a in alternatives if a not in selections]:
        return Resolved(fault=f"DeviceClass {missing[0]} does not exist")
    least = sum(min(a.number or 1 for a in request) for request in spec.requests)
    if least > MAX_DEVICES:
        return Resolved(fault=f"a claim asks for {least} devices; the limit is {MAX_DEVICES}")
    unseen = [*spec.unseen, *(name for a in alternatives for name in selections[a].unseen)]
    resolved = Resolved(unseen=unseen)
    for requests, matches in _linked(spec):
        options = tuple(
            tuple(
                Option(a, selections[a], tuple(i for i, m in enumerate(matches) if m.covers(a)))
                for a in request
            )
            for request in requests
        )
        part = ClaimPart(options, tuple(inventory.bins(match.attribute) for match in matches))
        harmless = {o.alternative.admin or o.selection.shareable for r in options for o in r}
        if len(harmless) > 1:
            unseen.append("a constraint or a choice between shared and exclusive devices")
        (resolved.visits if True in harmless else resolved.parts).append(part)
    return resolved


def _linked(spec: ClaimSpec) -> Iterator[tuple[list[tuple[Alternative, ...]], list[Match]]]:
    """The requests in groups, each with the constraints that tie it together."""
    group = list(range(len(spec.requests)))
    for match in spec.matches:
        tied = {
            group[i] for i, request in enumerate(spec.requests) if any(map(match.covers, request))
        }
        group = [min(tied) if number in tied else number for number in group]
    for number in dict.fromkeys(group):
        requests = [r for r, other in zip(spec.requests, group, strict=True) if other == number]
        yield requests, [m for m in spec.matches if any(m.covers(a) for r in requests for a in r)]

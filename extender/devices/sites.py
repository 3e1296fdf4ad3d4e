"""The encodings of all sites, gathered into arrays. Sites that look alike are encoded once."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from extender.devices.columns import Encoding, Stock, encode
from extender.devices.parts import ClaimPart, joint_ways
from extender.devices.reach import Sites
from extender.devices.ways import TooTangled
from solver.problem import Ints, Mask

Demand: TypeAlias = tuple[ClaimPart, ...]  # what one pod takes of a family of devices

FREE, TAKEN = -1, -2  # a device's state; any other is the candidate whose eviction frees it
_MOST_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Supply:
    """One resource, with an entry for each of S sites."""

    name: str
    capacity: Ints  # (S,)
    free: Ints  # (S,)
    freed: Ints  # (P,)
    asks: Ints  # (demands, S)


@dataclass(eq=False)
class SiteSurvey:
    open: Mask  # (demands, S): the site could serve the demand if it were empty
    supplies: dict[Hashable, Supply] = field(default_factory=dict)
    apart: dict[tuple[int, int], Mask] = field(default_factory=dict)  # (S,), by pair of demands
    stricter: set[str] = field(default_factory=set)


def survey(
    demands: Sequence[Demand], sites: Sites, state: Ints, candidates: int, *, evicting: bool
) -> SiteSurvey:
    """Raises `TooTangled`."""
    result = SiteSurvey(np.zeros((len(demands), len(sites.topology.names)), dtype=np.bool_))
    for devices, stock, alike, victims in _kinds(demands, sites, state):
        ways = [joint_ways(demand, devices) for demand in demands]
        _enter(result, encode(ways, stock, evicting=evicting), alike, victims, candidates)
    return result


def _kinds(
    demands: Sequence[Demand], sites: Sites, state: Ints
) -> Iterator[tuple[Ints, Stock, Ints, Ints]]:
    """For each kind of site: one's devices, its stock, all such sites, and each one's victims."""
    order = np.flatnonzero(sites.of_device >= 0)
    order = order[np.argsort(sites.of_device[order], kind="stable")]
    numbers, starts = np.unique(sites.of_device[order], return_index=True)
    parts = dict.fromkeys(part for demand in demands for part in demand)
    traits = np.column_stack([part.traits[order] for part in parts])
    blob, width, states = traits.tobytes(), traits.shape[1] * 8, state[order].tolist()
    bounds = [*starts.tolist(), len(order)]
    kinds: dict[Hashable, tuple[Ints, Stock, list[int], list[list[int]]]] = {}
    for site, start, end in zip(numbers.tolist(), bounds, bounds[1:], strict=False):
        holders: dict[int, int] = {}
        for position, holder in enumerate(states[start:end]):
            holders[holder] = holders.get(holder, 0) | 1 << position
        holders.pop(TAKEN, None)
        free = holders.pop(FREE, 0)
        stock = Stock((1 << end - start) - 1, free, tuple(holders.values()))
        key = (blob[start * width : end * width], stock)
        if (kind := kinds.get(key)) is None:
            kind = kinds[key] = (order[start:end], stock, [], [])
        kind[2].append(site)
        kind[3].append(list(holders))
    for devices, stock, alike, victims in kinds.values():
        yield devices, stock, np.array(alike), np.array(victims, dtype=np.int64)


def _enter(
    result: SiteSurvey, encoding: Encoding, sites: Ints, victims: Ints, candidates: int
) -> None:
    demands, size = result.open.shape
    result.open[:, sites] = np.array([[d not in encoding.closed] for d in range(demands)])
    result.stricter |= encoding.stricter
    for pair in encoding.apart:
        result.apart.setdefault(pair, np.zeros(size, dtype=np.bool_))[sites] = True
    for key, column in encoding.columns.items():
        if (supply := result.supplies.get(key)) is None:
            if len(result.supplies) >= _MOST_COLUMNS:
                raise TooTangled
            shapes = (size, size, candidates, (demands, size))
            arrays = (np.zeros(shape, dtype=np.int64) for shape in shapes)
            supply = result.supplies[key] = Supply(column.name, *arrays)
        supply.capacity[sites], supply.free[sites] = column.capacity, column.free
        supply.freed[victims] = column.freed
        for demand, ask in column.asks.items():
            supply.asks[demand, sites] = ask

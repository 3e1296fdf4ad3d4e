"""A survey of devices as the solver's resources and rules."""

from collections.abc import Iterable, Sequence

import numpy as np

from extender.cluster.running import NODE
from extender.devices.columns import KEPT_APART
from extender.devices.reach import Sites
from extender.devices.sites import SiteSurvey, Supply
from extender.planning.causes.why import Why
from extender.planning.problem.draft import Draft
from solver.amounts import Resource
from solver.problem import Ints, Mask, Matches, Repulsion, Spread, Topology

_NO_ROWS = np.zeros(0, dtype=np.int64)
_UNEVEN = "devices that several nodes reach are counted in lots of the largest request"


def pods_in(draft: Draft, shapes: Iterable[int]) -> int:
    return sum(len(pods) for shape in shapes for pods in draft.shapes[shape].members.values())


def confine(draft: Draft, shapes: Iterable[int], nodes: Mask) -> None:
    for shape in shapes:
        draft.shapes[shape].eligible = draft.shapes[shape].eligible & nodes


def stricter(draft: Draft, why: str) -> None:
    draft.exact = False
    draft.notes.append(Why.STRICTER(rule=why))


def on_nodes(sites: Sites, values: Mask) -> Mask:
    """A flag for each site as a flag for each node."""
    return np.append(values, False)[sites.topology.domain]


def pending(draft: Draft, shapes: Sequence[int]) -> Matches:
    return Matches(tuple(shapes), _NO_ROWS, np.zeros(len(draft.attempt.cluster.nodes), np.int64))


def keep_apart(
    draft: Draft, first: Sequence[int], second: Sequence[int], topology: Topology, label: str
) -> None:
    draft.rules += [Repulsion(s, topology, pending(draft, second), label) for s in first]


def limit(
    draft: Draft, shapes: Sequence[int], topology: Topology, room: Ints, rows: Ints, label: str
) -> None:
    """Each domain takes `room` pods of these shapes, and one more for each of `rows` evicted.

    That is a spread constraint whose emptiest domain counts as empty, with each domain filled in
    advance to leave just that room.
    """
    domain, domains = topology.domain, len(topology.names)
    nodes = draft.attempt.cluster.running.table[draft.choice.rows[rows], NODE]
    full = room + np.bincount(domain[nodes], minlength=domains)
    top = max(1, int(full.max(initial=0)))
    present, first = np.unique(domain, return_index=True)
    fixed = np.zeros(len(domain), dtype=np.int64)
    fixed[first[present >= 0]] = top - full[present[present >= 0]]
    others = Matches(tuple(shapes), rows, fixed)
    draft.rules += [
        Spread(shape, topology, domain >= 0, others, top, domains + 1, label) for shape in shapes
    ]


def add_survey(
    draft: Draft, sites: Sites, survey: SiteSurvey, users: Sequence[Sequence[int]]
) -> None:
    """`users` has the shapes of each demand."""
    for demand, shapes in enumerate(users):
        confine(draft, shapes, on_nodes(sites, survey.open[demand]))
    for supply in survey.supplies.values():
        if sites.local:
            _add_resource(draft, supply, survey.open, users)
        else:
            _add_limit(draft, sites, supply, users)
    for why in sorted(survey.stricter):
        stricter(draft, why)
    topology = sites.topology
    for (a, b), where in survey.apart.items():
        if a != b or pods_in(draft, users[a]) > 1:
            domain = np.where(on_nodes(sites, where), topology.domain, -1)
            some = Topology(topology.key, domain, topology.names)
            keep_apart(draft, users[a], users[b], some, "overlapping device requests")
            stricter(draft, KEPT_APART)


def _add_resource(
    draft: Draft, supply: Supply, serves: Mask, users: Sequence[Sequence[int]]
) -> None:
    asks: list[int | Ints] = [0] * len(draft.shapes)
    for demand, shapes in enumerate(users):
        amounts = np.unique(supply.asks[demand][serves[demand]])
        for shape in shapes:
            asks[shape] = supply.asks[demand] if len(amounts) > 1 else int(amounts.sum())
    resource = Resource(supply.name, accelerator=True)
    draft.add_resource(resource, supply.capacity, supply.free, supply.freed, asks)


def _add_limit(draft: Draft, sites: Sites, supply: Supply, users: Sequence[Sequence[int]]) -> None:
    """The solver's resources belong to one node, so a pool's devices are counted in pods."""
    demands = np.flatnonzero(supply.asks.any(axis=1)).tolist()
    shapes = [shape for demand in demands for shape in users[demand]]
    asks = supply.asks[demands]
    lot, count = np.maximum(asks.max(axis=0), 1), pods_in(draft, shapes)
    room = np.where(asks.any(axis=0), np.minimum(supply.free // lot, count), count)

    rows = np.flatnonzero(supply.freed)
    site = sites.topology.domain[draft.attempt.cluster.running.table[draft.choice.rows[rows], NODE]]
    short = room < count
    rows, site = rows[short[site]], site[short[site]]
    if (supply.freed[rows] != lot[site]).any() or (asks != lot)[:, short].any():
        stricter(draft, _UNEVEN)
    enough = supply.freed[rows] >= lot[site]
    most = room + np.bincount(site[enough], minlength=len(room))
    confine(draft, shapes, on_nodes(sites, most > 0))
    if (short & (most > 0)).any():
        limit(draft, shapes, sites.topology, room, rows[enough], f"the supply of {supply.name}")
    if short.any():
        draft.notes.append(
            Why.RULE(
                text=f"{int((supply.free >= lot).sum())} of {int(asks.any(axis=0).sum())} "
                f"shared pools of {supply.name} have enough free devices for a claim"
            )
        )

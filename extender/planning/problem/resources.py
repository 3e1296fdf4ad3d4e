"""The room that a tree may count on, resource by resource."""

import numpy as np

from extender.cluster import running as rows
from extender.cluster.holds import Hold
from extender.cluster.state import Cluster
from extender.devices.extended import provide
from extender.devices.held import awaits_devices
from extender.objects.resources import is_extended, is_gpu
from extender.planning.causes.why import Why
from extender.planning.problem.draft import Draft
from extender.planning.problem.victims import requests_of
from extender.planning.room import ledger
from extender.planning.teams.guarantees import awaits_exits
from extender.teams.words import resource


def add_room(draft: Draft) -> None:
    """Add each resource that a member requests, and the accelerators that victims may have."""
    attempt, cluster = draft.attempt, draft.attempt.cluster
    asks = [dict(shape.pod.needs.requests) for shape in draft.shapes]
    wanted = {name for ask in asks for name in ask}
    for name in provide(cluster, list(filter(is_extended, wanted))):
        draft.exact = False
        draft.notes.append(
            Why.STRICTER(
                rule=f"some devices that provide {name} are in use by claims, or not modelled"
            )
        )
    if draft.choice.moves:  # they need all of their requests again
        numbers = np.unique(cluster.running.table[draft.choice.rows, rows.REQUESTS]).tolist()
        wanted |= {name for each in numbers for name, _ in cluster.running.requests.values[each]}
    names = sorted(wanted.union(filter(is_gpu, cluster.nodes.allocatable.names())))
    capacity = ledger.capacity(cluster, names)
    free = ledger.free(cluster, attempt.asker(draft.room), names, attempt.nominees())
    freed = requests_of(cluster.running, draft.choice.rows, names)
    for index, name in enumerate(names):
        draft.add_resource(
            resource(name),
            capacity[:, index],
            free[:, index],
            freed[:, index],
            [ask.get(name, 0) for ask in asks],
        )


def is_empty(cluster: Cluster, own: Hold) -> bool:
    """Whether a hold fits beside every pod that is still there, and the holds before it."""
    for node, amounts in own.amounts.items():
        before = [hold for hold in cluster.holds.on_node[node] if hold.goes_before(own)]
        if not ledger.fits_on(cluster, node, tuple(amounts.items()), before):
            return False
    return not awaits_devices(cluster, own) and not awaits_exits(cluster, own)

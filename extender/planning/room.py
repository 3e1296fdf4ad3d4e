"""The room that a tree may count on, resource by resource."""

import numpy as np

from extender.cluster.arrays import Tally
from extender.cluster.holds import Hold
from extender.cluster.nodes import Nodes
from extender.cluster.state import Cluster
from extender.devices.extended import provide
from extender.devices.held import awaits_devices
from extender.planning.attempt import Room
from extender.planning.draft import Draft
from extender.planning.guarantees import awaits_exits
from extender.planning.victims import requests_of
from extender.teams.words import resource
from solver.problem import Ints


def add_room(draft: Draft) -> None:
    """Add each resource that a member requests, and the accelerators that victims may have."""
    attempt, cluster = draft.attempt, draft.attempt.cluster
    asks = [dict(shape.pod.needs.requests) for shape in draft.shapes]
    wanted = {name for ask in asks for name in ask}
    for name in provide(cluster, [name for name in wanted if "/" in name]):
        draft.exact = False
        draft.notes.append(
            f"some devices that provide {name} are in use by claims, or not modelled"
        )
    names = sorted(wanted | {n for n in cluster.nodes.allocatable.names() if n.endswith("/gpu")})
    size, precedence = len(cluster.nodes), attempt.rights.precedence

    capacity = cluster.nodes.allocatable.matrix(size, names)
    used = cluster.running.used.matrix(size, names)
    free = capacity - used
    if draft.room is Room.SOON:
        free += cluster.running.leaving.matrix(size, names)
    for priority, tally in cluster.holds.by_priority.items():
        if draft.room is Room.NOW or priority >= precedence.priority:
            free -= tally.matrix(size, names)
    if draft.room is Room.SOON and attempt.left_alone:
        free -= held_by(cluster.nodes, list(attempt.left_alone), names)
    own = attempt.own
    if own and own.firm and (draft.room is Room.NOW or own.binds(precedence)):
        free += held_by(cluster.nodes, [own], names)
    nominated = Tally()
    for pod in attempt.nominees():
        nominated.add(cluster.nodes.numbers[pod.nominated], pod.needs.requests)
    free -= nominated.matrix(size, names)

    if reservations := [h for h in cluster.holds.soft if attempt.respects(h, draft.room)]:
        reserved = held_by(cluster.nodes, reservations, names)
        free -= reserved
        # Evicting where a reservation is still short would free room for that one first.
        # So such a node owes more than all its pods could free.
        free -= used * ((reserved > 0) & (free < 0))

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
        number = cluster.nodes.numbers[node]
        before = [hold for hold in cluster.holds.on_node[node] if hold.goes_before(own)]
        for name, amount in amounts.items():
            taken = cluster.running.used.at(number, name)
            taken += sum(hold.beyond_victims(node, name) for hold in before)
            if taken + amount > cluster.nodes.allocatable.at(number, name):
                return False
    return not awaits_devices(cluster, own) and not awaits_exits(cluster, own)


def held_by(nodes: Nodes, holds: list[Hold], names: list[str]) -> Ints:
    held = np.zeros((len(nodes), len(names)), dtype=np.int64)
    for hold in holds:
        if hold.amounts:
            held[[nodes.numbers[node] for node in hold.amounts]] += [
                [amounts.get(name, 0) for name in names] for amounts in hold.amounts.values()
            ]
    return held

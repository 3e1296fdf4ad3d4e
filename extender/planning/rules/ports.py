"""Host ports, as resources of which each node has one."""

from collections.abc import Hashable, Iterable

import numpy as np

from extender.objects.needs import HostPort
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.draft import Draft
from extender.planning.room.ledger import Room
from extender.planning.rules.census import Signature, alike, as_rows, asking, per_node, present
from solver.amounts import Resource

_ANY = "0.0.0.0"


def signature(attempt: Attempt, room: Room) -> Signature | None:
    return alike if asking(attempt, lambda needs: needs.ports) else None


def apply(draft: Draft) -> None:
    """One resource for each port and address that a member asks for.

    Other pods use it up if they clash with it. A member on every address also takes its siblings'
    single addresses, so that those clash with it but not with one another.
    """
    cluster, running = draft.attempt.cluster, draft.attempt.cluster.running
    users: dict[tuple[HostPort, ...], list[int]] = {}
    for row in running.special:
        if ports := running.pod(row).needs.ports:
            users.setdefault(ports, []).append(row)
    wanted = [shape.pod.needs.ports for shape in draft.shapes]
    capacity = cluster.nodes.where("exists", lambda node: True).astype(np.int64)
    added: set[Hashable] = set()
    for port in dict.fromkeys(port for ports in wanted for port in ports):
        everywhere = HostPort(port.port, port.protocol, _ANY)
        asks = tuple(int(port in ports or everywhere in ports) for ports in wanted)
        clashing = tuple(ports for ports in users if clashes(port, ports))
        promised = tuple(node for pod, node in draft.promised if clashes(port, pod.needs.ports))
        # Ports that always go together, such as a range on the host network, need one column.
        if (column := (asks, clashing, promised)) in added:
            continue
        added.add(column)
        rows = present(draft, as_rows(row for ports in clashing for row in users[ports]))
        freed = np.isin(draft.choice.rows, rows).astype(np.int64)
        free = capacity - per_node(cluster, rows, promised)
        address = "" if port.ip == _ANY else f" on {port.ip}"
        name = f"host port {port.port}/{port.protocol}{address}"
        draft.add_resource(Resource(name), capacity, free, freed, list(asks))


def clashes(port: HostPort, others: Iterable[HostPort]) -> bool:
    return any(
        (other.port, other.protocol) == (port.port, port.protocol)
        and (other.ip == port.ip or _ANY in (other.ip, port.ip))
        for other in others
    )

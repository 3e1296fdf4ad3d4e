"""What would let a pod start, by counting alone: for the jobs that gangsat does not solve for."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from extender.cluster.state import Cluster
from extender.objects.matching import tolerates
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.selectors import Selector
from extender.planning.causes.diagnosis import why_down
from extender.planning.room import ledger
from extender.scheduling.reasons import Status
from extender.scheduling.view import Held, Queued, View
from extender.scheduling.viewing.measure import resources_of
from extender.translate.errors import closest
from extender.views.text import amount
from solver.causes import Cause, Remedy
from solver.problem import Ints, Mask


def with_remedies(cluster: Cluster, view: View, queued: Queued, pool: Selector) -> Queued:
    """With those that `serve` does not look for. `cluster` must be whole, and as `view` saw it."""
    pods, report = list(queued.tree.pending()), queued.report
    found = misspellings(cluster, pods)
    if not found and pods and queued.tree.lone and report.status is Status.UNSCHEDULABLE:
        found = list(_by_counting(cluster, pods, view.holds, pool))
    return replace(queued, report=report._replace(remedies=tuple(found))) if found else queued


def misspellings(cluster: Cluster, pods: Iterable[Pod]) -> list[Cause]:
    """For each resource that they request, that nothing offers, and that is close to another."""
    asked = {name for needs in {pod.needs for pod in pods} for name, _ in needs.requests}
    unknown = asked.difference(cluster.nodes.allocatable.names())
    offered = resources_of(cluster) if unknown else []
    return [
        Remedy.CORRECT_RESOURCE(name=name, to=near)
        for name in sorted(unknown.difference(offered))
        if (near := closest(name, offered, 0.85))
    ]


def _by_counting(
    cluster: Cluster, pods: list[Pod], holds: Iterable[Held], pool: Selector
) -> Iterator[Cause]:
    """Nothing for a pod that depends on more than room, since a count would only be a guess."""
    pod, nodes = pods[0], cluster.nodes
    needs = pod.needs
    ruled = needs.affinity or needs.anti_affinity or needs.spread or needs.ports or needs.swap
    if ruled or needs.unseen or pod.claims or pod.volumes:
        return
    held = [each for hold in holds for each in hold.placements if each[0].uid != pod.uid]
    names, wanted = [name for name, _ in needs.requests], np.array([n for _, n in needs.requests])
    capacity, free = ledger.capacity(cluster, names), ledger.idle(cluster, held, names)
    usable, fits = nodes.usable(pool), (free >= wanted).all(axis=1)
    selected, tolerated = nodes.selected(needs.nodes), nodes.tolerated(needs.nodes)
    eligible = usable & selected & tolerated
    if (eligible & fits).any():
        return

    def first(among: Mask) -> Node | None:
        found = (nodes.names()[number] for number in np.flatnonzero(among).tolist())
        return nodes.by_name.get(min(found, default=""))

    if tainted := first(usable & selected & fits):
        yield _reopen(pod, tainted)
    if other_node := first(usable & tolerated & fits):
        yield Remedy.WIDEN_SELECTOR(node=other_node.name)
    for index, name in enumerate(names):
        others_fit = np.delete(free >= wanted, index, axis=1).all(axis=1)
        if (most := int(free[eligible & others_fit, index].max(initial=0))) > 0:
            before, after = amount(name, wanted[index]), _at_most(name, most)
            yield Remedy.LOWER_REQUEST(name=name, before=before, to=after)
    holds_each: Ints = (capacity // wanted).min(axis=1) * eligible
    if (each := int(holds_each.max(initial=0))) and (model := first(holds_each == each)):
        yield Remedy.ADD_NODES(
            nodes=math.ceil(len(pods) / each), like=model.name, labels=(), after=()
        )


def _reopen(pod: Pod, node: Node) -> Cause:
    if down := why_down(node):
        return Remedy.REOPEN_NODE(
            verb="uncordon" if down == "cordoned" else "repair", node=node.name
        )
    keys = (t.key for t in node.taints if not tolerates(pod.needs.nodes, Node("", taints=(t,))))
    return Remedy.TOLERATE(keys=tuple(keys), node=node.name)


def _at_most(resource: str, value: int) -> str:
    """Rounded down, as a request that is rounded up would not fit."""
    unit = 1 << 10 * ((value.bit_length() - 1) // 10)
    in_bytes = amount(resource, 1024) == "1Ki"
    return amount(resource, value // unit * unit if in_bytes else value)

"""What holds mean for devices outside a solve: for `filter`, and for a plan that waits."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from extender.cluster.holds import Hold, Precedence
from extender.cluster.state import Cluster
from extender.devices.parts import ClaimPart, bitset, joint_ways
from extender.devices.tenure import Pledge, Tenure
from extender.devices.uses import uses_of
from extender.devices.ways import TooTangled, order_matters, pick
from extender.objects.pod import Pod


def contests(tenure: Tenure, pledge: Pledge, parts: Sequence[ClaimPart]) -> bool:
    """Whether a pod with these parts may be given what the pledge needs, or the reverse."""
    near = tenure.layout.devices_at(pledge.node)
    others = np.setdiff1d(tenure.inventory.partitions.siblings(pledge.devices), pledge.devices)
    others = others[~pledge.part.devices[others]]
    if any(part.devices[others].any() for part in parts):  # another cut of the same whole
        return True
    try:
        theirs = pledge.part.ways(near)
        return any(order_matters(theirs, part.ways(near)) for part in parts)
    except TooTangled:
        return True


def holds_on_devices(
    cluster: Cluster, pod: Pod, nodes: Iterable[str], precedence: Precedence, end: float = math.inf
) -> dict[str, Hold]:
    """The nodes where the pod would take devices that are held against it, and for whom.

    It will have ended by `end`.
    """
    uses = [use for use in uses_of(cluster, pod) if not use.allocated]
    own = cluster.holds.of_pod.get(pod.uid, ())
    holds = (
        [hold for hold in cluster.holds if hold not in own and hold.binds(precedence)]
        if uses
        else []
    )
    holds = [hold for hold in holds if not hold.lends_until(end)]
    if not any(held.claims for hold in holds for held, _ in hold.pods.values()):
        return {}
    tenure = Tenure(cluster, whole=True)
    pledged: list[tuple[Pledge, Hold]] = []
    for hold in sorted(holds, key=lambda hold: hold.number):
        for held, node in hold.pods.values():
            tenure.promise(held, node)
        pledged += [(pledge, hold) for pledge in tenure.pledges[len(pledged) :]]
    parts = [part for use in uses if use.key not in tenure.settled for part in tenure.parts(use)]
    if not parts:
        return {}
    wanted = np.any([part.devices for part in parts], axis=0)
    holder = np.full(len(wanted), -1)
    for index, (pledge, _) in enumerate(pledged):
        at_stake = tenure.inventory.partitions.siblings(pledge.devices)
        holder[at_stake[wanted[at_stake]]] = index
    near_held = tenure.layout.nodes_near(holder >= 0)
    found = {}
    for node in nodes:
        number = cluster.nodes.numbers.get(node)
        if number is not None and near_held[number]:
            near = tenure.layout.devices_at(number)
            rivals = [pledged[index] for index in np.unique(holder[near]).tolist() if index >= 0]
            try:
                fits = pick(joint_ways(parts, near), bitset(tenure.free[near])) is not None
            except TooTangled:
                fits = False
            if not fits or any(contests(tenure, pledge, parts) for pledge, _ in rivals):
                found[node] = rivals[0][1]
    return found


def awaits_devices(cluster: Cluster, own: Hold) -> bool:
    """Whether the hold counts on devices that a leaving pod still has."""
    if not cluster.running.leaving or not any(pod.claims for pod, _ in own.pods.values()):
        return False
    tenure = Tenure(cluster, whole=True)
    staying = tenure.leaving & ~tenure.abandoned
    tenure.free |= tenure.abandoned
    tenure.leaving = staying.copy()
    for hold in sorted(cluster.holds, key=lambda hold: hold.number):
        if hold.goes_before(own):
            for pod, node in hold.pods.values():
                tenure.promise(pod, node)
    before = len(tenure.pledges)
    for pod, node in own.pods.values():
        tenure.promise(pod, node)
    return any(p.met and staying[p.devices].any() for p in tenure.pledges[before:])

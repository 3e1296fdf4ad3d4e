"""The annotation `gangsat.io/swap`, for trees and for ungrouped pods.

A pod opts in with `require` or `prefer`. It is then charged its memory limit, less the swap that
`LimitedSwap` lets it use on its node. Any other pod is charged its request. A pod that opts in goes
only where the charges, with its own, fit the node's allocatable memory.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from extender.cluster.nodes import Nodes
from extender.cluster.running import NODE
from extender.cluster.state import Cluster
from extender.objects.names import SWAP_ANNOTATION
from extender.objects.needs import Needs
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.planning.causes.why import Why
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.draft import Draft
from extender.planning.problem.victims import requests_of
from extender.planning.room import ledger
from extender.planning.room.ledger import Room
from extender.planning.rules.census import Signature, alike, as_rows, asking, present
from solver.amounts import Resource
from solver.problem import Ints

_CHARGED = Resource("memory at limits less usable swap", "bytes")
_NO_SWAP = f"{SWAP_ANNOTATION} is require, but the node offers no swap"


def refusals(cluster: Cluster, pod: Pod, nodes: Sequence[str]) -> dict[str, str]:
    """Why an ungrouped pod may not go to each of the nodes that it may not go to."""
    swap = pod.needs.swap
    if swap is None or not _opts_in(pod.needs):
        return {}
    if reason := _denial(pod.needs):
        return dict.fromkeys(nodes, reason)
    known, running = cluster.nodes, cluster.running
    held = [
        assignment
        for hold in cluster.holds
        if hold.firm and hold.precedence.priority >= pod.priority
        for assignment in hold.pods.values()
        if assignment[0].uid != pod.uid and assignment[0].uid not in running.rows
    ]
    bound = ((other, other.node) for other in map(running.pod, running.special))
    free = (
        ledger.idle(cluster, (), ["memory"])[:, 0]
        - ledger.asked_by(cluster, held, ["memory"])[:, 0]
    )
    free -= _excess(known, bound) + _excess(known, held)
    charges = _charges(known, pod.needs)
    if (row := running.rows.get(pod.uid)) is not None:  # it is being bound, and counted already
        own = running.table[row, NODE]
        free[own] += charges[own]

    refused = {}
    for name in nodes:
        if (node := known.by_name.get(name)) is None:
            refused[name] = f"{SWAP_ANNOTATION} cannot be checked: gangsat has not seen the node"
        elif swap.mode == "require" and not node.swap:
            refused[name] = _NO_SWAP
        elif (charge := charges.item(number := known.numbers[name])) > max(free.item(number), 0):
            refused[name] = (
                f"{SWAP_ANNOTATION}: the pod's memory limit, less the swap that it could use, is "
                f"{-(-charge // 2**20)}Mi, which does not fit beside the other pods"
            )
    return refused


def liking(cluster: Cluster, pod: Pod, nodes: Sequence[str]) -> list[int]:
    """For each node: 1 if the pod seeks its swap, -1 if it avoids it, else 0."""
    sign, known = _sign(pod.needs), cluster.nodes.by_name
    return [sign if name in known and known[name].swap else 0 for name in nodes]


def signature(attempt: Attempt, room: Room) -> Signature | None:
    return alike if asking(attempt, lambda needs: needs.swap) else None


def apply(draft: Draft) -> None:
    offering = draft.attempt.cluster.nodes.where("swap", lambda node: node.swap > 0)
    for shape in draft.shapes:
        needs = shape.pod.needs
        if needs.swap is None:
            continue
        if reason := _denial(needs):
            shape.eligible = np.zeros_like(shape.eligible)
            draft.notes.append(Why.RULE(text=f"pod {shape.pod.name}: {reason}"))
        elif needs.swap.mode == "require":
            draft.notes.append(
                Why.RULE(
                    text=f"{SWAP_ANNOTATION} is require, and "
                    f"{int((shape.eligible & offering).sum())} of {int(shape.eligible.sum())} "
                    "matching nodes offer swap"
                )
            )
            shape.eligible = shape.eligible & offering
        else:
            # Swap outranks preferred node affinity, which then breaks the remaining ties.
            weights = 0 if shape.preference is None else shape.preference
            liked = offering if _sign(needs) > 0 else ~offering
            shape.preference = weights + liked.astype(np.int64) * (int(np.max(weights)) + 1)
    if any(_opts_in(shape.pod.needs) for shape in draft.shapes):
        _add_charges(draft)


def _add_charges(draft: Draft) -> None:
    cluster = draft.attempt.cluster
    nodes, running = cluster.nodes, cluster.running
    capacity, free, freed = _memory(draft)
    rows = present(draft, as_rows(r for r in running.special if _opts_in(running.pod(r).needs)))
    pods = [running.pod(row) for row in rows.tolist()]
    free = free - _excess(nodes, [*((pod, pod.node) for pod in pods), *draft.promised])
    freed = freed.copy()
    for pod, position in zip(pods, draft.position[rows].tolist(), strict=True):
        if position >= 0:
            freed[position] = _charge(pod.needs, nodes.by_name.get(pod.node))
    asks: list[int | Ints] = []
    for shape in draft.shapes:
        charges = _charges(nodes, shape.pod.needs)
        distinct = np.unique(charges[shape.eligible])
        asks.append(charges if len(distinct) > 1 else int(distinct.sum()))
    draft.add_resource(_CHARGED, capacity, free, freed, asks)


def _memory(draft: Draft) -> tuple[Ints, Ints, Ints]:
    """The capacity, free and freed columns of memory, even if no member requests any."""
    attempt, names = draft.attempt, ["memory"]
    return (
        ledger.capacity(attempt.cluster, names)[:, 0],
        ledger.free(attempt.cluster, attempt.asker(draft.room), names, attempt.nominees())[:, 0],
        requests_of(attempt.cluster.running, draft.choice.rows, names)[:, 0],
    )


def _opts_in(needs: Needs) -> bool:
    return _sign(needs) > 0


def _sign(needs: Needs) -> int:
    return 0 if needs.swap is None else -1 if needs.swap.mode == "avoid" else 1


def _denial(needs: Needs) -> str:
    swap = needs.swap
    if swap is None or swap.mode != "require" or not swap.denied:
        return ""
    return f"{SWAP_ANNOTATION} is require, but LimitedSwap gives this pod no swap: {swap.denied}"


def _request(needs: Needs) -> int:
    return dict(needs.requests).get("memory", 0)


def _charge(needs: Needs, node: Node | None) -> int:
    """One container's swap is of no use to another, and none is counted against a request."""
    if needs.swap is None or not _opts_in(needs):
        return _request(needs)
    usable = 0
    if node is not None and node.memory:
        for request, limit in needs.swap.containers:
            usable += min(request * node.swap // node.memory, max(0, limit - request))
    return max(_request(needs), needs.swap.memory_limit - usable)


def _charges(nodes: Nodes, needs: Needs) -> Ints:
    """The pod's charge on each node."""

    def compute() -> Ints:
        sizes = [(node.memory, node.swap) if node else None for node in nodes.records()]
        kinds = dict(zip(sizes, nodes.records(), strict=True))
        charge = {size: _charge(needs, node) for size, node in kinds.items()}
        return np.array([charge[size] for size in sizes], dtype=np.int64)

    return nodes.cached(("swap charges", needs.swap, _request(needs)), compute)


def _excess(nodes: Nodes, pods: Iterable[tuple[Pod, str]]) -> Ints:
    """By how much these pods' charges exceed their requests, on each node."""
    excess = np.zeros(len(nodes), dtype=np.int64)
    for pod, name in pods:
        if _opts_in(pod.needs):
            charge = _charge(pod.needs, nodes.by_name.get(name))
            excess[nodes.numbers[name]] += charge - _request(pod.needs)
    return excess

"""Check a plan against the cluster as it is now. Nothing acts on a plan that has not passed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from extender.planning.decision import Assignment, Unit
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.build import Built, build
from extender.planning.problem.movers import movable
from extender.planning.problem.victims import Choice, evictable
from extender.planning.room.ledger import Room
from extender.planning.teams.guarantees import ways_to_check
from extender.planning.trees.remnants import cut_by
from solver.check import check
from solver.check_moves import move_faults
from solver.plan import Placement


def fault(attempt: Attempt, assignments: Sequence[Assignment], victims: Sequence[Unit] = ()) -> str:
    """Why these assignments and victims are no valid plan; empty if they are one.

    `victims` are those still to be condemned. Pods that are leaving count as gone.
    """
    faults = []
    for way in ways_to_check(attempt, assignments):
        faults.append(_fault(way, assignments, victims))
        if not faults[-1]:
            return ""
    return faults[0]


def _fault(attempt: Attempt, assignments: Sequence[Assignment], victims: Sequence[Unit]) -> str:
    try:
        built, placements = _restate(attempt, assignments, victims)
    except _Stale as stale:
        return str(stale)
    choice, nodes = built.draft.choice, attempt.cluster.nodes.numbers
    units = np.unique(choice.unit).tolist()
    faults = check(built.problem, placements, units)
    if choice.moves and not faults:
        to = {p.uid: node for u in victims for p, node in zip(u.pods, u.destinations, strict=True)}
        pods = map(attempt.cluster.running.pod, choice.rows.tolist())
        destinations = [(row, nodes[to[pod.uid]]) for row, pod in enumerate(pods)]
        faults += move_faults(built.problem, placements, units, destinations)
    return faults[0] if faults else ""


def needed(
    attempt: Attempt, assignments: Sequence[Assignment], victims: Sequence[Unit]
) -> list[Unit]:
    """The victims of a valid plan, less those that it can do without."""
    way = next(
        way for way in ways_to_check(attempt, assignments) if not _fault(way, assignments, victims)
    )
    built, placements = _restate(way, assignments, victims)
    problem, pods = built.problem, built.problem.candidates
    asked = np.zeros_like(problem.free)
    for placement in placements:
        requests = problem.shapes[placement.shape].requests
        each = requests if requests.ndim == 1 else requests[placement.node]
        asked[placement.node] += placement.count * each
    spare = problem.free - asked
    np.add.at(spare, pods.node, pods.requests)

    kept = set(np.unique(pods.unit).tolist())
    ruled = problem.rules or problem.ceilings
    for unit in sorted(kept):
        nodes, requests = pods.node[pods.unit == unit], pods.requests[pods.unit == unit]
        np.subtract.at(spare, nodes, requests)
        fits = not ((spare[nodes] < 0) & (asked[nodes] > 0)).any()
        if fits and not (ruled and check(problem, placements, sorted(kept - {unit}))):
            kept.remove(unit)
        else:
            np.add.at(spare, nodes, requests)
    uids = {pod.uid for members in built.units(kept).values() for pod in members}
    return [unit for unit in victims if any(pod.uid in uids for pod in unit.pods)]


class _Stale(Exception):
    """The plan names something that is no longer so."""


def _restate(
    attempt: Attempt, assignments: Sequence[Assignment], victims: Sequence[Unit]
) -> tuple[Built, list[Placement]]:
    if not assignments:
        raise _Stale("no pod is left to place")
    built = build(
        replace(attempt, reservations=False, offered={}),
        Room.SOON,
        _choice(attempt, victims),
        checking=True,
    )
    shapes = {
        (key, pod.uid): index
        for index, shape in enumerate(built.draft.shapes)
        for key, pods in shape.members.items()
        for pod in pods
    }
    nodes = attempt.cluster.nodes
    counts: Counter[tuple[str, int, int]] = Counter()
    for pod, group, node in assignments:
        if (shape := shapes.pop((group, pod.uid), None)) is None:
            raise _Stale(f"pod {pod.name} is no longer pending")
        if node not in nodes.by_name:
            raise _Stale(f"node {node} is gone")
        counts[built.names[group], shape, nodes.numbers[node]] += 1
    return built, [Placement(*where, count) for where, count in counts.items()]


def _choice(attempt: Attempt, victims: Sequence[Unit]) -> Choice:
    """The victims that still run, provided that they are whole units which the tree may evict."""
    cluster = attempt.cluster
    named = {pod.uid for unit in victims for pod in unit.pods}
    whole: set[str] = set()
    for uid in named:
        if uid not in whole and (pod := cluster.pods.get(uid)) is not None and not pod.terminating:
            whole.update(member.uid for member in cluster.unit(pod))
    if not whole:
        return Choice()
    if not whole <= named:
        raise _Stale(f"{cluster.pods[min(whole - named)].key} would have to go too")
    if destinations := {node for unit in victims for node in unit.destinations}:
        if gone := destinations - cluster.nodes.by_name.keys():
            raise _Stale(f"node {min(gone)} is gone")
        choice = movable(attempt, whole)
        if left := whole - {cluster.running.pod(row).uid for row in choice.rows.tolist()}:
            raise _Stale(f"{cluster.pods[min(left)].key} may not be moved")
        return choice
    if cut := cut_by(cluster, attempt.policy, [cluster.pods[uid] for uid in whole]):
        raise _Stale(f"the job of {cluster.pods[min(cut[0].pods)].key} would be left too small")
    # A job that goes whole is one unit, with its highest priority and its first pod's age.
    together = tuple(frozenset(p.uid for p in unit.pods) for unit in victims if len(unit.pods) > 1)
    choice = evictable(replace(attempt, whole=together), whole)
    allowed = {cluster.running.pod(row).uid for row in choice.rows.tolist()}
    if whole != allowed:
        raise _Stale(f"{cluster.pods[min(whole - allowed)].key} may not be evicted")
    return choice

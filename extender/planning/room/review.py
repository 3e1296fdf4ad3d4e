"""Whether a reservation may have a better place, going by the few nodes where pods came or went.

It spares a solve where a plain gang's reservation clearly stands. In any doubt it says yes.
"""

import math
from collections import Counter
from collections.abc import Collection

from extender.cluster.holds import Hold
from extender.cluster.running import NODE, State
from extender.cluster.state import Cluster
from extender.objects.needs import Amounts
from extender.objects.pod import Pod
from extender.planning.room.ledger import Room, free_on

_MOST_NODES = 64  # that are looked at one by one


def may_improve(
    cluster: Cluster, hold: Hold, moved: Collection[str], evicts_below: float, now: float
) -> bool:
    """For members that are all alike, and depend on room alone."""
    members = Counter(node for _, node in hold.pods.values())
    untimed = cluster.run_times.limits and not hold.starts_at
    if untimed or len(members) + len(moved) > _MOST_NODES:
        return True
    requests = next(iter(hold.pods.values()))[0].needs.requests

    def wait(node: str, count: int) -> float:
        lacking, pods = _lacking(cluster, hold, node, requests, count)
        if hold.starts_at:
            end_of = cluster.run_times.end_of
            ends = [(now if p.priority < evicts_below else end_of(p, now), p) for p in pods]
            return _time_to_free(lacking, ends, now)
        endless = node in members and lacking and not all(pod.ends for pod in pods)
        return math.inf if endless else _pods_to_free(lacking, pods)

    longest = max(wait(node, count) for node, count in members.items())
    if longest == math.inf or (hold.starts_at and longest != hold.starts_at):
        return True
    if hold.starts_at:
        return any(wait(node, members[node] + 1) < longest for node in moved)
    return any(
        wait(node, members[node] + 1) - (wait(node, members[node]) if node in members else 0)
        < longest
        for node in moved
    )


def _lacking(
    cluster: Cluster, own: Hold, node: str, requests: Amounts, count: int
) -> tuple[dict[str, int], list[Pod]]:
    """What so many members lack on a node, and the pods that could leave it to them."""
    running, number = cluster.running, cluster.nodes.numbers.get(node)
    if number is None:
        return dict(requests), []
    there = cluster.holds.on_node.get(node, ())
    holds = [hold for hold in there if hold is not own and hold.binds(own.precedence)]
    lacking = {
        name: count * amount - free_on(cluster, node, name, holds, Room.SOON)
        for name, amount in requests
    }
    pods = map(running.pod, running.rows_where(NODE, number))
    staying = [pod for pod in pods if running.state(pod.uid) is not State.LEAVING]
    return {name: amount for name, amount in lacking.items() if amount > 0}, staying


def _time_to_free(lacking: dict[str, int], ends: list[tuple[float, Pod]], now: float) -> float:
    left, time = Counter(lacking), now
    for end, pod in sorted(ends, key=lambda each: each[0]):
        if not left:
            break
        left, time = left - Counter(dict(pod.needs.requests)), end
    return math.inf if left else time


def _pods_to_free(lacking: dict[str, int], pods: list[Pod]) -> float:
    """No fewer will do."""
    most = 0
    for name, amount in lacking.items():
        sizes = sorted((dict(pod.needs.requests).get(name, 0) for pod in pods), reverse=True)
        if sum(sizes) < amount:
            return math.inf
        most = max(most, next(n for n in range(len(sizes) + 1) if sum(sizes[:n]) >= amount))
    return most

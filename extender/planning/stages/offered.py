"""Choosing among kube-scheduler's own victim lists, for a lone pod that the model cannot judge."""

from collections import Counter
from collections.abc import Mapping, Sequence

from extender.cluster.running import State
from extender.objects.pod import Pod
from extender.objects.policy import VictimCost
from extender.planning.causes.why import Why
from extender.planning.decision import Assignment, Decision, Proposal, Unit
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.victims import evictable, violations
from extender.planning.problem.work import lost_by
from extender.planning.trees.remnants import cut_by
from solver.causes import Ground
from solver.plan import Cost, Outcome


def cheapest_proposal(
    attempt: Attempt, pod: Pod, offers: Mapping[str, Sequence[str]]
) -> Decision | None:
    cluster, policy = attempt.cluster, attempt.policy
    usable = cluster.nodes.usable(policy.pool)
    lists: dict[str, list[Pod]] = {}
    for node, uids in offers.items():
        pods = [cluster.pods[uid] for uid in uids if cluster.running.state(uid) is State.LIVE]
        if (
            0 < len(pods) == len(uids) <= policy.max_victims
            and node not in cluster.holds.on_node
            and all(each.node == node and len(cluster.unit(each)) == 1 for each in pods)
            and not cut_by(cluster, attempt.policy, pods)
            and usable[cluster.nodes.numbers[node]]
            and len(evictable(attempt, set(uids)).rows) == len(uids)
        ):
            lists[node] = pods
    if not lists:
        return None
    overdrawn = dict(zip(lists, violations(cluster, [offers[node] for node in lists]), strict=True))
    node = min(lists, key=lambda name: (overdrawn[name], _cost(attempt, lists[name]), name))
    victims = [Unit((each,), (Ground.PROPOSED(),)) for each in lists[node]]
    return Decision(
        Outcome.PREEMPTING,
        (Why.AS_PROPOSED(evictions=len(victims)),),
        Proposal((Assignment(pod, attempt.tree.root, node), *victims)),
        cost=Cost(overdrawn[node]),
    )


def _cost(attempt: Attempt, pods: list[Pod]) -> list[tuple[int, int]]:
    """By priority, the highest first."""
    cost, by_work = Counter[int](), attempt.policy.victim_cost is VictimCost.WORK
    for pod in pods:
        work = lost_by(attempt.cluster, attempt.policy, attempt.now, pod) if by_work else 1
        cost[pod.priority] += work
    return sorted(cost.items(), reverse=True)

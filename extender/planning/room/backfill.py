"""Reserved room is lent to pods that end before it is needed, and taken back if they do not."""

import math
from collections.abc import Iterable

from extender.cluster.holds import Hold, Precedence
from extender.cluster.run_times import start_of
from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.loan import Loan
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.room.ledger import fits_on
from extender.planning.trees.tree import Tree

# Before an overrun counts. The API's times are whole seconds.
_LEEWAY = 1.0


def runtime_of_pod(cluster: Cluster, policy: Policy, pod: Pod, group: GroupKey | None) -> float:
    """For how long it would keep its room. Minus infinity for a pod that gives it back at once."""
    wishes = cluster.wishes_of(pod)
    spared = wishes.pinned or pod.kueue or pod.namespace in policy.protected_namespaces
    if wishes.movable and pod.returns and not spared:
        return -math.inf
    return cluster.run_times.declared(pod, group)


def runtime_of(cluster: Cluster, policy: Policy, tree: Tree) -> float:
    """The longest of a pending member; infinity if one does not say."""
    longest = None
    for key, leaf in tree.leaves.items():
        for pod in leaf.pending:
            longest = max(longest or -math.inf, runtime_of_pod(cluster, policy, pod, key))
            if longest == math.inf:
                return longest
    return longest or math.inf


def loans_for(
    cluster: Cluster,
    placed: Iterable[tuple[Pod, str]],
    precedence: Precedence,
    runtime: float,
    now: float,
) -> dict[str, Loan]:
    """By node, the loans that these pods need. The room of their own plan is held already."""
    asked: dict[str, dict[str, int]] = {}
    for pod, node in placed if runtime < math.inf else ():
        held = any(hold.firm for hold in cluster.holds.of_pod.get(pod.uid, ()))
        amounts = asked.setdefault(node, {})
        for name, amount in pod.needs.requests:
            amounts[name] = amounts.get(name, 0) + (0 if held else amount)
    loans = {}
    for node, amounts in asked.items():
        holds = cluster.holds.on_node.get(node, set())
        lenders = [h for h in holds if h.binds(precedence) and h.lends_until(now + runtime)]
        if lenders and _cuts_into(cluster, node, amounts, holds):
            roots = tuple(sorted(str(hold.root) for hold in lenders))
            loans[node] = Loan(node, max(0.0, runtime), roots)
    return loans


def due_back(cluster: Cluster, tree: Tree, now: float) -> dict[str, float]:
    """The running pods that have borrowed from this tree, by UID, and when each has overrun."""
    uids, root = cluster.run_times.borrowers.get(str(tree.root)), tree.groups.get(tree.root)
    if not uids or root is None:
        return {}
    pods = (cluster.pods[uid] for uid in uids)
    return {
        pod.uid: start_of(pod, now) + pod.loan.seconds + _LEEWAY if pod.loan.seconds else 0.0
        for pod in pods
        # Else the lender was an earlier job of the same name.
        if pod.loan and start_of(pod, now) >= math.floor(root.created)
    }


def overrunning(cluster: Cluster, tree: Tree, now: float) -> list[str]:
    return [uid for uid, at in due_back(cluster, tree, now).items() if at <= now]


def _cuts_into(cluster: Cluster, node: str, asked: dict[str, int], holds: set[Hold]) -> bool:
    """Whether the node lacks room for this much beside its pods and all its holds."""
    reserved = [hold for hold in holds if not hold.firm]
    wanted = tuple(
        each for each in asked.items() if any(h.amounts[node][each[0]] for h in reserved)
    )
    has_claims = any(pod.claims for hold in reserved for pod, _ in hold.pods.values())
    return has_claims or not fits_on(cluster, node, wanted, holds)

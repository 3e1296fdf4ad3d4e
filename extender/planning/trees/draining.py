"""Who goes when a node is drained. `serve` and `plan --drain` both ask here."""

from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.trees.health import top_of


def is_drained(policy: Policy, pod: Pod) -> bool:
    """A node's own agents stay, and so does what gangsat is told never to evict."""
    kueue = pod.kueue and not policy.evict_kueue
    protected = kueue or pod.namespace in policy.protected_namespaces
    return not (protected or pod.terminating or pod.controller in ("DaemonSet", "Node"))


def goes_with(cluster: Cluster, policy: Policy, pod: Pod) -> list[Pod] | None:
    """All the running pods of its gang, if that goes whole. None if it is evicted by itself."""
    top = top_of(cluster, policy, pod) if policy.serves(pod.scheduler) else None
    if top and (cluster.forest.group_of(pod) or (top.vital and top.vital.matches(pod.labels))):
        uids = cluster.controllers.pods_of(top.ref.uid)
        return [cluster.pods[uid] for uid in sorted(uids) if uid in cluster.running.rows]
    unit = cluster.unit(pod)
    return unit if len(unit) > 1 else None

"""`gangsat status`: the trees that wait, with what `serve` last wrote about each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.kind import Json
from extender.objects.pod import Pod
from extender.planning.decision import counted
from extender.planning.fitting import sized, sizing_of
from extender.planning.offline import pending_roots
from extender.planning.tree import Tree, tree_of
from extender.planning.validity import obstacle
from extender.views.holds import Held, hold_document
from extender.views.text import duration, table
from solver.plan import Outcome

SCHEDULED = "Scheduled"
UNREPORTED = "Unreported"


class Standing(NamedTuple):
    tree: Tree
    state: str  # an outcome, a condition's reason, or one of the two above
    message: str
    waited: float

    @property
    def reason(self) -> str:
        """The message without the remedies that `serve` appends."""
        return self.message.partition("; to start it: ")[0]


def tree_in_queue(cluster: Cluster, root: GroupKey) -> Tree:
    """A Job that waits to be fitted has the pods of its best size."""
    tree = tree_of(cluster, root)
    sizing = sizing_of(cluster, tree)
    return sized(cluster, tree, sizing, sizing.sizes[0]) if sizing else tree


def unbound(tree: Tree) -> list[Pod]:
    return [pod for leaf in tree.leaves.values() for pod in (*leaf.pending, *leaf.gated)]


def priority_of(tree: Tree) -> int:
    return min((pod.priority for pod in (*tree.running(), *unbound(tree))), default=0)


def queue_of(cluster: Cluster, holds: Sequence[Held], now: float) -> list[Standing]:
    """In queue order. A pod without a group is in it only while it has a plan."""
    roots = dict.fromkeys((*pending_roots(cluster), *(held.root for held in holds)))
    trees = sorted((tree_in_queue(cluster, root) for root in roots), key=Tree.rank)
    return [standing_of(cluster, tree, holds, now) for tree in trees]


def standing_of(cluster: Cluster, tree: Tree, holds: Sequence[Held], now: float) -> Standing:
    own = [held for held in holds if held.root == tree.root]
    pods, root = unbound(tree), tree.groups.get(tree.root)
    if not pods and not own and (any(tree.running()) or tree.satisfied(tree.root)):
        return Standing(tree, SCHEDULED, "no member is pending", 0.0)
    since = min((pod.created for pod in pods), default=root.created if root else now)
    state, message = _under_way(own) if own else _reported(cluster, tree, pods)
    return Standing(tree, state, message, max(0.0, now - since))


def _under_way(holds: Sequence[Held]) -> tuple[str, str]:
    assignments = [pod for held in holds for pod, _ in held.assignments]
    message = f"room is held for {counted(len(assignments), 'pod')}"
    if expected := sum(pod.placeholder for pod in assignments):
        message += f", {expected} of them not created yet"
    if evictions := sum(held.evictions for held in holds):
        return Outcome.PREEMPTING.value, f"{message}, after {counted(evictions, 'eviction')}"
    return Outcome.PLACED.value, message


def _reported(cluster: Cluster, tree: Tree, pods: Sequence[Pod]) -> tuple[str, str]:
    """Other projects' groups carry no condition, and a true one never changes: pods come first."""
    if pods and pods[0].placeholder:
        return Outcome.WAITING.value, "it is suspended until one of its sizes fits"
    root = tree.groups.get(tree.root)
    condition = root.condition if root and root.condition and not root.condition.status else None
    said = Counter(pod.waiting for pod in pods if pod.waiting).most_common(1)
    message = said[0][0].removeprefix(f"gangsat: {tree.root}: ") if said else ""
    if condition and condition.message.startswith(message):
        return condition.reason, condition.message
    blocked = obstacle(cluster, tree)
    if message:
        return (blocked.outcome if blocked else Outcome.WAITING).value, message
    if blocked:
        return blocked.outcome.value, blocked.message
    scheduler = f"; its schedulerName is {pods[0].scheduler}" if pods else ""
    return UNREPORTED, f"gangsat has not reported on it{scheduler}"


def standing_document(standing: Standing) -> Json:
    tree = standing.tree
    return {
        "group": str(tree.root),
        "priority": priority_of(tree),
        "state": standing.state,
        "message": standing.message,
        "running": sum(1 for _ in tree.running()),
        "pending": len(unbound(tree)),
        "waitingSeconds": int(standing.waited),
    }


def status_document(queue: Sequence[Standing], holds: Sequence[Held], *, whole: bool) -> Json:
    return {
        "queue": [standing_document(standing) for standing in queue],
        "holds": [hold_document(held, whole=whole) for held in holds],
    }


def status_lines(
    queue: Sequence[Standing], holds: Sequence[Held], *, whole: bool, namespaces: bool
) -> Iterator[str]:
    def named(root: GroupKey) -> tuple[str, ...]:
        return (root.namespace, root.name) if namespaces else (root.name,)

    def counts(tree: Tree) -> tuple[int, ...]:
        return priority_of(tree), sum(1 for _ in tree.running()), len(unbound(tree))

    def described(held: Held) -> tuple[object, ...]:
        left = f" ({len(held.victims)} left)" if whole and held.evictions else ""
        return (
            len(held.assignments),
            len({node for _, node in held.assignments}),
            f"{held.evictions}{left}",
            "?" if held.age is None else duration(held.age),
            ",".join(f"{name}={size}" for name, size in held.room().items()),
        )

    first = ("NAMESPACE",) if namespaces else ()
    if queue:
        yield from table(
            (*first, "GROUP", "PRIORITY", "RUNNING", "PENDING", "WAITING", "STATE", "MESSAGE"),
            (
                (*named(s.tree.root), *counts(s.tree), duration(s.waited), s.state, s.reason)
                for s in queue
            ),
        )
    if holds:
        yield ""
        yield from table(
            (*first, "HELD FOR", "PODS", "NODES", "VICTIMS", "AGE", "ROOM"),
            ((*named(held.root), *described(held)) for held in holds),
        )

"""The plans under way, as far as their records on pods show them.

Room that `serve` keeps without a plan, for a tree that has waited long or is backing off, is not
recorded. The tree's reason for waiting mentions it instead.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from extender.cluster.running import State
from extender.cluster.state import Cluster
from extender.lifecycle.record import Recorded, digest, head_of, recorded_plans
from extender.objects.group import GroupKey
from extender.objects.kind import Json
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.placeholders import with_placeholders
from extender.planning.tree import lone_key, tree_of
from extender.views.text import amount, natural


@dataclass(slots=True)
class Held:
    root: GroupKey
    assignments: list[tuple[Pod, str]] = field(
        default_factory=list
    )  # not bound yet, with their nodes
    age: float | None = None  # None if the member that carried the whole plan is gone
    evictions: int = 0
    victims: list[Pod] = field(default_factory=list)  # those that still take room

    def room(self) -> dict[str, str]:
        total: Counter[str] = Counter()
        for pod, _ in self.assignments:
            total.update(dict(pod.needs.requests))
        return {name: amount(name, total[name]) for name in sorted(total) if name != "pods"}


def root_of(cluster: Cluster, pod: Pod) -> GroupKey:
    group = cluster.forest.group_of(pod)
    return lone_key(pod) if group is None else cluster.forest.root_of(group)


def holds_of(cluster: Cluster, now: float) -> list[Held]:
    """A bound pod keeps its record for good, so a plan counts while a pending member carries it."""
    holds: dict[tuple[GroupKey, str], Held] = {}
    for pod in sorted(cluster.pending.values(), key=lambda pod: natural(pod.key)):
        if pod.record and (head := head_of(pod)):
            root = root_of(cluster, pod)
            holds.setdefault((root, head.id), Held(root)).assignments.append((pod, head.node))

    running: dict[str, Pod] = {}
    seen: set[GroupKey] = set()
    for recorded in recorded_plans(cluster):
        root = root_of(cluster, recorded.anchor)
        age = now - min(now, max(recorded.anchor.created, recorded.at))
        if root not in seen and (expected := list(_expected(cluster, root, recorded, age))):
            holds.setdefault((root, recorded.id), Held(root)).assignments.extend(expected)
        seen.add(root)
        if (held := holds.get((root, recorded.id))) is not None:
            if recorded.victims and not running:
                running = {digest(uid): cluster.pods[uid] for uid in cluster.running.rows}
            victims = (running[short] for short in recorded.victims if short in running)
            held.victims = sorted(victims, key=lambda pod: natural(pod.key))
            held.age, held.evictions = age, len(recorded.victims)
    return list(holds.values())


def _expected(
    cluster: Cluster, root: GroupKey, recorded: Recorded, age: float
) -> Iterator[tuple[Pod, str]]:
    """The assignments of members that do not exist yet, until the default `--expect-timeout`."""
    leader = recorded.anchor
    if not recorded.expects or leader.finished or leader.terminating:
        return
    if not leader.node or age < Policy().expect_timeout:
        for pod in with_placeholders(tree_of(cluster, root), started=True).pending():
            if pod.placeholder and (node := recorded.members.get(digest(pod.uid))):
                yield pod, node


def restore(cluster: Cluster, holds: Iterable[Held]) -> None:
    """Makes a local solve see these plans as `serve` does."""
    for held in holds:
        rank = tree_of(cluster, held.root).rank()
        hold = cluster.holds.open(held.root, rank)
        for pod, node in held.assignments:
            cluster.holds.add(hold, pod, node)
        for pod in held.victims:
            if pod.priority < rank.priority:  # anyone can write a record
                cluster.treat(pod.uid, State.LEAVING)


def hold_document(held: Held, *, whole: bool) -> Json:
    """Without the `whole` cluster, it is not known which victims are left."""
    return {
        "group": str(held.root),
        "placements": {pod.key: node for pod, node in held.assignments if not pod.placeholder},
        "expected": {pod.key: node for pod, node in held.assignments if pod.placeholder},
        "room": held.room(),
        "evictions": held.evictions,
        "victimsLeft": [pod.key for pod in held.victims] if whole else None,
        "ageSeconds": None if held.age is None else int(held.age),
    }

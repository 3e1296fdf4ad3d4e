"""Volcano's PodGroup: a flat gang, or a tree where tasks or partitions have minimums."""

from dataclasses import replace

from extender.objects.group import GroupKey, PodGroup
from extender.objects.kind import Json
from extender.objects.names import TOPOLOGY_ANNOTATION, VOLCANO_PARTITION, VOLCANO_TASK
from extender.translate.errors import show
from extender.translate.fields import Fields
from extender.translate.groups.common import MAX_GROUPS, Definition
from extender.translate.groups.coscheduling import flat_gang, min_member, shaped
from extender.translate.links import OTHER_PODS
from extender.translate.selectors import is_label_key


def read_groups(raw: Json) -> tuple[PodGroup, ...]:
    source = Definition(raw)
    spec = source.spec
    if spec.text("queue", "default") != "default":
        source.notes.append("spec.queue is not honoured: gangsat has no quotas or fair shares")
    # These operators give the pods the same class.
    copied = source.owner and source.owner.kind in ("VolcanoJob", "MPIJob")
    if spec.text("priorityClassName") and not copied:
        source.notes.append("spec.priorityClassName is not honoured: the pods' priority counts")
    if spec.has("topologyAffinity"):
        source.notes.append("spec.topologyAffinity is not honoured")

    root = flat_gang(source)
    leaves = _leaves(source, source.key(composite=True))
    if leaves:
        if root.expected and not source.owner:  # an operator adds up those very requests
            source.notes.append(
                "spec.minResources is not held apart: the requests of the tasks' pods decide"
            )
        root = source.foreign(source.key(composite=True), len(leaves))
    if not source.annotations.has(TOPOLOGY_ANNOTATION):
        root = _confined(source, root, spec)
    pending = source.top.child("status").text("phase", "Pending") == "Pending"
    root = replace(root, awaits_enqueue=pending)
    return source.finish([shaped(source, root, sum(leaf.minimum for leaf in leaves)), *leaves])


def _leaves(source: Definition, parent: GroupKey) -> list[PodGroup]:
    """Every leaf is required. Empty if a flat gang says the same, or a tree cannot say it."""
    minimum, stated = min_member(source), source.spec.child("minTaskMember")
    tasks = {task: stated.integer(task, 0, 0) for task in stated.raw}
    if sum(tasks.values()) > minimum:
        if not source.owner:  # Volcano's Job controller writes this for every elastic Job
            source.notes.append(
                "spec.minTaskMember is not honoured: it adds up to more than minMember"
            )
        tasks = {}

    partitions: list[PodGroup] = []
    for policy in source.spec.children("subGroupPolicy"):
        task = _partitioned_task(policy)
        size = policy.integer("subGroupSize", 1, 1)
        count = max(policy.integer("minSubGroups", 0, 0), tasks.get(task, 0) // size)
        if not task or not 0 < count <= MAX_GROUPS - len(partitions):
            source.notes.append(
                f"{policy.path[:-1]} is not honoured: it must select by {VOLCANO_TASK}, split by "
                f"{VOLCANO_PARTITION} and require from 1 to {MAX_GROUPS} subgroups"
            )
            continue
        leaf = _confined(source, source.foreign(parent, size, parent, "subGroupSize"), policy)
        partitions += [replace(leaf, key=source.key(task, str(index))) for index in range(count)]
        tasks[task] = max(0, tasks.get(task, 0) - count * size)

    leaves = [
        source.foreign(source.key(task), count, parent, "minTaskMember")
        for task, count in tasks.items()
        if count and task
    ]
    leaves += {leaf.key: leaf for leaf in partitions}.values()
    if leaves and sum(leaf.minimum for leaf in leaves) < minimum:
        source.notes.append(
            "spec.minTaskMember and spec.subGroupPolicy are not honoured: they add up to less "
            "than minMember, which any of the pods may meet"
        )
        return []
    if not partitions and len(leaves) < 2 and (len(stated.raw) < 2 or not leaves):
        return []
    return [*leaves, source.foreign(source.key(OTHER_PODS), 0, parent)]


def _partitioned_task(policy: Fields) -> str:
    """The task that a policy splits, if it has the form that Volcano's Job controller writes."""
    selector = policy.child("labelSelector")
    labels = selector.labels("matchLabels")
    plain = len(labels) == 1 and not selector.mappings("matchExpressions")
    split = policy.texts("matchLabelKeys") == [VOLCANO_PARTITION]
    return labels.get(VOLCANO_TASK, "") if plain and split else ""


def _confined(source: Definition, group: PodGroup, holder: Fields) -> PodGroup:
    """A tier maps only if it is named after a node label: HyperNodes are not read."""
    if not holder.has("networkTopology"):
        return group
    network = holder.child("networkTopology")
    tier = network.text("highestTierName")
    if "/" not in tier or not is_label_key(tier):
        named = show(tier) if tier else "a tier number"
        source.notes.append(
            f"{network.path[:-1]} is not honoured: {named} is not a node label; give one in "
            "highestTierName"
        )
        return group
    if network.choice("mode", ("hard", "soft"), "hard") == "soft":
        return replace(group, preferred_topology=(tier,))
    return replace(group, topology=tier)

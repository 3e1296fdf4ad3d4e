"""Stand-ins for members that are only created once their leader runs."""

from collections import Counter
from dataclasses import replace

from extender.objects.group import Expected, PodGroup
from extender.objects.needs import Needs, Template
from extender.objects.pod import Pod
from extender.planning.tree import Leaf, Tree
from extender.planning.validity import MAX_MEMBERS


def with_placeholders(tree: Tree, *, started: bool) -> Tree:
    """The tree with the members that its groups expect, all of them required.

    A group that already runs expects nobody, unless `started` says that its workers are still due.
    """
    groups, leaves = dict(tree.groups), dict(tree.leaves)
    for key, leaf in tree.leaves.items():
        group = groups.get(key)
        if group is None or group.expected is None or (leaf.counted and not started):
            continue
        existing = leaf.counted + len(leaf.pending)
        if existing >= group.minimum:
            missing = _placeholders(tree, group, group.expected, leaf)
            leaves[key] = replace(leaf, pending=leaf.pending + missing)
            groups[key] = replace(
                group,
                minimum=existing + len(missing)
                if missing
                else max(group.minimum, min(existing, group.expected.size)),
            )
    return replace(tree, groups=groups, leaves=leaves)


def _placeholders(tree: Tree, group: PodGroup, expected: Expected, leaf: Leaf) -> list[Pod]:
    members = leaf.running + leaf.pending
    known = members or [*tree.running(), *tree.pending()]
    if not known:
        return []
    model = max(known, key=lambda pod: pod.created)
    existing = len(members) + leaf.succeeded
    if expected.template is not None:
        template, count = expected.template, expected.size - existing
    else:
        needs, count = _share_out(expected, members, model)
        template = Template(needs)
    like = replace(model, priority=min(pod.priority for pod in known))
    return stand_ins(group, template, range(existing, existing + min(count, MAX_MEMBERS)), like)


def stand_ins(group: PodGroup, template: Template, numbers: range, like: Pod) -> list[Pod]:
    """Pods of a template that queue and preempt as `like` does."""
    return [
        Pod(
            group.key.namespace,
            f"{group.key.name} (expected member {index + 1})",
            f"{group.ref.uid}/{group.key.name}/{index}",
            template.needs,
            template.labels,
            created=like.created,
            scheduler=like.scheduler,
            priority=like.priority,
            may_preempt=like.may_preempt,
            placeholder=True,
        )
        for index in numbers
    ]


def _share_out(expected: Expected, members: list[Pod], model: Pod) -> tuple[Needs, int]:
    """Split what `minResources` still lacks into equal pods.

    Their number is the stated size, else what it takes at the size of the newest member. An
    extended resource that this member does not ask for is taken to come one to a pod.
    """
    lacking = Counter(dict(expected.total))
    for pod in members:
        lacking -= Counter(dict(pod.needs.requests))
    each = dict(model.needs.requests)
    counts = [
        -(-amount // each.get(name, 1 if "/" in name else amount))
        for name, amount in lacking.items()
    ]
    count = min(
        expected.size - len(members) if expected.size else max(counts, default=0), MAX_MEMBERS
    )
    if count <= 0:
        return model.needs, 0
    requests = {name: -(-amount // count) for name, amount in lacking.items()} if lacking else each
    return Needs(tuple(sorted((requests | {"pods": 1}).items())), model.needs.nodes), count

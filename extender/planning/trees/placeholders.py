"""Stand-ins for members that are only created once their leader runs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from extender.cluster.state import Cluster
from extender.objects.group import Expected, PodGroup
from extender.objects.job import Template
from extender.objects.needs import Amounts, Needs, NodeRules, Toleration
from extender.objects.others import RuntimeClass
from extender.objects.pod import Pod
from extender.objects.resources import is_extended
from extender.objects.selectors import Labels
from extender.planning.trees.tree import Leaf, Tree
from extender.planning.trees.validity import MAX_MEMBERS
from extender.translate.pod import read_pod
from extender.translate.templates import add_defaults

_MOST_SHARES = 256


def with_placeholders(cluster: Cluster, tree: Tree, *, started: bool) -> Tree:
    """The tree with the members that its groups still expect, all of them required.

    `started` says that a leader has just bound, and room is still held for the rest. After that
    only a firm size counts, and only for a member that waits: it starts if the rest fit too.
    """
    members = [*tree.running(), *tree.pending()]
    if not members or not any(group.expected for group in tree.groups.values()):
        return tree
    like = replace(max(members, key=lambda pod: pod.created), priority=tree.priority)
    runs = any(leaf.counted for leaf in tree.leaves.values())
    waits = any(tree.leaves[key].pending for key, group in tree.groups.items() if group.expected)
    groups, leaves = dict(tree.groups), dict(tree.leaves)
    for key, leaf in tree.leaves.items():
        group = groups.get(key)
        if group is None or (expected := group.expected) is None:
            continue
        existing = leaf.counted + len(leaf.pending)
        due = started or not runs or (expected.firm and waits)
        if not due or existing < group.minimum:
            continue
        if expected.pod_sets or expected.size:
            room = min(expected.size - existing, MAX_MEMBERS)
            missing = _from_templates(cluster, group, expected, leaf, room, like)
            minimum = min(expected.size, existing + len(missing))
        else:
            lacking = shortfall(expected.total, leaf.running + leaf.pending)
            missing = [] if leaf.succeeded else _shares(group, lacking, existing, like)
            minimum = existing + len(missing) if missing else 0
        leaves[key] = replace(leaf, pending=leaf.pending + missing)
        # What a user could lower is no longer the minimum that the solver is given.
        name = group.minimum_name if expected.firm else ""
        if minimum > group.minimum:
            groups[key] = replace(group, minimum=minimum, minimum_name=name)
    return replace(tree, groups=groups, leaves=leaves)


def successor(pod: Pod) -> Pod:
    """The pod that this one's controller will make in its place."""
    claims = tuple(use._replace(claim="") if use.template else use for use in pod.claims)
    return Pod(
        pod.namespace,
        f"{pod.name} (its replacement)",
        f"{pod.uid}/next",
        pod.needs,
        pod.labels,
        created=pod.created,
        scheduler=pod.scheduler,
        priority=pod.priority,
        may_preempt=pod.may_preempt,
        volumes=pod.volumes,
        claims=claims,
        placeholder=True,
    )


def shortfall(total: Amounts, pods: Iterable[Pod]) -> Counter[str]:
    """What these pods leave of a total."""
    lacking = Counter(dict(total))
    for pod in pods:
        lacking -= Counter(dict(pod.needs.requests))
    return lacking


def stand_ins(
    cluster: Cluster, group: PodGroup, template: Template, numbers: range, like: Pod, start: int = 0
) -> list[Pod]:
    """Pods of a template, as admission will leave them, that queue and preempt as `like` does."""
    runtimes = {each.name: each for each in cluster.table(RuntimeClass).values()}
    pods: list[Pod] = []
    needs, labels = template.needs, template.labels
    for index, number in enumerate(numbers, start):
        # Its pods differ only in their labels, and in the rules that select by those.
        if template.make and (not pods or needs.affinity or needs.anti_affinity or needs.spread):
            raw = template.make(number)
            raw["spec"]["priority"] = like.priority
            add_defaults(raw, runtimes)
            made = read_pod(raw)
            needs, labels = made.needs, made.labels
        pods.append(_stand_in(group, index, needs, labels, like))
    return pods


def _from_templates(
    cluster: Cluster, group: PodGroup, expected: Expected, leaf: Leaf, room: int, like: Pod
) -> list[Pod]:
    members, missing = leaf.running + leaf.pending, list[Pod]()
    for pods in expected.pod_sets:
        made = [pod for pod in members if pods.selector.matches(pod.labels)]
        count = min(len(pods.numbers) - pods.done - len(made), room - len(missing))
        if pods.late and count > 0:
            start = len(members) + leaf.succeeded + len(missing)
            new = stand_ins(cluster, group, pods.template, pods.numbers[-count:], like, start)
            missing += _as_admitted(cluster, new, made, members)
    return missing


def _as_admitted(
    cluster: Cluster, new: list[Pod], made: Sequence[Pod], members: Sequence[Pod]
) -> list[Pod]:
    """Adds what admission plugins and webhooks add, as far as the existing members show it.

    `made` are those of the same template. Without one, only ExtendedResourceToleration is
    foreseen: it lets a pod onto nodes that are tainted with the name of a resource that it asks.
    """
    needs, guess = new[0].needs, False
    if made:
        requests, tolerations = made[-1].needs.requests, made[-1].needs.nodes.tolerations
    else:
        shown = {has for pod in members for has in _plugin_shown(pod.needs)}
        added = () if False in shown else _by_plugin(needs)
        requests, tolerations = needs.requests, (*needs.nodes.tolerations, *added)
        if added and not shown:
            tolerated = cluster.nodes.tolerated
            guess = bool(
                (tolerated(NodeRules(tolerations=tolerations)) > tolerated(needs.nodes)).any()
            )
    admitted = {
        each: replace(each, requests=requests, nodes=replace(each.nodes, tolerations=tolerations))
        for each in {pod.needs for pod in new}
    }
    return [replace(pod, needs=admitted[pod.needs], guess=guess) for pod in new]


def _by_plugin(needs: Needs) -> tuple[Toleration, ...]:
    extended = (name for name, _ in needs.requests if is_extended(name))
    return tuple(Toleration(name, "Exists", "", "NoSchedule") for name in extended)


def _plugin_shown(needs: Needs) -> list[bool]:
    return [each in needs.nodes.tolerations for each in _by_plugin(needs)]


def _shares(group: PodGroup, lacking: Counter[str], start: int, like: Pod) -> list[Pod]:
    """What `minResources` still lacks, in small equal shares that may be held on any node.

    They are no pods, only a way to hold a total: nothing is evicted or refused for their shape.
    """
    accelerators = [amount for name, amount in lacking.items() if is_extended(name)]
    count = min(max(accelerators or [-(-lacking["cpu"] // 1000), 1]), _MOST_SHARES)
    shares = []
    for index in range(count if lacking else 0):
        amounts = ((name, (amount + index) // count) for name, amount in sorted(lacking.items()))
        needs = Needs(tuple(each for each in amounts if each[1]))
        rules = NodeRules(tolerations=(*like.needs.nodes.tolerations, *_by_plugin(needs)))
        share = _stand_in(group, start + index, replace(needs, nodes=rules), {}, like)
        name = f"{group.key.name} (share {index + 1} of minResources)"
        shares.append(replace(share, name=name, guess=True))
    return shares


def _stand_in(group: PodGroup, index: int, needs: Needs, labels: Labels, like: Pod) -> Pod:
    return Pod(
        group.key.namespace,
        f"{group.key.name} (expected pod {index + 1})",
        f"{group.ref.uid}/{group.key.name}/{index}",
        needs,
        labels,
        created=like.created,
        scheduler=like.scheduler,
        priority=like.priority,
        may_preempt=like.may_preempt,
        placeholder=True,
    )

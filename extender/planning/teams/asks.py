"""What a tree would add to its team's use."""

from collections import Counter
from collections.abc import Collection

from extender.cluster.holds import Hold
from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.needs import Amounts
from extender.objects.pod import Pod
from extender.objects.resources import on_type
from extender.planning.trees.node_types import types_for
from extender.planning.trees.tree import Tree
from extender.teams.accounts import Accounts
from extender.teams.coverage import Ask


def by_pod(
    cluster: Cluster,
    accounts: Accounts,
    pods: list[Pod],
    own: Hold | None,
    node_type: str | None = None,
) -> dict[str, Amounts]:
    """By UID. What the hold `own` pays for is asked for again."""
    asked = accounts.asked(cluster, pods, own.pods if own else ())
    return {pod.uid: on_type(each, node_type) for pod, each in zip(pods, asked, strict=True)}


def total_of(accounts: Accounts, asked: Collection[Amounts]) -> Amounts:
    total: Counter[str] = Counter()
    for amounts, pods in Counter(asked).items():
        total.update({name: amount * pods for name, amount in amounts})
    return tuple((name, total[name]) for name in accounts.teams.named if total[name])


def ask_of(
    cluster: Cluster, accounts: Accounts, tree: Tree, own: Hold | None, node_type: str | None = None
) -> Ask:
    asked = by_pod(cluster, accounts, list(tree.pending()), own, node_type)
    most = total_of(accounts, asked.values())
    least = []
    for name, _ in most:
        sizes = {
            key: sorted(dict(asked[pod.uid]).get(name, 0) for pod in leaf.pending)
            for key, leaf in tree.leaves.items()
        }
        least.append((name, _least(tree, tree.root, sizes) or 0))
    return Ask(tuple(least), most)


def asks_of(cluster: Cluster, accounts: Accounts, tree: Tree, own: Hold | None) -> tuple[Ask, ...]:
    """One for each node type that Teams tell apart."""
    ask = ask_of(cluster, accounts, tree, own)
    if not accounts.teams.typed:
        return (ask,)
    named = accounts.teams.named

    def on(amounts: Amounts, node_type: str | None) -> Amounts:
        return tuple(each for each in on_type(amounts, node_type) if each[0] in named)

    types = types_for(cluster, tree)
    return tuple(dict.fromkeys(Ask(on(ask.least, each), on(ask.most, each)) for each in types))


def _least(tree: Tree, key: GroupKey, sizes: dict[GroupKey, list[int]]) -> int | None:
    """The least that a plan with a pod beneath this group asks. None if it has no pending pod."""
    minimum = tree.groups[key].minimum if key in tree.groups else 1
    if not key.composite:
        return sum(sizes[key][: max(1, minimum - tree.leaves[key].counted)]) if sizes[key] else None
    children = {child: _least(tree, child, sizes) for child in tree.children[key]}
    options = {child: least for child, least in children.items() if least is not None}
    satisfied = set(filter(tree.satisfied, children))
    if len(satisfied) >= minimum:
        return min(options.values(), default=None)
    missing = sorted(least for child, least in options.items() if child not in satisfied)
    return sum(missing[: minimum - len(satisfied)]) if missing else None

"""The node types that a tree may take. Its pods with accelerators stay on one."""

from collections.abc import Iterable

from extender.cluster.state import Cluster
from extender.objects.needs import Needs
from extender.objects.pod import Pod
from extender.objects.resources import accelerators_in, is_accelerator
from extender.planning.room import ledger
from extender.planning.trees.tree import Tree
from extender.teams.accounts import accounts_of


def is_accelerated(pod: Pod) -> bool:
    return bool(pod.claims or accelerators_in(pod.needs.requests))


def types_for(cluster: Cluster, tree: Tree, beside: Iterable[str] = ()) -> list[str | None]:
    """Each is a way to plan it. None stands for any nodes, and "" for those that have no type.

    `beside` are the nodes of its members with accelerators that have a plan already. A tree may
    also mix types if it does so already, or if its pods' own selectors leave it no choice.
    """
    if not cluster.nodes.types().names:
        return [None]
    pods = list(filter(is_accelerated, tree.pending()))
    taken = {*beside, *(pod.node for pod in tree.running() if is_accelerated(pod))}
    accounts = accounts_of(cluster)
    mixes = tree.wishes.mixes or (len(pods) < 2 and not taken)
    if not pods or (mixes and not (accounts and accounts.teams.typed)):
        return [None]
    options = [types_of(cluster, needs) for needs in {pod.needs for pod in pods}]
    options += [{cluster.nodes.type_of(node)} for node in taken if node in cluster.nodes.by_name]
    common = sorted(set.intersection(*filter(None, options))) if any(options) else []
    if not tree.wishes.mixes and common:
        return list(common)
    if tree.wishes.mixes:  # wherever the others run
        common = sorted(set.intersection(*(types_of(cluster, pod.needs) for pod in pods)))
    return [*common, None]


def types_of(cluster: Cluster, needs: Needs) -> set[str]:
    """Of the nodes that could take such a pod, if they were empty and in service."""
    nodes = cluster.nodes
    asked = tuple(each for each in needs.requests if is_accelerator(each[0]))

    def compute() -> set[str]:
        down = nodes.where("out of service", lambda node: node.broken or node.cordoned)
        could = nodes.selected(needs.nodes) & (nodes.tolerated(needs.nodes) | down)
        capacity = ledger.capacity(cluster, [name for name, _ in asked])
        offers = (capacity >= [amount for _, amount in asked]).all(axis=1)
        if (could & offers).any():  # else devices may provide them
            could &= offers
        names = *nodes.types().names, ""
        return {names[domain] for domain in set(nodes.types().domain[could].tolist())}

    return nodes.cached(("types", nodes.type_label, needs.nodes, asked), compute)

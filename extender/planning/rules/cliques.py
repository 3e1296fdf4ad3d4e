"""The members of an NVIDIA ComputeDomain have NVLink to one another only within one clique."""

import numpy as np

from extender.objects.devices import CLIQUE_LABEL
from extender.planning.problem.draft import Draft
from extender.planning.rules.device_rules import confine, pods_in
from solver.problem import Together


def keep_in_one_clique(draft: Draft, template: str, shapes: list[int]) -> None:
    """For the shapes that claim a channel from this template. A node has one channel.

    A domain that no clique could hold is kept to the fewest instead, and a tree that states a
    topology of its own is left to that.
    """
    tree, nodes = draft.attempt.tree, draft.attempt.cluster.nodes
    cliques = nodes.topology(CLIQUE_LABEL)
    if tree.lone or any(each.topology or each.preferred_topology for each in tree.groups.values()):
        return
    running = [
        nodes.numbers[pod.node]
        for pod in tree.running()
        if any(use.template == template for use in pod.claims)
    ]
    occupied = np.unique(cliques.domain[running])
    eligible = np.any([draft.shapes[shape].eligible for shape in shapes], axis=0)
    largest = np.bincount(cliques.domain[eligible] + 1)[1:].max(initial=0)
    if len(running) + pods_in(draft, shapes) > largest or len(occupied) > 1 or -1 in occupied:
        if largest and not draft.levels:
            draft.levels = (CLIQUE_LABEL,)
        return
    draft.rules.append(Together(tuple(shapes), cliques, f"the ComputeDomain of {template}"))
    if running:
        confine(draft, shapes, cliques.domain == occupied[0])

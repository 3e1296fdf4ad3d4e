"""The leaving pods that a plan must outwait although there is room beside them."""

from collections.abc import Sequence

from extender.cluster.running import STATE, State
from extender.cluster.state import Cluster
from extender.objects.needs import PodTerm
from extender.objects.pod import Pod
from extender.planning.decision import Assignment
from extender.planning.rules.census import matches
from extender.planning.rules.ports import clashes


def in_the_way(cluster: Cluster, assignments: Sequence[Assignment]) -> list[Pod]:
    """Those that keep a member off its node by a host port or by anti-affinity, either way.

    Until they are gone, kube-scheduler's silence about that member is no refusal.
    """
    running = cluster.running
    own = {term for assignment in assignments for term in assignment.pod.needs.anti_affinity}
    listening: dict[str, list[Pod]] = {}
    for assignment in assignments:
        if assignment.pod.needs.ports:
            listening.setdefault(assignment.node, []).append(assignment.pod)
    if not (own or listening or running.repelling):
        return []

    def domain(term: PodTerm, name: str) -> str | None:
        node = cluster.nodes.by_name.get(name)
        return node.labels.get(term.key) if node else None

    guarded: dict[PodTerm, set[str | None]] = {term: set() for term in own}
    for assignment in assignments:
        for term in assignment.pod.needs.anti_affinity:
            guarded[term].add(domain(term, assignment.node))
    entered: dict[PodTerm, set[str | None]] = {}

    def blocks(pod: Pod) -> bool:
        neighbours = listening.get(pod.node, ())
        if any(clashes(port, m.needs.ports) for port in pod.needs.ports for m in neighbours):
            return True
        for term in pod.needs.anti_affinity:
            if term not in entered:
                repelled = (
                    assignment
                    for assignment in assignments
                    if matches(cluster, (term,), assignment.pod)
                )
                entered[term] = {domain(term, assignment.node) for assignment in repelled}
        sides = [(term, entered[term]) for term in pod.needs.anti_affinity]
        sides += [(term, guarded[term]) for term in own if matches(cluster, (term,), pod)]
        return any(
            (at := domain(term, pod.node)) is not None and at in near for term, near in sides
        )

    return list(filter(blocks, map(running.pod, running.rows_where(STATE, State.LEAVING))))

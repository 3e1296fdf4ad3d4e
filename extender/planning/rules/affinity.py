"""Required pod affinity: the solver's rule, and the members that must bind before the others."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.planning.causes.why import Why
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.draft import Draft
from extender.planning.room.ledger import Room
from extender.planning.rules.census import (
    Census,
    Signature,
    Terms,
    asking,
    by_match,
    gather,
    matches,
    matching_promised,
    matching_shapes,
    per_node,
    present,
    staying,
)
from solver.problem import Affinity, Ints, Mask, Topology

_Domain: TypeAlias = tuple[str, str | None]  # a label and its value; None if the node is unknown


def signature(attempt: Attempt, room: Room) -> Signature | None:
    tests = {pod.needs.affinity for pod in asking(attempt, lambda needs: needs.affinity)}
    return by_match(attempt.cluster, tests) if tests else None


def apply(draft: Draft) -> None:
    census = Census(draft.attempt.cluster)
    owners: dict[Terms, list[int]] = {}
    for index, shape in enumerate(draft.shapes):
        if shape.pod.needs.affinity:
            owners.setdefault(shape.pod.needs.affinity, []).append(index)
    for terms, shapes in owners.items():
        _add(draft, terms, shapes, census.rows(terms))


def _add(draft: Draft, terms: Terms, owners: list[int], rows: Ints) -> None:
    """Only a pod that stays is company: a leaving one may be gone, a promised one never come."""
    cluster = draft.attempt.cluster
    keys = list(dict.fromkeys(term.key for term in terms))
    topologies = tuple(cluster.nodes.topology(key) for key in keys)
    labelled = np.any([topology.domain >= 0 for topology in topologies], axis=0)
    company, members = staying(cluster, rows), matching_shapes(draft, terms)
    others = gather(draft, members, company)
    accompanied = bool(others.fixed[labelled].any())
    anyone = per_node(cluster, present(draft, rows), matching_promised(draft, terms))
    passing = bool((anyone - per_node(cluster, company))[labelled].any())
    early = any(not draft.shapes[index].pod.needs.affinity for index in members)

    for index in owners:
        shape, own = draft.shapes[index], others
        # A pod that matches its own terms may come first, but only while no match is on a node.
        if index in members and not accompanied:
            if early:
                # A sibling without affinity can reach the scheduler first, so join that one.
                own = gather(draft, [other for other in members if other != index], company)
                draft.exact = False
            elif passing:
                # Beside a leaving or promised match, it passes whether that one is there or not.
                shape.eligible = shape.eligible & _beside(topologies, anyone > 0)
                draft.notes.append(
                    Why.RULE(text="its pod affinity ties it to pods that are leaving or not bound")
                )
        draft.rules.append(Affinity(index, topologies, own, f"pod affinity on {', '.join(keys)}"))


def _beside(topologies: Sequence[Topology], nodes: Mask) -> Mask:
    """The nodes that share a domain with one of `nodes`, in every topology."""
    near: Mask = np.all([np.isin(t.domain, t.domain[nodes]) for t in topologies], axis=0)
    return near


def leaders(cluster: Cluster, pods: Sequence[Pod]) -> dict[str, int]:
    """By UID, the bind order (from 0) of each member that another needs bound first.

    kube-scheduler retries a pod that lacked company only when a match is bound, so such a pod
    never reaches the barrier while its match waits there. Call this once the plan's room is held:
    the nodes then show which members are needed. Otherwise every match is taken to be.
    """
    if not any(pod.needs.affinity for pod in pods):
        return {}
    census = Census(cluster)
    nodes = {pod.uid: _planned_node(cluster, pod) for pod in pods}
    companies = {
        terms: _Company(cluster, census, terms, pods, nodes)
        for terms in dict.fromkeys(pod.needs.affinity for pod in pods)
        if terms
    }
    depth: dict[str, int] = {}  # how many rounds of leaders must bind before a member can arrive
    order: dict[str, int] = {}
    waiting = list(pods)
    while waiting:
        ready: list[tuple[Pod, list[str]]] = []
        for pod in waiting:
            needed = companies[pod.needs.affinity].needed_by(pod) if pod.needs.affinity else []
            if needed is not None:
                ready.append((pod, needed))
        if not ready:
            firsts = (company.firsts(waiting) for company in companies.values())
            ready = [(pod, []) for pod in next(filter(None, firsts), waiting)]
        for pod, needed in ready:
            depth[pod.uid] = max((depth[uid] + 1 for uid in needed), default=0)
            order.update((uid, depth[uid]) for uid in needed)
            for company in companies.values():
                company.arrive(pod)
        waiting = [pod for pod in waiting if pod.uid not in depth]
    return order


def _planned_node(cluster: Cluster, pod: Pod) -> str:
    holds = (hold for hold in cluster.holds.of_pod.get(pod.uid, ()) if hold.firm)
    return next((hold.pods[pod.uid][1] for hold in holds), pod.node)


class _Company:
    """Where the matches of one set of terms are, as a plan's members arrive."""

    def __init__(
        self,
        cluster: Cluster,
        census: Census,
        terms: Terms,
        pods: Sequence[Pod],
        nodes: dict[str, str],
    ) -> None:
        self._cluster, self._terms, self._nodes = cluster, terms, nodes
        self._matching = {pod.uid: pod for pod in pods if matches(cluster, terms, pod)}
        rows = staying(cluster, census.rows(terms)).tolist()
        taken = {cluster.running.pod(row).node for row in rows}
        self._running = {d for node in taken for d in self._domains(node) if d[1] is not None}
        self._arrived: dict[_Domain, list[str]] = {}
        # If all matches go to one place, whichever comes first lets the others in.
        places = {self._domains(nodes[uid]) for uid in self._matching}
        known = all(nodes[uid] or p.needs.affinity == terms for uid, p in self._matching.items())
        self._any_order = not self._running and len(places) == 1 and known

    def needed_by(self, pod: Pod) -> list[str] | None:
        """The members that let this one in, or None if they have yet to arrive."""
        if self._any_order and pod.uid in self._matching:
            return []
        needed: list[str] = []
        for domain in self._domains(self._nodes[pod.uid]):
            if domain not in self._running:
                if domain not in self._arrived:
                    return None
                arrived = self._arrived[domain]
                needed += arrived if domain[1] is None else arrived[:1]
        return needed

    def firsts(self, waiting: list[Pod]) -> list[Pod]:
        """The members that may need nobody: a match runs, or they match their own terms."""
        own = [pod for pod in waiting if pod.needs.affinity == self._terms]
        if self._running:
            return [pod for pod in own if not self._nodes[pod.uid]]
        own = [pod for pod in own if pod.uid in self._matching]
        if self._arrived or not own:
            return []
        place = self._domains(self._nodes[own[0].uid])
        return [pod for pod in own if self._domains(self._nodes[pod.uid]) == place]

    def arrive(self, pod: Pod) -> None:
        if pod.uid in self._matching:
            for domain in self._domains(self._nodes[pod.uid]):
                self._arrived.setdefault(domain, []).append(pod.uid)

    def _domains(self, name: str) -> tuple[_Domain, ...]:
        node = self._cluster.nodes.by_name.get(name)
        return tuple(
            (term.key, node.labels.get(term.key) if node else None) for term in self._terms
        )

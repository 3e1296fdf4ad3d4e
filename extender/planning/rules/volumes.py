"""Persistent volumes: a bound one confines its pod to the nodes that can reach it."""

from typing import NamedTuple

import numpy as np

from extender.cluster.nodes import Nodes
from extender.cluster.state import Cluster
from extender.objects.needs import NodeTerm
from extender.objects.others import Volume, VolumeClaim
from extender.objects.pod import Pod
from extender.planning.causes.why import Why
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.draft import Draft
from extender.planning.room.ledger import Room
from extender.planning.rules.census import Signature
from solver.problem import Mask


class _Storage(NamedTuple):
    reaches: dict[tuple[NodeTerm, ...], str]  # each node affinity, with a claim that has it
    missing: list[str]  # as messages
    unseen: set[str]


def signature(attempt: Attempt, room: Room) -> Signature | None:
    if not any(pod.volumes for pod in attempt.tree.pending()):
        return None

    def sign(pod: Pod) -> tuple[frozenset[object], bool, frozenset[str]]:
        storage = _storage(attempt.cluster, pod)
        return frozenset(storage.reaches), bool(storage.missing), frozenset(storage.unseen)

    return sign


def apply(draft: Draft) -> None:
    cluster = draft.attempt.cluster
    missing: list[str] = []
    confined: list[tuple[int, str]] = []
    for index, shape in enumerate(draft.shapes):
        storage = _storage(cluster, shape.pod)
        if storage.missing:
            shape.eligible = np.zeros_like(shape.eligible)
            missing += storage.missing
        for terms, claim in storage.reaches.items():
            eligible = shape.eligible & reached(cluster.nodes, terms)
            if (left := int(eligible.sum())) < shape.eligible.sum():
                confined.append((left, claim))
            shape.eligible = eligible
        if storage.unseen:
            draft.unseen.setdefault(index, []).extend(sorted(storage.unseen))
    # A gang may have a volume for each member, so one note stands for all.
    if missing:
        draft.notes.append(Why.RULE(text=missing[0]))
    elif confined:
        left, claim = min(confined)
        draft.notes.append(
            Why.RULE(
                text=f"the volume of PersistentVolumeClaim {claim} reaches {left} "
                "of its pod's nodes"
            )
        )


def reach_of(cluster: Cluster, pod: Pod) -> frozenset[tuple[NodeTerm, ...]] | None:
    """The node affinities of its volumes. None if they do not tell where it can run."""
    storage = _storage(cluster, pod)
    return None if storage.missing or storage.unseen else frozenset(storage.reaches)


def _storage(cluster: Cluster, pod: Pod) -> _Storage:
    storage = _Storage({}, [], set())
    for name in pod.volumes:
        claim = cluster.table(VolumeClaim).get((pod.namespace, name))
        if claim is None:
            storage.missing.append(f"PersistentVolumeClaim {name} does not exist")
            continue
        if claim.single_pod:
            storage.unseen.add("a ReadWriteOncePod claim")
        if not claim.volume:
            storage.unseen.add("an unbound PersistentVolumeClaim")
        elif (volume := cluster.table(Volume).get(("", claim.volume))) is None:
            storage.missing.append(f"PersistentVolume {claim.volume} of {name} does not exist")
        elif volume.nodes is not None:
            storage.reaches.setdefault(volume.nodes, name)
    return storage


def reached(nodes: Nodes, terms: tuple[NodeTerm, ...]) -> Mask:
    """kube-scheduler matches a volume against labels alone, so `matchFields` always holds."""
    if any(term.fields.requirements and not term.labels.requirements for term in terms):
        return nodes.reached(None)
    return nodes.reached(tuple(NodeTerm(labels=term.labels) for term in terms))

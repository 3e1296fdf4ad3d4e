"""Which pods a rule is about: pending members, running pods, and pods that are promised a node."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from extender.cluster.running import NAMESPACE, NODE, STATE, State
from extender.cluster.state import Cluster
from extender.objects.indexes import SelectorIndex
from extender.objects.needs import Needs, PodTerm
from extender.objects.others import Namespace
from extender.objects.pod import Pod
from extender.objects.selectors import Requirement, Selector
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.draft import Draft
from extender.planning.room.ledger import Room
from solver.problem import Ints, Mask, Matches

Signature: TypeAlias = Callable[[Pod], Hashable]
Terms: TypeAlias = tuple[PodTerm, ...]  # a pod must match them all


def alike(_: Pod) -> None:
    """The signature of a family that reads nothing but `Needs`."""


def asking(attempt: Attempt, asks: Callable[[Needs], object]) -> list[Pod]:
    """One pending member for each distinct `Needs` of which `asks` holds."""
    return list({id(pod.needs): pod for pod in attempt.tree.pending() if asks(pod.needs)}.values())


def covers(cluster: Cluster, term: PodTerm, namespace: str) -> bool:
    if namespace in term.namespaces:
        return True
    if term.namespace_selector is None:
        return False
    known = cluster.table(Namespace).get(("", namespace))
    labels = known.labels if known else {"kubernetes.io/metadata.name": namespace}
    return term.namespace_selector.matches(labels)


def matches(cluster: Cluster, terms: Terms, pod: Pod) -> bool:
    return all(
        term.selector is not None
        and term.selector.matches(pod.labels)
        and covers(cluster, term, pod.namespace)
        for term in terms
    )


def by_match(cluster: Cluster, tests: Collection[Terms]) -> Signature:
    """Tells members apart by which of `tests` they match, and by no other label."""
    selectors = [term.selector for terms in tests for term in terms if term.selector]
    keys = {requirement.key for selector in selectors for requirement in selector.requirements}
    known: dict[Hashable, frozenset[int]] = {}
    listed, index = list(tests), SelectorIndex[int]()
    for number, terms in enumerate(listed):
        index.add(number, _first(terms))

    def signature(pod: Pod) -> frozenset[int]:
        seen = (pod.namespace, *map(pod.labels.get, keys))
        if seen not in known:
            near = index.candidates(pod.labels)
            known[seen] = frozenset(n for n in near if matches(cluster, listed[n], pod))
        return known[seen]

    return signature


def as_rows(rows: Iterable[int]) -> Ints:
    return np.array(sorted(rows), dtype=np.int64)


def staying(cluster: Cluster, rows: Ints) -> Ints:
    """Those of `rows` that are neither terminating nor victims of a plan."""
    running = cluster.running
    terminating = np.isin(rows, [running.rows[uid] for uid in cluster.terminating])
    return np.compress((running.table[rows, STATE] != State.LEAVING) & ~terminating, rows)


def present(draft: Draft, rows: Ints) -> Ints:
    """Those of `rows` that are in the way: under `Room.SOON`, a leaving pod no longer is."""
    if draft.room is Room.NOW:
        return rows
    return np.compress(draft.attempt.cluster.running.table[rows, STATE] != State.LEAVING, rows)


def per_node(cluster: Cluster, rows: Ints, promised: Iterable[str] = ()) -> Ints:
    """Counts running pods, and one more pod for each node name in `promised`."""
    counts = np.bincount(cluster.running.table[rows, NODE], minlength=len(cluster.nodes))
    for node in promised:
        counts[cluster.nodes.numbers[node]] += 1
    return counts


def gather(
    draft: Draft, shapes: Sequence[int], rows: Ints, promised: Iterable[str] = ()
) -> Matches:
    """These pods as the solver takes them. A promised pod cannot be evicted."""
    position = draft.position[rows]
    fixed = per_node(draft.attempt.cluster, rows[position < 0], promised)
    return Matches(tuple(shapes), position[position >= 0], fixed)


def matching_shapes(draft: Draft, terms: Terms) -> list[int]:
    cluster = draft.attempt.cluster
    near = draft.shapes_by_label.candidates(_first(terms))
    return [index for index in near if matches(cluster, terms, draft.shapes[index].pod)]


def matching_promised(draft: Draft, terms: Terms) -> list[str]:
    """The node of each promised pod that matches."""
    near = map(draft.promised.__getitem__, draft.promised_by_label.candidates(_first(terms)))
    return [node for pod, node in near if matches(draft.attempt.cluster, terms, pod)]


def _first(terms: Terms) -> Selector | None:
    return terms[0].selector if terms else Selector()


class Census:
    """Finds running pods by label. Valid only while the cluster does not change.

    It reads each label once, and only in the namespaces that a term covers, so that many terms
    cost little more than one.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._rows: dict[tuple[int, ...], Ints] = {}
        self._columns: dict[Hashable, tuple[Ints, dict[str | None, int]]] = {}

    def rows(self, terms: Terms) -> Ints:
        """The rows of the running table that match, whatever their state."""
        cluster, running = self._cluster, self._cluster.running
        scope = tuple(
            number
            for name, number in running.namespaces.numbers.items()
            if all(covers(cluster, term, name) for term in terms)
        )
        if scope not in self._rows:
            table = running.table[: len(running.pods)]
            used = table[:, STATE] != State.UNUSED
            self._rows[scope] = np.flatnonzero(used & np.isin(table[:, NAMESPACE], scope))
        rows = self._rows[scope]
        chosen = np.ones(len(rows), dtype=np.bool_)
        for term in terms:
            if term.selector is None:
                return rows[:0]
            for requirement in term.selector.requirements:
                chosen &= self._meeting(scope, requirement)
        return rows[chosen]

    def _meeting(self, scope: tuple[int, ...], requirement: Requirement) -> Mask:
        key, pod = requirement.key, self._cluster.running.pod
        if (scope, key) not in self._columns:
            codes: dict[str | None, int] = {}
            values = [pod(row).labels.get(key) for row in self._rows[scope].tolist()]
            numbers = [codes.setdefault(value, len(codes)) for value in values]
            self._columns[scope, key] = np.array(numbers, dtype=np.int64), codes
        column, codes = self._columns[scope, key]
        if requirement.operator == "In":
            return np.isin(column, [codes[value] for value in requirement.values if value in codes])
        meets = [requirement.matches({} if value is None else {key: value}) for value in codes]
        return np.array(meets, dtype=np.bool_)[column]

"""Required pod anti-affinity: the members' own, and that of other pods against them."""

from extender.objects.indexes import SelectorIndex
from extender.objects.needs import PodTerm
from extender.objects.pod import Pod
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.draft import Draft
from extender.planning.room.ledger import Room
from extender.planning.rules.census import (
    Census,
    Signature,
    as_rows,
    asking,
    by_match,
    covers,
    gather,
    matches,
    matching_promised,
    matching_shapes,
    present,
)
from solver.problem import Matches, Repulsion


def signature(attempt: Attempt, room: Room) -> Signature | None:
    owners = asking(attempt, lambda needs: needs.anti_affinity)
    terms = {term for pod in owners for term in pod.needs.anti_affinity}
    nominated = [(pod, pod.nominated) for pod in attempt.nominees()]
    promised = attempt.promised(room) if attempt.cluster.holds.repelling else nominated
    terms.update(_against(attempt, promised))
    return by_match(attempt.cluster, [(term,) for term in terms]) if terms else None


def apply(draft: Draft) -> None:
    _add_own(draft)
    _add_others(draft)


def _add_own(draft: Draft) -> None:
    """Among members one direction is enough, as the rule is about where they all end."""
    cluster = draft.attempt.cluster
    census = Census(cluster)
    found: dict[PodTerm, Matches] = {}
    for index, shape in enumerate(draft.shapes):
        for term in dict.fromkeys(shape.pod.needs.anti_affinity):
            if term not in found:
                terms = (term,)
                rows = present(draft, census.rows(terms))
                promised = matching_promised(draft, terms)
                found[term] = gather(draft, matching_shapes(draft, terms), rows, promised)
            others = found[term]
            if others.shapes or len(others.candidates) or others.fixed.any():
                topology = cluster.nodes.topology(term.key)
                label = f"pod anti-affinity on {term.key}"
                draft.rules.append(Repulsion(index, topology, others, label))


def _add_others(draft: Draft) -> None:
    cluster = draft.attempt.cluster
    against = SelectorIndex[PodTerm]()
    for term in _against(draft.attempt, draft.promised):
        against.add(term, term.selector)
    for index, shape in enumerate(draft.shapes):
        by_key: dict[str, set[PodTerm]] = {}
        for term in against.candidates(shape.pod.labels):
            if matches(cluster, (term,), shape.pod):
                by_key.setdefault(term.key, set()).add(term)
        for key, terms in sorted(by_key.items()):
            rows = {row for term in terms for row in cluster.running.repelling.get(term, ())}
            promised = [
                node for pod, node in draft.promised if terms.intersection(pod.needs.anti_affinity)
            ]
            others = gather(draft, (), present(draft, as_rows(rows)), promised)
            if len(others.candidates) or others.fixed.any():
                label = f"other pods' anti-affinity on {key}"
                draft.rules.append(Repulsion(index, cluster.nodes.topology(key), others, label))


def _against(attempt: Attempt, promised: list[tuple[Pod, str]]) -> list[PodTerm]:
    """Other pods' terms that may match a member. Most fail on the namespace or on one label."""
    cluster = attempt.cluster
    terms = [
        term
        for term in (
            *cluster.running.repelling,
            *{term for pod, _ in promised for term in pod.needs.anti_affinity},
        )
        if covers(cluster, term, attempt.tree.root.namespace)
    ]
    if not terms:
        return []
    labels = {label for pod in attempt.tree.pending() for label in pod.labels.items()}
    return [
        term
        for term in terms
        if term.selector is not None
        and all(
            any((requirement.key, value) in labels for value in requirement.values)
            for requirement in term.selector.requirements
            if requirement.operator == "In"
        )
    ]

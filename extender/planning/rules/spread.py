"""Topology spread constraints with `whenUnsatisfiable: DoNotSchedule`."""

from extender.objects.needs import PodTerm, SpreadTerm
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
    matching_promised,
    matching_shapes,
    staying,
)
from solver.problem import Matches, Spread


def signature(attempt: Attempt, room: Room) -> Signature | None:
    owners = asking(attempt, lambda needs: needs.spread)
    tests = {_counting(pod, term) for pod in owners for term in pod.needs.spread}
    return by_match(attempt.cluster, tests) if tests else None


def apply(draft: Draft) -> None:
    nodes, census = draft.attempt.cluster.nodes, Census(draft.attempt.cluster)
    found: dict[Terms, list[Matches]] = {}
    for index, shape in enumerate(draft.shapes):
        needs = shape.pod.needs
        labelled = nodes.where("exists", lambda node: True)
        for term in needs.spread:
            has_label = nodes.topology(term.key).domain >= 0
            if not (shape.eligible & has_label).any() and shape.eligible.any():
                draft.notes.append(
                    Why.RULE(text=f"no matching node has {term.key}, which topology spread needs")
                )
            shape.eligible = shape.eligible & has_label
            labelled = labelled & has_label
        for term in needs.spread:
            counted = labelled
            if term.honour_affinity:
                counted = counted & nodes.selected(needs.nodes)
            if term.honour_taints:
                counted = counted & nodes.tolerated(needs.nodes)
            if (terms := _counting(shape.pod, term)) not in found:
                found[terms] = _counts(draft, census, terms)
            topology, label = nodes.topology(term.key), f"topology spread on {term.key}"
            draft.rules += [
                Spread(index, topology, counted, others, term.max_skew, term.min_domains, label)
                for others in found[terms]
            ]


def _counting(pod: Pod, term: SpreadTerm) -> Terms:
    """What the constraint counts. To kube-scheduler an empty selector counts nothing."""
    selector = term.selector if term.selector and term.selector.requirements else None
    return (PodTerm("", selector, frozenset({pod.namespace})),)


def _counts(draft: Draft, census: Census, terms: Terms) -> list[Matches]:
    """Promised pods may come or not, so the skew must hold both with and without them."""
    shapes, promised = matching_shapes(draft, terms), matching_promised(draft, terms)
    rows = staying(draft.attempt.cluster, census.rows(terms))
    counts = [gather(draft, shapes, rows)] if shapes or len(rows) else []
    return [*counts, gather(draft, shapes, rows, promised)] if promised else counts

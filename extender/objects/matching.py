"""Whether a pod's rules admit a node, as kube-scheduler's filters decide it."""

import re

from extender.objects.needs import NodeRules, NodeTerm, Toleration
from extender.objects.node import Node, Taint
from extender.objects.selectors import int64

# Tolerations compare only numbers without a plus sign or leading zeros.
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]*")


def selects(rules: NodeRules, node: Node) -> bool:
    """The node selector and the required node affinity both hold."""
    return rules.selector.matches(node.labels) and reaches(rules.required, node)


def tolerates(rules: NodeRules, node: Node, soft: bool = False) -> bool:
    """Every taint that filters is tolerated; with `soft`, every other one."""
    taints = node.soft_taints if soft else node.taints
    return all(any(_covers(each, taint) for each in rules.tolerations) for taint in taints)


def preference(rules: NodeRules, node: Node) -> int:
    """The summed weights of the preferred terms that the node matches."""
    return sum(weight for weight, term in rules.preferred if _matches(term, node))


def reaches(terms: tuple[NodeTerm, ...] | None, node: Node) -> bool:
    """Any one term matches. `None` reaches every node, and no terms reach none."""
    return terms is None or any(_matches(term, node) for term in terms)


def _matches(term: NodeTerm, node: Node) -> bool:
    if not term.fields.requirements:
        return bool(term.labels.requirements) and term.labels.matches(node.labels)
    return term.fields.matches({"metadata.name": node.name}) and term.labels.matches(node.labels)


def _covers(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    if toleration.operator == "Exists":
        return True
    if toleration.operator in ("", "Equal"):
        return toleration.value == taint.value
    have, bound = _integer(taint.value), _integer(toleration.value)
    if have is None or bound is None:
        return False
    return {"Gt": have > bound, "Lt": have < bound}.get(toleration.operator, False)


def _integer(text: str) -> int | None:
    return int64(text) if _PLAIN_INTEGER.fullmatch(text) else None

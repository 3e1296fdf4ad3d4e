"""Label and node selectors, from JSON and from kubectl's `-l` syntax."""

import re
from collections.abc import Iterable
from typing import cast

from extender.objects.needs import NodeTerm
from extender.objects.selectors import Labels, Operator, Requirement, Selector, int64
from extender.translate.errors import BadInput, show
from extender.translate.fields import Fields

_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}")
_VALUE = re.compile(rf"(?:{_NAME})?")
_CLAUSE = re.compile(
    r"\s*+(?:!\s*+(?P<absent>[^\s,]++)|(?P<key>[^\s,!=<>()]++)\s*+"
    r"(?:(?P<sign>==|=|!=|<|>)\s*+(?P<value>[^\s,]*+)|(?P<word>in|notin)\s*+\((?P<set>[^()]*+)\))?)"
    r"\s*+(?P<end>,|\Z)"
)
_OPERATORS: dict[str, Operator] = {
    "": "Exists",
    "=": "In",
    "==": "In",
    "in": "In",
    "!=": "NotIn",
    "notin": "NotIn",
    ">": "Gt",
    "<": "Lt",
}


def is_label_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


def parse_selector(text: str) -> Selector:
    """Reads `pool=gpu,zone in (a,b),!spot`. Empty text selects everything. Raises `BadInput`."""
    requirements = []
    position, more = 0, bool(text.strip())
    while more:
        found = _CLAUSE.match(text, position)
        if not found:
            raise BadInput(
                "selector",
                f"cannot read {show(text)} from character {position + 1}; "
                "write it like pool=gpu,zone in (a,b),!spot",
            )
        requirements.append(_clause(found))
        position, more = found.end(), bool(found["end"])
    return selector_of(requirements)


def _clause(found: re.Match[str]) -> Requirement:
    key = found["absent"] or found["key"]
    if not is_label_key(key):
        raise BadInput("selector", f"{show(key)} is not a label key")
    if found["absent"]:
        return Requirement(key, "DoesNotExist")
    operator = _OPERATORS[found["sign"] or found["word"] or ""]
    if operator == "Exists":
        return Requirement(key, operator)
    values = [found["value"]] if found["sign"] else [v.strip() for v in found["set"].split(",")]
    for value in values:
        if not _VALUE.fullmatch(value):
            raise BadInput("selector", f"{show(value)} is not a label value")
        if operator in ("Gt", "Lt") and int64(value) is None:
            raise BadInput("selector", f"{show(value)} is not a whole number")
    return Requirement(key, operator, frozenset(values))


def selector_of(requirements: Iterable[Requirement]) -> Selector:
    """In a fixed order and without repeats, so that equal selectors compare equal."""
    return Selector(
        tuple(sorted(set(requirements), key=lambda r: (r.key, r.operator, sorted(r.values))))
    )


def equalities(labels: Labels) -> list[Requirement]:
    return [Requirement(key, "In", frozenset({value})) for key, value in labels.items()]


def label_selector(parent: Fields, key: str) -> Selector | None:
    """A `LabelSelector`; None for a null one, which matches nothing."""
    if not parent.has(key):
        return None
    fields = parent.child(key)
    expressions = _requirements(fields, "matchExpressions", _SET_OPERATORS)
    if expressions is None:
        return None
    return selector_of([*equalities(fields.labels("matchLabels")), *expressions])


def node_terms(parent: Fields, key: str) -> tuple[NodeTerm, ...] | None:
    """A `NodeSelector`, without the terms that match nothing; None if there is none."""
    if not parent.has(key):
        return None
    terms = map(node_term, parent.child(key).children("nodeSelectorTerms"))
    return tuple(term for term in terms if term)


def node_term(fields: Fields) -> NodeTerm | None:
    """None for a term that matches nothing: an empty one, or one the scheduler cannot parse."""
    labels = _requirements(fields, "matchExpressions", (*_SET_OPERATORS, "Gt", "Lt"))
    names = _requirements(fields, "matchFields", ("In", "NotIn"))
    if labels is None or names is None or not (labels or names):
        return None
    if not all(_VALUE.fullmatch(value) for r in labels for value in r.values):
        return None
    if any(r.key != "metadata.name" or len(r.values) != 1 for r in names):
        fields.fail("matchFields", "takes the key metadata.name and one value")
        return None
    return NodeTerm(selector_of(labels), selector_of(names))


def _requirements(parent: Fields, key: str, operators: tuple[str, ...]) -> list[Requirement] | None:
    """None if any is malformed."""
    found = []
    for item in parent.children(key):
        label, values = item.required("key"), item.texts("values")
        operator = item.required("operator") and item.choice("operator", operators)
        if not label or not operator:
            return None
        if operator in ("Gt", "Lt"):
            wanted, fits = "one value", len(values) == 1
        elif operator in ("In", "NotIn"):
            wanted, fits = "at least one value", bool(values)
        else:
            wanted, fits = "no values", not values
        if not fits:
            item.fail("values", f"{operator} takes {wanted}")
            return None
        found.append(Requirement(label, cast(Operator, operator), frozenset(values)))
    return found

"""The shapes of the native groups, gangsat's own, and Workloads."""

from typing import Any

from extender.files.schemas.common import texts, top
from extender.files.schemas.pods import CLAIMS, PRIORITY
from extender.files.shapes import (
    EMPTY,
    Object,
    Shape,
    anything,
    integer,
    list_of,
    text,
)
from extender.translate.errors import BadInput

MODE = Object({"all": EMPTY, "single": EMPTY}, form="{all: {}} or {single: {}}", closed=True)
_CONSTRAINTS = Object(
    {"topology": list_of(Object({"key": text}, form="{key: LABEL}", closed=True))},
    form="{topology: [{key: LABEL}]}",
)


def policy(count: str, mode: Shape = MODE) -> dict[str, Shape]:
    gang = Object({count: integer}, form=f"{{{count}: N}}")
    return {
        "schedulingPolicy": Object(
            {"gang": gang, "basic": EMPTY}, form=f"{{gang: {{{count}: N}}}} or {{basic: {{}}}}"
        ),
        "schedulingConstraints": _CONSTRAINTS,
        "disruptionMode": mode,
    }


def group_hints(count: str, spec: str = "spec") -> dict[str, str]:
    minimums = "minCount minGroupCount minMember minMembers minAvailable minSize gang policy"
    return {
        **dict.fromkeys(minimums.split(), f"{spec}.schedulingPolicy: {{gang: {{{count}: N}}}}"),
        **dict.fromkeys(
            ("topology", "topologyKey", "topologyConstraints", "constraints"),
            f"{spec}.schedulingConstraints: {_CONSTRAINTS.form}",
        ),
        "preferredTopology": "the annotation gangsat.io/preferred-topology",
    }


def _group(count: str, fields: dict[str, Shape], hints: dict[str, str]) -> Object:
    spec = Object({**policy(count), **PRIORITY, **fields})
    hints = {
        **group_hints(count),
        **dict.fromkeys(
            ("parent", "parentRef", "parentName", "parentGroup", "children", "podGroups"),
            "spec.parentCompositePodGroupName, in the child",
        ),
        **dict.fromkeys(("podGroupTemplates", "compositePodGroupTemplates"), "a Workload's spec"),
        **hints,
    }
    return top("group", {"spec": spec}, "status", hints)


_LINKS: dict[str, Shape] = {
    "parentCompositePodGroupName": text,
    "workloadRef": Object(texts("workloadName templateName")),
}
GROUP = _group("minCount", {**_LINKS, "resourceClaims": CLAIMS}, {})
COMPOSITE = _group("minGroupCount", _LINKS, {"resourceClaims": "the spec of a PodGroup"})


def old_mode(value: Any, _: Object) -> str:
    if value not in ("Pod", "PodGroup"):
        raise BadInput("", "must be the word Pod or PodGroup in v1alpha2")
    return str(value)


OLD_GROUP = _group(
    "minCount",
    {"disruptionMode": old_mode, "resourceClaims": CLAIMS, "podGroupTemplateRef": anything},
    {"parentCompositePodGroupName": "a PodGroup of v1beta1 or v1alpha3"},
)


def workload(mode: Shape) -> Object:
    leaf = Object({"name": text, **policy("minCount", mode), **PRIORITY, "resourceClaims": CLAIMS})
    composite = Object({"name": text, **policy("minGroupCount"), **PRIORITY})
    lists: dict[str, Shape] = {
        "podGroupTemplates": list_of(leaf),
        "compositePodGroupTemplates": list_of(composite),
    }
    composite.fields.update(lists)
    hints = {
        **group_hints("minCount", "podGroupTemplates[]"),
        "minGroupCount": "a composite template's schedulingPolicy: {gang: {minGroupCount: N}}",
        "podGroups": "spec.podGroupTemplates",
    }
    return top("group", {"spec": Object(lists, "controllerRef")}, "status", hints)

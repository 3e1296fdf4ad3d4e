"""Parts that the shapes of many kinds share."""

import re
from functools import partial

from extender.files.shapes import (
    Object,
    Shape,
    flag,
    integer,
    list_of,
    map_of,
    object_name,
    quantity,
    text,
)
from extender.translate.errors import closest
from extender.translate.marks import problem

_BUILT_IN = ("cpu", "memory", "ephemeral-storage", "pods", "storage")
_RESOURCE = re.compile(r"(hugepages-|attachable-volumes-|[a-z0-9.-]+/)[-A-Za-z0-9_.]+")


def _resource_name(name: str) -> str:
    if name in _BUILT_IN or _RESOURCE.fullmatch(name):
        return ""
    if near := closest(name, _BUILT_IN, 0.67):
        return f"not a resource name; did you mean {near}?"
    return "not a resource name; use cpu, memory or a name with a domain, such as nvidia.com/gpu"


def texts(names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), text)


def integers(names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), integer)


def metadata(holder: str) -> Object:
    return Object(
        {
            **dict.fromkeys(("name", "generateName", "namespace"), object_name),
            **texts("uid creationTimestamp deletionTimestamp"),
            "labels": map_of(text, partial(problem, f"{holder} labels")),
            "annotations": map_of(text, partial(problem, f"{holder} annotations")),
            "ownerReferences": list_of(
                Object({"controller": flag, **texts("kind name uid")}, "apiVersion")
            ),
        },
        "selfLink resourceVersion generation deletionGracePeriodSeconds finalizers managedFields",
    )


def top(
    holder: str, fields: dict[str, Shape], others: str = "", hints: dict[str, str] | None = None
) -> Object:
    return Object(
        {"metadata": metadata(holder), **fields}, f"apiVersion kind {others}", hints=hints
    )


# Selectors

TEXTS = list_of(text)
AMOUNTS = map_of(quantity, _resource_name)
_EXPRESSIONS = list_of(
    Object(
        {**texts("key operator"), "values": TEXTS},
        form="{key: KEY, operator: In, values: [VALUE]}",
        closed=True,
    )
)
SELECTOR = Object(
    {"matchLabels": map_of(text), "matchExpressions": _EXPRESSIONS},
    form="{matchLabels: {KEY: VALUE}}",
    closed=True,
)
NODE_TERM = Object(
    {"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS},
    form="{matchExpressions: [{key: KEY, operator: In, values: [VALUE]}]}",
    closed=True,
)
NODE_SELECTOR = Object(
    {"nodeSelectorTerms": list_of(NODE_TERM)},
    form="{nodeSelectorTerms: [{matchExpressions: [...]}]}",
    closed=True,
)

"""Catches gangsat's labels and annotations when they are misspelt or in the wrong place."""

from functools import lru_cache
from typing import NamedTuple

from extender.objects import names
from extender.objects.group import Ref
from extender.objects.kind import Json
from extender.objects.others import UnknownKeys
from extender.translate import wishes
from extender.translate.errors import closest
from extender.translate.fields import Fields, named

_JOB = "the annotations of a Job, JobSet or LeaderWorkerSet itself"
_GROUP = "the annotations of a group or of a job itself"
_FOREIGN = "the annotations of a job itself, or of a coscheduling or Volcano PodGroup"

# Each name, the holders that it is read from, and those in words.
_HOMES = {
    names.GROUP_LABEL: ({"pod labels"}, "a pod's labels"),
    names.SWAP_ANNOTATION: ({"pod annotations"}, "a pod's annotations"),
    names.SANDBOX_RUNTIME_ANNOTATION: ({"pod annotations"}, "a pod's annotations"),
    names.SWAP_BEHAVIOR_LABEL: ({"node labels"}, "a node's labels"),
    names.GANG_ANNOTATION: ({"job annotations"}, _JOB),
    names.MIN_COUNT_ANNOTATION: ({"job annotations"}, _JOB),
    names.TOPOLOGY_ANNOTATION: ({"job annotations", "foreign annotations"}, _FOREIGN),
    names.DISRUPTION_ANNOTATION: ({"job annotations", "foreign annotations"}, _FOREIGN),
    names.MAX_RUNTIME_ANNOTATION: (
        {"job annotations", "foreign annotations", "group annotations", "pod annotations"},
        "the annotations of a job, a group or a pod",
    ),
    **dict.fromkeys(
        (names.PREFERRED_TOPOLOGY, names.ON_DISRUPTION_ANNOTATION),
        ({"job annotations", "foreign annotations", "group annotations"}, _GROUP),
    ),
    **dict.fromkeys(
        (names.CHECKPOINT_INTERVAL, names.CHECKPOINTED_AT, *wishes.KEYS),
        (
            {"pod annotations", "job annotations", "foreign annotations", "group annotations"},
            "the annotations of a pod, a group or a job",
        ),
    ),
    **dict.fromkeys(
        (
            names.SIZES_ANNOTATION,
            names.PARALLELISM_ANNOTATION,
            names.CONTAINER_ANNOTATION,
            names.PREEMPT_ANNOTATION,
        ),
        ({"job annotations"}, "the annotations of a Job itself"),
    ),
}
# Without one of these, pods that were meant to start together start apart.
_MAKE_A_GANG = (names.GROUP_LABEL, names.GANG_ANNOTATION, names.SIZES_ANNOTATION)
_PREFIX = "gangsat.io/"
KNOWN = {
    value.removeprefix(_PREFIX)
    for value in vars(names).values()
    if isinstance(value, str) and value.startswith(_PREFIX)
}


class Misplaced(NamedTuple):
    note: str  # names the field
    meant: str


def misplaced(meta: Fields, holder: str) -> list[Misplaced]:
    """In the `metadata` of a "pod", "job", "group", "foreign" group or "node"."""
    return [
        Misplaced(f"{meta.path}{part}.{key[:320]}: {wrong}", _meant(key))
        for part in ("labels", "annotations")
        for key in meta.mapping(part)
        if type(key) is str and (wrong := problem(f"{holder} {part}", key[:320]))
    ]


def gang_mistake(found: list[Misplaced]) -> str:
    return next((each.note for each in found if each.meant in _MAKE_A_GANG), "")


@lru_cache(maxsize=8192)
def problem(holder: str, key: str) -> str:
    """What is wrong with a key in `holder`, such as "pod labels"."""
    if key in _HOMES:
        holders, home = _HOMES[key]
        # Tools copy a pod's labels to the objects around it, which does no harm.
        copied = key == names.GROUP_LABEL and holder in ("group labels", "foreign labels")
        return "" if holder in holders or copied else f"not read here; it belongs in {home}"
    return unknown(key)


@lru_cache(maxsize=8192)
def unknown(key: str) -> str:
    """What is wrong with a key that gangsat reads nowhere, if it was meant for gangsat."""
    domain, _, name = key.rpartition("/")
    if _meant(key) != key:
        return f"unknown name; did you mean {_meant(key)}?"
    if not f".{domain}/".endswith(f".{_PREFIX}") or name in KNOWN:
        return ""
    if "priority" in name.lower():
        return "unknown name; set priorityClassName in the pod's spec"
    return "unknown name; gangsat does not read it"


def read_unknown_keys(raw: Json) -> tuple[UnknownKeys, ...]:
    """For a kind whose reader does not look at them. What a controller makes has its maker's."""
    top, meta, name = named(raw)
    notes = tuple(
        f"metadata.{part}.{key[:320]}: {wrong}"
        for part in ("labels", "annotations")
        for key in meta.mapping(part)
        if type(key) is str and (wrong := unknown(key[:320]))
    )
    if not notes or any(each.get("controller") for each in meta.mappings("ownerReferences")):
        return ()
    where = meta.text("namespace"), name, meta.text("uid")
    return (UnknownKeys(Ref(top.text("apiVersion"), top.text("kind"), *where), notes),)


def _meant(key: str) -> str:
    domain, _, name = key.rpartition("/")
    if "gangsat" not in domain.lower() and not closest(domain, ["gangsat.io"], 0.85):
        return key
    near = closest(name, KNOWN, 0.75)
    return _PREFIX + near if near else key

"""Catches gangsat's labels and annotations when they are misspelt or in the wrong place."""

from collections.abc import Callable

from extender.files.shapes import closest
from extender.objects import names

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
    names.PREFERRED_TOPOLOGY: (
        {"job annotations", "foreign annotations", "group annotations"},
        _GROUP,
    ),
}
_PREFIX = "gangsat.io/"
_KNOWN = {
    value.removeprefix(_PREFIX)
    for value in vars(names).values()
    if isinstance(value, str) and value.startswith(_PREFIX)
}


def checker(holder: str) -> Callable[[str], str]:
    """Says what is wrong with a key in `holder`, such as "pod labels"."""

    def check(key: str) -> str:
        if key in _HOMES:
            holders, home = _HOMES[key]
            # Tools copy a pod's labels to the objects around it, which does no harm.
            copied = key == names.GROUP_LABEL and holder in ("group labels", "foreign labels")
            return "" if holder in holders or copied else f"not read here; it belongs in {home}"
        domain, _, name = key.rpartition("/")
        if "gangsat" not in domain.lower() and not closest(domain, ["gangsat.io"], 0.85):
            return ""
        near = closest(name, _KNOWN)
        return (
            f"unknown name; did you mean {_PREFIX}{near}?" if near and key != _PREFIX + near else ""
        )

    return check

"""Fills in what the API server and its controllers would add to a hand-written object."""

import math
import re
from collections.abc import Iterable, Mapping

from extender.objects.kind import Json
from extender.objects.others import PriorityClass, RuntimeClass, priority_class
from extender.objects.pod import Pod
from extender.translate.errors import BadInput, closest, show
from extender.translate.fields import part
from extender.translate.others import read_budget
from extender.translate.templates import add_defaults

DEFAULT_POD_SLOTS = "110"
SYSTEM_CLASSES = (
    PriorityClass("system-cluster-critical", 2_000_000_000),
    PriorityClass("system-node-critical", 2_000_001_000),
)
_COUNTERS = ("disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods")


def admit_pod(
    raw: Json, classes: Mapping[str, PriorityClass], runtimes: Mapping[str, RuntimeClass]
) -> None:
    spec = part(raw, "spec")
    if not spec.get("containers") and not spec.get("resources"):
        raise BadInput("spec.containers", "is required")
    if not spec.get("priorityClassName") and spec.get("priority") is None:
        if default := priority_class(classes.values(), ""):
            spec["priorityClassName"] = default.name
        else:
            spec["priority"] = 0
    admit_priority(spec, classes)
    add_defaults(raw, runtimes)
    status = part(raw, "status")
    phase = status["phase"] = status.get("phase") or (
        "Running" if spec.get("nodeName") else "Pending"
    )
    if phase not in ("Pending", "Running", "Succeeded", "Failed", "Unknown"):
        raise BadInput(
            "status.phase", f"must be Pending, Running, Succeeded or Failed, not {show(phase)}"
        )


def admit_priority(spec: Json, classes: Mapping[str, PriorityClass]) -> None:
    """A stated `priority` stands in for a class that is not among the input."""
    name, stated = spec.get("priorityClassName"), spec.get("priority")
    known = classes.get(name or "")
    if known is None:
        if name and stated is None:
            near = closest(name, classes, 0.7)
            advice = f"did you mean {near}?" if near else "add it to the input"
            problem = f"there is no PriorityClass {show(name)}; {advice}"
            raise BadInput("spec.priorityClassName", problem)
        return
    if stated not in (None, known.value):
        raise BadInput(
            "spec.priority", f"is {stated}, but the PriorityClass {show(name)} has {known.value}"
        )
    spec["priority"] = known.value
    if not known.may_preempt or not spec.get("preemptionPolicy"):
        spec["preemptionPolicy"] = "PreemptLowerPriority" if known.may_preempt else "Never"


def admit_node(raw: Json) -> None:
    """Adds what a kubelet would report."""
    meta, status = raw["metadata"], part(raw, "status")
    part(meta, "labels").setdefault("kubernetes.io/hostname", meta["name"])
    capacity, allocatable = part(status, "capacity"), part(status, "allocatable")
    if not allocatable:
        allocatable.update(capacity)
    allocatable.setdefault("pods", capacity.get("pods", DEFAULT_POD_SLOTS))
    for name, amount in allocatable.items():
        capacity.setdefault(name, amount)


def lacks_status(budget: Json) -> bool:
    """`kubectl create --dry-run` prints a status of zeros, which says nothing either."""
    status = budget.get("status") or {}
    blank = "observedGeneration" not in status and all(status.get(n) == 0 for n in _COUNTERS)
    return blank or status.get("disruptionsAllowed") is None


def admit_budget(raw: Json, pods: Iterable[Pod]) -> None:
    """Counts as the disruption controller does, taking every running pod as healthy."""
    spec, selector = part(raw, "spec"), read_budget(raw).selector
    if spec.get("minAvailable") is not None and spec.get("maxUnavailable") is not None:
        raise BadInput("spec", "takes minAvailable or maxUnavailable, not both")
    matched = [
        pod for pod in pods if selector and not pod.finished and selector.matches(pod.labels)
    ]
    healthy = sum(1 for pod in matched if pod.node and not pod.terminating)
    if spec.get("maxUnavailable") is not None:
        desired = max(0, len(matched) - _count(spec, "maxUnavailable", len(matched)))
    elif spec.get("minAvailable") is not None:
        desired = _count(spec, "minAvailable", len(matched))
    else:
        desired = healthy
    counters = (max(0, healthy - desired), healthy, desired, len(matched))
    part(raw, "status").update(zip(_COUNTERS, counters, strict=True))


def _count(spec: Json, key: str, total: int) -> int:
    found = re.fullmatch(r"([0-9]{1,9})(%?)", str(spec[key]).strip())
    if not found:
        raise BadInput(f"spec.{key}", f"must be a count or a percentage, not {show(spec[key])}")
    return math.ceil(int(found[1]) * total / 100) if found[2] else int(found[1])

"""A Node's JSON to its record."""

from extender.objects.kind import Json
from extender.objects.names import CORDONED_ANNOTATION, MAINTENANCE_ANNOTATION, SWAP_BEHAVIOR_LABEL
from extender.objects.node import CORDON, SHUTDOWN_TAINTS, SILENCE_TAINTS, Node, Taint
from extender.translate.fields import Fields, named
from extender.translate.needs import EFFECTS
from extender.translate.resources import amounts, resource_list
from extender.translate.sharing import share
from solver.problem import MAX_AMOUNT

_TERMINATION_TAINTS = (
    *SHUTDOWN_TAINTS,
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/asg-lifecycle-termination",
)
_NO_TIME = f"{MAINTENANCE_ANNOTATION} is ignored: it is no time such as 2026-01-31T12:00:00Z"
_REMOVAL_TAINTS = frozenset(
    {"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"}
)


def read_node(raw: Json) -> Node:
    """Raises `BadInput` only for a node without a name; any other fault is in `Node.error`."""
    top, meta, name = named(raw)
    spec, status = top.child("spec"), top.child("status")
    labels = meta.labels("labels")
    taints = [_taint(item) for item in spec.children("taints")]
    if spec.flag("unschedulable") and CORDON not in taints:
        taints.append(CORDON)
    swap = status.child("nodeInfo").child("swap").integer("capacity", 0, -(2**63), 2**63 - 1)
    annotations = Fields(meta.mapping("annotations"))  # its faults do not make the node unusable
    maintenance = annotations.time(MAINTENANCE_ANNOTATION)
    unread = annotations.has(MAINTENANCE_ANNOTATION) and not maintenance
    return Node(
        name=share(name),
        labels=labels,
        allocatable=amounts(resource_list(status, "allocatable")),
        taints=tuple(taint for taint in taints if taint.effect != "PreferNoSchedule"),
        soft_taints=tuple(taint for taint in taints if taint.effect == "PreferNoSchedule"),
        leaving=meta.has("deletionTimestamp") or any(t.key in _REMOVAL_TAINTS for t in taints),
        silent_since=_silent_since(spec, status),
        doomed=next((key for key in _TERMINATION_TAINTS if any(t.key == key for t in taints)), ""),
        maintenance=maintenance,
        drained=annotations.has(CORDONED_ANNOTATION),
        note=_NO_TIME if unread else "",
        memory=dict(amounts(resource_list(status, "capacity"))).get("memory", 0),
        swap=0 if labels.get(SWAP_BEHAVIOR_LABEL) == "NoSwap" else max(0, min(swap, MAX_AMOUNT)),
        features=frozenset(status.texts("declaredFeatures")),
        error=top.error,
    )


def _silent_since(spec: Fields, status: Fields) -> float:
    """Only a few nodes are tainted each minute, so the condition is the earlier sign."""
    times = [
        each.time("lastTransitionTime")
        for each in status.children("conditions")
        if each.text("type") == "Ready" and each.text("status") in ("False", "Unknown")
    ]
    times += [
        t.time("timeAdded") for t in spec.children("taints") if t.text("key") in SILENCE_TAINTS
    ]
    return min(filter(None, times), default=1.0) if times else 0.0


def _taint(item: Fields) -> Taint:
    item.required("effect")
    return Taint(
        share(item.required("key")),
        share(item.text("value")),
        share(item.choice("effect", EFFECTS, "NoSchedule")),
    )

"""Kueue's Workload, and the marks that it reads and writes on pods and jobs."""

import math

from extender.objects.admission import Admission
from extender.objects.kind import Json
from extender.objects.resources import accelerators_in
from extender.objects.selectors import Labels
from extender.translate.fields import Fields, named
from extender.translate.resources import amounts, limited, peak, requested

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
GROUP = "kueue.x-k8s.io/pod-group-name"
GROUP_SIZE = "kueue.x-k8s.io/pod-group-total-count"
FAST_ADMISSION = "kueue.x-k8s.io/pod-group-fast-admission"
TOPOLOGIES = ("kueue.x-k8s.io/podset-required-topology", "kueue.x-k8s.io/podset-preferred-topology")
WORKLOAD = "kueue.x-k8s.io/workload"
_ADMISSION_GATE = "kueue.x-k8s.io/admission"
_POD_LABELS = frozenset(
    f"kueue.x-k8s.io/{name}" for name in ("managed", "podset", "cluster-queue-name")
)


def read_workload(raw: Json) -> tuple[Admission, ...]:
    """Nothing for one that waits or has finished. One that has no owner goes by its own name."""
    top, meta, name = named(raw)
    conditions = top.child("status").children("conditions")
    true = {each.text("type") for each in conditions if each.text("status") == "True"}
    if "Admitted" not in true or "Finished" in true:
        return ()
    owners = frozenset(
        each.text("uid") or f"{each.text('kind')}/{each.text('name')}"
        for each in meta.children("ownerReferences")
    )
    sets = [
        (each.integer("count", 1, 0), _accelerators(each.child("template").child("spec")))
        for each in top.child("spec").children("podSets")
    ]
    top.check()
    admission = Admission(
        meta.text("namespace", "default"),
        owners or frozenset({f"Workload/{name}"}),
        pods=sum(count for count, _ in sets) if sets else math.inf,
        accelerators=sum(count * each for count, each in sets) if sets else math.inf,
    )
    return (admission,)


def _accelerators(spec: Fields) -> float:
    if not spec.has("containers"):
        return 2.0**63
    return accelerators_in(amounts(peak(spec, lambda each: limited(each) | requested(each))))


def marked(labels: Labels, annotations: Json, gates: list[Json]) -> bool:
    """The pod bears a mark that Kueue writes, and is not waiting for quota."""
    if WORKLOAD not in annotations and _POD_LABELS.isdisjoint(labels):
        return False
    return all(gate.get("name") != _ADMISSION_GATE for gate in gates)


def group_name(labels: Labels, annotations: Fields) -> str:
    """A group of plain pods. One that Kueue admits before all its pods exist is no gang."""
    if GROUP_SIZE not in annotations.raw or annotations.text(FAST_ADMISSION) == "true":
        return ""
    return labels.get(GROUP) or annotations.text(GROUP)


def topology(annotations: Fields) -> tuple[str, str]:
    required, preferred = TOPOLOGIES
    return annotations.text(required), annotations.text(preferred)

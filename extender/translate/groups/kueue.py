"""The marks that Kueue reads and writes on pods and jobs."""

from extender.objects.kind import Json
from extender.objects.selectors import Labels
from extender.translate.fields import Fields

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


def admitted(labels: Labels, annotations: Json, gates: list[Json]) -> bool:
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

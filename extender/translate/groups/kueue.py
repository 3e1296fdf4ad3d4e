"""Kueue defines no group for gangsat, but its quota comes first: this says what it admitted."""

from extender.objects.kind import Json
from extender.objects.selectors import Labels

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_ADMISSION_GATE = "kueue.x-k8s.io/admission"
_WORKLOAD_ANNOTATION = "kueue.x-k8s.io/workload"
_POD_LABELS = frozenset(
    f"kueue.x-k8s.io/{name}" for name in ("managed", "podset", "cluster-queue-name")
)


def admitted(labels: Labels, annotations: Json, gates: list[Json]) -> bool:
    """The pod bears a mark that Kueue writes, and is not waiting for quota."""
    if _WORKLOAD_ANNOTATION not in annotations and _POD_LABELS.isdisjoint(labels):
        return False
    return all(gate.get("name") != _ADMISSION_GATE for gate in gates)

"""What the judge reads of an object: fields, reason codes, labels and annotations, never prose."""

import json

from extender.objects.kind import Json
from extender.objects.names import GANG_ANNOTATION, MIN_COUNT_ANNOTATION, PLAN_ANNOTATION
from extender.sandbox.builders import GPU
from extender.sandbox.history import condition

JOB_LABEL = "batch.kubernetes.io/job-name"
PROBE_LABEL = "example.com/probe"  # on pods that must bind unless room is held
STRUCK_LABEL = "example.com/struck"  # a fault is about to end this pod, and gives no warning

_KUBERNETES_OWN = (
    "EvictionByEvictionAPI",
    "DeletionByTaintManager",
    "DeletionByPodGC",
    "TerminationByKubelet",
)


def name_of(item: Json) -> str:
    return str(item["metadata"]["name"])


def labels_of(item: Json) -> dict[str, str]:
    return dict(item["metadata"].get("labels", {}))


def node_of(pod: Json | None) -> str:
    return str(pod["spec"].get("nodeName", "")) if pod else ""


def asks(pod: Json) -> int:
    """GPUs, also of a template."""
    return sum(int(c["resources"].get("limits", {}).get(GPU, 0)) for c in pod["spec"]["containers"])


def has_ended(pod: Json) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def takes(pod: Json | None) -> int:
    """What it takes of its node, also while it terminates."""
    return asks(pod) if pod and node_of(pod) and not has_ended(pod) else 0


def stays(pod: Json | None) -> bool:
    return pod is not None and "deletionTimestamp" not in pod["metadata"] and not has_ended(pod)


def is_live(pod: Json | None) -> bool:
    return stays(pod) and bool(node_of(pod))


def mark_of(pod: Json | None) -> Json:
    """The `DisruptionTarget` condition, if gangsat or its scheduler has set it."""
    found = condition(pod, "DisruptionTarget") if pod else {}
    ours = found.get("status") == "True" and found.get("reason") not in _KUBERNETES_OWN
    return found if ours else {}


def was_evicted(pod: Json) -> bool:
    """Owners delete without grace here."""
    return bool(mark_of(pod) and pod["metadata"].get("deletionGracePeriodSeconds"))


def record_of(pod: Json | None) -> Json:
    notes = pod["metadata"].get("annotations", {}) if pod else {}
    return dict(json.loads(notes.get(PLAN_ANNOTATION, "{}")))


def is_silent(node: Json) -> bool:
    return condition(node, "Ready").get("status") != "True"


def is_usable(node: Json) -> bool:
    return not (is_silent(node) or node["spec"].get("taints") or node["spec"].get("unschedulable"))


def is_gang(job: Json) -> bool:
    return GANG_ANNOTATION in job["metadata"].get("annotations", {})


def minimum_of(job: Json) -> int:
    """The fewest pods with which it gets on."""
    stated = job["metadata"].get("annotations", {}).get(MIN_COUNT_ANNOTATION)
    return int(stated or job["spec"]["parallelism"]) if is_gang(job) else 1


def failure_of(job: Json) -> str:
    """The reason code, if it has failed or is bound to."""
    found = condition(job, "FailureTarget") or condition(job, "Failed")
    if found:
        return str(found.get("reason", "Failed"))
    return "FailedIndexes" if job["status"].get("failedIndexes") else ""

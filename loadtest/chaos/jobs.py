"""The judge's account of gang Jobs: who made their pods fail, and how often they were suspended."""

from collections import Counter, defaultdict

from extender.objects.kind import Json
from extender.sandbox.history import condition

JOB_LABEL = "batch.kubernetes.io/job-name"
_TRACKED = "batch.kubernetes.io/job-tracking"  # the Job controller removes it before it deletes


class JobAccount:
    def __init__(self) -> None:
        self.suspensions: Counter[str] = Counter()  # by name, with every Job that was seen
        self._suspended: set[str] = set()
        self._lost: dict[str, set[str]] = defaultdict(set)  # UIDs of pods that a fault took

    def see_pod(self, pod: Json, *, evicted: bool) -> None:
        metadata = pod["metadata"]
        counted = "deletionTimestamp" in metadata and _TRACKED in metadata.get("finalizers", ())
        if counted and not evicted:
            self._lost[metadata["labels"][JOB_LABEL]].add(metadata["uid"])

    def see_job(self, job: Json) -> None:
        name, suspended = job["metadata"]["name"], job["spec"]["suspend"]
        self.suspensions[name] += suspended and name not in self._suspended
        (self._suspended.add if suspended else self._suspended.discard)(name)

    def was_harmed(self, job: Json) -> bool:
        """Whether it has failed, or counts even one failure, beyond what the faults explain."""
        lost = len(self._lost[job["metadata"]["name"]])
        failed = condition(job, "Failed") and lost <= job["spec"]["backoffLimit"]
        return bool(failed or job["status"].get("failed", 0) > lost)

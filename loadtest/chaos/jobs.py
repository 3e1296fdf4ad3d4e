"""The judge's account of Jobs: who made their pods fail, and how often they were suspended."""

from collections import Counter, defaultdict

from extender.objects.kind import Json
from loadtest.chaos.objects import JOB_LABEL, STRUCK_LABEL, failure_of, labels_of, name_of


class JobAccount:
    def __init__(self) -> None:
        self.suspensions: Counter[str] = Counter()  # by name, with every Job that was seen
        self.struck: dict[str, set[str]] = defaultdict(set)  # UIDs of the pods that a fault took
        self._suspended: set[str] = set()
        self._started: dict[str, float] = {}  # its first bind since it was last suspended
        self._settled: set[str] = set()  # failed ones, which count all their other pods as failed

    def see_pod(self, pod: Json, now: float, *, bound: bool) -> None:
        labels = labels_of(pod)
        if (job := labels.get(JOB_LABEL)) and STRUCK_LABEL in labels:
            self.struck[job].add(pod["metadata"]["uid"])
        if job and bound:
            self._started.setdefault(job, now)

    def see_job(self, job: Json) -> None:
        name, suspended = name_of(job), job["spec"]["suspend"]
        self.suspensions[name] += suspended and name not in self._suspended
        (self._suspended.add if suspended else self._suspended.discard)(name)
        if suspended:
            self._started.pop(name, None)

    def harm(self, job: Json, now: float) -> str:
        """How it has failed, or counts even one failure, beyond what the faults explain.

        A node that died or was given notice explains nothing: gangsat had the time to act.
        """
        name, spec, failure = name_of(job), job["spec"], failure_of(job)
        struck = len(self.struck[name])
        if name in self._settled:
            return ""
        if not failure:
            counted = job["status"].get("failed", 0)
            return f"counts more failures than the {struck} of faults" if counted > struck else ""
        self._settled.add(name)
        if failure == "DeadlineExceeded":
            explained = now - self._started.get(name, now) >= spec["activeDeadlineSeconds"] / 2
        else:
            explained = struck > spec.get("backoffLimitPerIndex", spec["backoffLimit"])
        return "" if explained else f"has failed with {failure}"

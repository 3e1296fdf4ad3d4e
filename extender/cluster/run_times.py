"""How long pods say that they run at most, and which of them run on lent room."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from extender.cluster.controllers import Controllers
from extender.cluster.forest import Forest, unlink
from extender.cluster.running import NEVER
from extender.objects.group import GroupKey, PodGroup
from extender.objects.job import Job
from extender.objects.job_state import JobState
from extender.objects.pod import Pod
from extender.objects.record import Record
from extender.objects.wishes import NO_TERMS, NO_WISHES, TeamTerms
from solver.problem import Ints


def start_of(pod: Pod, now: float) -> float:
    """A pod whose bind the watch has yet to show starts now."""
    return pod.started or pod.scheduled or now


def timing_of(record: Record | None) -> object:
    """All in a group or a job that the rows of its running pods hold. None if there is nothing."""
    if isinstance(record, PodGroup) and (
        record.max_runtime < math.inf or record.parent or record.job or record.wishes != NO_WISHES
    ):
        return record.max_runtime, record.parent, record.job, record.wishes
    if isinstance(record, JobState) and (
        record.max_runtime < math.inf or record.deadline or record.wishes != NO_WISHES
    ):
        return record.max_runtime, record.deadline, record.active_since, record.wishes
    return record.max_runtime if isinstance(record, Job) and record.max_runtime < math.inf else None


class RunTimes:
    def __init__(self, forest: Forest, controllers: Controllers, rows: Mapping[str, int]) -> None:
        # Of the running pods with a limit, by row: their end; until they start, the limit negated.
        self.limits: dict[int, float] = {}
        self.borrowers: dict[str, set[str]] = {}  # UIDs by lender
        self.terms: dict[str, TeamTerms] = {}  # by namespace, as the leader has set them
        self._forest, self._controllers, self._rows = forest, controllers, rows

    def declared(self, pod: Pod, group: GroupKey | None) -> float:
        """The shortest that the pod, its team, or a group or job above it states; else infinity."""
        seconds, forest = min(pod.max_runtime, self._team_limit(pod)), self._forest
        for key in forest.chain(group) if group in forest.groups and group else ():
            maker = forest.jobs.behind(each := forest.groups[key])
            seconds = min(seconds, each.max_runtime, maker.max_runtime if maker else math.inf)
        for job in self._controllers.above(pod):
            seconds = min(seconds, job.max_runtime, job.deadline or math.inf)
        return seconds

    def limit_at(self, pod: Pod) -> int:
        """When a running pod is past its team's time limit."""
        if (limit := self._team_limit(pod)) == math.inf or not (start := start_of(pod, 0.0)):
            return NEVER
        return min(NEVER, math.ceil(max(start + limit, self.terms[pod.namespace].not_before)))

    def _team_limit(self, pod: Pod) -> float:
        limit = self.terms.get(pod.namespace, NO_TERMS).max_runtime
        return math.inf if limit == math.inf or pod.endless else limit

    def end_of(self, pod: Pod, now: float) -> float:
        limit = self.limits.get(self._rows[pod.uid], math.inf)
        return limit if limit > 0 else now - limit

    def ends(self, now: float) -> tuple[Ints, NDArray[np.float64]]:
        """The rows that have an end, and those ends."""
        limits = np.fromiter(self.limits.values(), np.float64)
        return np.fromiter(self.limits, np.int64), np.where(limits > 0, limits, now - limits)

    def add(self, pod: Pod, group: GroupKey | None) -> None:
        seconds = self.declared(pod, group)
        if pod.loan and pod.loan.node == pod.node:
            seconds = min(seconds, pod.loan.seconds or seconds)  # whatever its annotation says now
            for lender in pod.loan.lenders:
                self.borrowers.setdefault(lender, set()).add(pod.uid)
        if seconds < math.inf:
            jobs = self._controllers.above(pod)
            ends = (j.active_since + j.deadline for j in jobs if j.deadline and j.active_since)
            start = start_of(pod, 0.0)
            self.limits[self._rows[pod.uid]] = min([start + seconds, *ends]) if start else -seconds

    def remove(self, pod: Pod) -> None:
        """While it still has its row."""
        self.limits.pop(self._rows.get(pod.uid, -1), None)
        for lender in pod.loan.lenders if pod.loan else ():
            unlink(self.borrowers, lender, pod.uid)

"""Jobs, and the groups that each one bears on."""

from dataclasses import replace
from typing import TypeVar

from extender.objects.group import GroupKey, PodGroup
from extender.objects.job import Job, JobKey
from extender.objects.names import MIN_COUNT_ANNOTATION, NATIVE_API

K = TypeVar("K")
V = TypeVar("V")


class Jobs:
    """A group is tied to a job by its own owner, and by each of its unfinished members."""

    def __init__(self) -> None:
        self.records: dict[JobKey, Job] = {}
        self.groups: dict[JobKey, dict[GroupKey, int]] = {}  # the job need not have a record
        self._makers: dict[GroupKey, dict[JobKey, int]] = {}  # of the pods that name the group

    def tie(self, job: JobKey, group: GroupKey, step: int) -> None:
        _count(self.groups, job, group, step)

    def tie_maker(self, group: GroupKey, job: JobKey, step: int) -> None:
        _count(self._makers, group, job, step)

    def behind(self, group: PodGroup) -> Job | None:
        """The job that a PodGroup was made for: its owner, or the one maker of all its pods."""
        if not self.records or group.ref.kind != "PodGroup":
            return None
        if group.job in self.records:
            return self.records[group.job]
        if group.foreign and group.parent is None:  # pods name the root of such a tree
            makers = self._makers.get(group.key._replace(composite=False), ())
        else:
            makers = self._makers.get(group.key, ())
        return self.records.get(next(iter(makers))) if len(makers) == 1 else None

    def shaped(self, group: PodGroup) -> PodGroup:
        """The group with its job's annotations, where it states nothing itself."""
        job = self.behind(group)
        if job is None:
            return group
        unstated = group.whole_up_to or not (group.foreign or group.disrupt_all)
        if job.disrupt_all is not None and unstated:
            group = replace(group, disrupt_all=job.disrupt_all, whole_up_to=0)
        if job.minimum and group.key.api == NATIVE_API:
            group = replace(
                group, minimum=job.minimum, gang=True, minimum_name=MIN_COUNT_ANNOTATION
            )
        if job.single or (job.minimum and group.key.api == NATIVE_API):
            group = replace(group, single=job.single)
        return replace(
            group,
            topology=group.topology or job.topology,
            preferred_topology=group.preferred_topology or job.preferred_topology,
            error=group.error or (job.error and f"{job.key.kind} {job.key.name}: {job.error}"),
        )


def _count(index: dict[K, dict[V, int]], key: K, value: V, step: int) -> None:
    counts = index.setdefault(key, {})
    counts[value] = counts.get(value, 0) + step
    if not counts[value]:
        del counts[value]
        if not counts:
            del index[key]

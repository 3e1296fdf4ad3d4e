"""A group as its job and its pods complete it: its own object seldom tells the whole size."""

from collections.abc import Sequence
from dataclasses import replace

from extender.cluster.state import Cluster
from extender.objects.group import Expected, GroupKey, PodGroup
from extender.objects.job import Job, PodSet
from extender.objects.names import KUEUE_API, LWS_API
from extender.objects.pod import Pod


def completed(
    cluster: Cluster, key: GroupKey, live: Sequence[Pod], job: Job | None
) -> PodGroup | None:
    """None for a missing group. `live` are its unfinished members, oldest first.

    `job` is the one behind the root, if any.
    """
    group = cluster.forest.groups.get(key)
    if group is None:
        return _plain_pods(key, live) if key.api == KUEUE_API and live else None
    job = cluster.forest.jobs.behind(group) or job
    group = cluster.forest.jobs.shaped(group)
    if key.composite:
        return group
    done = _done(cluster, group, live)
    if job is not None and job.pod_sets:
        group = _with_pod_sets(group, job, live)
    if live and live[-1].gang_size and key.api == LWS_API:
        group = _of_revision(group, live[-1].gang_size)
    if live and (any(live[0].topology) or any(live[-1].topology)):
        group = _with_kueue_topology(group, live)
    return replace(group, done=group.done + done) if done else group


def succeeded(members: Sequence[Pod]) -> int:
    """Those of this run. A gang's pods all exist before one starts, so a pod of another controller
    belongs to an earlier run if it started before this run's first pod was created.
    """
    ended = [pod for pod in members if pod.succeeded and not pod.terminating]
    ended = [pod for pod in ended if pod.disruption is None and not pod.cancelled]
    if not ended:
        return 0
    runs = {_run(pod) for pod in members if not (pod.finished or pod.terminating)}
    since = min((pod.created for pod in members if _run(pod) in runs), default=0.0)
    return sum(_run(pod) in runs or (pod.started or pod.created) >= since for pod in ended)


def before_requeue(cluster: Cluster, pending: Sequence[Pod]) -> int:
    """The successes that these pods take the place of, in Jobs that have been requeued.

    They no longer count, or a Job with more completions than parallelism would come back in part.
    """
    records, above = cluster.forest.jobs.records, cluster.controllers.above
    one_each = {pod.jobs[-1]: pod for pod in pending if pod.jobs and pod.jobs[-1] in records}
    requeued = (job for job, pod in one_each.items() if any(each.requeues for each in above(pod)))
    return sum(records[job].replaced for job in requeued)


def _run(pod: Pod) -> object:
    return pod.made_by or pod.jobs


def _done(cluster: Cluster, group: PodGroup, live: Sequence[Pod]) -> int:
    """By the status of its Jobs, which outlasts their pods."""
    records = cluster.forest.jobs.records
    if not records:
        return 0
    jobs = {group.job, *(jobs[-1] for jobs in {pod.jobs for pod in live} if jobs)}
    return sum(records[job].done for job in jobs if job in records)


def _plain_pods(key: GroupKey, live: Sequence[Pod]) -> PodGroup:
    first = live[0]
    group = PodGroup(
        key,
        first.ref,
        first.created,
        minimum=max(1, live[-1].gang_size),
        disrupt_all=True,
        foreign=True,
        minimum_name="pod-group-total-count",
    )
    return _with_kueue_topology(group, live)


def _with_pod_sets(group: PodGroup, job: Job, live: Sequence[Pod]) -> PodGroup:
    """A `minMember` may count pods that are only created later, or leave them out."""
    own = [pods for pods in job.pod_sets if _joins(pods, group)]
    stage = min(
        (p.stage for p in own if any(p.selector.matches(m.labels) for m in live)), default=0
    )
    now = [pods for pods in own if pods.stage == stage]
    if not now:
        return group
    first, most = sum(p.first for p in now), sum(len(p.numbers) for p in now)
    minimum = min(group.minimum, most) if len(now) < len(own) else group.minimum
    size = max(minimum, job.size if group.parent is None else 0)
    total = group.expected.total if group.expected and len(now) == len(own) else ()
    if first < most or most < job.size:
        minimum = min(minimum, first)
    return replace(
        group,
        minimum=minimum,
        done=sum(pods.done for pods in now),
        expected=Expected(size, tuple(now), total, job.firm),
    )


def _joins(pods: PodSet, group: PodGroup) -> bool:
    """An operator names its PodGroup on every pod, though not in any template."""
    named = pods.template.groups
    return group.key.name in named if named else group.parent is None


def _of_revision(group: PodGroup, size: int) -> PodGroup:
    """A LeaderWorkerSet's replica keeps the size of its revision until it is updated."""
    if group.expected is None:
        return replace(group, minimum=size) if group.minimum > 1 else group  # 1 makes no workers
    return group if size == group.expected.size else replace(group, expected=Expected(size))


def _with_kueue_topology(group: PodGroup, live: Sequence[Pod]) -> PodGroup:
    """Once Kueue has admitted a pod it has pinned it, and the annotations no longer count."""
    (required, preferred), *others = {pod.topology for pod in live}
    if others or (required and group.topology not in ("", required)):
        note = "Kueue's topology annotations are not honoured: they differ within the group"
        return replace(group, notes=(*group.notes, note))
    return replace(
        group,
        topology=group.topology or required,
        preferred_topology=group.preferred_topology or ((preferred,) if preferred else ()),
    )

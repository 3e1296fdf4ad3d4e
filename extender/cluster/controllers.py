"""Jobs by UID, with the jobs and pods that each has made, and which of them are being deleted."""

from collections.abc import Iterator, Mapping

from extender.cluster.forest import unlink
from extender.objects.job_state import JobState
from extender.objects.names import JOB_API, JOB_UID_LABEL
from extender.objects.pod import Pod

_DEEPEST = 6  # owners above a pod; it only bounds a forged cycle


class Controllers:
    def __init__(self, pods: Mapping[str, Pod]) -> None:
        self.jobs: dict[str, JobState] = {}
        self.listed: frozenset[tuple[str, str]] = frozenset()  # kinds that are known in full
        self.requeueing: set[str] = set()  # by this leader, from before the watch shows it
        self._pods = pods
        self._made: dict[str, set[str]] = {}  # UIDs by their controller's, which need not exist
        self._deleted: set[str] = set()  # jobs that were seen to go, while what they made remains

    def put(self, old: JobState | None, new: JobState | None) -> None:
        if old is not None:
            self.jobs.pop(old.ref.uid, None)
            self._unlink(old.made_by, old.ref.uid, gone=new is None)
            if new is None and old.ref.uid in self._made and not old.orphaning:
                self._deleted.add(old.ref.uid)
        if new is not None:
            self.jobs[new.ref.uid] = new
            self._deleted.discard(new.ref.uid)
            if new.made_by:
                self._made.setdefault(new.made_by, set()).add(new.ref.uid)

    def add_pod(self, pod: Pod) -> None:
        if pod.made_by:
            self._made.setdefault(pod.made_by, set()).add(pod.uid)

    def remove_pod(self, pod: Pod, *, gone: bool) -> None:
        self._unlink(pod.made_by, pod.uid, gone=gone)

    def above(self, pod: Pod) -> list[JobState]:
        """The known jobs that made a pod, from its own controller upward."""
        chain, uid = list[JobState](), pod.made_by
        if pod.controller == "Pod" and uid in self._pods:  # a Spark driver makes its executors
            uid = self._pods[uid].made_by
        while uid and (job := self.jobs.get(uid)) and len(chain) < _DEEPEST:
            chain.append(job)
            uid = job.made_by
        return chain

    def top_above(self, job: JobState) -> JobState:
        for _ in range(_DEEPEST):
            job = self.jobs.get(job.made_by, job)
        return job

    def is_cancelled(self, pod: Pod) -> bool:
        """Whether an owner at any level is gone or going, so that the pod will be collected."""
        uid = pod.made_by
        # Only a real controller's pod is sure to have had its owner.
        kind = (JOB_API, "Job") if pod.labels.get(JOB_UID_LABEL) == uid else None
        for _ in range(_DEEPEST if uid else 0):
            if job := self.jobs.get(uid):
                if job.going:
                    return True
                uid, kind = job.made_by, job.made_by_kind
            elif leader := self._pods.get(uid):  # a LeaderWorkerSet's workers belong to it
                if leader.terminating:
                    return True
                uid, kind = leader.made_by, None
            else:
                return uid in self._deleted or kind in self.listed
            if not uid:
                break
        return False

    def beneath(self, uid: str, depth: int = _DEEPEST) -> Iterator[str]:
        """The UIDs of all that an object has made, at any level."""
        for child in self._made.get(uid, ()) if depth else ():
            yield child
            yield from self.beneath(child, depth - 1)

    def jobs_of(self, job: JobState) -> list[JobState]:
        """Itself, and those that it has made."""
        return [job, *(self.jobs[uid] for uid in self.beneath(job.ref.uid) if uid in self.jobs)]

    def has_made(self, uid: str) -> bool:
        return uid in self._made

    def pods_of(self, uid: str) -> list[str]:
        return [each for each in self.beneath(uid) if each in self._pods]

    def _unlink(self, owner: str, uid: str, *, gone: bool) -> None:
        unlink(self._made, owner, uid)
        if gone and owner not in self._made:
            self._deleted.discard(owner)

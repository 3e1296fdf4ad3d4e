"""Jobs by UID, with the jobs and pods that each has made."""

from collections.abc import Iterator

from extender.cluster.forest import unlink
from extender.objects.job_state import JobState
from extender.objects.pod import Pod

_DEEPEST = 4  # owners above a pod; it only bounds a forged cycle


class Controllers:
    def __init__(self) -> None:
        self.jobs: dict[str, JobState] = {}
        self._jobs_of: dict[str, set[str]] = {}  # UIDs by their controller's, which need not exist
        self._pods_of: dict[str, set[str]] = {}

    def put(self, old: JobState | None, new: JobState | None) -> None:
        if old is not None:
            self.jobs.pop(old.ref.uid, None)
            unlink(self._jobs_of, old.made_by, old.ref.uid)
        if new is not None:
            self.jobs[new.ref.uid] = new
            if new.made_by:
                self._jobs_of.setdefault(new.made_by, set()).add(new.ref.uid)

    def add_pod(self, pod: Pod) -> None:
        if pod.made_by:
            self._pods_of.setdefault(pod.made_by, set()).add(pod.uid)

    def remove_pod(self, pod: Pod) -> None:
        unlink(self._pods_of, pod.made_by, pod.uid)

    def above(self, pod: Pod) -> list[JobState]:
        """The known jobs that made a pod, from its own controller upward."""
        chain, uid = list[JobState](), pod.made_by
        while uid and (job := self.jobs.get(uid)) and len(chain) < _DEEPEST:
            chain.append(job)
            uid = job.made_by
        return chain

    def beneath(self, uid: str, depth: int = _DEEPEST) -> Iterator[str]:
        """The UIDs of a job and of those that it has made."""
        yield uid
        for child in self._jobs_of.get(uid, ()) if depth else ():
            yield from self.beneath(child, depth - 1)

    def pods_of(self, uid: str) -> list[str]:
        return [pod for job in self.beneath(uid) for pod in self._pods_of.get(job, ())]

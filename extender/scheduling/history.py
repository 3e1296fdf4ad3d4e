"""What a victim's job or group is told: one event for each eviction, and a warning of its cost."""

from collections import Counter
from collections.abc import Iterable

from extender.objects.group import Ref
from extender.objects.job_state import JobState
from extender.objects.pod import Pod
from extender.planning.decision import counted
from extender.planning.tree import root_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.writes import Event

POLICY = "{rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}"


class Notice:
    """Of one eviction, or of all in a plan. Each job or group hears when its first pod goes."""

    def __init__(self, event: str, why: str, pods: Iterable[Pod]) -> None:
        self.event, self.why, self.pods = event, why, list(pods)
        self.untold: Counter[Ref | None] | None = None


class Historian(Component):
    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._warned: set[str] = set()  # UIDs of Jobs

    def tell(self, notice: Notice, pod: Pod) -> None:
        if notice.untold is None:
            notice.untold = Counter(map(self._subject, notice.pods))
        if (about := self._subject(pod)) and (pods := notice.untold.pop(about, 0)):
            message = f"{counted(pods, 'pod')} {notice.why}"
            self.outbox.send(Event(about, notice.event, message, warning=True, history=True))

    def warn_of_deletion(self, pod: Pod) -> None:
        """Its Job counts a deleted pod as failed. Say so if losing all of them would end it."""
        controllers = self.cluster.controllers
        job = controllers.jobs.get(pod.made_by)
        if job is None or job.failures_left is None or job.ref.uid in self._warned:
            return
        uids = controllers.pods_of(job.ref.uid)
        if len(uids) <= job.failures_left:
            return
        pods = sum(not self.cluster.pods[uid].finished for uid in uids)
        if pods > job.failures_left:
            self._warned.add(job.ref.uid)
            message = (
                f"preempting this Job deletes its pods, and each counts as a failure: it has "
                f"{counted(pods, 'pod')}, and its backoffLimit allows {max(0, job.failures_left)} "
                f"more. Add to its spec: podFailurePolicy: {POLICY}"
            )
            self.outbox.send(Event(job.ref, "PreemptionCanFailJob", message, True, once=True))

    def forget(self, job: JobState) -> None:
        self._warned.discard(job.ref.uid)

    def _subject(self, pod: Pod) -> Ref | None:
        if root := self.cluster.forest.groups.get(root_of(self.cluster, pod)):
            return root.ref
        return next((job.ref for job in reversed(self.cluster.controllers.above(pod))), None)

"""Room that is kept for pods which a job's controller is about to create again."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from extender.cluster.holds import HoldKind, Precedence
from extender.objects import matching
from extender.objects.job_state import JobState
from extender.objects.pod import Pod
from extender.planning.decision import Assignment
from extender.planning.teams.rights import rights_of_pod
from extender.planning.trees.health import is_degraded, job_of
from extender.planning.trees.placeholders import successor
from extender.planning.trees.tree import Tree, root_of
from extender.scheduling.component import Component
from extender.scheduling.execution.record import mark_of
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.queue.entry import Entry, TreeState
from extender.scheduling.queue.states import Queue

_LONGEST_BACKOFF = 600.0  # of the Job controller, before it replaces a pod that failed
_LOOK_EVERY = 5.0  # for the end of a job that has no pods, which no tree hears of


class Returns(Component):
    _queue: Queue
    _kept: KeptHolds

    def keep(
        self,
        entry: Entry,
        job: JobState | None,
        assignments: Sequence[Assignment],
        precedence: Precedence | None = None,
    ) -> None:
        """For the next pods of a job that is being requeued."""
        until = self.clock() + self.policy.suspend_timeout + self.policy.expect_timeout
        again = [
            a._replace(pod=a.pod if a.pod.placeholder else successor(a.pod)) for a in assignments
        ]
        entry.health.lost, entry.health.job = {}, job.ref.uid if job else ""
        self._kept.keep(entry, HoldKind.RETURN, again, until, firm=True, precedence=precedence)

    def keep_in_place(self, tree: Tree, pods: Sequence[Pod]) -> None:
        """For a job that leaves some of its nodes: its room on the others.

        Whoever took that room while the job has no pods would keep it waiting, or be evicted.
        """
        cluster, job = self.cluster, job_of(self.cluster, tree)
        staying = [p for p in pods if self._may_return(p) and p.node not in cluster.nodes.closing]
        if not (job and staying):
            return
        entry = self._queue.changed(tree.root)
        places = [Assignment(pod, tree.root, pod.node) for pod in staying]
        self.keep(entry, job, places, rights_of_pod(cluster, pods[0]).precedence)
        self._kept.by_entry[entry].freeing = _freed_by(staying)

    def member_lost(self, pod: Pod, since: float) -> None:
        """A member has failed or is being deleted. Its room is kept before anyone hears of it."""
        cluster, chain = self.cluster, self.cluster.controllers.above(pod)
        group, ours = cluster.forest.group_of(pod), self.policy.serves(pod.scheduler)
        if not (ours and group and chain and self.policy.tends_jobs) or mark_of(pod):
            return
        if (
            not all(map(self._makes_pods, chain))
            or chain[-1].ref.uid in cluster.controllers.requeueing
        ):
            return
        entry = self._queue.changed(root_of(cluster, pod))
        wait = _LONGEST_BACKOFF if pod.controller == "Job" else 0.0
        until = since + wait + self.policy.expect_timeout
        entry.health.lost[pod.uid], entry.health.job = (pod, until), chain[-1].ref.uid
        if entry not in self._kept.by_entry:
            precedence = rights_of_pod(cluster, pod).precedence
            self._kept.keep(entry, HoldKind.RETURN, (), until, firm=True, precedence=precedence)
        if (hold := self._kept.of_kind(entry, HoldKind.RETURN)) and self._may_return(pod):
            cluster.holds.add(hold, successor(pod), pod.node)

    def advance(self, entry: Entry) -> float:
        """Keep only what is still awaited, and say when to be called again."""
        health, kept = entry.health, self._kept.of_kind(entry, HoldKind.RETURN)
        if entry.in_queue.changed or not (kept or health.lost):
            return math.inf
        job = self.cluster.controllers.jobs.get(health.job)
        ended = bool(health.job) and (job is None or not self._makes_pods(job))
        if health.lost and not ended:
            health.lost = self._awaited(entry)
            ended = not health.lost
            if health.lost and entry.in_queue.state is TreeState.INCOMPLETE:
                self._keep_for_lost(entry)
        elif kept and health.job in self.cluster.controllers.requeueing:  # its pods have yet to go
            kept.expires = max(kept.expires, self.clock() + self.policy.expect_timeout)
        if ended:
            health.lost = {}
            if kept:
                self._kept.drop(entry)
        return self.clock() + _LOOK_EVERY

    def covers(self, entry: Entry) -> bool:
        """Whether the gang lacks nothing but the pods that its room is kept for."""
        hold, tree = self._kept.of_kind(entry, HoldKind.RETURN), entry.examined.tree
        if hold is None or entry.in_queue.state is not TreeState.INCOMPLETE:
            return False
        lost = Counter(
            map(self.cluster.forest.group_of, (p for p, _ in entry.health.lost.values()))
        )
        coming = {id(leaf): lost[key] for key, leaf in tree.leaves.items()}
        return tree.satisfied(tree.root, lambda leaf: leaf.counted + coming[id(leaf)])

    def _awaited(self, entry: Entry) -> dict[str, tuple[Pod, float]]:
        """The members that were lost last, as many as each group's minimum lacks."""
        tree, now = entry.examined.tree, self.clock()
        if tree.losing or tree.satisfied(tree.root) or entry.in_queue.state is TreeState.PARKED:
            return {}
        degraded, awaited = is_degraded(self.cluster, tree), {}
        lacking = {
            key: tree.groups[key].minimum - leaf.counted
            for key, leaf in tree.leaves.items()
            if key in tree.groups
        }
        for pod, until in sorted(entry.health.lost.values(), key=lambda each: -each[1]):
            group = self.cluster.forest.group_of(pod)
            # Any other controller that has no pod left may just have been scaled down.
            replaced = degraded or pod.controller == "Job"
            if group and lacking.get(group, 0) > 0 and replaced and now < until:
                lacking[group] -= 1
                if self._may_return(pod):
                    awaited[pod.uid] = pod, until
        return awaited

    def _keep_for_lost(self, entry: Entry) -> None:
        cluster, lost = self.cluster, entry.health.lost.values()
        places = [Assignment(successor(pod), entry.root, pod.node) for pod, _ in lost]
        freeing = _freed_by(pod for pod, _ in lost if pod.uid in cluster.running.rows)
        hold, until = self._kept.of_kind(entry, HoldKind.RETURN), max(at for _, at in lost)
        wanted = {each.pod.uid for each in places}, entry.rights.precedence, freeing
        if hold is None or (set(hold.pods), hold.precedence, hold.freeing) != wanted:
            self._kept.keep(entry, HoldKind.RETURN, places, until, firm=True)
            self._kept.by_entry[entry].freeing = freeing

    def _may_return(self, pod: Pod) -> bool:
        node = self.cluster.nodes.by_name.get(pod.node)
        if node is None or node.broken or node.leaving:
            return False
        return matching.tolerates(pod.needs.nodes, node)

    def _makes_pods(self, job: JobState) -> bool:
        ours = (
            self.cluster.controllers.top_above(job).ref.uid in self.cluster.controllers.requeueing
        )
        return not (job.ended or job.going or (job.suspended and not ours))


def _freed_by(pods: Iterable[Pod]) -> dict[str, Counter[str]]:
    freeing: dict[str, Counter[str]] = {}
    for pod in pods:
        freeing.setdefault(pod.node, Counter()).update(dict(pod.needs.requests))
    return freeing

"""Taking over from an earlier leader, with nothing but what it wrote to the API.

A record is only a proposal. It is carried out if it passes the check that a fresh plan must pass,
and then without any victim that it does not need.
"""

from extender.cluster.running import State
from extender.objects.names import JOB_UID_LABEL
from extender.objects.pod import Pod
from extender.planning.causes.why import Why
from extender.planning.decision import Assignment, Decision, Proposal, Unit
from extender.planning.problem.verify import needed
from extender.planning.trees.remnants import joined
from extender.planning.trees.tree import Tree, root_of, tree_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.deciding.attempts import Attempts, checked
from extender.scheduling.execution import record
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.execution.moves import MovesUnderWay
from extender.scheduling.execution.plans import Plans
from extender.scheduling.execution.wakes import Waker
from extender.scheduling.jobs.suspensions import Suspender
from extender.scheduling.jobs.timers import restore_timers
from extender.scheduling.queue.entry import Entry
from extender.scheduling.queue.reading import TreeReader
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code
from extender.scheduling.reporting.reports import Reporter
from extender.scheduling.verbs.rejected import Rejected
from extender.scheduling.writes import Mark
from solver.causes import Cause, Ground
from solver.plan import Outcome


class Takeover(Component):
    _queue: Queue
    _evictor: Evictor
    _plans: Plans
    _attempts: Attempts
    _waker: Waker
    _rejected: Rejected
    _reader: TreeReader
    _suspender: Suspender
    _reporter: Reporter
    _moves: MovesUnderWay

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._dropped: dict[Entry, Cause] = {}  # trees whose recorded plans are not carried out

    def run(self) -> None:
        cluster, queue, policy = self.cluster, self._queue, self.policy
        for job in cluster.controllers.jobs.values():
            self._suspender.observe(job)
        idle_marks = self._finish_evictions()
        forest = cluster.forest
        keys = (*forest.members, *(key for key, group in forest.groups.items() if group.sizing))
        for root in sorted(set(map(forest.root_of, keys))):
            queue.changed(root)
        for entry in queue.entries.values():
            # It has waited since its last pending member came. The API's times are whole seconds.
            if created := [pod.created for pod in tree_of(cluster, entry.root).pending()]:
                queue.waits_since(entry, min(entry.in_queue.since, max(created) + 1))
        records = [] if policy.dry_run else record.recorded_plans(cluster)
        # Holds of a higher priority first, so that a lower one cannot displace them.
        for recorded in sorted(records, key=lambda each: -each.pod.priority):
            if policy.serves(recorded.pod.scheduler):
                entry = queue.changed(root_of(cluster, recorded.pod))
                try:
                    self._resume(entry, recorded)
                except Exception as error:  # no tenant's annotation may keep a replica from leading
                    self.journal("error", group=str(entry.root), exc_info=error)
        for entry in list(queue.entries.values()):
            self._find_stranded(entry)
            restore_timers(cluster, entry, self.clock())
        for pod in idle_marks:
            if pod.uid not in self._plans.victims:
                self.outbox.send(Mark(pod.ref, None))
        for pod in cluster.pending.values():
            if policy.serves(pod.scheduler) and pod.uid not in self._plans.members:
                self._rejected.add(pod)  # by the last leader, or for lack of one
                self._restart(pod)
        for entry, why in self._dropped.items():
            self._reporter.announce(entry, "PlanCancelled", Code.RECORD_REJECTED(cause=why))

    def _restart(self, pod: Pod) -> None:
        if pod.record:
            self._plans.clear_record(pod)
            entry = self._queue.entries.get(root_of(self.cluster, pod))
            if entry and not self._plans.of(entry):
                self._dropped.setdefault(entry, Code.RECORD_INCOMPLETE())
        elif not pod.gated and self.cluster.forest.group_of(pod) is None:
            self._rejected.add_lone(pod).passed_over = pod.unschedulable
            # A hold that is no more may have turned it away, or the lack of a leader, too lately
            # for its status to show.
            self.outbox.wake(pod.ref)

    def _finish_evictions(self) -> list[Pod]:
        """Finish each unit whose deletion has begun. Returns the other pods that carry our mark."""
        cluster = self.cluster
        marked: dict[tuple[str, record.EvictionMark], list[Pod]] = {}
        for pod in cluster.pods.values():
            if pod.disruption and (mark := record.mark_of(pod)):
                marked.setdefault((pod.namespace, mark), []).append(pod)
        idle: list[Pod] = []
        for (_, mark), pods in marked.items():
            live = [p for p in pods if cluster.running.state(p.uid) is State.LIVE]
            if not live:
                continue
            # Nothing is deleted until all are marked, so a unit with unmarked pods is still whole.
            all_marked = all(p.disruption == live[0].disruption for p in cluster.unit(live[0]))
            begun = any(p.terminating for p in pods) or (all_marked and len(pods) < mark.pods)
            begun |= any(map(self._suspender.has_suspended, live))
            begun |= any(JOB_UID_LABEL in pod.labels and not pod.tracked for pod in live)
            if begun and not self.policy.dry_run:
                self._evictor.finish(live, mark)
            else:
                idle += live
        return idle

    def _resume(self, entry: Entry, recorded: record.Recorded) -> None:
        now, tree = self.clock(), tree_of(self.cluster, entry.root)
        self._moves.restore(recorded)
        expect_until = min(recorded.at, now) + self.policy.expect_timeout
        if recorded.expects and recorded.pod.node and expect_until > now:
            entry.start.expect(expect_until)
        if recorded.expects and (entry.start.expect_until or not recorded.pod.node):
            tree = self._attempts.expecting(entry, tree)
        assignments = [
            Assignment(pod, key, node)
            for key, leaf in tree.leaves.items()
            for pod in leaf.pending
            if pod.uid not in self._plans.members
            and (node := recorded.members.get(record.digest(pod.uid)))
        ]
        # A bound pod keeps its record for good, so the plan counts only while others carry it too.
        carried = {pod.uid: head for pod, _, _ in assignments if (head := recorded.head_on(pod))}
        under_way = carried or any(pod.placeholder for pod, _, _ in assignments)
        recent = recorded.at_bind and now < recorded.at + self.policy.bind_timeout
        under_way = under_way or (recent and bool(assignments))  # those carry nothing until bound
        if under_way or _fell_short(tree, recorded):
            for pod in tree.running():
                if (head := recorded.head_on(pod)) and head.first:
                    entry.start.stranded[pod.uid] = now
        if not under_way:
            return
        self._reader.examine(entry)
        victims = self._checked_victims(entry, recorded, assignments)
        if isinstance(victims, Cause):
            facts = {"plan": recorded.id, "reason": str(victims)}
            self.journal("record rejected", group=str(entry.root), **facts)
            self._dropped.setdefault(entry, victims)
            return
        outcome = Outcome.PREEMPTING if victims else Outcome.PLACED
        said = Why.AS_RECORDED(pods=len(assignments))
        decision = Decision(outcome, (said,), Proposal((*assignments, *victims)))
        plan = self._plans.begin(entry, decision, recorded.id)
        self._moves.begin(plan)
        plan.began = min(now, max(recorded.at, recorded.pod.created))
        plan.evicted = len(plan.victims) < len(recorded.victims)
        plan.hold.has_victims |= plan.evicted
        for uid, head in carried.items():
            plan.members[uid].recorded, plan.members[uid].first = True, head.first
        self._waker.start_recording(plan, resumed=True)
        self.journal("resumed", group=str(entry.root), plan=plan.id, victims=len(plan.victims))

    def _checked_victims(
        self, entry: Entry, recorded: record.Recorded, assignments: list[Assignment]
    ) -> list[Unit] | Cause:
        """The recorded victims that still run and are needed, or why the plan does not hold."""
        cluster, units = self.cluster, []
        named = {
            pod.uid: pod
            for pod in recorded.victims_in(cluster)
            if cluster.running.state(pod.uid) is State.LIVE
        }
        to, moved = {each.pod: each.node for each in recorded.moves}, dict[object, list[Pod]]()
        for uid in [uid for uid in named if record.digest(uid) in to]:
            moved.setdefault(root_of(cluster, named[uid]), []).append(named.pop(uid))
        while named:
            unit = cluster.unit(next(iter(named.values())))
            pods = tuple(named.pop(pod.uid) for pod in unit if pod.uid in named)
            units.append(Unit(pods, (Ground.RECORDED(),)))
        if (
            units or moved
        ) and self.clock() < entry.rights.place.created + self.policy.preempt_after:
            return Code.TOO_EARLY()
        attempt = self._attempts.checking(entry, assignments, None)
        if isinstance(attempt, Cause):
            return attempt
        wholes = joined(cluster, self.policy, units)
        if moved:  # a plan has victims or moves, and never both
            places = [tuple(to[record.digest(pod.uid)] for pod in pods) for pods in moved.values()]
            pairs = zip(moved.values(), places, strict=True)
            wholes = tuple(Unit(tuple(pods), (Ground.MOVED(nodes=on),), on) for pods, on in pairs)
        return checked(attempt, assignments, wholes) or needed(attempt, assignments, wholes)

    def _find_stranded(self, entry: Entry) -> None:
        """Members of a gang whose root says that it never started. Other APIs' roots cannot."""
        root = self.cluster.forest.groups.get(entry.root)
        if root is None or root.foreign or (root.condition and root.condition.status):
            return
        for pod in tree_of(self.cluster, entry.root).running():
            if (head := record.head_of(pod)) and head.first:
                entry.start.stranded.setdefault(pod.uid, self.clock())
        self._queue.changed(entry.root)


def _fell_short(tree: Tree, recorded: record.Recorded) -> bool:
    """Whether so many of a plan's members are pending that it cannot have started the tree."""
    unbound = {
        key: sum(record.digest(pod.uid) in recorded.members for pod in leaf.pending)
        for key, leaf in tree.leaves.items()
    }
    bound_at_most = len(recorded.members) - sum(unbound.values())
    return any(
        count and key in tree.groups and bound_at_most < tree.groups[key].minimum
        for key, count in unbound.items()
    )

"""What a change in the cluster means for the queue and for the plans under way."""

from collections.abc import Container, Iterable
from dataclasses import replace

from extender.devices.extended import offers_extended
from extender.objects.admission import Admission
from extender.objects.checkpoints import UNDECLARED
from extender.objects.devices import DeviceClass, DeviceRecord
from extender.objects.group import PodGroup, Ref
from extender.objects.job import Job
from extender.objects.job_state import JobState
from extender.objects.names import EVICTABLE_ANNOTATION
from extender.objects.node import Node
from extender.objects.others import Budget, PriorityClass, Quota, UnknownKeys
from extender.objects.pod import Pod
from extender.objects.provisioning import Provisioning
from extender.objects.record import Record
from extender.objects.team import Team
from extender.planning.room.shortage import Headroom
from extender.planning.trees.tree import lone_key, root_of
from extender.scheduling.component import Component
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.execution.moves import MovesUnderWay
from extender.scheduling.execution.plans import Plans
from extender.scheduling.execution.sleepers import Sleepers
from extender.scheduling.execution.wakes import Waker
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.jobs.care import Care
from extender.scheduling.jobs.provisioning import Provisioner
from extender.scheduling.queue.entry import Entry, Requeue
from extender.scheduling.queue.parked import Parked
from extender.scheduling.queue.states import Queue
from extender.scheduling.reporting.reports import Reporter
from extender.scheduling.teams.sharing import Sharing
from extender.scheduling.verbs.lone import LonePods
from extender.scheduling.verbs.rejected import Rejected
from extender.scheduling.verbs.scattered import Scattered
from extender.scheduling.writes import Enqueue, Event

_Saving = Pod | PodGroup | JobState


class Observer(Component):
    _queue: Queue
    _kept: KeptHolds
    _reporter: Reporter
    _evictor: Evictor
    _plans: Plans
    _waker: Waker
    _lone: LonePods
    _parked: Parked
    _sleepers: Sleepers
    _sharing: Sharing
    _care: Care
    _rejected: Rejected
    _moves: MovesUnderWay
    _provisioner: Provisioner
    _scattered: Scattered

    def observe(self, old: Record | None, new: Record | None) -> None:
        record, queue = new or old, self._queue
        if pods := [self.cluster.pods[uid] for uid in self.cluster.retimed(old, new)]:
            self._parked.note_moves([pod.node for pod in pods if pod.node])
        self._care.observe(old, new)
        if isinstance(record, Pod):
            self._pod(old if isinstance(old, Pod) else None, record, gone=new is None)
        elif isinstance(record, Node):
            self._node(record.name)
            self._provisioner.nodes_changed()
        elif isinstance(record, Provisioning):
            self._provisioner.observe(record)
        elif isinstance(record, Budget) and self.cluster.running.movable:
            if not (isinstance(old, Budget) and old.allowed >= record.allowed and new):
                self.cluster.freed.note(list(self.cluster.nodes.by_name)[:1])  # for moves
        elif isinstance(record, PodGroup):
            self._group(old if isinstance(old, PodGroup) else None, record, gone=new is None)
        elif isinstance(record, JobState):
            self._job(old if isinstance(old, JobState) else None, record, gone=new is None)
        elif isinstance(record, Job):
            self._pod_sets(record)
        elif isinstance(record, Team):
            self._sharing.status.observe(old if isinstance(old, Team) else None, record)
        elif isinstance(record, UnknownKeys):
            said = old.notes if isinstance(old, UnknownKeys) else ()
            self._announce(record.ref, record.notes, said)
        elif isinstance(record, PriorityClass):
            for root in list(queue.entries):
                queue.changed(root)
        # None of these decides whether a plan exists, and an admission shows in its pods.
        elif not isinstance(record, Budget | Quota | Admission):
            # Devices may provide the extended resources of any pod.
            devices = isinstance(record, DeviceRecord) and offers_extended(self.cluster)
            if devices and isinstance(record, DeviceClass):  # which then cannot be counted
                self.cluster.freed.note(self.cluster.nodes.by_name)
            for entry in list(queue.may_fit):
                if entry.examined.relational or devices:
                    queue.requeue(entry, Requeue.CLUSTER_CHANGED)

    def readability_changed(self) -> None:
        self.cluster.freed.note(self.cluster.nodes.by_name)
        for root in list(self._queue.entries):
            self._queue.requeue(self._queue.changed(root), Requeue.CLUSTER_CHANGED)

    def use_freed_room(self) -> None:
        """Requeue each tree that the room freed since the last step could help."""
        queue = self._queue
        freed, unseen, settled = self.cluster.freed.take()
        if not freed and not settled:
            return
        self._parked.note_moves(freed | settled)
        headroom = self._parked.headroom(freed)
        for entry in [each for each in queue.may_fit if not each.in_queue.requeued]:
            if entry.root.api:
                helps = self._helps(entry, headroom, bool(freed), settled)
            else:  # after an exit, kube-scheduler asks again by itself
                helps = any(not unseen.isdisjoint(each) for each in entry.offers.offered.values())
            if helps:
                queue.requeue(entry, Requeue.ROOM_FREED)
        # Where a hold has become running pods, a pod that it turned away may preempt others.
        self._lone.room_freed(freed | settled)
        if not freed:
            return
        self._scattered.due = True
        self._parked.note_freed(headroom)
        for entry, plans in self._plans.by_entry.items():
            if any(not p.hold.ready and not freed.isdisjoint(p.hold.amounts) for p in plans):
                queue.touched.add(entry)

    def _helps(self, entry: Entry, headroom: Headroom, freed: bool, settled: set[str]) -> bool:
        seen = entry.examined
        if entry.share.at_limit:
            return False
        if seen.relational and (
            freed or any(pod.needs.affinity or pod.needs.spread for pod in seen.unplanned)
        ):
            return True
        # A pod that was being bound when the tree was solved could not be a victim then.
        return not settled.isdisjoint(entry.solved.unsettled) or (
            any(map(headroom.touches, seen.node_rules)) and self._parked.may_use(entry, headroom)
        )

    def _node(self, name: str) -> None:
        self._plans.suspect_on(name)
        for hold in self.cluster.holds.on_node.get(name, ()):
            if not hold.firm and (entry := self._queue.entries.get(hold.root)):
                self._kept.review_now(entry)
                self._queue.requeue(entry, Requeue.CLUSTER_CHANGED)

    def _pod(self, old: Pod | None, pod: Pod, *, gone: bool) -> None:
        forest, ours = self.cluster.forest, self.policy.serves(pod.scheduler)
        self._room(old, None if gone else pod)
        group = forest.group_of(pod)
        if old is None or gone or _as_member(old) != _as_member(pod):
            keys = {group, forest.group_of(old) if old else group}
            for root in [lone_key(pod) if key is None else forest.root_of(key) for key in keys]:
                if root in self._queue.entries or (ours and root.api and (pod.node or not gone)):
                    self._queue.changed(root)
        if gone or pod.terminating or pod.finished:
            self._evictor.saw_deletion(pod)
        if old and (gone or pod.finished) and not old.finished:
            self._sleepers.saw_exit(old)
        if gone or pod.node:
            self._rejected.forget(pod.uid)
        if pod.loan and pod.node:
            self._queue.touched.update(self._kept.lenders_to(pod))
        if not ours:
            return
        if group is None and not gone and pod.unschedulable and pod.uid in self.cluster.pending:
            self._rejected.add_lone(pod).passed_over = self._scattered.due = True
            self._sharing.passed_over(pod)
        else:
            self._sharing.forget(pod.uid)
        if gone:
            return
        if group is None and pod.uid in self.cluster.pending:
            self._lone.seen_pending(pod)
        if old and old.cancelled and not pod.cancelled:  # the watch has now shown its owner
            self.outbox.wake(pod.ref)
        self._announce(pod.ref, pod.notes, old.notes if old else ())
        self._note_checkpoints(old, pod)
        if old is None and not pod.node:
            self._note_pinned(pod)
        if old is None:
            self._moves.seen(pod)
        member = self._plans.members.get(pod.uid)
        if member is None or old is None or pod.node:
            return
        cleared = member.recorded and old.nominated and not pod.nominated
        fell_asleep = member.plan.at_bind and pod.unschedulable and not old.unschedulable
        if cleared or (fell_asleep and not member.waiting):
            member.tried = True
            self._waker.wake_soon(member)

    def _job(self, old: JobState | None, job: JobState, *, gone: bool) -> None:
        if not gone:
            self._announce(job.ref, job.notes, old.notes if old else ())
            self._note_checkpoints(old, job)
        same = old and replace(old, version=job.version, checkpoints=job.checkpoints)
        if not gone and same == job:
            return
        pods = [self.cluster.pods[uid] for uid in self.cluster.controllers.pods_of(job.ref.uid)]
        for root in {root_of(self.cluster, pod) for pod in pods} & self._queue.entries.keys():
            self._queue.changed(root)
        for pod in pods if old and (old.mistake, old.wishes) != (job.mistake, job.wishes) else ():
            if pod.uid in self.cluster.pending and self.cluster.forest.group_of(pod) is None:
                self.outbox.wake(pod.ref)
                self._lone.tell_autoscaler(pod)
            elif pod.uid in self.cluster.pending and old and old.mistake:
                self.outbox.wake(pod.ref)

    def _note_checkpoints(self, old: _Saving | None, new: _Saving) -> None:
        if new.checkpoints is not UNDECLARED:
            said = old.checkpoints.notes(self.clock()) if old else ()
            self._announce(new.ref, new.checkpoints.notes(self.clock()), said)

    def _note_pinned(self, pod: Pod) -> None:
        if not self.cluster.recount.teams and self.cluster.wishes_of(pod).pinned:
            about = next((job.ref for job in self.cluster.controllers.above(pod)[-1:]), pod.ref)
            note = f"{EVICTABLE_ANNOTATION} is ignored: it needs a guarantee, and there is no Team"
            self.outbox.send(Event(about, "NotHonoured", note, warning=True, once=True))

    def _announce(self, about: Ref, notes: Iterable[str], said: Container[str]) -> None:
        for note in notes:
            if note not in said:
                self.outbox.send(Event(about, "NotHonoured", note, warning=True))

    def _room(self, old: Pod | None, new: Pod | None) -> None:
        before, after = _with_room(old), _with_room(new)
        if before and not after:
            self._plans.victim_gone(before.uid)
            self._evictor.spared.pop(before.uid, None)
        elif after and (not before or (before.needs, before.labels) != (after.needs, after.labels)):
            self._plans.suspect_on(after.node)
        elif before and after and _run_time(before) != _run_time(after):
            self._parked.note_moves([before.node])

    def _pod_sets(self, job: Job) -> None:
        forest = self.cluster.forest
        for key in forest.jobs.groups.get(job.key, ()):
            root = forest.root_of(key)
            if root in self._queue.entries:
                self._queue.changed(root)
            if group := forest.groups.get(root):
                self._enqueue(group)

    def _enqueue(self, group: PodGroup) -> None:
        """Volcano's Job controller and Kubeflow's create no pod before their group is `Inqueue`.

        A group whose pods are for another scheduler may be Volcano's own to admit.
        """
        if group.awaits_enqueue:
            job = self.cluster.forest.jobs.behind(group)
            named = {pods.template.scheduler for pods in job.pod_sets} if job else set()
            # Kubeflow's operators name Volcano where the template names no scheduler.
            if any(map(self.policy.serves, named - {"default-scheduler"} or {"volcano"})):
                self.outbox.send(Enqueue(group.ref))

    def _group(self, old: PodGroup | None, group: PodGroup, *, gone: bool) -> None:
        forest, queue = self.cluster.forest, self._queue
        if not gone:
            self._reporter.announce_notes(old, group)
            self._enqueue(group)
            if group.ref.kind.endswith("PodGroup"):  # else its job speaks
                self._note_checkpoints(old, group)
        if (old is None or old.ref.uid != group.ref.uid) and (
            entry := queue.entries.get(group.key)
        ):
            self._reporter.root_replaced(entry)
        # Neither changes whether any tree fits.
        same = old and replace(old, condition=group.condition, checkpoints=group.checkpoints)
        if not gone and same == group:
            return
        keys = [group.key, group.parent, old.parent if old else None]
        keys += forest.children.get(group.key, ())
        for key in filter(None, keys):
            if key in queue.entries:  # it may have ceased to be a root
                queue.changed(key)
            queue.changed(forest.root_of(key))
        # Pods that it has taken in or let go; and a unit that has changed may now be evictable.
        for uid in forest.owned.get(group.key, ()):
            pod = self.cluster.pods[uid]
            for root in (root_of(self.cluster, pod), lone_key(pod)):
                if root.api or root in queue.entries:
                    queue.changed(root)
            if gone and not pod.node:
                self.outbox.wake(pod.ref)
        self.cluster.freed.note(pod.node for pod in self.cluster.members(group.key) if pod.node)


def _with_room(pod: Pod | None) -> Pod | None:
    return pod if pod and pod.node and not pod.finished else None


def _as_member(pod: Pod) -> tuple[object, ...]:
    """All of a pod that its tree depends on. The rest changes often: nominations, messages."""
    return (
        pod.node, pod.gated, pod.succeeded, pod.failed, pod.terminating, pod.needs, pod.labels,
        pod.cancelled, pod.claims, pod.error, pod.group, pod.owners,
        pod.finished and pod.disruption, pod.max_runtime, pod.wishes,
    )  # fmt: skip


def _run_time(pod: Pod) -> tuple[float, float]:
    return pod.started, pod.max_runtime

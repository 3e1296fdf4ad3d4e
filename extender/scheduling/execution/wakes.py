"""Writing a plan to its members: one patch records it, nominates the node and wakes the pod.

A patch is the largest cost of a gang, so a plan on empty room patches only members that need it.
"""

import math
from collections.abc import Sequence
from functools import partial

from extender.objects.names import PLAN_ANNOTATION, WAKE_ANNOTATION
from extender.planning.problem.resources import is_empty
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution import record
from extender.scheduling.execution.active import ActivePlan, Member, Phase
from extender.scheduling.execution.plans import Plans
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code, Report, Status
from extender.scheduling.verbs.rejected import Rejected
from extender.scheduling.writes import Annotate, Result

SAMPLED_FROM = 100  # kube-scheduler never stops looking at fewer nodes
_SOONEST = 0.1


class Waker(Component):
    _queue: Queue
    _plans: Plans
    _rejected: Rejected

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._longest_offer = 0

    def start(self, plan: ActivePlan, feasible: float) -> None:
        """Have the members come. `feasible` is the most nodes that pass the filters for one.

        Where kube-scheduler will offer each its node unasked, and the room is empty, only those
        that sleep are patched.
        """
        members = plan.members.values()
        all_exist = plan.absent == len(members)
        asleep = [member for member in members if all_exist and self._may_sleep(member)]
        unasked = feasible <= self._sample_size() and 2 * len(asleep) <= len(members)
        if not (unasked and all_exist and not plan.victims and is_empty(self.cluster, plan.hold)):
            self.start_recording(plan)
            return
        plan.at_bind = plan.hold.ready = True
        for member in members:
            member.unasked = True
        for member in asleep:
            self._write(member)

    def offered(self, member: Member | None, nodes: Sequence[str]) -> None:
        """If a member's node is hidden from it, so may its siblings' be: nominate them all."""
        self._longest_offer = max(self._longest_offer, len(nodes))
        if member is None or not member.unasked:
            return
        if member.node in nodes:
            member.unasked = False
            return
        for each in member.plan.members.values():
            if each.unasked:
                self._write(each)

    def write_out(self, plan: ActivePlan) -> None:
        """A plan that takes long is recorded like any, for `status` and for the next leader."""
        plan.at_bind, plan.phase = False, Phase.RECORDING
        for member in plan.members.values():
            member.unasked = False
        next(iter(plan.members.values())).recorded = False
        self.start_recording(plan)

    def start_recording(self, plan: ActivePlan, *, resumed: bool = False) -> None:
        """Write the whole plan to one member, unless it is there already, and then each head."""
        real = [member for member in plan.members.values() if not member.pod.placeholder]
        plan.unrecorded = {member.pod.uid for member in real if not member.recorded}
        if resumed or not real:
            self._write_heads(plan)
            return
        nodes = ((pod, node) for pod, _, node in plan.assignments())
        victims = plan.victims.values()
        plan.whole_record = record.encode_plan(
            real[0].head, self.clock(), nodes, victims, moves=plan.moves
        )
        plan.whole_record_on = real[0].pod.uid
        self._write(real[0], whole=True)

    def wake_at(self, member: Member, at: float) -> None:
        member.wake_at = min(member.wake_at, at)
        member.plan.next_wake = min(member.plan.next_wake, at)
        self._queue.touched.add(member.plan.entry)

    def wake_soon(self, member: Member) -> None:
        """Sooner at first, so that a lost race costs little and a refusal causes no storm."""
        if member.plan.phase is Phase.ARRIVING or member.plan.hold.ready:
            delay = min(_SOONEST * 2.0 ** min(member.wakes, 10), self.policy.wake_interval)
        else:  # only to keep it nominated while its victims go
            delay = self.policy.wake_interval * 2.0 ** min(member.wakes, 6)
        self.wake_at(member, self.clock() + delay)

    def advance(self, plan: ActivePlan) -> float:
        now = self.clock()
        if plan.next_wake <= now:
            plan.next_wake = math.inf
            for uid, member in plan.members.items():
                if member.wake_at > now:
                    plan.next_wake = min(plan.next_wake, member.wake_at)
                elif member.writing:
                    continue  # `_written` looks again
                elif (member.waiting and member.recorded) or uid not in self.cluster.pending:
                    member.wake_at = math.inf
                elif not plan.whole_record:
                    self._write(member)
                elif uid == plan.whole_record_on:  # the same text: the last try may have landed
                    self._write(member, whole=True)
        return plan.next_wake

    def _sample_size(self) -> int:
        """kube-scheduler stops looking at this many nodes: by default, or as it has shown."""
        total = len(self.cluster.nodes.by_name)
        return max(SAMPLED_FROM, total * max(5, 50 - total // 125) // 100, self._longest_offer)

    def _may_sleep(self, member: Member) -> bool:
        pod = self.cluster.pods[member.pod.uid]
        marked = pod.unschedulable or pod.nominated or pod.record or pod.waiting or pod.report
        return bool(marked) or pod.uid in self._rejected.pods

    def _write_heads(self, plan: ActivePlan) -> None:
        for uid, member in plan.members.items():
            if uid in plan.unrecorded and not member.writing:
                self._write(member)

    def _write(self, member: Member, *, whole: bool = False) -> None:
        plan = member.plan
        notes: dict[str, str | None] = {WAKE_ANNOTATION: self.outbox.unique()}
        member.unasked = False
        if not member.recorded:
            plan.unrecorded.add(member.pod.uid)
            notes[PLAN_ANNOTATION] = plan.whole_record if whole else record.encode_head(member.head)
            # `filter` cannot say it: with no room yet, it may never be called.
            report = Report.plain(Status.PREEMPTING, Code.EVICTING(plan=plan.decision.message))
            notes |= record.report_annotations(
                plan.entry.root, report if plan.decision.victims else None
            )
        member.writing, member.wake_at, member.turned_away = True, math.inf, False
        member.wakes += member.recorded
        write = Annotate(member.pod.ref, notes, _nomination(member))
        self.outbox.send(write, partial(self._written, member, whole))

    def _written(self, member: Member, whole: bool, result: Result) -> None:
        plan, pod = member.plan, member.pod
        member.writing = False
        self._queue.touched.add(plan.entry)
        if plan.members.get(pod.uid) is not member:
            if successor := self._plans.members.get(pod.uid):  # ours may have landed on top of its
                successor.recorded = successor.recorded and successor.writing
                self.wake_soon(successor)
            elif pod.uid in self.cluster.pending:
                self._plans.clear_record(pod)
        elif result.ok:
            member.recorded = True
            plan.unrecorded.discard(pod.uid)
            if whole:
                plan.whole_record = ""
                self._write_heads(plan)
            plan.next_wake = min(plan.next_wake, member.wake_at)
        elif result.refused and not member.recorded:
            plan.fault = Code.RECORD_REFUSED(pod=pod.name, answer=result.message)
        else:
            self.wake_at(member, self.clock() + min(1.0, self.policy.wake_interval))


def _nomination(member: Member) -> str:
    """Nominated siblings count toward a node's skew, and can shut one another out for good.

    So a member with topology spread is nominated only if sampling hides its node, and alone there.
    """
    if not member.pod.needs.spread:
        return member.node
    siblings = member.plan.members.values()
    hidden = (m for m in siblings if m.sampled and m.node == member.node and not m.waiting)
    return member.node if member.sampled and next(hidden, None) is member else ""

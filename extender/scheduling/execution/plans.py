"""How a plan begins and ends: its hold, its members and its claim on its victims."""

import math
from collections import Counter
from collections.abc import Sequence

from extender.cluster.holds import HoldKind
from extender.cluster.running import State
from extender.objects.group import GroupKey
from extender.objects.names import PLAN_ANNOTATION, WAKE_ANNOTATION
from extender.objects.pod import Pod
from extender.planning.decision import Decision
from extender.planning.rules.affinity import leaders
from extender.planning.teams.guarantees import precedence_of
from extender.planning.trees.tree import root_of, tree_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.active import ActivePlan, Member, Phase
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.queue.entry import Entry, Requeue, TreeState
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code, Report, Status, of_tree
from extender.scheduling.reporting.reports import Reporter
from extender.scheduling.verbs.rejected import Rejected
from extender.scheduling.writes import Annotate
from solver.causes import Cause

# A tree keeps its room through this many failed plans in a row, and then blocks nobody.
KEEP_THROUGH = 2
# After more plans than this have evicted and failed, it pauses before each further eviction.
_WASTE_THROUGH = 2
_ROUTINE = (Code.EXPECTED_ARRIVED, Code.DEADLINE_RENEWED, Code.NOTICE_OVER, Code.OTHER_ROOM)
_LONGEST_PAUSE = 6 * 3600.0


class Plans(Component):
    _queue: Queue
    _kept: KeptHolds
    _reporter: Reporter
    _evictor: Evictor
    _rejected: Rejected

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.members: dict[str, Member] = {}  # by UID
        self.by_entry: dict[Entry, list[ActivePlan]] = {}
        self.victims: dict[str, Entry] = {}  # by UID: the tree that waits for each to go

    def of(self, entry: Entry) -> Sequence[ActivePlan]:
        """A tree has several while leftovers follow its first. They may end as they are walked."""
        return tuple(self.by_entry.get(entry, ()))

    def unfinished_preemptor(self, root: GroupKey) -> Entry | None:
        """A tree that has evicted this one to start, and may evict again for its leftovers."""
        for entry, plans in self.by_entry.items():
            seen = entry.examined
            evicting = (root in plan.displaced for plan in plans if plan.evicted and not plan.moves)
            if seen.unplanned and not seen.at_minimum and seen.tree.may_preempt and any(evicting):
                return entry
        return None

    def begin(self, entry: Entry, decision: Decision, plan_id: str) -> ActivePlan:
        """Hold the room of a decision that has just passed its check."""
        cluster, now = self.cluster, self.clock()
        precedence = precedence_of(cluster, entry.rights, decision, self._kept.by_entry.get(entry))
        expires = now + self.policy.bind_timeout
        hold = cluster.holds.open(entry.root, HoldKind.PLAN, precedence, expires, firm=True)
        plan = ActivePlan(plan_id, entry, decision, hold, now, progressed=now, checked=now)
        tree = tree_of(cluster, entry.root)
        at_minimum = tree.at_minimum()
        for pod, _, node in decision.assignments:
            cluster.holds.add(hold, pod, node)
        order = leaders(cluster, [pod for pod, _, _ in decision.assignments])
        for assignment in sorted(
            decision.assignments, key=lambda a: order.get(a.pod.uid, math.inf)
        ):
            pod, group, _ = assignment
            old = any(p.uid not in entry.start.stranded for p in tree.leaves[group].running[:1])
            first = group not in at_minimum and not old
            member = Member(assignment, plan, first, order.get(pod.uid, math.inf))
            plan.members[pod.uid] = self.members[pod.uid] = member
            plan.absent += not pod.placeholder
        # A victim may have ended during the solve, and then no event will tell of its exit.
        there = self.cluster.running.rows
        plan.unstarted = [u for u in decision.victims if any(pod.uid in there for pod in u.pods)]
        hold.has_victims = bool(plan.unstarted)
        self._kept.hand_over(entry, hold)
        for pod in decision.victim_pods:
            if pod.uid in there:
                self._condemn(plan, pod)
        for node in hold.amounts:
            self.suspect_on(node, below=precedence.priority)
        self.by_entry.setdefault(entry, []).append(plan)
        self._reporter.planned(entry, plan.members, starting=entry.root not in at_minimum)
        self._queue.set_aside(entry, TreeState.PLANNED)
        self._queue.changed(entry.root)
        return plan

    def suspect_on(self, node: str, below: float = math.inf) -> None:
        """Have the plans on a node checked again, or only those of a lower precedence."""
        for hold in self.cluster.holds.on_node.get(node, ()):
            if hold.precedence.priority < below and (entry := self._queue.entries.get(hold.root)):
                for plan in self.of(entry):
                    plan.suspect = True
                self._queue.touched.add(entry)

    def victim_gone(self, uid: str) -> None:
        if (entry := self.victims.pop(uid, None)) is not None:
            self._queue.touched.add(entry)
            for plan in self.of(entry):
                if (pod := plan.victims.pop(uid, None)) is not None:
                    plan.hold.freeing[pod.node] -= Counter(dict(pod.needs.requests))
                    plan.progressed = self.clock()

    def remove_member(self, member: Member, rejection: Cause | None) -> None:
        """Take a member out of its plan, answering any call that waits for it."""
        plan, pod = member.plan, member.pod
        if plan.members.pop(pod.uid, None) is None:
            return
        del self.members[pod.uid]
        if pod.uid in plan.hold.pods:
            plan.absent -= not member.waiting and not pod.placeholder
        plan.unrecorded.discard(pod.uid)
        now = self.cluster.pending.get(pod.uid)
        if now and (root := root_of(self.cluster, now)) != plan.entry.root:
            self._queue.changed(root)  # its new tree has left it out while it had a plan
        waiting, member.waiting = member.waiting, []
        for answer in waiting:
            answer(rejection)

    def drop_member(self, member: Member, why: Cause) -> None:
        """The rest of its plan goes on."""
        plan = member.plan
        self.remove_member(member, of_tree(plan.entry.root, why))
        self.cluster.holds.remove(plan.hold, member.pod.uid)
        if why.code is not Code.BEING_BOUND:
            self._clear(member)
            if plan.evictions or plan.evicted:  # some may have been for this member alone
                self._reporter.announce(plan.entry, "PlanReduced", why)
        self._queue.changed(plan.entry.root)

    def complete(self, plan: ActivePlan) -> None:
        """No member is left to bind."""
        entry, now = plan.entry, self.clock()
        pods = (self.cluster.pods.get(pod.uid) for pod, _, _ in plan.decision.assignments)
        if plan.open_to < 0 and not any(pod and pod.node for pod in pods):
            self.abandon(plan, Code.NO_MEMBER_LEFT(), failure=False)
            return
        self._end(plan)
        self.cluster.holds.close(plan.hold)
        entry.failures.count, entry.failures.last, entry.failures.wasted = 0, None, 0
        entry.offers.relax(now)
        self.journal(
            "bound", group=str(entry.root), plan=plan.id, waited=now - entry.in_queue.since
        )
        self._queue.waits_since(entry, now)

    def abandon(self, plan: ActivePlan, why: Cause, *, failure: bool) -> None:
        """Give a plan up and have the remainder planned again, after a back-off if it failed."""
        entry = plan.entry
        for member in list(plan.members.values()):
            if member.pod.uid in plan.hold.pods:
                self._clear(member)
            self.remove_member(member, of_tree(entry.root, Code.CANCELLED(cause=why)))
        self._end(plan)
        reason, delay = Code.PLANNING_AGAIN(cause=why), 0.0
        if failure:
            delay = self.count_failure(entry, why, wasted=plan.evicted)
            reason = Code.BACKING_OFF(failures=entry.failures.count, delay=delay, cause=why)
        self._queue.requeue(entry, Requeue.PLAN_CANCELLED, after=self.clock() + delay)
        if entry.failures.count <= KEEP_THROUGH:
            self._kept.keep_for_retry(entry, plan.hold)
        else:
            self._kept.drop(entry)
            self.cluster.holds.close(plan.hold)
        self._reporter.explain(entry, Report.plain(Status.WAITING, reason))
        routine = why.code is Code.RATE_LIMITED and not plan.evicted
        if not routine and why.code not in _ROUTINE:
            self._reporter.announce(entry, "PlanCancelled", why)
            facts = {"plan": plan.id, "reason": str(why), "evicted": plan.evicted}
            self.journal("cancelled", group=str(entry.root), **facts)

    def count_failure(self, entry: Entry, why: Cause | None, *, wasted: bool = False) -> float:
        """Returns the back-off that follows."""
        failures, policy = entry.failures, self.policy
        delay = min(policy.max_backoff, policy.backoff * 2.0 ** min(failures.count, 20))
        failures.count, failures.last = failures.count + 1, why or failures.last
        failures.wasted += wasted
        if wasted and failures.wasted > _WASTE_THROUGH:
            doublings = min(failures.wasted - _WASTE_THROUGH - 1, 20)
            failures.pause = min(_LONGEST_PAUSE, policy.max_backoff * 2.0**doublings)
            failures.paused_until = self.clock() + failures.pause
        return delay

    def remake_if_held_up(self, plan: ActivePlan) -> bool:
        """A plan that the rate limit has held up is made again, once: room may have come."""
        failures = plan.entry.failures
        held_up = not plan.evictions and self.clock() > plan.progressed + self.policy.wake_interval
        failures.rate_limited = held_up and not failures.rate_limited
        if failures.rate_limited:
            self.abandon(plan, Code.RATE_LIMITED(), failure=False)
        return failures.rate_limited

    def clear_record(self, pod: Pod) -> None:
        """A stale nomination would keep blocking others."""
        notes = {PLAN_ANNOTATION: None, WAKE_ANNOTATION: self.outbox.unique()}
        self.outbox.send(Annotate(pod.ref, notes, ""))
        self._rejected.add(pod)

    def _clear(self, member: Member) -> None:
        if member.pod.uid in self.cluster.pending and not member.writing:  # else after that write
            self.clear_record(member.pod)

    def _condemn(self, plan: ActivePlan, pod: Pod) -> None:
        plan.victims[pod.uid] = pod
        plan.hold.freeing.setdefault(pod.node, Counter()).update(dict(pod.needs.requests))
        plan.displaced.add(root_of(self.cluster, pod))
        self.victims[pod.uid] = plan.entry
        self.cluster.treat(pod.uid, State.LEAVING)
        self._queue.member_changed(pod)

    def _end(self, plan: ActivePlan) -> None:
        """Let go of the victims that no deletion has reached."""
        plan.phase = Phase.ENDED
        self.by_entry[plan.entry].remove(plan)
        if not self.by_entry[plan.entry]:
            del self.by_entry[plan.entry]
        for eviction in plan.evictions:
            self._evictor.withdraw(eviction)
        for unit in plan.unstarted:
            for pod in unit.pods:
                self._evictor.reprieve(pod.uid)
        for uid, pod in plan.victims.items():
            self.victims.pop(uid, None)
            self.suspect_on(pod.node)
        for root in plan.displaced & self._queue.entries.keys():
            self._queue.changed(root)
        self._queue.changed(plan.entry.root)

"""Moving a plan on: record it, evict for it, wait for its room, and gather its members."""

import math

from extender.planning.problem.resources import is_empty
from extender.planning.rules.leaving import in_the_way
from extender.scheduling.component import Component, Environment
from extender.scheduling.deciding.attempts import Attempts
from extender.scheduling.execution.active import ActivePlan, Member, Phase
from extender.scheduling.execution.barrier import Barrier, passing
from extender.scheduling.execution.evictions import Evictor, notice_of, why_evicted
from extender.scheduling.execution.moves import MovesUnderWay
from extender.scheduling.execution.notices import Notices
from extender.scheduling.execution.plans import Plans
from extender.scheduling.execution.sleepers import Sleepers
from extender.scheduling.execution.wakes import Waker
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.jobs.deadlines import Deadlines
from extender.scheduling.reasons import Code, Status
from extender.scheduling.reporting.reports import Reporter
from solver.causes import Cause

LONGEST_GRACE = 3600.0  # tenants choose their grace periods; no plan waits longer for one
_UNITS_A_STEP = 500  # whose eviction begins; webhooks are answered before the next ones
_LONGEST_STALL = 600.0  # between two moves under one budget
_CHECK_PAUSES = 5  # a check costs about as much as so many examinations


class Executor(Component):
    """Each phase sets the expiry of the plan's hold, and gives the plan up when that passes."""

    _kept: KeptHolds
    _reporter: Reporter
    _evictor: Evictor
    _plans: Plans
    _attempts: Attempts
    _waker: Waker
    _barrier: Barrier
    _sleepers: Sleepers
    _deadlines: Deadlines
    _notices: Notices
    _moves: MovesUnderWay

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._phases = {
            Phase.RECORDING: self._record,
            Phase.EVICTING: self._evict,
            Phase.ARRIVING: self._gather,
        }

    def advance(self, plan: ActivePlan) -> float:
        """Do what can be done now, and say when to be called again."""
        now = self.clock()
        if plan.binding:  # its outcome decides what comes next
            return math.inf
        if plan.fault:
            self._plans.abandon(plan, plan.fault, failure=True)
            return now
        if not plan.members:
            self._plans.complete(plan)
            return now
        if not plan.absent and all(member.pod.placeholder for member in plan.members.values()):
            return self._expect(plan)
        check_at = plan.checked + _CHECK_PAUSES * self.policy.pause_per_member * len(plan.members)
        if plan.suspect and now >= check_at and not self._still_valid(plan):
            return now
        if not plan.hold.ready and not plan.victims and self._room_is_empty(plan):
            if self._deadlines.renew_before(plan):
                return now
            self._open_room(plan)
        again = self._phases[plan.phase](plan)
        if plan.phase is Phase.ENDED:
            return now
        return min(again, self._waker.advance(plan), check_at if plan.suspect else math.inf)

    def _still_valid(self, plan: ActivePlan) -> bool:
        plan.suspect, plan.checked = False, self.clock()
        if reason := self._attempts.fault(plan.entry, plan.assignments(), plan.hold):
            # Evicting again at once for room that was taken from us could go on for ever.
            self._plans.abandon(plan, reason, failure=plan.evicted)
        return not reason

    def _room_is_empty(self, plan: ActivePlan) -> bool:
        return not in_the_way(self.cluster, plan.assignments()) and is_empty(
            self.cluster, plan.hold
        )

    def _open_room(self, plan: ActivePlan) -> None:
        plan.hold.ready = True
        for member in plan.members.values():
            member.wakes = 0
            if member.recorded or member.turned_away:
                self._waker.wake_at(member, self.clock())

    def _record(self, plan: ActivePlan) -> float:
        if plan.whole_record and plan.whole_record_on not in plan.members:
            self._plans.abandon(plan, Code.LEFT_UNRECORDED(), failure=False)
            return self.clock()
        if plan.unrecorded or plan.whole_record:
            return self._until(
                plan, plan.progressed + self.policy.bind_timeout, Code.RECORD_TIMEOUT()
            )
        plan.phase, plan.progressed = Phase.EVICTING, self.clock()
        if plan.unstarted:
            self._reporter.set_condition(plan.entry, Status.PREEMPTING, plan.decision.message)
        return self._evict(plan)

    def _evict(self, plan: ActivePlan) -> float:
        now, policy, evictor = self.clock(), self.policy, self._evictor
        if plan.delegated and any(uid not in self.cluster.terminating for uid in plan.victims):
            limit = policy.wake_interval * policy.wakes
            return self._until(plan, plan.progressed + limit, Code.NOT_EVICTED())
        if plan.unstarted and not plan.delegated:
            if (again := self._notices.hold_up(plan)) is not None:
                return again
            ready = evictor.credit_at() <= now and not self._plans.remake_if_held_up(plan)
            if ready and self._still_valid(plan):
                self._start_evictions(plan)
            if plan.phase is Phase.ENDED:
                return now
            if plan.unstarted and plan.moves and evictor.credit_at() <= now:
                stalled = Code.BUDGET_STALLED(limit=_LONGEST_STALL)
                return min(now + 1, self._until(plan, plan.progressed + _LONGEST_STALL, stalled))
            if plan.unstarted:
                plan.hold.expires = max(now, evictor.credit_at()) + policy.victim_timeout
                return evictor.credit_at()
        if plan.hold.ready:
            plan.phase, plan.progressed = Phase.ARRIVING, now
            plan.round_at, plan.hold.expires = now + policy.wake_interval, now + policy.bind_timeout
            return self._gather(plan)
        return self._await_exits(plan)

    def _start_evictions(self, plan: ActivePlan) -> None:
        cluster = self.cluster
        for index in range(len(plan.unstarted))[::-1][:_UNITS_A_STEP]:
            unit = plan.unstarted[index]
            if self._evictor.credit_at() > self.clock():
                break
            named = [cluster.pods[pod.uid] for pod in unit.pods if pod.uid in cluster.running.rows]
            live = [pod for pod in named if not pod.terminating]
            if live and {pod.uid for pod in cluster.unit(live[0])} - plan.victims.keys():
                self._plans.abandon(plan, Code.UNIT_GREW(pod=live[0].key), failure=plan.evicted)
                return
            if live and (node := self._moves.lost_place(unit)):
                self._plans.abandon(plan, Code.DESTINATION_TAKEN(node=node), failure=True)
                return
            if live and not self._moves.may_go(unit):
                continue
            del plan.unstarted[index]
            plan.progressed = self.clock()
            if live:
                why, notice = why_evicted(plan, unit), notice_of(plan)
                plan.evictions.append(self._evictor.evict(live, why, plan, notice))

    def _await_exits(self, plan: ActivePlan) -> float:
        """Wait for the pods that are leaving the plan's room, but not for ever."""
        cluster, now, timeout = self.cluster, self.clock(), self.policy.victim_timeout
        awaited = dict.fromkeys(plan.victims, plan.progressed)
        blocking = {pod.uid for pod in in_the_way(cluster, plan.assignments())}
        for uid, pod in cluster.terminating.items():
            near = pod.node in plan.hold.amounts or uid in blocking
            if uid in awaited or (near and uid not in self._evictor.spared):
                awaited[uid] = min(pod.deadline, plan.progressed + LONGEST_GRACE)
        if not awaited:  # it counts on another plan's victims, or on room that has been taken
            plan.suspect |= plan.checked + self.policy.wake_interval <= now
            self._until(plan, plan.progressed + LONGEST_GRACE + timeout, Code.ROOM_NOT_FREED())
            return now + self.policy.wake_interval
        plan.hold.expires = min(awaited.values()) + timeout
        if now < plan.hold.expires:
            # One that repels from another node frees no room here, so its exit would go unnoticed.
            look_again = now + self.policy.wake_interval / 3 if blocking else math.inf
            return min(look_again, plan.hold.expires)
        stuck = [uid for uid, deadline in awaited.items() if deadline + timeout <= now]
        for uid in stuck:
            self._evictor.spare(uid)
        why = Code.VICTIMS_STUCK(pods=len(stuck), pod=cluster.pods[stuck[0]].key)
        self._plans.abandon(plan, why, failure=True)
        return now

    def _gather(self, plan: ActivePlan) -> float:
        now = self.clock()
        has_leaders = next(iter(plan.members.values())).order < math.inf
        gathered = not plan.absent or has_leaders or plan.open_to >= 0
        # A patch on its way must not land on top of the record in a Binding.
        if gathered and not (plan.at_bind and plan.unrecorded) and (due := passing(plan)):
            # Another scheduler may have taken the room, and the API server would accept a bind.
            if not self._still_valid(plan):
                return now
            if self._room_is_empty(plan):
                self._barrier.let_through(plan, due)
                return math.inf
        if now >= plan.round_at:
            self._round(plan)
        return plan.round_at

    def _round(self, plan: ActivePlan) -> None:
        """Wake the absent members again, or conclude that kube-scheduler refuses their nodes."""
        now, policy = self.clock(), self.policy
        plan.round_at = now + policy.wake_interval
        real = [member for member in plan.members.values() if not member.pod.placeholder]
        order = min(member.order for member in real)
        absent = [member for member in real if not member.waiting and member.order == order]
        since = min((member.arrived for member in real if member.waiting), default=plan.progressed)
        late = Code.NOT_GATHERED(absent=len(absent), members=len(real))
        if self._until(plan, since + policy.bind_timeout - policy.wake_interval, late) <= now:
            return
        stalled = now - plan.progressed >= policy.wake_interval * 0.9
        # A kube-scheduler that is busy with other pods may simply not have come to ours.
        busy = now - self._barrier.filtered < policy.wake_interval
        for member in absent:
            member.looked_at |= member.tried
        if stalled and absent and (not busy or any(member.tried for member in absent)):
            if plan.silent_rounds and self._sleepers.any_among(absent):
                self._sleepers.wake(plan)
            else:
                plan.silent_rounds += 1
        if plan.silent_rounds > policy.wakes:
            self._refused(plan, absent)
            return
        if plan.at_bind and plan.silent_rounds and plan.open_to < 0:
            if not any(member.writing for member in real):
                self._waker.write_out(plan)
            return
        for member in absent:
            if member.tried or (stalled and not (plan.at_bind and busy)):
                member.tried = False
                self._waker.wake_at(member, now)

    def _refused(self, plan: ActivePlan, absent: list[Member]) -> None:
        for member in absent:
            plan.entry.offers.refuse(member.pod, member.node, self.clock())
        why = Code.NODES_REFUSED(members=len(absent), pod=absent[0].pod.name, node=absent[0].node)
        left_out = set(absent)
        rest = [member.assignment for member in plan.members.values() if member not in left_out]
        if not rest or self._attempts.fault(plan.entry, rest, plan.hold):
            self._plans.abandon(plan, why, failure=True)
            return
        for member in absent:
            self._plans.drop_member(member, why)
        plan.silent_rounds = 0

    def _expect(self, plan: ActivePlan) -> float:
        """Keep the room of members that do not exist yet; each arrival is planned into it."""
        entry, now = plan.entry, self.clock()
        late = plan.phase is not Phase.EXPECTING and 0 < entry.start.expect_until <= now
        if late and not all(pod.placeholder for pod, _, _ in plan.decision.assignments):
            entry.start.stop_expecting(
                0.0
            )  # members that came late have bound: keep the rest's room
        entry.start.expect(now + self.policy.expect_timeout)
        plan.phase, plan.hold.expires = Phase.EXPECTING, entry.start.expect_until
        unplanned = () if entry.in_queue.changed else entry.examined.unplanned
        if any(pod.uid not in plan.left_out for pod in unplanned):
            self._plans.abandon(plan, Code.EXPECTED_ARRIVED(), failure=False)
        elif now >= plan.hold.expires or not entry.examined.size:
            self._plans.abandon(plan, Code.EXPECTED_LATE(members=len(plan.members)), failure=False)
            self._kept.drop(entry)
        else:
            return plan.hold.expires
        return now

    def _until(self, plan: ActivePlan, deadline: float, why: Cause) -> float:
        plan.hold.expires = deadline
        if self.clock() >= deadline:
            self._plans.abandon(plan, why, failure=True)
            return -math.inf
        return deadline

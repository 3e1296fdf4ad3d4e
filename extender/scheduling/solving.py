"""A tree's turn with the solver: what it is asked, and what becomes of each answer."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

from extender.cluster.holds import HoldKind
from extender.objects.group import GroupKey
from extender.planning.decision import Decision, stamp
from extender.planning.diagnosis import diagnosed
from extender.planning.equivalence import equivalence_class
from extender.planning.shortage import Demand, demand_of
from extender.planning.stages import (
    Question,
    Stages,
    decide,
    or_elsewhere,
    out_of_turn,
    reserve,
    share,
)
from extender.planning.victims import violations
from extender.scheduling.attempts import Attempts
from extender.scheduling.component import Component, Environment
from extender.scheduling.entry import Effort, Entry, Requeue, TreeState
from extender.scheduling.execution.active import ActivePlan
from extender.scheduling.execution.barrier import Barrier
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.execution.moves import Mover
from extender.scheduling.execution.plans import KEEP_THROUGH, Plans
from extender.scheduling.execution.wakes import Waker
from extender.scheduling.fitting import Fitter
from extender.scheduling.holds import Keeper
from extender.scheduling.jobs.recovery import Recovery
from extender.scheduling.lone import LonePods
from extender.scheduling.parked import Parked
from extender.scheduling.queue import Queue
from extender.scheduling.reasons import Code, Reason, Report, Status
from extender.scheduling.reports import Reporter
from solver.plan import Outcome, Plan

_LONGEST_STALE_PAUSE = 5.0


@dataclass(eq=False)
class Solve:
    """The edge answers `question` within `limit` seconds, until there is none left."""

    entry: Entry
    effort: Effort
    stages: Stages
    question: Question
    time_limit: float
    number: int
    fingerprint: int
    equals: Hashable
    demand: Demand | None
    again: bool  # its tree has had a turn since another, whose patience is over, became due
    spent: float = 0.0
    decision: Decision | None = None  # once it stands. The search for a reservation may follow

    @property
    def root(self) -> GroupKey:
        return self.entry.root

    @property
    def limit(self) -> float:
        last = self.question.explain or self.decision is not None
        return share(self.time_limit, self.spent, last=last)

    @property
    def moot(self) -> bool:
        """Nothing that it could find would be used."""
        turn = self.entry.turn
        return turn.state is not TreeState.SOLVING or turn.solves != self.number


class Solves(Component):
    def __init__(
        self,
        env: Environment,
        queue: Queue,
        keeper: Keeper,
        reporter: Reporter,
        evictor: Evictor,
        plans: Plans,
        attempts: Attempts,
        waker: Waker,
        barrier: Barrier,
        fitter: Fitter,
        lone: LonePods,
        parked: Parked,
        mover: Mover,
        recovery: Recovery,
    ) -> None:
        super().__init__(env)
        self._queue, self._keeper, self._reporter, self._evictor = queue, keeper, reporter, evictor
        self._plans, self._attempts, self._waker, self._barrier = plans, attempts, waker, barrier
        self._fitter, self._lone, self._parked, self._mover = fitter, lone, parked, mover
        self._recovery = recovery

    def start(self, effort: Effort) -> Solve | None:
        limit = min(
            self.policy.quick_limit if effort is Effort.QUICK else math.inf, self.policy.time_limit
        )
        while popped := self._queue.pop(effort, self._plans.by_entry):
            entry, again, avoided = popped
            self._parked.forget(entry)
            try:
                self._evictor.spare_stuck()
                if entry.fitting.sizing:
                    stages = self._fitter.stages(entry, entry.fitting.sizing)
                    equals = demand = None
                elif attempt := self._attempts.planning(entry):
                    equals, demand = equivalence_class(attempt), demand_of(attempt)
                    known = entry.solved.could_fit == self._extent(entry)
                    stages = diagnosed(attempt, decide(attempt), could_fit=known)
                    if self._recovery.may_restart(entry):
                        stages = or_elsewhere(attempt, stages)
                    if avoided is not None:
                        stages = out_of_turn(replace(attempt, avoided=avoided))
                else:
                    self._queue.set_aside(entry, TreeState.INCOMPLETE)
                    self._queue.changed(entry.root)
                    continue
                question = next(stages)
            except Exception as error:
                self.fail(entry, error)
                continue
            entry.solved.unsettled = self._unsettled(entry)
            marks = entry.turn.solves, entry.examined.fingerprint, equals, demand
            return Solve(entry, effort, stages, question, limit, *marks, again)
        return None

    def answer(self, solve: Solve, plan: Plan, seconds: float) -> bool:
        entry = solve.entry
        solve.spent += seconds
        if solve.again:
            self._queue.stand_back(solve.effort, self.clock() - entry.turn.solved_at)
        if solve.moot:
            return False
        if not plan.placements and entry.examined.fingerprint != solve.fingerprint:
            self._queue.solve_ended(entry)
            return False
        try:
            solve.question = solve.stages.send(plan)
        except StopIteration as stop:
            if solve.decision is not None:
                self._reserve(solve, solve.decision, stop.value)
            elif self._conclude(solve, stop.value):
                return True
            return False
        entry.solved.unsettled |= self._unsettled(entry)
        return True

    def fail(self, entry: Entry, error: Exception) -> None:
        """A bug or a dead worker stops this tree for a while, and no other."""
        self.journal("error", group=str(entry.root), exc_info=error)
        delay = min(2 * self._plans.count_failure(entry, None), self.policy.max_backoff)
        self._queue.solve_ended(entry)
        self._queue.set_apart(entry)
        self._queue.requeue(entry, Requeue.ERROR, after=self.clock() + delay)
        self._keeper.drop(entry)
        report = Report(Status.SCHEDULER_ERROR, Code.PLANNING_FAILED(error=error))
        self._reporter.explain(entry, report)

    def accept(self, entry: Entry, decision: Decision) -> None:
        """Carry out a decision that took no solve, if it passes the check."""
        if not self._fault(entry, decision):
            self._decided(entry, decision, 0.0)
            self._commit(entry, decision)

    def _extent(self, entry: Entry) -> tuple[int, int]:
        return entry.examined.fingerprint, len(self.cluster.nodes.by_name)

    def _unsettled(self, entry: Entry) -> set[str]:
        pods = map(self.cluster.pods.get, self._barrier.binding)
        below = math.inf if entry.share.reclaims else entry.rights.evicts_below
        return {pod.node for pod in pods if pod and pod.priority < below}

    def _conclude(self, solve: Solve, decision: Decision) -> bool:
        """True if the solve goes on, to look for a reservation."""
        entry, queue, dry_run = solve.entry, self._queue, self.policy.dry_run
        improvable = decision.cost != decision.bound and not decision.settled
        unfinished = decision.outcome is Outcome.TIMED_OUT or improvable
        # A good plan now beats a better one that is too late.
        if unfinished and not (decision.assignments and entry.solved.stale) and self._retry(solve):
            return False
        if decision.outcome is Outcome.WAITING:
            queue.requeue(entry, Requeue.OUT_OF_TURN)
        elif decision.elsewhere:
            attempt = self._attempts.planning(entry)
            if not (attempt and self._recovery.restart(entry, attempt, decision.elsewhere)):
                queue.requeue(entry, Requeue.OVERTAKEN, after=self.clock() + 1)
        elif reason := self._fault(entry, decision):
            self._overtaken(entry, decision, reason)
        elif decision.assignments and not dry_run and self._lone.go_first(entry, decision):
            queue.requeue(entry, Requeue.OVERTAKEN)
        else:
            solve.decision = decision
            self._decided(entry, decision, solve.spent)
            if dry_run or not decision.assignments:
                if self._park(solve, decision) and (attempt := self._attempts.planning(entry)):
                    self._parked.reserving(entry)
                    solve.stages, solve.spent = reserve(attempt), 0.0
                    solve.question = next(solve.stages)
                    return True
            elif decision.size:
                self._fitter.resume(entry, decision, decision.size)
            else:
                same = entry.examined.fingerprint == solve.fingerprint
                seen = {pod.uid for pod in entry.examined.unplanned if same}
                plan = self._commit(entry, decision, solve)
                plan.left_out = frozenset(seen - plan.members.keys())
        queue.solve_ended(entry)
        return False

    def _retry(self, solve: Solve) -> bool:
        """Pass the tree on to a solve with the whole time limit, unless it has just had one."""
        if solve.time_limit >= self.policy.time_limit:
            return False
        self._queue.solve_ended(solve.entry)
        self._queue.requeue(solve.entry, Requeue.UNPROVEN, effort=Effort.FULL)
        return True

    def _decided(self, entry: Entry, decision: Decision, seconds: float) -> None:
        solved = entry.solved
        solved.stale = 0
        if decision.outcome is Outcome.UNSCHEDULABLE:
            solved.could_fit = None if decision.never_fits else self._extent(entry)
        solved.timeouts = solved.timeouts + 1 if decision.outcome is Outcome.TIMED_OUT else 0
        self.journal(
            "decision",
            group=str(entry.root),
            outcome=decision.outcome.value,
            proven=decision.proven,
            placed=len(decision.assignments),
            victims=[pod.key for pod in decision.victim_pods],
            seconds=seconds,
            message=decision.message,
        )

    def _fault(self, entry: Entry, decision: Decision) -> Reason | None:
        if decision.size:
            return self._fitter.fault(entry, decision, decision.size)
        if not decision.assignments:
            return None
        # A budget that flaps must not keep a tree waiting for ever.
        if decision.victims and entry.solved.stale < 3:
            [overdrawn] = violations(self.cluster, [[pod.uid for pod in decision.victim_pods]])
            if overdrawn > decision.cost.violations:
                return Code.BUDGET_CHANGED()
        own = self._keeper.kept.get(entry)
        return self._attempts.fault(entry, decision.assignments, own, decision.victims)

    def _commit(self, entry: Entry, decision: Decision, solve: Solve | None = None) -> ActivePlan:
        plan = self._plans.begin(entry, decision, self.outbox.unique())
        node, lent = decision.assignments[0].node, self._lone.loans.record(plan)
        # `preempt` can carry only single pods, all on the chosen node.
        simple = all([pod.node for pod in unit.pods] == [node] for unit in decision.victims)
        # It would delete a job's pod in a way that counts as a failure.
        simple &= not any(map(self._evictor.needs_care, decision.victim_pods))
        asked = entry in self._lone.asking and bool(decision.victims)
        if asked and simple and self._evictor.credit_at() <= self.clock():
            self._evictor.delegate(plan)
            self._lone.asking.pop(entry)({node: list(plan.victims)})
            return plan
        # Only a tree that depends on room alone has equals.
        if lent or not (solve and solve.equals and self._mover.start(plan, solve.question.problem)):
            self._waker.start_recording(plan)
        self._lone.decline(entry)
        return plan

    def _overtaken(self, entry: Entry, decision: Decision, reason: Reason) -> None:
        """The cluster changed during the solve. Keep those behind off this room, and try again."""
        pause = min(_LONGEST_STALE_PAUSE, 0.05 * (2.0 ** min(entry.solved.stale, 10) - 1))
        entry.solved.stale += 1
        self._queue.requeue(entry, Requeue.OVERTAKEN, after=self.clock() + pause)
        self.journal("overtaken", group=str(entry.root), reason=str(reason))
        if entry not in self._keeper.kept and not self.policy.dry_run:
            until = self._keeper.retry_until(entry)
            self._keeper.keep(entry, HoldKind.RETRY, decision.assignments, until)

    def _park(self, solve: Solve, decision: Decision) -> bool:
        """True if it is time to look for a reservation, or for a better one."""
        entry, now, policy = solve.entry, self.clock(), self.policy
        self._lone.decline(entry)
        self._fitter.found_no_room(entry)
        self._recovery.found_no_room(entry)
        if entry.start.expect_until > now:  # the members that came are not those that were expected
            entry.start.stop_expecting(now)
            self._queue.requeue(entry, Requeue.TREE_CHANGED)
        does_not_fit = decision.outcome is Outcome.UNSCHEDULABLE
        may_reserve = (
            does_not_fit
            and bool(entry.root.api)
            and entry.failures.count <= KEEP_THROUGH
            and not (policy.dry_run or entry.examined.standing or entry.fitting.sizing)
        )
        if not (may_reserve and self._keeper.of_kind(entry, HoldKind.RESERVATION)):
            self._keeper.drop(entry)

        times = [*entry.offers.expiries(), self._attempts.preempt_at(entry), decision.retry_at]
        if decision.outcome is Outcome.TIMED_OUT:
            times.append(now + min(12, entry.solved.timeouts**2) * policy.time_limit)
        unchanged = does_not_fit and entry.examined.fingerprint == solve.fingerprint
        demand = solve.demand if unchanged and entry.root.api else None
        short = demand is not None and self._parked.does_not_fit(entry, demand)
        self._queue.rest(
            entry,
            now if short else now + 2 * min(solve.spent, policy.time_limit),
            min((at for at in times if at > now), default=math.inf),
            solve.equals if unchanged else None,
        )
        reserve_at = entry.turn.since + policy.reserve_after if entry.rights.place.whole else now
        reserve_at = max(reserve_at, self._keeper.review_at(entry))
        reserves = may_reserve and self._parked.may_reserve(entry, reserve_at)
        self._explain(entry, decision)
        return reserves

    def _reserve(self, solve: Solve, verdict: Decision, found: Decision) -> None:
        entry = solve.entry
        if found.outcome is Outcome.TIMED_OUT and self._retry(solve):
            return
        if self._keeper.is_being_borrowed(entry):  # the search took that room to be gone for good
            self._keeper.confirm(entry)
        elif self._keeper.reserve(entry, found.assignments, found.starts_at):
            nodes = {node for _, _, node in found.assignments}
            self.journal("reserved", group=str(entry.root), nodes=len(nodes))
        if self._keeper.of_kind(entry, HoldKind.RESERVATION):
            self._parked.may_reserve(entry, self._keeper.review_at(entry))
        else:
            self._parked.reserved_nothing(entry)
        self._explain(entry, verdict)
        self._queue.solve_ended(entry)

    def _explain(self, entry: Entry, verdict: Decision) -> None:
        report = Report.of(verdict)
        reason = report.reason
        if entry.failures.last:
            reason = Code.AFTER_FAILURE(reason=reason, cause=entry.failures.last)
        if hold := self._keeper.of_kind(entry, HoldKind.RESERVATION):
            reason = Code.RESERVED(reason=reason)
            if hold.starts_at:
                reason = Code.STARTS_BY(reason=reason, time=stamp(hold.starts_at))
        self._reporter.explain(entry, report._replace(reason=reason), hold.starts_at if hold else 0)

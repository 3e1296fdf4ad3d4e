"""A tree's turn with the solver: what it is asked, and what becomes of each answer."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

from extender.cluster.holds import HoldKind
from extender.objects.group import GroupKey
from extender.planning.causes.diagnosis import diagnosed
from extender.planning.causes.why import Why
from extender.planning.decision import Decision, stamp
from extender.planning.problem.equivalence import equivalence_class
from extender.planning.room.shortage import Demand, demand_of
from extender.planning.stages.deciding import (
    Question,
    Stages,
    decide,
    or_elsewhere,
    reserve,
    share,
)
from extender.scheduling.component import Component
from extender.scheduling.deciding.attempts import Attempts
from extender.scheduling.execution.barrier import Barrier
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.execution.plans import KEEP_THROUGH, Plans
from extender.scheduling.execution.proposals import Proposals
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.jobs.provisioning import Provisioner
from extender.scheduling.jobs.recovery import Recovery
from extender.scheduling.jobs.sizing import JobSizing
from extender.scheduling.queue.entry import Effort, Entry, Requeue, TreeState
from extender.scheduling.queue.parked import Parked
from extender.scheduling.queue.states import Queue
from extender.scheduling.queue.sweep import Sweep
from extender.scheduling.reasons import Code, Report, Status
from extender.scheduling.reporting.reports import Reporter
from extender.scheduling.verbs.lone import LonePods
from solver.causes import Cause
from solver.plan import Outcome, Plan
from solver.problem import Problem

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
    swept: bool  # only the sweep has asked for it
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
        in_queue = self.entry.in_queue
        return in_queue.state is not TreeState.SOLVING or in_queue.solves != self.number


class Solves(Component):
    _queue: Queue
    _kept: KeptHolds
    _reporter: Reporter
    _evictor: Evictor
    _plans: Plans
    _attempts: Attempts
    _barrier: Barrier
    _sizing: JobSizing
    _lone: LonePods
    _parked: Parked
    _proposals: Proposals
    _provisioner: Provisioner
    _recovery: Recovery
    _sweep: Sweep

    def start(self, effort: Effort) -> Solve | None:
        limit = min(
            self.policy.quick_limit if effort is Effort.QUICK else math.inf, self.policy.time_limit
        )
        while popped := self._queue.pop(effort, self._plans.by_entry):
            entry, began = popped.entry, self.clock()
            self._parked.forget(entry)
            try:
                self._evictor.spare_stuck()
                if entry.fitting.sizing:
                    stages = self._sizing.stages(entry, entry.fitting.sizing)
                    equals = demand = None
                elif attempt := self._attempts.planning(entry):
                    equals, demand = equivalence_class(attempt), demand_of(attempt)
                    known = entry.solved.could_fit == self._extent(entry)
                    stages = diagnosed(attempt, decide(attempt), could_fit=known)
                    if self._recovery.may_restart(entry):
                        stages = or_elsewhere(attempt, stages)
                else:
                    self._queue.set_aside(entry, TreeState.INCOMPLETE)
                    self._queue.changed(entry.root)
                    continue
                question = next(stages)
            except Exception as error:
                self.fail(entry, error)
                continue
            if popped.swept:  # to build a problem can take longer than to solve it
                self._sweep.spent(self.clock() - began)
            entry.solved.unsettled = self._unsettled(entry)
            marks = entry.in_queue.solves, entry.examined.fingerprint, equals, demand
            return Solve(entry, effort, stages, question, limit, *marks, popped.again, popped.swept)
        return None

    def answer(self, solve: Solve, plan: Plan, seconds: float) -> bool:
        entry = solve.entry
        solve.spent += seconds
        if solve.swept:
            self._sweep.spent(seconds)
        if solve.again:
            self._queue.stand_back(solve.effort, self.clock() - entry.in_queue.solved_at)
        if solve.moot:
            return False
        if not plan.placements and entry.examined.fingerprint != solve.fingerprint:
            self._queue.solve_ended(entry)
            return False
        began = self.clock()
        try:
            solve.question = solve.stages.send(plan)
        except StopIteration as stop:
            if solve.decision is not None:
                self._reserve(solve, solve.decision, stop.value)
            elif self._conclude(solve, stop.value):
                return True
            return False
        if solve.swept:
            self._sweep.spent(self.clock() - began)
        entry.solved.unsettled |= self._unsettled(entry)
        return True

    def fail(self, entry: Entry, error: Exception) -> None:
        """A bug or a dead worker stops this tree for a while, and no other."""
        self.journal("error", group=str(entry.root), exc_info=error)
        delay = min(2 * self._plans.count_failure(entry, None), self.policy.max_backoff)
        self._queue.solve_ended(entry)
        self._queue.set_apart(entry)
        self._queue.requeue(entry, Requeue.ERROR, after=self.clock() + delay)
        self._kept.drop(entry)
        report = Report.plain(Status.SCHEDULER_ERROR, Code.PLANNING_FAILED(error=error))
        self._reporter.explain(entry, report)

    def accept(self, entry: Entry, decision: Decision) -> None:
        """Carry out a decision that took no solve, if it passes the check."""
        if not self._proposals.fault(entry, decision):
            self._decided(entry, decision, 0.0)
            self._proposals.carry_out(entry, decision, math.inf)

    def _extent(self, entry: Entry) -> tuple[int, int]:
        return entry.examined.fingerprint, len(self.cluster.nodes.by_name)

    def _unsettled(self, entry: Entry) -> set[str]:
        pods = map(self.cluster.pods.get, (*self._barrier.binding, *self._evictor.spared))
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
        if not decision.assignments or dry_run:
            solve.decision = decision
            self._decided(entry, decision, solve.spent, swept=solve.swept)
            if self._park(solve, decision) and (attempt := self._attempts.planning(entry)):
                self._parked.reserving(entry)
                solve.stages, solve.spent = reserve(attempt), 0.0
                solve.question = next(solve.stages)
                return True
        elif reason := self._proposals.fault(entry, decision):
            self._overtaken(entry, decision, reason)
        elif self._lone.go_first(entry, decision):
            queue.requeue(entry, Requeue.OVERTAKEN)
        else:
            self._carry_out(solve, decision)
        queue.solve_ended(entry)
        return False

    def _carry_out(self, solve: Solve, decision: Decision) -> None:
        entry, solve.decision = solve.entry, decision
        self._decided(entry, decision, solve.spent)
        if solve.swept and entry.in_queue.requeued is None and not self.cluster.freed:
            self.journal("swept", group=str(entry.root))
        same = entry.examined.fingerprint == solve.fingerprint
        seen = {pod.uid for pod in entry.examined.unplanned if same}
        # Only a tree that depends on room alone has equals.
        feasible = _most_feasible(solve.question.problem) if solve.equals else math.inf
        if plan := self._proposals.carry_out(entry, decision, feasible):
            plan.left_out = frozenset(seen - plan.members.keys())

    def _retry(self, solve: Solve) -> bool:
        """Pass the tree on to a solve with the whole time limit, unless it has just had one."""
        if solve.time_limit >= self.policy.time_limit:
            return False
        self._queue.solve_ended(solve.entry)
        self._queue.requeue(solve.entry, Requeue.UNPROVEN, effort=Effort.FULL)
        return True

    def _decided(
        self, entry: Entry, decision: Decision, seconds: float, *, swept: bool = False
    ) -> None:
        solved = entry.solved
        solved.stale = 0
        if decision.outcome is Outcome.UNSCHEDULABLE:
            solved.could_fit = None if decision.has(Why.NEVER_FITS) else self._extent(entry)
        solved.timeouts = solved.timeouts + 1 if decision.outcome is Outcome.TIMED_OUT else 0
        if swept:  # it still does not fit, which is no news
            return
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

    def _overtaken(self, entry: Entry, decision: Decision, reason: Cause) -> None:
        """The cluster changed during the solve. Keep those behind off this room, and try again."""
        pause = min(_LONGEST_STALE_PAUSE, 0.05 * (2.0 ** min(entry.solved.stale, 10) - 1))
        entry.solved.stale += 1
        self._queue.requeue(entry, Requeue.OVERTAKEN, after=self.clock() + pause)
        self.journal("overtaken", group=str(entry.root), reason=str(reason))
        if entry not in self._kept.by_entry:
            until = self._kept.retry_until(entry)
            self._kept.keep(entry, HoldKind.RETRY, decision.assignments, until)

    def _park(self, solve: Solve, decision: Decision) -> bool:
        """True if it is time to look for a reservation, or for a better one."""
        entry, now, policy = solve.entry, self.clock(), self.policy
        self._lone.decline(entry)
        self._sizing.found_no_room(entry)
        self._recovery.found_no_room(entry)
        if entry.start.expect_until > now:  # the members that came are not those that were expected
            entry.start.stop_expecting(now)
            self._queue.requeue(entry, Requeue.TREE_CHANGED)
        does_not_fit = decision.outcome is Outcome.UNSCHEDULABLE
        provisioned = self._provisioner.review(entry, decision)
        may_reserve = (
            does_not_fit
            and not provisioned
            and bool(entry.root.api)
            and entry.failures.count <= KEEP_THROUGH
            and not (policy.dry_run or entry.examined.at_minimum or entry.fitting.sizing)
        )
        if not (provisioned or (may_reserve and self._kept.of_kind(entry, HoldKind.RESERVATION))):
            self._kept.drop(entry)

        times = [*entry.offers.expiries(), self._attempts.preempt_at(entry), decision.retry_at]
        if decision.outcome is Outcome.TIMED_OUT:
            times.append(now + min(12, entry.solved.timeouts**2) * policy.time_limit)
        # Counting cannot tell a firm hold of its own from another tree's.
        unchanged = (
            does_not_fit and not provisioned and entry.examined.fingerprint == solve.fingerprint
        )
        demand = solve.demand if unchanged and entry.root.api else None
        short = demand is not None and self._parked.does_not_fit(entry, demand)
        self._queue.rest(
            entry,
            now if short else now + 2 * min(solve.spent, policy.time_limit),
            min((at for at in times if at > now), default=math.inf),
            solve.equals if unchanged and not policy.provisioning_class else None,
        )
        at_once = entry.rights.bumped or not entry.rights.place.whole
        reserve_at = now if at_once else entry.in_queue.since + policy.reserve_after
        if not solve.swept:
            reserve_at = max(reserve_at, self._kept.review_at(entry))
        reserves = may_reserve and self._parked.may_reserve(entry, reserve_at)
        self._explain(entry, decision)
        return reserves

    def _reserve(self, solve: Solve, verdict: Decision, found: Decision) -> None:
        entry = solve.entry
        if found.outcome is Outcome.TIMED_OUT and self._retry(solve):
            return
        if self._kept.is_being_borrowed(entry):  # the search took that room to be gone for good
            self._kept.confirm(entry)
        elif self._kept.reserve(entry, found.assignments, found.starts_at):
            nodes = {node for _, _, node in found.assignments}
            self.journal("reserved", group=str(entry.root), nodes=len(nodes))
        if self._kept.of_kind(entry, HoldKind.RESERVATION):
            if solve.swept:  # it does not put off the review that a real change would bring
                self._kept.review_now(entry)
            self._parked.may_reserve(entry, max(self._kept.review_at(entry), self.clock() + 1))
        else:
            self._parked.reserved_nothing(entry)
            verdict = verdict.noting(*(each for each in found.causes if each.code is Why.ENDLESS))
        self._explain(entry, verdict)
        self._queue.solve_ended(entry)

    def _explain(self, entry: Entry, verdict: Decision) -> None:
        if entry.failures.last:
            verdict = verdict.noting(Code.AFTER_FAILURE(cause=entry.failures.last))
        if name := self._provisioner.request_of(entry):
            verdict = verdict.noting(Why.NODES_ASKED(name=name))
        if hold := self._kept.of_kind(entry, HoldKind.RESERVATION):
            verdict = verdict.noting(Code.RESERVED())
            if hold.starts_at:
                verdict = verdict.noting(Code.STARTS_BY(time=stamp(hold.starts_at)))
        self._reporter.explain(entry, Report.of(verdict), hold.starts_at if hold else 0)


def _most_feasible(problem: Problem) -> int:
    """The most nodes that pass kube-scheduler's filters for any one member."""
    room = problem.free.clip(0)
    return max(int((s.eligible & (s.requests <= room).all(axis=1)).sum()) for s in problem.shapes)

"""The one way from a proposal to the cluster: check it, hold its room, and begin its steps."""

from extender.planning.causes.why import Why
from extender.planning.decision import Decision, Proposal
from extender.planning.problem.victims import violations
from extender.planning.room.ledger import what_if
from extender.planning.stages.deciding import afresh
from extender.planning.stages.fitting import sized
from extender.planning.trees.tree import tree_of
from extender.scheduling.component import Component
from extender.scheduling.deciding.attempts import Attempts, checked
from extender.scheduling.execution.active import ActivePlan
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.execution.moves import MovesUnderWay
from extender.scheduling.execution.plans import Plans
from extender.scheduling.execution.wakes import Waker
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.holds.loans import Loans
from extender.scheduling.jobs.recovery import Recovery
from extender.scheduling.jobs.sizing import JobSizing
from extender.scheduling.queue.entry import Entry
from extender.scheduling.reasons import Code
from extender.scheduling.verbs.lone import LonePods
from solver.causes import Cause

_BUDGET_RETRIES = 3  # a budget that flaps must not keep a tree waiting for ever


class Proposals(Component):
    _attempts: Attempts
    _evictor: Evictor
    _sizing: JobSizing
    _kept: KeptHolds
    _loans: Loans
    _lone: LonePods
    _moves: MovesUnderWay
    _plans: Plans
    _recovery: Recovery
    _waker: Waker

    def fault(self, entry: Entry, decision: Decision) -> Cause | None:
        """Why its proposal does not hold in the cluster as it is now."""
        proposal, own = decision.proposal, self._kept.by_entry.get(entry)
        if proposal.size or proposal.restarted:
            return self._fault_of_pods_to_come(entry, proposal)
        if proposal.victims and not decision.moves and entry.solved.stale < _BUDGET_RETRIES:
            [overdrawn] = violations(self.cluster, [[pod.uid for pod in decision.victim_pods]])
            if overdrawn > decision.cost.violations:
                return Code.BUDGET_CHANGED()
        return self._attempts.fault(entry, proposal.assignments, own, proposal.victims)

    def carry_out(self, entry: Entry, decision: Decision, feasible: float) -> ActivePlan | None:
        """It has no fault. There is a plan to follow unless its pods have yet to be created.

        `feasible` is the most nodes that kube-scheduler may find for one of its members.
        """
        proposal = decision.proposal
        if proposal.size:
            self._sizing.resume(entry, decision, proposal.size)
            return None
        if proposal.restarted:
            self._recovery.restart(entry, proposal.assignments)
            return None
        plan = self._plans.begin(entry, decision, self.outbox.unique())
        self._moves.begin(plan)
        on_loan = self._loans.record(plan)
        if self._scheduler_may_evict(plan):
            self._evictor.delegate(plan)
            self._lone.asking.pop(entry)({proposal.assignments[0].node: list(plan.victims)})
            return plan
        if on_loan:
            self._waker.start_recording(plan)
        else:
            self._waker.start(plan, feasible)
        self._lone.decline(entry)
        return plan

    def _fault_of_pods_to_come(self, entry: Entry, proposal: Proposal) -> Cause | None:
        tree, sizing = tree_of(self.cluster, entry.root), entry.fitting.sizing
        if entry.in_queue.changed or (
            proposal.size and not (sizing and proposal.size in sizing.sizes)
        ):
            return Code.JOB_CHANGED()
        if proposal.size and sizing:
            attempt = self._attempts.at(entry, sized(self.cluster, tree, sizing, proposal.size))
        elif self._evictor.credit_at() > self.clock():
            return Code.RATE_LIMITED()
        else:
            attempt = afresh(self._attempts.at(entry, tree))
        with what_if(self.cluster, leaving=proposal.restarted):
            return checked(attempt, proposal.assignments, proposal.victims)

    def _scheduler_may_evict(self, plan: ActivePlan) -> bool:
        """A waiting `preempt` call can carry single pods on one node that need no care."""
        decision = plan.decision
        if plan.entry not in self._lone.asking or not decision.victims:
            return False
        node = decision.assignments[0].node
        return (
            all([pod.node for pod in unit.pods] == [node] for unit in decision.victims)
            and not any(map(self._evictor.needs_care, decision.victim_pods))
            and not (decision.has(Why.NOTICE) or decision.moves)
            and self._evictor.credit_at() <= self.clock()
        )

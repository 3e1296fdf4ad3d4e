"""The queue's solves: which tree is next, and what becomes of each answer."""

import math
from dataclasses import dataclass, replace

from extender.lifecycle import evictions, jobs, lone, plans, reports, wakes
from extender.lifecycle.attempts import fault_in, planning_attempt, preempt_at
from extender.lifecycle.context import Context
from extender.lifecycle.entries import ActivePlan, Entry, Lane, Phase
from extender.planning.attempt import Attempt
from extender.planning.decision import Decision
from extender.planning.stages import Question, Stages, decide, reserve, share
from extender.planning.tree import tree_of
from extender.planning.victims import violations
from solver.plan import Outcome, Plan

QUICK_LIMIT = 0.5
RESERVATION_AGE = 30.0  # before a better one is looked for
_PATIENCE = 2.0  # of a tree that is due, while those ahead of it are solved again and again
_FLEETING = 5.0  # how long the room of a plan that came too late is kept for the next try


@dataclass(eq=False)
class Solve:
    """One tree's turn in a lane. The edge answers `question` until there is none left."""

    entry: Entry
    lane: Lane
    stages: Stages
    question: Question
    began: float
    time_limit: float
    reserving: bool
    fingerprint: int
    again: bool  # its tree has had a turn since another, whose patience is over, became due

    def limit(self, now: float) -> float:
        last = self.question.explain or self.reserving
        return share(self.time_limit, now - self.began, last=last)

    @property
    def moot(self) -> bool:
        """Nothing that it could find would be used."""
        return not self.entry.plannable


def is_due(entry: Entry, now: float) -> bool:
    wanted = entry.reserving or (entry.due and entry.solve_at <= now)
    return entry.plannable and not entry.solving and wanted


def start(ctx: Context, lane: Lane) -> Solve | None:
    """Begin the first solve in the queue that is due in this lane.

    On a busy cluster, trees that do not fit are due all the time. They get half of the lane.
    """
    now = ctx.clock()
    due = [e for e in ctx.entries.values() if e.lane is lane and is_due(e, now)]
    for entry in due:
        entry.due_since = min(entry.due_since, now)
    overdue = min((e.due_since for e in due if e.due_since + _PATIENCE < now), default=math.inf)
    yielding = now < ctx.yielding[lane]
    for entry in sorted(due, key=lambda e: (yielding and e.solved_at > overdue, e.rank)):
        again = entry.solved_at > overdue
        if entry.changed and (entry.plans or again):
            continue
        if entry.changed:  # it is examined within moments, and keeps its place meanwhile
            return None
        reserving, entry.reserving = entry.reserving, False
        entry.due &= reserving  # room that was freed since the last solve still needs one
        entry.due_since, entry.solved_at = math.inf, now
        try:
            _spare_stuck(ctx)
            if entry.sizing:
                stages = jobs.stages(ctx, entry, entry.sizing)
            elif attempt := planning_attempt(ctx, entry):
                stages = reserve(attempt) if reserving else decide(attempt)
            else:
                entry.fingerprint = 0
                continue
            question = next(stages)
        except Exception as error:
            fail(ctx, entry, error)
            continue
        limit = min(QUICK_LIMIT if lane is Lane.QUICK else math.inf, ctx.policy.time_limit)
        entry.solving = True
        entry.unsettled = _unsettled(ctx, entry) | (entry.unsettled if reserving else set())
        return Solve(entry, lane, stages, question, now, limit, reserving, entry.fingerprint, again)
    return None


def answer(ctx: Context, solve: Solve, plan: Plan) -> bool:
    """Take the solver's answer. True if `solve.question` is now another one."""
    entry = solve.entry
    if solve.again:
        ctx.yielding[solve.lane] = 2 * ctx.clock() - solve.began
    if solve.moot or (not plan.placements and entry.fingerprint != solve.fingerprint):
        entry.solving, entry.due = False, True
        ctx.touched.add(entry)
        return False
    try:
        solve.question = solve.stages.send(plan)
    except StopIteration as stop:
        entry.solving = False
        ctx.touched.add(entry)
        (_reserve if solve.reserving else _conclude)(ctx, solve, stop.value)
        return False
    entry.unsettled |= _unsettled(ctx, entry)
    return True


def fail(ctx: Context, entry: Entry, error: Exception) -> None:
    """A bug or a dead worker stops this tree for a while, and no other."""
    ctx.journal("error", group=str(entry.root), exc_info=error)
    entry.solving, entry.due = False, True
    entry.failures += 1
    entry.solve_at = ctx.clock() + min(ctx.policy.max_backoff, 2.0 ** min(entry.failures, 20))
    plans.drop_kept(ctx, entry)
    reports.explain(ctx, entry, "SchedulerError", f"planning failed: {error!r}")
    ctx.touched.add(entry)


def accept(ctx: Context, entry: Entry, decision: Decision) -> bool:
    """Carry out a decision that took no solve, if it passes the check."""
    if _fault(ctx, entry, decision):
        return False
    _journal(ctx, entry, decision, 0.0)
    _commit(ctx, entry, decision)
    return True


def _spare_stuck(ctx: Context) -> None:
    """A pod that is long overdue is no room on its way, whoever deleted it."""
    overdue = ctx.clock() - ctx.policy.victim_timeout
    for uid, pod in list(ctx.cluster.terminating.items()):
        if pod.deadline <= overdue and uid not in ctx.spared:
            evictions.spare(ctx, uid)


def _unsettled(ctx: Context, entry: Entry) -> set[str]:
    pods = (ctx.cluster.pods.get(uid) for uid in ctx.binding)
    return {pod.node for pod in pods if pod and pod.priority < entry.rank.priority}


def _conclude(ctx: Context, solve: Solve, decision: Decision) -> None:
    entry, now = solve.entry, ctx.clock()
    unfinished = decision.outcome is Outcome.TIMED_OUT or decision.cost != decision.bound
    settle = (
        decision.assignments and entry.stale
    )  # a good plan now beats a better one that is too late
    if (
        solve.lane is Lane.QUICK
        and ctx.policy.time_limit > QUICK_LIMIT
        and unfinished
        and not settle
    ):
        entry.lane, entry.due = Lane.SLOW, True
        return
    entry.lane = Lane.QUICK
    if reason := _fault(ctx, entry, decision):
        _overtaken(ctx, entry, decision, reason)
    elif decision.assignments and not ctx.policy.dry_run and lone.go_first(ctx, entry, decision):
        entry.due = True
    else:
        _journal(ctx, entry, decision, now - solve.began)
        entry.timeouts = entry.timeouts + 1 if decision.outcome is Outcome.TIMED_OUT else 0
        if ctx.policy.dry_run or not decision.assignments:
            _park(ctx, solve, decision)
        elif decision.size:
            reports.planned(entry)
            jobs.resume(ctx, entry, decision)
        else:
            seen = entry.unplanned if entry.fingerprint == solve.fingerprint else ()
            plan = _commit(ctx, entry, decision)
            plan.left_out = frozenset(pod.uid for pod in seen if pod.uid not in plan.slots)


def _journal(ctx: Context, entry: Entry, decision: Decision, seconds: float) -> None:
    ctx.journal(
        "decision",
        group=str(entry.root),
        outcome=decision.outcome.value,
        proven=decision.proven,
        placed=len(decision.assignments),
        victims=[pod.key for pod in decision.victim_pods],
        seconds=seconds,
        message=decision.message,
    )


def _fault(ctx: Context, entry: Entry, decision: Decision) -> str:
    if decision.size:
        return jobs.fault_in(ctx, entry, decision)
    if not decision.assignments:
        return ""
    # A budget that flaps must not keep a tree waiting for ever.
    if decision.victims and entry.stale < 3:
        attempt = Attempt(ctx.cluster, ctx.policy, tree_of(ctx.cluster, entry.root), entry.rank)
        [overdrawn] = violations(attempt, [[pod.uid for pod in decision.victim_pods]])
        if overdrawn > decision.cost.violations:
            return "a PodDisruptionBudget allows fewer disruptions than it did"
    return fault_in(ctx, entry, decision.assignments, entry.kept, decision.victims)


def _commit(ctx: Context, entry: Entry, decision: Decision) -> ActivePlan:
    plan = plans.begin(ctx, entry, decision, ctx.unique())
    entry.fingerprint, entry.plannable = 0, False
    reports.planned(entry)
    asker, entry.asker = entry.asker, None
    if asker and lone.can_delegate(ctx, decision) and evictions.credit_at(ctx) <= ctx.clock():
        plan.delegated, plan.evicted, plan.phase = True, True, Phase.EVICTING
        ctx.eviction_credit -= len(plan.victims)
    else:
        wakes.start_recording(ctx, plan)
    if asker:
        asker(plan if plan.delegated else None)
    return plan


def _overtaken(ctx: Context, entry: Entry, decision: Decision, reason: str) -> None:
    """The cluster changed during the solve. Keep those behind off this room, and try again."""
    entry.stale += 1
    entry.due = True
    entry.solve_at = ctx.clock() + min(_FLEETING, 0.05 * (2.0 ** min(entry.stale - 1, 10) - 1))
    ctx.journal("overtaken", group=str(entry.root), reason=reason)
    if entry.kept is None and not ctx.policy.dry_run:
        _keep(ctx, entry, decision)


def _park(ctx: Context, solve: Solve, decision: Decision) -> None:
    entry, now, policy = solve.entry, ctx.clock(), ctx.policy
    if entry.failure:
        decision = replace(decision, message=f"{decision.message}; its last plan: {entry.failure}")
    held = entry.kept is not None and entry.kept.reservation and entry.reserve_at > 0
    reports.conclude(ctx, entry, _reserved(decision) if held else decision)
    entry.stale = 0
    entry.solve_at = now + min(2 * (now - solve.began), 2 * policy.time_limit)
    lone.decline(entry)
    if entry.sizing and entry.sizing.resumed:  # its room is gone, so its pods will queue as any do
        entry.room_until = now
        ctx.tree_changed(entry.root)
    if entry.expect_until > now:  # the members that came are not those that were expected
        entry.expect_until, entry.due = now, True

    reserve_at = entry.since + policy.reserve_after if entry.rank.whole else now
    may_reserve = (
        decision.outcome is Outcome.UNSCHEDULABLE
        and entry.root.api
        and entry.failures <= plans.KEEP_THROUGH
        and not (policy.dry_run or entry.standing or entry.sizing)
    )
    if not (held and may_reserve):
        plans.drop_kept(ctx, entry)
    if may_reserve and now >= reserve_at and (not held or now >= entry.reserve_at):
        entry.reserving = True
    times = [until for nodes in entry.refused.values() for until in nodes.values()]
    times.append(preempt_at(ctx, entry))
    if may_reserve:
        times.append(entry.reserve_at if held else reserve_at)
    if decision.outcome is Outcome.TIMED_OUT:
        times.append(now + min(12, entry.timeouts**2) * policy.time_limit)
    entry.retry_at = min((at for at in times if at > now), default=math.inf)


def _reserve(ctx: Context, solve: Solve, decision: Decision) -> None:
    entry = solve.entry
    entry.reserve_at = ctx.clock() + RESERVATION_AGE
    if decision.outcome is Outcome.TIMED_OUT and solve.lane is Lane.QUICK:
        entry.lane, entry.reserving = Lane.SLOW, True
        return
    entry.lane = Lane.QUICK
    wanted = {assignment.pod.uid: assignment.node for assignment in decision.assignments}
    kept = {uid: node for uid, (_, node) in entry.kept.pods.items()} if entry.kept else {}
    if wanted != kept:
        plans.drop_kept(ctx, entry)
        if decision.assignments:
            _keep(ctx, entry, decision)
            ctx.journal("reserved", group=str(entry.root), nodes=len(set(wanted.values())))
            if entry.verdict and not kept:
                reports.conclude(ctx, entry, _reserved(entry.verdict))


def _reserved(verdict: Decision) -> Decision:
    return replace(verdict, message=f"{verdict.message}; room is kept for it as running pods end")


def _keep(ctx: Context, entry: Entry, decision: Decision) -> None:
    holds = ctx.cluster.holds
    entry.kept = holds.open(entry.root, entry.rank, reservation=True)
    for pod, _, node in decision.assignments:
        holds.add(entry.kept, pod, node)

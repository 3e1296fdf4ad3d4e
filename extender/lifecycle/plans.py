"""How a plan begins and ends: its hold, its slots and its claim on its victims."""

import math
from collections import Counter

from extender.cluster.running import State
from extender.lifecycle import evictions, record, reports
from extender.lifecycle.context import Context
from extender.lifecycle.entries import ActivePlan, Entry, Lane, Phase, Slot
from extender.lifecycle.writes import Annotate
from extender.objects.names import PLAN_ANNOTATION, WAKE_ANNOTATION
from extender.objects.pod import Pod
from extender.planning.decision import Decision
from extender.planning.rules.affinity import leaders
from extender.planning.tree import tree_of

# A tree keeps its room through this many failed plans in a row, and then blocks nobody.
KEEP_THROUGH = 2
# After more plans than this have evicted and failed, it pauses before each further eviction.
_WASTE_THROUGH = 2
_LONGEST_PAUSE = 6 * 3600.0


def begin(ctx: Context, entry: Entry, decision: Decision, plan_id: str) -> ActivePlan:
    """Hold the room of a decision that has just passed its check."""
    cluster, now = ctx.cluster, ctx.clock()
    hold = cluster.holds.open(entry.root, entry.rank)
    plan = ActivePlan(plan_id, entry, decision, hold, progressed=now, checked=now)
    tree = tree_of(cluster, entry.root)
    standing = tree.standing()
    for pod, _, node in decision.assignments:
        cluster.holds.add(hold, pod, node)
    waves = leaders(cluster, [assignment.pod for assignment in decision.assignments])
    for assignment in sorted(decision.assignments, key=lambda s: waves.get(s.pod.uid, math.inf)):
        pod = assignment.pod
        old = any(p.uid not in entry.stranded for p in tree.leaves[assignment.group].running[:1])
        first = assignment.group not in standing and not old
        plan.slots[pod.uid] = ctx.slots[pod.uid] = Slot(
            assignment, plan, first, waves.get(pod.uid, math.inf)
        )
        plan.absent += not pod.placeholder
        entry.told.pop(pod.uid, None)
    if entry.kept:
        hold.turned_away, entry.kept.turned_away = entry.kept.turned_away, set()
        if entry.kept.amounts != hold.amounts:
            ctx.wake_turned_away(hold)
        drop_kept(ctx, entry)
    plan.unstarted = list(decision.victims)
    for pod in decision.victim_pods:
        _condemn(ctx, plan, pod)
    for node in hold.amounts:
        suspect_plans_on(ctx, node, below=entry.rank.priority)
    entry.plans.append(plan)
    entry.verdict, entry.stale, entry.lane = None, 0, Lane.QUICK
    entry.starting |= entry.root not in standing
    ctx.tree_changed(entry.root)
    return plan


def head(slot: Slot) -> record.Head:
    return record.Head(slot.plan.id, slot.assignment.node, slot.first)


def suspect_plans_on(ctx: Context, node: str, below: float = math.inf) -> None:
    for hold in ctx.cluster.holds.on_node.get(node, ()):
        if hold.rank.priority < below and (entry := ctx.entries.get(hold.root)):
            for plan in entry.plans:
                plan.suspect = True
            ctx.touched.add(entry)


def victim_gone(ctx: Context, uid: str) -> None:
    entry = ctx.victims.pop(uid)
    ctx.touched.add(entry)
    for plan in entry.plans:
        if (pod := plan.victims.pop(uid, None)) is not None:
            plan.hold.freeing[pod.node] -= Counter(dict(pod.needs.requests))
            plan.progressed = ctx.clock()


def remove_slot(ctx: Context, slot: Slot, error: str) -> None:
    """Take a member out of its plan, answering any call that waits for it."""
    plan, pod = slot.plan, slot.assignment.pod
    if plan.slots.pop(pod.uid, None) is None:
        return
    del ctx.slots[pod.uid]
    if pod.uid in plan.hold.pods:
        plan.absent -= not slot.waiting and not pod.placeholder
    plan.unrecorded.discard(pod.uid)
    if (now := ctx.cluster.pending.get(pod.uid)) and (root := ctx.root_of(now)) != plan.entry.root:
        ctx.tree_changed(root)  # its new tree has left it out while it had a plan
    waiting, slot.waiting = slot.waiting, []
    for answer in waiting:
        answer(error)


def drop_member(ctx: Context, slot: Slot, why: str, *, clear: bool = True) -> None:
    pod, _, node = slot.assignment
    remove_slot(ctx, slot, f"gangsat: {slot.plan.entry.root}: {why}")
    ctx.cluster.holds.remove(slot.plan.hold, pod.uid)
    ctx.freed.add(node)
    ctx.wake_turned_away(slot.plan.hold)
    if clear:
        _clear(ctx, slot)
    ctx.tree_changed(slot.plan.entry.root)


def complete(ctx: Context, plan: ActivePlan) -> None:
    """No member is left to bind."""
    entry = plan.entry
    members = (ctx.cluster.pods.get(assignment.pod.uid) for assignment in plan.decision.assignments)
    if plan.open_to < 0 and not any(pod and pod.node for pod in members):
        abandon(ctx, plan, "no member is left to place", failure=False)
        return
    _end(ctx, plan)
    ctx.close_hold(plan.hold)
    entry.failures, entry.failure, entry.wasted = 0, "", 0
    entry.offered_only &= any(
        at > ctx.clock() for nodes in entry.refused.values() for at in nodes.values()
    )
    ctx.journal("bound", group=str(entry.root), plan=plan.id, waited=ctx.clock() - entry.since)
    entry.since = ctx.clock()


def abandon(
    ctx: Context, plan: ActivePlan, why: str, *, failure: bool, quiet: bool = False
) -> None:
    """Give a plan up and have the remainder planned again, after a back-off if it is a failure.

    The room stays held meanwhile, as the scheduler would hand it to anyone.
    """
    entry, now = plan.entry, ctx.clock()
    for slot in list(plan.slots.values()):
        if slot.assignment.pod.uid in plan.hold.pods:
            _clear(ctx, slot)
        remove_slot(ctx, slot, f"gangsat: {entry.root}: its plan was cancelled: {why}")
    _end(ctx, plan)
    message = f"planning again: {why}"
    if failure:
        delay = min(ctx.policy.max_backoff, ctx.policy.backoff * 2.0 ** min(entry.failures, 20))
        entry.failures, entry.failure, entry.solve_at = entry.failures + 1, why, now + delay
        message = f"plan {entry.failures} failed, backing off for {delay:g} s: {why}"
        entry.wasted += plan.evicted
        if plan.evicted and entry.wasted > _WASTE_THROUGH:
            doublings = min(entry.wasted - _WASTE_THROUGH - 1, 20)
            entry.pause = min(_LONGEST_PAUSE, ctx.policy.max_backoff * 2.0**doublings)
            entry.paused_until = now + entry.pause
    drop_kept(ctx, entry)
    if entry.failures <= KEEP_THROUGH:
        entry.kept, plan.hold.ready = plan.hold, False
        plan.hold.freeing.clear()
    else:
        ctx.close_hold(plan.hold)
    entry.due = True
    reports.explain(ctx, entry, "Waiting", message)
    if not quiet:
        reports.announce(ctx, entry, "PlanCancelled", why)
        ctx.journal(
            "cancelled", group=str(entry.root), plan=plan.id, reason=why, evicted=plan.evicted
        )


def drop_kept(ctx: Context, entry: Entry) -> None:
    if entry.kept is not None:
        hold, entry.kept = entry.kept, None
        ctx.close_hold(hold)


def _condemn(ctx: Context, plan: ActivePlan, pod: Pod) -> None:
    plan.victims[pod.uid] = pod
    plan.hold.freeing.setdefault(pod.node, Counter()).update(dict(pod.needs.requests))
    ctx.victims[pod.uid] = plan.entry
    ctx.cluster.treat(pod.uid, State.LEAVING)
    ctx.freed.add(pod.node)
    if (root := ctx.root_of(pod)) in ctx.entries:
        ctx.tree_changed(root)


def _end(ctx: Context, plan: ActivePlan) -> None:
    """Let go of the victims that no deletion has reached."""
    plan.phase = Phase.ENDED
    plan.entry.plans.remove(plan)
    for eviction in plan.evictions:
        evictions.withdraw(ctx, eviction)
    for unit in plan.unstarted:
        for pod in unit.pods:
            evictions.reprieve(ctx, pod.uid)
    for uid, pod in plan.victims.items():
        ctx.victims.pop(uid, None)
        suspect_plans_on(ctx, pod.node)
    ctx.tree_changed(plan.entry.root)


def _clear(ctx: Context, slot: Slot) -> None:
    """A stale nomination would keep blocking others."""
    pod = slot.assignment.pod
    if pod.uid in ctx.cluster.pending and not slot.writing:  # else when that write returns
        clear_pod(ctx, pod)


def clear_pod(ctx: Context, pod: Pod) -> None:
    ctx.write(Annotate(pod.ref, {PLAN_ANNOTATION: None, WAKE_ANNOTATION: ctx.unique()}, ""))

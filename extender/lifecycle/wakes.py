"""Writing a plan to its members: one patch records it, nominates the node and wakes the pod."""

import math
from functools import partial

from extender.lifecycle import plans, record
from extender.lifecycle.context import Context
from extender.lifecycle.entries import ActivePlan, Phase, Slot
from extender.lifecycle.writes import Annotate, Result
from extender.objects.names import PLAN_ANNOTATION, WAITING_ANNOTATION, WAKE_ANNOTATION

_SOONEST = 0.1


def start_recording(ctx: Context, plan: ActivePlan, *, anchored: bool = False) -> None:
    """Write the anchor, then every other member. `anchored` says that the anchor is there."""
    real = [slot for slot in plan.slots.values() if not slot.assignment.pod.placeholder]
    plan.unrecorded = {slot.assignment.pod.uid for slot in real if not slot.recorded}
    if anchored or not real:
        _write_heads(ctx, plan)
    else:
        _write_anchor(ctx, real[0])


def wake_at(ctx: Context, slot: Slot, at: float) -> None:
    slot.wake_at = min(slot.wake_at, at)
    slot.plan.next_wake = min(slot.plan.next_wake, at)
    ctx.touched.add(slot.plan.entry)


def wake_soon(ctx: Context, slot: Slot) -> None:
    """Sooner at first, so that a lost race costs little and a refusal causes no storm."""
    if slot.plan.phase is Phase.ARRIVING or slot.plan.hold.ready:
        delay = min(_SOONEST * 2.0 ** min(slot.wakes, 10), ctx.policy.wake_interval)
    else:  # only to keep it nominated while its victims go
        delay = ctx.policy.wake_interval * 2.0 ** min(slot.wakes, 6)
    wake_at(ctx, slot, ctx.clock() + delay)


def wake_due(ctx: Context, plan: ActivePlan) -> float:
    now = ctx.clock()
    if plan.next_wake <= now:
        plan.next_wake = math.inf
        for uid, slot in plan.slots.items():
            if slot.wake_at > now:
                plan.next_wake = min(plan.next_wake, slot.wake_at)
            elif slot.writing:
                continue  # `_written` looks again
            elif (slot.waiting and slot.recorded) or uid not in ctx.cluster.pending:
                slot.wake_at = math.inf
            elif not plan.anchor:
                _write(ctx, slot, None)
            elif uid == plan.anchor_uid:  # the same text, as the last try may have landed
                _write(ctx, slot, plan.anchor)
    return plan.next_wake


def _write_anchor(ctx: Context, slot: Slot) -> None:
    plan = slot.plan
    assignments = ((assignment.pod, assignment.node) for assignment in plan.assignments())
    plan.anchor = record.encode_plan(
        plans.head(slot), ctx.clock(), assignments, plan.victims.values()
    )
    plan.anchor_uid = slot.assignment.pod.uid
    _write(ctx, slot, plan.anchor)


def _write_heads(ctx: Context, plan: ActivePlan) -> None:
    for uid, slot in plan.slots.items():
        if uid in plan.unrecorded and not slot.writing:
            _write(ctx, slot, None)


def _write(ctx: Context, slot: Slot, anchor: str | None) -> None:
    notes: dict[str, str | None] = {WAKE_ANNOTATION: ctx.unique()}
    if not slot.recorded:
        notes[PLAN_ANNOTATION] = anchor or record.encode_head(plans.head(slot))
        plan = slot.plan  # `filter` cannot say it: with no room yet, it may never be called
        said = f"gangsat: {plan.entry.root}: {plan.decision.message}; waiting for victims to exit"
        notes[WAITING_ANNOTATION] = said if plan.decision.victims else None
    slot.writing, slot.wake_at, slot.turned_away = True, math.inf, False
    slot.wakes += slot.recorded
    ctx.write(
        Annotate(slot.assignment.pod.ref, notes, _nomination(slot)),
        partial(_written, ctx, slot, bool(anchor)),
    )


def _nomination(slot: Slot) -> str:
    """Nominated siblings count toward a node's skew, and can shut one another out for good.

    So a member with topology spread is nominated only if sampling hides its node, and alone there.
    """
    pod, _, node = slot.assignment
    if not pod.needs.spread:
        return node
    slots = slot.plan.slots.values()
    hidden = (s for s in slots if s.sampled and s.assignment.node == node and not s.waiting)
    return node if slot.sampled and next(hidden, None) is slot else ""


def _written(ctx: Context, slot: Slot, anchor: bool, result: Result) -> None:
    plan, pod = slot.plan, slot.assignment.pod
    slot.writing = False
    ctx.touched.add(plan.entry)
    if plan.slots.get(pod.uid) is not slot:
        if (successor := ctx.slots.get(pod.uid)) is not None:  # ours may have landed on top of its
            successor.recorded = successor.recorded and successor.writing
            wake_soon(ctx, successor)
        elif pod.uid in ctx.cluster.pending:
            plans.clear_pod(ctx, pod)
        return
    if result.ok:
        slot.recorded = True
        plan.unrecorded.discard(pod.uid)
        if anchor:
            plan.anchor = ""
            _write_heads(ctx, plan)
        plan.next_wake = min(plan.next_wake, slot.wake_at)
    elif result.refused and not slot.recorded:
        plan.fault = f"the plan could not be recorded on {pod.name}: {result.message}"
    else:
        wake_at(ctx, slot, ctx.clock() + min(1.0, ctx.policy.wake_interval))

"""The barrier: a member's bind call waits until every member of its plan has made one."""

import math
from collections.abc import Callable
from functools import partial

from extender.cluster.running import State
from extender.lifecycle import plans, wakes
from extender.lifecycle.context import Context
from extender.lifecycle.entries import ActivePlan, Answer, Slot
from extender.lifecycle.writes import Annotate, Bind, Result
from extender.objects.names import WAITING_ANNOTATION
from extender.objects.pod import Pod

BIND_ATTEMPTS = 3


def arrive(ctx: Context, slot: Slot, answer: Answer) -> None:
    plan, now = slot.plan, ctx.clock()
    if not slot.waiting:
        plan.absent -= 1
        plan.progressed, plan.silent_rounds = now, 0
        slot.arrived, slot.turned_away = now, False
    slot.waiting.append(answer)
    ctx.touched.add(plan.entry)


def depart(ctx: Context, uid: str, answer: Answer) -> None:
    """The caller has hung up, and the scheduler has given the member's room back."""
    slot = ctx.slots.get(uid)
    if slot is not None and answer in slot.waiting:
        slot.waiting.remove(answer)
        if not slot.waiting:
            slot.plan.absent += 1
            wakes.wake_soon(ctx, slot)


def passing(plan: ActivePlan) -> list[Slot]:
    """The members that may be bound now: all of the earliest wave, once all are here."""
    held = [plan.slots[uid] for uid, (pod, _) in plan.hold.pods.items() if not pod.placeholder]
    wave = min((slot.wave for slot in held), default=math.inf)
    due = [slot for slot in held if slot.wave == wave]
    if wave <= plan.open_to:  # a bind failed, and its retry waits for nobody
        return [slot for slot in due if slot.waiting]
    return due if not plan.binding and all(slot.waiting for slot in due) else []


def let_through(ctx: Context, plan: ActivePlan, slots: list[Slot]) -> None:
    plan.open_to = max(plan.open_to, slots[0].wave)
    for slot in slots:
        pod, _, node = slot.assignment
        ctx.cluster.holds.remove(plan.hold, pod.uid)
        plan.binding += 1
        waiting, slot.waiting = slot.waiting, []
        bind(ctx, pod, node, waiting, partial(_member_bound, ctx, slot))


def bind(
    ctx: Context,
    pod: Pod,
    node: str,
    waiting: list[Answer],
    then: Callable[[Result], None] | None = None,
) -> None:
    """The pod takes its room from now on, and cannot be a victim until the server has answered."""
    ctx.binding[pod.uid] = waiting
    ctx.cluster.assume(pod.uid, node)
    ctx.cluster.treat(pod.uid, State.FIXED)

    def done(result: Result) -> None:
        if not result.ok:
            ctx.cluster.forget(pod.uid)
        ctx.cluster.treat(pod.uid, None)
        if then is not None:
            then(result)
        elif not result.ok:
            ctx.freed.add(node)
        ctx.settled.add(node)
        for answer in ctx.binding.pop(pod.uid):
            answer("" if result.ok else f"gangsat: binding {pod.key} failed: {result.message}")

    ctx.write(Bind(pod.ref, node), done)


def _member_bound(ctx: Context, slot: Slot, result: Result) -> None:
    plan, (pod, _, node) = slot.plan, slot.assignment
    entry, now = plan.entry, ctx.clock()
    plan.binding -= 1
    plan.progressed, plan.silent_rounds = now, 0
    ctx.tree_changed(entry.root)
    if slot.first and not result.refused and not result.gone:  # an unanswered bind may have landed
        entry.stranded.setdefault(pod.uid, now)
    if result.ok and plan.decision.victims:
        ctx.write(Annotate(pod.ref, {WAITING_ANNOTATION: None}))
    if result.ok or pod.uid not in ctx.cluster.pending:
        plans.remove_slot(ctx, slot, "")
        plan.suspect |= not result.ok
        if slot.wave < math.inf and not plan.binding:
            for follower in plan.slots.values():
                wakes.wake_at(ctx, follower, now)
        return
    slot.bind_failures += 1
    ctx.cluster.holds.add(plan.hold, pod, node)
    plan.absent += 1
    if result.refused or slot.bind_failures >= BIND_ATTEMPTS:
        plan.fault = f"binding {pod.name} to {node} was refused: {result.message}"
    else:
        wakes.wake_soon(ctx, slot)

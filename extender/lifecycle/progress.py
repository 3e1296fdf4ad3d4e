"""Moving a plan on: record it, evict for it, wait for its room, and gather its members."""

import math

from extender.devices.held import awaits_devices
from extender.lifecycle import barrier, evictions, plans, reports, wakes
from extender.lifecycle.attempts import fault_in
from extender.lifecycle.context import Context
from extender.lifecycle.entries import ActivePlan, Phase, Slot
from extender.objects.group import Condition
from extender.planning.attempt import signature_of
from extender.planning.decision import counted
from extender.planning.rules.leaving import in_the_way

REFUSED_FOR = 300.0
LONGEST_GRACE = 3600.0  # tenants choose their grace periods; no plan waits longer for one
_CHECK_PAUSE_PER_MEMBER = 0.0005  # keeps checks of a large plan to a small share of the time


def advance(ctx: Context, plan: ActivePlan) -> float:
    """Do what can be done now, and say when to be called again."""
    now = ctx.clock()
    if plan.binding:  # its outcome decides what comes next
        return math.inf
    if plan.fault:
        plans.abandon(ctx, plan, plan.fault, failure=True)
        return now
    if not plan.slots:
        plans.complete(ctx, plan)
        return now
    if not plan.absent and all(slot.assignment.pod.placeholder for slot in plan.slots.values()):
        return _expect(ctx, plan)
    check_at = plan.checked + _CHECK_PAUSE_PER_MEMBER * len(plan.slots)
    if plan.suspect and now >= check_at and not _still_valid(ctx, plan):
        return now
    if not plan.hold.ready and not plan.victims and _room_is_empty(ctx, plan):
        _open_room(ctx, plan)
    again = _STEPS[plan.phase](ctx, plan)
    if plan.phase is Phase.ENDED:
        return now
    return min(again, wakes.wake_due(ctx, plan), check_at if plan.suspect else math.inf)


def status(plan: ActivePlan) -> str:
    """What a plan waits for before its members may pass."""
    waits = f"{counted(len(plan.victims), 'victim')} to exit" if plan.victims else "pods to exit"
    return f"gangsat: {plan.entry.root}: {plan.decision.message}; waiting for {waits}"


def _still_valid(ctx: Context, plan: ActivePlan) -> bool:
    plan.suspect, plan.checked = False, ctx.clock()
    if reason := fault_in(ctx, plan.entry, plan.assignments(), plan.hold):
        # Evicting again at once for room that was taken from us could go on for ever.
        plans.abandon(ctx, plan, reason, failure=plan.evicted)
    return not reason


def _room_is_empty(ctx: Context, plan: ActivePlan) -> bool:
    """Whether the plan fits beside every pod that is still there, and the plans before it."""
    cluster, own = ctx.cluster, plan.hold
    if in_the_way(cluster, plan.assignments()):
        return False
    for node, amounts in own.amounts.items():
        number = cluster.nodes.numbers[node]
        before = [
            hold
            for hold in cluster.holds.on_node[node]
            if hold is not own
            and not hold.reservation
            and hold.binds(own.rank)
            and (hold.ready or hold.number < own.number)
        ]
        for name, amount in amounts.items():
            taken = cluster.running.used.at(number, name)
            taken += sum(hold.beyond_victims(node, name) for hold in before)
            if taken + amount > cluster.nodes.allocatable.at(number, name):
                return False
    return not awaits_devices(cluster, own)


def _open_room(ctx: Context, plan: ActivePlan) -> None:
    plan.hold.ready = True
    for slot in plan.slots.values():
        slot.wakes = 0
        if slot.recorded or slot.turned_away:
            wakes.wake_at(ctx, slot, ctx.clock())


def _record(ctx: Context, plan: ActivePlan) -> float:
    if plan.anchor and plan.anchor_uid not in plan.slots:
        plans.abandon(ctx, plan, "a member left while the plan was being recorded", failure=False)
        return ctx.clock()
    if not plan.unrecorded:
        plan.phase, plan.progressed = Phase.EVICTING, ctx.clock()
        if plan.unstarted:
            reports.set_condition(
                ctx, plan.entry, Condition(False, "Preempting", plan.decision.message)
            )
        return _evict(ctx, plan)
    return _unless_overdue(ctx, plan, ctx.policy.bind_timeout, "the plan could not be recorded")


def _evict(ctx: Context, plan: ActivePlan) -> float:
    now, policy = ctx.clock(), ctx.policy
    if plan.delegated and any(uid not in ctx.cluster.terminating for uid in plan.victims):
        limit = policy.wake_interval * policy.wakes
        return _unless_overdue(ctx, plan, limit, "kube-scheduler did not evict the victims")
    if plan.unstarted and not plan.delegated:
        if evictions.credit_at(ctx) <= now and _still_best(ctx, plan) and _still_valid(ctx, plan):
            _start_evictions(ctx, plan)
        if plan.unstarted:
            return evictions.credit_at(ctx)
    if plan.hold.ready:
        plan.phase, plan.progressed = Phase.ARRIVING, now
        plan.round_at = now + policy.wake_interval
        return _gather(ctx, plan)
    return _outwait(ctx, plan)


def _still_best(ctx: Context, plan: ActivePlan) -> bool:
    """A plan that the rate limit has held up is made again, once: room may have come meanwhile."""
    entry = plan.entry
    held_up = not plan.evictions and ctx.clock() > plan.progressed + ctx.policy.wake_interval
    entry.outwaited = held_up and not entry.outwaited
    if entry.outwaited:
        plans.abandon(ctx, plan, "it has waited for the rate limit", failure=False, quiet=True)
    return not entry.outwaited


def _start_evictions(ctx: Context, plan: ActivePlan) -> None:
    entry, cluster = plan.entry, ctx.cluster
    while plan.unstarted and evictions.credit_at(ctx) <= ctx.clock():
        unit = plan.unstarted.pop()
        named = [cluster.pods[pod.uid] for pod in unit.pods if pod.uid in cluster.running.rows]
        live = [pod for pod in named if not pod.terminating]
        if live and {pod.uid for pod in cluster.unit(live[0])} - plan.victims.keys():
            plan.unstarted.append(unit)
            plans.abandon(ctx, plan, f"the unit of {live[0].key} has grown", failure=plan.evicted)
            return
        if live:
            why = f"evicted for {entry.root} (priority {entry.rank.priority}): {unit.reason}"
            plan.evictions.append(evictions.evict(ctx, live, why, plan))
    plan.progressed = ctx.clock()


def _outwait(ctx: Context, plan: ActivePlan) -> float:
    """Wait for the pods that are leaving the plan's room, but not for ever."""
    cluster, timeout = ctx.cluster, ctx.policy.victim_timeout
    awaited = dict.fromkeys(plan.victims, plan.progressed)
    blocking = {pod.uid for pod in in_the_way(cluster, plan.assignments())}
    for uid, pod in cluster.terminating.items():
        near = pod.node in plan.hold.amounts or uid in blocking
        if uid in awaited or (near and uid not in ctx.spared):
            awaited[uid] = min(pod.deadline, plan.progressed + LONGEST_GRACE)
    if not awaited:  # it counts on another plan's victims, or on room that has been taken
        plan.suspect |= plan.checked + ctx.policy.wake_interval <= ctx.clock()
        _unless_overdue(ctx, plan, LONGEST_GRACE + timeout, "its room did not come free")
        return ctx.clock() + ctx.policy.wake_interval
    stuck = [uid for uid, deadline in awaited.items() if deadline + timeout <= ctx.clock()]
    if not stuck:
        # One that repels from another node frees no room here, so its exit would go unnoticed.
        look_again = ctx.clock() + ctx.policy.wake_interval / 3 if blocking else math.inf
        return min(look_again, min(awaited.values()) + timeout)
    for uid in stuck:
        evictions.spare(ctx, uid)
    why = f"{counted(len(stuck), 'pod')} did not exit in time, such as {cluster.pods[stuck[0]].key}"
    plans.abandon(ctx, plan, why, failure=True)
    return ctx.clock()


def _gather(ctx: Context, plan: ActivePlan) -> float:
    now = ctx.clock()
    has_leaders = next(iter(plan.slots.values())).wave < math.inf
    if (not plan.absent or has_leaders or plan.open_to >= 0) and (due := barrier.passing(plan)):
        # Another scheduler may have taken the room, and the API server would still accept a bind.
        if not _still_valid(ctx, plan):
            return now
        if _room_is_empty(ctx, plan):
            barrier.let_through(ctx, plan, due)
            return math.inf
    if now >= plan.round_at:
        _round(ctx, plan)
    return plan.round_at


def _round(ctx: Context, plan: ActivePlan) -> None:
    """Wake the absent members again, or conclude that the scheduler refuses their nodes."""
    now, policy = ctx.clock(), ctx.policy
    plan.round_at = now + policy.wake_interval
    real = [slot for slot in plan.slots.values() if not slot.assignment.pod.placeholder]
    wave = min(slot.wave for slot in real)
    absent = [slot for slot in real if not slot.waiting and slot.wave == wave]
    since = min((slot.arrived for slot in real if slot.waiting), default=plan.progressed)
    if now + policy.wake_interval >= since + policy.bind_timeout:
        why = f"{len(absent)} of {len(real)} members did not reach the barrier in time"
        plans.abandon(ctx, plan, why, failure=True)
        return
    stalled = now - plan.progressed >= policy.wake_interval * 0.9
    # A scheduler that is busy with other pods may simply not have come to ours.
    busy = now - ctx.filtered < policy.wake_interval
    if stalled and absent and (not busy or any(slot.tried for slot in absent)):
        plan.silent_rounds += 1
    if plan.silent_rounds > policy.wakes:
        _refused(ctx, plan, absent)
        return
    for slot in absent:
        if stalled or slot.tried:
            slot.tried = False
            wakes.wake_at(ctx, slot, now)


def _refused(ctx: Context, plan: ActivePlan, absent: list[Slot]) -> None:
    entry = plan.entry
    for pod, _, node in (slot.assignment for slot in absent):
        entry.refused.setdefault(signature_of(pod), {})[node] = ctx.clock() + REFUSED_FOR
    entry.offered_only = True
    pod, _, node = absent[0].assignment
    why = f"kube-scheduler refused {counted(len(absent), 'member')}, such as {pod.name} on {node}"
    left_out = set(absent)
    rest = [slot.assignment for slot in plan.slots.values() if slot not in left_out]
    if not rest or fault_in(ctx, entry, rest, plan.hold):
        plans.abandon(ctx, plan, why, failure=True)
        return
    for slot in absent:
        plans.drop_member(ctx, slot, why)
    plan.silent_rounds = 0


def _expect(ctx: Context, plan: ActivePlan) -> float:
    """Keep the room of members that do not exist yet; each arrival is planned into it."""
    entry, now = plan.entry, ctx.clock()
    plan.phase = Phase.EXPECTING
    entry.expect_until = entry.expect_until or now + ctx.policy.expect_timeout
    if not entry.changed and any(pod.uid not in plan.left_out for pod in entry.unplanned):
        plans.abandon(ctx, plan, "expected members have arrived", failure=False, quiet=True)
    elif now >= entry.expect_until or not entry.size:
        late = f"{counted(len(plan.slots), 'expected member')} did not arrive; their room is free"
        plans.abandon(ctx, plan, late, failure=False)
        plans.drop_kept(ctx, entry)
    else:
        return entry.expect_until
    return now


def _unless_overdue(ctx: Context, plan: ActivePlan, limit: float, why: str) -> float:
    if ctx.clock() >= plan.progressed + limit:
        plans.abandon(ctx, plan, why, failure=True)
    return plan.progressed + limit


_STEPS = {Phase.RECORDING: _record, Phase.EVICTING: _evict, Phase.ARRIVING: _gather}

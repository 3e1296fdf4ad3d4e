"""A member's `filter` call waits a moment for a plan that is about to be there.

Turning a member away costs the API server two writes and the scheduler a search of every node.
The scheduler asks about one pod at a time, so one short wait spares that for the members queued
behind, which then come with their nominations. It also holds up every other pod, so it is bounded.
"""

from collections.abc import Sequence

from extender.lifecycle.context import Context
from extender.lifecycle.entries import Lane
from extender.objects.pod import Pod
from extender.service.leader import Leader, clock

BUDGET = 0.5  # for one call
GROWING = 0.1  # a tree that changed this recently is still being created
# Waits that end without a plan take at most this share of the time, after a burst of this long.
WASTED_SHARE = 0.1
WASTED_BURST = 2.0


async def wait_for_plan(leader: Leader, pod: Pod, nodes: Sequence[str]) -> None:
    ctx = leader.ctx
    if not _plan_is_near(ctx, pod, nodes):
        return
    began = clock()
    credit = WASTED_BURST - max(0.0, leader.waits_repaid_at - began) * WASTED_SHARE
    if credit < GROWING:
        return
    deadline = began + min(BUDGET, credit)
    while clock() < deadline and not leader.closed and _plan_is_near(ctx, pod, nodes):
        leader.poke_if_needed()
        await leader.next_step(min(GROWING / 2, deadline - clock()))
    slot = ctx.slots.get(pod.uid)
    if slot is None or not slot.plan.hold.ready or slot.plan.anchor:
        owed = (clock() - began) / WASTED_SHARE
        leader.waits_repaid_at = max(leader.waits_repaid_at, began) + owed


def _plan_is_near(ctx: Context, pod: Pod, nodes: Sequence[str]) -> bool:
    if (slot := ctx.slots.get(pod.uid)) is not None:
        # It cannot pass on this sample of the nodes, but its siblings are being nominated.
        plan = slot.plan
        return bool(plan.unrecorded) and not plan.victims and slot.assignment.node not in nodes
    if ctx.policy.dry_run or (group := ctx.cluster.forest.group_of(pod)) is None:
        return False
    if (entry := ctx.entries.get(ctx.cluster.forest.root_of(group))) is None or entry.failures:
        return False
    if entry.reason not in ("", "Waiting") or entry.lane is not Lane.QUICK:
        return False  # it was found not to fit, or to be hard
    now = clock()
    if entry.plannable and (entry.solving or (entry.due and entry.solve_at <= now)):
        return True
    return entry.changed or (not entry.plans and now < entry.changed_at + GROWING)

"""A member's `filter` call waits a moment for a plan that is about to be there.

Turning a member away costs the API server two writes and the scheduler a search of every node.
The scheduler asks about one pod at a time, so one short wait spares that for the members queued
behind, which then come with their nominations. It also holds up every other pod, so it is bounded.
"""

from collections.abc import Sequence

from extender.objects.pod import Pod
from extender.scheduling.scheduler import GROWING
from extender.service.leader import Leader, clock

BUDGET = 0.5  # for one call
# Waits that end without a plan take at most this share of the time, after a burst of this long.
WASTED_SHARE = 0.1
WASTED_BURST = 2.0


async def wait_for_plan(leader: Leader, pod: Pod, nodes: Sequence[str]) -> None:
    verbs = leader.scheduler.verbs
    if not verbs.plan_is_near(pod, nodes):
        return
    began = clock()
    credit = WASTED_BURST - max(0.0, leader.waits_repaid_at - began) * WASTED_SHARE
    if credit < GROWING:
        return
    deadline = began + min(BUDGET, credit)
    while clock() < deadline and not leader.closed and verbs.plan_is_near(pod, nodes):
        leader.poke_if_needed()
        await leader.next_step(min(GROWING / 2, deadline - clock()))
    if not verbs.may_pass(pod):
        owed = (clock() - began) / WASTED_SHARE
        leader.waits_repaid_at = max(leader.waits_repaid_at, began) + owed

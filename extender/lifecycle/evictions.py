"""Evicting units whole, within the rate limit.

Every pod of a unit is marked before any is deleted. Until the first deletion the eviction can be
withdrawn; after it, it is finished whatever becomes of its plan or of this process.
"""

import math
import re
from functools import partial

from extender.cluster.running import State
from extender.lifecycle.context import Context
from extender.lifecycle.entries import ActivePlan, Eviction
from extender.lifecycle.writes import Delete, Event, Mark, Result
from extender.objects.pod import Pod
from extender.planning.decision import counted

SPARE_FOR = 300.0
_MARK = re.compile(r"gangsat: .*\[eviction [\w-]+, (\d{1,9}) pods?\]", re.DOTALL)


def unit_size(pod: Pod) -> int:
    """How many pods go together with this one according to its mark; 0 if we did not mark it."""
    return _size_in(pod.disruption or "")


def credit_at(ctx: Context) -> float:
    """When the rate limit lets the next unit go; 0 if at once. A large unit may overdraw."""
    now, limit = ctx.clock(), ctx.policy.evictions_per_minute
    earned = max(0.0, now - ctx.credited) * limit / 60
    ctx.eviction_credit, ctx.credited = min(limit, ctx.eviction_credit + earned), now
    return 0.0 if ctx.eviction_credit >= 1 else now + (1.001 - ctx.eviction_credit) * 60 / limit


def evict(
    ctx: Context, pods: list[Pod], why: str, plan: ActivePlan | None, reason: str = "Preempted"
) -> Eviction:
    message = f"gangsat: {why[:700]} [eviction {ctx.unique()}, {counted(len(pods), 'pod')}]"
    eviction = Eviction(pods, message, plan, reason, {pod.uid for pod in pods})
    ctx.eviction_credit -= len(pods)
    _begin(ctx, eviction)
    return eviction


def finish(ctx: Context, pods: list[Pod]) -> None:
    """Delete the marked rest of a unit that an earlier process had begun to delete."""
    _begin(ctx, Eviction(pods, pods[0].disruption or "", deleting=True))


def withdraw(ctx: Context, eviction: Eviction) -> None:
    eviction.plan = None
    if not eviction.deleting:
        eviction.abandoned = True
        _advance(ctx, eviction)


def retry_due(ctx: Context) -> float:
    """Repeat the writes that failed, and say when to be called again."""
    now = ctx.clock()
    for eviction in [e for e in ctx.evictions if 0 < e.retry_at <= now]:
        eviction.retry_at = 0.0
        _advance(ctx, eviction)
    return min((e.retry_at for e in ctx.evictions if e.retry_at), default=math.inf)


def spare(ctx: Context, uid: str) -> None:
    """Plan around a pod that will not go."""
    ctx.spared[uid] = ctx.clock() + SPARE_FOR
    ctx.cluster.treat(uid, State.FIXED)


def reprieve(ctx: Context, uid: str) -> None:
    if uid not in ctx.spared:
        ctx.cluster.treat(uid, None)
    if (pod := ctx.cluster.pods.get(uid)) and (root := ctx.root_of(pod)) in ctx.entries:
        ctx.tree_changed(root)


def _size_in(mark: str) -> int:
    match = _MARK.fullmatch(mark)
    return int(match[1]) if match else 0


def _begin(ctx: Context, eviction: Eviction) -> None:
    for pod in eviction.pods:
        ctx.cluster.treat(pod.uid, State.LEAVING)
    ctx.evictions.add(eviction)
    _advance(ctx, eviction)


def _advance(ctx: Context, eviction: Eviction) -> None:
    if eviction.writing or eviction not in ctx.evictions:
        return
    if eviction.abandoned:
        ctx.evictions.discard(eviction)
        for pod in eviction.pods:
            ctx.write(Mark(pod.ref, None))
            reprieve(ctx, pod.uid)
    elif not eviction.pods:
        ctx.evictions.discard(eviction)
    elif eviction.retry_at:
        return
    elif eviction.unmarked:
        eviction.writing = set(eviction.unmarked)
        for pod in eviction.pods:
            if pod.uid in eviction.unmarked:
                mark = Mark(pod.ref, eviction.message, rehearse=len(eviction.pods) > 1)
                ctx.write(mark, partial(_marked, ctx, eviction, pod))
    else:
        eviction.deleting = True
        if eviction.plan:
            eviction.plan.evicted = True
        eviction.writing = {pod.uid for pod in eviction.pods}
        for pod in eviction.pods:
            ctx.write(Delete(pod.ref), partial(_deleted, ctx, eviction, pod))


def _marked(ctx: Context, eviction: Eviction, pod: Pod, result: Result) -> None:
    eviction.writing.discard(pod.uid)
    if result.ok or result.gone:
        eviction.unmarked.discard(pod.uid)
    elif result.refused:
        _refused(ctx, eviction, pod, result)
        eviction.abandoned = True
    else:
        _retry_later(ctx, eviction)
    _advance(ctx, eviction)


def _deleted(ctx: Context, eviction: Eviction, pod: Pod, result: Result) -> None:
    eviction.writing.discard(pod.uid)
    if result.ok or result.gone:
        eviction.pods = [other for other in eviction.pods if other is not pod]
        if result.ok:
            ctx.write(Event(pod.ref, eviction.reason, eviction.message, warning=True))
            ctx.journal("evicted", pod=pod.key, node=pod.node, message=eviction.message)
    elif result.refused and _size_in(eviction.message) == 1:  # a larger unit must be finished
        _refused(ctx, eviction, pod, result)
        eviction.abandoned = True
    else:
        _retry_later(ctx, eviction)
    _advance(ctx, eviction)


def _refused(ctx: Context, eviction: Eviction, pod: Pod, result: Result) -> None:
    spare(ctx, pod.uid)
    ctx.journal("eviction refused", pod=pod.key, message=result.message)
    if eviction.plan:
        eviction.plan.fault = f"the eviction of {pod.key} was refused: {result.message}"
        ctx.touched.add(eviction.plan.entry)


def _retry_later(ctx: Context, eviction: Eviction) -> None:
    if not eviction.retry_at:
        eviction.retry_at = ctx.clock() + min(60.0, 0.5 * 2.0 ** min(eviction.retries, 8))
        eviction.retries += 1

"""Suspended Jobs: hold the room of the size that fits, then resize and resume in one update.

Nobody is evicted here. A Job that may preempt does so like any gang, once its pods exist.
"""

import math
from functools import partial

import orjson

from extender.lifecycle import plans, reports
from extender.lifecycle.context import Context
from extender.lifecycle.entries import Entry
from extender.lifecycle.writes import Event, Result, Resume
from extender.objects.sizing import Size, Sizing
from extender.planning.attempt import Attempt
from extender.planning.decision import Decision
from extender.planning.fitting import fit, sized, sizing_of
from extender.planning.stages import Stages
from extender.planning.tree import Tree, tree_of
from extender.planning.verify import fault

GATE = "MutablePodResourcesForSuspendedJobs"
VERSION = 1


def to_fit(ctx: Context, entry: Entry, tree: Tree) -> Tree | None:
    """The Job's tree at its best size, if it is to be fitted now. Sets `entry.sizing`."""
    root, now = tree.groups.get(tree.root), ctx.clock()
    sizing = root.sizing if root else None
    entry.sizing = None
    if root is None or sizing is None or not ctx.policy.serves(sizing.scheduler):
        if entry.room_until:  # deleted, or suspended again
            entry.room_until = now
        return None
    if not sizing.resumed:
        if entry.room_until <= now:
            entry.sizing = sizing_of(ctx.cluster, tree)
    elif not entry.room_until and sizing.resumed + ctx.policy.expect_timeout > now:
        # An earlier leader resumed it, and its hold has gone with that leader.
        awaited = not any(tree.running()) and sum(1 for _ in tree.pending()) < sizing.fewest
        entry.sizing = sizing if awaited else None
    if entry.sizing is None or not (sizes := _sizes(entry, sizing)):
        entry.sizing = None
        return None
    return sized(ctx.cluster, tree, sizing, sizes[0])


def stages(ctx: Context, entry: Entry, sizing: Sizing) -> Stages:
    return fit(_attempt(ctx, entry), sizing, _sizes(entry, sizing))


def fault_in(ctx: Context, entry: Entry, decision: Decision) -> str:
    assert decision.size is not None
    if entry.changed or entry.sizing is None or decision.size not in entry.sizing.sizes:
        return "the Job has changed"
    attempt = _attempt(ctx, entry, decision.size)
    return fault(attempt, decision.assignments, decision.victims)


def resume(ctx: Context, entry: Entry, decision: Decision) -> None:
    sizing, size, now = entry.sizing, decision.size, ctx.clock()
    assert sizing is not None
    assert size is not None
    plans.drop_kept(ctx, entry)
    holds = ctx.cluster.holds
    # Room that victims still take can only be reserved; no equal priority is ahead of this rank.
    rank = entry.rank._replace(whole=False, created=-math.inf)
    entry.kept = holds.open(entry.root, rank, reservation=bool(decision.victims))
    for pod, _, node in decision.assignments:
        holds.add(entry.kept, pod, node)
        plans.suspect_plans_on(ctx, node, below=rank.priority)
    entry.room_until = min(sizing.resumed or now, now) + ctx.policy.expect_timeout
    entry.plannable, entry.fingerprint = False, 0
    ctx.tree_changed(entry.root)
    if not sizing.resumed:
        job = ctx.cluster.forest.groups[entry.root].ref
        pods = len(decision.assignments)
        fitted = {"version": VERSION, "uid": job.uid, "at": round(now, 3), "parallelism": pods}
        note = orjson.dumps(fitted | {"size": dict(size.resources)}).decode()
        write = Resume(job, sizing, size, pods, note)
        ctx.write(write, partial(_resumed, ctx, entry, write, decision.message))


def expire(ctx: Context, entry: Entry) -> float:
    """Let go of the room of pods that have not come, and say when to be called again."""
    if not 0 < entry.room_until < math.inf or entry.kept is None:
        return math.inf
    if ctx.clock() < entry.room_until:
        return entry.room_until
    if any(pod.placeholder for pod, _ in entry.kept.pods.values()):
        plans.drop_kept(ctx, entry)
        ctx.tree_changed(entry.root)
        if (root := ctx.cluster.forest.groups.get(entry.root)) and not root.suspended:
            reports.announce(ctx, entry, "HoldExpired", "its pods did not arrive; its room is free")
    return math.inf


def holds_room(ctx: Context, entry: Entry) -> bool:
    return entry.kept is not None and ctx.clock() < entry.room_until


def _sizes(entry: Entry, sizing: Sizing) -> list[Size]:
    return [size for size in sizing.sizes if not (size.changes and entry.resize_refused)]


def _attempt(ctx: Context, entry: Entry, size: Size | None = None) -> Attempt:
    assert entry.sizing is not None
    tree = tree_of(ctx.cluster, entry.root)
    return Attempt(
        ctx.cluster,
        ctx.policy,
        sized(ctx.cluster, tree, entry.sizing, size) if size else tree,
        entry.rank,
        own=entry.kept,
        may_preempt=ctx.clock() >= entry.since + ctx.policy.preempt_after,
    )


def _resumed(ctx: Context, entry: Entry, write: Resume, message: str, result: Result) -> None:
    ctx.tree_changed(entry.root)
    if result.ok:
        ctx.write(Event(write.job, "Fitted", f"resumed with {message}"))
        ctx.journal("fitted", group=str(entry.root), message=message)
        return
    if result.status == 0:  # it may have been resumed; the watch or the hold's end will tell
        return
    entry.room_until = 0.0
    plans.drop_kept(ctx, entry)
    if result.status == 422 and write.size.changes and "immutable" in result.message:
        entry.resize_refused = True
        why = (
            f"the API server does not let a suspended Job's resources change: it needs the feature "
            f"gate {GATE}. Only sizes that need no such change are tried"
        )
        reports.announce(ctx, entry, "ResizeRefused", why)
        return
    entry.failures += result.status != 409  # a conflict only means that the Job has changed
    entry.solve_at = ctx.clock() + min(
        ctx.policy.max_backoff, 0.25 * 4.0 ** min(entry.failures, 10)
    )
    if result.refused:
        reports.announce(ctx, entry, "ResumeRefused", result.message)

"""What a change in the cluster means for the queue and for the plans under way."""

from dataclasses import replace

from extender.lifecycle import plans, reports, wakes
from extender.lifecycle.context import Context
from extender.lifecycle.entries import Entry
from extender.lifecycle.writes import Event
from extender.objects import matching
from extender.objects.group import PodGroup
from extender.objects.node import Node
from extender.objects.others import Budget, PriorityClass
from extender.objects.pod import Pod
from extender.objects.record import Record
from extender.planning.tree import lone_key

_HOSTNAME = "kubernetes.io/hostname"


def observe(ctx: Context, old: Record | None, new: Record | None) -> None:
    record = new or old
    if isinstance(record, Pod):
        _pod(ctx, old if isinstance(old, Pod) else None, record, gone=new is None)
    elif isinstance(record, Node):
        plans.suspect_plans_on(ctx, record.name)
        ctx.freed.add(record.name)
        for hold in ctx.cluster.holds.on_node.get(record.name, ()):
            if hold.reservation:
                entry = ctx.entry(hold.root)
                entry.due, entry.reserve_at = True, min(entry.reserve_at, ctx.clock())
    elif isinstance(record, PodGroup):
        _group(ctx, old if isinstance(old, PodGroup) else None, record, gone=new is None)
    elif isinstance(record, PriorityClass):
        for root in list(ctx.entries):
            ctx.tree_changed(root)
    elif not isinstance(record, Budget):  # a budget changes a plan's cost, never whether one exists
        for entry in ctx.entries.values():
            if entry.relational:
                entry.due = True
                ctx.touched.add(entry)


def reconsider(ctx: Context) -> None:
    """Make due each waiting tree that the room freed since the last step could help."""
    freed, settled = ctx.freed, ctx.settled
    if not freed and not settled:
        return
    ctx.freed, ctx.settled = set(), set()
    for entry in ctx.entries.values():
        if (
            entry.root.api
            and entry.plannable
            and not entry.due
            and _helps(ctx, entry, freed, settled)
        ):
            entry.due = True
            ctx.touched.add(entry)
        for plan in entry.plans:
            if not plan.hold.ready and not freed.isdisjoint(plan.hold.amounts):
                ctx.touched.add(entry)


def _helps(ctx: Context, entry: Entry, freed: set[str], settled: set[str]) -> bool:
    if entry.relational and (
        freed or any(p.needs.affinity or p.needs.spread for p in entry.unplanned)
    ):
        return True
    # A pod that was being bound when the tree was solved could not be a victim then.
    if not settled.isdisjoint(entry.unsettled):
        return True
    nodes = ctx.cluster.nodes.by_name
    return any(
        matching.selects(rules, nodes[name]) and matching.tolerates(rules, nodes[name])
        for name in freed
        if name in nodes
        for rules in entry.node_rules
    )


def _takes_room(pod: Pod | None) -> bool:
    return pod is not None and bool(pod.node) and not pod.finished


def _standing(pod: Pod) -> tuple[object, ...]:
    """All of a pod that its tree depends on. The rest changes often: nominations, messages."""
    return (
        pod.node, pod.gated, pod.succeeded, pod.failed, pod.terminating, pod.needs, pod.labels,
        pod.claims, pod.error, pod.group, pod.owners, pod.finished and pod.disruption,
    )  # fmt: skip


def _pod(ctx: Context, old: Pod | None, pod: Pod, *, gone: bool) -> None:
    forest, ours = ctx.cluster.forest, ctx.policy.serves(pod.scheduler)
    new = None if gone else pod
    _room(ctx, old, new)
    group = forest.group_of(pod)
    if old is None or gone or _standing(old) != _standing(pod):
        keys = {group, forest.group_of(old) if old else group}
        for root in [lone_key(pod) if key is None else forest.root_of(key) for key in keys]:
            if root in ctx.entries or (ours and root.api and not gone):
                ctx.tree_changed(root)
    if not ours:
        return
    if group is None and not gone and pod.unschedulable and pod.uid in ctx.cluster.pending:
        ctx.passed_over[pod.uid] = pod
    else:
        ctx.passed_over.pop(pod.uid, None)
    if gone:
        return
    for note in pod.notes:
        if old is None or note not in old.notes:
            ctx.write(Event(pod.ref, "NotHonoured", note, warning=True))
    slot = ctx.slots.get(pod.uid)
    if slot and old and old.nominated and not pod.nominated and not pod.node and slot.recorded:
        slot.tried = True
        wakes.wake_soon(ctx, slot)


def _room(ctx: Context, old: Pod | None, new: Pod | None) -> None:
    if old is not None and _takes_room(old):
        if not _takes_room(new):
            if old.uid in ctx.victims:
                plans.victim_gone(ctx, old.uid)
            ctx.spared.pop(old.uid, None)
            ctx.freed.add(old.node)
            if any(term.key != _HOSTNAME for term in old.needs.anti_affinity):
                ctx.freed.update(ctx.cluster.nodes.by_name)  # it kept pods off other nodes too
        elif new is not None and (old.needs, old.labels) != (new.needs, new.labels):
            ctx.freed.add(old.node)
            plans.suspect_plans_on(ctx, old.node)
        elif new is not None and new.terminating and not old.terminating:
            ctx.freed.add(old.node)
    elif new is not None and _takes_room(new):
        ctx.settled.add(new.node)
        plans.suspect_plans_on(ctx, new.node)
    nominated = new.node or new.nominated if new else ""
    if old and old.nominated not in ("", nominated) and old.uid not in ctx.slots:
        ctx.freed.add(old.nominated)


def _group(ctx: Context, old: PodGroup | None, group: PodGroup, *, gone: bool) -> None:
    forest = ctx.cluster.forest
    if not gone:
        reports.report_notes(ctx, old, group)
    if (old is None or old.ref.uid != group.ref.uid) and (entry := ctx.entries.get(group.key)):
        entry.condition, entry.started, entry.fingerprint = None, False, 0  # a new object
    if old is not None and not gone and replace(old, condition=group.condition) == group:
        return
    keys = [group.key, group.parent, old.parent if old else None]
    keys += forest.children.get(group.key, ())
    for key in filter(None, keys):
        if key in ctx.entries:  # it may have ceased to be a root
            ctx.tree_changed(key)
        ctx.tree_changed(forest.root_of(key))
    # Pods that it has taken in or let go; and a unit that has changed may now be evictable.
    for uid in forest.owned.get(group.key, ()):
        pod = ctx.cluster.pods[uid]
        for root in (ctx.root_of(pod), lone_key(pod)):
            if root.api or root in ctx.entries:
                ctx.tree_changed(root)
        if gone and not pod.node:
            ctx.wake(pod.ref)
    for pod in ctx.cluster.members(group.key):
        if pod.node:
            ctx.freed.add(pod.node)

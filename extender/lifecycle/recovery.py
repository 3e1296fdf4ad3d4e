"""Taking over from an earlier leader, with nothing but what it wrote to the API.

A record is only a proposal. It is carried out if it passes the check that a fresh plan must pass,
and then without any victim that it does not need.
"""

from extender.cluster.running import State
from extender.lifecycle import evictions, plans, record, trees, wakes
from extender.lifecycle.attempts import checking_attempt, expecting
from extender.lifecycle.context import Context
from extender.lifecycle.entries import Entry
from extender.lifecycle.writes import Mark
from extender.objects.pod import Pod
from extender.planning.decision import Assignment, Decision, Unit, counted
from extender.planning.tree import Tree, tree_of
from extender.planning.verify import fault, needed
from solver.plan import Outcome


def recover(ctx: Context) -> None:
    cluster = ctx.cluster
    idle_marks = _finish_evictions(ctx)
    for key in list(cluster.forest.members):
        ctx.tree_changed(cluster.forest.root_of(key))
    for entry in ctx.entries.values():
        _restore_wait(ctx, entry)
    records = [] if ctx.policy.dry_run else record.recorded_plans(cluster)
    records = [r for r in records if ctx.policy.serves(r.anchor.scheduler)]
    # Holds of a higher priority first, so that a lower one cannot displace them.
    for recorded in sorted(records, key=lambda r: -r.anchor.priority):
        entry = ctx.entry(ctx.root_of(recorded.anchor))
        try:
            _resume(ctx, entry, recorded)
        except Exception as error:  # no tenant's annotation may keep a replica from leading
            ctx.journal("error", group=str(entry.root), exc_info=error)
    for entry in list(ctx.entries.values()):
        _find_stranded(ctx, entry)
    for pod in idle_marks:
        if pod.uid not in ctx.victims:
            ctx.write(Mark(pod.ref, None))
    for pod in cluster.pending.values():
        if ctx.policy.serves(pod.scheduler) and pod.uid not in ctx.slots:
            if pod.record:
                plans.clear_pod(ctx, pod)
            elif not pod.gated and cluster.forest.group_of(pod) is None:
                if pod.unschedulable:
                    ctx.passed_over[pod.uid] = pod
                # A hold that is no more may have turned it away, or the lack of a leader, too
                # lately for its status to show.
                ctx.wake(pod.ref)


def _restore_wait(ctx: Context, entry: Entry) -> None:
    """A tree has waited since its last pending member came, whoever led meanwhile."""
    created = [pod.created for pod in tree_of(ctx.cluster, entry.root).pending()]
    if created:
        entry.since = min(entry.since, max(created) + 1)  # the API's times are whole seconds


def _finish_evictions(ctx: Context) -> list[Pod]:
    """Finish each unit whose deletion has begun. Returns the other pods that carry our mark."""
    cluster = ctx.cluster
    marked: dict[tuple[str, str | None], list[Pod]] = {}
    for pod in cluster.pods.values():
        if pod.disruption and evictions.unit_size(pod):
            marked.setdefault((pod.namespace, pod.disruption), []).append(pod)
    idle: list[Pod] = []
    for pods in marked.values():
        live = [p for p in pods if cluster.running.state(p.uid) is State.LIVE]
        if not live:
            continue
        # Nothing is deleted until all are marked, so a unit with unmarked pods is still whole.
        all_marked = all(p.disruption == live[0].disruption for p in cluster.unit(live[0]))
        begun = any(p.terminating for p in pods) or (
            all_marked and len(pods) < evictions.unit_size(live[0])
        )
        if begun and not ctx.policy.dry_run:
            evictions.finish(ctx, live)
        else:
            idle += live
    return idle


def _resume(ctx: Context, entry: Entry, recorded: record.Recorded) -> None:
    cluster, now = ctx.cluster, ctx.clock()
    tree = tree_of(cluster, entry.root)
    expect_until = min(recorded.at, now) + ctx.policy.expect_timeout
    if recorded.expects and recorded.anchor.node and expect_until > now:
        entry.expect_until = entry.expect_until or expect_until
    if recorded.expects and (entry.expect_until or not recorded.anchor.node):
        tree = expecting(ctx, entry, tree)
    assignments = [
        Assignment(pod, key, node)
        for key, leaf in tree.leaves.items()
        for pod in leaf.pending
        if pod.uid not in ctx.slots and (node := recorded.members.get(record.digest(pod.uid)))
    ]
    # A bound anchor keeps its record for good, so the plan counts only while members carry it too.
    carried = [s for s in assignments if (head := record.head_of(s.pod)) and head.id == recorded.id]
    under_way = carried or any(assignment.pod.placeholder for assignment in assignments)
    if under_way or _fell_short(tree, recorded):
        for pod in tree.running():
            if (head := record.head_of(pod)) and head.id == recorded.id and head.first:
                entry.stranded[pod.uid] = now
    if not under_way:
        return
    trees.examine(ctx, entry)
    victims = _victims(ctx, recorded)
    attempt = checking_attempt(ctx, entry, assignments, None)
    reason = attempt if isinstance(attempt, str) else fault(attempt, assignments, victims)
    if victims and now < entry.rank.created + ctx.policy.preempt_after:
        reason = "it may not preempt yet"
    if reason or isinstance(attempt, str):
        ctx.journal("record rejected", group=str(entry.root), plan=recorded.id, reason=reason)
        return
    victims = needed(attempt, assignments, victims)
    message = f"{counted(len(assignments), 'pod')} fit by the plan that was recorded earlier"
    outcome = Outcome.PREEMPTING if victims else Outcome.PLACED
    plan = plans.begin(
        ctx, entry, Decision(outcome, message, tuple(assignments), tuple(victims)), recorded.id
    )
    plan.evicted = len(plan.victims) < len(recorded.victims)
    for assignment in carried:
        slot, head = plan.slots[assignment.pod.uid], record.head_of(assignment.pod)
        slot.recorded, slot.first = True, bool(head and head.first)
    wakes.start_recording(ctx, plan, anchored=True)
    ctx.journal("resumed", group=str(entry.root), plan=plan.id, victims=len(plan.victims))


def _fell_short(tree: Tree, recorded: record.Recorded) -> bool:
    """Whether so many of a plan's members are pending that it cannot have started the tree."""
    unbound = {
        key: sum(record.digest(pod.uid) in recorded.members for pod in leaf.pending)
        for key, leaf in tree.leaves.items()
    }
    bound_at_most = len(recorded.members) - sum(unbound.values())
    return any(
        count and key in tree.groups and bound_at_most < tree.groups[key].minimum
        for key, count in unbound.items()
    )


def _victims(ctx: Context, recorded: record.Recorded) -> list[Unit]:
    """The recorded victims that still run, by unit."""
    cluster, nodes = ctx.cluster, set(recorded.victims.values())
    named = (
        {
            pod.uid: pod
            for pod in cluster.running.pods
            if pod is not None
            and pod.node in nodes
            and record.digest(pod.uid) in recorded.victims
            and cluster.running.state(pod.uid) is State.LIVE
        }
        if nodes
        else {}
    )
    units = []
    while named:
        pods = [
            named.pop(p.uid) for p in cluster.unit(next(iter(named.values()))) if p.uid in named
        ]
        units.append(Unit(tuple(pods), "it is a victim of the plan that was recorded earlier"))
    return units


def _find_stranded(ctx: Context, entry: Entry) -> None:
    """Members of a gang whose root says that it never started. Other APIs' roots cannot say so."""
    root = ctx.cluster.forest.groups.get(entry.root)
    if root is None or root.foreign or (root.condition and root.condition.status):
        return
    for pod in tree_of(ctx.cluster, entry.root).running():
        if (head := record.head_of(pod)) and head.first:
            entry.stranded.setdefault(pod.uid, ctx.clock())
    ctx.tree_changed(entry.root)

"""What gangsat answers to the scheduler's four verbs. None of these waits."""

from collections.abc import Callable, Mapping, Sequence

from extender.cluster.running import State
from extender.devices.held import holds_on_devices
from extender.lifecycle import (
    barrier,
    evictions,
    lone,
    plans,
    progress,
    reports,
    scores,
    solving,
    wakes,
)
from extender.lifecycle.attempts import preempt_at
from extender.lifecycle.context import Context
from extender.lifecycle.entries import ActivePlan, Answer, Entry, Slot
from extender.objects.pod import Pod
from extender.planning.attempt import Attempt, signature_of
from extender.planning.decision import Assignment, Decision, Unit, counted
from extender.planning.rules import swap
from extender.planning.tree import lone_key, tree_of
from extender.planning.victims import evictable, violations
from solver.plan import Cost, Outcome


def is_member(ctx: Context, pod: Pod) -> bool:
    return ctx.cluster.forest.group_of(pod) is not None


def refusals(ctx: Context, pod: Pod, nodes: Sequence[str]) -> dict[str, str]:
    """`filter`: the nodes that the pod may not take now, each with the reason."""
    if ctx.policy.dry_run:
        return {}
    slot = ctx.slots.get(pod.uid)
    if slot is None:
        ctx.filtered = ctx.clock()
    if not is_member(ctx, pod):
        return _lone_refusals(ctx, pod, nodes)
    _note_offers(ctx, pod, nodes)
    if slot is None:
        return dict.fromkeys(nodes, _why_waiting(ctx, pod))
    node = slot.assignment.node
    if not slot.plan.hold.ready:
        slot.turned_away = True
        return dict.fromkeys(nodes, progress.status(slot.plan))
    refused = dict.fromkeys(nodes, f"gangsat: {slot.plan.entry.root}: its planned node is another")
    if refused.pop(node, None) is None:  # not sampled, or refused: a nomination will tell
        slot.tried = slot.turned_away = True
        slot.sampled = len(nodes) >= 100  # the scheduler never stops looking at fewer
        if slot.recorded or not slot.plan.anchor:
            wakes.wake_soon(ctx, slot)
    else:
        ctx.filtered = ctx.clock()
    return refused


def priorities(ctx: Context, pod: Pod, nodes: Sequence[str]) -> list[int]:
    """`prioritize`: a score for each node."""
    if (slot := ctx.slots.get(pod.uid)) is not None:
        return [scores.MAX_SCORE * (node == slot.assignment.node) for node in nodes]
    if ctx.policy.dry_run or is_member(ctx, pod):
        return [0] * len(nodes)
    return scores.packing(ctx.cluster, pod, nodes)


def preempt(
    ctx: Context,
    pod: Pod,
    offers: Mapping[str, Sequence[str]],
    answer: Callable[[dict[str, list[str]]], None],
) -> Entry | None:
    """`preempt`: answer with one node's victims by UID, or with none to decline.

    If the answer needs a solve, returns the entry whose `asker` the caller clears when it gives up.
    """
    slot = ctx.slots.get(pod.uid)
    deciding = not (ctx.policy.dry_run or ctx.draining)
    if slot is not None:
        slot.tried = True
    if is_member(ctx, pod):
        _note_offers(ctx, pod, list(offers), always=True)
    elif slot is None and pod.uid in ctx.cluster.pending and deciding:
        entry = lone.adopt(ctx, pod, offers)

        def decided(plan: ActivePlan | None) -> None:
            answer({plan.decision.assignments[0].node: list(plan.victims)} if plan else {})

        entry.asker = decided
        if pod.needs.unseen and (decision := _best_offer(ctx, entry, pod, offers)):
            solving.accept(ctx, entry, decision)
        return entry
    answer({})
    return None


def bind(ctx: Context, pod: Pod, node: str, answer: Answer) -> None:
    """`bind`: the answer comes when the pod is bound, or cannot be."""
    slot = ctx.slots.get(pod.uid)
    if pod.node and pod.node != node:
        answer(f"gangsat: {pod.key} is already bound to {pod.node}")
    elif pod.uid in ctx.binding:
        ctx.binding[pod.uid].append(answer)
    elif pod.node:
        answer("")
    elif reason := _cannot_bind(ctx, pod, node, slot):
        answer(reason)
    elif slot is not None and is_member(ctx, pod):
        barrier.arrive(ctx, slot, answer)
    else:
        if slot is not None:  # it has found room, so its plan has done its work
            plans.drop_member(ctx, slot, "it is being bound", clear=False)
        barrier.bind(ctx, pod, node, [answer])
        plans.suspect_plans_on(ctx, node)
        if lone_key(pod) in ctx.entries:  # the watch will show nothing that is not assumed by now
            ctx.tree_changed(lone_key(pod))


def _cannot_bind(ctx: Context, pod: Pod, node: str, slot: Slot | None) -> str:
    if ctx.policy.dry_run:
        return "gangsat: this is a dry run, which binds nothing"
    if ctx.draining:
        return "gangsat: handing over to another replica"
    if pod.uid not in ctx.cluster.pending:
        return f"gangsat: {pod.key} is being deleted or has finished"
    if not is_member(ctx, pod):
        return _lone_refusals(ctx, pod, [node], last=True).get(node, "")
    if slot is None:
        return _why_waiting(ctx, pod)
    if slot.assignment.node != node:
        wakes.wake_soon(ctx, slot)
        return f"gangsat: {pod.key} is planned for {slot.assignment.node}, not {node}"
    return "" if slot.plan.hold.ready else progress.status(slot.plan)


def _lone_refusals(
    ctx: Context, pod: Pod, nodes: Sequence[str], *, last: bool = False
) -> dict[str, str]:
    cluster = ctx.cluster
    refused = swap.refusals(cluster, pod, nodes) if pod.needs.swap else {}
    if not cluster.holds.on_node:
        return refused
    rank = lone.rank_of(pod)
    for node, hold in holds_on_devices(cluster, pod, nodes, rank).items() if pod.claims else ():
        ctx.turn_away(hold, pod)
        refused[node] = f"gangsat: devices are held for {hold.root}"
    disturbing: dict[str, str] = {}
    for node in cluster.holds.on_node.keys() & nodes:
        if not lone.holds_in_the_way(cluster, pod, node, None):
            continue
        holds = lone.holds_in_the_way(cluster, pod, node, rank)
        for hold in holds:
            ctx.turn_away(hold, pod)
        first = min(holds or cluster.holds.on_node[node], key=lambda hold: hold.number)
        reason = f"gangsat: room is held for {counted(len(first.pods), 'pod')} of {first.root}"
        (refused if holds else disturbing)[node] = reason
    # A higher priority may take a hold away, but only if it has nowhere else to go.
    if not last and len(refused | disturbing) < len(nodes):
        refused |= disturbing
    return refused


def _why_waiting(ctx: Context, pod: Pod) -> str:
    root = ctx.root_of(pod)
    if not ctx.policy.serves(pod.scheduler):
        return f"gangsat: {root}: its schedulerName, {pod.scheduler}, is not in --scheduler-name"
    entry = ctx.entries.get(root)
    return reports.waiting_message(entry) if entry else f"gangsat: {root}: still planning"


def _note_offers(ctx: Context, pod: Pod, nodes: Sequence[str], *, always: bool = False) -> None:
    """The scheduler would let this member onto these nodes, so a refusal there is over.

    With `always` they are kept in case a refusal follows, as the scheduler may not ask again.
    """
    entry = ctx.entries.get(ctx.root_of(pod))
    if entry is None:
        return
    alike = signature_of(pod)
    refused = entry.refused.get(alike, {})
    news = bool(lifted := refused.keys() & nodes)
    for node in lifted:
        del refused[node]
    needed = bool(entry.offered_only or pod.needs.unseen or pod.volumes or pod.claims)
    if needed or always:
        offered = entry.offered.setdefault(alike, set())
        news |= needed and not offered.issuperset(nodes)
        offered.update(nodes)
    if news and not entry.plans:
        entry.due = True
        ctx.touched.add(entry)


def _best_offer(
    ctx: Context, entry: Entry, pod: Pod, offers: Mapping[str, Sequence[str]]
) -> Decision | None:
    """The cheapest of the scheduler's own victim lists, for a pod that the model cannot judge."""
    cluster, now = ctx.cluster, ctx.clock()
    held_back = now < max(preempt_at(ctx, entry), entry.solve_at, evictions.credit_at(ctx))
    if held_back or not ctx.policy.serves(pod.scheduler):
        return None
    attempt = Attempt(cluster, ctx.policy, tree_of(cluster, entry.root), entry.rank)
    usable = cluster.nodes.usable(ctx.policy.pool)
    lists: dict[str, list[Pod]] = {}
    for node, uids in offers.items():
        pods = [cluster.pods[uid] for uid in uids if cluster.running.state(uid) is State.LIVE]
        if (
            0 < len(pods) == len(uids) <= ctx.policy.max_victims
            and node not in cluster.holds.on_node
            and all(each.node == node and len(cluster.unit(each)) == 1 for each in pods)
            and usable[cluster.nodes.numbers[node]]
            and len(evictable(attempt, set(uids)).rows) == len(uids)
        ):
            lists[node] = pods
    if not lists:
        return None
    overdrawn = dict(zip(lists, violations(attempt, [offers[node] for node in lists]), strict=True))
    priorities = {node: sorted((p.priority for p in lists[node]), reverse=True) for node in lists}
    node = min(lists, key=lambda name: (overdrawn[name], priorities[name], name))
    return Decision(
        Outcome.PREEMPTING,
        f"it fits after {counted(len(lists[node]), 'eviction')} that kube-scheduler proposed",
        (Assignment(pod, entry.root, node),),
        tuple(Unit((each,), "kube-scheduler proposed it") for each in lists[node]),
        cost=Cost(overdrawn[node]),
    )

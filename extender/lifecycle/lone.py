"""Pods without a group: which nodes they may take, and when they get a plan of their own."""

from collections.abc import Iterable

from extender.cluster.holds import Hold, Rank
from extender.cluster.state import Cluster
from extender.lifecycle.context import Context
from extender.lifecycle.entries import Entry, Lane
from extender.objects import matching
from extender.objects.pod import Pod
from extender.planning.attempt import signature_of
from extender.planning.decision import Decision
from extender.planning.tree import lone_key

_MOMENT = 0.5


def rank_of(pod: Pod) -> Rank:
    """Times are whole seconds, and a tree of the same second goes first."""
    return Rank(-pod.priority, True, pod.created, 2**62)


def holds_in_the_way(cluster: Cluster, pod: Pod, node: str, rank: Rank | None) -> list[Hold]:
    """The holds whose room the pod would take: those that bind `rank`, or with None, any."""
    own = cluster.holds.of_pod.get(pod.uid, ())
    holds = [
        hold
        for hold in cluster.holds.on_node.get(node, ())
        if hold not in own and (rank is None or hold.binds(rank))
    ]
    for name, amount in pod.needs.requests if holds else ():
        held = sum(hold.beyond_victims(node, name) for hold in holds)
        # Even with none held: the scheduler may have seen a victim go that still counts here.
        wanted = any(hold.amounts[node][name] for hold in holds)
        if wanted and amount + held > _free(cluster, node, name):
            return holds
    return []


def fits(cluster: Cluster, pod: Pod, node: str) -> bool:
    return all(amount <= _free(cluster, node, name) for name, amount in pod.needs.requests)


def behind_undecided(ctx: Context, pod: Pod) -> bool:
    """Whether a tree ahead of this pod is about to get a quick answer, which may hold its room."""
    rank, now = rank_of(pod), ctx.clock()
    return any(
        entry.lane is Lane.QUICK
        and entry.rank < rank
        and entry.plannable
        and (entry.solving or ((entry.due or ctx.freed) and entry.solve_at <= now + _MOMENT))
        for entry in ctx.entries.values()
        if entry.root.api
    )


def adopt(ctx: Context, pod: Pod, nodes: Iterable[str]) -> Entry:
    """Queue the pod as a tree of one, to be placed on one of these nodes."""
    entry = ctx.tree_changed(lone_key(pod))
    entry.rank, entry.offered = rank_of(pod), {signature_of(pod): set(nodes)}
    entry.since, entry.due = min(entry.since, pod.created + 1), True
    return entry


def go_first(ctx: Context, entry: Entry, decision: Decision) -> bool:
    """Queue the waiting lone pods that are ahead of this tree and want the room that it would take.

    Each gets this chance once for every time that the scheduler has passed it over.
    """
    if not entry.root.api or not ctx.passed_over:
        return False
    cluster = ctx.cluster
    nodes = [
        cluster.nodes.by_name[name]
        for name in {assignment.node for assignment in decision.assignments}
    ]
    wanted: dict[object, list[str]] = {}
    adopted = False
    for pod in [p for p in ctx.passed_over.values() if rank_of(p) < entry.rank]:
        needs = pod.needs
        if needs.affinity or needs.anti_affinity or needs.unseen or pod.uid in ctx.slots:
            continue
        if needs not in wanted:
            wanted[needs] = [
                node.name
                for node in nodes
                if fits(cluster, pod, node.name)
                and matching.selects(needs.nodes, node)
                and matching.tolerates(needs.nodes, node)
            ]
        if wanted[needs]:
            del ctx.passed_over[pod.uid]
            adopt(ctx, pod, wanted[needs])
            adopted = True
    return adopted


def answer_is_near(entry: Entry, now: float) -> bool:
    """Whether a `preempt` call, which holds up the whole scheduler, has anything to wait for."""
    due = entry.plannable and entry.due and entry.solve_at <= now + _MOMENT
    return entry.changed or entry.solving or due


def decline(entry: Entry) -> None:
    asker, entry.asker = entry.asker, None
    if asker:
        asker(None)


def can_delegate(ctx: Context, decision: Decision) -> bool:
    """Whether `preempt` can carry these victims: single pods, all on the chosen node."""
    node = decision.assignments[0].node
    return bool(decision.victims) and all(
        len(unit.pods) == 1 and unit.pods[0].node == node for unit in decision.victims
    )


def _free(cluster: Cluster, node: str, resource: str) -> int:
    number = cluster.nodes.numbers[node]
    return cluster.nodes.allocatable.at(number, resource) - cluster.running.used.at(
        number, resource
    )

"""The leader's View, as far as it has written that to the API.

Pods and groups give all but the holds without a plan, so a tenant can have it for one namespace.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from extender.cluster.holds import HoldKind
from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.job_state import Disruption
from extender.objects.leader_state import LeaderState
from extender.objects.needs import Needs
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.causes.why import Why
from extender.planning.trees.health import is_degraded, job_of
from extender.planning.trees.placeholders import with_placeholders
from extender.planning.trees.tree import Tree, root_of, tree_of
from extender.planning.trees.validity import obstacle
from extender.planning.trees.waiting import waiting_in
from extender.scheduling.execution import record
from extender.scheduling.migrations import report_from_waiting
from extender.scheduling.reasons import Code, Report, Status
from extender.scheduling.view import Evictee, Held, Queued, View, ahead_of, degraded, under_way
from extender.scheduling.viewing.listing import is_paused, listed, numbered
from extender.scheduling.viewing.node_states import lost_nodes
from extender.scheduling.viewing.ordinary import ordinary_report
from extender.teams.use import team_uses
from solver.causes import Cause


def recorded_view(
    cluster: Cluster, now: float, trees: Sequence[Tree] | None = None, *, whole: bool = True
) -> View:
    """Of these trees, or else of all that wait. `whole` says that every namespace is known."""
    holds = list(_holds(cluster, now))
    own: dict[GroupKey, list[Held]] = {}
    for held in holds:
        own.setdefault(held.root, []).append(held)
    holds += [held for held in _kept(cluster, now) if held.root not in own]
    everything, trees = trees is None, listed(cluster, own) if trees is None else trees
    history: dict[str, list[Disruption]] = {}
    for disruption in cluster.table(Disruption).values():
        history.setdefault(disruption.about, []).append(disruption)
    uids = {tree.root: root.ref.uid for tree in trees if (root := tree.groups.get(tree.root))}
    queue = [
        _queued(cluster, t, own.get(t.root, []), history.get(uids.get(t.root, "-"), []), now)
        for t in trees
    ]
    if everything:
        queue = list(numbered(queue, whole=whole))
    elif any(each.place for each in queue):
        places = {q.tree.root: q.place for q in recorded_view(cluster, now, whole=whole).queue}
        queue = [replace(each, place=places.get(each.tree.root)) for each in queue]
    pods = [(pod, held.kind) for held in holds for pod, _ in held.placements]
    planned = {pod.uid for pod, kind in pods if kind is HoldKind.PLAN}
    in_use = [
        pod
        for pod, kind in pods
        if kind is not HoldKind.RESERVATION and not cluster.holds.of_pod.get(pod.uid)
    ]
    teams = team_uses(cluster, waiting_in(cluster, Policy(schedulers=None), planned), in_use)
    return View(tuple(queue), tuple(sorted(holds, key=lambda held: held.root)), teams)


def _kept(cluster: Cluster, now: float) -> Iterator[Held]:
    """Those that a leader has published. One that is no more has expired, or soon will."""
    kinds = {kind.value: kind for kind in HoldKind}
    for state in cluster.table(LeaderState).values():
        for root, kind, expires, pods in state.holds:
            if now < expires and kind in kinds:
                placements = tuple(
                    (
                        cluster.pod_named(root.namespace, name)
                        or Pod(root.namespace, name, name, Needs(requests), placeholder=True),
                        node,
                    )
                    for name, node, requests in pods
                )
                if not any(pod.node for pod, _ in placements):  # else it has started since
                    yield Held(root, kinds[kind], placements, expires=expires)


def _queued(
    cluster: Cluster, tree: Tree, holds: list[Held], history: list[Disruption], now: float
) -> Queued:
    pods, root = tree.unbound(), tree.groups.get(tree.root)
    past = tuple(sorted(history, key=lambda each: each.at))
    stranded = _stranded(cluster, tree)
    if is_paused(cluster, tree) and not holds:
        waited = max(0.0, now - root.created) if root and root.created else 0.0
        return Queued(tree, Report.plain(Status.SUSPENDED, Code.SUSPENDED()), waited, past)
    if not holds and (report := _at_rest(cluster, tree, bool(past))):
        return Queued(
            tree, Report.plain(Status.NODE_LOST, stranded) if stranded else report, 0.0, past
        )
    lost = past[-1].at if past else now if any(tree.running()) or not root else root.created
    since = min((pod.created for pod in pods), default=lost)
    job, waiting = job_of(cluster, tree), _report(cluster, tree, pods)
    if holds:
        report = under_way(holds)
    elif job and job.suspended_by_us:
        report = Report.plain(Status.REQUEUED, Code.SUSPENDED_BY_US())
    elif is_degraded(cluster, tree):
        report = degraded(tree, waiting if pods else None)
    elif job and job.requeues and not job.suspended and not any(tree.running()):
        said = waiting.status is not Status.UNREPORTED  # its new pods may have only just come
        report = ahead_of(Status.REQUEUED, Code.STARTING_AGAIN(), waiting if said else None)
    else:
        report = waiting
    if stranded:
        report = ahead_of(report.status, stranded, report)
    place, starts_at = record.outlook_of(() if holds else pods)
    return Queued(tree, report, max(0.0, now - since), past, place=place, starts_at=starts_at)


def _stranded(cluster: Cluster, tree: Tree) -> Cause | None:
    lost = lost_nodes(cluster)
    if not (nodes := sorted(pod.node for pod in tree.running() if pod.node in lost)):
        return None
    facts = {"pods": len(nodes), "nodes": len(set(nodes)), "node": nodes[0], "what": lost[nodes[0]]}
    return Code.ON_LOST_NODE(**facts)


def _at_rest(cluster: Cluster, tree: Tree, evicted: bool) -> Report | None:
    """The report of a tree that waits for nothing."""
    job, root = job_of(cluster, tree), tree.groups.get(tree.root)
    if job and job.ended:
        status = Status.FAILED if job.ended == "Failed" else Status.FINISHED
        facts = {"kind": job.ref.kind, "ended": status.lower(), "why": job.ended_because}
        return Report.plain(status, Code.JOB_ENDED(**facts))
    if tree.unbound() or (job and job.suspended_by_us) or is_degraded(cluster, tree):
        return None
    if any(tree.running()):
        return Report.plain(Status.SCHEDULED, Code.NONE_PENDING())
    if job:  # its controller will make more pods
        return None
    if evicted and not tree.satisfied(tree.root):
        return Report.plain(Status.EVICTED, Code.ALL_EVICTED())
    started = tree.satisfied(tree.root) or (root and root.condition and root.condition.status)
    return Report.plain(Status.FINISHED, Code.ALL_ENDED()) if started else None


def _report(cluster: Cluster, tree: Tree, pods: list[Pod]) -> Report:
    """Other projects' groups carry no condition, and a true one never changes: pods come first."""
    if pods and (tree.wishes.held or cluster.wishes_of(pods[0]).held):
        return Report.plain(Status.HELD, Why.HELD())
    if pods and tree.lone and (report := ordinary_report(cluster, tree)):
        return report
    if pods and not any(tree.pending()) and tree.root in tree.at_minimum():
        return Report.plain(Status.WAITING, Code.GATED(pods=len(pods)))
    if pods and pods[0].placeholder:
        return Report.plain(Status.WAITING, Code.TO_BE_FITTED())
    for stored, _ in Counter(pod.report for pod in pods if pod.report).most_common():
        if report := record.decode_report(stored):
            return report
    root = tree.groups.get(tree.root)
    if root and (condition := root.condition) and not condition.status:
        status = next((each for each in Status if each == condition.reason), Status.WAITING)
        return Report.plain(status, Code.QUOTED(text=condition.message))
    if not tree.lone and (blocked := obstacle(cluster, tree)):
        return Report.of(blocked)
    if report := report_from_waiting(tree.root, pods):
        return report
    return Report.plain(
        Status.UNREPORTED, Code.UNREPORTED(scheduler=pods[0].scheduler if pods else "?")
    )


def _holds(cluster: Cluster, now: float) -> Iterator[Held]:
    """A bound pod keeps its record for good, so a plan counts while a pending member carries it."""
    placements: dict[tuple[GroupKey, str], list[tuple[Pod, str]]] = {}
    for pod in cluster.pending.values():
        if pod.record and (head := record.head_of(pod)):
            placements.setdefault((root_of(cluster, pod), head.id), []).append((pod, head.node))
    seen: set[GroupKey] = set()
    for recorded in record.recorded_plans(cluster):
        root = root_of(cluster, recorded.pod)
        age = now - min(now, max(recorded.pod.created, recorded.at))
        held = placements.pop((root, recorded.id), [])
        if root not in seen:
            held += _expected(cluster, root, recorded, age)
        seen.add(root)
        if held:
            victims = tuple(map(_evictee, recorded.victims_in(cluster)))
            yield Held(root, HoldKind.PLAN, tuple(held), age, len(recorded.victims), victims)
    for (root, _), held in placements.items():  # the member that carried the whole plan is gone
        yield Held(root, HoldKind.PLAN, tuple(held))


def _evictee(pod: Pod) -> Evictee:
    mark = record.mark_of(pod)
    return Evictee(pod, mark.why if mark else (pod.disruption or "").removeprefix("gangsat: "))


def _expected(
    cluster: Cluster, root: GroupKey, recorded: record.Recorded, age: float
) -> Iterator[tuple[Pod, str]]:
    """The members that do not exist yet, until the default `--expect-timeout`."""
    leader = recorded.pod
    if not recorded.expects or leader.finished or leader.terminating:
        return
    if not leader.node or age < Policy().expect_timeout:
        for pod in with_placeholders(cluster, tree_of(cluster, root), started=True).pending():
            if pod.placeholder and (node := recorded.members.get(record.digest(pod.uid))):
                yield pod, node

"""The queue, the holds and the reasons at one instant: all that anything outside may read."""

from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.holds import Hold, HoldKind
from extender.objects.group import GroupKey
from extender.objects.job_state import Disruption
from extender.objects.pod import Pod
from extender.planning.decision import Decision
from extender.planning.trees.tree import Tree
from extender.planning.trees.waiting import waiting_in
from extender.scheduling.component import Environment
from extender.scheduling.execution.active import ActivePlan
from extender.scheduling.execution.plans import Plans
from extender.scheduling.queue.entry import Entry, TreeState
from extender.scheduling.queue.states import Queue, place_of
from extender.scheduling.reasons import Code, Report, Status
from extender.scheduling.reporting.reports import report_of
from extender.teams.use import TeamUse, team_uses
from solver.causes import Cause


class Evictee(NamedTuple):
    pod: Pod
    why: str  # empty until its eviction has begun


@dataclass(frozen=True, slots=True)
class Held:
    root: GroupKey
    kind: HoldKind
    placements: tuple[tuple[Pod, str], ...]  # not bound yet, with their nodes
    age: float | None = None  # None if that is not known
    evictions: int = 0
    victims: tuple[Evictee, ...] = ()  # those that still take room
    ready: bool = False  # its members may come to the barrier
    at_barrier: int = 0
    expires: float = 0.0  # of one without a plan


@dataclass(frozen=True, slots=True)
class Queued:
    """Only the leader knows `state`, `unplanned` and `decision`; only the API `history`."""

    tree: Tree
    report: Report
    waited: float
    history: tuple[Disruption, ...] = ()  # oldest first
    state: TreeState | None = None
    unplanned: int = 0
    decision: Decision | None = None  # of its first plan
    place: int | None = None  # among all trees that wait for room, from 1
    starts_at: float | None = None  # at the latest, if the declared run times hold


@dataclass(frozen=True, slots=True)
class View:
    queue: tuple[Queued, ...]  # in order
    holds: tuple[Held, ...]
    teams: tuple[TeamUse, ...] = ()  # parents first

    def team_of(self, namespace: str) -> str:
        """The name of its team; empty if it is in none."""
        return next((team.name for team in self.teams if namespace in team.namespaces), "")

    def within(self, namespace: str | None) -> "View":
        """None stands for all."""
        return View(
            tuple(each for each in self.queue if namespace in (None, each.tree.root.namespace)),
            tuple(each for each in self.holds if namespace in (None, each.root.namespace)),
            self.teams,
        )


def under_way(holds: list[Held]) -> Report:
    """The report of a tree that has these plans."""
    pods = [pod for held in holds for pod, _ in held.placements]
    reason = Code.PLANNED(pods=len(pods))
    if expected := sum(pod.placeholder for pod in pods):
        reason = Code.SOME_EXPECTED(reason=reason, pods=expected)
    if evictions := sum(held.evictions for held in holds):
        return Report.plain(
            Status.PREEMPTING, Code.AFTER_EVICTIONS(reason=reason, evictions=evictions)
        )
    return Report.plain(Status.PLACED, reason)


def degraded(tree: Tree, waiting: Report | None) -> Report:
    """The report of a gang below its minimum, given that of its pending members."""
    pods, root = sum(1 for _ in tree.running()), tree.groups[tree.root]
    code = Code.DEGRADED if root.key.composite else Code.DEGRADED_GANG
    minimum = max(root.minimum, root.expected.size if root.expected else 0)
    return ahead_of(Status.DEGRADED, code(pods=pods, minimum=minimum), waiting)


def ahead_of(status: Status, reason: Cause, waiting: Report | None) -> Report:
    if waiting is None:
        return Report.plain(status, reason)
    return waiting._replace(status=status, causes=(reason, *waiting.causes))


def view_of(env: Environment, queue: Queue, plans: Plans) -> View:
    now = env.clock()
    active = {plan.hold: plan for each in plans.by_entry.values() for plan in each}
    holds = {hold: held_of(hold, active.get(hold), now) for hold in env.cluster.holds}

    def queued(entry: Entry) -> Queued:
        own, seen = plans.of(entry), entry.examined
        report = under_way([holds[plan.hold] for plan in own]) if own else report_of(entry)
        if entry.health.degraded and not own:
            report = degraded(seen.tree, report if seen.unplanned else None)
        waited, decision = now - entry.in_queue.since, own[0].decision if own else None
        live = entry.in_queue.state, len(seen.unplanned), decision
        outlook = queue.waiting.position(entry) or None, entry.reporting.starts_at or None
        return Queued(seen.tree, report, waited, (), *live, *outlook)

    entries = sorted(queue.entries.values(), key=place_of)
    oldest_first = sorted(holds, key=lambda hold: hold.number)
    teams = team_uses(env.cluster, waiting_in(env.cluster, env.policy, plans.members))
    return View(tuple(map(queued, entries)), tuple(holds[hold] for hold in oldest_first), teams)


def held_of(hold: Hold, plan: ActivePlan | None, now: float) -> Held:
    placements = tuple(hold.pods.values())
    if plan is None:
        return Held(hold.root, hold.kind, placements, expires=hold.expires)
    marks = {pod.uid: each.mark.why for each in plan.evictions for pod in each.pods}
    return Held(
        hold.root,
        hold.kind,
        placements,
        now - plan.began,
        len(plan.decision.victim_pods),
        tuple(Evictee(pod, marks.get(uid, "")) for uid, pod in plan.victims.items()),
        hold.ready,
        sum(bool(member.waiting) for member in plan.members.values()),
    )

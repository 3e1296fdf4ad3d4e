"""The solves that decide one tree. Each is a generator: it yields problems and is sent plans.

`plan` drives them in turn and `serve` drives them from its workers, so both decide alike.
"""

import math
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.objects.resources import accelerators_in
from extender.planning.causes.why import Why
from extender.planning.decision import Decision, Restart, Unit, stamp
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.build import build
from extender.planning.problem.movers import may_gather, movable
from extender.planning.problem.victims import (
    Choice,
    ending,
    evictable,
    spares_for_kueue,
    yields_until,
)
from extender.planning.room.backfill import overrunning
from extender.planning.room.ledger import Room, what_if
from extender.planning.room.shortage import worth_solving
from extender.planning.room.soonest import endings_of
from extender.planning.stages.totals import in_total
from extender.planning.teams.guarantees import notice_for, ways_to_plan, with_team_causes
from extender.planning.trees.placeholders import successor
from extender.planning.trees.remnants import cut_by, fragile_among, joined
from solver.causes import Found, Ground, Remedy
from solver.plan import Outcome, Plan
from solver.problem import Problem

_TIMES_TRIED = 8  # in the search for the soonest reservation


class Question(NamedTuple):
    problem: Problem
    explain: bool


Stages: TypeAlias = Generator[Question, Plan, Decision]


def decide(attempt: Attempt) -> Stages:
    return in_total(attempt, _best_way)


def _best_way(attempt: Attempt) -> Stages:
    """The best plan on the node types that it may take, in the ways that its team allows."""
    members, found = sum(1 for _ in attempt.tree.pending()), list[Decision]()
    ways = ways_to_plan(attempt)
    several_types = len({way.node_type for way in ways}) > 1
    ways = worth_solving(ways) if several_types else ways
    for way in ways if several_types and ways[1:] else ():  # empty room spares all other search
        quick = yield from _ask(way, Room.NOW, Choice(), explain=False)
        if len(quick.assignments) == members:
            return quick
    for way in ways:
        found.append((yield from _leaving_no_remnant(way)))
        if len(found[-1].assignments) == members and not found[-1].victims:
            break
    if plans := [each for each in found if each.assignments]:
        best = min(plans, key=lambda each: (each.cost, -len(each.assignments)))
        if several_types and best.cost.victims and any(unit.borrowed for unit in best.victims):
            best = min(plans, key=_idleness)
            best = replace(best, proven=all(each.proven for each in found))
        elif best.victims and len(found) > 1:
            others = (each for each in found if each.outcome is not Outcome.UNSCHEDULABLE)
            bound = min(each.bound for each in others)
            best = replace(best, bound=bound, proven=best.proven and bound == best.cost)
        seconds = notice_for(attempt.cluster, attempt.tree.root.namespace, best.victims)
        return best.noting(Why.NOTICE(seconds=seconds)) if seconds else best
    if late := [each for each in found if each.outcome is Outcome.TIMED_OUT]:
        return late[0]
    way, verdict = max(zip(ways, found, strict=True), key=lambda each: _closeness(each[1]))
    retry_at = min((each.retry_at for each in found if each.retry_at), default=0.0)
    verdict = replace(verdict, retry_at=retry_at, proven=all(each.proven for each in found))
    if several_types and way.node_type and members > 1 and not attempt.tree.wishes.mixes:
        verdict = verdict.noting(Why.ONE_TYPE(node_type=way.node_type))
    if attempt.now < (until := yields_until(attempt)):
        verdict = replace(verdict, retry_at=min(until, retry_at or until))
        verdict = verdict.noting(Why.HAS_YIELDED(until=stamp(until)))
    return with_team_causes(replace(attempt, node_type=way.node_type), verdict)


def _idleness(plan: Decision) -> tuple[object, ...]:
    """At equal priority, the reclaim whose victims have the fewest accelerators is the best."""
    accelerators = sum(accelerators_in(pod.needs.requests) for pod in plan.victim_pods)
    highest = [level for level, _ in plan.cost.victims[:1]]
    return plan.cost.violations, highest, accelerators, plan.cost, -len(plan.assignments)


def _closeness(verdict: Decision) -> tuple[bool, int]:
    """One that time will change tells most, and then the one with room for the most pods."""
    counts = (each.facts["fit"] for each in verdict.causes if each.code is Found.TOO_FEW_FIT)
    return bool(verdict.retry_at), next(counts, -1)


def _leaving_no_remnant(attempt: Attempt) -> Stages:
    """The jobs that the cheapest plan would cut are taken whole, or else spared; see `remnants`."""
    cluster, policy = attempt.cluster, attempt.policy
    first = yield from _decide(attempt)
    if first.moves:
        return first
    if not (cut := cut_by(cluster, policy, first.victim_pods)):
        return first.evicting(joined(cluster, policy, first.victims))
    jobs = fragile_among(cluster, policy, evictable(attempt).rows)
    elastic = [job for job in jobs if not job.spares_none]
    ways = [{job.pods for job in cut}]
    if any(job in elastic for job in cut):
        ways.append(set())
    found = []
    for taken in ways:
        limited = [job for job in elastic if job.pods not in taken]
        whole = tuple(job.pods for job in jobs if job not in limited)
        trimmed = tuple(limit for job in limited for limit in job.limits)
        found.append((yield from _decide(replace(attempt, whole=whole, trimmed=trimmed))))
    plans = [each for each in found if each.assignments]
    if not plans:
        return found[0]
    best = min(plans, key=lambda each: each.cost)
    # With one job that can spare pods, the two ways are all that there are.
    if not elastic or (len(elastic) == 1 and elastic[0].exact and len(ways) == 2):
        bound = min(each.bound for each in found if each.outcome is not Outcome.UNSCHEDULABLE)
    else:
        bound = first.bound
    return replace(
        best.evicting(joined(cluster, policy, best.victims)),
        bound=bound,
        proven=best.proven and bound == best.cost,
        settled=all(each.cost == each.bound for each in plans),
    )


def _decide(attempt: Attempt) -> Stages:
    """Try the room that is empty now, which is quick and starts at once, and then all the rest."""
    cluster, members = attempt.cluster, sum(1 for _ in attempt.tree.pending())
    more_soon = bool(cluster.running.leaving) or any(
        priority < attempt.rights.precedence.priority for priority in cluster.holds.by_priority
    )
    may_preempt = attempt.may_preempt and attempt.tree.may_preempt
    last = not more_soon and not may_preempt
    first = yield from _ask(attempt, Room.NOW, Choice(), explain=last)
    if last or len(first.assignments) == members or (first.assignments and not more_soon):
        return _with_context(attempt, first)
    moved = (yield from _by_moves(attempt)) if may_preempt and not first.assignments else None
    if moved and moved.victims:
        return moved
    choice = evictable(attempt) if may_preempt and not first.assignments else Choice()
    second = yield from _ask_sparing_holds(attempt, choice, explain=not first.assignments)
    if moved and not moved.assignments:
        undecided = moved.outcome is Outcome.TIMED_OUT and (
            second.victims or not second.assignments
        )
        second = replace(second, retry_at=moved.retry_at, proven=second.proven and not undecided)
    if choice.spared and second.outcome is Outcome.UNSCHEDULABLE:
        second = yield from _when_spared_no_more(attempt, second, choice.spared)
    if may_preempt and not first.assignments and second.outcome is Outcome.UNSCHEDULABLE:
        return (yield from _with_kueue(attempt, choice, second))
    return (
        first if first.assignments and len(first.assignments) >= len(second.assignments) else second
    )


def _by_moves(attempt: Attempt) -> Generator[Question, Plan, Decision | None]:
    """None where no move could help."""
    if not (attempt.cluster.running.movable and may_gather(attempt)):
        return None
    sparing = _sparing(attempt)
    choice = movable(sparing)
    retry_at = min((at for at in choice.spared.values() if at < math.inf), default=0.0)
    found = Decision(Outcome.UNSCHEDULABLE, ())
    if len(choice.rows):
        built = build(sparing, Room.SOON, choice)
        found = built.decision((yield Question(built.problem, False)))
    return found if found.assignments else replace(found, retry_at=retry_at)


def _with_kueue(attempt: Attempt, choice: Choice, decision: Decision) -> Stages:
    """Says so if the tree would start but for the pods that are spared as Kueue's."""
    if not spares_for_kueue(attempt):
        return decision
    lenient = replace(attempt, policy=replace(attempt.policy, evict_kueue=True))
    wider = evictable(lenient)
    if len(wider.rows) > len(choice.rows):
        other = yield from _ask(lenient, Room.SOON, wider, explain=False)
        if other.assignments:
            spared = sum(p.kueue or p.kueue_workload is not None for p in other.victim_pods)
            remedies = Remedy.EVICT_KUEUE(), *decision.remedies
            return replace(decision.noting(Why.KUEUE_SPARED(pods=spared)), remedies=remedies)
    return decision


def afresh(attempt: Attempt) -> Attempt:
    """For a gang that runs in part: the attempt that it would make once it has been requeued."""
    leaves = {
        key: replace(leaf, running=[], pending=[*map(successor, leaf.running), *leaf.pending])
        for key, leaf in attempt.tree.leaves.items()
    }
    return replace(attempt, tree=replace(attempt.tree, leaves=leaves), may_preempt=False)


def or_elsewhere(attempt: Attempt, in_place: Stages) -> Stages:
    """If a gang cannot be made whole where it is, finds free room where all of it could restart."""
    verdict = yield from in_place
    if verdict.outcome is not Outcome.UNSCHEDULABLE:
        return verdict
    running = tuple(attempt.tree.running())
    found = yield from supposing(attempt.cluster, running, decide(afresh(attempt)))
    return found.adding(Restart(running)) if found.assignments else verdict


def supposing(cluster: Cluster, leaving: Sequence[Pod], stages: Stages) -> Stages:
    """The same stages, each built as if these pods were leaving, and with no explanation."""
    try:
        with what_if(cluster, leaving=leaving):
            question = next(stages)
        while True:
            plan = yield question._replace(explain=False)
            with what_if(cluster, leaving=leaving):
                question = stages.send(plan)
    except StopIteration as stop:
        decision: Decision = stop.value
        return decision


def reserve(attempt: Attempt) -> Stages:
    """Where the tree could go soonest by the declared run times; else after the fewest ends."""
    attempt = replace(attempt, runtime=math.inf)  # it would start later, so it cannot borrow
    found = []
    for node_type in dict.fromkeys(way.node_type for way in ways_to_plan(attempt)):
        way = replace(attempt, node_type=node_type)
        soonest = yield from _soonest(way)
        found.append(soonest or (yield from _ask(way, Room.SOON, ending(way), explain=False)))
    best = min(
        found, key=lambda each: (not each.assignments, each.starts_at or math.inf, each.cost)
    )
    if best.outcome is Outcome.UNSCHEDULABLE and attempt.policy.explains:
        return (yield from _naming_services(way, best))
    return best.evicting(())


def _naming_services(attempt: Attempt, verdict: Decision) -> Stages:
    """Says so if only pods that never end keep the tree from a reservation."""
    everyone = ending(attempt, endless_too=True)
    if len(everyone.rows) > len(ending(attempt).rows):
        found = yield from _ask(attempt, Room.SOON, everyone, explain=False)
        if names := sorted(pod.key for pod in found.victim_pods if pod.endless):
            return replace(verdict, causes=(Why.ENDLESS(pods=tuple(names)),))
    return verdict


def _soonest(attempt: Attempt) -> Generator[Question, Plan, Decision | None]:
    """Counting finds the time for plain gangs. For others, it is bisected from there."""
    if (endings := endings_of(attempt)) is None:
        return None
    times = endings.worth_trying(attempt, build(attempt, Room.SOON, endings.by(math.inf)).problem)
    best, index = None, 0
    for _ in range(_TIMES_TRIED if times else 0):
        time = times[index]
        found = yield from _ask(attempt, Room.SOON, endings.by(time), explain=False)
        best = replace(found, starts_at=time) if found.assignments else best
        times = times[:index] if found.assignments else times[index + 1 :]
        index = len(times) // 2 if best else len(times) - 1
        # The cluster may have changed during that solve, and its rows with it.
        if not times or (endings := endings_of(attempt)) is None:
            break
    return best


def share(time_limit: float, spent: float, *, last: bool) -> float:
    """The time for one stage. One that another may follow leaves that one half."""
    return max(time_limit - spent, time_limit / 10) / (1 if last else 2)


def _ask_sparing_holds(attempt: Attempt, choice: Choice, *, explain: bool) -> Stages:
    """A lower plan that loses its victims' room evicts again, so prefer other room at equal cost.

    A tree that never preempts leaves that room alone, or the other would be evicting for it.
    """
    if not attempt.tree.may_preempt or attempt.now < yields_until(attempt):
        return (yield from _ask(_sparing(attempt), Room.SOON, choice, explain=explain))
    best = yield from _ask(attempt, Room.SOON, choice, explain=explain)
    sparing = _sparing(attempt)
    if not any(a.node in hold.amounts for hold in sparing.left_alone for a in best.assignments):
        return best
    choice = evictable(attempt) if best.victims else Choice()  # the rows may have moved
    other = yield from _ask(sparing, Room.SOON, choice, explain=False)
    as_good = (other.cost, other.bound) == (best.cost, best.bound)
    return other if as_good and len(other.assignments) >= len(best.assignments) else best


def _sparing(attempt: Attempt) -> Attempt:
    lower = attempt.cluster.holds.all.difference(attempt.respected(Room.SOON))
    holds = frozenset(hold for hold in lower if hold.has_victims and hold is not attempt.own)
    return replace(attempt, left_alone=holds)


def _when_spared_no_more(attempt: Attempt, verdict: Decision, spared: dict[str, float]) -> Stages:
    """Say until when a minimum run time keeps the tree waiting, if that is what does."""
    later = replace(attempt, min_runtimes=False)
    plan = yield from _ask(later, Room.SOON, evictable(later), explain=False)
    if plan.outcome is Outcome.UNSCHEDULABLE:
        return verdict
    times = [spared[pod.uid] for pod in plan.victim_pods if pod.uid in spared] or [*spared.values()]
    setting = "--min-runtime" if attempt.policy.min_runtime else "a team's minRuntime"
    why = Why.VICTIMS_TOO_YOUNG(pods=len(times), setting=setting, until=stamp(max(times)))
    return replace(
        verdict.noting(why), retry_at=min(verdict.retry_at or math.inf, *spared.values())
    )


def _ask(attempt: Attempt, room: Room, choice: Choice, *, explain: bool) -> Stages:
    built = build(attempt, room, choice)
    decision = built.decision((yield Question(built.problem, explain)))
    if choice.evicting and decision.victims:
        return _with_overruns(attempt, decision)
    return _with_context(attempt, decision) if room is Room.SOON else decision


def _with_overruns(attempt: Attempt, decision: Decision) -> Decision:
    """Give the true reason for victims whose priority does not matter."""
    late = set(overrunning(attempt.cluster, attempt.tree, attempt.now))

    def told(unit: Unit) -> Unit:
        if any(attempt.cluster.running.limit_at(pod.uid) <= attempt.now for pod in unit.pods):
            ground = Ground.TIME_LIMIT()
        elif loan := next((pod.loan for pod in unit.pods if pod.uid in late), None):
            ground = Ground.OVERRAN(seconds=loan.seconds) if loan.seconds else Ground.GIVES_BACK()
        else:
            return unit
        others = (each for each in unit.grounds if each.code is not Ground.LOWER_PRIORITY)
        return unit._replace(grounds=(*others, ground))

    return decision.evicting(tuple(map(told, decision.victims)))


def _with_context(attempt: Attempt, decision: Decision) -> Decision:
    """Add what the solver cannot know to the reason that a tree does not fit."""
    if decision.outcome is not Outcome.UNSCHEDULABLE:
        return decision
    tree, causes = attempt.tree, []
    if not tree.may_preempt:
        sized = tree.groups[tree.root].sizing and all(pod.placeholder for pod in tree.pending())
        causes.append(Why.SIZED_TO_FIT() if sized else Why.NEVER_PREEMPTS())
    elif attempt.pause:
        causes.append(Why.PAUSED(seconds=attempt.pause))
    elif not attempt.may_preempt:
        causes.append(Why.PREEMPTS_LATER(seconds=attempt.preempts_after))
    closing = attempt.cluster.nodes.closing.values()
    ends = attempt.now + max(0.0, attempt.runtime)
    if names := sorted(node.name for node in closing if attempt.now < node.maintenance <= ends):
        time = stamp(min(node.maintenance for node in closing if node.name in names))
        causes.append(Why.MAINTENANCE(nodes=tuple(names), time=time))
    if refused := {node for nodes in attempt.refused.values() for node in nodes}:
        causes.append(Why.NODES_REFUSED(nodes=len(refused), node=min(refused)))
    return decision.noting(*causes)

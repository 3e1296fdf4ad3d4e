"""A plan as `gangsat plan` prints it. The JSON keys are a promise: add, but never change."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from extender.cluster.state import Cluster
from extender.objects.group import PodGroup
from extender.objects.job_state import JobState
from extender.objects.kind import Json
from extender.objects.leader_state import LeaderState
from extender.objects.others import Namespace
from extender.objects.pod import Pod
from extender.planning.decision import Assignment, Decision
from extender.planning.trees.health import job_of
from extender.planning.trees.tree import Tree
from extender.simulation.losses import Loss
from extender.simulation.planner import Planned
from extender.teams.accounts import accounts_of
from extender.views.text import natural, table
from solver.amounts import counted
from solver.explain.words import at_level
from solver.plan import Cost, work_text
from solver.problem import MOVED, priority_of

_LISTED = 20  # more victims than this are summed by job
_ROUTING_LABEL = "gangsat.io/scheduler"  # of a namespace, which the chart's policies read


def assignments_of(decision: Decision) -> list[Assignment]:
    return sorted(
        decision.assignments,
        key=lambda assignment: (assignment.pod.placeholder, natural(assignment.pod.key)),
    )


def victims_of(decision: Decision) -> list[tuple[Pod, str]]:
    """Each victim with the reason that its unit was chosen."""
    victims = [(pod, unit.reason) for unit in decision.victims for pod in unit.pods]
    return sorted(victims, key=lambda victim: natural(victim[0].key))


def plan_document(result: Planned) -> Json:
    decision = result.decision
    assignments, victims = assignments_of(decision), victims_of(decision)
    size = decision.proposal.size and {
        "resources": dict(decision.proposal.size.resources),
        "parallelism": len(assignments),
    }
    return {
        "group": str(result.tree.root),
        "outcome": decision.outcome.value,
        "proven": decision.proven,
        "placements": {pod.key: node for pod, _, node in assignments if not pod.placeholder},
        "victims": sorted(pod.key for pod, _ in victims),
        "moves": {pod.key: node for pod, node in decision.moves},
        "message": decision.message,
        "seconds": round(result.seconds, 3),
        "expected": {pod.key: node for pod, _, node in assignments if pod.placeholder},
        "victimReasons": {pod.key: reason for pod, reason in victims},
        "victimJobs": [
            {
                "job": job,
                "team": team or None,
                "pods": pods,
                "gpus": gpus,
                "lostAcceleratorSeconds": work,
            }
            for job, team, pods, gpus, work in result.losses
        ],
        "causes": [cause.document() for cause in decision.causes],
        "remedies": [str(remedy) for remedy in decision.remedies],
        "changes": [remedy.document() for remedy in decision.remedies],
        "cost": _cost_document(decision.cost, decision),
        "lowerBound": _cost_document(decision.bound, decision),
        **({"size": size} if size else {}),
    }


def _cost_document(cost: Cost, decision: Decision) -> Json:
    victims, work = cost.victims, dict[str, object]()
    if decision.moves:
        work["moves"] = sum(pods for _, pods in victims) or len(decision.moves)
        return {"budgetViolations": 0, "victims": [], **work}
    if decision.cost.work:
        work["lostWork"] = [
            {"priority": priority_of(level), "acceleratorSeconds": lost}
            for level, lost in cost.work
        ]
        # Then pods are not what is bounded: a bound has them only once the plan meets it.
        units = decision.victims if cost == decision.cost else ()
        pods = Counter(max(p.priority for p in unit.pods) for unit in units for _ in unit.pods)
        victims = tuple(sorted(pods.items(), reverse=True))
    return {
        "budgetViolations": cost.violations,
        "victims": [{"priority": priority_of(level), "pods": pods} for level, pods in victims],
        **work,
    }


def plan_lines(results: Sequence[Planned]) -> Iterator[str]:
    if not results:
        yield "No job is pending."
    for position, result in enumerate(results):
        if position:
            yield ""
        yield f"{result.tree.root}: {result.decision.outcome}"
        yield from decision_lines(result)


def decision_lines(result: Planned) -> Iterator[str]:
    decision = result.decision
    yield f"  {decision.message}"
    if proof := proof_of(decision):
        yield f"  {proof}"
    if decision.assignments:
        rows = [(pod.name, group.name, node) for pod, group, node in assignments_of(decision)]
        yield ""
        yield from table(("POD", "GROUP", "NODE"), rows, "  ")
    if decision.moves:
        moves = sorted(decision.moves, key=lambda each: natural(each[0].key))
        yield ""
        yield from table(("MOVED", "FROM", "TO"), [(p.key, p.node, to) for p, to in moves], "  ")
    elif len(decision.victim_pods) > _LISTED:
        yield ""
        yield from _loss_lines(result.losses)
    elif decision.victims:
        victims = [(pod.key, pod.node, pod.priority, why) for pod, why in victims_of(decision)]
        yield ""
        yield from table(("VICTIM", "NODE", "PRIORITY", "REASON"), victims, "  ")
    if decision.remedies:
        yield ""
        yield "  What would let it start:"
        yield from (f"  - {remedy}" for remedy in decision.remedies)


def _loss_lines(losses: Sequence[Loss]) -> Iterator[str]:
    """The jobs that lose most, and then each team's sum."""

    def row(name: str, team: str, some: Sequence[Loss]) -> tuple[object, ...]:
        pods, gpus, work = (sum(each) for each in zip(*(loss[2:] for loss in some), strict=True))
        return name, team or "<none>", pods, gpus, work_text(work)

    rows = [row(loss.job, loss.team, [loss]) for loss in losses[:_LISTED]]
    for team in sorted({loss.team for loss in losses}):
        own = [loss for loss in losses if loss.team == team]
        rows.append(row(f"all {counted(len(own), 'job')}", team, own))
    yield from table(("VICTIMS OF", "TEAM", "PODS", "GPUS", "LOST WORK"), rows, "  ")


def proof_of(decision: Decision) -> str:
    """How good a plan with victims is known to be."""
    if not decision.victims:
        return ""
    if decision.proven:
        return f"Proven: no plan costs less than {_cost(decision.cost)}."
    if decision.cost == decision.bound:  # the search finished, on a model that is too strict
        return (
            f"Not proven: {_cost(decision.cost)} is the least that the model allows, "
            "but it reads some rule more strictly than kube-scheduler does."
        )
    return (
        f"Not proven in the time limit. It costs {_cost(decision.cost)}; "
        f"the lower bound is {_cost(decision.bound)}."
    )


def _cost(cost: Cost) -> str:
    parts = [counted(cost.violations, "PodDisruptionBudget violation")] if cost.violations else []
    parts += [
        counted(pods, "move") if level == MOVED else f"{counted(pods, 'victim')} {at_level(level)}"
        for level, pods in cost.victims
    ]
    parts += [f"{work_text(lost)} {at_level(level)}" for level, lost in cost.work]
    return " and ".join(parts) or "0 victims"


def checkpoint_notes(cluster: Cluster, now: float) -> list[str]:
    """The checkpoint annotations that are ignored, on whatever might be evicted."""
    objects: list[Pod | PodGroup | JobState] = [*cluster.controllers.jobs.values()]
    objects += [*cluster.forest.groups.values(), *cluster.pods.values()]
    found = (
        f"{each.ref.kind} {each.ref.namespace}/{each.ref.name}: {note}"
        for each in objects
        for note in each.checkpoints.notes(now)
    )
    return list(dict.fromkeys(found))


def team_notes(cluster: Cluster) -> list[str]:
    accounts = accounts_of(cluster)
    return [
        f"Team {name} is not valid, so it neither reclaims nor is reclaimed from: {problem.message}"
        for name, team in (accounts.teams.by_name.items() if accounts else ())
        if (problem := team.problem)
    ]


def notes(cluster: Cluster, trees: Iterable[Tree]) -> list[str]:
    """What is not honoured in these trees. A note that many replicas share is said once."""
    found: list[str] = []
    for tree in trees:
        parts: list[PodGroup | JobState | None] = [*tree.groups.values(), job_of(cluster, tree)]
        for part in filter(None, parts):
            name = f"{part.ref.kind} {part.ref.namespace}/{part.ref.name}"
            found += [f"{name}: {note}" for note in part.notes]
        pods: dict[str, list[Pod]] = {}
        for pod in tree.pending():
            for note in pod.notes:
                pods.setdefault(note, []).append(pod)
        for note, (first, *others) in pods.items():
            more = f" and {len(others)} more" if others else ""
            found.append(f"Pod {first.key}{more}: {note}")
    return list(dict.fromkeys(found))


def schedulers_of(cluster: Cluster) -> set[str]:
    """Those that a leader says that it serves."""
    return {name for state in cluster.table(LeaderState).values() for name in state.schedulers}


def strangers(cluster: Cluster, tree: Tree, schedulers: Iterable[str]) -> list[str]:
    """The tree's schedulers that are not known to call gangsat.

    One is if gangsat has written to one of its pods. A namespace may send the default's pods there.
    """
    known = {*schedulers, *schedulers_of(cluster)}
    space = cluster.table(Namespace).get(("", tree.root.namespace))
    if space and space.labels.get(_ROUTING_LABEL) in known:
        known.add("default-scheduler")
    if unknown := {pod.scheduler for pod in tree.pending()} - known:
        unknown -= {pod.scheduler for pod in cluster.pods.values() if pod.record or pod.waiting}
    return sorted(unknown)


def unserved(cluster: Cluster, trees: Iterable[Tree], schedulers: Sequence[str]) -> Iterator[str]:
    for tree in trees:
        for name in strangers(cluster, tree, schedulers):
            yield (
                f"the pods of {tree.root} name the scheduler {name}. Unless that calls gangsat "
                "they start one by one: set schedulerName: gangsat, or pass --scheduler-name"
            )

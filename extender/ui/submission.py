"""What would happen if a manifest were applied to the cluster that the page shows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import orjson

from extender.cluster.state import Cluster
from extender.files.documents import Document, documents_in
from extender.objects.group import GroupKey
from extender.objects.policy import Policy
from extender.planning.causes.why import Why
from extender.planning.decision import Decision, Proposal
from extender.planning.trees.tree import Tree, lone_key, tree_of
from extender.planning.trees.waiting import waiting_trees
from extender.scheduling.viewing.ordinary import ordinary_jobs
from extender.simulation.planner import Planned
from extender.translate import kinds
from extender.translate.errors import BadInput, closest, show
from extender.translate.fields import Fields
from extender.ui.mirror import Mirror
from extender.views.page import drawing
from extender.views.planning import plan_up_to
from extender.views.plans import notes, schedulers_of, strangers
from extender.views.progress import Progress
from extender.views.racks import picture_of
from extender.views.refusals import refusals
from extender.views.remedies import misspellings
from extender.views.whatif import in_namespace, overlay, started_already
from solver.causes import Remedy
from solver.plan import Outcome

MAX_LONE = 256  # pods without a group, each of which takes a solve

# The policy for a cluster and the schedulers that are asked about.
PolicyFor = Callable[[Cluster, Collection[str]], Policy]


class Tried(NamedTuple):
    results: Sequence[Planned] = ()
    drawing: str = ""  # markup
    notes: Sequence[str] = ()
    error: str = ""


def submit(manifest: bytes, mirror: Mirror, policy_for: PolicyFor) -> Tried:
    """It changes the mirror's cluster."""
    cluster, now, said = mirror.cluster, mirror.now(), list[str]()
    try:
        documents = _accepted(manifest, mirror)
        started = [started_already(cluster, each.raw) for each in documents]
        documents = [each for each, why in zip(documents, started, strict=True) if not why]
        spaces = {"", *(Fields(each.raw).child("metadata").text("namespace") for each in documents)}
        near = [
            orjson.loads(text)
            for (kind, namespace, _), text in mirror.objects.items()
            if namespace in spaces and kind is not kinds.NODE
        ]
        before = set(cluster.pending)
        roots = overlay(cluster, near, documents, now, said.append)
        asked = [tree for tree in waiting_trees(cluster) if tree.root in roots]
        asked += (
            tree
            for tree in ordinary_jobs(cluster, waiting=True)
            if any(pod.uid not in before for pod in tree.unbound())
        )
        policy = policy_for(cluster, {pod.scheduler for tree in asked for pod in tree.pending()})
    except BadInput as error:
        return Tried(error=str(error))
    said = [*filter(None, started), *said]
    if not asked:
        why = said.pop(0) if any(started) else "it makes no pod that could be planned"
        return Tried(notes=said[:8], error=why)
    said += notes(cluster, asked)
    results = [each for tree in asked if (each := _unserved(cluster, tree))]
    served = [tree for tree in asked if all(tree is not each.tree for each in results)]
    results += _planned(cluster, policy, now, served, said.append)
    # The map beside it shows the nodes that stay as they are.
    return Tried(results, drawing(results, picture_of(cluster, results, small=0)), said)


def _accepted(manifest: bytes, mirror: Mirror) -> list[Document]:
    """Raises `BadInput` if kubectl would refuse one."""
    documents, typed = (
        list(documents_in(manifest, "manifest", keep_bare=bare)) for bare in (False, True)
    )
    in_namespace([*documents, *typed], mirror.namespace)
    for refusal in refusals(mirror.cluster, typed):
        raise refusal
    return documents


def _unserved(cluster: Cluster, tree: Tree) -> Planned | None:
    """The verdict on a job whose pods would never reach gangsat."""
    known = schedulers_of(cluster) or {"gangsat"}
    for name in strangers(cluster, tree, known):
        code = Why.DEFAULT_SCHEDULER if name == "default-scheduler" else Why.OTHER_SCHEDULER
        remedy = Remedy.SET_SCHEDULER(name=closest(name, known) or min(known))
        decision = Decision(Outcome.INVALID, (code(name=show(name)),), remedies=(remedy,))
        return Planned(tree, decision, 0.0)
    return None


def _planned(
    cluster: Cluster, policy: Policy, now: float, asked: list[Tree], note: Callable[[str], None]
) -> Iterator[Planned]:
    """The pods of a job without a gang are planned one by one, until one does not fit."""
    gangs, jobs = [tree for tree in asked if not tree.lone], [tree for tree in asked if tree.lone]
    owners = [(lone_key(pod), job.root) for job in jobs for pod in job.pending()]
    owner, roots = dict(owners[:MAX_LONE]), {tree.root for tree in gangs}
    parts: dict[GroupKey, list[Decision]] = {job.root: [] for job in jobs}
    unsettled, ahead = set(owner.values()), []
    lone = [tree_of(cluster, key) for key in owner]
    for result in plan_up_to(cluster, policy, now, [*gangs, *lone], Progress(print)):
        root, decision = result.tree.root, result.decision
        if root in roots:
            yield result
        elif root in owner:
            parts[owner[root]].append(decision)
            if not decision.assignments:
                unsettled.discard(owner[root])
            if not unsettled:
                break
        elif decision.assignments:
            ahead.append(root)
    for root in ahead[:3]:
        note(f"room goes first to {root}, which is ahead in the queue")
    for job in jobs:
        yield Planned(job, _summed(cluster, job, parts[job.root]), 0.0)


def _summed(cluster: Cluster, job: Tree, parts: list[Decision]) -> Decision:
    pods, placed = len(job.unbound()), [each for each in parts if each.assignments]
    stuck = next((each for each in parts if not each.assignments), None)
    if pods == 1 and parts:
        return parts[0]
    victims = tuple(unit for each in placed for unit in each.victims)
    evictions = sum(len(unit.pods) for unit in victims)
    why = Why.ONE_BY_ONE(placed=len(placed), pods=pods, evictions=evictions)
    assignments = tuple(each.assignments[0]._replace(group=job.root) for each in placed)
    summed = Decision(Outcome.WAITING, (why,), Proposal((*assignments, *victims)))
    if len(placed) == pods:
        return replace(summed, outcome=Outcome.PREEMPTING if victims else Outcome.PLACED)
    if stuck is None and any(job.pending()):
        return summed.noting(Why.NOT_ALL_TRIED(pods=MAX_LONE))
    if stuck is None:
        return summed.noting(Why.PODS_GATED(pods=pods))
    remedies = tuple(misspellings(cluster, job.pending()))  # others would start only one pod
    outcome = Outcome.WAITING if placed else stuck.outcome
    summed = summed.noting(Why.FOR_THE_NEXT(causes=stuck.causes))
    return replace(summed, outcome=outcome, remedies=remedies)

"""What a leader that took over this cluster now would decide for each waiting tree."""

import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.names import JOBSET_API
from extender.objects.policy import Policy
from extender.planning.causes.why import Why
from extender.planning.decision import Decision
from extender.planning.trees.tree import Tree
from extender.planning.trees.validity import obstacle
from extender.planning.trees.waiting import as_queued, waiting_trees
from extender.simulation.driver import Driver, unhurried
from extender.simulation.losses import Loss, losses_of
from solver.plan import Outcome


@dataclass(frozen=True, slots=True)
class Planned:
    tree: Tree
    decision: Decision
    seconds: float
    losses: tuple[Loss, ...] = ()


class _Planner(Driver):
    """No kube-scheduler comes and no victim exits, so each plan stays a hold."""

    grace = math.inf
    stopwatch = staticmethod(time.monotonic)

    def under_way(self) -> dict[GroupKey, Decision]:
        queue = self.scheduler.view().queue
        return {each.tree.root: each.decision for each in queue if each.decision}

    def finish(self, tree: Tree) -> None:
        """A JobSet's stage has completed, and left its room, before the next one is created."""
        for pod in tree.pending():
            self.scheduler.observe(self.cluster.put_pod((pod.namespace, pod.name), None))

    def decide(self, root: GroupKey, decided: dict[GroupKey, Decision]) -> Decision:
        while root not in decided and (turn := self.next_solve()):
            # Each tree has one turn, which leaves out the further plans of its leftovers.
            if turn.root not in decided:
                while self.answer(turn):
                    pass
                if turn.decision:
                    decided[turn.root] = turn.decision
        self.settle()
        return decided.get(root) or Decision(Outcome.WAITING, (Why.NOTHING_TO_PLAN(),))


def plan_all(
    cluster: Cluster,
    policy: Policy,
    now: float | None = None,
    trees: list[Tree] | None = None,
) -> Iterator[Planned]:
    """In queue order. Changes `cluster`: each plan's room is held, and its victims terminate.

    Without `now` it is not known how long anything has waited, so no pod is taken to be stuck and
    no tree to have earned a reservation.
    """
    trees = waiting_trees(cluster) if trees is None else trees
    policy = replace(unhurried(policy), evictions_per_minute=sys.maxsize, backoff=0.0)
    if now is None:
        never = math.inf if policy.reserve_after else 0.0
        policy = replace(policy, victim_timeout=math.inf, reserve_after=never)
    planner = _Planner(cluster, policy, now or time.time())
    planner.settle()
    for tree in trees:
        if tree.lone:  # as if kube-scheduler had found no room for it, and offered every node
            offers = dict.fromkeys(cluster.nodes.by_name, ())
            planner.scheduler.verbs.preempt(next(tree.pending()), offers, lambda victims: None)
    decided, team_of = planner.under_way(), planner.scheduler.view().team_of
    resumed = set(decided)
    stages: dict[str, Tree] = {}  # of each JobSet, the one that was planned last
    for tree in trees:
        if tree.root.api == JOBSET_API and (root := tree.groups.get(tree.root)):
            if earlier := stages.get(root.ref.uid):
                planner.finish(earlier)
            stages[root.ref.uid] = tree
        began = time.perf_counter()
        if tree.root in resumed and tree.root not in planner.under_way():
            del decided[tree.root]  # a tree ahead of it has taken the room of its recorded plan
        decision = decided.get(tree.root) or obstacle(cluster, as_queued(cluster, tree.root))
        decision = decision or planner.decide(tree.root, decided)
        seconds = time.perf_counter() - began
        yield Planned(
            tree, decision, seconds, losses_of(cluster, policy, planner.now, decision, team_of)
        )

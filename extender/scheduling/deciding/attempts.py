"""The attempts in which an entry's next plan is made, and an existing one is checked."""

from collections.abc import Sequence
from dataclasses import replace

from extender.cluster.holds import Hold
from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.planning.decision import Assignment, Unit
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.verify import fault
from extender.planning.room.backfill import runtime_of
from extender.planning.trees.placeholders import with_placeholders
from extender.planning.trees.tree import Tree, tree_of
from extender.planning.trees.validity import obstacle
from extender.scheduling.component import Component
from extender.scheduling.execution.plans import Plans
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.jobs.provisioning import Provisioner
from extender.scheduling.queue.entry import Entry
from extender.scheduling.reasons import Code
from solver.causes import Cause


class Attempts(Component):
    _kept: KeptHolds
    _plans: Plans
    _provisioner: Provisioner

    def unplanned(self, tree: Tree) -> Tree:
        """The tree without the members that have a plan already."""
        planned = self._plans.members
        leaves = {
            key: replace(leaf, pending=[pod for pod in leaf.pending if pod.uid not in planned])
            for key, leaf in tree.leaves.items()
        }
        return replace(tree, leaves=leaves)

    def expecting(self, entry: Entry, tree: Tree) -> Tree:
        """The tree with the members that it still expects."""
        return with_placeholders(
            self.cluster, tree, started=entry.start.expect_until > self.clock()
        )

    def preempt_at(self, entry: Entry) -> float:
        after = self._provisioner.wait_to_preempt(entry)
        return max(entry.in_queue.since + after, entry.failures.paused_until)

    def at(self, entry: Entry, tree: Tree) -> Attempt:
        """An attempt to place the pending members of `tree` now, with the entry's rights."""
        now, offers, failures = self.clock(), entry.offers, entry.failures
        return Attempt(
            self.cluster,
            self.policy,
            tree,
            entry.rights,
            now,
            own=self._kept.by_entry.get(entry),
            siblings=self._siblings(entry, None),
            runtime=runtime_of(self.cluster, self.policy, tree),
            refused=offers.ruled_out(tree.pending(), now),
            offered=offers.offered,
            offered_only=offers.offered_only,
            may_preempt=now >= self.preempt_at(entry),
            preempts_after=self._provisioner.wait_to_preempt(entry),
            pause=failures.pause if now < failures.paused_until else 0.0,
        )

    def planning(self, entry: Entry) -> Attempt | None:
        """None if the tree has changed so that it cannot be planned."""
        tree = self.unplanned(tree_of(self.cluster, entry.root))
        if not any(tree.pending()) or obstacle(self.cluster, tree):
            return None
        return self.at(entry, self.expecting(entry, tree))

    def checking(
        self, entry: Entry, assignments: Sequence[Assignment], own: Hold | None
    ) -> Attempt | Cause:
        """The attempt in which only these members are pending, or why there is none."""
        tree = tree_of(self.cluster, entry.root)
        if blocked := obstacle(self.cluster, tree):
            return Code.ALL(causes=blocked.causes)
        if tree.priority != entry.rights.priority:
            return Code.PRIORITY_CHANGED()
        placeholders: dict[GroupKey, list[Pod]] = {}
        for pod, group, _ in assignments:
            if pod.placeholder:
                placeholders.setdefault(group, []).append(pod)
        uids = {pod.uid for pod, _, _ in assignments}
        for key, leaf in tree.leaves.items():
            leaf.pending = [p for p in leaf.pending if p.uid in uids] + placeholders.get(key, [])
        if not any(tree.pending()):
            return Code.NO_MEMBER_LEFT()
        siblings = self._siblings(entry, own)
        return Attempt(
            self.cluster,
            self.policy,
            tree,
            entry.rights,
            self.clock(),
            own=own,
            siblings=siblings,
            runtime=runtime_of(self.cluster, self.policy, tree),
        )

    def fault(
        self,
        entry: Entry,
        assignments: Sequence[Assignment],
        own: Hold | None,
        victims: Sequence[Unit] = (),
    ) -> Cause | None:
        attempt = self.checking(entry, assignments, own)
        return attempt if isinstance(attempt, Cause) else checked(attempt, assignments, victims)

    def _siblings(self, entry: Entry, own: Hold | None) -> tuple[Assignment, ...]:
        others = (plan for plan in self._plans.of(entry) if plan.hold is not own)
        return tuple(assignment for plan in others for assignment in plan.assignments())


def checked(
    attempt: Attempt, assignments: Sequence[Assignment], victims: Sequence[Unit]
) -> Cause | None:
    problem = fault(attempt, assignments, victims)
    return Code.QUOTED(text=problem) if problem else None

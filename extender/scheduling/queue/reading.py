"""Examining a tree that has changed: what it now needs, and whether a half-started gang must go."""

import math

from extender.planning.room.backfill import runtime_of
from extender.planning.teams.rights import rights_of
from extender.planning.trees.tree import Tree, tree_of
from extender.planning.trees.validity import obstacle
from extender.scheduling.component import Component
from extender.scheduling.deciding.attempts import Attempts
from extender.scheduling.execution.active import Phase
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.execution.plans import Plans
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.jobs.sizing import JobSizing
from extender.scheduling.queue.entry import Entry, TreeState
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code, Report, Status
from extender.scheduling.reporting.reports import Reporter
from extender.scheduling.reporting.victims import Notice
from extender.scheduling.teams.sharing import Sharing
from solver.amounts import counted


class TreeReader(Component):
    _queue: Queue
    _kept: KeptHolds
    _reporter: Reporter
    _evictor: Evictor
    _plans: Plans
    _attempts: Attempts
    _sizing: JobSizing
    _sharing: Sharing

    def examine(self, entry: Entry) -> None:
        """Read the tree afresh, and admit it to the queue or set it aside."""
        cluster, seen = self.cluster, entry.examined
        self._queue.examined(entry)
        is_root = not entry.root.api or cluster.forest.root_of(entry.root) == entry.root
        tree = tree_of(cluster, entry.root) if is_root else Tree(entry.root, {}, {}, {})
        seen.tree = tree = self._sizing.to_fit(entry, tree) or tree
        pending, running = list(tree.pending()), list(tree.running())
        seen.size = len(pending) + len(running)
        # A burst of events costs a large tree a few looks, not one each.
        seen.again_at = self.clock() + self.policy.pause_per_member * (seen.size + len(tree.groups))
        gated = [pod for leaf in tree.leaves.values() for pod in leaf.gated]
        ours = any(self.policy.serves(pod.scheduler) for pod in pending or (*running, *gated))
        self._trim_plans(entry, tree)
        seen.unplanned = [pod for pod in pending if ours and pod.uid not in self._plans.members]
        blocked = obstacle(cluster, self._attempts.unplanned(tree)) if ours else None
        if ours and not tree.lone:
            self._note_minimum(entry, tree)
        else:
            entry.start.stranded.clear()
        if seen.size:
            seen.rights = rights_of(cluster, tree, seen.rights.place.order)
        self._sharing.examined(entry)
        if (blocked or not seen.unplanned) and not self._kept.awaits_pods(entry):
            self._kept.drop(entry)

        planned = bool(self._plans.of(entry))
        if not seen.unplanned:
            incomplete = bool(blocked and gated and not planned)
            self._queue.set_aside(entry, TreeState.INCOMPLETE if incomplete else TreeState.PLANNED)
            if blocked and incomplete:
                self._reporter.set_condition(entry, Status(blocked.outcome), blocked.message)
        elif planned and not self._may_plan_more(entry):
            self._queue.set_aside(entry, TreeState.PLANNED)
            self._reporter.explain(entry, Report.plain(Status.WAITING, Code.BEHIND_SIBLINGS()))
        elif blocked:
            self._queue.set_aside(entry, TreeState.INCOMPLETE)
            self._reporter.explain(entry, Report.of(blocked))
        elif not planned and (ahead := self._plans.unfinished_preemptor(entry.root)):
            self._queue.set_aside(entry, TreeState.PLANNED)
            why = Code.BEHIND_PREEMPTOR(root=ahead.root)
            self._reporter.explain(entry, Report.plain(Status.WAITING, why))
        else:
            self._admit(entry, tree)

    def postpone(self, entry: Entry, until: float) -> None:
        entry.examined.again_at = until

    def release_stranded(self, entry: Entry) -> float:
        """Delete the members of a new gang that could not be completed, if they are recreated."""
        rows, stranded, policy = self.cluster.running.rows, entry.start.stranded, self.policy
        since = min((at for uid, at in stranded.items() if uid in rows), default=math.inf)
        if self.clock() < since + policy.release_after:
            return since + policy.release_after
        plans = self._plans.of(entry)
        if any(plan.phase is Phase.ARRIVING and not entry.failures.count for plan in plans):
            return math.inf  # a first try is under way, and ends by itself
        pods = [self.cluster.pods[uid] for uid in stranded if uid in rows]
        protected = entry.root.namespace in policy.protected_namespaces
        recreated = [pod for pod in pods if pod.controller not in ("", "Node") and not protected]
        left = counted(len(pods) - len(recreated), "protected pod" if protected else "bare pod")
        why = Code.RELEASED(
            root=entry.root, limit=policy.release_after, pods=len(recreated), left=left
        )
        stranded.clear()
        for plan in plans:
            self._plans.abandon(plan, why, failure=True)
        self._kept.drop(entry)
        if recreated:
            self._evictor.evict(recreated, str(why), None, Notice("Released", "", ()))
        self._reporter.announce(entry, "Released", why)
        self.journal("released", group=str(entry.root), pods=len(recreated), message=str(why))
        self._queue.changed(entry.root)
        return self.clock()

    def _trim_plans(self, entry: Entry, tree: Tree) -> None:
        suspended = any(group.suspended for group in tree.groups.values())
        if suspended:
            entry.start.stop_expecting(0.0)
        for plan in self._plans.of(entry):
            if suspended:
                self._plans.abandon(plan, Code.SUSPENDED(), failure=False)
                continue
            plan.suspect = True
            for member in list(plan.members.values()):
                if not member.pod.placeholder and member.pod.uid not in self.cluster.pending:
                    self._plans.drop_member(member, Code.NOT_PENDING(pod=member.pod.name))

    def _may_plan_more(self, entry: Entry) -> bool:
        """Leftovers get plans of their own once the tree runs."""
        members = (member for plan in self._plans.of(entry) for member in plan.members.values())
        return entry.examined.at_minimum and not any(member.pod.placeholder for member in members)

    def _admit(self, entry: Entry, tree: Tree) -> None:
        seen, sizing = entry.examined, entry.fitting.sizing
        # Its stand-ins may go to other nodes than the members that exist.
        expected = self._attempts.expecting(entry, tree).pending()
        pods = [*seen.unplanned, *(pod for pod in expected if pod.placeholder)]
        seen.relational = any(
            p.needs.affinity or p.needs.anti_affinity or p.needs.spread or p.volumes or p.claims
            for p in pods
        )
        seen.node_rules = {pod.needs.nodes for pod in pods}
        seen.runtime = runtime_of(self.cluster, self.policy, tree)
        groups = tree.groups.values()
        fingerprint = hash(
            (
                *(
                    (g.key, g.ref.uid, g.minimum, g.topology, g.may_preempt, g.claims, g.expected)
                    for g in groups
                ),
                seen.runtime,
                tree.wishes,
                sizing and (sizing.sizes, sizing.may_preempt),
                *((p.uid, p.needs, p.claims, *p.labels.items()) for p in seen.unplanned),
                *(
                    (leaf.succeeded, *(p.uid for p in leaf.running))
                    for leaf in tree.leaves.values()
                ),
            )
        )
        if fingerprint != seen.fingerprint or not entry.plannable:
            seen.fingerprint = fingerprint
            self._queue.admit(entry)
            self._kept.review_now(entry)
            self._reporter.planning(entry)

    def _note_minimum(self, entry: Entry, tree: Tree) -> None:
        at_minimum, stranded = tree.at_minimum(), entry.start.stranded
        alone = {
            p.uid
            for key, leaf in tree.leaves.items()
            if key not in at_minimum
            for p in leaf.running
        }
        for uid in stranded.keys() - alone:
            if uid not in self.cluster.pending:  # an unanswered bind may yet show on the watch
                del stranded[uid]
        running = sum(len(leaf.running) for leaf in tree.leaves.values())
        entry.examined.at_minimum = tree.root in at_minimum
        if running and entry.examined.at_minimum:
            message = f"started with {counted(running, 'pod')} bound"  # it is never rewritten
            self._reporter.set_condition(entry, Status.SCHEDULED, message)

"""Suspended Jobs: hold the room of the size that fits, then resize and resume in one update.

Nobody is evicted here. A Job that may preempt does so like any gang, once its pods exist.
"""

import math
from functools import partial

import orjson

from extender.cluster.holds import HoldKind
from extender.objects.sizing import Size, Sizing
from extender.planning.decision import Decision
from extender.planning.stages.deciding import Stages
from extender.planning.stages.fitting import fit, sized, sizing_of
from extender.planning.trees.tree import Tree, tree_of
from extender.scheduling.component import Component
from extender.scheduling.deciding.attempts import Attempts
from extender.scheduling.execution.plans import Plans
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.queue.entry import Entry, Requeue, TreeState
from extender.scheduling.queue.states import Queue
from extender.scheduling.reporting.reports import Reporter
from extender.scheduling.writes import Event, Result, Resume

GATE = "MutablePodResourcesForSuspendedJobs"
VERSION = 1


class JobSizing(Component):
    _queue: Queue
    _kept: KeptHolds
    _reporter: Reporter
    _plans: Plans
    _attempts: Attempts

    def to_fit(self, entry: Entry, tree: Tree) -> Tree | None:
        """The Job's tree at its best size, if it is to be fitted now."""
        root, fitting = tree.groups.get(tree.root), entry.fitting
        sizing = root.sizing if root else None
        held = self._kept.of_kind(entry, HoldKind.FITTED)
        fitting.sizing = None
        if sizing is None or not self.policy.serves(sizing.scheduler):
            if held:  # deleted, or suspended again
                self._kept.drop(entry)
            return None
        if not sizing.resumed:
            wanted = not held and sizing_of(self.cluster, tree) is not None
        else:  # if an earlier leader resumed it, its hold has gone with that leader
            recent = sizing.resumed + self.policy.expect_timeout > self.clock()
            awaited = not any(tree.running()) and sum(1 for _ in tree.pending()) < sizing.fewest
            wanted = recent and awaited and not fitting.done
        if not wanted or not (sizes := _sizes(entry, sizing)):
            return None
        fitting.sizing = sizing
        return sized(self.cluster, tree, sizing, sizes[0])

    def stages(self, entry: Entry, sizing: Sizing) -> Stages:
        attempt = self._attempts.at(entry, tree_of(self.cluster, entry.root))
        return fit(attempt, sizing, _sizes(entry, sizing))

    def resume(self, entry: Entry, decision: Decision, size: Size) -> None:
        sizing, now = entry.fitting.sizing, self.clock()
        assert sizing is not None
        # Room that victims still take can only be reserved, but then against every equal priority.
        place = entry.rights.place._replace(whole=False, turn=(), created=-math.inf)
        self._kept.keep(
            entry,
            HoldKind.FITTED,
            decision.assignments,
            min(sizing.resumed or now, now) + self.policy.expect_timeout,
            firm=not decision.victims,
            precedence=entry.rights.precedence._replace(place=place),
        )
        for _, _, node in decision.assignments:
            self._plans.suspect_on(node, below=entry.rights.precedence.priority)
        entry.fitting.done = True
        self._reporter.planned(entry)
        self._queue.set_aside(entry, TreeState.PLANNED)
        self._queue.changed(entry.root)
        if not sizing.resumed:
            job, pods = self.cluster.forest.groups[entry.root].ref, len(decision.assignments)
            fitted = {"version": VERSION, "uid": job.uid, "at": round(now, 3), "parallelism": pods}
            note = orjson.dumps(fitted | {"size": dict(size.resources)}).decode()
            write = Resume(job, sizing, size, pods, note)
            self.outbox.send(write, partial(self._resumed, entry, write, decision.message))

    def found_no_room(self, entry: Entry) -> None:
        """The pods of a Job that is resumed already will queue as any do."""
        if entry.fitting.sizing and entry.fitting.sizing.resumed:
            entry.fitting.done = True
            self._queue.changed(entry.root)

    def hold_expired(self, entry: Entry) -> None:
        if (root := self.cluster.forest.groups.get(entry.root)) and not root.suspended:
            why = "its pods did not arrive; its room is free"
            self._reporter.announce(entry, "HoldExpired", why)

    def _resumed(self, entry: Entry, write: Resume, message: str, result: Result) -> None:
        self._queue.changed(entry.root)
        if result.ok:
            self.outbox.send(Event(write.job, "Fitted", f"resumed with {message}"))
            self.journal("fitted", group=str(entry.root), message=message)
            return
        if result.status == 0:  # it may have been resumed; the watch or the hold's end will tell
            return
        entry.fitting.done = False
        self._kept.drop(entry)
        if result.status == 422 and write.size.changes and "immutable" in result.message:
            entry.fitting.resize_refused = True
            why = (
                "the API server does not let a suspended Job's resources change: it needs the "
                f"feature gate {GATE}. Only sizes that need no such change are tried"
            )
            self._reporter.announce(entry, "ResizeRefused", why)
            return
        # A conflict only means that the Job has changed.
        delay = 0.25 if result.status == 409 else self._plans.count_failure(entry, None)
        self._queue.requeue(entry, Requeue.ERROR, after=self.clock() + delay)
        if result.refused:
            self._reporter.announce(entry, "ResumeRefused", result.message)


def _sizes(entry: Entry, sizing: Sizing) -> list[Size]:
    return [size for size in sizing.sizes if not (size.changes and entry.fitting.resize_refused)]

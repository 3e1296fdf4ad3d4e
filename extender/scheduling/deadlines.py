"""Waiting in the queue does not use up a Job's `activeDeadlineSeconds`."""

import math

from extender.scheduling.component import Component, Environment
from extender.scheduling.entry import Entry, TreeState
from extender.scheduling.execution.plans import Plans
from extender.scheduling.execution.suspensions import Suspender

_DEADLINE_SHARE = 0.1  # of `activeDeadlineSeconds`, that a requeued Job may spend waiting


class Deadlines(Component):
    def __init__(self, env: Environment, suspender: Suspender, plans: Plans) -> None:
        super().__init__(env)
        self._suspender, self._plans = suspender, plans

    def advance(self, entry: Entry) -> float:
        """`activeDeadlineSeconds` runs while pods are pending. Suspending starts it anew."""
        undecided = entry.turn.state in (TreeState.DUE, TreeState.SOLVING) or self._plans.of(entry)
        if not self._suspender.in_touch or entry.turn.changed or undecided:
            return math.inf
        tree, controllers = entry.examined.tree, self.cluster.controllers
        pod = next(tree.pending(), None)
        top = self._suspender.top_of(pod) if pod else None
        if top is None or not top.requeues or top.suspended or any(tree.running()):
            return math.inf
        due = min(
            (
                job.active_since + max(job.deadline * _DEADLINE_SHARE, min(job.deadline / 2, 10))
                for job in controllers.jobs_of(top)
                if job.deadline and job.active_since and not job.ended
            ),
            default=math.inf,
        )
        if self.clock() < due:
            return due
        if not any(uid in self.cluster.running.rows for uid in controllers.pods_of(top.ref.uid)):
            self._suspender.requeue(top, [])
        return math.inf

"""The parts of this package as one, for the scheduler's step and its events."""

import math

from extender.objects.job_state import JobState
from extender.objects.node import Node
from extender.objects.others import Quota
from extender.objects.pod import Pod
from extender.objects.record import Record
from extender.scheduling.component import Component, Environment
from extender.scheduling.jobs.deadlines import Deadlines
from extender.scheduling.jobs.drains import Drains
from extender.scheduling.jobs.nodes import BrokenNodes
from extender.scheduling.jobs.quotas import Quotas
from extender.scheduling.jobs.recovery import Recovery
from extender.scheduling.jobs.returns import Returns
from extender.scheduling.jobs.suspensions import Suspender
from extender.scheduling.jobs.timers import Timers
from extender.scheduling.queue.entry import Entry


class Care(Component):
    _suspender: Suspender
    _timers: Timers
    _returns: Returns
    _recovery: Recovery
    _deadlines: Deadlines
    _nodes: BrokenNodes
    _quotas: Quotas
    _drains: Drains

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._out_of_touch_at = math.inf
        self.due = False  # something has happened since the last step that it may act on

    def take_over(self) -> None:
        """Keep the room of the members that failed lately, or that are being deleted."""
        now, forest = self.clock(), self.cluster.forest
        for pod in [self.cluster.pods[uid] for uids in forest.members.values() for uid in uids]:
            if pod.node and not pod.succeeded and (pod.failed or pod.terminating):
                self._returns.member_lost(pod, min(now, pod.ended or pod.deadline or now))

    def observe(self, old: Record | None, new: Record | None) -> None:
        record = new or old
        if isinstance(record, Pod):
            if not record.node:
                self.due |= self._suspender.busy
                return
            before = old if isinstance(old, Pod) else None
            self._nodes.pod_changed(before, record)
            ran = before is not None and not (before.finished or before.terminating)
            if (
                ran
                and not record.succeeded
                and (new is None or record.failed or record.terminating)
            ):
                self._returns.member_lost(record, self.clock())
        elif isinstance(record, Node):
            self._nodes.node_changed(record)
            self.due |= self._drains.node_changed(old if isinstance(old, Node) else None, record)
        elif isinstance(record, Quota):
            self._quotas.look_soon(record.namespace)
            self.due = True
        elif isinstance(new, JobState):
            self._suspender.observe(new)
            self._deadlines.observe(old if isinstance(old, JobState) else None, new)
            self.due |= bool(new.deadline)
        self.due |= self._suspender.busy or self._nodes.due

    def set_in_touch(self, in_touch: bool) -> None:
        if in_touch == self._suspender.in_touch:
            return
        self._suspender.set_in_touch(in_touch)
        if in_touch:
            self._recovery.discount(self.clock() - self._out_of_touch_at)
            self._nodes.restart_clocks()
        self._out_of_touch_at, self.due = self.clock(), True

    def examined(self, entry: Entry) -> None:
        self._recovery.examined(entry)
        self._quotas.examined(entry)

    def advance(self) -> float:
        """Do what can be done now for jobs, and say when to be called again."""
        self.due = False
        times = self._nodes.advance(), self._quotas.advance(), self._deadlines.advance()
        return min(*times, self._drains.advance(), self._suspender.advance())

    def advance_tree(self, entry: Entry) -> float:
        times = self._returns.advance(entry), self._recovery.advance(entry)
        return min(*times, self._timers.advance(entry))

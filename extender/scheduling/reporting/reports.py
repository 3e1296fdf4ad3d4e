"""Telling people why a tree waits: on its pods, in its root's condition and in events.

Each write to a pod makes kube-scheduler try it again, so a report waits until the tree is quiet and
is repeated only if it has changed. Where only its numbers change, that is ever more rarely,
and within one budget for the whole queue.
"""

import math
from collections.abc import Iterable
from functools import partial

from extender.objects.group import Condition, PodGroup
from extender.objects.names import PLAN_ANNOTATION
from extender.objects.pod import Pod
from extender.planning.teams.rights import BACK_AGAIN
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.record import (
    MAX_MESSAGE,
    outlook_of,
    report_annotations,
    waiting_text,
)
from extender.scheduling.jobs.provisioning import Provisioner
from extender.scheduling.queue.entry import Entry, TreeState
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code, Report, Status
from extender.scheduling.reporting.autoscalers import scale_up_notes
from extender.scheduling.writes import Annotate, Event, Result, SetCondition
from extender.teams.words import ByTeam
from solver.causes import Cause

QUIET = 0.5
LONGEST_DELAY = 10.0
_PAUSE_PER_POD = 0.1
_LONGEST_PAUSE = 300.0
WRITES_PER_SECOND = 2.0  # that change only the numbers in a message
WRITES_BURST = 40
_PLACE_TOLERANCE = 0.1  # one start moves every tree behind it, so a place may be this far off
_NOT_PLANNED = (Status.WAITING, Status.INVALID, Status.HELD)
_COUNTING = Report.plain(Status.WAITING, Code.COUNTING())


def report_of(entry: Entry) -> Report:
    return entry.reporting.report or _COUNTING


class Reporter(Component):
    _queue: Queue
    _provisioner: Provisioner

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._spent_until = -math.inf

    def explain(self, entry: Entry, report: Report, starts_at: float = 0.0) -> None:
        """Note why the tree's unplanned members wait, and until when if that is known."""
        entry.reporting.report, entry.reporting.starts_at = report, starts_at
        entry.reporting.due_at = min(entry.reporting.due_at, self.clock() + QUIET)

    def planning(self, entry: Entry) -> None:
        """`filter` says so at once. It is written only if it outlasts an ordinary solve."""
        reporting, report = entry.reporting, report_of(entry)
        if entry.failures.last or report.status not in _NOT_PLANNED:
            return
        if report.codes != [Code.PLANNING]:
            reporting.due_at = self.clock() + self.policy.time_limit + LONGEST_DELAY
        reporting.report = Report.plain(
            Status.WAITING, Code.PLANNING(pods=len(entry.examined.unplanned))
        )

    def planned(self, entry: Entry, uids: Iterable[str] = (), *, starting: bool = False) -> None:
        """The reason for which it waited is over."""
        reporting = entry.reporting
        reporting.report, reporting.due_at, reporting.quiet_until = None, math.inf, 0.0
        reporting.starting |= starting
        reporting.starts_at, reporting.place = 0.0, 0
        for uid in uids:
            reporting.told.pop(uid, None)

    def root_replaced(self, entry: Entry) -> None:
        entry.reporting.condition, entry.reporting.started = None, False

    def advance(self, entry: Entry) -> float:
        """Write what is due, and say when to be called again."""
        reporting, report = entry.reporting, report_of(entry)
        if reporting.due_at == math.inf:
            return math.inf
        at = max(reporting.due_at, entry.in_queue.changed_at + QUIET)
        at = min(at, reporting.due_at + LONGEST_DELAY)
        if reporting.last and report.status is reporting.last.status:
            at = max(at, reporting.quiet_until)
        if at <= self.clock() and _only_numbers(entry, report):
            at = self._book(entry)
        if self.clock() < at:
            return at
        reporting.due_at, reporting.booked_at = math.inf, None
        holds = self.cluster.holds
        waiting = (pod.uid for pod in entry.examined.unplanned if not holds.is_planned(pod.uid))
        pods = list(filter(None, map(self.cluster.pending.get, waiting)))
        if entry.root.api and (pods or entry.fitting.sizing):
            self._tell(entry, pods, waiting_text(entry.root, report))
            self.set_condition(entry, report.status, str(report))
            self._pause(entry, report, len(pods))
        return math.inf

    def set_condition(self, entry: Entry, status: Status, message: str) -> None:
        """Say it on the root, with an event. A condition that is true stays so."""
        root, reporting = self.cluster.forest.groups.get(entry.root), entry.reporting
        condition = Condition(status is Status.SCHEDULED, status.value, message[:MAX_MESSAGE])
        if root is None or condition == (reporting.condition or root.condition):
            return
        reporting.started |= bool(root.condition and root.condition.status)
        # Another project's root cannot show that this has been said before.
        if condition.status and (reporting.started or (root.foreign and not reporting.starting)):
            return
        if not reporting.started and not root.foreign:
            self.outbox.send(SetCondition(root.ref, condition))
        reporting.condition, reporting.started = condition, reporting.started or condition.status
        warning = status not in (Status.SCHEDULED, Status.PREEMPTING, Status.WAITING, Status.HELD)
        self.outbox.send(Event(root.ref, status.value, condition.message, warning))

    def announce(self, entry: Entry, event: str, why: Cause | str) -> None:
        """A warning on the root, or on a lone pod."""
        key = entry.root
        pod = None if key.api else self.cluster.pod_named(key.namespace, key.name)
        if about := self.cluster.forest.groups.get(key) or pod:
            self.outbox.send(Event(about.ref, event, str(why)[:MAX_MESSAGE], warning=True))

    def announce_notes(self, old: PodGroup | None, new: PodGroup) -> None:
        """Events for what is wrong or not honoured in a group, once each."""
        said = (*old.notes, old.error) if old else ()
        for note in (*new.notes, new.error):
            if note and note not in said:
                event = "Invalid" if note == new.error else "NotHonoured"
                self.outbox.send(Event(new.ref, event, note[:MAX_MESSAGE], warning=True))

    def _tell(self, entry: Entry, pods: list[Pod], text: str) -> None:
        """Write to the pods that do not say this yet. The first also gets the tree's place."""
        reporting, report, waiting = entry.reporting, report_of(entry), self._queue.waiting
        told, reporting.told = reporting.told, {pod.uid: text for pod in pods}
        had_place, reporting.place_on = reporting.place_on, pods[0].uid if pods else ""
        usual = report_annotations(entry.root, report, reporting.starts_at)
        limited = not {ByTeam.OVER_LIMIT, ByTeam.ONLY_WITHIN}.isdisjoint(report.codes)
        in_vain = limited or entry.in_queue.state is TreeState.INCOMPLETE
        request, of_class = self._provisioner.request_of(entry), self.policy.provisioning_class
        for pod in pods:
            notes, more = (
                usual,
                scale_up_notes(pod, in_vain=in_vain, request=request, of_class=of_class),
            )
            news = told.get(pod.uid, pod.waiting) != text or bool(pod.record or pod.nominated)
            if pod is pods[0]:
                place, order = waiting.position(entry), entry.rights.place.order % BACK_AGAIN
                stored = reporting.place if pod.uid == had_place else outlook_of([pod])[0] or 0
                news |= bool(stored) != bool(place)
                far_off = abs(stored - place) >= max(1, place * _PLACE_TOLERANCE)
                if far_off and not news and self._budget_at() <= self.clock():
                    self._spend(1)
                    news = True
                reporting.place = place if news else stored
                notes = report_annotations(entry.root, report, reporting.starts_at, place, order)
            if news or more or (pod.uid == had_place and pod is not pods[0]):
                write = Annotate(
                    pod.ref, notes | more | {PLAN_ANNOTATION: None}, "" if pod.nominated else None
                )
                self.outbox.send(write, partial(self._written, entry))

    def _budget_at(self) -> float:
        """When the next report that only has other numbers may be written."""
        return self._spent_until - WRITES_BURST / WRITES_PER_SECOND

    def _spend(self, writes: int) -> None:
        self._spent_until = max(self._spent_until, self.clock()) + writes / WRITES_PER_SECOND

    def _book(self, entry: Entry) -> float:
        reporting = entry.reporting
        if reporting.booked_at is None:
            reporting.booked_at = self._budget_at()
            writes = len(entry.examined.unplanned) + 2  # with the root's condition and an event
            self._spend(writes)
        return reporting.booked_at

    def _pause(self, entry: Entry, report: Report, pods: int) -> None:
        reporting, last, now = entry.reporting, entry.reporting.last, self.clock()
        if report != last:
            unchanged = entry.in_queue.changed_at < reporting.last_at
            repeat = last is not None and report.status is last.status and unchanged
            reporting.repeats = min(reporting.repeats + 1, 10) if repeat else 0
            reporting.last, reporting.last_at = report, now
            pause = (QUIET + _PAUSE_PER_POD * pods) * 2.0**reporting.repeats
            reporting.quiet_until = now + min(_LONGEST_PAUSE, pause)

    def _written(self, entry: Entry, result: Result) -> None:
        if not (result.ok or result.gone or result.refused):
            entry.reporting.told.clear()
            entry.reporting.due_at = min(entry.reporting.due_at, self.clock() + LONGEST_DELAY)
            self._queue.touched.add(entry)


def _only_numbers(entry: Entry, report: Report) -> bool:
    """Whether the same tree waits for the same kind of reason as was last written."""
    last = entry.reporting.last
    if last is None or last == report or entry.in_queue.changed_at >= entry.reporting.last_at:
        return False
    return (last.status, last.codes[0]) == (report.status, report.codes[0]) and (
        Code.RESERVED in last.codes
    ) == (Code.RESERVED in report.codes)

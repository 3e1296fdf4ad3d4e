"""Telling people why a tree waits: on its pods, in its root's condition and in events.

Each write to a pod makes the scheduler try it again, so a report waits until the tree is quiet and
is repeated only if its text has changed. Where only its numbers change, that is ever more rarely.
"""

import math
from collections.abc import Callable

from extender.lifecycle.context import Context
from extender.lifecycle.entries import Entry
from extender.lifecycle.writes import Annotate, Event, Result, SetCondition
from extender.objects.group import Condition, PodGroup
from extender.objects.names import PLAN_ANNOTATION, WAITING_ANNOTATION
from extender.planning.decision import Decision, counted

QUIET = 0.5
LONGEST_DELAY = 10.0
MAX_MESSAGE = 900
_PAUSE_PER_POD = 0.1
_LONGEST_PAUSE = 300.0


def waiting_message(entry: Entry) -> str:
    return f"gangsat: {entry.root}: {entry.message}"[:MAX_MESSAGE]


def conclude(ctx: Context, entry: Entry, verdict: Decision) -> None:
    """Note why the tree's unplanned members wait."""
    entry.verdict = verdict
    remedies = f"; to start it: {', or '.join(verdict.remedies)}" if verdict.remedies else ""
    explain(ctx, entry, verdict.outcome, verdict.message + remedies)


def explain(ctx: Context, entry: Entry, reason: str, message: str) -> None:
    entry.reason, entry.message, entry.planning = reason, message, False
    entry.report_at = min(entry.report_at, ctx.clock() + QUIET)


def planning(ctx: Context, entry: Entry) -> None:
    """`filter` says so at once. It is written only if it outlasts an ordinary solve."""
    if not entry.planning:
        entry.report_at = ctx.clock() + ctx.policy.time_limit + LONGEST_DELAY
    entry.reason, entry.planning = "Waiting", True
    entry.message = f"still planning {counted(len(entry.unplanned), 'pod')}"


def planned(entry: Entry) -> None:
    """The reason for which it waited is over."""
    entry.reason, entry.planning, entry.report_at, entry.quiet_until = "", False, math.inf, 0.0


def report(ctx: Context, entry: Entry) -> float:
    """Write what is due, and say when to be called again."""
    if entry.report_at == math.inf:
        return math.inf
    at = min(max(entry.report_at, entry.changed_at + QUIET), entry.report_at + LONGEST_DELAY)
    if entry.reason == entry.reported[0]:
        at = max(at, entry.quiet_until)
    if ctx.clock() < at:
        return at
    entry.report_at = math.inf
    pods = [ctx.cluster.pending.get(pod.uid) for pod in entry.unplanned if pod.uid not in ctx.slots]
    if entry.root.api and (any(pods) or entry.sizing):
        text, told = waiting_message(entry), entry.told
        entry.told = {pod.uid: text for pod in pods if pod}
        for pod in pods:
            if pod and (told.get(pod.uid, pod.waiting) != text or pod.record or pod.nominated):
                notes: dict[str, str | None] = {WAITING_ANNOTATION: text, PLAN_ANNOTATION: None}
                ctx.write(
                    Annotate(pod.ref, notes, "" if pod.nominated else None), _retry(ctx, entry)
                )
        set_condition(ctx, entry, Condition(False, entry.reason, entry.message[:MAX_MESSAGE]))
        _pause(entry, ctx.clock(), len(pods))
    return math.inf


def set_condition(ctx: Context, entry: Entry, condition: Condition) -> None:
    """Say it on the root, with an event. A condition that is true stays so."""
    root = ctx.cluster.forest.groups.get(entry.root)
    if root is None or condition == (entry.condition or root.condition):
        return
    entry.started |= bool(root.condition and root.condition.status)
    # Another project's root cannot show that this has been said before.
    if condition.status and (entry.started or (root.foreign and not entry.starting)):
        return
    if not entry.started and not root.foreign:
        ctx.write(SetCondition(root.ref, condition))
    entry.condition, entry.started = condition, entry.started or condition.status
    warning = condition.reason not in ("Scheduled", "Preempting", "Waiting")
    ctx.write(Event(root.ref, condition.reason, condition.message, warning))


def announce(ctx: Context, entry: Entry, reason: str, message: str) -> None:
    """A warning event on the root, or on a lone pod."""
    root = ctx.cluster.forest.groups.get(entry.root)
    pod = None if entry.root.api else ctx.cluster.pod_named(entry.root.namespace, entry.root.name)
    if about := root or pod:
        ctx.write(Event(about.ref, reason, message[:MAX_MESSAGE], warning=True))


def report_notes(ctx: Context, old: PodGroup | None, new: PodGroup) -> None:
    """Events for what is wrong or not honoured in a group, once each."""
    said = (*old.notes, old.error) if old else ()
    for note in (*new.notes, new.error):
        if note and note not in said:
            reason = "Invalid" if note == new.error else "NotHonoured"
            ctx.write(Event(new.ref, reason, note[:MAX_MESSAGE], warning=True))


def _pause(entry: Entry, now: float, pods: int) -> None:
    if entry.reported != (entry.reason, entry.message):
        repeat = entry.reason == entry.reported[0] and entry.changed_at < entry.reported_at
        entry.repeats = min(entry.repeats + 1, 10) if repeat else 0
        entry.reported, entry.reported_at = (entry.reason, entry.message), now
        pause = (QUIET + _PAUSE_PER_POD * pods) * 2.0**entry.repeats
        entry.quiet_until = now + min(_LONGEST_PAUSE, pause)


def _retry(ctx: Context, entry: Entry) -> Callable[[Result], None]:
    def done(result: Result) -> None:
        if not (result.ok or result.gone or result.refused):
            entry.told.clear()
            entry.report_at = min(entry.report_at, ctx.clock() + LONGEST_DELAY)
            ctx.touched.add(entry)

    return done

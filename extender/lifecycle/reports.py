"""Telling people why a tree waits: on its pods, in its root's condition and in events.

Each write to a pod makes the scheduler try it again, so a report waits until the tree is quiet and
is repeated only if its text has changed.
"""

import math
from collections.abc import Callable

from extender.lifecycle.context import Context
from extender.lifecycle.entries import Entry
from extender.lifecycle.writes import Annotate, Event, Result, SetCondition
from extender.objects.group import Condition, Group
from extender.objects.names import PLAN_ANNOTATION, WAITING_ANNOTATION
from extender.planning.decision import Decision

QUIET = 0.5
LONGEST_DELAY = 10.0
MAX_MESSAGE = 900


def waiting_message(entry: Entry) -> str:
    return f"gangsat: {entry.root}: {entry.message}"[:MAX_MESSAGE]


def conclude(ctx: Context, entry: Entry, verdict: Decision) -> None:
    """Note why the tree's unplanned members wait."""
    entry.verdict = verdict
    remedies = f"; to start it: {', or '.join(verdict.remedies)}" if verdict.remedies else ""
    explain(ctx, entry, verdict.outcome, verdict.message + remedies)


def explain(ctx: Context, entry: Entry, reason: str, message: str) -> None:
    entry.reason, entry.message = reason, message
    entry.report_at = min(entry.report_at, ctx.clock() + QUIET)


def report(ctx: Context, entry: Entry) -> float:
    """Write what is due, and say when to be called again."""
    if entry.report_at == math.inf:
        return math.inf
    at = min(max(entry.report_at, entry.changed_at + QUIET), entry.report_at + LONGEST_DELAY)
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
    return math.inf


def set_condition(ctx: Context, entry: Entry, condition: Condition) -> None:
    """Say it on the root, with an event. A condition that is true stays so."""
    root = ctx.cluster.forest.groups.get(entry.root)
    if root is None or condition == (entry.condition or root.condition):
        return
    entry.started |= bool(root.condition and root.condition.status)
    if condition.status and entry.started:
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


def report_notes(ctx: Context, old: Group | None, new: Group) -> None:
    """Events for what is wrong or not honoured in a group, once each."""
    said = (*old.notes, old.error) if old else ()
    for note in (*new.notes, new.error):
        if note and note not in said:
            reason = "Invalid" if note == new.error else "NotHonoured"
            ctx.write(Event(new.ref, reason, note[:MAX_MESSAGE], warning=True))


def _retry(ctx: Context, entry: Entry) -> Callable[[Result], None]:
    def done(result: Result) -> None:
        if not (result.ok or result.gone or result.refused):
            entry.told.clear()
            entry.report_at = min(entry.report_at, ctx.clock() + LONGEST_DELAY)
            ctx.touched.add(entry)

    return done

"""A tree's long timers, kept on one of its pods so that they go on under the next leader.

Its owner can write the annotation too, but gains no more than a hand-over would give without it.
"""

import math

import orjson
from pydantic import BaseModel, Field, ValidationError

from extender.cluster.state import Cluster
from extender.objects.names import TIMERS_ANNOTATION
from extender.planning.trees.tree import tree_of
from extender.scheduling.component import Component
from extender.scheduling.queue.entry import Entry
from extender.scheduling.writes import Annotate

_WORTH_WRITING = 5.0  # most gangs are whole again before their timer is so old


class _Stored(BaseModel, allow_inf_nan=False):
    version: int = Field(1, ge=1, le=1)
    degraded: float = 0.0  # since when; 0 if it is not
    stranded: float = 0.0
    wasted: int = Field(0, ge=0, le=10**6)  # these three as in `Failures`
    pause: float = 0.0
    paused_until: float = Field(0.0, alias="pausedUntil")


class Timers(Component):
    def advance(self, entry: Entry) -> float:
        """Write what has changed, and say when to be called again."""
        health, failures, now = entry.health, entry.failures, self.clock()
        stranded = min(entry.start.stranded.values(), default=math.inf)
        due = 0.0 if failures.wasted else min(health.degraded_since, stranded) + _WORTH_WRITING
        if entry.in_queue.changed or (now < due and not health.timers[0]):
            return due if now < due else math.inf
        tree = entry.examined.tree
        pod = next(tree.running(), None) or next(tree.pending(), None)
        wanted = "", ""
        if pod and not pod.placeholder and now >= due:
            facts = {
                "degraded": health.degraded_since,
                "stranded": stranded,
                "wasted": failures.wasted,
                "pause": failures.pause,
                "pausedUntil": failures.paused_until,
            }
            stored = {name: round(value) for name, value in facts.items() if 0 < value < math.inf}
            wanted = pod.uid, orjson.dumps({"version": 1} | stored).decode()
        if wanted != health.timers:
            if health.timers[0] != wanted[0] and (old := self.cluster.pods.get(health.timers[0])):
                self.outbox.send(Annotate(old.ref, {TIMERS_ANNOTATION: None}))
            if pod and wanted[0]:
                self.outbox.send(Annotate(pod.ref, {TIMERS_ANNOTATION: wanted[1]}))
            health.timers = wanted
        return due if now < due else math.inf


def restore_timers(cluster: Cluster, entry: Entry, now: float) -> None:
    """The tree's next examination ends those that no longer apply."""
    tree = tree_of(cluster, entry.root)
    if (pod := next((p for p in (*tree.running(), *tree.pending()) if p.timers), None)) is None:
        return
    entry.health.timers = pod.uid, pod.timers
    try:
        stored = _Stored.model_validate_json(pod.timers)
    except ValidationError:
        return
    if stored.degraded:
        entry.health.degraded_since = min(now, stored.degraded)
    if stored.stranded:
        entry.start.stranded.update(dict.fromkeys(entry.start.stranded, min(now, stored.stranded)))
    entry.failures.restore(
        stored.wasted, stored.pause, min(stored.paused_until, now + stored.pause)
    )

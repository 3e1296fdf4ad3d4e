"""The judge's own count of GPU time, to hold against the bill that gangsat kept."""

from collections import defaultdict
from collections.abc import Sequence

from extender.sandbox.client import SyncClient
from extender.translate.usage import read_usage
from loadtest.chaos import objects
from loadtest.chaos.watcher import Change


def billed(api: SyncClient, namespaces: set[str]) -> float:
    """In GPU-seconds."""
    records = map(read_usage, api.items("UsageRecord"))
    rows = (row for record in records for row in record.rows.items())
    return sum(spent.used for spender, spent in rows if spender.namespace in namespaces)


def counted(history: Sequence[Change], end: float) -> dict[str, float]:
    """By namespace. A pod counts from its bind until it ends, or is deleted on a dead node."""
    seconds: dict[str, float] = defaultdict(float)
    pods: dict[str, tuple[float, dict]] = {}  # by UID: since when it has been counted as it is
    dead: set[str] = set()

    def note(uid: str, now: float) -> None:
        since, pod = pods[uid]
        if objects.stays(pod) or objects.node_of(pod) not in dead:
            seconds[pod["metadata"]["namespace"]] += objects.takes(pod) * (now - since)
        pods[uid] = now, pod

    for now, kind, deleted, item in history:
        uid, name = item["metadata"]["uid"], objects.name_of(item)
        if kind == "Node" and (deleted or objects.is_silent(item)) != (name in dead):
            for each in pods:
                note(each, now)
            dead ^= {name}
        elif kind == "Pod":
            if uid in pods:
                note(uid, now)
            pods[uid] = now, item
            if deleted:
                del pods[uid]
    for uid in pods:
        note(uid, end)
    return seconds

"""Everything that the API server says to one client, in the order in which it happened."""

import contextlib
import time
from functools import partial
from typing import NamedTuple, Self

import orjson

from extender.objects.kind import Json
from extender.sandbox.client import SyncClient
from extender.sandbox.watch import Watch

KINDS = ("Team", "ResourceQuota", "Node", "CompositePodGroup", "PodGroup", "Job", "Pod", "Event")


class Change(NamedTuple):
    time: float  # when it was heard of
    kind: str
    deleted: bool
    item: Json


class Watcher(contextlib.ExitStack):
    def __init__(self, api: SyncClient) -> None:
        super().__init__()
        self._api = api
        # Kept as text: collecting garbage among so many objects would stall the proxy's thread.
        self._heard: list[tuple[int, bytes]] = []
        self._newest = dict.fromkeys(KINDS, 0)

    def __enter__(self) -> Self:
        for kind in KINDS:
            self.enter_context(Watch(self._api, kind, partial(self._hear, kind)))
        return self

    def history(self) -> list[Change]:
        """All so far. With one etcd, resource versions order changes of different kinds too."""
        for kind in KINDS:
            self._catch_up(kind)
        return [Change(*orjson.loads(text)) for _, text in sorted(self._heard)]

    def _catch_up(self, kind: str) -> None:
        newest = max(map(_version, self._api.items(kind)), default=0)
        deadline = time.monotonic() + 30
        while self._newest[kind] < newest:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the watch of {kind} has fallen behind")
            time.sleep(0.05)

    def _hear(self, kind: str, change: str, item: Json) -> None:
        item["metadata"].pop("managedFields", None)
        text = orjson.dumps((time.monotonic(), kind, change == "DELETED", item))
        self._heard.append((_version(item), text))
        self._newest[kind] = max(self._newest[kind], _version(item))


def _version(item: Json) -> int:
    return int(item["metadata"]["resourceVersion"])

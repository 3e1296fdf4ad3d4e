"""The cluster that the page shows: one that is watched, or one from files."""

import asyncio
import gc
import time
from collections.abc import Sequence
from enum import StrEnum

import orjson

from extender.api.client import Client
from extender.api.feed import Feed
from extender.cluster.intake import take_in
from extender.cluster.state import Cluster
from extender.objects.kind import Json, Kind
from extender.objects.leader_state import LeaderState
from extender.objects.selectors import Selector
from extender.translate.errors import BadInput
from extender.translate.kinds import KINDS, PUBLISHED, kind_of
from extender.translate.selectors import parse_selector
from extender.views.allowed import allowed
from extender.views.live import Live
from extender.views.source import Source

_DISCOVERY_INTERVAL = 30.0
_DIAGNOSE_EVERY = 2.0


class Contact(StrEnum):
    SAVED = "saved"
    READING = "reading"
    LIVE = "live"
    LOST = "lost"


class Mirror:
    def __init__(self, name: str, namespace: str, contact: Contact) -> None:
        self.name, self.namespace, self.contact = name, namespace, contact
        self.problem = ""  # why the cluster cannot be read, if that is known
        self.frozen_at: float | None = None  # when it was saved, or lost
        self.dated = True  # False for files that do not say when they were saved
        self.topology: Sequence[str] = ()  # the user's `--topology`
        self.node_selector = Selector()  # and `--node-selector`
        self.cluster = Cluster()
        self.changes = 0
        # What a snapshot would hold, as JSON, for a manifest to be planned on.
        self.objects: dict[tuple[Kind, str, str], bytes] = {}

    def now(self) -> float:
        return self.frozen_at or time.time()

    def levels(self) -> Sequence[str]:
        """The labels of `--topology`, tightest first: the user's, or else those of `serve`."""
        return self.topology or [label.strip() for label in self._served("topology").split(",")]

    def pool(self) -> Selector:
        """Likewise. With several instances, each of its own pool, it is the whole cluster."""
        if self.node_selector.requirements or len(self.cluster.table(LeaderState)) > 1:
            return self.node_selector
        try:
            return parse_selector(self._served("node_selector"))
        except BadInput:
            return Selector()

    def _served(self, flag: str) -> str:
        states = self.cluster.table(LeaderState).values()
        return str(next(filter(None, (each.flags.get(flag) for each in states)), ""))

    async def run(self) -> None:
        """Keeps it current, until cancelled."""

    def put(self, kind: Kind, raw: Json) -> None:
        self.changes += bool(take_in(self.cluster, kind, raw))
        self._keep(kind, raw)

    def drop(self, kind: Kind, namespace: str, name: str) -> None:
        self.changes += bool(self.cluster.put(kind, (namespace, name), None))
        self.objects.pop((kind, namespace, name), None)

    def _keep(self, kind: Kind, raw: Json) -> None:
        meta = raw["metadata"]
        # orjson leaves a kilobyte of slack in what it returns.
        compact = bytes(memoryview(orjson.dumps(allowed(kind, raw))))
        self.objects[kind, meta.get("namespace", ""), meta["name"]] = compact


class SavedMirror(Mirror):
    """Raises `BadInput`."""

    def __init__(self, files: Sequence[str]) -> None:
        super().__init__(", ".join(files), "default", Contact.SAVED)
        look = Source(files, None, None, lambda step: None).everything()
        self.cluster, self.dated = look.cluster, look.dated
        self.frozen_at = look.now if look.dated else None
        for raw in look.objects:
            if kind := kind_of(raw):
                self._keep(kind, raw)


class LiveMirror(Mirror):
    """It only lists and watches. Raises `BadInput` if the cluster cannot be read to begin with."""

    def __init__(self, live: Live) -> None:
        super().__init__(live.server, live.namespace, Contact.READING)
        self._live = live
        if problem := live.ask(_diagnose):
            raise BadInput("", problem, live.server)

    async def run(self) -> None:
        async with self._live.client() as client, asyncio.TaskGroup() as tasks:
            kinds = (*KINDS, *PUBLISHED)
            feed = Feed(
                client,
                kinds,
                self.put,
                self.drop,
                lambda: self._review(feed),
                _DISCOVERY_INTERVAL,
            )
            tasks.create_task(feed.run())
            while True:
                await asyncio.sleep(_DIAGNOSE_EVERY)
                self.problem = "" if self.contact is Contact.LIVE else await _diagnose(client)

    def _review(self, feed: Feed) -> None:
        if feed.synced and self.contact is Contact.READING:
            gc.freeze()  # or each full collection would walk the whole cluster
        self.cluster.unreadable = feed.unreadable
        if feed.synced:
            self.contact = Contact.LOST if feed.stale else Contact.LIVE
            self.frozen_at = (self.frozen_at or time.time()) if feed.stale else None
        self.changes += 1


async def _diagnose(client: Client) -> str:
    """What the server says of the first kind that is needed and cannot be listed."""
    for kind in (kind for kind in KINDS if kind.required):
        reply = await client.read(kind.path(kind.versions[0]), {"limit": 1}, timeout=10)
        if reply.status == 403:
            advice = "the page shows the whole cluster; `gangsat status` needs only one namespace"
            return f"{reply.message} ({advice})"
        if not reply.ok:
            return reply.message
    return ""

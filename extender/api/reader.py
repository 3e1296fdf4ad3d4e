"""Keeps one kind in step with the API server: list, watch, and list again when it must.

An object is dropped only on a DELETED event, or when a complete list lacks it. No error drops
anything: among mixed API servers, a 404 or 503 says only that this server cannot answer.
"""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass

import orjson
import structlog

from extender.api import metrics
from extender.api.client import NO_REPLY, ApiError, Client, Reply
from extender.api.listing import pages, type_of
from extender.objects.kind import Json, Kind

log = structlog.get_logger()

SLICE = 0.001  # seconds of work before other tasks get a turn
MISSES = 3  # 404s or 503s in a row before another version is tried
_REASONS = {
    NO_REPLY: "no_reply",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    410: "expired",
    429: "throttled",
    503: "unavailable",
}


@dataclass(frozen=True, slots=True)
class Timing:
    """In seconds."""

    watch: int = 20  # the server is asked to end each watch after this long
    overdue: float = 3.0  # a watch that is quiet for this much longer is dead
    stale_after: float = 10.0  # out of touch for this long
    give_up_after: float = 5.0  # an optional kind that fails for this long stops blocking start-up
    remember: float = 300.0  # a version stays worth trying after discovery last showed it
    longest_pause: float = 2.0  # between attempts
    forbidden_pause: float = 15.0
    rediscover_pause: float = 1.0


class Reader:
    def __init__(
        self,
        client: Client,
        kind: Kind,
        put: Callable[[Kind, Json], None],
        drop: Callable[[Kind, str, str], None],
        changed: Callable[[], None],
        timing: Timing,
    ) -> None:
        self.kind = kind
        self.resource = f"{kind.plural}.{kind.group}".rstrip(".")
        self.served = kind.required
        self.listed = False  # at least once
        self.given_up = False  # on a first list, though it is still tried
        self._client = client
        self._put = put
        self._drop = drop
        self._changed = changed
        self._timing = timing
        self._offered: dict[str, float] = {}  # version: when discovery last showed it
        self._misses = dict.fromkeys(kind.versions, 0)
        self._news = asyncio.Event()
        self._version = ""
        self._position = ""  # the resource version to watch from; empty when a list is needed
        # All that is kept of an object: namespace, name, and the number of the list it was last in.
        self._known: dict[str, dict[str, int]] = {}
        self._lists = 0
        self._heard = time.monotonic()  # when the objects were last known to be current
        self._failures = 0  # since then
        self._complaint = ""
        self._turn_ends = 0.0

    @property
    def out_of_touch(self) -> float:
        """For how long the objects may have been behind; 0 while all is well."""
        quiet = time.monotonic() - self._heard
        healthy = self._position and not self._failures
        if not self.served or (healthy and quiet <= self._timing.watch + self._timing.overdue):
            return 0.0
        return quiet

    @property
    def stale(self) -> bool:
        return self.listed and self.out_of_touch > self._timing.stale_after

    @property
    def readable(self) -> bool:
        return bool(self._position) and not self.stale

    def offer(self, versions: tuple[str, ...]) -> None:
        """Takes one discovery's answer, which may be a single server's view."""
        now = time.monotonic()
        for version in versions:
            if version not in self._offered:
                self._news.set()
            self._offered[version] = now
            self._misses[version] = min(self._misses[version], MISSES - 1)  # one more chance
        for version, seen in list(self._offered.items()):
            if now - seen > self._timing.remember:
                del self._offered[version]
        if versions and not self.served:
            self.served = True
            self._heard = now
        elif self.served and self._withdrawn():
            log.info("no longer served", resource=self.resource)
            self.served = False
            self._position = ""

    def _withdrawn(self) -> bool:
        """Long gone from discovery, answering 404, and with no object left to protect."""
        gone = not self._offered and self._complaint == "not_found"
        return gone and not self._known and not self.kind.required

    async def run(self) -> None:
        while True:
            while not self.served:
                self._news.clear()
                await self._news.wait()
            version = self._choose_version()
            try:
                if version != self._version or not self._position:
                    await self._list(version)
                else:
                    await self._watch()
            except ApiError as error:
                pause = self._failed(version, error)
                await asyncio.sleep(error.reply.retry_after)
                await self._pause(pause - error.reply.retry_after)
            except Exception as error:  # a reply of a shape that no API server sends
                log.exception("unexpected reply", resource=self.resource)
                self._position = ""
                reply = Reply(500, {"message": repr(error)})
                await self._pause(self._failed(version, ApiError(self.resource, reply)))

    def _choose_version(self) -> str:
        """The best version that has not kept failing; if all have, each in turn."""
        versions = [v for v in self.kind.versions if v in self._offered or v == self._version]
        working = (v for v in versions if self._misses[v] < MISSES)
        return next(working, "") or min(
            versions or self.kind.versions, key=self._misses.__getitem__
        )

    async def _list(self, version: str) -> None:
        self._lists += 1
        type_fields = type_of(self.kind, version)
        position = ""
        async with aclosing(pages(self._client, self.kind, version)) as listing:
            async for items, listed_at in listing:
                position = listed_at
                if self._position:  # from here on, the old watch would replay the past
                    self._position = ""
                    self._heard = time.monotonic()
                    self._changed()
                for item in items:
                    self._keep(item, type_fields)
                    if time.monotonic() > self._turn_ends:
                        await self._give_way()
        for namespace, names in list(self._known.items()):
            for name in [name for name, seen in names.items() if seen != self._lists]:
                self._forget(namespace, name)
                if time.monotonic() > self._turn_ends:
                    await self._give_way()
        if version != self._version:
            log.info("reading", resource=self.resource, version=version)
        self._version, self._position = version, position
        self.listed = self.served = True
        self._in_touch()
        self._changed()

    async def _watch(self) -> None:
        """Follows one watch to its end. That it ends on time shows that a quiet one was alive."""
        # After a failure a short watch shows soonest whether the server is back.
        seconds = 1 if self._failures else self._timing.watch
        params: dict[str, str | int] = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._position,
            "timeoutSeconds": seconds,
        }
        if self.kind.selector:
            params["labelSelector"] = self.kind.selector
        path = self.kind.path(self._version)
        type_fields = type_of(self.kind, self._version)
        started, start = time.monotonic(), self._position
        silence = seconds + self._timing.overdue
        async with self._client.stream(path, params, silence=silence) as stream:
            unfinished: list[bytes] = []
            async for chunk in stream.iter_any():
                *lines, rest = chunk.split(b"\n")
                if lines:
                    lines[0] = b"".join((*unfinished, lines[0]))
                    unfinished.clear()
                unfinished.append(rest)
                for line in filter(None, lines):
                    self._apply(orjson.loads(line), path, type_fields)
                    if time.monotonic() > self._turn_ends:
                        await self._give_way()
        if time.monotonic() - started >= seconds / 2:
            self._in_touch()
        elif self._position == start:
            raise ApiError(f"watch {path}", Reply(NO_REPLY, {"message": "it ended early"}))

    def _apply(self, event: Json, path: str, type_fields: dict[str, str]) -> None:
        what, item = event["type"], event["object"]
        if what == "ERROR":
            status = item.get("code") or 500
            if self._failures >= MISSES and status != 429:  # this position may never work
                self._position = ""
            raise ApiError(f"watch {path}", Reply(status, item))
        metadata = item["metadata"]
        position = metadata["resourceVersion"]
        if what == "DELETED":
            self._forget(metadata.get("namespace", ""), metadata["name"])
        elif what != "BOOKMARK":
            self._keep(item, type_fields)
        self._position = position
        self._in_touch()

    def _keep(self, item: Json, type_fields: dict[str, str]) -> None:
        metadata = item["metadata"]
        namespace, name = metadata.get("namespace", ""), metadata["name"]
        self._known.setdefault(namespace, {})[name] = self._lists
        item.update(type_fields)
        try:
            self._put(self.kind, item)
        except Exception:
            log.exception("object skipped", resource=self.resource, namespace=namespace, name=name)

    def _forget(self, namespace: str, name: str) -> None:
        names = self._known.get(namespace, {})
        names.pop(name, None)
        if not names:
            self._known.pop(namespace, None)
        try:
            self._drop(self.kind, namespace, name)
        except Exception:
            log.exception("drop failed", resource=self.resource, namespace=namespace, name=name)

    async def _give_way(self) -> None:
        await asyncio.sleep(0)
        self._turn_ends = time.monotonic() + SLICE

    def _in_touch(self) -> None:
        self._heard = time.monotonic()
        self._misses[self._version] = 0
        if self._failures:
            log.info("in touch again", resource=self.resource)
            self._failures = 0
            self._complaint = ""
            self._changed()

    def _failed(self, version: str, error: ApiError) -> float:
        """Notes a failure and says how long to wait."""
        status, timing = error.reply.status, self._timing
        silent = isinstance(error.__cause__, TimeoutError)
        reason = "silent" if silent else _REASONS.get(status, "other")
        metrics.WATCH_ERRORS.labels(self.resource, reason).inc()
        if status in (404, 503):
            self._misses[version] += 1
        if self._position and version != self._version and self._misses[self._version] < MISSES:
            # Only a move to a better version failed; the present one still works.
            self._misses[version] = max(self._misses[version], MISSES)
            return 0.0
        if not self._failures and not silent and not self.out_of_touch:
            self._heard = time.monotonic()  # a quiet watch was good until it broke
        self._failures += 1
        if status == 410:
            self._position = ""
        if reason != self._complaint:
            self._complaint = reason
            report = log.info if status == 410 else log.warning
            report("cannot read", resource=self.resource, reason=reason, error=str(error))
        if status == 403 or self.out_of_touch > timing.give_up_after:
            self.given_up = not self.kind.required
        self._changed()
        if status == 403 and not self.listed and not self.kind.required:
            return timing.forbidden_pause
        pause = min(0.02 * 2.0 ** min(self._failures, 16), timing.longest_pause)
        return pause * random.uniform(0.5, 1)

    async def _pause(self, seconds: float) -> None:
        """Waits, unless discovery shows a new version first."""
        self._news.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()

"""The stream of objects that the cluster state is built from, and how far it can be trusted.

One reader runs per kind. Discovery is repeated for as long as the feed runs, so that APIs which
appear, or move to another version, are taken up without a restart.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog

from extender.api import metrics
from extender.api.client import ApiError, Client
from extender.api.discovery import discover
from extender.api.reader import Reader, Timing
from extender.objects.kind import Json, Kind

log = structlog.get_logger()

_TICK = 0.25


class Feed:
    """Calls `put` for each object that is new or changed, and `drop` for each that is gone.

    After a gap in a watch, `put` sees unchanged objects again, and an object that was deleted and
    made anew arrives as one `put` with another UID. `changed` is called when one of these changes:

    - `synced`: every served kind has been listed once, or is optional and cannot be. It latches.
    - `served`: the kinds that some API server offers, or did while objects of theirs remain.
    - `unread`: the served kinds whose objects may be incomplete or out of date.
    - `stale`: a required kind has been out of touch for too long.
    """

    def __init__(
        self,
        client: Client,
        kinds: Sequence[Kind],
        put: Callable[[Kind, Json], None],
        drop: Callable[[Kind, str, str], None],
        changed: Callable[[], None],
        discovery_interval: float,
        timing: Timing | None = None,
    ) -> None:
        self.synced = False
        self.stale = False
        self.served: frozenset[Kind] = frozenset()
        self.unread: frozenset[Kind] = frozenset()
        self._client = client
        self._changed = changed
        self._interval = discovery_interval
        # A better version is taken up between watches, so none outlasts a round of discovery.
        self._timing = timing or Timing(watch=max(1, min(int(discovery_interval), Timing().watch)))
        self._readers = [
            Reader(client, kind, put, drop, self._review, self._timing) for kind in kinds
        ]
        self._discovered = False
        self._discovered_at = time.monotonic()
        self._asked = asyncio.Event()

    def rediscover(self) -> None:
        """Asks for a round of discovery now. However often it is called, one runs per second."""
        self._asked.set()

    async def run(self) -> None:
        """Runs until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_discovering())
            for reader in self._readers:
                tasks.create_task(reader.run())
            while True:  # going stale is the one change that no event announces
                self._review()
                metrics.DISCOVERY_AGE.set(time.monotonic() - self._discovered_at)
                for reader in self._readers:
                    metrics.WATCH_AGE.labels(reader.resource).set(reader.out_of_touch)
                await asyncio.sleep(_TICK)

    async def _keep_discovering(self) -> None:
        kinds = [reader.kind for reader in self._readers]
        failures = 0
        while True:
            self._asked.clear()
            started = time.monotonic()
            try:
                offered = await discover(self._client, kinds)
            except ApiError as error:
                metrics.DISCOVERY_ERRORS.inc()
                if not failures:
                    log.warning("discovery failed", error=str(error))
                failures += 1
                pause = min(0.05 * 2.0 ** min(failures, 16), self._timing.longest_pause)
                await asyncio.sleep(max(pause, error.reply.retry_after))
                continue
            failures = 0
            self._discovered, self._discovered_at = True, time.monotonic()
            metrics.DISCOVERY_SECONDS.observe(self._discovered_at - started)
            for reader in self._readers:
                reader.offer(offered[reader.kind])
            self._review()
            pause = min(self._timing.rediscover_pause, self._interval)
            await asyncio.sleep(pause)
            with suppress(TimeoutError):
                async with asyncio.timeout(self._interval - pause):
                    await self._asked.wait()

    @property
    def unreadable(self) -> frozenset[str]:
        """The API groups of the `unread` kinds."""
        return frozenset(kind.group for kind in self.unread)

    def _review(self) -> None:
        served = [reader for reader in self._readers if reader.served]
        now = (
            self.synced or (self._discovered and all(r.listed or r.given_up for r in served)),
            any(reader.stale for reader in served if reader.kind.required),
            frozenset(reader.kind for reader in served),
            frozenset(reader.kind for reader in served if not reader.readable),
        )
        if now != (self.synced, self.stale, self.served, self.unread):
            self.synced, self.stale, self.served, self.unread = now
            try:
                self._changed()
            except Exception:
                log.exception("the feed's listener failed")

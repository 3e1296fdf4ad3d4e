"""Leader election on one Lease.

Every write is a compare-and-swap on the resource version, and no two clocks are ever compared. A
leader trusts a renewal for two thirds of the lease's duration, from before it was sent. A follower
takes over once it has seen the same record for the whole duration. The last third is the margin
for writes that are already on their way.
"""

import asyncio
import math
import socket
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import structlog

from extender.api.client import Client, Reply
from extender.api.paths import path_of
from extender.objects.kind import Json

log = structlog.get_logger()

URL_ANNOTATION = "gangsat.io/leader-url"
TRUSTED_SHARE = 2 / 3
POLL = 0.5  # how often a follower looks
_API = "coordination.k8s.io/v1"

if sys.platform == "linux":
    _now = partial(time.clock_gettime, time.CLOCK_BOOTTIME)  # also counts while suspended
else:
    _now = time.monotonic


class Elector:
    """`changed` is called when `leading()`, `term`, `other_leads` or `leader_url` changes.

    `identity` must be one that no two live processes share: a Lease that names it is not waited
    out. With `beside`, the "NAMESPACE/NAME" of a kube-scheduler's Lease, this process contends
    only while a scheduler on its own host holds that one.
    """

    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        identity: str,
        url: str,
        duration: float,
        changed: Callable[[], None],
        beside: str | None = None,
    ) -> None:
        self.term = 0  # rises each time that this process starts to lead, also after a lapse
        self.other_leads = False
        self.leader_url = ""
        self._client = client
        self._namespace = namespace
        self._name = name
        self._path = path_of(_API, "leases", namespace, name)
        self._identity = identity
        self._url = url
        self._duration = duration
        self._changed = changed
        self._beside = _beside_path(beside) if beside else ""
        self._eligible = not beside
        self._retired = False
        self._lease: Json = {}  # as last seen
        self._seen_at = 0.0  # when that record was first seen
        self._trusted_until = 0.0
        self._renew_at = 0.0
        self._announced = (False, 0, False, "")
        self._complaints: dict[str, int] = {}
        self._writing = asyncio.Lock()

    def leading(self) -> bool:
        return _now() < self._trusted_until

    async def run(self) -> None:
        """Contends until cancelled. After `release` it only follows who leads."""
        pause = min(POLL, self._duration / 5)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._notice_lapses(pause / 2))
            if not self._beside and await self._free_earlier_lease():
                await asyncio.sleep(2 * pause)
            while True:
                async with self._writing:
                    await self._step()
                await asyncio.sleep(pause)

    async def release(self) -> None:
        """Stops leading at once and for good, and frees the Lease if it can be reached."""
        self._retired = True
        self._trusted_until = 0.0
        self._announce()
        async with self._writing:
            for _ in range(3):
                if not (await self._read()).ok or await self._step_down():
                    break

    async def _free_earlier_lease(self) -> bool:
        """After a restart, a follower gets the first try. It has seen what ended meanwhile."""
        async with self._writing:
            ours = (await self._read()).ok and _holder(self._lease) == self._identity
            return ours and await self._step_down()

    async def _notice_lapses(self, pause: float) -> None:
        while True:  # apart from the requests, which may hang
            await asyncio.sleep(pause)
            self._announce()

    async def _step(self) -> None:
        if self._beside:
            await self._look_beside()
        contending = self._eligible and not self._retired
        if not contending:
            self._trusted_until = 0.0
        if self.leading() and (_now() < self._renew_at or await self._claim(exists=True)):
            return
        reply = await self._read()
        if not contending:
            if reply.ok:
                await self._step_down()
        elif (reply.ok or reply.status == 404) and not self._held_by_other():
            # A deleted Lease is waited out like any other: its holder may not know yet.
            await self._claim(exists=reply.ok)
        self._announce()

    async def _look_beside(self) -> None:
        """If the scheduler's Lease cannot be read, the last answer stands."""
        reply = await self._call("GET", self._beside)
        if reply.ok or reply.status == 404:
            holder = _holder(reply.body) if reply.ok else ""
            self._eligible = holder.startswith(socket.gethostname() + "_")

    async def _read(self) -> Reply:
        reply = await self._call("GET", self._path)
        if reply.ok:
            self._observe(reply.body)
        return reply

    def _observe(self, lease: Json) -> None:
        if lease.get("spec") != self._lease.get("spec"):
            self._seen_at = _now()
        self._lease = lease
        if _holder(lease) != self._identity:
            self._trusted_until = 0.0

    def _held_by_other(self) -> bool:
        if _holder(self._lease) in ("", self._identity):
            return False
        duration: float = self._lease["spec"].get("leaseDurationSeconds") or self._duration
        return _now() < self._seen_at + duration

    async def _claim(self, exists: bool) -> bool:
        """Takes or renews the Lease, provided that it is still as it was last seen."""
        stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        old = self._lease if exists else {}
        spec = dict(old.get("spec") or {})
        if _holder(old) != self._identity:
            spec["acquireTime"] = stamp
            spec["leaseTransitions"] = spec.get("leaseTransitions", 0) + exists
        spec["holderIdentity"] = self._identity
        spec["leaseDurationSeconds"] = math.ceil(self._duration)
        spec["renewTime"] = stamp
        lease = self._record(old, spec, self._url)
        sent = _now()
        if exists:
            reply = await self._call("PUT", self._path, lease)
        else:
            reply = await self._call("POST", path_of(_API, "leases", self._namespace, ""), lease)
        if not reply.ok:
            return False
        self._observe(reply.body)
        trusted_until = sent + self._duration * TRUSTED_SHARE
        if not self._retired and _now() < trusted_until:
            if not self.leading():
                self.term += 1
            self._trusted_until = trusted_until
            self._renew_at = sent + self._duration / 6
        self._announce()
        return True

    async def _step_down(self) -> bool:
        """Frees the Lease if it names this process. False if that has to be tried again."""
        if _holder(self._lease) != self._identity:
            return True
        freed = self._record(self._lease, self._lease["spec"] | {"holderIdentity": ""}, "")
        reply = await self._call("PUT", self._path, freed)
        if reply.ok:
            self._observe(reply.body)
        return reply.ok

    def _record(self, old: Json, spec: Json, url: str) -> Json:
        metadata = dict(old.get("metadata") or {"name": self._name})
        metadata["annotations"] = (metadata.get("annotations") or {}) | {URL_ANNOTATION: url}
        return {"apiVersion": _API, "kind": "Lease", "metadata": metadata, "spec": spec}

    async def _call(self, method: str, path: str, body: Json | None = None) -> Reply:
        # A renewal that hangs leaves time for another before the last one runs out.
        reply = await self._client.urgent(method, path, body, timeout=self._duration / 4)
        expected = reply.ok or reply.status == 409 or (reply.status == 404 and path == self._path)
        if expected:
            self._complaints.pop(method + path, None)
        elif self._complaints.get(method + path) != reply.status:
            self._complaints[method + path] = reply.status
            log.warning("lease request failed", method=method, path=path, error=reply.message)
        if reply.retry_after:
            await asyncio.sleep(min(reply.retry_after, self._duration / 6))
        return reply

    def _announce(self) -> None:
        self.other_leads = self._held_by_other()
        annotations = self._lease.get("metadata", {}).get("annotations") or {}
        self.leader_url = annotations.get(URL_ANNOTATION, "") if self.other_leads else ""
        now = (self.leading(), self.term, self.other_leads, self.leader_url)
        if now == self._announced:
            return
        self._announced = now
        log.info("leadership", leading=now[0], term=self.term, holder=_holder(self._lease))
        try:
            self._changed()
        except Exception:
            log.exception("the elector's listener failed")


def _holder(lease: Json) -> str:
    return str((lease.get("spec") or {}).get("holderIdentity") or "")


def _beside_path(beside: str) -> str:
    namespace, _, name = beside.partition("/")
    if not namespace or not name or "/" in name:
        raise ValueError(f"the scheduler's Lease must be given as NAMESPACE/NAME, not {beside!r}")
    return path_of(_API, "leases", namespace, name)

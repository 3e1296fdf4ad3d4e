"""Writes that tell others something: events, the status of groups and Teams, and the bill."""

import asyncio
import hashlib
import secrets
from datetime import UTC, datetime
from functools import cached_property

from extender.api.paths import path_of
from extender.objects.group import Ref
from extender.objects.kind import Json
from extender.objects.names import (
    FIELD_MANAGER,
    HISTORY_LABEL,
)
from extender.scheduling.writes import (
    Apply,
    Enqueue,
    Event,
    Fetch,
    Purge,
    Result,
    SetCondition,
    SetTeamStatus,
)
from extender.service.writer.sending import (
    APPLY,
    MERGE,
    Writes,
    collection,
    path_to,
    result_of,
    timestamp,
)
from extender.translate.team import status_json

_EVENTS_AT_ONCE = 4  # so that events never hold up a bind


class ReportWrites(Writes):
    @cached_property
    def _events(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(_EVENTS_AT_ONCE)

    async def event(self, write: Event) -> Result:
        about, now = write.about, timestamp()
        same = hashlib.blake2b(f"{about.uid} {write.reason}".encode(), digest_size=8).hexdigest()
        name = f"{about.name[:200].rstrip('.-')}.{same if write.once else secrets.token_hex(8)}"
        event = {
            "metadata": {"name": name, "labels": {HISTORY_LABEL: ""} if write.history else {}},
            "involvedObject": {
                "apiVersion": about.api_version,
                "kind": about.kind,
                "namespace": about.namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "type": "Warning" if write.warning else "Normal",
            "reason": write.reason,
            "message": write.message,
            "source": {"component": "gangsat"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        if write.history:  # whole seconds cannot order it, and `eventTime` requires the rest
            event |= {
                "eventTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
                "action": "Evicting",
                "reportingComponent": "gangsat",
                "reportingInstance": "gangsat",
            }
        path = path_of("v1", "events", about.namespace or "default", "")
        async with self._events:
            result = await self._send("POST", path, event)
        return Result() if write.once and result.status == 409 else result

    async def set_condition(self, write: SetCondition) -> Result:
        group, (status, reason, message) = write.group, write.condition
        older = group.api_version.endswith("/v1alpha2")
        condition = {
            "type": "PodGroupScheduled" if older else f"{group.kind}InitiallyScheduled",
            "status": str(status),
            "reason": reason,
            "message": message,
            "lastTransitionTime": timestamp(),
        }
        return await self._apply_status(group, {"conditions": [condition]})

    async def enqueue(self, write: Enqueue) -> Result:
        # Volcano's CRD has no status subresource.
        patch = {"metadata": {"uid": write.group.uid}, "status": {"phase": "Inqueue"}}
        return await self._send("PATCH", path_to(write.group), patch, content_type=MERGE)

    async def set_team_status(self, write: SetTeamStatus) -> Result:
        return await self._apply_status(write.team, status_json(write.status))

    async def apply(self, write: Apply) -> Result:
        meta = write.manifest["metadata"]
        path = collection(write.kind, meta.get("namespace", ""), meta["name"])
        return await self._apply(path, write.manifest)

    async def fetch(self, write: Fetch) -> Result:
        params = {"labelSelector": write.selector}
        reply = await self._request("GET", collection(write.kind), params=params, parse=True)
        return result_of(reply)._replace(items=reply.body.get("items") or ())

    async def purge(self, write: Purge) -> Result:
        path = collection(write.kind, write.namespace)
        return await self._send("DELETE", path, {}, params={"labelSelector": write.selector})

    async def _apply_status(self, of: Ref, status: Json) -> Result:
        metadata = {"name": of.name, "namespace": of.namespace, "uid": of.uid}
        body = {
            "apiVersion": of.api_version,
            "kind": of.kind,
            "metadata": metadata,
            "status": status,
        }
        # Applying leaves other writers' conditions alone.
        return await self._apply(path_to(of, "status"), body)

    async def _apply(self, path: str, body: Json) -> Result:
        params = {"fieldManager": FIELD_MANAGER, "force": "true"}
        return await self._send("PATCH", path, body, content_type=APPLY, params=params)

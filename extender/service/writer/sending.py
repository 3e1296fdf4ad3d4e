"""What all writes share: their guards, their paths, and what a reply means."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from extender.api.client import NOT_SENT, Client, Reply
from extender.api.paths import path_of
from extender.objects.group import Ref
from extender.objects.kind import Json, Kind
from extender.scheduling.writes import (
    Result,
)

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"


class Writes:
    """Every request names the object's UID, and is sent only while `leading` says so.

    Evictions also need `fresh`: nobody is evicted on the word of a watch that is out of touch.
    """

    def __init__(
        self, client: Client, leading: Callable[[], bool], fresh: Callable[[], bool]
    ) -> None:
        self._client = client
        self._request = partial(client.request, guard=leading, parse=False)
        self._leading = leading
        self._may_evict = lambda: leading() and fresh()

    async def _send(self, method: str, path: str, body: Json, **options: Any) -> Result:
        return result_of(await self._request(method, path, body, **options))


def path_to(of: Ref, subresource: str = "") -> str:
    return path_of(of.api_version, f"{of.kind.lower()}s", of.namespace, of.name, subresource)


def collection(kind: Kind, namespace: str = "", name: str = "") -> str:
    return path_of(f"{kind.group}/{kind.versions[0]}".lstrip("/"), kind.plural, namespace, name)


def result_of(reply: Reply) -> Result:
    if reply.ok:
        return Result()
    if reply.status == NOT_SENT:
        return Result(503, "this replica is not leading, or its watches are out of touch")
    # A 404 that names no object comes from a server or proxy that lacks the API.
    missing = reply.status == 404 and bool((reply.body.get("details") or {}).get("name"))
    replaced = reply.status in (409, 422) and any(
        words in reply.message for words in ("UID in", "metadata.uid", "uid mismatch")
    )
    return Result(410 if missing or replaced else reply.status, reply.message)


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

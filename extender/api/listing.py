"""Paged lists: for the feed, and whole for commands that look once."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing

from extender.api.client import NO_REPLY, ApiError, Client, Reply
from extender.api.discovery import discover
from extender.objects.kind import Json, Kind

PAGE_SIZE = 500
PAGE_ATTEMPTS = 8
_PAGES_AT_ONCE = 3
_TOKEN = re.compile(rb'[^[]*"continue":"([\w=-]+)"')  # before the items begin
_PASSING = (NO_REPLY, 404, 429, 500, 502, 503, 504)


def type_of(kind: Kind, version: str) -> dict[str, str]:
    """The fields that the items of a list leave out."""
    return {"apiVersion": f"{kind.group}/{version}".lstrip("/"), "kind": kind.name}


async def pages(
    client: Client, kind: Kind, version: str, first_attempts: int = 1
) -> AsyncGenerator[tuple[list[Json], str], None]:
    """Each page's objects with the list's resource version. Raises ApiError if it is cut short.

    A page begins with the token of the next, so the server can encode the next ones while the
    caller works. Encoding JSON takes it longer than reading takes us.
    """
    path = kind.path(version)
    coming: dict[str, asyncio.Task[Reply]] = {}  # by token

    def ask(token: str) -> None:
        if token not in coming:
            attempts = PAGE_ATTEMPTS if token else first_attempts
            coming[token] = asyncio.create_task(
                _page(client, path, kind.selector, token, attempts, peek)
            )

    def peek(head: bytes) -> None:
        if len(coming) < _PAGES_AT_ONCE and (found := _TOKEN.match(head)):
            ask(found[1].decode())

    try:
        ask(token := "")
        while True:
            reply = await coming[token]
            del coming[token]
            if not reply.ok:
                raise ApiError(f"list {path}", reply)
            metadata = reply.body["metadata"]
            if token := metadata.get("continue"):  # only this one counts: a peek is a guess
                ask(token)
            yield reply.body["items"] or [], metadata["resourceVersion"]
            if not token:
                return
    finally:
        for task in coming.values():
            task.cancel()


async def _page(
    client: Client,
    path: str,
    selector: str,
    token: str,
    attempts: int,
    peek: Callable[[bytes], None],
) -> Reply:
    """Any server can continue a list, so one bad answer need not waste the pages before it."""
    params: dict[str, str | int] = {"limit": PAGE_SIZE}
    if selector:
        params["labelSelector"] = selector
    if token:
        params["continue"] = token
    for attempt in range(1, attempts + 1):
        reply = await client.read(path, params, peek=peek)
        if reply.ok and not _is_list(reply.body):  # never take it for an empty list
            reply = Reply(NO_REPLY, {"message": "the reply is not a list"})
        if reply.status not in _PASSING or attempt == attempts:
            break
        await asyncio.sleep(reply.retry_after or 0.05 * attempt)
    return reply


def _is_list(body: Json) -> bool:
    metadata = body.get("metadata")
    versioned = isinstance(metadata, dict) and bool(metadata.get("resourceVersion"))
    return versioned and isinstance(body.get("items", ""), list | None)


async def list_all(client: Client, kinds: Sequence[Kind]) -> list[Json]:
    """Every object of the served kinds, with apiVersion and kind filled in.

    Raises ApiError if a served kind cannot be read, since a plan made without it could be wrong.
    Only an `extra` kind may be forbidden.
    """
    offered = await discover(client, kinds)
    objects: list[Json] = []
    for kind in kinds:
        versions = offered[kind] or (kind.versions if kind.required else ())
        for version in versions:
            try:
                objects += await _whole(client, kind, version)
                break
            except ApiError as error:
                if error.reply.status == 403 and kind.extra:
                    break
                if error.reply.status not in (404, 503) or version == versions[-1]:
                    raise
    return objects


async def _whole(client: Client, kind: Kind, version: str) -> list[Json]:
    type_fields = type_of(kind, version)
    async with aclosing(pages(client, kind, version, PAGE_ATTEMPTS)) as listing:
        return [item | type_fields async for items, _ in listing for item in items]

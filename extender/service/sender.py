"""Sending writes: at once and side by side, but in order for any one object."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TypeAlias

import structlog

from extender.scheduling.writes import (
    Annotate,
    Delete,
    Enqueue,
    Event,
    Lend,
    Mark,
    Outgoing,
    Result,
    SetCondition,
    Write,
)

log = structlog.get_logger()

Writer: TypeAlias = Callable[[Write], Awaitable[Result]]

_PAUSES = (0.2, 1.0, 3.0, 10.0, 30.0)  # between tries of a write whose result nobody waits for
_EVENT_BACKLOG = 10_000
_STARTS_A_TURN = 128  # of the event loop, which answers webhooks in between


class Sender:
    def __init__(self, writer: Writer, answered: Callable[[Outgoing, Result], None]) -> None:
        self._writer = writer
        self._answered = answered
        self._tasks: set[asyncio.Task[None]] = set()
        self._last: dict[str, asyncio.Task[None]] = {}  # by UID
        self._unstarted: deque[Outgoing] = deque()
        self._starting: asyncio.Handle | None = None

    def send(self, writes: Iterable[Outgoing]) -> None:
        self._unstarted.extend(writes)
        if self._starting is None:
            self._start_some()

    def _start_some(self) -> None:
        for _ in range(min(len(self._unstarted), _STARTS_A_TURN)):
            self._start(self._unstarted.popleft())
        soon = asyncio.get_running_loop().call_soon
        self._starting = soon(self._start_some) if self._unstarted else None

    def _start(self, outgoing: Outgoing) -> None:
        write = outgoing.write
        if isinstance(write, Event) and len(self._tasks) > _EVENT_BACKLOG:
            return
        uid = None
        if isinstance(write, Annotate | Mark | Lend | Delete):
            uid = write.pod.uid
        elif isinstance(write, SetCondition | Enqueue):
            uid = write.group.uid
        task = asyncio.create_task(self._send(outgoing, self._last.get(uid) if uid else None))
        self._tasks.add(task)
        task.add_done_callback(partial(self._forget, uid))
        if uid:
            self._last[uid] = task

    async def settle(self, timeout: float) -> None:
        """Wait for the writes under way, and for those that their results lead to."""
        try:
            async with asyncio.timeout(timeout):
                while self._tasks:
                    await asyncio.wait(self._tasks)
                    await asyncio.sleep(0)
        except TimeoutError:
            log.warning("writes unfinished", count=len(self._tasks))

    def close(self) -> None:
        self._unstarted.clear()
        for task in self._tasks:
            task.cancel()

    async def _send(self, outgoing: Outgoing, earlier: asyncio.Task[None] | None) -> None:
        write, done = outgoing
        if earlier is not None:
            await asyncio.wait([earlier])
        result = await self._try(write)
        for pause in () if done or isinstance(write, Event) else _PAUSES:
            if result.ok or result.gone or result.refused:
                break
            await asyncio.sleep(pause)
            result = await self._try(write)
        if not (result.ok or result.gone):
            log.warning("write failed", write=type(write).__name__, message=result.message)
        if done is not None:
            self._answered(outgoing, result)

    async def _try(self, write: Write) -> Result:
        try:
            return await self._writer(write)
        except Exception as error:
            log.exception("error")
            return Result(0, repr(error))

    def _forget(self, uid: str | None, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if uid and self._last.get(uid) is task:
            del self._last[uid]

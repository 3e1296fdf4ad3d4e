"""Runs the plan of a pasted manifest in a forked process, which has a copy of the cluster for free.

So no manifest can change what the page shows or hold it up, and one that takes too long is killed.
"""

import asyncio
import gc
import importlib
import multiprocessing
import secrets
import signal
from multiprocessing.connection import Connection
from typing import NamedTuple

from extender.ui.mirror import Mirror
from extender.ui.submission import PolicyFor, Tried, submit

MAX_BYTES = 1 << 20
MAX_SECONDS = 60.0
_KEPT = 16


class Trial(NamedTuple):
    manifest: str
    at: float
    answer: Tried


class Trials:
    """The last few, by token. One is planned at a time."""

    def __init__(self, policy: PolicyFor, seconds: float = MAX_SECONDS) -> None:
        importlib.import_module("kubernetes_asyncio")  # else every fork does, to check its manifest
        self.kept: dict[str, Trial] = {}
        self.busy = False
        self._policy, self._seconds = policy, seconds

    async def plan(self, manifest: bytes, mirror: Mirror) -> str:
        self.busy, now = True, mirror.now()
        try:
            answer = await self._ask(manifest, mirror)
        finally:
            self.busy = False
        token = secrets.token_hex(6)
        self.kept[token] = Trial(manifest.decode(errors="replace"), now, answer)
        if len(self.kept) > _KEPT:
            del self.kept[next(iter(self.kept))]
        return token

    async def _ask(self, manifest: bytes, mirror: Mirror) -> Tried:
        reader, writer = multiprocessing.Pipe(duplex=False)
        context = multiprocessing.get_context("fork")
        child = context.Process(target=self._run, args=(manifest, mirror, writer), daemon=True)
        with writer:
            child.start()
        try:
            return await asyncio.to_thread(self._receive, reader)
        finally:
            child.kill()
            await asyncio.to_thread(child.join)

    def _receive(self, reader: Connection) -> Tried:
        with reader:
            if not reader.poll(self._seconds):
                limit = f"{self._seconds:g} s; `gangsat plan` has no such limit"
                return Tried(error=f"planning was stopped after {limit}")
            try:
                answer: Tried = reader.recv()
            except EOFError:
                return Tried(error="planning failed; the terminal of `gangsat ui` says why")
            return answer

    def _run(self, manifest: bytes, mirror: Mirror, writer: Connection) -> None:
        """In the child. It has the server's port too, so it must end even if the server is gone."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        signal.alarm(int(self._seconds) + 5)
        gc.disable()
        writer.send(submit(manifest, mirror, self._policy))

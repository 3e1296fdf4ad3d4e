"""A follower passes the scheduler's calls on to the leader, where the barrier is."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp

FORWARDED = "x-gangsat-forwarded"  # a call is passed on once at most


class Forwarder:
    def __init__(self, peer: Callable[[], ssl.SSLContext] | None) -> None:
        self._peer = peer
        self._session: aiohttp.ClientSession | None = None

    async def __call__(
        self, url: str, body: bytes, timeout: float, *ends: Callable[[], Awaitable[object]]
    ) -> bytes | None:
        """The leader's reply, or None if it gave none. Hangs up when any of `ends` returns."""
        call = asyncio.ensure_future(self._post(url, body, timeout))
        either: list[asyncio.Future[Any]] = [call, *(asyncio.ensure_future(end()) for end in ends)]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            return call.result() if call.done() else None
        finally:
            for each in either:
                each.cancel()

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def _post(self, url: str, body: bytes, timeout: float) -> bytes | None:
        if self._session is None:  # without a limit, as a whole gang waits at the barrier at once
            self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        if self._peer and not url.startswith("https://"):
            return None
        try:
            async with self._session.post(
                url,
                data=body,
                headers={FORWARDED: "1"},
                ssl=self._peer() if self._peer else True,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=1),
            ) as reply:
                return await reply.read() if reply.status == 200 else None
        except (aiohttp.ClientError, OSError):
            return None

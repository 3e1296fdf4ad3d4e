"""Requests to the API server, in raw JSON, on kubernetes-asyncio's REST client.

There are three pools, so that no traffic can starve another: ordinary requests take turns; urgent
ones (the lease) wait for none; and discovery, lists and watches each open a new connection, so
that a retry can reach another server behind a load balancer.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import aiohttp
import orjson
import structlog
from multidict import CIMultiDict

from extender.api import metrics
from extender.api.config import Config, ConfigError, Credentials, load
from extender.objects.kind import Json

__all__ = ["NOT_SENT", "NO_REPLY", "ApiError", "Client", "ConfigError", "Reply"]

log = structlog.get_logger()

NO_REPLY = 0  # the outcome is unknown
NOT_SENT = -1  # the guard said no

CONCURRENCY = 64
TIMEOUT = 30.0  # of one attempt, not counting its wait for a turn
CONNECT_TIMEOUT = 5.0
ATTEMPTS = 5  # while the server answers 429
LONGEST_RETRY_AFTER = 10.0
CREDENTIALS_AGE = 60.0
CREDENTIALS_PAUSE = 1.0  # after a reload that brought nothing new

_JSON = "application/json"
# Compression would cost both sides more time than it saves inside a cluster.
_HEADERS = {"User-Agent": "gangsat", "Accept": _JSON, "Accept-Encoding": "identity"}
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)  # TimeoutError is an OSError


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: Json
    retry_after: float = 0.0

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def message(self) -> str:
        """What went wrong, in the server's words where it gave any."""
        return str(self.body.get("message") or f"HTTP {self.status}")


class ApiError(Exception):
    """A discovery, list or watch failed."""

    def __init__(self, what: str, reply: Reply) -> None:
        super().__init__(f"{what}: {reply.message}")
        self.reply = reply


_NOT_SENT = Reply(NOT_SENT, {"message": "not sent: it is no longer allowed"})


@dataclass(slots=True)
class _Attempt:
    guard: Callable[[], bool] | None
    sent: bool = False


class _NotAllowed(Exception):
    """Not an OSError, after which aiohttp would try again."""


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


async def _before_sending(*_: object) -> None:
    """Asks the guard at the last moment, when the request has had its turn and its connection."""
    attempt = _attempt.get()
    if attempt.guard and not attempt.guard():
        raise _NotAllowed
    attempt.sent = True


async def _on_redirect(*_: object) -> None:
    raise aiohttp.ClientError("it redirects, which no API server does")


_HOOKS = aiohttp.TraceConfig()
_HOOKS.on_request_headers_sent.append(_before_sending)
_HOOKS.on_request_redirect.append(_on_redirect)
_HOOKS.freeze()


class Client:
    def __init__(self, config: Config, credentials: Credentials) -> None:
        self.namespace = config.namespace
        self.server = config.server
        self._config = config
        self._credentials = credentials
        self._reload_at = time.monotonic() + CREDENTIALS_AGE
        self._no_reload_before = 0.0
        self._reloading: asyncio.Task[None] | None = None
        self._turns = asyncio.Semaphore(CONCURRENCY)
        self._closing = AsyncExitStack()
        self._pools = self._new_pools(credentials)

    @classmethod
    async def connect(cls, kubeconfig: str | None, context: str | None) -> "Client":
        """Reads the settings, or raises ConfigError. The server need not be up yet."""
        config = load(kubeconfig, context)
        return cls(config, await config.credentials(False))

    async def close(self) -> None:
        if self._reloading:
            self._reloading.cancel()
        await self._closing.aclose()

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = _JSON,
        params: Mapping[str, str | int] | None = None,
        guard: Callable[[], bool] | None = None,
        parse: bool = True,
    ) -> Reply:
        """Never raises for an HTTP or network failure. `path` is already quoted.

        `guard` is asked just before each attempt is written to the connection. A 429 is retried
        when the server says, a few times. With `parse` off, a success has an empty body.
        """
        url, headers = self._url(path, params), {"Content-Type": content_type}
        # The turn is kept while waiting out a 429, so an overloaded server gets fewer requests.
        async with self._turns:
            for attempts_left in reversed(range(ATTEMPTS)):
                reply = await self._send(
                    "ordinary", method, url, body, headers, TIMEOUT, guard, parse
                )
                if reply.status != 429 or not attempts_left:
                    break
                await asyncio.sleep(reply.retry_after)
        return reply

    async def urgent(self, method: str, path: str, body: object = None, *, timeout: float) -> Reply:
        """One attempt that waits behind no other request."""
        return await self._send("urgent", method, self._url(path), body, {}, timeout)

    async def read(
        self,
        path: str,
        params: Mapping[str, str | int] | None = None,
        *,
        accept: str = _JSON,
        timeout: float = 65.0,  # the server gives a list 60 s
        peek: Callable[[bytes], None] | None = None,
    ) -> Reply:
        """One GET, on a new connection. `peek` is shown the first bytes as soon as they come."""
        # A list comes in many small writes, and compressing it saves both sides more than it costs.
        url, headers = self._url(path, params), {"Accept": accept, "Accept-Encoding": "gzip"}
        return await self._send("fresh", "GET", url, None, headers, timeout, peek=peek)

    @asynccontextmanager
    async def stream(
        self, path: str, params: Mapping[str, str | int], *, silence: float
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """A streamed GET on a new connection. Any failure, then or later, raises ApiError.

        After `silence` seconds without a byte, the error's cause is a TimeoutError.
        """
        timeout = aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT, sock_read=silence)
        used = self._current_credentials()
        url = self._url(path, params)
        _attempt.set(_Attempt(None))
        try:
            async with await self._open("fresh", "GET", url, None, {}, timeout) as response:
                metrics.REQUESTS.labels("WATCH", response.status).inc()
                if response.status != 200:
                    reply = _reply(response, await response.read(), parse=True)
                    if reply.status == 401:
                        await self._replace(used)
                    raise ApiError(f"watch {path}", reply)
                yield response.content
        except _NETWORK_ERRORS as error:
            raise ApiError(f"watch {path}", self._no_reply(error)) from error

    def _new_pools(self, credentials: Credentials) -> dict[str, Any]:
        pools = {name: self._config.pool(credentials) for name in ("ordinary", "urgent", "fresh")}
        for pool in pools.values():
            pool.pool_manager.trace_configs.append(_HOOKS)
            self._closing.push_async_callback(pool.close)
        pools["fresh"].pool_manager.headers["Connection"] = "close"
        return pools

    def _url(self, path: str, params: Mapping[str, str | int] | None = None) -> str:
        return f"{self.server}{path}?{urlencode(params or {})}".rstrip("?")

    async def _send(
        self,
        pool: str,
        method: str,
        url: str,
        body: object,
        headers: dict[str, str],
        timeout: float,
        guard: Callable[[], bool] | None = None,
        parse: bool = True,
        peek: Callable[[bytes], None] | None = None,
    ) -> Reply:
        """One attempt, and one more if the first is refused and newer credentials exist."""
        limits = aiohttp.ClientTimeout(total=timeout, connect=CONNECT_TIMEOUT)
        for last in (False, True):
            used = self._current_credentials()
            _attempt.set(attempt := _Attempt(guard))
            try:
                if guard and not guard():  # spares a connection
                    raise _NotAllowed
                async with await self._open(pool, method, url, body, headers, limits) as got:
                    head = b""
                    if peek:
                        peek(head := await got.content.readany())
                    reply = _reply(got, head + await got.read(), parse)
            except _NotAllowed:  # aiohttp repeats a PUT or DELETE whose connection broke
                reply = self._no_reply(ConnectionResetError()) if attempt.sent else _NOT_SENT
            except _NETWORK_ERRORS as error:
                reply = self._no_reply(error)
            metrics.REQUESTS.labels(method, reply.status).inc()
            if reply.status != 401 or last or not await self._replace(used):
                break
        return reply

    async def _open(
        self,
        pool: str,
        method: str,
        url: str,
        body: object,
        headers: dict[str, str],
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        sent = CIMultiDict([*(_HEADERS | headers).items(), *self._config.impersonation])
        if authorization := self._credentials.authorization:
            sent["Authorization"] = authorization
        response: aiohttp.ClientResponse = await self._pools[pool].request(
            method, url, headers=sent, body=body, _preload_content=False, _request_timeout=timeout
        )
        return response

    def _no_reply(self, error: BaseException) -> Reply:
        reason = str(error) or type(error).__name__
        return Reply(NO_REPLY, {"message": f"no reply from {self.server}: {reason}"})

    def _current_credentials(self) -> Credentials:
        """Old ones are reloaded in the background: a slow plug-in must not hold up the lease."""
        if time.monotonic() >= self._reload_at:
            self._start_reload(refused=False)
        return self._credentials

    async def _replace(self, refused: Credentials) -> bool:
        """Whether other credentials are now at hand. Simultaneous refusals share one reload."""
        if self._credentials == refused and time.monotonic() >= self._no_reload_before:
            await asyncio.shield(self._start_reload(refused=True))
        return self._credentials != refused

    def _start_reload(self, refused: bool) -> asyncio.Task[None]:
        if self._reloading is None or self._reloading.done():
            self._reload_at = time.monotonic() + CREDENTIALS_AGE
            self._reloading = asyncio.create_task(self._reload(refused))
        return self._reloading

    async def _reload(self, refused: bool) -> None:
        old = self._credentials
        try:
            new = await self._config.credentials(refused)
            if new.certificate != old.certificate:
                self._pools = self._new_pools(new)  # the old ones finish what they carry
            self._credentials = new
        except ConfigError as error:
            log.warning("keeping the old credentials", error=str(error))
        if refused and self._credentials == old:
            self._no_reload_before = time.monotonic() + CREDENTIALS_PAUSE


def _reply(response: aiohttp.ClientResponse, data: bytes, parse: bool) -> Reply:
    status = response.status
    ok = 200 <= status < 300
    if ok and not (parse and data):
        return Reply(status, {})
    try:
        body = orjson.loads(data)
    except orjson.JSONDecodeError:
        body = None
    if not isinstance(body, dict):
        text = data[:200].decode(errors="replace").strip()
        if ok:  # not from an API server, so it says nothing about the outcome
            return Reply(NO_REPLY, {"message": f"the reply is not a JSON object: {text!r}"})
        body = {"message": text}
    if ok:
        return Reply(status, body)
    asked = response.headers.get("Retry-After", "")
    wait = float(asked) if asked.isascii() and asked.isdigit() else float(status == 429)
    return Reply(status, body, min(wait, LONGEST_RETRY_AFTER))

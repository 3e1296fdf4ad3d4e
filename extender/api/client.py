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
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlencode

import aiohttp
import orjson
import structlog
from multidict import CIMultiDict

from extender.api import metrics
from extender.api.config import Config, Credentials, load
from extender.api.config import ConfigError as ConfigError
from extender.objects.kind import Json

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


@dataclass(slots=True)
class _Call:
    pool: str
    method: str
    path: str
    params: Mapping[str, str | int] | None
    timeout: aiohttp.ClientTimeout
    body: object = None
    headers: dict[str, str] = field(default_factory=dict)
    guard: Callable[[], bool] | None = None
    sent: bool = False  # in the present attempt

    def check(self) -> None:
        if self.guard and not self.guard():
            raise _NotAllowed


class _NotAllowed(Exception):
    """Not an OSError, after which aiohttp would try again."""


_current: ContextVar[_Call] = ContextVar("call")
_limit = partial(aiohttp.ClientTimeout, connect=CONNECT_TIMEOUT)


async def _before_sending(*_: object) -> None:
    """Asks the guard at the last moment, when the request has had its turn and its connection."""
    (call := _current.get()).check()
    call.sent = True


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
        headers = {"Content-Type": content_type}
        call = _Call("ordinary", method, path, params, _limit(total=TIMEOUT), body, headers, guard)
        # The turn is kept while waiting out a 429, so an overloaded server gets fewer requests.
        async with self._turns:
            for attempts_left in reversed(range(ATTEMPTS)):
                reply = await self._send(call, parse)
                if reply.status != 429 or not attempts_left:
                    break
                await asyncio.sleep(reply.retry_after)
        return reply

    async def urgent(self, method: str, path: str, body: object = None, *, timeout: float) -> Reply:
        """One attempt that waits behind no other request."""
        return await self._send(_Call("urgent", method, path, None, _limit(total=timeout), body))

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
        headers = {"Accept": accept, "Accept-Encoding": "gzip"}
        call = _Call("fresh", "GET", path, params, _limit(total=timeout), None, headers)
        return await self._send(call, peek=peek)

    @asynccontextmanager
    async def stream(
        self, path: str, params: Mapping[str, str | int], *, silence: float
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """A streamed GET on a new connection. Any failure, then or later, raises ApiError.

        After `silence` seconds without a byte, the error's cause is a TimeoutError.
        """
        call = _Call("fresh", "GET", path, params, _limit(sock_read=silence))
        try:
            async with await self._open(call, "WATCH") as response:
                if response.status != 200:
                    raise ApiError(f"watch {path}", _reply(response, await response.read(), True))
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

    async def _send(
        self, call: _Call, parse: bool = True, peek: Callable[[bytes], None] | None = None
    ) -> Reply:
        try:
            async with await self._open(call, call.method) as response:
                head = b""
                if peek:
                    peek(head := await response.content.readany())
                return _reply(response, head + await response.read(), parse)
        except (_NotAllowed, *_NETWORK_ERRORS) as error:
            reply = self._no_reply(error)
            # aiohttp repeats a PUT or DELETE whose connection broke, so one may have been sent.
            if isinstance(error, _NotAllowed) and not call.sent:
                reply = Reply(NOT_SENT, {"message": "not sent: it is no longer allowed"})
        metrics.REQUESTS.labels(call.method, reply.status).inc()
        return reply

    async def _open(self, call: _Call, counted_as: str) -> aiohttp.ClientResponse:
        """One attempt, and one more if the first is refused and newer credentials exist."""
        url = f"{self.server}{call.path}?{urlencode(call.params or {})}".rstrip("?")
        headers = CIMultiDict([*(_HEADERS | call.headers).items(), *self._config.impersonation])
        raw = {"_preload_content": False, "_request_timeout": call.timeout}
        _current.set(call)
        for last in (False, True):
            if time.monotonic() >= self._reload_at:
                self._start_reload(refused=False)  # a slow plug-in must not hold up the lease
            if (used := self._credentials).authorization:
                headers["Authorization"] = used.authorization
            call.sent = False
            call.check()  # spares a connection
            response: aiohttp.ClientResponse = await self._pools[call.pool].request(
                call.method, url, headers=headers, body=call.body, **raw
            )
            metrics.REQUESTS.labels(counted_as, response.status).inc()
            if response.status != 401 or last or not await self._replace(used):
                break
            response.close()
        return response

    def _no_reply(self, error: BaseException) -> Reply:
        reason = str(error) or type(error).__name__
        if isinstance(error, aiohttp.ClientHttpProxyError):  # whose text may hold the password
            reason = f"the proxy answered {error.status}"
        return Reply(NO_REPLY, {"message": f"no reply from {self.server}: {reason}"})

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

"""A loopback HTTPS proxy before real API servers, on a thread of its own.

It serves the control plane's certificate and passes tokens through, so any client can be pointed
at it, and one proxy can be the upstream of another.
"""

import asyncio
import dataclasses
import itertools
import ssl
import threading
import time

import aiohttp
import orjson
from aiohttp import web
from yarl import URL

from extender.sandbox.client import SyncClient
from extender.sandbox.process import free_port

_PASSED_ON = ("Accept", "Authorization", "Content-Type", "User-Agent")
_PASSED_BACK = ("Content-Type", "Retry-After")


@dataclasses.dataclass
class Call:
    """One request, as it stands in `Proxy.calls`."""

    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    time: float  # monotonic
    status: int | None = None  # None until it is answered
    upstream: str = ""  # empty if it was not forwarded

    @property
    def watch(self):
        return self.query.get("watch") in ("true", "1")

    def json(self):
        return orjson.loads(self.body)


def status_object(code, message):
    return {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code,
        "message": message,
    }


def json_response(body, status=200, headers=None):
    return web.Response(
        body=orjson.dumps(body), status=status, headers=headers, content_type="application/json"
    )


def hang_up(request):
    if request.transport:
        request.transport.abort()
    return web.Response(status=502)  # never reaches the client


class Proxy:
    """A context manager. Upstreams are anything with a `url`; the default is the plane's server.

    `api` is an admin's client through the proxy, and `calls` the log of requests.
    """

    def __init__(self, plane, *upstreams):
        self.plane = plane
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.api = SyncClient(self.url, plane.credentials.tokens["admin"], plane.credentials.tls)
        self.upstreams = [each.url for each in upstreams or [plane.server]]
        self.calls = []
        self._turns = itertools.count()
        self._watches = {}  # task: (call, request, response)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.run(self._start())
        return self

    def __exit__(self, *_):
        self.api.close()
        self.run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def kubeconfig(self, user="extender"):
        return self.plane.write_kubeconfig(user, url=self.url)

    def run(self, coroutine):
        """Runs it on the proxy's thread, and waits."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def handle(self, call, request):
        """What subclasses override."""
        return await self.relay(call, request)

    def upstream_for(self, call):
        return self.upstreams[next(self._turns) % len(self.upstreams)]

    def muted(self, call):
        """Whether this watch has gone silent: it then says nothing more, and never ends."""
        return False

    async def relay(self, call, request, edit=None, **changes):
        """Forwards the call with `changes` to its fields. `edit` changes each object returned."""
        sent = dataclasses.replace(call, **changes)
        call.upstream = self.upstream_for(call)
        url = URL(call.upstream + sent.path, encoded=True).with_query(sent.query)
        async with self._session.request(
            sent.method, url, headers=sent.headers, data=sent.body or None
        ) as reply:
            call.status = reply.status
            headers = {key: reply.headers[key] for key in _PASSED_BACK if key in reply.headers}
            if not (reply.ok and reply.content_type == "application/json"):
                edit = None
            if call.watch and reply.ok:
                return await self._stream(call, request, reply, headers, edit)
            body = await reply.read()
        if edit:
            body = orjson.dumps(_edited(orjson.loads(body), edit))
        return web.Response(body=body, status=reply.status, headers=headers)

    async def _stream(self, call, request, reply, headers, edit):
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        task = asyncio.current_task()
        self._watches[task] = (call, request, response)
        try:
            rest = b""
            async for data in reply.content.iter_any():
                if reply.content_type == "application/json":  # whole events only
                    whole, newline, rest = (rest + data).rpartition(b"\n")
                    data = whole + newline
                if edit:
                    data = b"".join(_edited_event(line, edit) for line in data.splitlines())
                if data and not self.muted(call):
                    await response.write(data)
            if self.muted(call):
                await asyncio.Future()
            return response
        finally:
            del self._watches[task]

    async def end_watches(self, matches, last_event=None):
        """Cuts open watches, or ends them after one more event. Returns how many there were."""
        chosen = [(task, *rest) for task, rest in self._watches.items() if matches(rest[0])]
        for task, _, request, response in chosen:
            if last_event and request.transport:
                await response.write_eof(orjson.dumps(last_event) + b"\n")
            else:
                hang_up(request)
            task.cancel()
        return len(chosen)

    async def _receive(self, request):
        headers = {key: request.headers[key] for key in _PASSED_ON if key in request.headers}
        call = Call(
            request.method,
            request.rel_url.raw_path,
            dict(request.query),
            headers,
            await request.read(),
            time.monotonic(),
        )
        self.calls.append(call)
        try:
            response = await self.handle(call, request)
        except (aiohttp.ClientError, OSError):  # the upstream is down, so the proxy seems down too
            return hang_up(request)
        call.status = call.status or response.status
        return response

    async def _start(self):
        credentials = self.plane.credentials
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=credentials.tls),
            timeout=aiohttp.ClientTimeout(),
            headers={"Accept-Encoding": "identity"},
        )
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(credentials.certificate, credentials.key)
        app = web.Application(client_max_size=16 << 20)
        app.router.add_route("*", "/{path:.*}", self._receive)
        self._runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, shutdown_timeout=0.01
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, ssl_context=tls).start()

    async def _stop(self):
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await self._runner.cleanup()
        while late := asyncio.all_tasks() - {asyncio.current_task()}:  # accepted meanwhile
            for task in late:
                task.cancel()
            await asyncio.wait(late)
        await self._session.close()


def _edited(body, edit):
    if body.get("kind") != "Status":
        for item in (body, *(body.get("items") or ())):
            edit(item)
    return body


def _edited_event(line, edit):
    event = orjson.loads(line)
    _edited(event["object"], edit)
    return orjson.dumps(event) + b"\n"

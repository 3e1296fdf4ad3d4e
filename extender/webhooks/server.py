"""The process: its sockets, certificates and signals."""

import asyncio
import contextlib
import resource
import signal
import socket
from collections.abc import Iterator
from dataclasses import dataclass

import structlog
import uvicorn
from starlette.types import ASGIApp

from extender.service.replica import Replica
from extender.tls.contexts import Certificates
from extender.webhooks.app import probes, webhooks
from extender.webhooks.forward import Forwarder

log = structlog.get_logger()

_BACKLOG = 8192  # every member of a gang connects at once
_KEEP_ALIVE = 120  # above the scheduler's own 90 s, so that it is never we who hang up on a call
_RELOAD_EVERY = 1.0


@dataclass(frozen=True)
class Listeners:
    webhooks: socket.socket
    probes: socket.socket | None
    certificates: Certificates | None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `serve` hands over before it stops listening


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve(replica: Replica, listeners: Listeners) -> None:
    """Until SIGTERM or SIGINT, which drain and hand over."""
    _raise_file_limit()
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    certificates = listeners.certificates
    forward = Forwarder((lambda: certificates.peer) if certificates else None)
    servers = [(_server(webhooks(replica, forward), certificates), listeners.webhooks)]
    if listeners.probes is not None:
        servers.append((_server(probes(replica), None), listeners.probes))
    try:
        async with asyncio.TaskGroup() as tasks:
            background = [tasks.create_task(replica.run())]
            if certificates:
                background.append(tasks.create_task(_keep_reloading(certificates)))
            serving = [tasks.create_task(server.serve([sock])) for server, sock in servers]
            await stop.wait()
            log.info("stopping")
            await replica.hand_over()
            for server, _ in servers:
                server.should_exit = True
            await asyncio.wait(serving)
            for task in background:
                task.cancel()
    finally:
        await forward.close()
        await replica.close()


def _server(app: ASGIApp, certificates: Certificates | None) -> _Server:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http="httptools",
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE,
        timeout_graceful_shutdown=2,
    )
    config.load()
    config.ssl = certificates.server if certificates else None
    return _Server(config)


async def _keep_reloading(certificates: Certificates) -> None:
    while True:
        await asyncio.sleep(_RELOAD_EVERY)
        certificates.reload()


def _raise_file_limit() -> None:
    """Each member at the barrier holds a connection, and two on a follower."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 65536)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

"""The routes."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import orjson
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from extender.service import telemetry
from extender.service.replica import Replica
from extender.webhooks import bodies, verbs
from extender.webhooks.bodies import BadRequest
from extender.webhooks.forward import FORWARDED, Forwarder

_NO_LEADER = "gangsat: no replica is ready to decide"
_LEADER_BUDGET = 0.5  # for a hand-over to finish
_FORWARD_TIMEOUT = 3.0


class Verb(NamedTuple):
    parse: Callable[[bytes], Any]
    answer: Callable[..., Awaitable[object]]
    # Without a leader nothing is known of holds. The next leader wakes the pods turned away here.
    without_leader: Callable[[Any], object]


_VERBS = {
    "filter": Verb(
        bodies.node_args,
        verbs.filter_nodes,
        lambda args: verbs.filter_reply(args, dict.fromkeys(args.names, _NO_LEADER)),
    ),
    "prioritize": Verb(bodies.node_args, verbs.prioritize, lambda args: []),
    "preempt": Verb(bodies.preempt_args, verbs.preempt, lambda args: verbs.preempt_reply({})),
    "bind": Verb(bodies.bind_args, verbs.bind, lambda args: {"Error": _NO_LEADER}),
}


def probes(replica: Replica) -> FastAPI:
    """Health and metrics alone, for a port that the kubelet can reach without a certificate."""
    app = FastAPI(openapi_url=None)

    @app.get("/healthz")
    async def healthz() -> Response:
        return Response("ok\n", media_type="text/plain")

    @app.get("/readyz")
    async def readyz() -> Response:
        reason = replica.unready()
        return Response(f"{reason or 'ok'}\n", 503 if reason else 200, media_type="text/plain")

    @app.get("/metrics")
    async def metrics() -> Response:
        telemetry.update_gauges(replica.leader.ctx if replica.leader else None)
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return app


def webhooks(replica: Replica, forward: Forwarder) -> ASGIApp:
    """The probes and the verbs.

    The scheduler waits for each call in turn, and FastAPI's middleware and router take as long as
    `filter` itself, so a verb's POST goes around them. The bodies are checked by hand.
    """
    app = probes(replica)
    routes = {f"/{name}": _Route(replica, forward, name) for name in _VERBS}
    for path, route in routes.items():
        app.router.routes.append(Route(path, route, methods=["POST"]))  # answers other methods

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        direct = routes.get(scope["path"]) if scope.get("method") == "POST" else None
        await (direct or app)(scope, receive, send)

    return dispatch


class _Route:
    def __init__(self, replica: Replica, forward: Forwarder, name: str) -> None:
        self._replica = replica
        self._forward = forward
        self._name = name
        self._verb = _VERBS[name]
        self._seconds = telemetry.WEBHOOK_SECONDS.labels(name)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, headers = time.perf_counter(), dict(scope["headers"])
        try:
            body = await _body(int(headers.get(b"content-length") or 0), receive)
            status, reply = 200, await self._answer(body, FORWARDED.encode() in headers, receive)
        except BadRequest as error:
            status, reply = error.status, orjson.dumps({"Error": str(error), "field": error.field})
        except orjson.JSONEncodeError:  # echoing Nodes that are nested beyond reason
            status = 400
            reply = orjson.dumps({"Error": "Nodes: is nested too deeply", "field": "Nodes"})
        head = [(b"content-length", b"%d" % len(reply)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": status, "headers": head})
        await send({"type": "http.response.body", "body": reply})
        self._seconds.observe(time.perf_counter() - began)

    async def _answer(self, body: bytes, forwarded: bool, receive: Receive) -> bytes:
        replica, name, verb = self._replica, self._name, self._verb
        args = verb.parse(body)
        if replica.leader is None:
            await replica.until(lambda: replica.leader or replica.leader_url(), _LEADER_BUDGET)
        if (leader := replica.leader) is not None:
            extra = (receive,) if name == "bind" else ()
            return orjson.dumps(await verb.answer(replica, leader, args, *extra))
        if (url := replica.leader_url()) and not forwarded:
            timeout = _FORWARD_TIMEOUT + (replica.policy.bind_timeout if name == "bind" else 0)
            moved = replica.leader_moved.wait
            if reply := await self._forward(f"{url}/{name}", body, timeout, receive, moved):
                return reply
        if name == "filter" and replica.leader_url():
            # A leader that we cannot reach will not wake this pod, but a back-off ends by itself.
            return orjson.dumps({"Error": _NO_LEADER})
        return orjson.dumps(verb.without_leader(args))


async def _body(announced: int, receive: Receive) -> bytes:
    chunks, size = [], 0
    while max(announced, size) <= bodies.MAX_BODY:
        message = await receive()
        if message["type"] != "http.request":
            raise BadRequest("body", "was cut short")
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if not message.get("more_body") and size <= bodies.MAX_BODY:
            return b"".join(chunks)
    raise BadRequest("body", f"is larger than {bodies.MAX_BODY} bytes", 413)

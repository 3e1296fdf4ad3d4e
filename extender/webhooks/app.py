"""The routes."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import orjson
from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from extender.service import telemetry
from extender.service.replica import Replica
from extender.webhooks import bodies, verbs
from extender.webhooks.bodies import BadRequest
from extender.webhooks.forward import FORWARDED, Forwarder

_JSON = "application/json"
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


def webhooks(replica: Replica, forward: Forwarder) -> FastAPI:
    app = probes(replica)
    for name, verb in _VERBS.items():
        # Plain routes: the bodies are checked by hand, as validating whole pods is too slow.
        app.add_route(f"/{name}", _route(replica, forward, name, verb), methods=["POST"])
    return app


def _route(
    replica: Replica, forward: Forwarder, name: str, verb: Verb
) -> Callable[[Request], Awaitable[Response]]:
    seconds = telemetry.WEBHOOK_SECONDS.labels(name)

    async def answer(request: Request, body: bytes) -> bytes:
        args = verb.parse(body)
        if replica.leader is None:
            await replica.until(lambda: replica.leader or replica.leader_url(), _LEADER_BUDGET)
        if (leader := replica.leader) is not None:
            extra = (request.receive,) if name == "bind" else ()
            return orjson.dumps(await verb.answer(replica, leader, args, *extra))
        if (url := replica.leader_url()) and FORWARDED not in request.headers:
            timeout = _FORWARD_TIMEOUT + (replica.policy.bind_timeout if name == "bind" else 0)
            moved = replica.leader_moved.wait
            if reply := await forward(f"{url}/{name}", body, timeout, request.receive, moved):
                return reply
        if name == "filter" and replica.leader_url():
            # A leader that we cannot reach will not wake this pod, but a back-off ends by itself.
            return orjson.dumps({"Error": _NO_LEADER})
        return orjson.dumps(verb.without_leader(args))

    async def route(request: Request) -> Response:
        began = time.perf_counter()
        try:
            return Response(await answer(request, await _body(request)), media_type=_JSON)
        except BadRequest as error:
            reply = orjson.dumps({"Error": str(error), "field": error.field})
            return Response(reply, error.status, media_type=_JSON)
        except orjson.JSONEncodeError:  # echoing Nodes that are nested beyond reason
            reply = orjson.dumps({"Error": "Nodes: is nested too deeply", "field": "Nodes"})
            return Response(reply, 400, media_type=_JSON)
        except ClientDisconnect:
            return Response(status_code=400)
        finally:
            seconds.observe(time.perf_counter() - began)

    return route


async def _body(request: Request) -> bytes:
    too_large = int(request.headers.get("content-length") or 0) > bodies.MAX_BODY
    chunks, size = [], 0
    if not too_large:
        async for chunk in request.stream():
            chunks.append(chunk)
            size += len(chunk)
            if too_large := size > bodies.MAX_BODY:
                break
    if too_large:
        raise BadRequest("body", f"is larger than {bodies.MAX_BODY} bytes", 413)
    return b"".join(chunks)

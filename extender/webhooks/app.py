"""The routes."""

import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, get_type_hints

import orjson
import structlog
from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from extender.service import telemetry
from extender.service.leader import Leader
from extender.service.replica import Replica
from extender.webhooks import bodies, verbs
from extender.webhooks.bodies import BadRequest, BindArgs, NodeArgs, PreemptArgs
from extender.webhooks.forward import FORWARDED, Forwarder

_NO_LEADER = "gangsat: no replica is ready to decide"
_LEADER_BUDGET = 0.5  # for a hand-over to finish
_FORWARD_TIMEOUT = 3.0
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": bodies.RefusedRequest, "description": "400: malformed. 413: too large."}
}


def probes(replica: Replica, openapi_url: str | None = None) -> FastAPI:
    """Health and metrics alone, for a port that the kubelet can reach without a certificate."""
    app = FastAPI(
        title="gangsat", version="1", openapi_url=openapi_url, docs_url=None, redoc_url=None
    )

    @app.get("/healthz", response_class=PlainTextResponse)
    async def healthz() -> Response:
        return PlainTextResponse("ok\n")

    @app.get("/readyz", response_class=PlainTextResponse)
    async def readyz() -> Response:
        reason = replica.unready()
        return PlainTextResponse(f"{reason or 'ok'}\n", 503 if reason else 200)

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        view = replica.leader.scheduler.view() if replica.leader else None
        telemetry.update_gauges(view, replica.cluster, replica.policy.pool)
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return app


def webhooks(replica: Replica, forward: Forwarder) -> FastAPI:
    """The probes and the verbs."""
    app = probes(replica, "/openapi.json")
    app.router.route_class = VerbRoute
    post = partial(app.post, responses=_REFUSALS)

    async def answer(
        request: Request,
        decide: Callable[[Leader], Awaitable[object]],
        without_leader: Callable[[], object],
        waits: float = 0.0,
    ) -> Response:
        """The leader's reply, from this process or another."""
        if replica.leader is None:
            await replica.until(lambda: replica.leader or replica.leader_url(), _LEADER_BUDGET)
        if (leader := replica.leader) is not None:
            return _json(await decide(leader))
        if (url := replica.leader_url()) and FORWARDED not in request.headers:
            url, body = url + request.scope["path"], await request.body()
            ends = request.receive, replica.leader_moved.wait
            if reply := await forward(url, body, _FORWARD_TIMEOUT + waits, *ends):
                return Response(reply, media_type="application/json")
        return _json(without_leader())

    @post("/filter", response_model=bodies.FilterResult)
    async def filter(args: NodeArgs, request: Request) -> Response:
        """A member passes only its planned node; any other pod, where it takes no held room."""

        def refuse() -> object:
            if replica.leader_url():
                # A leader that we cannot reach will not wake this pod; a back-off ends by itself.
                return {"Error": _NO_LEADER}
            # Nothing is known of holds. The next leader wakes the pods turned away here.
            return verbs.filter_reply(args, dict.fromkeys(args.names, _NO_LEADER))

        return await answer(request, partial(verbs.filter_nodes, replica, args=args), refuse)

    @post("/prioritize", response_model=list[bodies.HostPriority])
    async def prioritize(args: NodeArgs, request: Request) -> Response:
        """A member's planned node first; for any other pod, what keeps whole nodes free."""
        return await answer(request, partial(verbs.prioritize, replica, args=args), list)

    @post("/preempt", response_model=bodies.PreemptResult)
    async def preempt(args: PreemptArgs, request: Request) -> Response:
        """A lone pod's best victims among the offered nodes. For a member, gangsat evicts."""
        decide = partial(verbs.preempt, replica, args=args)
        return await answer(request, decide, lambda: verbs.preempt_reply({}))

    @post("/bind", response_model=bodies.BindResult)
    async def bind(args: BindArgs, request: Request) -> Response:
        """A member waits for the rest of its plan; any other pod binds at once."""
        decide = partial(verbs.bind, replica, args=args, hung_up=request.receive)
        waits = replica.policy.bind_timeout
        return await answer(request, decide, lambda: {"Error": _NO_LEADER}, waits)

    return app


class VerbRoute(APIRoute):
    """Times a verb, bounds its body, and refuses a bad one in the protocol's own terms.

    Each verb takes its body's model as `args`, and the request. FastAPI's general way to find
    those costs more than a verb does.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        model: type[BaseModel] = get_type_hints(self.endpoint)["args"]
        seconds = telemetry.WEBHOOK_SECONDS.labels(self.name)

        async def timed(request: Request) -> Response:
            began = time.perf_counter()
            try:
                announced = int(request.headers.get("content-length") or 0)
                request._body = body = await bodies.collect(request.stream(), announced)
                response: Response = await self.endpoint(bodies.parse(model, body), request)
                return response
            except ClientDisconnect:
                return _refusal(BadRequest("body", "was cut short"))
            except BadRequest as error:
                return _refusal(error)
            except orjson.JSONEncodeError:  # echoing Nodes that are nested beyond reason
                return _refusal(BadRequest("Nodes", "is nested too deeply"))
            except Exception:
                structlog.get_logger().exception("error", verb=self.name)
                return _json({"Error": "gangsat: internal error"}, 500)
            finally:
                seconds.observe(time.perf_counter() - began)

        return timed


def _json(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")


def _refusal(error: BadRequest) -> Response:
    return _json({"Error": str(error), "field": error.field}, error.status)

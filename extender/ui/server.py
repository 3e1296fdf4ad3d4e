"""The page's routes, and who may use them: this machine, the page itself, and its owner."""

import asyncio
import contextlib
import os
import re
import socket
from collections.abc import Awaitable, Callable
from importlib.resources import files

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse

from extender.translate.errors import BadInput
from extender.ui.dashboard import Dashboard
from extender.ui.focus import Query
from extender.ui.mirror import Contact, Mirror
from extender.ui.submission import PolicyFor
from extender.ui.templating import TEMPLATES
from extender.ui.tokens import MISSING, Tokens
from extender.ui.trial import MAX_BYTES, Trials

HOST = "127.0.0.1"

# Any port, since a tunnel may bring the page to another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        problem = f"{os.strerror(error.errno or 0)}; --port 0 takes a free one"
        raise BadInput("", problem, f"--port {port}") from None


def serve(mirror: Mirror, policy: PolicyFor, listener: socket.socket, tokens: Tokens) -> None:
    """Until SIGINT or SIGTERM."""
    config = uvicorn.Config(
        application(mirror, Trials(policy), tokens),
        ws="none",
        lifespan="off",
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
    )

    async def run() -> None:
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(mirror.run())
            await uvicorn.Server(config).serve([listener])
            watching.cancel()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(run())


def refusal(request: Request) -> str:
    """Another site's page may link here, but not read or post, even by rebinding its own name."""
    headers = request.headers
    if not _LOOPBACK.fullmatch(host := headers.get("host", "")):
        return "this page answers only to 127.0.0.1 and localhost"
    reads = request.method == "GET"
    if headers.get("origin") not in (f"http://{host}", *([None] if reads else [])):
        return "this page answers only to its own origin"
    followed = reads and headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site") not in (None, "none", "same-origin") and not followed:
        return "this page answers only to its own origin"
    return ""


def application(mirror: Mirror, trials: Trials, tokens: Tokens) -> FastAPI:
    """Every route is a coroutine, so that none reads the cluster while a watch changes it."""
    app, dashboard = FastAPI(openapi_url=None), Dashboard(mirror, trials)
    static = files(__package__) / "static"
    style = TEMPLATES.get_template("drawing.css").render() + (static / "app.css").read_text("utf-8")
    assets = {
        "app.css": (style.encode(), "text/css"),
        "app.js": ((static / "app.js").read_bytes(), "text/javascript"),
        "icon.svg": ((static / "icon.svg").read_bytes(), "image/svg+xml"),
    }

    @app.middleware("http")
    async def guard(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
        response: Response
        if why := refusal(request):
            response = PlainTextResponse(why, 403)
        elif not tokens.admit(request):
            response = PlainTextResponse(MISSING, 401)
        elif "token" not in request.query_params:
            response = await route(request)
        else:
            # A browser loses the token from its address, which people copy for others.
            shown = request.headers.get("sec-fetch-dest") == "document"
            plain = request.url.remove_query_params("token")
            response = RedirectResponse(plain, 303) if shown else await route(request)
            tokens.remember(response)
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    async def page(request: Request) -> Response:
        shown = request.headers.get("if-none-match", "")
        tag, html = dashboard.page(Query.of(request.query_params), shown)
        return HTMLResponse(html, 304 if html is None else 200, {"ETag": tag})

    @app.get("/{name}")
    async def asset(name: str) -> Response:
        if name not in assets:
            return PlainTextResponse("there is no such page", 404)
        return Response(assets[name][0], media_type=assets[name][1])

    @app.post("/plan")
    async def plan(request: Request) -> Response:
        manifest = bytearray()
        async for chunk in request.stream():
            manifest += chunk
            if len(manifest) > MAX_BYTES:
                return PlainTextResponse(f"A manifest may have {MAX_BYTES >> 20} MiB at most.", 413)
        if mirror.contact is Contact.READING:
            return PlainTextResponse("The cluster has not been read yet.", 503)
        if trials.busy:
            return PlainTextResponse("Another manifest is being planned. Try again shortly.", 429)
        token = await trials.plan(bytes(manifest), mirror)
        return JSONResponse({"plan": token})

    return app

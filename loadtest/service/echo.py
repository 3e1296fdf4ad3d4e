"""The control: an extender that decides nothing. Its `filter` only parses and echoes its body.

It has the same kind of route, request model, server and event loop as gangsat.
"""

import sys

import orjson
import uvicorn
from fastapi import FastAPI, Request, Response

from extender.webhooks.app import VerbRoute
from extender.webhooks.bodies import NodeArgs

app = FastAPI(openapi_url=None)
app.router.route_class = VerbRoute


@app.post("/filter")
async def echo(args: NodeArgs, request: Request) -> Response:
    return Response(orjson.dumps({"NodeNames": args.names}), media_type="application/json")


@app.post("/prioritize")
async def no_scores(args: NodeArgs, request: Request) -> Response:
    return Response(b"[]", media_type="application/json")


if __name__ == "__main__":
    uvicorn.run(
        app,
        port=int(sys.argv[1]),
        loop="uvloop",
        http="httptools",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=120,
    )

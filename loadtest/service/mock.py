"""The control for gangs: the least that an extender must do to start them whole and compact.

It watches pods, passes each gang one empty node, keeps the barrier, binds, and patches the group.
It needs to be offered every node, and gangs of one size that fill a node each.
"""

import asyncio
import ssl
import sys
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response

_GROUP = "gangsat.io/pod-group"
_GROUPS = "/apis/scheduling.gangsat.io/v1alpha1"
_SCHEDULED = {"type": "PodGroupInitiallyScheduled", "status": "True", "reason": "Scheduled"}

port, size, server, authority, token = sys.argv[1:]
groups: dict[str, str] = {}  # by the pod's UID
nodes: dict[str, str] = {}  # by group
arrived = Counter[str]()
gathered = defaultdict[str, asyncio.Event](asyncio.Event)


async def watch(api: aiohttp.ClientSession) -> None:
    async with api.get("/api/v1/pods?watch=true&resourceVersion=0") as stream:
        async for line in stream.content:
            meta = orjson.loads(line)["object"]["metadata"]
            groups[meta["uid"]] = meta.get("labels", {}).get(_GROUP, "")


@asynccontextmanager
async def connected(app: FastAPI) -> AsyncIterator[None]:
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=authority))
    options = {"headers": {"Authorization": f"Bearer {token}"}, "raise_for_status": True}
    async with aiohttp.ClientSession(server, connector=connector, **options) as api:
        app.state.api, app.state.watching = api, asyncio.create_task(watch(api))
        yield


app = FastAPI(openapi_url=None, lifespan=connected)


@app.post("/filter")
async def one_node(request: Request) -> Response:
    args = orjson.loads(await request.body())
    meta = args["Pod"]["metadata"]
    group = groups[meta["uid"]] = meta["labels"][_GROUP]
    if group not in nodes:
        nodes[group] = min(set(args["NodeNames"]).difference(nodes.values()))
    return Response(orjson.dumps({"NodeNames": [nodes[group]]}), media_type="application/json")


@app.post("/bind")
async def bind(request: Request) -> Response:
    args, api = orjson.loads(await request.body()), app.state.api
    group, space = groups[args["PodUID"]], f"namespaces/{args['PodNamespace']}"
    arrived[group] += 1
    if last := arrived[group] == int(size):
        gathered[group].set()
    await gathered[group].wait()
    meta = {"name": args["PodName"], "annotations": {"gangsat.io/plan": args["Node"]}}
    binding = {"metadata": meta, "target": {"kind": "Node", "name": args["Node"]}}
    async with api.post(f"/api/v1/{space}/pods/{args['PodName']}/binding", json=binding) as reply:
        await reply.read()
    if last:
        condition = _SCHEDULED | {"message": "", "lastTransitionTime": "2025-01-01T00:00:00Z"}
        path, kind = f"{_GROUPS}/{space}/podgroups/{group}/status", "application/merge-patch+json"
        patch = orjson.dumps({"status": {"conditions": [condition]}})
        async with api.patch(path, data=patch, headers={"Content-Type": kind}) as reply:
            await reply.read()
    return Response(b"{}", media_type="application/json")


if __name__ == "__main__":
    uvicorn.run(app, port=int(port), log_level="warning", access_log=False, timeout_keep_alive=120)

"""Running the feed and the elector inside a test."""

import asyncio
import contextlib
import time

from prometheus_client import REGISTRY

from extender.api.client import Client
from extender.api.feed import Feed
from extender.api.reader import Timing
from extender.objects.kind import Kind
from extender.objects.names import NATIVE_API, OWN_API

PODS = Kind("", ("v1",), "pods", "Pod", required=True)
NODES = Kind("", ("v1",), "nodes", "Node", namespaced=False, required=True)
GROUPS = Kind(OWN_API, ("v1alpha1",), "podgroups", "PodGroup")
NATIVE = Kind(NATIVE_API, ("v1beta1", "v1alpha3", "v1alpha2"), "podgroups", "PodGroup")

QUICK = {
    "watch": 1,
    "overdue": 2.0,
    "stale_after": 0.3,
    "give_up_after": 0.3,
    "longest_pause": 0.1,
    "forbidden_pause": 0.1,
    "rediscover_pause": 0.1,
}


async def until(check, timeout=30):
    """Returns the first true result of `check()`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        await asyncio.sleep(0.005)
    return result


def metric(name, **labels):
    return REGISTRY.get_sample_value(name, labels) or 0


@contextlib.asynccontextmanager
async def connected(kubeconfig):
    client = await Client.connect(str(kubeconfig), None)
    try:
        yield client
    finally:
        await client.close()


@contextlib.asynccontextmanager
async def running(coroutine):
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


class Mirror:
    """What a feed has told its listener."""

    def __init__(self):
        self.objects = {}
        self.drops = []
        self.states = []

    def put(self, kind, item):
        self.objects[kind, item["metadata"]["name"]] = item

    def drop(self, kind, namespace, name):
        self.drops.append((kind, namespace, name))
        del self.objects[kind, name]

    def changed(self):
        self.states.append((self.feed.synced, self.feed.stale, self.feed.unreadable))

    def names(self, kind):
        return {name for each, name in self.objects if each == kind}


@contextlib.asynccontextmanager
async def mirrored(kubeconfig, *kinds, mirror=None, interval=0.1, synced=True, **timing):
    mirror = mirror or Mirror()
    async with connected(kubeconfig) as client:
        listener = (mirror.put, mirror.drop, mirror.changed)
        mirror.feed = Feed(client, kinds, *listener, interval, Timing(**QUICK | timing))
        async with running(mirror.feed.run()):
            await until(lambda: mirror.feed.synced or not synced)
            yield mirror

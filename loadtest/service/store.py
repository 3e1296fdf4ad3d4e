"""Filling a cluster through etcd, many times faster than through the API.

One object is created through the API server. Its stored bytes are then copied under other names,
UIDs and nodes of the same length. The API server lists and streams the copies like any others.
"""

import base64
import time
import uuid
from collections.abc import Iterable
from itertools import islice

import orjson
import urllib3

from extender.objects.kind import Json
from extender.sandbox.builders import namespace
from extender.sandbox.errors import RequestFailed
from extender.sandbox.plane import ControlPlane
from loadtest import objects

_BATCH = 128  # etcd's limit on the operations in a transaction
_JOB_SIZE = 30
_NAME, _JOB = "model-0000000", "job-model00"


class Store:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane

    def value(self, key: str) -> bytes:
        return base64.b64decode(self._call("range", {"key": _key(key)})["kvs"][0]["value"])

    def put(self, pairs: Iterable[tuple[str, bytes]]) -> None:
        self._apply(
            {"request_put": {"key": _key(key), "value": base64.b64encode(value).decode()}}
            for key, value in pairs
        )

    def delete(self, keys: Iterable[str]) -> None:
        self._apply({"request_delete_range": {"key": _key(key)}} for key in keys)

    def _apply(self, operations: Iterable[Json]) -> None:
        rest = iter(operations)
        while batch := list(islice(rest, _BATCH)):
            self._call("txn", {"success": batch})

    def _call(self, verb: str, body: Json) -> Json:
        url = f"{self.plane.etcd.url}/v3/kv/{verb}"
        response = urllib3.request("POST", url, body=orjson.dumps(body), timeout=120, retries=False)
        content = response.data
        if response.status != 200:
            raise RuntimeError(f"etcd refused {verb}: {content[:300]!r}")
        return orjson.loads(content)


class Copies:
    """Numbered running pods in a namespace of their own, spread evenly over the first nodes.

    Every 30 share a label, as the pods of one job do, and each has a label of its own.
    """

    def __init__(self, plane: ControlPlane, name: str, nodes: int, **options: object) -> None:
        self._store, self._nodes = Store(plane), nodes
        self._api = plane.api.within(name)
        self._api.create(namespace(name))
        model = objects.pod(_NAME, 0, node=objects.node_name(0), labels={"job": _JOB}, **options)
        created = self._api.create(model | {"status": objects.running_status()})
        self._uid = created["metadata"]["uid"].encode()
        self._folder = f"/registry/pods/{name}/"
        self._model = self._store.value(self._folder + _NAME)
        self._api.delete("Pod", _NAME)
        self.json_bytes = len(orjson.dumps(created))

    def create(self, numbers: range) -> None:
        self._store.put((self._folder + _name(i), self._copy(i)) for i in numbers)

    def delete(self, numbers: range) -> None:
        self._store.delete(self._folder + _name(i) for i in numbers)

    def wait_served(self, number: int, limit: float = 300.0) -> None:
        """Until the API server's cache has this pod, and so all that were written before it."""
        path = self._api.path("Pod", _name(number), resourceVersion="1")
        deadline = time.monotonic() + limit
        while True:
            try:
                self._api.request("GET", path)
                return
            except RequestFailed:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def _copy(self, number: int) -> bytes:
        return (
            self._model.replace(_NAME.encode(), _name(number).encode())
            .replace(_JOB.encode(), f"job-{number // _JOB_SIZE:07}".encode())
            .replace(self._uid, str(uuid.uuid4()).encode())
            .replace(
                objects.node_name(0).encode(), objects.node_name(number % self._nodes).encode()
            )
        )


def _name(number: int) -> str:
    return f"serve-{number:07}"


def _key(key: str) -> str:
    return base64.b64encode(key.encode()).decode()

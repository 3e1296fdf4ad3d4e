"""Timing `filter` calls on one connection, with a client that adds little of its own."""

import socket
import time
from typing import Self

import orjson

from extender.objects.kind import Json
from extender.sandbox.client import SyncClient
from loadtest import objects
from loadtest.service.rows import WrongResult

NAMES = 500  # the scheduler's sample of 5,000 nodes


def filter_body(api: SyncClient, pod: Json, nodes: int) -> Json:
    """Creates the pod, and returns what the scheduler would send for it."""
    names = [objects.node_name(i) for i in range(min(NAMES, nodes))]
    return {"Pod": api.create(pod), "Nodes": None, "NodeNames": names}


class Caller:
    """The first reply must pass `passing` nodes, and every later one must equal it."""

    def __init__(self, port: int, body: Json, passing: int) -> None:
        content = orjson.dumps(body)
        head = f"POST /filter HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n"
        self._request = head.encode() + content
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream = self._socket.makefile("rb")
        self._expected = self._exchange()
        if len(orjson.loads(self._expected).get("NodeNames", ())) != passing:
            raise WrongResult(f"filter did not pass {passing} nodes: {self._expected[:300]!r}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()
        self._socket.close()

    def call(self) -> float:
        """Milliseconds for one call."""
        began = time.perf_counter()
        reply = self._exchange()
        took = time.perf_counter() - began
        if reply != self._expected:
            raise WrongResult(f"filter changed its answer to {reply[:300]!r}")
        return 1000 * took

    def _exchange(self) -> bytes:
        self._socket.sendall(self._request)
        length = 0
        while line := self._stream.readline().strip():
            if line.startswith(b"content-length:"):
                length = int(line[15:])
        return self._stream.read(length)

"""A thread that lists one kind, then follows its changes."""

import contextlib
import http.client
import socket
import threading
from collections.abc import Callable
from typing import Self

import orjson

from extender.sandbox.client import SyncClient
from extender.sandbox.errors import RequestFailed
from extender.sandbox.process import connect
from extender.sandbox.shipped import Json


class Watch:
    """Calls `handle(type, object)` for what exists, then for each event.

    After a lost connection it resumes. Where it cannot, or `handle` failed on an API call, it
    lists again, so `handle` may see an object twice.
    """

    def __init__(self, api: SyncClient, kind: str, handle: Callable[[str, Json], None]) -> None:
        self._api = api
        self._kind = kind
        self._handle = handle
        self._version = ""
        self._known: dict[str, Json] = {}
        self._socket: socket.socket | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"watch {kind}", daemon=True)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> Self:
        self._list()
        self._thread.start()
        return self

    def stop(self) -> None:
        self._stopping.set()
        while self._thread.is_alive():
            if stream := self._socket:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(stream, socket.SHUT_RDWR)  # below TLS: ends the read
            self._thread.join(0.05)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                if not self._version:
                    self._list()
                self._follow()
            except RequestFailed:
                self._version = ""
            except (OSError, http.client.HTTPException, orjson.JSONDecodeError):
                pass  # the server is away, or cut an event short
            self._stopping.wait(0.1)

    def _list(self) -> None:
        listed = self._api.request("GET", self._api.path(self._kind))
        present = {item["metadata"]["uid"] for item in listed["items"]}
        for uid in self._known.keys() - present:
            self._see("DELETED", self._known[uid])
        for item in listed["items"]:
            self._see("ADDED", item)
        self._version = listed["metadata"]["resourceVersion"]

    def _follow(self) -> None:
        path = self._api.path(self._kind, watch="true", resourceVersion=self._version)
        with contextlib.closing(connect(self._api.url, self._api.tls, None)) as connection:
            connection.request("GET", path, headers=self._api.headers)
            self._socket = connection.sock
            response = connection.getresponse()
            if response.status != 200:
                raise RequestFailed(response.status, f"GET {path}: {response.status}")
            for line in response:
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise RequestFailed(event["object"]["code"], event["object"]["message"])
                if self._stopping.is_set():
                    return
                self._see(event["type"], event["object"])
                self._version = event["object"]["metadata"]["resourceVersion"]

    def _see(self, change: str, item: Json) -> None:
        self._handle(change, item)
        if change == "DELETED":
            self._known.pop(item["metadata"]["uid"], None)
        else:
            self._known[item["metadata"]["uid"]] = item

"""A thread that lists one kind, then follows its changes."""

import contextlib
import threading
from collections.abc import Callable
from typing import Self

import orjson
import urllib3

from extender.objects.kind import Json
from extender.sandbox.client import SyncClient
from extender.sandbox.errors import RequestFailed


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
        self._response: urllib3.BaseHTTPResponse | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"watch {kind}", daemon=True)

    def __enter__(self) -> Self:
        self._list()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        while self._thread.is_alive():
            if self._response:
                with contextlib.suppress(OSError, ValueError, RuntimeError):  # it had ended
                    self._response.shutdown()
            self._thread.join(0.05)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                if not self._version:
                    self._list()
                self._follow()
            except RequestFailed:
                self._version = ""
            except (urllib3.exceptions.HTTPError, orjson.JSONDecodeError):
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
        self._response = self._api.open("GET", path, {}, preload_content=False, timeout=None)
        with self._response as lines:
            for line in lines:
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

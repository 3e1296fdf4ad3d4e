"""The stand-in kubelet's side of Nodes: their heartbeats, and their death and return."""

import contextlib
import datetime
import threading
import time
from collections.abc import Callable
from typing import Self

import urllib3

from extender.objects.kind import Json
from extender.objects.names import SANDBOX_DEAD_ANNOTATION as DEAD
from extender.sandbox.client import STRATEGIC, SyncClient
from extender.sandbox.errors import RequestFailed
from extender.sandbox.watch import Watch

HEARTBEAT = 10.0  # seconds between a real kubelet's renewals
_SILENCE = ("NodeStatusUnknown", "NodeStatusNeverUpdated")  # the node controller's reasons


def kill_node(api: SyncClient, name: str) -> None:
    """Silences the node's kubelet. It is for the node controller to notice."""
    api.patch("Node", name, {"metadata": {"annotations": {DEAD: "true"}}})


def revive_node(api: SyncClient, name: str) -> None:
    api.patch("Node", name, {"metadata": {"annotations": {DEAD: None}}})


class Heartbeats(Watch):
    """Renews the Lease of each living node once in `interval`, which may be changed at any time."""

    def __init__(self, api: SyncClient, interval: float, revived: Callable[[str], None]) -> None:
        super().__init__(api, "Node", self._sync)
        self.interval = interval
        self.dead: set[str] = set()  # one that is deleted while dead stays so
        self._revived = revived
        self._leases = api.within("kube-node-lease")

    def __enter__(self) -> Self:
        super().__enter__()
        threading.Thread(target=self._beat, name="heartbeats", daemon=True).start()
        return self

    def _sync(self, change: str, node: Json) -> None:
        name = node["metadata"]["name"]
        if DEAD in node["metadata"].get("annotations", {}):
            self.dead.add(name)
        elif change != "DELETED":
            if name in self.dead:
                self.dead.remove(name)
                self._revived(name)
            self._report(node)

    def _report(self, node: Json) -> None:
        """Answers the node controller, if it has given the node up. Other conditions stay."""
        conditions = [
            {
                "type": each["type"],
                "status": str(each["type"] == "Ready"),
                "reason": "KubeletReady" if each["type"] == "Ready" else None,
                "message": None,
                "lastHeartbeatTime": timestamp(),
                "lastTransitionTime": timestamp(),
            }
            for each in node["status"].get("conditions", ())
            if each.get("reason") in _SILENCE
        ]
        if conditions:
            patch = {"status": {"conditions": conditions}}
            self._api.patch("Node", node["metadata"]["name"], patch, "status", STRATEGIC)

    def _beat(self) -> None:
        """Spreads the renewals evenly, so that thousands of nodes make no burst."""
        last = time.monotonic()
        owed = 0.0
        turns: list[str] = []
        while not self._stopping.wait(0.1):
            now, count = time.monotonic(), len(self._known)
            owed, last = min(count, owed + count * (now - last) / self.interval), now
            while owed >= 1 and not self._stopping.is_set():
                owed -= 1
                turns = turns or list(reversed(self._known.copy()))
                node = self._known.get(turns.pop()) if turns else None
                if node and node["metadata"]["name"] not in self.dead:
                    with contextlib.suppress(RequestFailed, urllib3.exceptions.HTTPError):
                        self._renew(node["metadata"])

    def _renew(self, node: Json) -> None:
        now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": node["name"], "leaseDurationSeconds": 40, "renewTime": now}
        try:
            self._leases.patch("Lease", node["name"], {"spec": spec})
        except RequestFailed as error:
            if error.status != 404:
                raise
            owner = {"apiVersion": "v1", "kind": "Node", "name": node["name"], "uid": node["uid"]}
            metadata = {"name": node["name"], "ownerReferences": [owner]}
            lease = {"metadata": metadata, "spec": spec}
            self._leases.request("POST", self._leases.path("Lease"), lease)


def timestamp() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

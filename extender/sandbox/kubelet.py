"""A stand-in for every node's kubelet. It runs nothing, and admits every pod."""

import contextlib
import math
import threading
import time
from typing import Self

import urllib3

from extender.objects.kind import Json
from extender.objects.names import SANDBOX_RUNTIME_ANNOTATION as RUNTIME
from extender.sandbox.client import STRATEGIC, SyncClient
from extender.sandbox.errors import RequestFailed
from extender.sandbox.history import condition
from extender.sandbox.nodes import HEARTBEAT, Heartbeats, timestamp
from extender.sandbox.watch import Watch
from extender.translate.duration import parse_duration
from extender.translate.errors import show


class Kubelet(Watch):
    """Keeps every node alive, and takes the bound pods in `api`'s namespace through their phases.

    A pod runs until it is deleted, and then fails; or for its declared runtime, and then succeeds.
    On a dead node nothing starts, finishes or goes until the node is back.
    """

    def __init__(self, api: SyncClient, heartbeat: float = HEARTBEAT) -> None:
        super().__init__(api, "Pod", self._sync)
        self.nodes = Heartbeats(api, heartbeat, self._catch_up)
        self._began: dict[str, float] = {}  # by UID, for pods with a runtime

    def __enter__(self) -> Self:
        self.nodes.__enter__()
        super().__enter__()
        threading.Thread(target=self._finish_pods, name="runtimes", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.nodes.__exit__()

    def _catch_up(self, node: str) -> None:
        for pod in self._api.items("Pod", fieldSelector=f"spec.nodeName={node}"):
            self._sync("MODIFIED", pod)

    def _sync(self, change: str, pod: Json) -> None:
        metadata, phase = pod["metadata"], pod["status"]["phase"]
        if change == "DELETED":
            self._began.pop(metadata["uid"], None)
        if change == "DELETED" or not self._reaches(pod):
            return
        runtime = metadata.get("annotations", {}).get(RUNTIME)
        try:
            if "deletionTimestamp" in metadata:
                if phase in ("Pending", "Running"):  # the Job controller waits for a terminal one
                    self._enter(pod, "Failed")
                api = self._api.within(metadata["namespace"])
                api.delete("Pod", metadata["name"], uid=metadata["uid"])
            elif phase == "Pending":
                self._enter(pod, "Running", startTime=timestamp())
            elif phase != "Running":
                self._began.pop(metadata["uid"], None)
            elif condition(pod, "Ready").get("status") == "False":  # its node was given up
                self._enter(pod, "Running")
            elif runtime is not None and parse_duration(runtime) is None:
                problem = f"{RUNTIME} must be like 90s or 1h30m, not {show(runtime)}"
                self._enter(pod, "Failed", reason="BadRuntime", message=problem)
            elif runtime is not None:
                self._began.setdefault(metadata["uid"], time.monotonic())
        except RequestFailed as error:
            if error.status not in (404, 409):  # else the pod changed, and another event follows
                raise

    def _reaches(self, pod: Json) -> bool:
        node = pod["spec"].get("nodeName")
        return bool(node) and node not in self.nodes.dead

    def _finish_pods(self) -> None:
        while not self._stopping.wait(0.05):
            for uid, began in self._began.copy().items():
                pod = self._known.get(uid)
                if pod and self._reaches(pod) and time.monotonic() >= began + _runtime(pod):
                    # It is tried again until the watch shows the pod's end.
                    with contextlib.suppress(RequestFailed, urllib3.exceptions.HTTPError):
                        self._enter(pod, "Succeeded")

    def _enter(self, pod: Json, phase: str, **status: str) -> None:
        """Only if the pod is still as it was seen."""
        metadata = pod["metadata"]
        ready = {"type": "Ready", "status": str(phase == "Running")}
        ready["lastTransitionTime"] = timestamp()
        patch = {
            "metadata": {"resourceVersion": metadata["resourceVersion"]},
            "status": {"phase": phase, "conditions": [ready], **status},
        }
        api = self._api.within(metadata["namespace"])
        api.patch("Pod", metadata["name"], patch, "status", STRATEGIC)


def _runtime(pod: Json) -> float:
    """For ever, unless it runs undisturbed and says otherwise."""
    if pod["status"]["phase"] != "Running" or "deletionTimestamp" in pod["metadata"]:
        return math.inf
    seconds = parse_duration(pod["metadata"].get("annotations", {}).get(RUNTIME, ""))
    return math.inf if seconds is None else seconds

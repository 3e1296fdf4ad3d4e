"""A stand-in for every node's kubelet. It runs nothing, and admits every pod."""

import contextlib
import datetime
import threading
import time
from typing import Self

import urllib3

from extender.objects.kind import Json
from extender.objects.names import SANDBOX_RUNTIME_ANNOTATION as RUNTIME
from extender.sandbox.client import STRATEGIC, SyncClient
from extender.sandbox.errors import RequestFailed
from extender.sandbox.watch import Watch
from extender.translate.duration import parse_duration
from extender.translate.errors import show


class Kubelet(Watch):
    """Takes the bound pods in the namespace of `api` through their phases.

    A pod runs until it is deleted, and then fails; or for its declared runtime, and then succeeds.
    """

    def __init__(self, api: SyncClient) -> None:
        super().__init__(api, "Pod", self._sync)
        self._timed: dict[
            str, tuple[float, Json]
        ] = {}  # by UID: since when each has run, and the pod

    def __enter__(self) -> Self:
        super().__enter__()
        threading.Thread(target=self._finish_pods, name="runtimes", daemon=True).start()
        return self

    def _sync(self, change: str, pod: Json) -> None:
        metadata, phase = pod["metadata"], pod["status"]["phase"]
        began, _ = self._timed.pop(metadata["uid"], (time.monotonic(), None))
        if change == "DELETED" or not pod["spec"].get("nodeName"):
            return
        runtime = metadata.get("annotations", {}).get(RUNTIME)
        try:
            if "deletionTimestamp" in metadata:
                if phase in ("Pending", "Running"):  # the Job controller waits for a terminal one
                    self._enter(pod, "Failed")
                api = self._api.within(metadata["namespace"])
                api.delete("Pod", metadata["name"], uid=metadata["uid"])
            elif phase == "Pending":
                self._enter(pod, "Running", startTime=_now())
            elif phase == "Running" and runtime is not None:
                if parse_duration(runtime) is None:
                    problem = f"{RUNTIME} must be like 90s or 1h30m, not {show(runtime)}"
                    self._enter(pod, "Failed", reason="BadRuntime", message=problem)
                else:
                    self._timed[metadata["uid"]] = began, pod
        except RequestFailed as error:
            if error.status not in (404, 409):  # else the pod changed, and another event follows
                raise

    def _finish_pods(self) -> None:
        while not self._stopping.wait(0.05):
            for began, pod in list(self._timed.values()):
                runtime = parse_duration(pod["metadata"]["annotations"][RUNTIME]) or 0
                if time.monotonic() >= began + runtime:
                    # It is tried again until the watch shows the pod's end.
                    with contextlib.suppress(RequestFailed, urllib3.exceptions.HTTPError):
                        self._enter(pod, "Succeeded")

    def _enter(self, pod: Json, phase: str, **status: str) -> None:
        """Only if the pod is still as it was seen."""
        metadata = pod["metadata"]
        ready = {"type": "Ready", "status": str(phase == "Running"), "lastTransitionTime": _now()}
        patch = {
            "metadata": {"resourceVersion": metadata["resourceVersion"]},
            "status": {"phase": phase, "conditions": [ready], **status},
        }
        api = self._api.within(metadata["namespace"])
        api.patch("Pod", metadata["name"], patch, "status", STRATEGIC)


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

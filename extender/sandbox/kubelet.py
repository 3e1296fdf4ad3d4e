"""A stand-in for every node's kubelet. It runs nothing, and admits every pod."""

import datetime

from extender.objects.kind import Json
from extender.sandbox.client import STRATEGIC, SyncClient
from extender.sandbox.errors import RequestFailed
from extender.sandbox.watch import Watch


class Kubelet(Watch):
    """Marks bound pods Running and finishes deletions, in the namespace of `api`."""

    def __init__(self, api: SyncClient) -> None:
        super().__init__(api, "Pod", self._sync)

    def _sync(self, change: str, pod: Json) -> None:
        if change == "DELETED" or not pod["spec"].get("nodeName"):
            return
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        api = self._api.within(pod["metadata"]["namespace"])
        try:
            if "deletionTimestamp" in pod["metadata"]:
                api.delete("Pod", name, uid=uid)
            elif pod["status"]["phase"] == "Pending":
                api.patch("Pod", name, _started(pod), "status", STRATEGIC)
        except RequestFailed as error:
            if error.status not in (404, 409):  # else the pod changed, and another event follows
                raise


def _started(pod: Json) -> Json:
    now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": now}
    return {
        "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]},
        "status": {"phase": "Running", "startTime": now, "conditions": [ready]},
    }

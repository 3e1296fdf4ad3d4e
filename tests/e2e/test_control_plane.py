"""The sandbox's own pieces, where other tests do not already depend on them."""

import pytest

from extender.sandbox.builders import node, pod
from extender.sandbox.client import SyncClient
from extender.sandbox.components import ControllerManager, KubeScheduler
from extender.sandbox.errors import RequestFailed
from extender.sandbox.kubelet import Kubelet
from tests.e2e.harness.kubelet import HoldingKubelet
from tests.e2e.harness.rights import service_account_token
from tests.e2e.harness.waiting import eventually


def test_a_service_account_has_only_the_rights_that_it_was_given(api, control_plane):
    api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "nobody"}})
    token = service_account_token(control_plane, api.namespace, "nobody")
    with pytest.raises(RequestFailed, match=f"403 .*system:serviceaccount:{api.namespace}:nobody"):
        SyncClient(api.url, token, api.tls).items("Pod")


def test_the_stock_scheduler_and_the_kubelet_run_a_jobs_pods(api, control_plane):
    ControllerManager(control_plane, ["job"]).start()
    KubeScheduler(control_plane, None).start()
    template = {"spec": pod("any", restartPolicy="Never")["spec"]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}}
    with Kubelet(api):
        api.create(node("a"))
        api.create(job | {"spec": {"parallelism": 2, "template": template}})
        assert eventually(lambda: api.get("Job", "job")["status"].get("ready") == 2)


def test_a_held_pod_stays_terminating_until_it_is_released(api):
    with HoldingKubelet(api) as kubelet:
        kubelet.hold("slow")
        for name in ("slow", "quick"):
            api.create(pod(name, node="a"))
            api.delete("Pod", name, grace=None)
        eventually(lambda: [each["metadata"]["name"] for each in api.items("Pod")] == ["slow"])

        kubelet.release("slow")
        assert api.items("Pod") == []

"""The sandbox's own pieces, where other tests do not already depend on them."""

import pytest

from extender.sandbox.builders import node, pod
from extender.sandbox.client import SyncClient
from extender.sandbox.components import ControllerManager, KubeScheduler
from extender.sandbox.errors import RequestFailed
from extender.sandbox.history import History, condition
from extender.sandbox.kubelet import Kubelet
from tests.e2e.harness.cluster import UNREACHABLE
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


def job(name, annotations, **spec):
    template = {
        "metadata": {"annotations": annotations},
        "spec": pod("any", restartPolicy="Never", node="a")["spec"],
    }
    spec |= {"parallelism": 2, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def test_a_job_finishes_after_its_runtime_and_a_deleted_pod_of_one_goes(api, control_plane):
    ControllerManager(control_plane, ["job"]).start()
    with Kubelet(api), History(api) as history:
        api.create(job("long", {"gangsat.io/sandbox-runtime": "1h"}, podReplacementPolicy="Failed"))
        api.create(job("short", {"gangsat.io/sandbox-runtime": "0.2s"}, completions=4))
        eventually(lambda: condition(api.get("Job", "short"), "Complete"), "the Job to finish")
        eventually(lambda: api.get("Job", "long")["status"].get("ready") == 2)

        first = api.items("Pod", labelSelector="job-name=long")[0]["metadata"]["name"]
        api.delete("Pod", first, grace=None)

        def last_word():
            gone = (each for change, each in list(history.changes) if change == "DELETED")
            return [(each["metadata"]["name"], each["status"]["phase"]) for each in gone]

        assert eventually(last_word, "the pod to go") == [(first, "Failed")]
    assert api.get("Job", "short")["status"]["succeeded"] == 4


@pytest.mark.parametrize("runtime", ["90", "-1s", "", "1 h"])
def test_a_runtime_that_is_no_duration_fails_the_pod_and_says_why(api, runtime):
    with Kubelet(api):
        api.create(pod("odd", node="a", annotations={"gangsat.io/sandbox-runtime": runtime}))
        message = eventually(lambda: api.get("Pod", "odd")["status"].get("message"))

    assert message == f"gangsat.io/sandbox-runtime must be like 90s or 1h30m, not {runtime!r}"
    assert api.get("Pod", "odd")["status"]["phase"] == "Failed"


def test_a_dead_node_is_given_up_and_finishes_nothing_until_it_is_back(cluster):
    impatient = [{"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute"}]
    impatient[0]["tolerationSeconds"] = 0
    cluster.create(node("a"), node("b"), pod("patient", node="a"))
    cluster.create(pod("evicted", node="a", tolerations=impatient))
    cluster.start_controllers(node_grace=3)

    def states():
        return {
            name: (each["status"]["phase"], condition(each, "Ready").get("status"))
            for name, each in cluster.pods().items()
        }

    def taints():
        return [each["spec"].get("taints") for each in cluster.api.items("Node")]

    cluster.kill_node("a")
    cluster.create(pod("late", node="a"))
    cluster.wait_unreachable("a")
    assert cluster.wait_victims(1) == ["evicted"]
    stuck = dict.fromkeys(("patient", "evicted"), ("Running", "False"))
    eventually(lambda: states() == stuck | {"late": ("Pending", None)}, "pods to be unready")
    assert taints()[1] is None

    cluster.revive_node("a")
    eventually(lambda: states() == dict.fromkeys(("patient", "late"), ("Running", "True")))
    eventually(lambda: taints() == [None, None], "the taints to go")


def test_a_resource_quota_is_counted(cluster):
    spec = {"hard": {"requests.nvidia.com/gpu": "3"}}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": spec}
    cluster.create(quota, pod("first", 2))
    cluster.start_controllers()

    eventually(lambda: cluster.api.get("ResourceQuota", "q")["status"].get("used"))

    with pytest.raises(RequestFailed, match="exceeded quota"):
        cluster.create(pod("second", 2))

"""Devices behind feature gates, on control planes of their own."""

import contextlib

from extender.sandbox import builders
from extender.sandbox.components import ControllerManager, Extender, KubeScheduler
from extender.sandbox.history import condition
from extender.sandbox.kubelet import Kubelet
from extender.sandbox.plane import ControlPlane
from tests.e2e.harness.waiting import eventually
from tests.extender.devices.builders import (
    GPU,
    cut,
    device_class,
    each,
    gang,
    mig,
    named,
    pod,
    taint_rule,
)


@contextlib.contextmanager
def cluster_with(binaries, version, gates, scheduler_gates):
    flags = [f"--feature-gates={gates}"]
    api_flags = [*flags, f"--runtime-config=resource.k8s.io/{version}=true"]
    with ControlPlane(binaries, flags=api_flags) as plane, Kubelet(plane.api):
        ControllerManager(plane, ["resourceclaim-controller"], flags).start(wait=False)
        gangsat = Extender(plane).start(wait=False)
        KubeScheduler(plane, gangsat.url, flags=flags if scheduler_gates else []).start(wait=False)
        gangsat.wait_ready()
        yield plane.api


def node_of(api, name):
    return eventually(lambda: api.get("Pod", name)["spec"].get("nodeName"), f"{name} to be bound")


def test_small_partitions_make_way_for_a_whole_gpu_that_no_rule_taints(find_release):
    gates = "DRAPartitionableDevices=true,DRADeviceTaints=true"
    with cluster_with(find_release("1.34"), "v1alpha3", gates, scheduler_gates=True) as api:
        rule = taint_rule({"pool": "b"})
        for item in [device_class(GPU), cut("quarter"), cut("whole"), rule, *mig("a")]:
            api.create(item)
        for name in ("first", "second"):
            api.create(pod(name, each("quarter"), priority="low"))
            assert node_of(api, name) == "a"
        for item in [*mig("b"), *gang("job", 1, each("whole"), priority="high")]:
            api.create(item)
        assert node_of(api, "job-0") == "a"
        assert [each["metadata"]["name"] for each in api.items("Pod")] == ["job-0"]


def test_no_pod_is_bound_without_its_devices_by_a_scheduler_that_lacks_the_gate(find_release):
    gates = "DynamicResourceAllocation=true"
    with cluster_with(find_release("1.33.4"), "v1beta1", gates, scheduler_gates=False) as api:
        request = {"name": "gpu", "deviceClassName": GPU}
        claim = {"apiVersion": "resource.k8s.io/v1beta1", "kind": "ResourceClaim"}
        claim |= {"metadata": {"name": "gpu"}, "spec": {"devices": {"requests": [request]}}}
        members = builders.gang("job", 2, 0)
        members[1]["spec"]["resourceClaims"] = [named("gpu")]
        for item in [builders.node("a"), claim, pod("lone", named("gpu")), *members]:
            api.create(item)
        for name in ("lone", "job-0"):
            eventually(
                lambda n=name: (
                    "claim gpu is not allocated"
                    in condition(api.get("Pod", n), "PodScheduled").get("message", "")
                )
            )
        assert not any(each["spec"].get("nodeName") for each in api.items("Pod"))

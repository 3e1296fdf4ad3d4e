"""Gangs that claim devices, behind the real scheduler and the real claim controller."""

import json

import pytest

from extender.devices.verdicts import Verdict
from extender.sandbox.components import ControllerManager
from extender.sandbox.history import condition
from extender.sandbox.shipped import read_manifests, shipped
from tests.e2e.harness import stack
from tests.e2e.harness.commands import GANGSAT, kubectl, run
from tests.e2e.harness.releases import needs
from tests.e2e.harness.waiting import eventually
from tests.extender.devices.builders import (
    GPU,
    LINK,
    SAME_NUMA,
    ask,
    builders,
    claim,
    device_class,
    devices,
    each,
    gang,
    machine,
    named,
    pod,
    rack_pool,
    template,
)  # fmt: skip
from tests.extender.devices.expressions import DEVICE, EXPRESSIONS

EXAMPLE = shipped("examples") / "devices.yaml"
EXAMPLE_NODES = {"tune": ["x1", "x2"], "train": ["y1", "y2"]}
CLAIM = "resource.k8s.io/v1/ResourceClaim"
stack.WIPED += [CLAIM, "resource.k8s.io/v1/ResourceSlice", "resource.k8s.io/v1/DeviceClass"]


@pytest.fixture
def dra(cluster):
    needs(cluster.plane, 34, "resource.k8s.io/v1")
    cluster.create(device_class(GPU), device_class(LINK))
    return cluster


def start_claim_controller(cluster):
    """It makes claims from templates, and releases those whose pods are gone."""
    ControllerManager(cluster.plane, ["resourceclaim-controller"]).start()


def allocated_devices(cluster):
    return sorted(
        (result["pool"], result["device"])
        for item in cluster.api.items(CLAIM)
        if (allocation := item["status"].get("allocation"))
        for result in allocation["devices"]["results"]
    )


def test_the_example_is_planned_without_a_cluster():
    plans = json.loads(run([*GANGSAT, "plan", "-f", EXAMPLE, "-o", "json"]))["plans"]
    found = {plan["group"].split("/")[1]: sorted(plan["placements"].values()) for plan in plans}
    assert found == EXAMPLE_NODES


def test_the_example_binds_with_per_pod_claims_and_a_rack_wide_one(dra):
    start_claim_controller(dra)

    kubectl(dra.plane, "apply", "-n", dra.namespace, "-f", EXAMPLE)

    placed = dra.wait_bound(read_manifests(EXAMPLE))
    found = {name: sorted(placed[f"{name}-{i}"] for i in range(2)) for name in EXAMPLE_NODES}
    assert found == EXAMPLE_NODES
    assert len(set(allocated_devices(dra))) == 9
    assert len(dra.api.get(CLAIM, "train-link")["status"]["reservedFor"]) == 2


def test_a_gang_waits_whole_until_a_rack_has_a_device_and_room_for_all_its_sharers(dra):
    dra.create(builders.nodes(3, 0, per_rack=2, cpu=2), rack_pool("rack-1"))
    dra.create(claim("link", ask(1, of=LINK)), job := gang("job", 3, named("link"), cpu=1))
    dra.wait_group("job", "Unschedulable")
    dra.assert_pending(job)
    assert allocated_devices(dra) == []

    dra.create(rack_pool("rack-0"))

    assert set(dra.wait_bound(job).values()) == {"node-0", "node-1"}
    assert allocated_devices(dra) == [("rack-0", "d0")]


def test_victims_free_their_claims_for_the_gang_and_for_nobody_else(dra):
    start_claim_controller(dra)
    dra.create(machine("a", devices(2, numa=0) + devices(2, numa=1)))
    dra.create(template("pair", ask(2), constraints=[SAME_NUMA]), template("one", ask(1)))
    for name, wanted in [("wide", "pair"), ("narrow-0", "one"), ("narrow-1", "one")]:
        dra.wait_bound(dra.create(pod(name, each(wanted), priority="low")))
    dra.delete("narrow-1")
    eventually(lambda: len(allocated_devices(dra)) == 3, "the claim to be released")
    dra.kubelet.hold("wide")

    dra.create(job := gang("job", 3, each("one"), priority="high"))
    assert dra.wait_victims(1) == ["wide"]
    dra.create(late := pod("late", each("one"), priority="low"))

    dra.wait_scheduler_message("late", "held for")
    dra.kubelet.release("wide")

    dra.wait_bound(job)
    dra.assert_pending(late)
    assert set(dra.victims()) <= {"wide", "narrow-1"}
    assert len(set(allocated_devices(dra))) == 4


def test_the_scheduler_reads_each_selector_as_gangsat_does(dra):
    dra.create(machine("a", [DEVICE] * len(EXPRESSIONS)))
    for index, expression in enumerate(EXPRESSIONS):
        dra.create(claim(f"c{index}", ask(1, expression)), pod(f"p{index}", named(f"c{index}")))
    reasons = {None: Verdict.YES, "Unschedulable": Verdict.NO, "SchedulerError": Verdict.FAILS}

    def verdicts():
        pods = dra.pods()
        found = [condition(pods[f"p{index}"], "PodScheduled") for index in range(len(EXPRESSIONS))]
        return all(found) and [reasons[each.get("reason")] for each in found]

    assert dict(zip(EXPRESSIONS, eventually(verdicts, "every verdict"), strict=True)) == EXPRESSIONS

"""Held devices, as `filter` and a waiting plan see them."""

import pytest

from extender.devices.held import awaits_devices, holds_on_devices
from extender.objects.policy import Policy
from extender.planning.teams.rights import rights_at
from extender.simulation.planner import plan_all
from tests.extender.devices.builders import (
    BIG,
    LINK,
    NIC,
    ask,
    builders,
    claim,
    cluster,
    devices,
    each,
    gang,
    holder,
    machine,
    named,
    pod,
    pool,
    rack_pool,
    template,
)  # fmt: skip


def holding(*objects):
    state = cluster(*objects)
    [result] = plan_all(state, Policy())
    assert result.decision.assignments
    [hold] = state.holds
    return state, hold


def closed_to(state, nodes, priority=0):
    return sorted(
        holds_on_devices(state, state.pods["lone"], nodes, rights_at(priority, 0, 0).precedence)
    )


@pytest.mark.parametrize(
    ("wanted", "priority", "closed"),
    [
        pytest.param(ask(1, BIG), 0, [], id="enough is left"),
        pytest.param(ask(2, BIG), 0, ["a"], id="too little is left"),
        pytest.param(ask(1), 0, ["a"], id="it might be given a held device"),
        pytest.param(ask(1, of=NIC), 0, [], id="another kind of device"),
        pytest.param(ask(2, BIG), 1, [], id="a higher priority"),
    ],
)
def test_a_lone_pod_leaves_held_devices_alone(wanted, priority, closed):
    state, _ = holding(
        [machine("a", devices(3) + devices(1, "small")), pool("a", devices(1), NIC)],
        [machine("b", devices(1)), template("t", ask(2, BIG)), gang("g", 1, each("t"))],
        [template("own", wanted), pod("lone", each("own"))],
    )
    assert closed_to(state, ["a", "b", "unknown"], priority) == closed


@pytest.mark.parametrize(("name", "closed"), [("own", ["node-0", "node-1"]), ("c", [])])
def test_a_held_rack_wide_device_closes_its_rack_to_other_claims(name, closed):
    state, _ = holding(
        [builders.nodes(3, 0, per_rack=2), rack_pool("rack-0")],
        [claim(each, ask(1, of=LINK)) for each in ("c", "own")],
        [gang("g", 1, named("c")), pod("lone", named(name))],
    )
    assert closed_to(state, ["node-0", "node-1", "node-2"]) == closed


@pytest.mark.parametrize(("count", "waits"), [(1, False), (2, True)])
def test_a_hold_waits_only_for_a_leaving_pod_whose_devices_it_needs(count, waits):
    leaving, its_claim = holder("leaving", "a", [0])
    leaving["metadata"]["deletionTimestamp"] = "2026-01-02T00:00:00Z"
    wanted = [template("t", ask(count)), gang("g", 1, each("t"))]
    state, hold = holding(machine("a", devices(2)), leaving, its_claim, wanted)
    assert awaits_devices(state, hold) is waits
    state.put_pod(("default", "leaving"), None)
    assert not awaits_devices(state, hold)

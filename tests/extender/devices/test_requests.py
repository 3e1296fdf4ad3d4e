"""Claims on the devices of single nodes."""

import pytest

from solver.plan import Outcome
from tests.extender.devices.builders import (
    BIG,
    GPU,
    NIC,
    SAME_NUMA,
    SMALL,
    allocated,
    ask,
    builders,
    claim,
    device,
    device_class,
    devices,
    each,
    gang,
    holder,
    machine,
    named,
    nodes_of,
    on_node,
    plan,
    plans,
    pod,
    pool,
    template,
)  # fmt: skip

MIXED = devices(2, "big") + devices(4, "small")
TWO_NUMA = devices(3, numa=0) + devices(3, numa=1)
TAINT = {"key": "broken", "effect": "NoSchedule"}


def case(name, items, asks, fit, taken=(), **options):
    return pytest.param(items, template("t", *asks, **options), taken, fit, id=name)


@pytest.mark.parametrize(
    ("items", "wanted", "taken", "fit"),
    [
        case("a count divides the node's devices", MIXED, [ask(2)], 3),
        case("allocated devices are not free", MIXED, [ask(2)], 1, taken=[0, 1, 2]),
        case("a selector narrows the class", MIXED, [ask(1, BIG)], 2),
        case("two requests never share a device", MIXED, [ask(1, BIG), ask(3)], 1),
        case("All takes every match", MIXED, [ask("all", SMALL)], 1),
        case("All fails if one match is taken", MIXED, [ask("all", SMALL)], 0, taken=[5]),
        case("All ignores what it does not match", MIXED, [ask("all", SMALL)], 1, taken=[0]),
        case("All needs at least one device", devices(2), [ask("all", SMALL)], 0),
        case("alternatives add up", MIXED, [[ask(1, BIG), ask(2, SMALL)]], 4),
        case("a fallback serves alone", MIXED, [[ask(1, BIG), ask(2, SMALL)]], 2, taken=[0, 1]),
        case("a wider fallback counts once", MIXED, [[ask(1, BIG), ask(1)]], 6),
        case("the first alternative is taken while it fits", MIXED, [[ask(4), ask(2)]], 2),
        case("matchAttribute wastes remainders", TWO_NUMA, [ask(2)], 2, constraints=[SAME_NUMA]),
        case("no value has enough", TWO_NUMA, [ask(4)], 0, constraints=[SAME_NUMA]),
        case(
            "free devices differ in the attribute",
            TWO_NUMA, [ask(2)], 0, taken=[0, 1, 3, 4], constraints=[SAME_NUMA],
        ),
        case("a device lacks the attribute", [{}, device()], [ask(1)], 1, constraints=[SAME_NUMA]),
        case(
            "a constraint covers only the requests that it names",
            TWO_NUMA, [ask(3), ask(3)], 1, constraints=[SAME_NUMA | {"requests": ["r0"]}],
        ),
        case("a taint keeps a claim away", [device(taints=[TAINT]), device()], [ask(1)], 1),
        case(
            "a toleration lets it in",
            [device(taints=[TAINT]), device()],
            [ask(1, tolerations=[{"key": "broken", "operator": "Exists"}])],
            2,
        ),
        case("admin access takes nothing", MIXED, [ask(6, adminAccess=True)], 8, taken=[0]),
        case("admin access needs the devices", MIXED, [ask(7, adminAccess=True)], 0),
    ],
)  # fmt: skip
def test_how_many_pods_fit_one_node(items, wanted, taken, fit):
    others = [allocated("other", "a", taken)] if taken else []
    decision = plan(machine("a", items), others, wanted, gang("g", 8, each("t"), minimum=1))
    assert len(decision.assignments) == fit


def test_a_gang_spreads_over_the_nodes_that_have_devices():
    cluster = [machine("a", devices(4)), machine("b", devices(2)), builders.node("c", 0)]
    wanted = template("t", ask(2))
    assert nodes_of(plan(cluster, wanted, gang("g", 3, each("t")))) == ["a", "a", "b"]
    decision = plan(cluster, wanted, gang("g", 4, each("t")))
    assert (decision.outcome, decision.proven) == (Outcome.UNSCHEDULABLE, True)
    assert GPU in decision.message


def test_all_takes_a_different_number_on_each_node():
    cluster = [machine("a", devices(4)), machine("b", devices(2))]
    decision = plan(cluster, template("t", ask("all")), gang("g", 3, each("t"), minimum=1))
    assert nodes_of(decision) == ["a", "b"]


@pytest.mark.parametrize(("nic_numa", "fit"), [(0, 1), (7, 0)])
def test_a_constraint_pairs_devices_of_two_drivers(nic_numa, fit):
    cluster = [machine("a", TWO_NUMA), pool("a", devices(1, numa=nic_numa), NIC)]
    wanted = template("t", ask(1), ask(1, of=NIC), constraints=[SAME_NUMA])
    assert len(plan(cluster, wanted, gang("g", 2, each("t"), minimum=1)).assignments) == fit


@pytest.mark.parametrize(("anys", "placed"), [(4, 6), (5, 0)])
def test_overlapping_selectors_share_the_devices(anys, placed):
    pods = [pod(f"big-{i}", each("big"), group="g") for i in range(2)]
    pods += [pod(f"any-{i}", each("any"), group="g") for i in range(anys)]
    wanted = [template("big", ask(1, BIG)), template("any", ask(1))]
    decision = plan(machine("a", MIXED), wanted, builders.pod_group("g", len(pods)), pods)
    assert len(decision.assignments) == placed


def test_two_gangs_never_get_the_same_devices():
    cluster = [machine("a", devices(4)), machine("b", devices(4)), template("t", ask(4))]
    first, second, third = plans(cluster, *(gang(name, 1, each("t")) for name in "xyz"))
    assert sorted(nodes_of(first) + nodes_of(second)) == ["a", "b"]
    assert third.outcome is Outcome.UNSCHEDULABLE


def test_a_later_gang_gets_what_an_earlier_one_can_do_without():
    wanted = [template("big", ask(2, BIG)), template("any", ask(4))]
    gangs = [gang("x", 1, each("any")), gang("y", 1, each("big")), gang("z", 1, each("big"))]
    assert [len(d.assignments) for d in plans(machine("a", MIXED), wanted, gangs)] == [1, 1, 0]


def test_a_nominated_pod_keeps_its_devices():
    nominee = pod("n", each("t"), priority="high") | {"status": {"nominatedNodeName": "a"}}
    cluster = [machine("a", devices(2)), template("t", ask(1)), nominee]
    assert len(plan(cluster, gang("g", 2, each("t"), minimum=1)).assignments) == 1


def test_a_bound_pod_counts_before_its_claim_shows_an_allocation():
    cluster = [machine("a", devices(2)), claim("c", ask(1)), pod("p", named("c"), node="a")]
    decision = plan(cluster, template("t", ask(1)), gang("g", 2, each("t"), minimum=1))
    assert len(decision.assignments) == 1


def test_a_member_with_an_allocated_claim_is_confined_and_counted_once():
    cluster = [
        machine("a", devices(8)),
        machine("b", devices(1)),
        allocated("c", "b", [0], ["g-0"]),
    ]
    assert nodes_of(plan(cluster, gang("g", 1, named("c")))) == ["b"]


def test_a_held_pod_whose_claim_is_allocated_is_counted_once():
    cluster = [machine("a", devices(2)), allocated("c", "a", [0], ["x-0"]), template("t", ask(1))]
    _, second = plans(cluster, gang("x", 1, named("c")), gang("y", 2, each("t"), minimum=1))
    assert len(second.assignments) == 1


def test_only_the_newest_generation_of_a_pool_counts():
    old, new = pool("a", devices(8), suffix="-old"), pool("a", devices(1), generation=2)
    wanted = [template("t", ask(1)), gang("g", 8, each("t"), minimum=1)]
    assert len(plan(builders.node("a", 0), old, new, wanted).assignments) == 1


def test_a_pool_with_a_missing_slice_is_left_out_and_named():
    cluster = [builders.node("a", 0), pool("a", devices(2), slices=2)]
    wanted = [template("t", ask(4)), gang("g", 1, each("t"))]
    decision = plan(cluster, wanted)
    assert (decision.outcome, decision.proven) == (Outcome.UNSCHEDULABLE, False)
    assert f"1 device pool, such as '{GPU}/a'" in decision.message
    assert plan(cluster, pool("a", devices(2), slices=2, suffix="-2"), wanted).assignments


def test_each_device_may_name_its_own_node():
    items = [device(nodeName="a"), device(nodeSelector=on_node("b")), device(nodeName="b")]
    cluster = [builders.node(name, 0) for name in "abc"]
    shared = pool("p", items, perDeviceNodeSelection=True)
    decision = plan(cluster, shared, template("t", ask(1)), gang("g", 4, each("t"), minimum=1))
    assert nodes_of(decision) == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("objects", "entry", "words"),
    [
        ([], named("c"), "ResourceClaim c does not exist"),
        ([], each("t"), "ResourceClaimTemplate t does not exist"),
        ([template("t", ask(1, of="tpu"))], each("t"), "DeviceClass tpu does not exist"),
        ([template("t", ask(33))], each("t"), "a claim asks for 33 devices; the limit is 32"),
        ([template("t", ask(9))], each("t"), f"devices for one claim: 9 {GPU}"),
    ],
)
def test_a_claim_that_cannot_be_served_says_why(objects, entry, words):
    cluster = [machine("a", devices(8)), holder("v", "a", [0])]
    decision = plan(cluster, objects, gang("g", 1, entry, priority="high"))
    assert decision.outcome is Outcome.UNSCHEDULABLE
    assert words in decision.message


@pytest.mark.parametrize(("pods", "placed"), [(8, 8), (9, 0)])
def test_devices_provide_their_class_s_extended_resource(pods, placed):
    mapped = device_class(GPU, extendedResourceName=builders.GPU)
    decision = plan(machine("a", devices(8)), mapped, builders.gang("g", pods))
    assert (len(decision.assignments), decision.proven) == (placed, True)


def test_a_device_plugin_s_count_comes_before_the_devices():
    mapped = device_class(GPU, extendedResourceName=builders.GPU)
    objects = [builders.node("a", 1), pool("a", devices(8)), mapped]
    assert plan(objects, builders.gang("g", 2)).outcome is Outcome.UNSCHEDULABLE


def test_a_device_that_an_ordinary_claim_has_provides_no_extended_resource():
    mapped = device_class(GPU, extendedResourceName=builders.GPU)
    taken = allocated("other", "a", [0])
    decision = plan(machine("a", devices(2)), mapped, taken, builders.gang("g", 2))
    assert (decision.outcome, decision.proven) == (Outcome.UNSCHEDULABLE, False)
    assert "in use by claims" in decision.message


def test_evicting_a_pod_frees_the_devices_of_its_extended_resource():
    mapped = device_class(GPU, extendedResourceName=builders.GPU)
    made = allocated("made", "a", [0, 1], ["old"])
    made["metadata"]["annotations"] = {"resource.kubernetes.io/extended-resource-claim": "true"}
    old = builders.pod("old", 2, node="a", priority="low")
    gang = builders.gang("g", 1, priority="high")
    decision = plan(machine("a", devices(2)), mapped, made, old, gang)
    assert ([pod.name for pod in decision.victim_pods], decision.proven) == (["old"], True)

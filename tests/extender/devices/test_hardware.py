"""Partitionable devices, DeviceTaintRules and NVIDIA's ComputeDomains."""

import pytest

from extender.objects.devices import CHANNEL_CLASS, CLIQUE_LABEL
from tests.extender.devices.builders import (
    BIG,
    GPU,
    ask,
    builders,
    cut,
    device_class,
    devices,
    each,
    gang,
    holder,
    machine,
    mig,
    nodes_of,
    plan,
    plans,
    pool,
    taint_rule,
    template,
    victims_of,
)

# The numbers of one GPU's partitions.
WHOLE, HALVES, QUARTERS = 0, (1, 2), (3, 4, 5, 6)
CUTS = [cut(name) for name in ("whole", "half", "quarter")]


@pytest.mark.parametrize(
    ("held", "wanted", "pods", "victims"),
    [
        pytest.param([QUARTERS[0]], "half", 1, [], id="the other half is free"),
        pytest.param([QUARTERS[0]], "whole", 1, [3], id="one quarter blocks the whole"),
        pytest.param(QUARTERS, "whole", 1, QUARTERS, id="four quarters do"),
        pytest.param(QUARTERS[:3], "half", 1, [5], id="the half with fewer holders"),
        pytest.param([WHOLE], "quarter", 4, [0], id="a whole gives four quarters"),
        pytest.param([HALVES[0], QUARTERS[3]], "quarter", 3, [1], id="beside a free one"),
        pytest.param(HALVES, "half", 2, HALVES, id="the same cut"),
    ],
)
def test_the_holders_of_a_partitions_counters_are_its_victims(held, wanted, pods, victims):
    holders = [holder(f"has-{number}", "a", [number]) for number in held]
    found = plan(mig("a"), CUTS, holders, gang("job", pods, each(wanted), priority="high"))
    assert nodes_of(found) == ["a"] * pods
    assert victims_of(found) == [f"has-{number}" for number in victims]


def test_nobody_is_evicted_for_a_partition_that_a_higher_priority_blocks():
    holders = holder("low", "a", [QUARTERS[0]]), holder("top", "a", [QUARTERS[1]], "urgent")
    found = plan(mig("a"), CUTS, holders, gang("job", 1, each("whole"), priority="high"))
    assert (found.outcome, found.victims) == ("Unschedulable", ())


def test_a_held_partition_keeps_other_cuts_of_its_gpu_away():
    first, second = plans(mig("a"), CUTS, gang("a", 1, each("half")), gang("b", 1, each("whole")))
    assert (first.outcome, second.outcome) == ("Placed", "Unschedulable")


def test_a_request_for_any_partition_evicts_on_no_guess():
    anything = template("any", ask(1))
    found = plan(
        mig("a"), anything, holder("low", "a", [0]), gang("j", 1, each("any"), priority="high")
    )
    assert not found.victims


@pytest.mark.parametrize(
    ("rule", "usable"),
    [
        (taint_rule({"pool": "a"}), ["b"]),
        (taint_rule({"driver": GPU, "device": "d0"}), []),
        (taint_rule({"driver": "other.example.com"}), ["a", "b"]),
        (taint_rule({"deviceClassName": GPU, "selectors": [{"cel": {"expression": BIG}}]}), ["b"]),
        (taint_rule({}), []),
        (taint_rule(None), ["a", "b"]),
        (taint_rule({}, effect="None"), ["a", "b"]),
    ],
)
def test_a_taint_rule_keeps_claims_off_the_devices_that_it_selects(rule, usable):
    machines = machine("a", devices(1)), machine("b", devices(1, "small"))
    job = gang("job", 2, each("one"), minimum=1)
    assert nodes_of(plan(machines, rule, template("one", ask(1)), job)) == usable
    tolerant = template("one", ask(1, tolerations=[{"operator": "Exists"}]))
    assert nodes_of(plan(machines, rule, tolerant, job)) == ["a", "b"]


def cliques(**sizes):
    names = {f"{clique}{n}": clique for clique, size in sizes.items() for n in range(size)}
    return [
        device_class(CHANNEL_CLASS),
        template("domain", ask(1, of=CHANNEL_CLASS)),
        *(builders.node(name, 4, labels={CLIQUE_LABEL: clique}) for name, clique in names.items()),
        *(pool(name, devices(1), CHANNEL_CLASS) for name in names),
    ]


def domain(size, **options):
    return builders.gang("job", size, 4, resourceClaims=[each("domain")], **options)


def test_a_compute_domain_stays_in_one_clique():
    assert nodes_of(plan(cliques(a=2, b=3), domain(3))) == ["b0", "b1", "b2"]


def test_it_waits_for_one_rather_than_spread():
    busy = [builders.pod(name, 4, node=f"{name}0") for name in "ab"]
    assert plan(cliques(a=2, b=2), busy, domain(2)).outcome == "Unschedulable"


def test_one_that_no_clique_could_hold_takes_the_fewest():
    placed = nodes_of(plan(cliques(a=1, b=1, c=2, d=2), domain(4)))
    assert placed == ["c0", "c1", "d0", "d1"]


def test_a_replacement_joins_the_clique_of_the_rest():
    group, running, pending = domain(2)
    running["spec"]["nodeName"] = "b0"
    assert nodes_of(plan(cliques(a=2, b=2), group, running, pending)) == ["b1"]

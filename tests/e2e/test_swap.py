"""The swap annotation behind the real scheduler, which knows nothing of swap."""

from collections import Counter

from extender.sandbox.builders import gang, pod
from extender.sandbox.shipped import read_manifests, shipped
from tests.deploy.installing import blocks
from tests.e2e.harness.commands import kubectl
from tests.e2e.harness.releases import needs
from tests.e2e.harness.waiting import eventually
from tests.extender.planning.rules.builders import swap_node, swapping


def test_the_example_packs_three_times_as_densely_with_swap(cluster):
    needs(cluster.plane, 33, "status.nodeInfo.swap")
    cluster.create(example := read_manifests(shipped("examples") / "swap.yaml"))

    assert Counter(cluster.wait_bound(example).values()) == {"with-swap": 6, "without-swap": 2}


def test_a_gang_that_requires_swap_waits_for_it(cluster):
    needs(cluster.plane, 33, "status.nodeInfo.swap")
    cluster.create(swap_node("plain", swap=0), swap_node("labelled"))
    [label] = blocks("docs/swap.md", "Which nodes offer swap")
    kubectl(cluster.plane, *label.replace("NAME", "labelled").split()[1:])
    cluster.create(job := gang("job", 2, **swapping("require")))
    cluster.wait_group("job", "Unschedulable", "0 of 2 matching nodes offer swap")

    cluster.create(swap_node("swap"))

    assert set(cluster.wait_bound(job).values()) == {"swap"}


def test_ungrouped_pods_go_where_they_ask(cluster):
    needs(cluster.plane, 33, "status.nodeInfo.swap")
    modes = ["require", "prefer", "avoid"]
    cluster.create(swap_node("plain", swap=0), swap_node("swap"))
    cluster.create(pod("guaranteed", **swapping("require", 1, 1)))
    cluster.wait_scheduler_message("guaranteed", "LimitedSwap gives this pod no swap")

    cluster.create(pod(mode, **swapping(mode)) for mode in modes)

    assert cluster.wait_bound(modes) == {"require": "swap", "prefer": "swap", "avoid": "plain"}


def test_a_burst_of_ungrouped_pods_stops_at_their_limits(cluster):
    burst = [pod(f"p{i}", **swapping("prefer")) for i in range(6)]
    cluster.create(swap_node("plain", swap=0))
    cluster.api.create_all(burst)

    placed = cluster.wait_bound(burst, count=4)
    waiting = {f"p{i}" for i in range(6)} - set(placed)
    for name in waiting:
        cluster.wait_scheduler_message(name, "does not fit beside the other pods")
    assert len(cluster.placements()) == 4

    cluster.delete(min(placed))
    cluster.wait_bound(waiting, count=1)


def test_a_malformed_annotation_gets_an_event_and_changes_nothing(cluster):
    cluster.create(swap_node("plain", swap=0), pod("odd", **swapping("always", 1, 100)))

    assert cluster.wait_bound("odd") == {"odd": "plain"}
    [event] = eventually(lambda: [e for e in cluster.events("odd") if "always" in e["message"]])
    assert event["type"] == "Warning"
    assert "gangsat.io/swap" in event["message"]

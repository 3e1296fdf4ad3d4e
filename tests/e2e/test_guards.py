"""The limits that an operator puts on what gangsat may do."""

import time

import pytest

from extender.sandbox.builders import gang, namespace, node, pod
from tests.e2e.harness.faulty import (  # noqa: F401
    MARKS,
    call_bind,
    cluster,
    logged,
    proxy,
    wait_gauge,
)
from tests.e2e.harness.waiting import eventually

# ruff: noqa: F811

guarded = pytest.mark.extender(
    *("--evictions-per-minute", "30", "--max-victims", "31", "--protected-namespace", "vault")
)


def fill(cluster, count):
    cluster.create(node("only", count))
    cluster.api.create_all(pod(f"low-{i}", priority="low", node="only") for i in range(count))


@guarded
def test_no_plan_exceeds_the_victim_cap_and_evictions_keep_to_the_rate(cluster, proxy):
    fill(cluster, 32)
    cluster.create(gang("greedy", 1, 32, priority="high"), pod("lone", 32, priority="high"))
    assert "31" in cluster.wait_group("greedy", "Unschedulable")
    cluster.assert_pending("greedy-0", "lone")
    assert cluster.victims() == []
    cluster.delete("greedy-0", "lone")

    began = time.monotonic()
    cluster.wait_bound(cluster.create(gang("job", 1, 31, priority="high")))

    # A minute's worth may go at once, and then one every two seconds.
    assert len(cluster.victims()) == 31
    assert proxy.requests(**MARKS)[30].time - began >= 2


@guarded
def test_nothing_is_evicted_in_a_protected_namespace(cluster):
    cluster.api.apply(namespace("vault"))
    cluster.create(node("only", 3), pod("dearer", priority="medium", node="only"))
    protected = [cluster.api.within(name) for name in ("vault", "kube-system")]
    for api in protected:
        api.create(pod("cheaper", priority="low", node="only"))

    cluster.wait_bound(cluster.create(gang("first", 1, priority="high")))
    cluster.create(second := gang("second", 1, priority="high"), pod("lone", priority="high"))

    cluster.wait_group("second", "Unschedulable")
    cluster.assert_pending(second, "lone")
    assert cluster.victims() == ["dearer"]
    assert not any(
        "deletionTimestamp" in api.get("Pod", "cheaper")["metadata"] for api in protected
    )


@pytest.mark.extender("--dry-run", "--leader-elect")
def test_a_dry_run_plans_for_any_scheduler_and_writes_nothing(cluster, proxy):
    fill(cluster, 2)
    cluster.create(gang("job", 2, priority="high", scheduler="another"))
    cluster.create(gang("huge", 3, scheduler="another"))
    [lone] = cluster.create(pod("lone", 0, scheduler="another"))

    def decided(name, outcome):
        group = f"{cluster.namespace}/{name}"
        return eventually(
            lambda: logged(cluster.extender, "decision", group=group, outcome=outcome)
        )

    victims = decided("job", "Preempting")[-1]["victims"]
    assert sorted(victims) == [f"{cluster.namespace}/low-{i}" for i in range(2)]
    decided("huge", "Unschedulable")
    assert "dry run" in call_bind(cluster.extender, lone, "only")()
    wait_gauge(cluster.extender, "holds", 0)
    assert cluster.extender.stop() == 0
    assert {call.method for call in proxy.calls} == {"GET"}

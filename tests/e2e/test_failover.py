"""Two replicas and one Lease. The scheduler only ever calls `cluster.extender`."""

import pytest

from extender.sandbox.builders import gang, node, pod
from extender.sandbox.components import Extender
from extender.sandbox.history import condition
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.faulty import (  # noqa: F401
    MARKS,
    call_bind,
    gather_all_but,
    gauge,
    logged,
    proxy,
    record_of,
    wait_gauge,
)
from tests.e2e.harness.waiting import eventually

# ruff: noqa: F811


@pytest.fixture
def cluster(api, stack, proxy):
    """Its gangsat has not been started."""
    stack.replace_scheduler({}, wait=False)
    stack.replace_extender(wait=False).kill()
    with Cluster(api, stack) as cluster:
        yield cluster
    proxy.clear()
    stack.stop()


def electing(cluster, duration):
    return "--leader-elect", "--lease-namespace", cluster.namespace, "--lease-duration", duration


def two_replicas(cluster, proxy, duration):
    """A leader behind the proxy, and the follower that the scheduler calls."""
    flags = electing(cluster, duration)
    leader = Extender(
        cluster.plane, ["--wake-interval", "1", "--wakes", "60", *flags, *proxy.flags]
    )
    wait_gauge(leader.start(), "leader", 1)
    follower = cluster.stack.replace_extender(flags)
    cluster.scheduler.wait_ready()
    return leader, follower


def test_a_rolling_update_hands_a_waiting_plan_on(cluster, proxy):
    # The Lease outlasts the test, so only a hand-over can move it.
    first, second = two_replicas(cluster, proxy, "600")
    cluster.create(node("only", 5), early := gang("early", 2), pod("lone"))
    cluster.wait_bound(early, "lone")
    assert (gauge(first, "leader"), gauge(second, "leader")) == (1, 0)
    asleep = gather_all_but(cluster, proxy, job := gang("job", 2), "job-1", first)
    plan = record_of(cluster.pods()["job-0"])["id"]

    assert first.stop() == 0

    cluster.wait_bound(job)
    assert {record_of(cluster.pods()[name])["id"] for name in ("job-0", "job-1")} == {plan}
    asleep.clear()
    first.start()
    assert gauge(first, "leader") == 0
    assert second.stop() == 0
    wait_gauge(first, "leader", 1)
    second.start()
    cluster.wait_bound(cluster.create(gang("late", 2, 0)))


def test_a_paused_leader_evicts_and_binds_nothing_when_it_wakes(cluster, proxy):
    old, new = two_replicas(cluster, proxy, "4")
    cluster.create(node("full", 1), pod("victim", priority="low", node="full"))
    [_, uncalled] = cluster.create(node("free", 0), pod("uncalled", 0, scheduler="nobody"))
    marked = proxy.block(**MARKS, reply=True)
    cluster.create(job := gang("job", 1, priority="high"))
    marked.wait()
    # Only now, since a change to a running pod makes the scheduler wake the absent member.
    gather_all_but(cluster, proxy, waiting := gang("waiting", 2, 0), "waiting-1", old)

    # What it will find on waking: a marked victim to delete, and a pod to bind.
    old.pause()
    assert cluster.placements(waiting) == {}
    marked.clear()
    answer = call_bind(old, uncalled, "free")
    cluster.delete(job)

    wait_gauge(new, "leader", 1)
    cluster.wait_bound(waiting)
    eventually(lambda: not condition(cluster.pods()["victim"], "DisruptionTarget"), "a reprieve")
    before = len(proxy.calls)
    old.resume()
    answer()
    eventually(lambda: logged(old, "leadership lost"), "the old leader to notice")
    old.wait_ready()

    assert [(c.method, c.path) for c in proxy.calls[before:] if "/pods/" in c.path] == []
    assert cluster.victims() == []
    assert (gauge(old, "leader"), gauge(new, "leader")) == (0, 1)


def test_beside_a_scheduler_it_leads_only_while_that_scheduler_does(cluster):
    flags = (*electing(cluster, "15"), "--beside-lease", f"{cluster.namespace}/scheduler")
    extender = cluster.stack.replace_extender(flags)
    cluster.create(node("only", 2), job := gang("job", 2))
    assert gauge(extender, "leader") == 0

    lease = {"resourceNamespace": cluster.namespace, "resourceName": "scheduler"}
    election = {"leaderElection": lease | {"leaderElect": True}}
    scheduler = cluster.stack.replace_scheduler({"settings": election})
    cluster.wait_bound(job)

    scheduler.kill()
    cluster.api.patch("Lease", "scheduler", {"spec": {"holderIdentity": "another-host_1"}})
    wait_gauge(extender, "leader", 0)
    eventually(
        lambda: not cluster.api.get("Lease", "gangsat")["spec"].get("holderIdentity"), "a release"
    )

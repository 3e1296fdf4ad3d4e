"""The whole service, behind the real scheduler, while its API servers change and fail.

gangsat reaches the real API server through a fault proxy and then a proxy that presents the native
group API. The scheduler talks to the server directly, so, like any scheduler before 1.36, it sends
pods without their `spec.schedulingGroup`.
"""

import re

import pytest
import yaml

from extender.objects.names import NATIVE_API
from extender.sandbox.builders import composite, gang, members, node, nodes, pod, pod_group
from extender.sandbox.history import condition
from extender.sandbox.plane import ApiServer
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.waiting import eventually
from tests.e2e.proxies.faults import FaultProxy
from tests.e2e.proxies.native import NativeProxy
from tests.e2e.proxies.round_robin import RoundRobinProxy
from tests.extender.planning.rules.builders import swap_node, swapping

FLAGS = ("--discovery-interval", "1")
RELEASE_1_36 = ("v1alpha2",)
RELEASE_1_37 = ("v1beta1", "v1alpha3")
NATIVE_GROUPS = f"^/apis/{NATIVE_API}/.*podgroups$"


@pytest.fixture(scope="module")
def native(control_plane):
    with NativeProxy(control_plane, *RELEASE_1_37) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def faults(control_plane, native):
    with FaultProxy(control_plane, native) as proxy:
        proxy.shared_kubeconfig = proxy.kubeconfig()
        yield proxy


@pytest.fixture(scope="module")
def scheduler(stack):
    return stack.replace_scheduler({})


@pytest.fixture
def cluster(api, stack, scheduler, native, faults):
    """Like the usual one, with gangsat behind the proxies. It is restarted only if it must be."""
    extender = stack.extender
    if not (extender and extender.running and extender.kubeconfig == faults.shared_kubeconfig):
        stack.replace_extender(FLAGS, wait=False, kubeconfig=faults.shared_kubeconfig)
    if not stack.scheduler.running:
        stack.scheduler.start()
    stack.extender.wait_ready()
    with Cluster(api, stack) as cluster:
        yield cluster
    faults.clear()
    faults.cut()
    native.serve(*RELEASE_1_37)


def move_to(native, faults, versions):
    """Changes the served versions, and waits until gangsat watches the best of them."""
    native.serve(*versions)
    start = len(faults.calls)
    path = f"/apis/{NATIVE_API}/{versions[0]}/podgroups"
    eventually(
        lambda: any(c.watch and c.path == path and c.status == 200 for c in faults.calls[start:]),
        f"a watch of {versions[0]}",
    )


def wait_native(cluster, native, name, reason, kind="PodGroup"):
    def reached():
        group = native.group(cluster.namespace, name, kind)
        types = (f"{kind}InitiallyScheduled", f"{kind}Scheduled")  # 1.37, 1.36
        return any(condition(group, each).get("reason") == reason for each in types)

    eventually(reached, f"{kind} {name} to be {reason}")


def running_unit(name):
    """Two low pods, on node-0 and node-1, that may only be evicted together."""
    pods = [pod(f"{name}-{i}", group=name, priority="low", node=f"node-{i}") for i in range(2)]
    return [pod_group(name, 2, disrupt_all=True), *pods]


def test_a_native_tree_binds_whole_or_not_at_all(cluster, native, faults):
    move_to(native, faults, RELEASE_1_37)
    cluster.create(nodes(3, gpus=1))
    tree = [composite("root", 2), gang("a", 2, parent="root"), gang("b", 2, parent="root")]
    native.create(cluster.namespace, tree)
    wait_native(cluster, native, "root", "Unschedulable", "CompositePodGroup")
    cluster.assert_pending(tree)
    cluster.create(node("extra", gpus=1))
    cluster.wait_bound(tree)
    wait_native(cluster, native, "root", "Scheduled", "CompositePodGroup")


@pytest.mark.parametrize("version", ["v1beta1", "v1alpha3", "v1alpha2"])
def test_each_native_version_places_gangs_and_evicts_units_whole(cluster, native, faults, version):
    move_to(native, faults, [version])
    cluster.create(nodes(2, gpus=1))
    native.create(cluster.namespace, running_unit("old"), new := gang("new", 1, priority="high"))
    cluster.wait_bound(new)
    assert cluster.victims() == ["old-0", "old-1"]
    wait_native(cluster, native, "new", "Scheduled")


def test_a_waiting_gang_outlives_an_upgrade_from_1_36_to_1_37(cluster, native, faults):
    move_to(native, faults, RELEASE_1_36)
    pid = cluster.extender.pid
    cluster.create(node("first", gpus=1))
    native.create(cluster.namespace, job := gang("job", 2))
    wait_native(cluster, native, "job", "Unschedulable")
    move_to(native, faults, RELEASE_1_37)
    cluster.assert_pending(job)
    cluster.create(node("second", gpus=1))
    cluster.wait_bound(job)
    assert (cluster.extender.running, cluster.extender.pid) == (True, pid)


@pytest.mark.parametrize("trouble", ["not in discovery", "unavailable"])
def test_a_member_whose_group_cannot_be_read_is_no_lone_pod(cluster, native, faults, trouble):
    def verdict_on(name):
        about = f'"group":"{cluster.namespace}/{name}","outcome":"(\\w+)"'
        return ["", *re.findall(about, cluster.extender.log.read_text())][-1]

    cluster.extender.kill()
    if trouble == "unavailable":
        faults.fail(503, path=NATIVE_GROUPS, times=None)
    else:
        native.serve()
    cluster.create(nodes(2, gpus=1, labels={"pool": "full"}), node("spare", gpus=1))
    native.create(cluster.namespace, running_unit("old"))
    cluster.extender.start()
    native.create(cluster.namespace, job := gang("job", 1))
    cluster.create(urgent := pod("urgent", priority="urgent", nodeSelector={"pool": "full"}))
    cluster.wait_reason("job-0", "job")
    eventually(lambda: verdict_on("urgent") == "Unschedulable", "a verdict on the lone pod")
    cluster.assert_pending(job, urgent)
    assert cluster.victims() == []

    faults.clear()
    native.serve(*RELEASE_1_37)
    cluster.wait_bound(job, urgent)
    assert cluster.victims() == ["old-0", "old-1"]


def test_a_member_that_the_scheduler_sees_first_is_no_lone_pod(cluster, native, faults):
    move_to(native, faults, RELEASE_1_37)
    cluster.create(node("only", gpus=2))
    first, second = members("job", 2)
    with faults.block(path="/pods$", times=None):
        faults.cut(path="/pods$")
        native.create(cluster.namespace, pod_group("job", 2), first)
        cluster.assert_pending(first)
    native.create(cluster.namespace, second)
    cluster.wait_bound(first, second)


def test_a_lone_pod_that_the_scheduler_sees_first_still_preempts(cluster, native, faults):
    move_to(native, faults, RELEASE_1_37)
    cluster.wait_bound(cluster.create(node("only", gpus=1), pod("low", priority="low"))[1:])
    eventually(lambda: cluster.pods()["low"]["status"]["phase"] == "Running")
    with faults.block(path="/pods$", times=None) as behind:
        faults.cut(path="/pods$")
        behind.wait()
        cluster.assert_pending(cluster.create(pod("urgent", priority="urgent")))

    cluster.wait_bound("urgent")
    assert cluster.victims() == ["low"]


def test_a_pod_short_of_swap_gets_room_that_the_scheduler_saw_freed_first(cluster, faults):
    running = [pod(f"p{i}", **swapping("prefer")) for i in range(4)]
    cluster.create(swap_node("plain", swap=0), running)
    cluster.wait_bound(running)
    cluster.create(pod("late", **swapping("prefer")))
    cluster.wait_scheduler_message("late", "does not fit beside the other pods")
    with faults.block(path="/pods$", times=None) as behind:
        faults.cut(path="/pods$")
        behind.wait()
        cluster.delete("p0")
        # Once the scheduler has tried a later pod, it has seen the deletion.
        cluster.assert_pending(
            "late", cluster.create(pod("marker", 0, nodeSelector={"no": "node"}))
        )

    cluster.wait_bound("late")


def test_scenario_16_a_pod_deleted_while_the_watch_is_down_frees_its_room(cluster, faults):
    cluster.create(node("only", gpus=8), old := gang("old", 1, gpus=8))
    cluster.wait_bound(old)
    cluster.wait_group("old", "Scheduled")
    with faults.fail(410, path="/pods$", watch=True, times=None):
        with faults.block(path="/pods$", watch=False, times=None) as relist:
            faults.cut(path="/pods$")
            relist.wait()
            cluster.delete(old)
        cluster.create(new := gang("new", 1, gpus=8))
        eventually(lambda: relist.struck[0].status == 200, "the list")
    assert cluster.wait_bound(new) == {"new-0": "only"}


def test_a_gang_binds_through_throttling(cluster, faults):
    """It must evict, since a plan for free room may be carried out without one patch."""
    cluster.create(nodes(2, gpus=1), old := gang("old", 2, priority="low"))
    cluster.wait_bound(old)
    cluster.wait_group("old", "Scheduled")
    throttled = [
        faults.fail(429, retry_after=1, method="PATCH", path="/pods/", times=2),
        faults.fail(429, retry_after=1, method="POST", path="/binding$", times=2),
    ]
    cluster.create(job := gang("job", 2, priority="high"))
    cluster.wait_bound(job)
    assert [len(fault.struck) for fault in throttled] == [2, 2]


def test_a_gang_binds_after_its_watches_go_silent(cluster, faults):
    noticed = 'reason="silent",resource="nodes"'
    with faults.silence(path="/nodes$"):
        cluster.create(nodes(2, gpus=1), job := gang("job", 2))
        eventually(lambda: noticed in cluster.extender.get("/metrics")[1], "the silence to count")
    cluster.wait_bound(job)


def test_a_waiting_gang_outlives_a_restart_of_the_api_server(cluster):
    """gangsat has a server of its own here, so that the test's view is not interrupted."""
    server = ApiServer(cluster.plane).start()
    cluster.stack.replace_extender(FLAGS, kubeconfig=cluster.plane.write_kubeconfig(url=server.url))
    cluster.create(node("first", gpus=1), job := gang("job", 2))
    cluster.wait_group("job", "Unschedulable")
    server.kill()
    cluster.create(node("second", gpus=1))
    server.start()
    cluster.wait_bound(job)


def test_a_rotated_token_is_taken_up_without_a_restart(cluster, faults, tmp_path):
    old, new = (cluster.plane.credentials.tokens[user] for user in ("admin", "extender"))
    (token := tmp_path / "token").write_text(old)
    kubeconfig = faults.kubeconfig()
    document = yaml.safe_load(kubeconfig.read_text())
    document["users"][0]["user"] = {"tokenFile": str(token)}
    kubeconfig.write_text(yaml.safe_dump(document))
    cluster.stack.replace_extender(FLAGS, kubeconfig=kubeconfig)

    token.write_text(new)
    expired = faults.fail(401, times=None, when=lambda call: old in call.headers["Authorization"])
    cluster.create(nodes(2, gpus=1), job := gang("job", 2))
    cluster.wait_bound(job)
    assert expired.struck


def test_mixed_servers_lose_no_group(cluster, native, find_release):
    """Every other request reaches a real 1.33 server, which answers 404 for native groups."""
    old = ApiServer(cluster.plane, binaries=find_release("1.33.4")).start()
    with (
        NativeProxy(cluster.plane, upstream=old) as before,  # still shows the pods' links
        RoundRobinProxy(cluster.plane, before, native) as balancer,
    ):
        cluster.create(nodes(2, gpus=1))
        native.create(cluster.namespace, running_unit("old"))
        cluster.stack.replace_extender(FLAGS, kubeconfig=balancer.kubeconfig())
        eventually(
            lambda: sum(c.watch and c.status == 404 for c in balancer.calls) >= 2, "refused watches"
        )
        native.create(cluster.namespace, new := gang("new", 1, priority="high"))
        cluster.wait_bound(new)
        assert cluster.victims() == ["old-0", "old-1"]
        cluster.extender.kill()

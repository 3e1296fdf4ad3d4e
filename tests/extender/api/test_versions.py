"""Discovery, and moving between API versions while API servers come and go."""

import asyncio

import pytest

from extender.api import discovery
from extender.objects.kind import Kind
from extender.objects.names import NATIVE_API
from extender.sandbox.builders import gang, pod_group
from extender.sandbox.plane import ApiServer
from tests.e2e.harness.releases import needs
from tests.e2e.proxies.faults import FaultProxy
from tests.e2e.proxies.native import STORE, NativeProxy
from tests.e2e.proxies.round_robin import RoundRobinProxy
from tests.extender.api.helpers import GROUPS, NATIVE, PODS, connected, mirrored, until


@pytest.fixture
def native(api, control_plane):
    with NativeProxy(control_plane) as proxy:
        yield proxy


def version_of(seen, name):
    return seen.objects.get((NATIVE, name), {}).get("apiVersion", "").partition("/")[2]


@pytest.mark.parametrize("accept", [discovery.ACCEPT, "application/json"], ids=["merged", "plain"])
async def test_discovery_finds_served_versions(control_plane, monkeypatch, accept):
    monkeypatch.setattr(discovery, "ACCEPT", accept)
    scalers = Kind("autoscaling", ("v9", "v2", "v1"), "horizontalpodautoscalers", "")
    absent = Kind("batch", ("v1",), "absent", "")
    async with connected(control_plane.kubeconfig) as client:
        found = await discovery.discover(client, [PODS, GROUPS, NATIVE, scalers, absent])
    assert list(found.values()) == [("v1",), ("v1alpha1",), (), ("v2", "v1"), ()]


async def test_rediscover_finds_a_new_api_and_is_rate_limited(api, native):
    native.create(api.namespace, gang("g", 1))
    async with mirrored(native.kubeconfig(), PODS, NATIVE, interval=600) as seen:
        assert seen.objects[PODS, "g-0"]["spec"]["schedulingGroup"] == {"podGroupName": "g"}
        assert seen.feed.served == {PODS}
        native.serve("v1beta1")
        await until(lambda: seen.feed.rediscover() or seen.names(NATIVE))
        assert seen.feed.served == {PODS, NATIVE}
        await until(lambda: seen.feed.rediscover() or len(rounds(native)) >= 4)
    assert rounds(native)[3] - rounds(native)[0] >= 0.3


def rounds(proxy):
    return [call.time for call in proxy.calls if call.path == "/apis"]


async def test_it_moves_up_and_down_between_versions_without_a_drop(api, native):
    native.serve("v1alpha2")
    native.create(api.namespace, pod_group("g", 1, disrupt_all=True))
    async with mirrored(native.kubeconfig(), NATIVE) as seen:
        assert seen.objects[NATIVE, "g"]["spec"]["disruptionMode"] == "PodGroup"
        for versions in (["v1alpha3"], ["v1beta1", "v1alpha3"], ["v1alpha2"]):
            native.serve(*versions)
            await until(lambda best=versions[0]: version_of(seen, "g") == best)
        assert seen.drops == []


async def test_a_better_version_that_only_answers_503_does_not_disturb(api, control_plane, native):
    """A peer that has left can stay in the merged discovery for an hour."""
    native.serve("v1alpha3")
    with FaultProxy(control_plane, native) as proxy:
        async with mirrored(proxy.kubeconfig(), NATIVE, stale_after=10) as seen:
            states = len(seen.states)
            departed = proxy.fail(503, path="/v1beta1/", times=None)
            native.serve("v1beta1", "v1alpha3")
            await until(lambda: departed.struck)
            native.create(api.namespace, pod_group("g", 1))
            await until(lambda: version_of(seen, "g") == "v1alpha3")
            assert seen.states[states:] == []


async def test_a_withdrawn_api_is_forgotten_only_when_it_has_no_objects(api, native):
    native.serve("v1beta1")
    native.create(api.namespace, pod_group("g", 1))
    async with mirrored(native.kubeconfig(), NATIVE, remember=0.1) as seen:
        native.serve()
        await until(lambda: seen.feed.unreadable == {NATIVE_API})
        before = len(rounds(native))
        await until(lambda: len(rounds(native)) >= before + 3)
        assert (seen.feed.served, seen.drops) == ({NATIVE}, [])

        api.delete(f"{STORE}/v1/PodGroup", "g")
        native.serve("v1beta1")
        await until(lambda: seen.drops)
        native.serve()
        await until(lambda: not seen.feed.served)
        assert not seen.feed.unreadable


async def test_two_real_releases_behind_a_load_balancer(api, control_plane, find_release):
    """DeviceClass is served as v1 from 1.34. The older server here does not serve it at all."""
    needs(control_plane, 34, "resource.k8s.io/v1")
    classes = Kind("resource.k8s.io", ("v1",), "deviceclasses", "DeviceClass")
    kind = "resource.k8s.io/v1/DeviceClass"

    def create(name):
        fields = {"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "spec": {}}
        api.create(fields | {"metadata": {"name": name}})

    old = ApiServer(control_plane, binaries=find_release("1.33.4")).start()
    try:
        create("first")
        with RoundRobinProxy(control_plane, old, control_plane.server) as balancer:
            async with mirrored(balancer.kubeconfig(), PODS, classes, stale_after=10) as seen:
                await until(lambda: seen.names(classes) == {"first"} and not seen.feed.unreadable)
                states = len(seen.states)

                def answers(status):
                    mine = [call for call in balancer.calls if call.path.endswith("/deviceclasses")]
                    return sum(call.status == status for call in mine)

                await until(lambda: answers(404) >= 3 and answers(200) >= 3)
                await asyncio.to_thread(create, "second")
                await until(lambda: seen.names(classes) == {"first", "second"})
                assert (seen.drops, seen.states[states:]) == ([], [])
    finally:
        api.delete(kind)

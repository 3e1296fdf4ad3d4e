"""The feed against a real API server, with faults injected on the way."""

import asyncio
import time
from dataclasses import replace

import pytest

from extender.api import listing
from extender.api.client import ApiError
from extender.objects.names import OWN_API
from extender.sandbox.builders import node, pod, pod_group
from tests.extender.api.helpers import (
    GROUPS,
    NATIVE,
    NODES,
    PODS,
    Mirror,
    connected,
    metric,
    mirrored,
    until,
)


def continued(call):
    return "continue" in call.query


async def test_lists_in_pages_and_then_follows_changes(api, proxy, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    api.create_all([node("n"), *(pod(f"p{i}") for i in range(5))])
    async with mirrored(proxy.kubeconfig(), PODS, NODES, GROUPS, NATIVE) as seen:
        assert seen.names(PODS) == {f"p{i}" for i in range(5)}
        assert (seen.objects[PODS, "p0"]["apiVersion"], seen.objects[PODS, "p0"]["kind"]) == (
            "v1",
            "Pod",
        )
        assert seen.feed.served == {PODS, NODES, GROUPS}
        assert seen.states[-1] == (True, False, frozenset())

        api.create(pod_group("g", 2))
        api.patch("Pod", "p1", {"metadata": {"labels": {"a": "b"}}})
        api.delete("Pod", "p0")
        api.delete("Node", "n")
        await until(lambda: len(seen.drops) == 2 and seen.names(GROUPS))
        assert set(seen.drops) == {(PODS, api.namespace, "p0"), (NODES, "", "n")}
        assert seen.objects[PODS, "p1"]["metadata"]["labels"] == {"a": "b"}
    assert len(proxy.requests(path="/pods$", watch=False)) == 3


async def test_a_watch_that_ends_resumes_where_it_was_without_a_list(api, proxy):
    async with mirrored(proxy.kubeconfig(), PODS) as seen:
        version = api.create(pod("a"))["metadata"]["resourceVersion"]
        await until(
            lambda: proxy.requests(when=lambda c: c.query.get("resourceVersion") == version)
        )
        proxy.cut()
        api.create(pod("b"))
        await until(lambda: seen.names(PODS) == {"a", "b"})
    assert len(proxy.requests(path="/pods$", watch=False)) == 1


async def test_a_kind_s_selector_narrows_both_its_list_and_its_watch(api, control_plane):
    marked, kind = {"labels": {"marked": "yes"}}, replace(PODS, selector="marked")
    api.create_all([pod("other"), pod("listed", **marked)])
    async with mirrored(control_plane.kubeconfig, kind) as seen:
        api.create(pod("later"))
        api.create(pod("watched", **marked))
        await until(lambda: "watched" in seen.names(kind))
        assert seen.names(kind) == {"listed", "watched"}


async def test_a_bookmark_moves_the_position_and_is_not_an_object(api, proxy):
    async with mirrored(proxy.kubeconfig(), NODES, watch=20) as seen:
        version = api.create(pod("unrelated"))["metadata"]["resourceVersion"]
        bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": version}}}
        await until(lambda: proxy.run(proxy.end_watches(lambda _: True, bookmark)))
        await until(lambda: len(proxy.requests(watch=True)) == 2)
        assert seen.objects == {}
    assert proxy.requests(watch=True)[1].query["resourceVersion"] == version
    assert proxy.requests(watch=True)[0].query["allowWatchBookmarks"] == "true"


async def test_an_event_larger_than_any_read_buffer_arrives_whole(api, control_plane):
    async with mirrored(control_plane.kubeconfig, PODS) as seen:
        big = pod("big")
        big["spec"]["containers"][0]["args"] = ["<" * 1_000_000]  # six bytes each in JSON
        await asyncio.to_thread(api.create, big)
        await until(lambda: seen.objects)
        assert seen.objects[PODS, "big"]["spec"]["containers"][0]["args"] == ["<" * 1_000_000]


async def test_a_listener_that_raises_stops_nothing(api, control_plane):
    class Picky(Mirror):
        def put(self, kind, item):
            if item["metadata"]["name"].startswith("bad"):
                raise ValueError("no")
            super().put(kind, item)

    api.create_all([pod("bad-listed"), pod("listed")])
    async with mirrored(control_plane.kubeconfig, PODS, mirror=Picky()) as seen:
        api.create(pod("bad-watched"))
        api.delete("Pod", "bad-listed")  # the mirror's `drop` raises KeyError
        api.create(pod("watched"))
        await until(lambda: seen.names(PODS) == {"listed", "watched"})


async def test_other_tasks_run_during_a_burst(api, control_plane):
    turns, turn_of_each_put = 0, []

    class Slow(Mirror):
        def put(self, kind, item):
            time.sleep(0.002)
            turn_of_each_put.append(turns)

    api.create_all(pod(f"p{i}") for i in range(20))
    async with mirrored(control_plane.kubeconfig, PODS, mirror=Slow(), synced=False) as seen:
        while not seen.feed.synced:
            turns += 1
            await asyncio.sleep(0)
    assert len(set(turn_of_each_put)) == 20


async def test_after_410_it_lists_again_and_drops_only_what_vanished(api, proxy):
    api.create_all([pod("stays"), pod("goes"), pod("reborn")])
    async with mirrored(proxy.kubeconfig(), PODS, watch=20) as seen:
        with proxy.silence(path="/pods$"):
            api.delete("Pod", "goes")
            api.delete("Pod", "reborn")
            uid = api.create(pod("reborn"))["metadata"]["uid"]
            await until(lambda: proxy.requests(watch=True, when=lambda call: call.status))
        proxy.expire(path="/pods$")
        await until(lambda: seen.drops)
        assert seen.drops == [(PODS, api.namespace, "goes")]
        assert seen.objects[PODS, "reborn"]["metadata"]["uid"] == uid


async def test_a_list_that_is_cut_short_drops_nothing(api, proxy, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 1)
    api.create_all([pod_group("a", 1), pod_group("b", 1)])
    async with mirrored(proxy.kubeconfig(), GROUPS) as seen:
        with proxy.fail(410, when=continued, times=None) as expired:
            await asyncio.to_thread(proxy.expire)
            await until(lambda: len(expired.struck) >= 3)
            assert seen.feed.unreadable == {OWN_API}
        await until(lambda: not seen.feed.unreadable)
        assert (seen.names(GROUPS), seen.drops) == ({"a", "b"}, [])


async def test_one_failed_page_does_not_restart_the_list(api, proxy, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 1)
    api.create_all([pod("a"), pod("b")])
    proxy.fail(503, when=continued, times=2)
    async with mirrored(proxy.kubeconfig(), PODS) as seen:
        assert seen.names(PODS) == {"a", "b"}
    lists = proxy.requests(path="/pods$", watch=False)
    assert [call.status for call in lists] == [200, 503, 503, 200]


async def test_a_success_that_is_not_a_list_drops_nothing(api, proxy):
    api.create(pod("a"))
    async with mirrored(proxy.kubeconfig(), PODS) as seen:
        with proxy.fail(200, path="/pods$", watch=False, times=None) as gateway:
            await asyncio.to_thread(proxy.expire)
            await until(lambda: len(gateway.struck) >= 2 and seen.feed.stale)
        await until(lambda: not seen.feed.stale)
        assert seen.drops == []


@pytest.mark.parametrize("status", [404, 503])
async def test_a_server_that_cannot_answer_deletes_nothing(api, proxy, status):
    api.create(pod_group("g", 1))
    age = {"name": "gangsat_watch_staleness_seconds", "resource": f"podgroups.{OWN_API}"}
    async with mirrored(proxy.kubeconfig(), PODS, GROUPS) as seen:
        with proxy.fail(status, path="/podgroups$", times=None):
            proxy.cut(path="/podgroups$")
            await until(lambda: seen.states[-1] == (True, False, {OWN_API}))
            await until(lambda: metric(**age) > 0)
            api.create(pod_group("later", 1))
        await until(lambda: not seen.feed.unreadable and metric(**age) == 0)
        assert (seen.names(GROUPS), seen.drops) == ({"g", "later"}, [])


async def test_a_silent_watch_is_noticed_and_nothing_is_missed(api, proxy):
    errors = {"name": "gangsat_watch_errors_total", "resource": "pods", "reason": "silent"}
    before = metric(**errors)
    async with mirrored(proxy.kubeconfig(), PODS, overdue=0.3) as seen:
        with proxy.silence():
            api.create(pod("unheard"))
            await until(lambda: seen.feed.stale and metric(**errors) > before)
            assert seen.objects == {}
        await until(lambda: seen.objects and not seen.feed.stale)


async def test_a_throttled_list_waits_as_long_as_it_is_told(proxy):
    proxy.fail(429, retry_after=1, path="/pods$")
    async with mirrored(proxy.kubeconfig(), PODS):
        refused, served = proxy.requests(path="/pods$", watch=False)
    assert served.time - refused.time >= 1


@pytest.mark.parametrize("status", [403, 500])
async def test_a_failing_optional_kind_is_unreadable_but_does_not_block(api, proxy, status):
    api.create(pod_group("g", 1))
    failing = proxy.fail(status, path="/podgroups$", times=None)
    async with mirrored(proxy.kubeconfig(), PODS, GROUPS) as seen:
        assert seen.feed.unreadable == {OWN_API}
        failing.clear()
        await until(lambda: seen.names(GROUPS) and not seen.feed.unreadable)


@pytest.mark.parametrize("path", ["/pods$", "^/apis$"])
async def test_it_is_not_synced_without_a_required_kind_or_discovery(proxy, path):
    failing = proxy.fail(403, path=path, times=None)
    async with mirrored(proxy.kubeconfig(), PODS, GROUPS, synced=False) as seen:
        await until(lambda: len(failing.struck) >= 6)
        assert not seen.feed.synced
        failing.clear()
        await until(lambda: seen.feed.synced)


async def test_it_waits_for_the_first_list_of_an_optional_kind(proxy):
    slow = proxy.block(path="/podgroups$")
    async with mirrored(proxy.kubeconfig(), PODS, GROUPS, synced=False) as seen:
        await until(lambda: slow.struck and seen.feed.unreadable == {OWN_API})
        assert not seen.feed.synced
        slow.clear()
        await until(lambda: seen.feed.synced)


async def test_failed_discovery_is_measured_and_changes_nothing(api, proxy):
    api.create(pod_group("g", 1))
    async with mirrored(proxy.kubeconfig(), GROUPS, stale_after=10) as seen:
        errors = metric("gangsat_discovery_errors_total")
        with proxy.fail(503, path="^/apis$", times=None):
            await until(lambda: metric("gangsat_discovery_errors_total") >= errors + 2)
            await until(lambda: metric("gangsat_discovery_staleness_seconds") > 0.3)
            assert (seen.feed.served, seen.feed.unreadable, seen.drops) == ({GROUPS}, set(), [])
            rounds = metric("gangsat_discovery_duration_seconds_count")
        await until(lambda: metric("gangsat_discovery_duration_seconds_count") > rounds)
    assert "nopeer" not in proxy.requests(path="^/apis$")[0].headers["Accept"]


async def test_it_survives_a_restart_of_the_api_server(api, control_plane):
    api.create_all([pod("stays"), pod("goes"), pod_group("g", 1)])
    async with mirrored(control_plane.kubeconfig, PODS, GROUPS) as seen:
        control_plane.server.kill()
        await until(lambda: seen.feed.stale and seen.feed.unreadable == {"", OWN_API})
        assert seen.feed.synced
        control_plane.server.start()  # blocks the feed, so that it misses what follows
        api.delete("Pod", "goes")
        api.create(pod("new"))
        await until(lambda: seen.names(PODS) == {"stays", "new"} and not seen.feed.unreadable)
        assert (seen.feed.stale, seen.drops) == (False, [(PODS, api.namespace, "goes")])


async def test_list_all_returns_the_served_kinds_or_fails(api, proxy, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 1)
    api.create_all([pod("a"), pod("b"), pod_group("g", 1)])
    async with connected(proxy.kubeconfig()) as client:
        found = await listing.list_all(client, [PODS, GROUPS, NATIVE])
        assert [(each["apiVersion"], each["kind"], each["metadata"]["name"]) for each in found] == [
            ("v1", "Pod", "a"),
            ("v1", "Pod", "b"),
            (f"{OWN_API}/v1alpha1", "PodGroup", "g"),
        ]
        proxy.fail(403, path="/podgroups$", message="not for you")
        with pytest.raises(ApiError, match="podgroups: not for you"):
            await listing.list_all(client, [PODS, GROUPS])

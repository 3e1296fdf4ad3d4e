"""Leader election on a real API server. Tests move the electors' clock instead of waiting."""

import asyncio
import contextlib
import socket
import time

import pytest

from extender.api import lease
from extender.api.lease import Elector
from tests.extender.api.helpers import connected, running, until

DURATION = 600


class Clock:
    skipped = 0

    def __call__(self):
        return time.monotonic() + self.skipped


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(lease, "POLL", 0.01)
    monkeypatch.setattr(lease, "_now", clock := Clock())
    return clock


@pytest.fixture
async def start(api, control_plane, clock):
    """Starts an elector. Its `history` has `leading()` at each `changed`."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(identity, through=None, **options):
            kubeconfig = through.kubeconfig() if through else control_plane.kubeconfig
            client = await stack.enter_async_context(connected(kubeconfig))
            history = []

            def changed():
                history.append(elector.leading())

            url = f"https://{identity}"
            elector = Elector(
                client, api.namespace, "it", identity, url, DURATION, changed, **options
            )
            elector.history = history
            elector.task = await stack.enter_async_context(running(elector.run()))
            return elector

        yield start


async def polls(proxy, count=3):
    """Waits until the elector behind the proxy has looked that many more times."""
    target = len(proxy.requests(method="GET")) + count
    await until(lambda: len(proxy.requests(method="GET")) >= target)


async def test_one_of_several_leads_and_the_others_know_where(start):
    electors = await asyncio.gather(*(start(name) for name in "abcd"))
    await until(lambda: all(each.leading() or each.other_leads for each in electors))
    [leader] = [name for name, each in zip("abcd", electors, strict=True) if any(each.history)]
    assert sorted(each.leader_url for each in electors) == ["", *[f"https://{leader}"] * 3]
    assert sorted(each.term for each in electors) == [0, 0, 0, 1]


async def test_renewals_keep_the_term_and_hold_off_a_follower(api, proxy, start, clock):
    a = await start("a")
    await until(a.leading)
    b = await start("b", proxy)
    for _ in range(4):
        renewed = api.get("Lease", "it")["spec"]["renewTime"]
        clock.skipped += DURATION / 3
        await until(lambda old=renewed: api.get("Lease", "it")["spec"]["renewTime"] != old)
        await polls(proxy)
    assert (a.history, a.term, b.term) == ([True], 1, 0)


async def test_release_hands_over_without_waiting_for_expiry(api, start):
    a = await start("a")
    await until(a.leading)
    b = await start("b")
    await a.release()
    assert not a.leading()
    await until(lambda: b.leading() and a.leader_url == "https://b")
    assert (a.term, api.get("Lease", "it")["spec"]["leaseTransitions"]) == (1, 1)


async def test_a_follower_that_exits_leaves_the_lease_alone(api, start):
    await until((await start("a")).leading)
    await (await start("b")).release()
    assert api.get("Lease", "it")["spec"]["holderIdentity"] == "a"


async def test_a_restart_does_not_wait_its_own_lease_out(start):
    killed = await start("a")
    await until(killed.leading)
    killed.task.cancel()
    await until((await start("a")).leading)


async def test_after_a_restart_a_follower_leads(start, monkeypatch):
    killed = await start("a")
    await until(killed.leading)
    follower = await start("b")
    await until(lambda: follower.other_leads)
    killed.task.cancel()
    monkeypatch.setattr(lease, "POLL", DURATION)  # so that the follower is never too slow

    restarted = await start("a")

    await until(follower.leading)
    assert restarted.term == 0


async def test_a_cut_off_leader_stops_before_another_starts(proxy, start, clock):
    a = await start("a", proxy)
    await until(a.leading)
    b = await start("b")
    await until(lambda: b.other_leads)
    with proxy.block(times=None) as hung:
        clock.skipped += DURATION / 2
        await until(lambda: hung.struck)
        clock.skipped += DURATION / 5
        assert not a.leading()
        await until(lambda: a.history == [True, False])
        assert not b.leading()
        clock.skipped += DURATION / 3
        await until(b.leading)
    await until(lambda: a.leader_url == "https://b")  # its late renewal was refused
    assert (a.leading(), a.term) == (False, 1)

    b.task.cancel()
    clock.skipped += DURATION
    await until(a.leading)
    assert a.term == 2


async def test_a_pause_ends_the_term_even_if_nobody_took_over(start, clock):
    a = await start("a")
    await until(a.leading)
    clock.skipped += DURATION
    assert not a.leading()
    await until(a.leading)
    assert a.term == 2


async def test_a_renewal_counts_from_before_it_was_sent(proxy, start, clock):
    with proxy.block(method="POST", reply=True) as late:
        a = await start("a", proxy)
        await until(lambda: late.struck)
        next_claim = proxy.block(method="PUT")
        clock.skipped += DURATION * 0.7
    await until(lambda: next_claim.struck)
    assert (a.leading(), a.term) == (False, 0)


async def test_a_lost_reply_does_not_end_the_term(proxy, start, clock):
    a = await start("a", proxy)
    await until(a.leading)
    proxy.lose_reply(method="PUT")
    clock.skipped += DURATION / 3
    await until(lambda: len(proxy.requests(method="PUT", when=lambda c: c.status == 200)) == 2)
    assert (a.history, a.term) == ([True], 1)


async def test_a_deleted_lease_does_not_make_two_leaders(api, proxy, start, clock):
    a = await start("a")
    await until(a.leading)
    b = await start("b", proxy)
    await until(lambda: b.other_leads)
    api.delete("Lease", "it")
    await polls(proxy)
    assert not b.leading()
    clock.skipped += DURATION / 3
    await until(lambda: api.items("Lease"))
    assert api.get("Lease", "it")["spec"]["holderIdentity"] == "a"


async def test_beside_a_scheduler_it_leads_only_while_that_host_does(api, proxy, start):
    def scheduler_is(holder):
        fields = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
        api.apply(fields | {"metadata": {"name": "scheduler"}, "spec": {"holderIdentity": holder}})

    host = socket.gethostname()
    scheduler_is(f"{host}2_uuid")
    a = await start("a", proxy, beside=f"{api.namespace}/scheduler")
    await polls(proxy, 6)
    assert a.term == 0
    scheduler_is(f"{host}_uuid")
    await until(a.leading)
    scheduler_is("elsewhere_uuid")
    await until(lambda: not api.get("Lease", "it")["spec"]["holderIdentity"])
    assert not a.leading()
    scheduler_is(f"{host}_again")
    await until(a.leading)
    assert a.term == 2


@pytest.mark.parametrize("beside", ["name", "/name", "space/", "a/b/c"])
def test_beside_needs_a_namespace_and_a_name(beside):
    with pytest.raises(ValueError, match="NAMESPACE/NAME"):
        Elector(None, "space", "it", "a", "", 15, lambda: None, beside)

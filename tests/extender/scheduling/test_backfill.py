"""Reservations by run time, the room that they lend meanwhile, and places in the queue."""

import json

import pytest

from extender.objects.names import REPORT_ANNOTATION
from extender.scheduling.viewing.recorded import recorded_view
from extender.scheduling.writes import Annotate
from extender.translate.kinds import OWN_GROUP, POD
from tests.extender.scheduling.world import World

HOUR = 3600


def running(world, name, node, size, seconds=None, **fields):
    limit = {"max_runtime": seconds} if seconds else {}
    world.add_pod(name, size, node=node, started=world.now, ends=True, **limit, **fields)


def reserved(world):
    return {node for held in world.scheduler.view().holds for _, node in held.placements}


def waiting_for_an_hour(**owner):
    """`big` needs both nodes. One is free, and the other will be in an hour."""
    world = World(8, 8, reserve_after=0)
    running(world, "first", "n0", 8, HOUR)
    world.add_gang("big", 2, 8, **owner)
    world.run(1)
    return world


def borrow(world, kind, seconds, **fields):
    if kind == "gang":
        world.add_gang("short", 2, 4, whole=True, max_runtime=seconds, **fields)
    else:
        world.add_pod("short", 8, max_runtime=seconds, **fields)
    world.run(1)


either = pytest.mark.parametrize("kind", ["gang", "lone pod"])


def test_the_room_that_comes_free_soonest_is_reserved_not_that_of_the_fewest_pods():
    world = World(8, 8, 8, reserve_after=0)
    running(world, "long", "n0", 8, 9 * HOUR)
    running(world, "unknown", "n1", 8)
    running(world, "a", "n2", 4, HOUR)
    running(world, "b", "n2", 4, 2 * HOUR)
    world.add_gang("job", 1, 8)

    world.run(1)

    assert reserved(world) == {"n2"}
    assert world.queue()["job"].starts_at == pytest.approx(1000 + 2 * HOUR)
    assert world.pods["job-0"].waiting.endswith("it starts by 1970-01-01T02:16:40Z.")


def test_the_soonest_time_is_found_where_counting_alone_is_too_hopeful():
    world = World(8, 8, 8, 8, reserve_after=0)
    for index in range(4):
        running(world, f"r{index}", f"n{index}", 8, (index + 1) * HOUR)
    world.add_gang("job", 2, 8, minimum=4)
    world.add_pod("job-a", 1, group="job")
    world.add_pod("job-b", 1, group="job")

    world.run(1)

    assert reserved(world) == {"n0", "n1", "n2"}
    assert world.queue()["job"].starts_at == pytest.approx(1000 + 3 * HOUR)


def test_a_reservation_moves_when_other_room_will_be_free_sooner():
    world = World(8, 8, reserve_after=0)
    running(world, "a", "n0", 8, 2 * HOUR)
    running(world, "b", "n1", 4, 9 * HOUR)
    running(world, "c", "n1", 4, HOUR)
    world.add_gang("job", 1, 8)
    world.run(100)
    assert reserved(world) == {"n0"}

    world.remove("b")
    world.run(1)

    assert reserved(world) == {"n1"}
    assert world.queue()["job"].starts_at == pytest.approx(1000 + HOUR)


def test_a_reservation_is_kept_without_solves_while_nothing_moves():
    world = waiting_for_an_hour()
    world.run(100)
    solves = world.solves

    world.run(HOUR - 200)

    assert (world.solves, reserved(world)) == (solves, {"n0", "n1"})


@either
@pytest.mark.parametrize(("seconds", "starts"), [(600, True), (HOUR, False), (float("inf"), False)])
def test_reserved_room_is_lent_only_to_what_ends_in_time(kind, seconds, starts):
    world = waiting_for_an_hour()

    borrow(world, kind, seconds)

    assert bool(world.bound("short")) is starts
    assert reserved(world) == {"n0", "n1"}


def test_a_short_gang_passes_a_long_one_of_the_same_size():
    world = waiting_for_an_hour()
    borrow(world, "lone pod", 60)
    world.add_gang("long", 1, 8, max_runtime=2 * HOUR)
    world.add_gang("brief", 1, 8, max_runtime=60)
    world.run(1)

    world.remove("short")
    world.run(1)

    assert world.bound().keys() == {"first", "brief-0"}


def test_nothing_is_lent_while_an_awaited_pod_has_no_known_end():
    world = World(8, 8, reserve_after=0)
    running(world, "first", "n0", 8)
    world.add_gang("big", 2, 8)

    borrow(world, "gang", 60)

    assert world.bound("short") == {}
    assert world.queue()["big"].starts_at is None


def test_lending_begins_when_the_awaited_group_is_given_a_run_time():
    world = World(8, 8, reserve_after=0)
    world.add_gang("first", 1, 8, node="n0", started=1000.0)
    world.add_gang("big", 2, 8)
    borrow(world, "lone pod", 60)
    world.run(60)
    assert world.bound("short") == {}

    world.change(OWN_GROUP, "first", max_runtime=HOUR)
    world.run(1)

    assert world.bound("short") == {"short": "n1"}


def test_lending_stops_when_an_awaited_pod_overruns_and_that_pod_is_left_alone():
    world = waiting_for_an_hour()
    world.run(HOUR + 100)

    borrow(world, "gang", 1)

    assert (world.bound(), world.evicted) == ({"first": "n0"}, [])
    assert world.queue()["big"].starts_at is None


@either
@pytest.mark.parametrize("restart", [False, True], ids=["", "after a restart"])
def test_a_borrower_that_overruns_is_evicted_for_the_owner_at_equal_priority(kind, restart):
    world = waiting_for_an_hour()
    borrow(world, kind, 600)
    borrowers = sorted(world.bound("short"))
    for name in borrowers:  # which changes nothing, once it has borrowed
        world.change(POD, name, max_runtime=9 * HOUR)
    world.remove("first")
    if restart:
        world.restart()

    world.run(590)
    assert world.evicted == []
    world.run(20)

    assert sorted(world.evicted) == borrowers != []
    assert len(world.bound("big")) == 2
    assert "lent reserved room for 600 s" in world.logged("evicted")[0]["message"]


def test_an_overrun_is_allowed_while_the_owner_could_not_start_anyway():
    world = waiting_for_an_hour()
    borrow(world, "gang", 600)

    world.run(1200)
    assert world.evicted == []
    world.remove("first")
    world.run(1)

    assert len(world.bound("big")) == 2


def test_only_the_lender_may_evict_a_borrower():
    world = waiting_for_an_hour()
    borrow(world, "lone pod", 600)
    world.remove("big-0")
    world.remove("big-1")
    world.store(OWN_GROUP, "big", None)
    world.run(700)

    world.add_gang("other", 1, 8)
    world.add_gang("big", 1, 8)
    world.run(60)

    assert world.evicted == []


@pytest.mark.parametrize(
    ("owner", "borrower"),
    [({"may_preempt": False}, {}), ({}, {"kueue": True})],
    ids=["the owner never preempts", "the borrower is protected"],
)
def test_an_overrun_changes_no_other_rule_of_eviction(owner, borrower):
    world = waiting_for_an_hour(**owner)
    borrow(world, "lone pod", 600, **borrower)
    world.remove("first")

    world.run(700)

    assert world.bound() == {"short": "n1"}


def test_a_pod_beside_the_reserved_room_has_borrowed_nothing():
    world = World(8, 12, reserve_after=0)
    running(world, "first", "n0", 8, HOUR)
    world.add_gang("big", 2, 8)
    world.run(1)

    world.add_pod("beside", 4, max_runtime=60)
    world.run(1)

    assert (world.pods["beside"].node, world.pods["beside"].loan) == ("n1", None)


def stored_places(world):
    return {q.tree.root.name: q.place for q in recorded_view(world.cluster, world.now).queue}


def test_the_stored_report_has_the_place_and_the_start_that_the_leader_has():
    world = waiting_for_an_hour()
    world.add_gang("later", 2, 8)
    world.run(5)

    stored = [(q.place, q.starts_at) for q in recorded_view(world.cluster, world.now).queue]

    assert stored == [(1, 1000 + HOUR), (2, None)]
    assert [q.place for q in world.queue().values()] == [1, 2]
    assert json.loads(world.pods["big-0"].report)["startsAt"] == "1970-01-01T01:16:40Z"


def test_the_sweep_rewrites_one_member_of_the_trees_that_moved_noticeably():
    world = World(8)
    running(world, "first", "n0", 8)
    for index in range(30):
        world.add_gang(f"g{index}", 4, 2)
    world.run(20)
    assert stored_places(world) == {f"g{index}": index + 1 for index in range(30)}
    world.written.clear()

    for index in range(4):
        world.remove(f"g0-{index}")
    world.store(OWN_GROUP, "g0", None)
    world.run(90)

    reports = [
        w for w in world.written if isinstance(w, Annotate) and REPORT_ANNOTATION in w.annotations
    ]
    assert sorted(w.pod.name for w in reports) == sorted(f"g{index}-0" for index in range(1, 11))
    assert [stored_places(world)[name] for name in ("g1", "g10", "g29")] == [1, 10, 29]


def test_a_new_leader_corrects_the_places_that_have_moved_and_no_others():
    world = World(8)
    running(world, "first", "n0", 8)
    for name in "abc":
        world.add_gang(name, 1, 2)
    world.run(20)
    world.remove("b-0")
    world.store(OWN_GROUP, "b", None)
    world.written.clear()

    world.restart()
    world.run(30)

    assert stored_places(world) == {"a": 1, "c": 2}
    assert [w.pod.name for w in world.written if isinstance(w, Annotate)] == ["c-0"]

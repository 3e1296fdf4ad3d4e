"""Gangs that have lost members, and units that have only just started."""

import pytest

from extender.objects.group import Expected, OnDisruption
from extender.objects.job_state import JobState
from extender.translate.kinds import JOB, NODE, OWN_GROUP, POD
from tests.extender.scheduling.world import World


def broken(gangs=1, on_disruption=OnDisruption.REQUEUE, controller="StatefulSet", **policy):
    """Gangs of two that have each lost a member, with its node."""
    world = World(*[1] * 2 * gangs, reserve_after=10**6, **policy)
    for index in range(gangs):
        world.add_gang(f"job{index}", 2, controller=controller)
        world.change(OWN_GROUP, f"job{index}", on_disruption=on_disruption)
    world.run(5)
    for index in range(gangs):
        world.store(NODE, world.pods[f"job{index}-1"].node, None)
        world.remove(f"job{index}-1")
    world.run()
    return world


def test_a_gang_that_cannot_recover_is_degraded_and_then_requeued():
    world = broken()
    world.run(290)
    assert str(world.queue()["job0"].report) == "only 1 of its 2 pods are running"
    assert world.evicted == []

    world.run(20)

    assert world.evicted == ["job0-0"]
    assert [event.reason for event in world.events_of("job0") if event.history] == ["Requeued"]
    assert not world.queue()


@pytest.mark.parametrize(("follower_exists", "evicted"), [(True, ["job0-0"]), (False, [])])
def test_so_is_one_whose_leader_starts_first_if_a_follower_finds_no_room(follower_exists, evicted):
    world = broken()
    world.change(OWN_GROUP, "job0", minimum=1, expected=Expected(2))
    if follower_exists:
        world.add_pod("job0-2", group="job0")
        world.run(290)
        assert str(world.queue()["job0"].report).startswith("only 1 of its 2 pods are running")

    world.run(400)

    assert world.evicted == evicted


def test_a_gang_that_gets_its_replacement_in_time_stays():
    world = broken()
    world.add_pod("job0-2", group="job0")
    world.run(290)

    world.add_node("spare", 1)
    world.awake.add("job0-2")
    world.run(600)

    assert world.evicted == []
    assert not world.queue()


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"on_disruption": None}, id="it has not opted in"),
        pytest.param({"controller": ""}, id="nothing would recreate its pods"),
        pytest.param({"protected_namespaces": frozenset({"ns"})}, id="it is protected"),
    ],
)
def test_other_gangs_stay_degraded(options):
    world = broken(**options)

    world.run(1000)

    assert world.evicted == []
    assert world.queue()["job0"].report.status == "Degraded"


def test_the_time_of_an_outage_does_not_count():
    world = broken()
    world.run(200)
    world.scheduler.set_in_touch(False)
    world.run(1000)
    world.scheduler.set_in_touch(True)
    world.step()
    world.run(90)
    assert world.evicted == []
    world.run(20)
    assert world.evicted == ["job0-0"]


def test_the_time_goes_on_under_each_new_leader():
    world = broken()
    for _ in range(5):
        world.run(58)
        world.restart()
    assert world.evicted == []
    world.run(20)
    assert world.evicted == ["job0-0"]


@pytest.mark.parametrize("text", ["", "{", '{"version": 2}', '{"degraded": 1e999}', "[]"])
def test_timers_that_cannot_be_read_start_anew(text):
    world = broken()
    world.run(200)
    world.change(POD, "job0-0", timers=text)
    world.restart()
    world.run(290)
    assert world.evicted == []
    world.run(20)
    assert world.evicted == ["job0-0"]


def test_gangs_that_broke_together_are_requeued_one_at_a_time():
    world = broken(gangs=5)

    world.run(315)
    assert len(world.evicted) == 2
    world.run(30)
    assert len(world.evicted) == 5


@pytest.mark.parametrize(("requeues", "first"), [(0, "new"), (1, "old")])
def test_within_a_second_a_job_that_comes_back_goes_first(requeues, first):
    world = World(1, reserve_after=10**6)
    world.add_pod("blocker", node="n0")
    for name in ("new", "old"):
        world.add_gang(name, 1)
        world.change(OWN_GROUP, name, created=1.0)
    ref = world.objects[OWN_GROUP]["old"].ref
    world.cluster.put(JOB, ("ns", "old"), (JobState(ref, requeues=requeues),))
    world.run(5)

    world.remove("blocker")
    world.run(5)

    assert world.bound() == {f"{first}-0": "n0"}


def test_a_unit_is_spared_for_its_minimum_run_time_and_the_preemptor_is_told():
    world = World(2, min_runtime=60, reserve_after=10**6)
    world.add_gang("low", 2, node="n0", whole=True, started=world.now)
    world.add_gang("job", 1, size=2, priority=5)
    world.run(30)
    world.change(POD, "low-1", started=world.now)  # a member that starts again renews nothing

    world.run(25)
    assert world.evicted == []
    assert (
        "2 pods that --min-runtime spares until 1970-01-01T00:17:40Z" in world.pods["job-0"].waiting
    )

    world.run(6)
    assert world.bound() == {"job-0": "n0"}


def test_an_older_victim_goes_in_place_of_one_that_has_only_just_started():
    world = World(1, 1, min_runtime=60)
    world.add_pod("young", node="n0", started=world.now)
    world.add_pod("old", node="n1", priority=1, started=world.now - 61)
    world.add_gang("job", 1, priority=5)

    world.run(5)

    assert world.evicted == ["old"]


def test_a_group_hears_once_of_all_its_victims():
    world = World(3)
    world.add_gang("low", 3, minimum=1, node="n0")
    world.add_gang("job", 2, priority=5)

    world.run(5)

    [event] = [event for event in world.events_of("low") if event.history]
    assert event.message == "2 pods evicted for ns/job (priority 5)"

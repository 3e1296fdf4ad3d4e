"""Users' turns, held and bumped jobs, time limits, jobs that are not evictable, and notice."""

import pytest

from extender.objects.names import EVICT_AT_ANNOTATION
from extender.objects.wishes import Wishes
from extender.sandbox.builders import team
from extender.scheduling.writes import Annotate
from extender.translate.kinds import POD, TEAM
from tests.extender.histories.jobs_world import JobsWorld
from tests.extender.teams.test_accounts import plan, victims_of
from tests.extender.teams.test_reclaim import job, nodes, run

either = pytest.mark.parametrize("gang", [True, False], ids=["gang", "plain Job"])


def running(world):
    return sorted({name.rpartition("-")[0] or name for name in world.bound()})


def annotate(world, name, **annotations):
    world.jobs[name]["metadata"]["annotations"] |= {
        f"gangsat.io/{key}": value for key, value in annotations.items()
    }
    world.save(name)


def bump(world, uid):
    world.change(TEAM, "a", spec=world.teams["a"].spec._replace(bumped=(uid,)))


def reasons(world, name):
    return [each.reason for each in world.events_of(name)]


def flood(world, gang):
    """Ann's first job runs, and eleven more wait ahead of Bob's."""
    for index in range(12):
        world.add_job(f"ann{index:02}", 1, gang=gang, user="ann")
        world.run(1)
    world.add_job("a-bob", 1, gang=gang, user="bob")
    world.run(1)
    world.delete_job("ann00")
    world.run(5)


@either
def test_a_colleagues_one_job_goes_before_a_flood(gang):
    world = JobsWorld(1)
    world.add_team("a", 1)

    flood(world, gang)

    assert running(world) == ["a-bob"]


def test_with_no_team_jobs_stay_in_order_of_age():
    world = JobsWorld(1)

    flood(world, True)

    assert running(world) == ["ann01"]


def test_users_share_a_burst_of_starts():
    world = JobsWorld(8)
    world.add_team("a", 8)
    world.add_pod("a-busy", 8, node="n0")
    for user in "ann", "art":
        for index in range(10):
            world.add_job(f"{user}{index}", 1, user=user)
    world.run(5)
    world.remove("a-busy")
    world.run(5)

    assert sum(name.startswith("ann") for name in running(world)) == 4


@either
def test_a_held_job_keeps_its_age_and_no_room(gang):
    world = JobsWorld(2, reserve_after=0)
    world.add_pod("busy", 1, node="n0")
    world.add_job("a-old", 1, 2, gang=gang)
    world.run(2)
    annotate(world, "a-old", hold="true")
    world.add_job("a-small", 1)
    world.run(2)
    world.add_job("a-young", 1, 2)
    world.run(2)
    assert running(world) == ["a-small", "busy"]
    assert not gang or world.queue()["a-old"].report.status == "Held"

    annotate(world, "a-old", hold="false")
    world.run(2)
    world.delete_job("a-small")
    world.remove("busy")
    world.run(5)

    assert running(world) == ["a-old"]


@either
def test_a_bumped_job_goes_first_and_evicts_nobody(gang):
    world = JobsWorld(1)
    world.add_team("a")
    world.add_pod("busy", priority=10, node="n0")
    world.add_job("a-first", 1, priority=5, gang=gang)
    world.run(2)
    world.add_job("a-last", 1, priority=5, gang=gang)
    world.run(2)

    bump(world, "uid-a-last")
    world.run(5)
    assert running(world) == ["busy"]
    world.remove("busy")
    world.run(5)

    assert (running(world), world.evicted) == (["a-last"], [])


@either
def test_past_its_time_limit_a_job_yields_to_any_that_waits_and_does_not_take_that_back(gang):
    world = JobsWorld(2)
    world.add_team("a", 2, maxRuntime="1h")
    world.run()
    world.add_job("a-long", 2, priority=10)
    world.run(3300)
    assert "TimeLimitNear" in reasons(world, "a-long")
    world.add_job("b-low", 1, 2, gang=gang)
    world.run(290)
    assert running(world) == ["a-long"]

    world.run(600)

    assert running(world) == ["b-low"]
    assert "used its team's time limit" in world.why("a-long")
    world.delete_job("b-low")
    world.run(5)
    assert running(world) == ["a-long"]


def test_past_its_time_limit_a_job_runs_on_while_nobody_waits():
    world = JobsWorld(2)
    world.add_team("a", maxRuntime="10m")
    world.add_job("a-long", 2)
    world.run(3600)

    assert (running(world), world.evicted) == (["a-long"], [])


@either
def test_a_team_may_stop_its_jobs_but_never_a_service_or_a_bare_pod(gang):
    world = JobsWorld(4)
    world.add_team("p", maxRuntime="10m", onOverrun="Stop")
    world.add_team("a", parent="p")
    world.run()
    world.add_job("a-long", 2, gang=gang)
    world.add_pod("abare")
    world.add_pod("aservice", controller="ReplicaSet")
    world.run(590)
    world.restart()
    assert len(world.bound()) == 4

    world.run(120)

    assert running(world) == ["abare", "aservice"]
    assert world.jobs["a-long"]["spec"]["suspend"]
    told = [each for each in reasons(world, "a-long") if each.startswith("Time")]
    assert (told[0], told[-1]) == ("TimeLimitNear", "TimeLimit")


def test_a_new_limit_overtakes_no_job_without_a_warning():
    world = JobsWorld(2)
    world.add_team("a", maxRuntime="9h")
    world.run()
    world.add_job("a-long", 2)
    world.run(3600)

    world.add_team("a", maxRuntime="10m", onOverrun="Stop")
    world.run(30)
    assert ("TimeLimitNear" in reasons(world, "a-long"), running(world)) == (True, ["a-long"])
    world.run(40)
    assert running(world) == []


def test_backfill_knows_a_teams_time_limit():
    world = JobsWorld(2, reserve_after=0)
    world.add_team("a", maxRuntime="1h")
    world.add_team("b", maxRuntime="10m")
    world.run()
    world.add_job("a-first", 1)
    world.run(1)
    world.add_job("c-big", 2, priority=1)
    world.jobs["c-big"]["spec"]["template"]["spec"]["preemptionPolicy"] = "Never"
    world.run(1)
    world.add_job("b-short", 1)
    world.run(1)

    assert running(world) == ["a-first", "b-short"]


@either
def test_a_job_that_is_not_evictable_runs_only_within_the_guarantee_and_is_no_victim(gang):
    world = JobsWorld(4)
    world.add_team("a", 2)
    world.run()
    world.add_job("a-one", 1, 2, gang=gang, evictable="false")
    world.run(2)
    world.add_job("a-two", 1, 2, gang=gang, evictable="false")
    world.run(2)
    assert running(world) == ["a-one"]

    world.add_job("a-urgent", 1, 4, priority=100)
    world.run(5)
    assert world.evicted == []

    world.delete_job("a-urgent")
    world.delete_job("a-one")
    world.run(5)
    assert running(world) == ["a-two"]


def test_a_borrower_gains_nothing_by_saying_later_that_it_is_not_evictable():
    world = JobsWorld(2)
    world.add_team("a", 2)
    world.fill("b", 1, 2)
    world.change(POD, "b0", wishes=Wishes(pinned=True))
    world.add_job("a-job", 1, 2)
    world.run(5)

    assert world.evicted == ["b0"]


def test_with_no_team_every_job_is_evictable_and_is_told_so():
    world = JobsWorld(2)
    world.add_job("a-job", 1, 2, evictable="false")
    world.run(2)
    world.add_job("b-urgent", 1, 2, priority=5)
    world.run(5)

    assert (running(world), "NotHonoured" in reasons(world, "a-job")) == (["b-urgent"], True)


def test_a_reclaim_leaves_the_fewest_gpus_idle():
    small = [run(f"b-{index}", 1, "n1") for index in range(8)]

    decision = plan(*nodes(2), team("a", 8), run("b-big", 8, "n0"), *small, job(1, 2))

    assert (len(victims_of(decision)), decision.proven) == (2, True)
    assert decision.cost.victims == ((0, 2),)


def on_notice(gang=True):
    world = JobsWorld(2, 2)
    world.add_team("a", 2)
    world.add_team("b", 2, reclaimAfter="10m")
    world.add_job("b-one", 1, 2)
    world.add_job("b-two", 1, 2)
    world.run(2)
    world.add_job("a-job", 1, 2, gang=gang)
    world.run(300)
    [warned] = [name for name in ("b-one", "b-two") if "EvictionNotice" in reasons(world, name)]
    return world, warned, ({"b-one", "b-two"} - {warned}).pop()


def evict_at(world):
    notes = (each.annotations for each in world.written if isinstance(each, Annotate))
    return [each[EVICT_AT_ANNOTATION] for each in notes if EVICT_AT_ANNOTATION in each]


@either
@pytest.mark.parametrize("restart", [False, True], ids=["", "through a hand-over"])
def test_a_borrower_is_evicted_when_its_notice_is_over_and_no_sooner(gang, restart):
    world, _, other = on_notice(gang)
    if restart:
        world.restart()
    world.run(295)
    assert world.evicted == []

    world.run(10)

    assert running(world) == ["a-job", other]
    assert evict_at(world)[0] == "1970-01-01T00:26:42Z"


def test_a_notice_is_withdrawn_when_other_room_comes_free():
    world, warned, _ = on_notice()
    world.add_node("n2", 2)
    world.run(60)

    assert (running(world), world.evicted) == (["a-job", "b-one", "b-two"], [])
    assert ("NoticeWithdrawn" in reasons(world, warned), evict_at(world)[-1]) == (True, None)


def test_a_victim_that_is_no_borrower_at_the_end_of_its_notice_stays():
    world, _, _ = on_notice()
    world.change(
        TEAM, "b", spec=world.teams["b"].spec._replace(guaranteed=(("nvidia.com/gpu", 4),))
    )
    world.run(600)

    assert world.evicted == []

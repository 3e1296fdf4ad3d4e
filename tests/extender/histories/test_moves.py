"""Moves, and reservations beside pods that never end."""

import pytest

from extender.objects.wishes import Wishes
from extender.translate.kinds import POD
from tests.extender.histories.jobs_world import JobsWorld
from tests.extender.teams.test_people import either, reasons, running


def scattered(nodes=3, **options):
    """A service has one pod on each node of four GPUs."""
    world = JobsWorld(*[4] * nodes, **options.pop("policy", {}))
    world.add_service("notes", 1, *world.nodes, **options)
    world.run()
    return world


def nodes_of(world, name):
    return sorted(world.bound(name).values())


@either
def test_the_fewest_pods_move_and_each_runs_again(gang):
    world = scattered()
    world.add_job("a-job", 1, 4, gang=gang)
    world.run(5)

    assert (len(world.evicted), len(nodes_of(world, "notes"))) == (1, 3)
    assert running(world) == ["a-job", "notes"]
    assert not world.cluster.holds.all


def test_moving_comes_before_evicting_for_good():
    world = JobsWorld(4, 4, 4)
    world.add_service("notes", 1, "n0", "n0", "n1")
    world.add_pod("bare", node="n2")
    world.add_pod("fixed", node="n1", priority=100)
    world.add_job("a-job", 1, 4, priority=10)
    world.run(5)

    assert (running(world), len(world.evicted)) == (["a-job", "bare", "fixed", "notes"], 2)


def test_a_destination_is_held_until_the_replacement_takes_it():
    world = JobsWorld(4, 4)
    world.add_service("notes", 2, "n0")
    world.add_pod("fixed", 2, node="n1")
    service = world.services.pop("notes")  # its controller is slow
    world.add_job("a-job", 1, 4)
    world.run(5)
    world.add_pod("rival", 2)
    world.run(30)
    assert running(world) == ["a-job", "fixed"]

    world.services["notes"] = service
    world.run(5)

    assert running(world) == ["a-job", "fixed", "notes"]


@pytest.mark.parametrize("steps", range(0, 45, 2))
def test_a_crash_at_any_step_loses_no_pods_place(steps):
    world = JobsWorld(4, 4)
    world.add_service("notes", 2, "n0")
    world.add_pod("fixed", 2, node="n1")
    world.run()
    world.add_job("a-job", 1, 4)
    while world.reconcile():
        pass
    for _ in range(steps):
        world.once()
    evicted = bool(world.evicted)
    world.restart()
    if evicted:
        world.add_pod("early", 2)  # kube-scheduler tries it before the replacement
    world.run(30)

    assert running(world) == ["a-job", "fixed", "notes"]
    assert len(world.evicted) == 1


def test_a_gang_moves_whole_by_being_requeued():
    world = JobsWorld(4, 2)
    world.add_pod("busy", 2, node="n1")
    world.add_job("b-gang", 2, movable="true")
    world.run(2)
    world.remove("busy")
    world.add_job("a-job", 1, 4)
    world.run(5)

    assert nodes_of(world, "b-gang") == ["n1", "n1"]
    assert ("a-job" in running(world), "Moved" in reasons(world, "b-gang")) == (True, True)


def test_a_team_makes_its_pods_movable_unless_they_say_otherwise():
    world = JobsWorld(4, 4, 4)
    world.add_team("n", movable=True)
    world.add_service("no", 1, "n0", "n1", movable=False)
    world.add_service("notes", 1, "n2", "n2", movable=None)
    world.add_job("a-job", 1, 4)
    world.run(5)

    assert (nodes_of(world, "a-job"), len(world.evicted)) == (["n2"], 2)


def test_a_budget_is_a_veto_until_it_allows_a_move():
    world = scattered(budget=0)
    world.add_job("a-job", 1, 4)
    world.run(30)
    assert world.evicted == []

    world.services["notes"] = (*world.services["notes"][:3], 1)
    world.run(5)
    assert "a-job" in running(world)


def test_moves_under_one_budget_are_made_one_after_another():
    world = scattered(4, budget=1)
    world.unready = {f"notes-{number}" for number in range(4, 100)}
    world.add_job("a-job", 2, 4)
    world.run(60)
    assert len(world.evicted) == 1

    world.unready = set()
    world.run(10)

    assert (len(world.evicted), len(world.bound())) == (2, 6)


@pytest.mark.parametrize("restart", [False, True], ids=["", "after a restart"])
def test_no_pod_is_moved_twice_within_the_interval(restart):
    world = JobsWorld(4, 6, move_interval=600)
    world.add_service("notes", 1, "n0")
    world.add_pod("busy", 4, node="n1")
    world.add_job("a-first", 1, 4)
    world.run(5)
    world.delete_job("a-first")
    world.remove("busy")
    if restart:
        world.restart()
    world.add_job("a-second", 1, 6)
    world.run(580)
    assert (len(world.evicted), running(world)) == (1, ["notes"])

    world.run(30)
    assert running(world) == ["a-second", "notes"]


def test_what_is_not_movable_stays_keeps_no_room_and_is_named():
    world = scattered(movable=False)
    world.explains = True
    world.add_job("a-job", 1, 4)
    world.run(200)
    world.add_service("replicas", 1, "", "", movable=False)
    world.run(5)

    assert (world.evicted, len(world.bound("replicas"))) == ([], 2)
    assert not world.cluster.holds.all
    world.run(120)
    assert "pods that never end are in its way: n/notes-" in world.why("a-job")
    assert "To start it, move n/notes-" in world.why("a-job")
    assert "for pods with gangsat.io/movable" in world.why("a-job")

    for name in list(world.bound("notes")):
        world.change(POD, name, wishes=Wishes(movable=True))
    world.run(5)
    assert "a-job" in running(world)


def test_a_job_that_never_preempts_moves_nobody():
    world = scattered()
    world.add_gang("a-job", 1, 4, may_preempt=False)
    world.run(5)

    assert world.evicted == []


@pytest.mark.parametrize("teams", [False, True], ids=["", "both guaranteed"])
def test_movable_pods_borrow_reserved_room_and_give_it_back_at_once(teams):
    world = JobsWorld(4, 4, reserve_after=0)
    if teams:
        world.add_team("a", 12)
        world.add_team("r", 4)
    world.add_pod("a-first", 4, node="n0")
    world.add_job("a-job", 2, 4)
    world.run(5)
    world.add_service("replicas", 1, "", "")
    world.add_service("rigid", 1, "", movable=False)
    world.run(600)
    assert (running(world), world.evicted) == (["a", "replicas"], [])

    world.remove("a-first")
    world.run(1)

    assert running(world) == ["a-job"]


@pytest.mark.parametrize("most", [2000, 2], ids=["a small cluster", "a large one"])
def test_the_remedy_names_the_pods_to_move_though_they_are_not_movable(monkeypatch, most):
    monkeypatch.setattr("extender.planning.problem.movers.MOST_FOR_A_REMEDY", most)
    world = JobsWorld(4, 4, 4)
    world.add_service("busy", 1, "n0", "n0", "n2", "n2", movable=False)
    world.add_service("notes", 1, "n1", movable=False)
    world.add_job("a-job", 1, 4)
    world.run(5)

    [waiting] = world.scheduler.view().queue
    assert waiting.report.remedies[0].facts["pods"] == (world.pods_of("notes")[0].key,)
    assert not world.evicted

"""Who is solved when, and who gets contested room."""

from dataclasses import replace

from extender.lifecycle import solving, verbs
from extender.lifecycle.entries import Lane
from extender.objects.node import Taint
from extender.translate.kinds import NODE, POD
from solver.plan import Outcome, Plan
from tests.extender.lifecycle.world import World


def deliver_all(world):
    for kind in reversed(world.events):
        while world.events[kind]:
            world.deliver(kind)
    world.now += 0.1
    world.step()


def test_a_tree_that_does_not_fit_is_solved_again_only_when_that_could_help():
    world = World(2, reserve_after=10**6)
    world.add_pod("busy", 1, node="n0")
    world.add_gang("job", 2)
    world.run(5)
    solves = world.solves

    world.store(POD, "busy", replace(world.pods["busy"], started=world.now))
    world.add_pod("tiny", 0)
    world.add_node("tainted", 8)
    world.events[NODE].clear()
    world.store(NODE, "tainted", replace(world.nodes["tainted"], taints=(Taint("other"),)))
    world.run(600)
    assert world.solves == solves

    world.refuses.add("tainted")
    world.remove("busy")
    world.run(5)
    assert world.bound("job") == {"job-0": "n0", "job-1": "n0"}


def test_small_gangs_pass_a_hard_tree_whose_solve_is_still_running():
    world = World(4, 4)
    world.add_gang("hard", 4, priority=10)
    deliver_all(world)
    turn = world.solving.pop(Lane.QUICK)
    while solving.answer(world.ctx, turn, Plan(Outcome.TIMED_OUT, "out of time")):
        pass
    world.step()
    slow = world.solving.pop(Lane.SLOW)  # and never answered

    world.add_gang("small", 2)
    world.run(1)

    assert slow.entry.root.name == "hard"
    assert set(world.bound()) == {"small-0", "small-1"}


def test_filter_says_still_planning_while_a_solve_runs():
    world = World(*[1] * 1000)
    world.add_gang("job", 2)
    deliver_all(world)
    assert world.solving

    refused = verbs.refusals(world.ctx, world.pods["job-0"], list(world.nodes))

    assert set(refused.values()) == {"gangsat: ns/job: still planning 2 pods"}
    assert len(refused) == 1000
    assert not world.ctx.outbox


def test_a_solve_is_moot_once_its_members_are_deleted():
    world = World(2)
    world.add_gang("job", 2)
    deliver_all(world)
    assert not world.solving[Lane.QUICK].moot

    world.remove("job-0")
    deliver_all(world)

    assert world.solving[Lane.QUICK].moot


def test_a_plan_that_the_cluster_overtook_is_not_carried_out():
    world = World(2)
    world.add_gang("job", 2)
    deliver_all(world)
    world.add_pod("intruder", 1, node="n0")
    deliver_all(world)

    world.run(5)

    assert world.logged("overtaken")
    assert world.bound() == {"intruder": "n0"}
    assert not world.cluster.holds.all


def test_an_older_lone_pod_gets_freed_room_before_a_younger_gang():
    world = World(2)
    world.add_pod("busy", 2, node="n0")
    world.add_pod("older", 2)
    world.run(5)
    world.add_gang("younger", 2)
    world.run(5)

    world.remove("busy")
    world.run(5)

    assert world.bound() == {"older": "n0"}


def test_a_higher_priority_takes_a_hold_away():
    world = World(2)
    world.add_pod("victim", 2, node="n0")
    world.add_gang("medium", 2, priority=5)
    world.run(5, exits=False)
    assert world.evicted == ["victim"]

    world.add_gang("high", 2, priority=10)
    world.run(5, exits=False)
    world.run(10)

    assert set(world.bound()) == {"high-0", "high-1"}
    assert world.evicted == ["victim"]


def test_a_pod_turned_away_by_a_hold_is_woken_when_it_ends():
    world = World(1, 1)
    world.add_pod("victim", 1, node="n0")
    world.add_gang("job", 2, priority=5)
    world.run(1, exits=False)
    world.add_pod("lone", 1)
    world.run(1, exits=False)
    assert "room is held for 2 pods of ns/job" in world.reasons["lone"]

    world.remove("job-0")
    world.run(1, exits=False)

    assert world.bound() == {"lone": "n1"}


def test_after_a_refusal_nobody_else_is_evicted_on_a_guess():
    world = World(1, 1, 1)
    for index in range(3):
        world.add_pod(f"low-{index}", 1, node=f"n{index}")
    world.refuses = set(world.nodes)
    world.add_gang("job", 1, priority=5)

    world.run(250)

    assert len(world.evicted) == 1
    assert "kube-scheduler refused" in world.pods["job-0"].waiting


def test_a_bug_in_one_solve_stops_no_other_tree():
    world = World(4)
    world.add_gang("cursed", 2)
    deliver_all(world)
    world.ctx.journal = lambda event, **fields: world.log.append((event, fields))

    solving.fail(world.ctx, world.solving.pop(Lane.QUICK).entry, OverflowError("model"))
    world.add_gang("fine", 2)
    world.run(1)

    assert set(world.bound()) == {"fine-0", "fine-1"}
    assert "planning failed" in world.pods["cursed-0"].waiting
    world.run(5)
    assert len(world.bound()) == 4

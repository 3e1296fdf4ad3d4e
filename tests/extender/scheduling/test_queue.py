"""Who is solved when, and who gets contested room."""

from dataclasses import replace

import pytest

from extender.objects.names import OWN_API
from extender.objects.needs import Needs, NodeRules, PodTerm
from extender.objects.node import Taint
from extender.objects.selectors import Requirement, Selector
from extender.scheduling.reasons import signed
from extender.scheduling.scheduler import Effort
from extender.translate.kinds import NODE, OWN_GROUP, POD
from solver.plan import Outcome, Plan
from tests.extender.scheduling.world import World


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


@pytest.mark.unfinished("a solve is never answered")
def test_small_gangs_pass_a_hard_tree_whose_solve_is_still_running():
    world = World(4, 4)
    world.add_gang("hard", 4, priority=10)
    world.catch_up()
    solving = world.solving.pop(Effort.QUICK)
    while world.scheduler.solved(solving, Plan(Outcome.TIMED_OUT, "out of time"), 0.0):
        pass
    world.step()
    slow = world.solving.pop(Effort.FULL)  # and never answered

    world.add_gang("small", 2)
    world.run(1)

    assert slow.root.name == "hard"
    assert set(world.bound()) == {"small-0", "small-1"}


def test_filter_says_still_planning_while_a_solve_runs():
    world = World(*[1] * 1000)
    world.add_gang("job", 2)
    world.catch_up()
    assert world.solving

    refused = world.scheduler.verbs.filter(world.pods["job-0"], list(world.nodes))

    assert {signed(why) for why in refused.values()} == {"gangsat: ns/job: still planning 2 pods"}
    assert len(refused) == 1000
    assert not world.scheduler.take_writes()


def test_a_solve_is_moot_once_its_members_are_deleted():
    world = World(2)
    world.add_gang("job", 2)
    world.catch_up()
    assert not world.solving[Effort.QUICK].moot

    world.remove("job-0")
    world.catch_up()

    assert world.solving[Effort.QUICK].moot


def test_a_plan_that_the_cluster_overtook_is_not_carried_out():
    world = World(2)
    world.add_gang("job", 2)
    world.catch_up()
    world.add_pod("intruder", 1, node="n0")
    world.catch_up()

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


def test_freed_room_stays_held_when_the_scheduler_sees_the_victim_go_first():
    world = World(1)
    world.add_pod("victim", node="n0")
    world.add_gang("job", 1, priority=5)
    world.add_pod("replacement")
    world.run(1, exits=False)

    world.remove("victim")
    world.schedule("replacement")
    world.run(30)

    assert world.bound() == {"job-0": "n0"}
    assert world.evicted == ["victim"]


def test_a_lone_pod_that_binds_between_two_plans_leaves_nothing_behind():
    world = World(1)
    world.add_pod("low", node="n0")
    world.add_pod("urgent", priority=5)
    world.run(1)
    world.preempt("urgent", n0=["low"])
    while not world.logged("cancelled"):  # the scheduler does not evict as it was told
        world.run(0.5)

    world.remove("low")
    world.run(30)

    assert world.bound() == {"urgent": "n0"}
    assert not world.cluster.holds.all
    assert not world.queue()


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
    world.catch_up()
    world.expects_errors = True

    world.scheduler.solve_failed(world.solving.pop(Effort.QUICK), OverflowError("model"))
    world.add_gang("fine", 2)
    world.run(1)

    assert set(world.bound()) == {"fine-0", "fine-1"}
    assert "planning failed" in world.pods["cursed-0"].waiting
    world.run(5)
    assert len(world.bound()) == 4


def test_hopeless_trees_on_a_busy_cluster_do_not_keep_the_solver_from_others():
    world = World(4, reserve_after=10**6)
    for index in range(5):
        world.add_gang(f"hopeless-{index}", 5, priority=10)
    world.run(5)

    for index in range(60):  # each solve takes 0.4 s, and meanwhile a pod comes and goes
        world.add_pod(f"brief-{index}", 0, node="n0")
        world.remove(f"brief-{index}")
        if index == 10:
            world.add_gang("small", 1)
        world.catch_up()
        world.now += 0.3
        if Effort.QUICK in world.solving:
            world.finish_solve(Effort.QUICK)

    assert "ns/small" in [line["group"] for line in world.logged("decision")]


def test_a_tree_that_changes_during_every_solve_does_not_keep_the_solver_from_others():
    world = World(4)
    world.add_gang("restless", 5, priority=10)
    world.catch_up()
    world.add_gang("small", 1)

    for index in range(60):
        world.change(POD, "restless-0", labels={"round": str(index)})
        world.catch_up()
        world.finish_solve(Effort.QUICK)

    assert "ns/small" in [line["group"] for line in world.logged("decision")]


def test_room_that_is_freed_just_before_a_reservation_is_used():
    world = World(2, reserve_after=0)
    world.add_pod("busy", 2, priority=5, node="n0")
    world.add_gang("job", 2, may_preempt=False)
    world.catch_up()

    world.remove("busy")
    world.catch_up()
    world.run(5)

    assert len(world.bound("job")) == 2


def test_a_reservation_ends_when_its_tree_outgrows_the_cluster():
    world = World(2, reserve_after=1)
    world.add_pod("busy", 1, node="n0")
    world.add_gang("job", 2)
    world.run(5)
    assert world.cluster.holds.all

    world.add_pod("job-2", group="job")
    world.run(1)
    world.change(OWN_GROUP, "job", minimum=3)
    world.run(5)

    assert not world.cluster.holds.all


def test_rejected_pods_are_forgotten_once_they_are_gone():
    world = World(2, reserve_after=0)
    world.add_pod("busy", 1, node="n0")
    world.add_gang("job", 2)
    world.run(5)

    for index in range(300):
        world.add_pod(f"brief-{index}")
        world.run()
        world.remove(f"brief-{index}")

    world.run()
    assert len(world.scheduler.verbs._rejected.pods) <= 2


def test_a_planned_member_that_moves_to_another_group_is_planned_there():
    world = World(1)
    world.add_pod("victim", node="n0", priority=-10)
    world.add_gang("first", 1, priority=-5)
    world.add_gang("second", 0, minimum=1)
    world.run(5, exits=False)

    world.change(POD, "first-0", group=world.groups["second"].key)
    world.run(5)

    assert world.bound() == {"first-0": "n0"}


def test_a_tree_is_solved_again_when_a_pod_that_repelled_it_from_afar_ends():
    world = World(1, 1, reserve_after=10**6)
    for name in world.nodes:
        world.change(NODE, name, labels={"zone": "a", "name": name})
    apart = PodTerm("zone", Selector(), frozenset({"ns"}))
    world.add_pod("hermit", node="n1", needs=Needs(anti_affinity=(apart,)))
    pinned = NodeRules(Selector((Requirement("name", "In", frozenset({"n0"})),)))
    world.add_gang("job", 1, needs=Needs(nodes=pinned))
    world.run(5)
    assert not world.bound("job")

    world.remove("hermit")
    world.run(5)

    assert world.bound() == {"job-0": "n0"}


def test_a_pod_that_was_being_bound_during_a_solve_can_be_a_victim_afterwards():
    world = World(2, reserve_after=10**6)
    world.add_pod("low", 1, node="n0")
    world.add_pod("late", 1)
    world.add_gang("job", 2, priority=5)
    world.catch_up()

    world.schedule("late")
    while world.solving:
        world.finish_solve(Effort.QUICK)
    world.run(5)

    assert set(world.bound()) == {"job-0", "job-1"}


def test_a_lone_pod_is_solved_again_when_its_victims_groups_become_readable():
    world = World(1)
    world.add_gang("low", 1, node="n0", whole=True)
    world.add_pod("urgent", priority=5)
    world.cluster.unreadable = frozenset({OWN_API})
    world.run(1)
    answers = world.preempt("urgent", n0=["low-0"])
    world.run(1)
    assert answers == [{}]

    world.cluster.unreadable = frozenset()
    world.scheduler.readability_changed()
    world.step()
    world.run(5)

    assert world.bound() == {"urgent": "n0"}


@pytest.mark.parametrize("fields", [{"scheduler": "another"}, {"error": "spec: is unreadable"}])
def test_preempt_declines_at_once_for_a_pod_that_will_not_be_solved(fields):
    world = World(1)
    world.add_pod("low", node="n0")
    world.add_pod("urgent", priority=5, **fields)
    world.run(1)

    assert world.preempt("urgent", n0=["low"]) == [{}]


def test_a_tree_of_too_many_different_pods_is_invalid():
    world = World(1)
    world.add_gang("job", 0, minimum=1)
    for index in range(1025):
        world.add_pod(f"job-{index}", index + 1, group="job")
    world.restart()

    assert "1025 different" in str(world.queue()["job"].report)
    assert not world.solving


def test_a_tree_passes_through_the_named_states():
    world, states = World(2, reserve_after=10**6), []

    def note():
        world.catch_up()
        states.append(world.queue()["job"].state)

    world.add_pod("busy", 2, node="n0")
    world.add_gang("job", 1, minimum=2)
    note()
    world.add_pod("job-1", group="job")
    note()
    world.run(5)
    note()
    world.unbindable = {"job-0", "job-1"}
    world.remove("busy")
    note()
    world.finish_solve(Effort.QUICK)
    note()
    world.run(0.5)
    note()

    assert states == ["Incomplete", "Solving", "Parked", "Solving", "Planned", "BackingOff"]
    assert [held.kind for held in world.scheduler.view().holds] == ["Retry"]


def test_equal_trees_share_one_verdict_and_start_in_turn():
    world = World(2, 2, reserve_after=10**6)
    for name in ("a", "b", "c", "d"):
        world.add_pod(name, node="n0" if name < "c" else "n1")
    for index in range(20):
        world.add_gang(f"job-{index:02}", 1, size=2)
    world.run(5)
    solves = world.solves

    world.remove("a")
    world.run(5)
    assert world.solves - solves <= 2

    for name in ("b", "c", "d"):
        world.remove(name)
    world.run(5)
    assert set(world.bound()) == {"job-00-0", "job-01-0"}


def test_a_tree_whose_solves_fail_holds_up_none_of_its_equals():
    world = World(2, reserve_after=10**6, max_backoff=3)
    world.expects_errors = True
    world.add_pod("busy", 2, node="n0")
    world.add_gang("first", 1, size=2)
    world.add_gang("second", 1, size=2)
    world.run(5)
    world.remove("busy")
    world.catch_up()
    failed = world.solving.pop(Effort.QUICK)
    assert failed.root.name == "first"

    for _ in range(5):
        world.scheduler.solve_failed(failed, RuntimeError("the solver died"))
    world.run(1)

    assert set(world.bound()) == {"second-0"}
    world.remove("second-0")
    world.run(2.5)  # no back-off is longer than the limit
    assert set(world.bound()) == {"first-0"}


def test_a_tree_behind_an_equal_hears_of_room_that_is_freed_during_its_own_solve():
    world = World(2, 1, reserve_after=10**6, preempt_after=100)
    world.add_pod("low", 1, node="n0")
    world.add_pod("high", 1, priority=20, node="n0")
    world.add_gang("first", 1, size=2, priority=10)
    world.add_gang("second", 1, size=2, priority=10)
    world.run(50)
    world.remove("first-0")  # it keeps its place in the queue, but waits anew before it may evict
    world.run(1)
    world.add_pod("first-0", 2, 10, "first")
    world.run(1)
    world.now += 50
    world.step()
    assert world.solving[Effort.QUICK].root.name == "second"
    world.finish_solve(Effort.QUICK)  # the question that allows victims is now under way

    world.remove("high")
    world.catch_up()
    world.run(5)

    assert world.evicted == ["low"]


@pytest.mark.unfinished("a solve is never answered")
def test_a_hold_ends_at_its_expiry_if_the_next_solve_never_comes():
    world = World(2)
    world.unbindable = {"job-0", "job-1"}
    world.add_gang("job", 2)
    world.run(0.5)
    [hold] = world.cluster.holds
    world.solving[Effort.QUICK] = None  # the solver is busy for good

    world.now = hold.expires
    world.step()

    assert not world.cluster.holds.all

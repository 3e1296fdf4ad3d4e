"""Evictions that must not happen, or not happen again."""

import pytest

from extender.objects.needs import Needs
from extender.objects.others import Budget, VolumeClaim
from extender.objects.selectors import Requirement, Selector
from extender.scheduling.scheduler import Effort
from extender.translate.kinds import POD
from tests.extender.scheduling.world import GPU, World

UNSEEN = Needs(((GPU, 1), ("pods", 1)), unseen=("something new",))


def full(count, **policy):
    """One-GPU nodes, each with a pod of priority 0."""
    world = World(*[1] * count, **policy)
    for index in range(count):
        world.add_pod(f"low-{index}", node=f"n{index}", labels={"name": f"low-{index}"})
    return world


def guard(world, name):
    selector = Selector((Requirement("name", "In", frozenset({name})),))
    world.cluster.running.put_budget(Budget("ns", name, selector, allowed=0))


def test_victims_that_were_left_to_the_scheduler_are_not_joined_by_others():
    world = full(2)
    world.add_pod("urgent", priority=5, needs=UNSEEN)
    world.run(1)
    world.change(POD, "low-0", started=1.0)  # the solver would rather take the younger one
    world.run(1)

    answers = world.preempt("urgent", n0=["low-0"], n1=["low-1"])
    world.run(2)

    assert answers == [{"n0": [world.pods["low-0"].uid]}]
    assert world.evicted == []
    world.remove("low-0")
    world.run(30)
    assert world.bound() == {"urgent": "n0", "low-1": "n1"}


def test_the_choice_among_the_schedulers_victims_respects_budgets():
    world = full(2)
    world.add_pod("urgent", priority=5, needs=UNSEEN)
    world.run(1)
    guard(world, "low-0")

    [answer] = world.preempt("urgent", n0=["low-0"], n1=["low-1"])

    assert list(answer) == ["n1"]


def test_a_pod_that_the_scheduler_asked_about_before_the_watch_showed_it_still_preempts():
    world = full(2)
    world.run(1)
    world.add_pod("urgent", priority=5)

    assert world.preempt("urgent", n1=["low-1"]) == [{}]
    world.run(30)

    assert world.bound() == {"low-0": "n0", "urgent": "n1"}


def test_a_call_that_outlives_its_leader_gets_no_victims():
    world = full(1)
    world.add_pod("urgent", priority=5, needs=UNSEEN)
    world.run(1)
    world.scheduler.close()

    assert world.preempt("urgent", n0=["low-0"]) == [{}]
    assert not world.cluster.holds.all


def test_a_budget_that_ran_out_during_the_solve_is_respected():
    world = full(2)
    world.change(POD, "low-1", priority=1)
    world.add_gang("job", 1, priority=5)
    world.catch_up()
    world.finish_solve(Effort.QUICK)  # there is no free room; victims are sought next

    guard(world, "low-0")
    world.run(5)

    assert world.evicted == ["low-1"]


def test_a_refusal_of_free_room_leads_to_no_eviction_on_a_guess():
    world = full(2)
    world.add_node("free", 1)
    world.refuses = set(world.nodes)
    world.add_gang("job", 1, priority=5)

    world.run(100)
    assert world.evicted == []

    world.refuses.remove("n1")
    world.preempt("job-0", n1=["low-1"])
    world.run(10)
    assert world.evicted == ["low-1"]
    assert world.bound("job") == {"job-0": "n1"}


def test_a_node_offered_for_one_member_vouches_for_none_with_other_volumes():
    world = full(2)
    world.add_gang("job", 2, priority=5)
    for name in ("job-0", "job-1"):
        world.change(POD, name, volumes=(name,))
    world.restart()
    for name in ("job-0", "job-1"):
        world.cluster.table(VolumeClaim)["ns", name] = VolumeClaim("ns", name, volume="")
    world.run(1)

    world.preempt("job-0", n0=["low-0"], n1=["low-1"])
    world.run(5)
    assert world.evicted == []

    world.preempt("job-1", n0=["low-0"])
    world.run(5)
    assert world.bound() == {"job-0": "n1", "job-1": "n0"}


def test_a_tree_that_never_binds_evicts_ever_more_rarely():
    world = full(1)
    world.unbindable.add("job-0")
    world.add_gang("job", 1, priority=5)

    for _ in range(6 * 60):  # six hours, in which each victim is recreated
        if "low-0" not in world.pods:
            world.add_pod("low-0")
        world.run(60)

    assert 3 <= len(world.evicted) <= 10
    assert "It may evict again after" in world.pods["job-0"].waiting


def test_nobody_is_evicted_for_members_of_another_scheduler():
    world = full(1)
    world.add_node("spare", 1)
    world.add_gang("job", 1, priority=5, node="spare")
    world.add_pod("job-1", priority=5, group="job", scheduler="another")
    world.restart()

    world.run(5)

    assert world.evicted == []


def test_a_plan_that_waited_for_the_rate_limit_looks_for_free_room_first():
    world = full(3, evictions_per_minute=1)
    world.change(POD, "low-2", priority=9)
    world.add_gang("first", 1, priority=5)
    world.add_gang("second", 1, priority=5)
    world.run(10)
    assert len(world.evicted) == 1

    world.remove("low-2")
    world.run(100)

    assert len(world.evicted) == 1
    assert world.bound("second") == {"second-0": "n2"}


def test_an_endless_grace_period_does_not_hold_a_plan_for_ever():
    world = World(1, 1)
    world.add_pod("lingering", node="n0", deadline=world.now + 10**8)
    world.add_pod("busy", node="n1", priority=9)
    world.add_gang("job", 1, priority=5)
    world.run(5, exits=False)
    world.remove("busy")

    world.run(2 * 3600, exits=False)

    assert world.bound() == {"job-0": "n1"}


def test_pods_that_are_long_stuck_cost_a_tree_no_failed_plans():
    world = World(*[1] * 9)
    for index in range(8):
        world.add_pod(f"stuck-{index}", node=f"n{index}", deadline=1.0)
    world.add_pod("low", node="n8")
    world.add_gang("job", 1, priority=5)

    world.run(1, exits=False)

    assert world.evicted == ["low"]
    assert not world.logged("cancelled")


@pytest.mark.parametrize(("protected", "released"), [("other", ["job-0"]), ("ns", [])])
def test_a_half_bound_gang_is_released_unless_its_namespace_is_protected(protected, released):
    world = World(2, protected_namespaces=frozenset({protected}))
    world.unbindable.add("job-1")
    world.add_gang("job", 2, controller="Job")

    world.run(400)

    assert world.evicted == released
    assert "Released" in [event.reason for event in world.events_of("job")]


def test_a_unit_that_grows_before_its_eviction_is_not_evicted_in_part():
    world = World(1, 1)
    world.add_gang("low", 1, node="n0", whole=True)
    world.add_gang("job", 1, priority=5)
    world.add_pod("busy", node="n1", priority=9)
    world.catch_up()
    while world.solving:
        world.finish_solve(Effort.QUICK)

    world.add_pod("low-1", 0, group="low", node="n1")
    world.run(5)

    assert sorted(world.evicted) == ["low-0", "low-1"]


def test_victims_that_the_scheduler_evicts_are_counted_once_they_go():
    world = full(2)
    world.add_pod("urgent", priority=5)
    world.run(1)
    world.preempt("urgent", n0=["low-0"])
    world.run(1)
    assert not world.logged("evicted")

    world.change(POD, "low-0", deadline=world.now + 30)
    world.run(5)
    world.remove("low-1")
    world.run(5)

    assert [line["pod"] for line in world.logged("evicted")] == ["ns/low-0"]

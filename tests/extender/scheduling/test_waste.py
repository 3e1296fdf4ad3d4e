"""Evictions are not wasted where that can be helped, and an event says why if they are."""

from dataclasses import replace

import pytest

from extender.objects.group import Ref
from extender.objects.job_state import JobState
from extender.scheduling.writes import Delete, Mark, Suspend
from extender.translate.kinds import JOB, NODE, POD
from tests.extender.scheduling.world import World


def evicting(victim_node=0, members=1):
    """`medium` waits for its victims to exit. The other node has a pod that nobody may evict."""
    world = World(*[1] * (members + 1))
    for index in range(members + 1):
        low = index == victim_node or (members > 1 and index < members)
        world.add_pod(f"low-{index}" if low else "fixed", priority=99 * (not low), node=f"n{index}")
    world.add_gang("medium", members, priority=5)
    world.run(1, exits=False)
    assert world.evicted
    return world


def said(world, reason):
    return [event.message for event in world.events_of("medium") if event.reason == reason]


@pytest.mark.parametrize("victim_node", [0, 1])
def test_a_higher_priority_prefers_room_that_nobody_has_evicted_for(victim_node):
    world = evicting(victim_node)
    world.change(POD, "fixed", deadline=world.now + 30)
    world.add_gang("high", 1, priority=9)

    world.run(1, exits=False)
    world.run(5)

    assert world.bound() == {"medium-0": f"n{victim_node}", "high-0": f"n{1 - victim_node}"}
    assert not said(world, "PlanCancelled")


def test_a_higher_priority_takes_that_room_rather_than_evict():
    world = evicting()
    world.change(POD, "fixed", priority=7)
    world.add_gang("high", 1, priority=9)

    world.run(1, exits=False)
    world.run(5)

    assert world.bound() == {"high-0": "n0", "fixed": "n1"}


def test_a_tree_that_never_preempts_does_not_take_the_room_of_anothers_victims():
    world = evicting()
    world.add_gang("polite", 1, priority=9, may_preempt=False)

    world.run(1, exits=False)
    world.run(5)
    assert world.bound() == {"medium-0": "n0", "fixed": "n1"}

    world.remove("medium-0")
    world.run(5)
    assert world.bound("polite") == {"polite-0": "n0"}


def test_a_record_that_the_next_leader_rejects_leaves_an_event():
    world = evicting()
    world.store(NODE, "n0", None)

    world.restart()
    world.run(1)

    [message] = said(world, "PlanCancelled")
    assert "when a new leader took over" in message
    assert "n0" in message


def test_so_does_a_record_that_went_with_its_first_member():
    world = evicting(members=2)
    world.remove(next(pod.name for pod in world.members("medium") if '"plan"' in pod.record))

    world.restart()
    world.run(1)

    assert said(world, "PlanCancelled") == [
        "its plan did not hold when a new leader took over: its record was incomplete"
    ]


def test_a_plan_that_goes_on_without_a_member_says_so():
    world = World(2)
    world.add_pod("low", 2, node="n0")
    world.add_gang("medium", 2, priority=5, minimum=1)
    world.run(1, exits=False)

    world.remove("medium-1")
    world.run(5)

    assert world.bound() == {"medium-0": "n0"}
    assert said(world, "PlanReduced") == ["medium-1 is no longer pending"]


def test_a_job_that_gains_a_pod_while_it_is_marked_is_still_suspended():
    world = World(1, 1, 1)
    job = JobState(Ref("batch/v1", "Job", "ns", "job", "uid-of-job"), "1")
    world.cluster.put(JOB, ("ns", "job"), (job,))
    world.add_gang("job", 2, whole=True, made_by=job.ref.uid, controller="Job")
    world.run(5)
    world.add_gang("high", 2, priority=9)
    world.catch_up()
    while not any(isinstance(write, Mark) for write, _ in world.writes):
        if world.solving:
            world.finish_solve(next(iter(world.solving)))
        else:
            world.land()
            world.reply() if world.replies else None
    [free] = world.nodes.keys() - world.bound().values()
    world.store(POD, "late", replace(world.pods["job-0"], name="late", uid="late", node=free))

    world.run(1)

    assert [type(w) for w in world.written if isinstance(w, Delete | Suspend)] == [Suspend]
    assert world.pods["late"].disruption == world.pods["job-0"].disruption


def test_a_victim_does_not_start_again_where_the_rest_of_its_preemptor_will_go():
    world = World(4, 4, 2)
    world.add_gang("low", 1, size=2, node="n0")
    world.add_pod("slow", size=2, node="n0")
    world.add_pod("other", size=2, priority=4, node="n1")
    world.add_pod("fixed", size=2, priority=99, node="n2")
    world.add_gang("elastic", 2, size=4, priority=5, minimum=1)
    world.run(1, exits=False)
    world.remove("low-0")
    world.add_pod("low-again", size=2, group="low")

    world.run(5, exits=False)
    assert not world.bound("low")
    assert any("ns/elastic" in event.message for event in world.events_of("low"))
    world.run(5)
    assert sorted(world.bound()) == ["elastic-0", "elastic-1", "fixed"]

    world.remove("fixed")
    world.run(5)
    assert world.bound("low") == {"low-again": "n2"}

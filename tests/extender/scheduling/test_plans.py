"""Recording a plan, and keeping room for members that do not exist yet."""

from dataclasses import replace

from extender.objects.group import Expected, GroupKey
from extender.objects.job import PodSet, Template
from extender.objects.names import OWN_API, PLAN_ANNOTATION
from extender.scheduling.execution import record
from extender.scheduling.scheduler import Effort
from extender.translate.kinds import OWN_GROUP
from tests.extender.scheduling.world import World


def planned(count, **gang):
    """A sleeping gang that has just got its plan, whose record is yet to be written."""
    world = World(count)
    world.add_gang("job", count, unschedulable=True, **gang)
    world.catch_up()
    world.finish_solve(Effort.QUICK)
    return world


def test_a_member_at_the_barrier_is_recorded_again_after_a_failed_write():
    world = planned(2)
    world.schedule("job-0")
    world.land(fault="down")

    world.run(5)

    assert len(world.bound()) == 2
    assert not world.logged("cancelled")


def test_the_whole_record_is_written_again_as_it_was():
    world = planned(2)
    world.land(fault="lost")
    first = world.pods["job-0"].record

    world.run(5)

    records = [w.annotations.get(PLAN_ANNOTATION) for w in world.written if hasattr(w, "nominate")]
    assert [text for text in records if text and '"plan"' in text] == [first, first]
    assert not record.plan_on(world.pods["job-1"])
    assert len(world.bound()) == 2


def test_a_plan_whose_first_member_leaves_between_two_tries_is_made_again():
    world = planned(3, minimum=2)
    world.land(fault="down")
    world.reply()

    world.remove("job-0")
    world.run(5)

    assert set(world.bound()) == {"job-1", "job-2"}


def test_a_plan_whose_members_are_deleted_is_not_logged_as_bound():
    world = World(1)
    world.add_pod("victim", node="n0")
    world.add_gang("job", 1, priority=5)
    world.run(1, exits=False)

    world.remove("job-0")
    world.run(1)

    assert not world.logged("bound")
    assert [line["evicted"] for line in world.logged("cancelled")] == [True]
    assert not world.cluster.holds.all


def test_a_leftover_that_does_not_fit_does_not_disturb_the_wait_for_expected_members():
    world = World(3)
    world.add_gang("main", 1)
    world.add_gang("extra", 1, size=4)
    top = GroupKey(OWN_API, "ns", "top", composite=True)
    main = world.groups["main"]
    world.store(OWN_GROUP, "top", replace(main, key=top, ref=main.ref._replace(name="top")))
    expected = Expected(3, (PodSet(Template(world.pods["main-0"].needs), range(3), first=1),))
    world.change(OWN_GROUP, "main", parent=top, expected=expected)
    world.change(OWN_GROUP, "extra", parent=top)
    world.restart()

    world.run(10)
    assert world.solves < 10
    assert len(world.cluster.holds.of_pod) == 2

    world.add_pod("main-1", group="main")
    world.add_pod("main-2", group="main")
    world.run(5)
    assert set(world.bound()) == {"main-0", "main-1", "main-2"}


def test_a_member_that_comes_after_the_timeout_binds_only_with_room_held_for_the_rest():
    world = World(3, expect_timeout=5)
    world.add_gang("job", 1)
    pods = PodSet(Template(world.pods["job-0"].needs), range(3), first=1)
    world.change(OWN_GROUP, "job", expected=Expected(3, (pods,)))
    world.run(10)
    assert not world.cluster.holds.of_pod

    world.add_pod("other")
    world.run(1)
    world.add_pod("job-1", group="job")
    world.run(2)
    assert set(world.bound()) == {"job-0", "other"}

    world.remove("other")
    world.run(3)
    assert (set(world.bound()), len(world.cluster.holds.of_pod)) == ({"job-0", "job-1"}, 1)
    world.run(10)
    assert not world.cluster.holds.of_pod

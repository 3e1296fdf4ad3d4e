"""A plan on empty room: its members take offered nodes, and get their record with the Binding."""

from collections import Counter

import pytest

from extender.scheduling.execution import record
from extender.scheduling.scheduler import Effort
from extender.scheduling.viewing.recorded import recorded_view
from extender.scheduling.writes import Annotate, Bind
from extender.translate.kinds import POD
from tests.extender.scheduling.world import World


def patched(world):
    return [write.pod.name for write in world.written if isinstance(write, Annotate)]


def plan(world):
    world.catch_up()
    while world.solving:
        world.finish_solve(Effort.QUICK)


def held(world):
    holds = world.scheduler.view().holds
    return {pod.name: node for hold in holds for pod, node in hold.placements}


def passes(world, name, *nodes):
    refused = world.scheduler.verbs.filter(world.pods[name], nodes)
    return [node for node in nodes if node not in refused]


def test_members_that_are_awake_are_bound_with_their_record_and_never_patched():
    world = World(4, 4)
    world.add_gang("job", 8)
    world.run(5)

    assert patched(world) == []
    assert {name: record.head_of(pod).node for name, pod in world.pods.items()} == world.bound()
    [recorded] = record.recorded_plans(world.cluster)
    assert sorted(recorded.members.values()) == ["n0"] * 4 + ["n1"] * 4


def test_only_the_member_that_was_turned_away_is_patched():
    world = World(4)
    world.add_gang("job", 1, minimum=4)
    world.run(1)
    world.written.clear()

    for index in (1, 2, 3):
        world.add_pod(f"job-{index}", group="job")
    world.run(1)

    assert patched(world) == ["job-0"]
    assert len(world.bound()) == 4
    assert not world.pods["job-0"].waiting


def test_a_member_that_fell_asleep_unseen_is_woken_when_the_watch_shows_it():
    world = World(2)
    world.add_gang("job", 2)
    plan(world)

    world.awake.discard("job-1")
    world.change(POD, "job-1", unschedulable=True)
    world.run(1)

    assert patched(world) == ["job-1"]
    assert len(world.bound()) == 2


def test_a_plan_that_stalls_is_written_out_for_status_and_the_next_leader():
    world = World(2)
    world.add_gang("job", 2)
    plan(world)
    world.awake.clear()
    world.refuses = {"n0"}

    world.run(8)

    [hold] = recorded_view(world.cluster, world.now).holds
    assert len(hold.placements) == 2
    world.refuses = set()
    world.restart()
    world.awake |= world.pods.keys()
    world.run(5)
    assert world.logged("resumed")
    assert len(world.bound()) == 2


@pytest.mark.parametrize(("size", "sample"), [(4, 1), (4, 3), (1, 2)])
def test_under_any_sampling_a_gang_takes_no_more_nodes_than_planned(size, sample):
    world = World(*[size] * 12)
    world.sample = sample
    world.add_gang("job", 2 * size)
    world.run(5)

    assert sorted(Counter(world.bound().values()).values()) == [size, size]
    assert not world.logged("cancelled")


@pytest.mark.parametrize(("count", "landed"), [(3, [2]), (6, [0]), (6, [0, 3])])
def test_after_a_crash_between_two_binds_the_rest_go_to_their_recorded_nodes(count, landed):
    world = World(3, 3)
    world.add_gang("job", count)
    plan(world)
    planned = held(world)
    for name in planned:
        world.schedule(name)
    for index in landed:
        world.land(index)
        world.reply()
    assert len(world.bound()) == len(landed)

    world.add_node("tighter", count - len(landed))
    world.add_pod("rival", 3)
    world.restart()
    world.run(5)

    assert world.bound("job") == planned
    assert len({record.head_of(pod).id for pod in world.members("job")}) == 1


def test_no_bind_of_a_large_plan_is_sent_until_the_one_with_the_whole_plan_has_landed():
    world = World(6)
    world.add_gang("job", 6)
    plan(world)
    for name in sorted(world.awake):
        world.schedule(name)

    world.land(fault="down")
    world.reply()

    assert not [write for write, _ in world.writes if isinstance(write, Bind)]
    world.run(5)
    assert len(world.bound()) == 6
    assert not world.logged("cancelled")


@pytest.mark.parametrize(("busy", "patches"), [(0, 4), (250, 0)], ids=["sampled", "few nodes fit"])
def test_members_that_share_a_node_are_nominated_at_once_if_samples_will_hide_it(busy, patches):
    world = World(*[4] * 300)
    for index in range(busy):
        world.add_pod(f"busy-{index}", 4, node=f"n{index}")
    world.add_gang("job", 4)
    world.run()

    assert len(world.bound("job")) == 4
    assert len(patched(world)) == patches

"""Victims that end by themselves while the solver is choosing them."""

import pytest

from tests.extender.scheduling.world import World


@pytest.mark.parametrize("ended", [["old-0"], ["old-0", "old-1"]])
@pytest.mark.parametrize("whole", [False, True])
def test_a_plan_does_not_wait_for_a_victim_that_is_gone_already(ended, whole):
    world = World(2, 2)
    world.add_gang("old", 2, 2, minimum=1, whole=whole)
    world.run()
    world.add_gang("job", 2, 2, priority=10)
    world.catch_up()
    [effort] = world.solving
    world.finish_solve(effort)  # it does not fit in free room, so now victims are sought
    assert world.solving

    for name in ended:
        world.remove(name)
    world.catch_up()
    world.run(1)

    assert len(world.bound("job")) == 2
    assert {*world.evicted, *ended} == {"old-0", "old-1"}

"""Lost work in a scheduler that runs: as time passes, and as checkpoints are reported."""

from extender.objects.checkpoints import Checkpoints
from extender.objects.policy import VictimCost
from extender.scheduling.writes import Event
from extender.translate.kinds import OWN_GROUP, POD
from tests.extender.scheduling.world import World


def old_and_young():
    world = World(8, 8, victim_cost=VictimCost.WORK)
    world.add_pod("old", 8, node="n0", started=world.now - 900)
    world.add_pod("young", 8, node="n1", started=world.now - 80)
    return world


def test_a_plan_under_way_outlives_the_prices_that_chose_it():
    world = old_and_young()
    world.add_gang("job", 1, 8, priority=10)
    world.run(exits=False)
    world.change(POD, "old", checkpoints=Checkpoints(at=int(world.now)))
    world.run(60, exits=False)
    world.run(5)

    [line] = world.logged("evicted")
    assert (line["pod"], line["lost"]) == ("ns/young", 8 * (80 + 120))
    assert (world.bound("job"), world.logged("cancelled")) == ({"job-0": "n1"}, [])


def test_a_time_in_the_future_is_ignored_with_one_event():
    world = old_and_young()
    for ahead in (500, 600):
        world.change(POD, "old", checkpoints=Checkpoints(at=int(world.now) + ahead))
        world.run()
    world.add_gang("job", 1, 8, priority=10)
    world.run(5)

    said = [w.message for w in world.written if isinstance(w, Event) and w.reason == "NotHonoured"]
    assert said == ["gangsat.io/checkpointed-at is ignored: it is in the future"]
    assert world.bound("job") == {"job-0": "n1"}


def test_a_checkpoint_costs_no_solve():
    world = World(8)
    world.add_gang("runs", 1, 8)
    world.add_gang("waits", 1, 8)
    world.run(10)
    solves = world.solves

    world.change(OWN_GROUP, "runs", checkpoints=Checkpoints(at=int(world.now)))
    world.run(10)

    assert (world.solves, list(world.bound())) == (solves, ["runs-0"])

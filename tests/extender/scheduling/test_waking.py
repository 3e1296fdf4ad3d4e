"""Events that free room without an exit, and what a hand-over must not forget."""

from dataclasses import replace

from extender.objects.needs import Needs, NodeRules
from extender.objects.selectors import Requirement, Selector
from extender.planning.causes.why import Why
from extender.planning.stages import deciding
from extender.scheduling.queue import sweep
from extender.translate.kinds import NODE, OWN_GROUP
from tests.extender.scheduling.world import GPU, World


def causes(world, name):
    return {cause.code: cause.facts for cause in world.queue()[name].report.causes}


def test_a_lone_pod_that_bind_refused_for_a_hold_is_woken_when_the_hold_ends():
    world = World(2, reserve_after=0)
    world.add_pod("busy", node="n0")
    world.add_gang("job", 2)
    world.run(5)
    world.add_pod("lone")
    world.awake.clear()
    world.catch_up()
    answers = []
    world.scheduler.verbs.bind(world.pods["lone"], "n0", answers.append)
    assert list(map(str, answers)) == ["room is held for 2 pods of ns/job"]

    world.remove("job-0")
    world.remove("job-1")
    world.run(5)

    assert world.pods["lone"].node == "n0"


def test_a_unit_becomes_a_victim_when_its_higher_member_in_another_pool_exits():
    world = World(1, 1)
    world.change(NODE, "n0", labels={"pool": "a"})
    world.add_gang("unit", 0, minimum=1, whole=True)
    world.add_pod("unit-low", group="unit", node="n0")
    world.add_pod("unit-high", priority=10, group="unit", node="n1")
    in_a = NodeRules(Selector((Requirement("pool", "In", frozenset("a")),)))
    world.add_gang("job", 1, priority=5, needs=Needs(((GPU, 1), ("pods", 1)), in_a))
    world.run(5)
    assert not world.evicted

    world.remove("unit-high")
    world.run(5)

    assert world.bound() == {"job-0": "n0"}


def test_the_room_of_a_nominee_that_ends_unbound_is_used():
    world = World(2)
    world.others.add("nominee")
    world.add_pod("nominee", 2, 10, scheduler="other", nominated="n0")
    world.add_gang("job", 2)
    world.run(5)
    assert not world.bound()

    world.remove("nominee")
    world.run(5)

    assert len(world.bound("job")) == 2


def test_a_lone_pod_preempts_once_the_nominee_that_was_in_its_way_has_gone():
    world = World(2)
    world.others.add("nominee")
    world.add_pod("low", 2, node="n0")
    world.add_pod("nominee", 2, 10, scheduler="other", nominated="n0")
    world.add_pod("lone", 2, 5)
    world.run()
    world.preempt("lone", n0=["low"])
    world.run(5)
    assert not world.evicted

    world.remove("nominee")
    world.run(5)

    assert world.bound() == {"lone": "n0"}


def test_jobs_of_the_same_second_keep_their_order_through_a_hand_over():
    world = World(1)
    world.add_pod("busy", node="n0")
    for name in "cab":
        world.add_gang(name, 1)
        world.store(OWN_GROUP, name, replace(world.groups[name], created=1000.0))
        world.catch_up()
    world.run(5)

    world.restart()
    world.run(5)

    assert list(world.queue()) == ["c", "a", "b"]


def test_a_waiting_job_names_the_holder_of_the_room_that_it_lacks_and_no_other():
    world = World(2, 2, reserve_after=0)
    world.explains = True
    pools = {}
    for node, pool in ("n0", "a"), ("n1", "b"):
        world.change(NODE, node, labels={"pool": pool})
        world.add_pod(f"busy-{pool}", node=node)
        pools[pool] = NodeRules(Selector((Requirement("pool", "In", frozenset(pool)),)))
        world.add_gang(f"big-{pool}", 2, needs=Needs(((GPU, 1), ("pods", 1)), pools[pool]))
    world.run(5)
    world.add_gang("job", 1, needs=Needs(((GPU, 1), ("pods", 1)), pools["b"]))
    world.run(5)

    assert causes(world, "job")[Why.HELD_FOR] == {"jobs": ("ns/big-b",)}


def test_the_sweep_starts_what_a_lost_event_has_left_waiting():
    world = World(2, sweep_interval=60, reserve_after=10**6)
    world.add_pod("busy", 2, node="n0")
    world.add_gang("job", 2)
    world.run(5)
    world.remove("busy")
    world.deliver(next(kind for kind, events in world.events.items() if events), lost=True)

    world.run(50)
    assert not world.bound()
    world.run(10)

    assert len(world.bound("job")) == 2
    assert world.logged("swept") == [{"group": "ns/job"}]


def test_the_sweeps_share_includes_the_time_to_build_its_problems(monkeypatch):
    world = World(2, sweep_interval=1, reserve_after=10**6)
    world.add_pod("busy", 2, node="n0")
    world.add_gang("job", 2)
    world.run(5)
    builds, build = [], deciding.build

    def slowly(*arguments):
        builds.append(world.now)
        world.now += 1
        return build(*arguments)

    monkeypatch.setattr(deciding, "build", slowly)
    world.run(400)
    monkeypatch.undo()

    assert 10 < len(builds) <= 400 * sweep.SHARE + 2

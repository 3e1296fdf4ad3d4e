"""What a pod's exit, an arrival and mere waiting cost when many trees wait."""

from dataclasses import replace

import pytest

from extender.cluster.intake import take_in
from extender.objects.needs import Needs, NodeRules, PodTerm
from extender.objects.selectors import Requirement, Selector
from extender.planning.room.shortage import MAX_RESERVATIONS
from extender.scheduling.reporting.reports import WRITES_BURST, WRITES_PER_SECOND
from extender.scheduling.scheduler import Effort
from extender.translate.kinds import NODE, OWN_GROUP, kind_of
from tests.extender.devices.builders import GPU as DRIVER
from tests.extender.devices.builders import device_class, devices, pool
from tests.extender.scheduling.world import GPU, World

DEEP = 60
APART = (PodTerm("name", Selector((Requirement("app", "Exists"),)), frozenset({"ns"})),)


def on(name):
    return NodeRules(Selector((Requirement("pool", "In", frozenset({name})),)))


def full(nodes=4, size=4, **policy):
    """Nodes with a pod on each GPU, two to a rack."""
    world = World(**{"reserve_after": 10**6} | policy)
    for index in range(nodes):
        name = f"n{index}"
        world.add_node(name, size)
        labels = {"name": name, "rack": f"r{index // 2}", "pool": "main"}
        allocatable = (("cpu", 64_000), *world.nodes[name].allocatable)
        world.change(NODE, name, labels=labels, allocatable=allocatable)
        for number in range(size):
            world.add_pod(f"busy-{index}-{number}", node=name)
    world.run()
    return world


def asking(gpus, cpu, **needs):
    return {"needs": Needs((("cpu", cpu), (GPU, gpus), ("pods", 1)), **needs)}


def cost_of(world, act, seconds):
    """The decisions and the writes that follow."""
    decisions, writes = len(world.logged("decision")), len(world.written)
    act()
    world.run(seconds)
    return len(world.logged("decision")) - decisions, len(world.written) - writes


def with_launcher(world, name, index):
    world.add_gang(name, 3, minimum=4, **asking(1, 100 + index))
    world.add_pod(f"{name}-launcher", group=name, needs=Needs((("cpu", 1), ("pods", 1))))


def in_one_rack(world, name, index):
    world.add_gang(name, 2, **asking(1, 100 + index))
    world.change(OWN_GROUP, name, topology="rack")


GANGS = {
    "equal": lambda world, name, index: world.add_gang(name, 3),
    "sizes differ": lambda world, name, index: world.add_gang(name, 3 + index % 6, 1 + index // 6),
    "shapes differ": lambda world, name, i: world.add_gang(name, 3, **asking(1, 100 + i)),
    "priorities differ": lambda world, name, index: world.add_gang(name, 3, priority=-index),
    "with anti-affinity": lambda w, name, _: w.add_gang(
        name, 3, **asking(1, 1, anti_affinity=APART)
    ),
    "with a launcher that fits": with_launcher,
    "enough GPUs, in different racks": in_one_rack,
}


@pytest.mark.parametrize("add", GANGS.values(), ids=GANGS)
def test_an_exit_that_helps_nobody_costs_a_few_solves_and_writes(add):
    world = full(sweep_interval=10**6)
    world.explains = True
    world.remove("busy-3-0")
    for index in range(DEEP):
        add(world, f"job-{index:02}", index)
    world.run(60)

    decisions, writes = cost_of(world, lambda: world.remove("busy-0-0"), 600)

    assert not world.bound("job")
    assert decisions <= 2
    assert writes <= 10


def test_room_that_suits_every_tree_costs_solves_only_for_those_that_get_it():
    world = full()
    for index in range(DEEP):
        world.add_gang(f"job-{index:02}", 2, **asking(1, 100 + index))
    world.run(5)

    def exits():
        for number in range(4):
            world.remove(f"busy-0-{number}")

    decisions, _ = cost_of(world, exits, 5)

    assert {name[:6] for name in world.bound("job")} == {"job-00", "job-01"}
    assert decisions == 2


def test_trees_that_are_short_of_different_things_get_room_in_queue_order():
    world = full()
    world.add_gang("too-large", 5)
    world.add_gang("first", 1, size=2)
    world.add_gang("second", 2)
    world.add_gang("third", 1, size=2)
    world.run(5)

    for number in range(4):
        world.remove(f"busy-0-{number}")
    world.solving[Effort.QUICK] = None  # the solver is busy until all four exits are seen
    world.catch_up()
    world.solving.clear()
    world.step()
    world.run(5)

    assert {name for name in world.bound() if "busy" not in name} == {
        "first-0",
        "second-0",
        "second-1",
    }


def test_a_tree_that_comes_to_lack_something_else_is_woken_by_that():
    world = full(1, 2)
    world.add_pod("hog", node="n0", needs=Needs((("cpu", 63_999),)))
    world.add_gang("job", 2, **asking(1, 1))
    world.run(1)

    assert cost_of(world, lambda: [world.remove(f"busy-0-{i}") for i in (0, 1)], 1)[0] == 0
    world.remove("hog")
    world.run(1)

    assert len(world.bound("job")) == 2


def test_the_numbers_of_every_tree_are_refreshed_in_turn():
    world = full(4, 8)
    world.explains = True
    for index in range(6):
        world.add_gang(f"job-{index}", 40)
    world.run(60)
    before = [world.pods[f"job-{index}-0"].waiting for index in range(6)]

    for number in range(6):
        world.remove(f"busy-0-{number}")
        world.run(60)

    assert all(world.pods[f"job-{i}-0"].waiting != text for i, text in enumerate(before))


def beyond_counting(count=DEEP):
    """Gangs that lack no room, but nodes to keep apart on: each exit has them all solved again."""
    world = full()
    for number in range(3):
        world.remove(f"busy-0-{number}")
    for index in range(count):
        fields = asking(1, 1, anti_affinity=APART) | {"labels": {"app": "x"}}
        world.add_gang(f"job-{index:02}", 3, **fields)
    return world


def test_messages_that_change_only_in_numbers_share_one_budget():
    world = beyond_counting(30)
    world.explains = True
    world.run(60)
    before = world.pods["job-29-0"].waiting

    decisions, writes = cost_of(world, lambda: world.remove("busy-1-0"), 10)

    assert decisions >= 30
    assert 0 < writes <= WRITES_BURST + 10 * WRITES_PER_SECOND + 5
    world.run(100)
    assert world.pods["job-29-0"].waiting != before


def test_a_new_tree_does_not_pass_them_into_freed_room():
    world = beyond_counting(10)
    world.add_node("other", 1)
    world.change(NODE, "other", labels={"pool": "other", "name": "other"})
    world.add_pod("last", node="other", labels={"app": "x"}, needs=Needs())
    needs = Needs(((GPU, 1), ("pods", 1)), on("other"))
    world.add_gang("older", 1, needs=replace(needs, anti_affinity=APART))
    world.change(NODE, "other", allocatable=((GPU, 1), ("pods", 100)))
    world.run(5)
    world.remove("last")
    world.catch_up()

    world.add_gang("newer", 1, needs=needs)
    world.run(5)

    assert world.bound("older")
    assert not world.bound("newer")
    assert "Unschedulable" in world.pods["newer-0"].report


def test_few_trees_reserve_room_and_the_rest_cost_nothing_while_they_wait():
    world = full(16, reserve_after=120)
    for index in range(DEEP):
        world.add_gang(f"job-{index:02}", 2, **asking(1, 100 + index))
    world.run(5)

    decisions, _ = cost_of(world, lambda: None, 120 + 300)

    roots = sorted(hold.root.name for hold in world.cluster.holds)
    assert roots == [f"job-{index:02}" for index in range(MAX_RESERVATIONS)]
    assert decisions <= MAX_RESERVATIONS * (1 + 300 // 30)


def test_a_reservation_passes_down_the_queue_and_over_trees_that_could_never_fit():
    world = full(2, reserve_after=1)
    for index in range(DEEP):
        world.add_gang(f"huge-{index:02}", 1, size=5 + index)
    for name in ("a", "b", "c"):
        world.add_gang(name, 2, size=4)
    world.run(5)
    assert [hold.root.name for hold in world.cluster.holds] == ["a"]

    decisions, _ = cost_of(world, lambda: [world.remove(f"a-{i}") for i in (0, 1)], 5)

    assert [hold.root.name for hold in world.cluster.holds] == ["b"]
    assert decisions <= 2


def test_reservations_in_one_pool_leave_another_its_own():
    world = full(16, reserve_after=1)
    world.change(NODE, "n15", labels={"pool": "other"})
    for index in range(2 * MAX_RESERVATIONS):
        world.add_gang(f"job-{index}", 2, **asking(1, 1, nodes=on("main")))
    world.add_gang("last", 2, **asking(1, 1, nodes=on("other")))
    world.run(5)

    assert len(world.cluster.holds.all) == MAX_RESERVATIONS + 1
    assert "last" in [hold.root.name for hold in world.cluster.holds]


def test_room_that_a_reservation_takes_wakes_nobody_behind_it():
    world = full(1, 8, reserve_after=0)
    world.add_gang("first", 8)
    for index in range(DEEP):
        world.add_gang(f"job-{index:02}", 1, **asking(1, 100 + index))
    world.run(5)

    assert cost_of(world, lambda: world.remove("busy-0-0"), 5)[0] == 0


def test_a_tree_that_lacks_a_resource_is_solved_again_when_devices_come_to_provide_it():
    world = World(0, reserve_after=10**6)
    world.change(NODE, "n0", allocatable=(("pods", 100),))
    world.free = lambda node: 0  # its scheduler knows no devices
    world.add_gang("job", 2)
    world.run(1)

    for item in (device_class(DRIVER, extendedResourceName=GPU), pool("n0", devices(2))):
        world.scheduler.observe(take_in(world.cluster, kind_of(item), item))
        world.step()
        world.run(1)

    assert world.logged("decision")[-1]["placed"] == 2

"""What is written about a tree, and how often."""

from dataclasses import replace

from extender.objects.needs import Needs, NodeRules
from extender.scheduling.scheduler import Effort
from extender.scheduling.writes import Annotate
from extender.translate.kinds import NODE, OWN_GROUP, POD
from tests.extender.scheduling.world import World


def solve_for(seconds):
    world = World(2)
    world.add_gang("job", 2)
    world.catch_up()
    solving = world.solving.pop(Effort.QUICK)
    world.run(seconds)
    world.solving[Effort.QUICK] = solving
    world.run(5)
    return [event.message for event in world.events_of("job")]


def test_only_a_long_solve_is_reported():
    assert solve_for(2) == ["started with 2 pods bound"]
    assert solve_for(30) == ["still planning 2 pods", "started with 2 pods bound"]


def test_nodes_that_are_gone_are_not_counted():
    world = World(8, 8, 8)
    world.explains = True
    world.store(NODE, "n0", None)
    world.add_gang("job", 2, needs=Needs(nodes=NodeRules(required=())))
    world.run(5)

    assert "No node out of 2 matches" in world.pods["job-0"].waiting


def test_a_message_that_keeps_changing_is_rewritten_ever_more_rarely():
    world = World(30, reserve_after=10**6)
    world.explains = True
    world.add_gang("job", 40)
    world.run(5)
    world.written.clear()

    for index in range(200):
        world.add_pod(f"other-{index}", 1 + index % 7, node="n0")
        if index:
            world.remove(f"other-{index - 1}")
        world.run(1)

    assert sum(isinstance(write, Annotate) for write in world.written) <= 10 * 40
    world.run(300)
    assert "40 pods of 1 GPU, and there is room for 26" in world.pods["job-0"].waiting


def test_a_gang_that_is_created_slowly_costs_no_write_to_every_pod_for_each():
    world = World(1)
    world.add_gang("job", 0, minimum=200)

    for index in range(150):
        world.add_pod(f"job-{index}", group="job")
        world.run(1)
    world.run(30)

    assert sum(isinstance(write, Annotate) for write in world.written) < 2000
    assert all("200 pods in job, and 150 exist" in pod.waiting for pod in world.pods.values())


def test_another_projects_group_is_announced_once():
    world = World(5)
    world.add_gang("job", 5, minimum=1)
    world.change(OWN_GROUP, "job", foreign=True)
    world.restart()
    world.run(5)

    for index in range(3):
        world.change(POD, f"job-{index}", succeeded=True)
        world.run(5)
    world.restart()
    world.run(5)

    assert [event.reason for event in world.events_of("job")] == ["Scheduled"]


def test_a_group_that_is_made_anew_gets_its_condition_anew():
    world = World(1)
    world.add_gang("job", 2)
    group = world.groups["job"]
    world.run(5)

    world.store(OWN_GROUP, "job", None)
    world.store(OWN_GROUP, "job", replace(group, ref=group.ref._replace(uid="second")))
    world.run(5)

    assert world.groups["job"].condition.reason == "Unschedulable"


def test_a_burst_of_events_from_a_large_running_tree_costs_few_looks(monkeypatch):
    world = World(1)
    world.add_gang("job", 500, size=0, node="n0")
    world.restart()
    world.run(5)
    looks = []
    members = world.cluster.members
    monkeypatch.setattr(world.cluster, "members", lambda key: looks.append(key) or members(key))

    for name in list(world.pods):
        world.change(POD, name, succeeded=True)
    world.run(5)

    assert 0 < len(looks) < 10
    assert not world.queue()

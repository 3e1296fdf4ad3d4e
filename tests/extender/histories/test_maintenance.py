"""Drains, and what autoscalers are told."""

from datetime import UTC, datetime, timedelta

import pytest

from extender.objects.names import NO_SCALE_UP
from extender.objects.provisioning import Provisioning
from extender.scheduling.writes import Provision, Purge
from extender.translate.errors import BadInput
from extender.translate.kinds import NODE, OWN_GROUP, PROVISIONING
from extender.views.maintenance import time_meant
from tests.extender.histories.jobs_world import JobsWorld
from tests.extender.scheduling.world import GPU
from tests.extender.teams.test_people import annotate, either, running


@either
@pytest.mark.parametrize(
    ("says", "starts"),
    [
        ({}, False),
        ({"max_runtime": "2h"}, False),
        ({"max_runtime": "30m"}, True),
        ({"movable": "true"}, True),
    ],
)
def test_nothing_starts_that_would_outlast_the_time_unless_it_is_movable(gang, says, starts):
    world = JobsWorld(4)
    world.change(NODE, "n0", maintenance=world.now + 3600)
    world.add_job("a-job", 2, gang=gang, **says)
    world.run(5)
    assert bool(world.bound()) is starts

    world.change(NODE, "n0", maintenance=0.0)
    world.run(5)
    assert len(world.bound()) == 2


@pytest.mark.parametrize("restart", [False, True], ids=["", "through a hand-over"])
def test_at_its_time_gangs_go_whole_other_pods_within_their_budgets_and_agents_stay(restart):
    world = JobsWorld(4, 2)
    world.add_service("web", 1, "n0", "n0", movable=False, budget=1)
    world.add_pod("agent", 0, node="n0", controller="DaemonSet")
    world.add_job("a-gang", 2, 2)
    world.run(5)
    before = set(world.bound("a-gang"))
    world.change(NODE, "n0", maintenance=world.now + 100)
    world.run(95)
    assert (world.evicted, world.nodes["n0"].cordoned) == ([], False)
    if restart:
        world.restart()
    world.add_node("n2", 4)

    world.run(30)

    assert [name for name, node in world.bound().items() if node == "n0"] == ["agent"]
    assert (len(world.bound()), world.nodes["n0"].cordoned) == (5, True)
    assert before.isdisjoint(world.pods)


def test_uncordoning_a_drained_node_ends_its_maintenance():
    world = JobsWorld(4)
    world.change(NODE, "n0", maintenance=world.now)
    world.run(5)
    world.change(NODE, "n0", taints=())
    world.add_job("a-job", 1)
    world.run(5)

    assert (world.nodes["n0"].maintenance, running(world)) == (0, ["a-job"])


@pytest.mark.parametrize(
    "text", ["2099-01-31T22:00Z", "2099-01-31 23:00+01:00", "31 Jan 2099 22:00 UTC"]
)
def test_a_time_is_read_as_people_write_it(text):
    assert time_meant(text) == datetime(2099, 1, 31, 22, tzinfo=UTC).timestamp()


def test_a_time_of_day_is_the_next_and_a_duration_counts_from_now():
    now = datetime.now()
    earlier = now - timedelta(minutes=5)
    assert 22 * 3600 < time_meant(f"{earlier:%H:%M}") - now.timestamp() < 25 * 3600
    assert time_meant("+4h") >= now.timestamp() + 4 * 3600


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("03/04/2099", "ambiguous"),
        ("22", "ambiguous"),
        ("2001-01-01", "past"),
        ("soon", "not like"),
    ],
)
def test_a_time_that_is_not_certain_is_refused(text, said):
    with pytest.raises(BadInput, match=said):
        time_meant(text)


def bought_for(world):
    return sorted(
        {
            n.rpartition("-")[0]
            for n, p in world.pods.items()
            if p.node or p.scale_up[0] != NO_SCALE_UP
        }
    )


def test_the_autoscaler_is_kept_from_pods_that_no_node_would_help():
    world = JobsWorld(2)
    world.add_team("b", limit=1)
    world.add_job("a-large", 2, 2)
    world.add_job("a-held", 1, 4, hold="true")
    world.add_job("a-plain", 1, 4, gang=False, hold="true")
    world.add_job("b-over", 2)
    world.add_job("b-plain", 1, 4, gang=False)
    world.add_gang("a-part", 1, minimum=2)
    world.run(15)
    assert bought_for(world) == ["a-large"]

    annotate(world, "a-held", hold="false")
    annotate(world, "a-plain", hold="false")
    world.add_team("b", limit=100)
    world.remove("a-part-0")
    world.run(15)
    assert bought_for(world) == ["a-held", "a-large", "a-plain", "b-over", "b-plain"]


def asking(**policy):
    """A gang of 12 GPUs in one rack, whose best rack has one node of four and a victim."""
    world = JobsWorld(provisioning_class="atomic", **policy)
    world.explains = True
    for name in "n0", "n1", "n2":
        add_node(world, name, "r0")
    world.add_pod("low", 4, node="n1")
    world.add_pod("lower", 4, node="n2")
    world.add_gang("a-job", 6, 2, priority=5)
    world.change(OWN_GROUP, "a-job", topology="rack")
    world.run(5)
    [request] = [each for each in world.written if isinstance(each, Provision)]
    world.store(PROVISIONING, request.name, Provisioning("a", request.name))
    return world, request


def add_node(world, name, rack):
    world.add_node(name, 4)
    world.change(NODE, name, labels={"rack": rack})


def deleted(world):
    return [each.kind.name for each in world.written if isinstance(each, Purge)]


def test_the_missing_nodes_are_asked_for_at_once_kept_as_they_come_and_then_forgotten():
    world, request = asking()
    [wanted] = request.wanted
    assert (wanted.pods, dict(wanted.requests)[GPU], wanted.labels) == (3, 4, {"rack": "r0"})
    assert {pod.scale_up[1] for pod in world.members("a-job")} == {request.name}

    add_node(world, "n3", "r0")
    world.run(1)
    world.add_pod("rival", 1)
    world.run(60)
    world.restart()
    world.run(60)
    assert (world.pods["rival"].node, deleted(world)) == ("", [])
    add_node(world, "n4", "r0")
    world.run(5)

    assert len(world.bound("a-job")) == 6
    assert deleted(world) == ["ProvisioningRequest", "PodTemplate"]


@pytest.mark.parametrize("fails", [True, False], ids=["it fails", "its time passes"])
def test_a_gang_preempts_only_when_its_request_has_failed_or_taken_too_long(fails):
    world, request = asking(preempt_after=300, stated=frozenset({"preempt_after"}))
    world.run(200)
    assert world.evicted == []

    if fails:
        world.store(PROVISIONING, request.name, Provisioning("a", request.name, "no quota"))
    world.run(5 if fails else 100)

    assert (len(world.bound("a-job")), len(deleted(world))) == (6, 2)


@pytest.mark.parametrize("restart", [False, True], ids=["", "while no leader runs"])
def test_a_cancelled_gangs_request_is_deleted(restart):
    world, _ = asking()
    for pod in world.members("a-job"):
        world.remove(pod.name)
    if restart:
        world.restart()
    world.run(65)

    assert deleted(world)[:2] == ["ProvisioningRequest", "PodTemplate"]
    assert not world.cluster.holds.all


@pytest.mark.parametrize("how", ["dies", "is drained"])
@pytest.mark.parametrize("teams", [False, True], ids=["a younger job", "a borrower"])
def test_nobody_takes_the_room_of_a_gang_while_it_leaves_a_node(how, teams):
    world = JobsWorld(4, 4, 4, 4, reserve_after=10**6)
    if teams:
        world.add_team("a", 8)
    world.add_job("a-first", 2, 4)
    world.run(2)
    world.add_job("b-large", 3, 4, 10 * teams)
    world.run(2)
    lost = next(iter(world.bound().values()))
    # The controller deletes the first job's pods, but is slow to make new ones.
    job, reconcile = world.jobs["a-first"]["spec"], world.reconcile
    world.reconcile = lambda: job.get("suspend") and reconcile()
    if how == "dies":
        world.kill(lost)
    else:
        world.change(NODE, lost, maintenance=world.now)
    world.run(65)
    world.reconcile = reconcile
    world.run(5)

    assert (len(world.bound("a-first")), world.bound("b-large")) == (2, {})
    assert not [name for name in world.evicted if name.startswith("b-large")]

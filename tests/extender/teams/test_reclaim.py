"""Which pods a guarantee takes, and which it never does."""

import json

import pytest
from typer.testing import CliRunner

from extender.cli import app
from extender.sandbox import builders
from extender.sandbox.builders import GPU, gang, node, team
from extender.translate.kinds import NODE
from solver.plan import Outcome
from tests.extender.devices.builders import plan, victims_of
from tests.extender.teams.teams_world import TeamsWorld
from tests.extender.teams.test_accounts import within
from tests.extender.teams.test_lending import kinds, shared, submit


def at(priority, pod):
    return pod | {"spec": pod["spec"] | {"priority": priority}}


def run(name, gpus, on, priority=0, **fields):
    return within(name[0], at(priority, builders.pod(name, gpus, node=on, **fields)))


def job(pods, gpus, priority=0, **fields):
    group, *members = gang("job", pods, gpus, **fields)
    return within("a", group, [at(priority, pod) for pod in members])


def nodes(count):
    return [node(f"n{index}") for index in range(count)]


def test_what_a_guarantee_covers_from_the_top_is_not_borrowed():
    decision = plan(
        *nodes(2),
        team("a", 8),
        team("b", 8),
        run("b-train", 8, "n0", 100),
        run("b-eval", 4, "n1", 1),
        run("k", 1, "n1", 2_000_000_000),
        job(1, 8, 100),
    )
    assert decision.outcome is Outcome.UNSCHEDULABLE


def test_a_team_loses_no_more_of_a_priority_than_it_has_borrowed_at_that_priority():
    high = [run(f"b-{index}", 4, "n0", 100) for index in range(2)]
    low = [run("b-low", 7, "n1", 1), run("k", 1, "n1", 2_000_000_000)]
    decision = plan(*nodes(2), team("a", 8), team("b", 4), *high, *low, job(1, 8))
    assert "take team b below its guarantee of 4 GPUs" in decision.message
    assert not decision.victims


def test_a_childs_guarantee_comes_first_in_its_parents():
    family = team("p", 16), team("b", 8, parent="p"), team("c", 8, parent="p")
    pods = run("b-0", 8, "n0", 100), run("b-1", 8, "n1", 100), run("c-0", 8, "n2", 1)
    assert victims_of(plan(*nodes(3), team("a", 8), *family, *pods, job(1, 8))) in (
        ["b-0"],
        ["b-1"],
    )


@pytest.mark.parametrize(
    ("guarantee", "pods", "victims"),
    [
        pytest.param(32, 1, ["b-0"], id="borrowed room goes first"),
        pytest.param(32, 2, ["a-low", "b-0"], id="its own guaranteed work makes up the rest"),
        pytest.param(16, 1, ["a-low"], id="its own work that the guarantee would no longer cover"),
    ],
)
def test_the_order_of_borrowed_room_and_a_teams_own_jobs(guarantee, pods, victims):
    running = run("a-low", 8, "n0", 1), run("a-mid", 8, "n1", 2), run("b-0", 8, "n2", 50)
    decision = plan(*nodes(3), team("a", guarantee), team("b"), *running, job(pods, 8, 100))
    assert (victims_of(decision), decision.proven) == (victims, True)


@kinds
def test_a_team_at_its_guarantee_reclaims_for_a_higher_priority_and_spares_what_is_no_help(kind):
    world = shared(8, 2, a=8, b=0)
    world.add_pod("b0", 8, 1000, node="n0")
    world.add_pod("a0", 2, node="n1")
    submit(world, kind, "a-job", 1, 8, priority=10)
    assert (world.evicted, world.use("a")) == (["b0"], 10)


@pytest.mark.parametrize(
    ("priority", "owner", "victims"),
    [(2_000_001_000, "", []), (2_000_000_000, "", []), (0, "DaemonSet", []), (10**9, "", ["x"])],
)
@pytest.mark.parametrize("guaranteed", [{GPU: 8}, {GPU: 8, "cpu": 64}])
def test_cpu_is_reclaimed_with_gpus_but_never_from_a_nodes_agents(
    guaranteed, priority, owner, victims
):
    [agent] = run("x", 0, "n", priority, cpu=1)
    owners = [{"apiVersion": "apps/v1", "kind": owner, "name": "d", "uid": "d", "controller": True}]
    agent["metadata"]["ownerReferences"] = owners if owner else []
    decision = plan(node("n", cpu=64), team("a", guaranteed=guaranteed), agent, job(1, 8, cpu=64))
    assert victims_of(decision) == victims


def test_cpu_is_not_reclaimed_from_its_guarantee_nor_from_the_head_of_a_job_with_gpus():
    def victims(*others):
        return victims_of(
            plan(node("n", cpu=8), node("m"), team("a", 8), *others, job(1, 8, cpu=8))
        )

    worker, head = run("b-gpu", 8, "m", group="g"), run("b-head", 0, "n", cpu=4, group="g")
    group, alone = within("b", builders.pod_group("g", 1)), run("b-head", 0, "n", cpu=4)
    assert victims(team("b", 8), group, worker, alone) == ["b-head"]
    assert victims(team("b", 8), group, worker, head) == []
    assert victims(team("b", guaranteed={GPU: 8, "cpu": 64}), group, worker, alone) == []


def test_a_pod_with_gpus_is_judged_by_gpus_alone():
    teams = [team(name, guaranteed={GPU: 8, "cpu": 2}) for name in "ab"]
    ours = run("a-etl", 0, "n0", cpu=20), job(1, 8, cpu=4)
    theirs = [run(f"b-{index}", 8, f"n{index}", cpu=4) for index in range(2)]
    assert len(victims_of(plan(*nodes(2), *teams, *ours, *theirs))) == 1
    assert victims_of(plan(*nodes(1), *teams, *ours, theirs[0])) == []


def test_a_resource_that_no_node_has_is_flagged_and_evicts_nobody_until_one_has():
    world = shared(8, a=8)
    world.add_team("b", guaranteed={f"{GPU}s": 8})
    world.fill("b", 1, 8)
    submit(world, "gang", "a-job", 1, 8)
    assert (world.evicted, world.status("b").reason) == ([], "UnknownResource")
    assert world.status("b").message == (
        f"spec.guaranteed.{GPU}s: no node or DeviceClass has this resource; did you mean {GPU}?"
    )
    world.change(NODE, "n0", allocatable=((GPU, 8), (f"{GPU}s", 8), ("pods", 100)))
    world.run(10)
    assert (world.evicted, world.status("b").reason) == (["b0"], "Valid")


def test_a_waiting_guarantee_hears_that_a_higher_priority_has_uncovered_a_job():
    world = TeamsWorld(4, 1, 1)
    world.add_team("a", 4)
    world.add_team("b", 4)
    world.add_pod("b-big", 4, 5, node="n0")
    world.add_pod("b-low", 1, 1, node="n1")
    submit(world, "gang", "a-job", 1, 4)
    assert not world.evicted
    world.remove("b-low")
    world.add_pod("b-high", 1, 9, node="n2")
    world.run(5)
    assert world.evicted == ["b-big"]


def test_plan_names_a_team_that_is_not_valid():
    items = [node("n"), team("a") | {"spec": {"limit": {f"{GPU}s": 1}}}]
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    result = CliRunner().invoke(app, ["plan", "--no-live", "-f", "-"], input=text)
    assert "Team a is not valid" in result.stderr
    assert f"spec.limit.{GPU}s: no node or DeviceClass has this resource" in result.stderr

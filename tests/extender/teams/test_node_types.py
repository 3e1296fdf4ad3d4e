"""Guarantees and limits by node type, and gangs that stay on one."""

import itertools
import random

import pytest

from extender.objects.names import MIX_TYPES_ANNOTATION, NODE_TYPE_LABEL
from extender.planning.stages import deciding
from extender.sandbox.builders import GPU, gang, node, team
from extender.translate.kinds import NODE
from solver.causes import Remedy
from solver.plan import Outcome
from tests.extender.devices import builders as dra
from tests.extender.teams.teams_world import TeamsWorld
from tests.extender.teams.test_accounts import DEVICES, plan, victims_of, within
from tests.extender.teams.test_reclaim import job, run

MIX = {"annotations": {MIX_TYPES_ANNOTATION: "true"}}


def machines(**counts):
    return [
        node(f"{kind}{index}", labels={NODE_TYPE_LABEL: kind})
        for kind, count in counts.items()
        for index in range(count)
    ]


def types(key="guaranteed", **gpus):
    return {"nodeTypes": {kind: {key: {GPU: amount}} for kind, amount in gpus.items()}}


def only(kind):
    return {"nodeSelector": {NODE_TYPE_LABEL: kind}}


def taken(decision):
    return "".join(sorted({each.node[0] for each in decision.assignments}))


def typed_world(**sizes):
    world = TeamsWorld()
    for kind, size in sizes.items():
        world.add_node(kind, size)
        world.change(NODE, kind, labels={NODE_TYPE_LABEL: kind})
    return world


def test_a_gang_stays_on_one_type_unless_it_may_mix():
    cluster = machines(h=1, l=1)

    refused = plan(*cluster, job(2, 8))

    assert (refused.outcome, refused.proven) == (Outcome.UNSCHEDULABLE, True)
    assert MIX_TYPES_ANNOTATION in refused.message
    assert refused.remedies[0] == Remedy.MIX_TYPES()
    assert Remedy.MIX_TYPES() not in plan(*cluster, job(3, 8)).remedies
    assert taken(plan(*cluster, job(2, 8, **MIX))) == "hl"


def test_pods_that_select_different_types_mix_and_a_launcher_goes_anywhere():
    group, first = gang("job", 1, 8, minimum=3, **only("h"))
    [_, second], [_, launcher] = (
        gang("x", 1, 8, **only("l")),
        gang("y", 1, 0, nodeSelector={"a": "b"}),
    )
    for pod in second, launcher:
        pod["metadata"]["labels"] = first["metadata"]["labels"]

    decision = plan(
        *machines(h=1, l=1), node("cpu", 0, labels={"a": "b"}), group, first, second, launcher
    )

    assert taken(decision) == "chl"


def test_a_replacement_stays_on_the_type_of_its_running_gang():
    group, running, pending = gang("job", 2, 8)
    running["spec"]["nodeName"] = "l0"

    assert taken(plan(*machines(h=2, l=2), group, running, pending)) == "l"


def test_a_job_takes_the_type_of_its_guarantee_before_it_borrows():
    for kind in "hl":
        assert taken(plan(*machines(h=2, l=2), team("a", **types(**{kind: 16})), job(2, 8))) == kind


def test_a_reclaim_on_one_type_evicts_nobody_for_what_they_use_of_another():
    teams = team("a", **types(h=8)), team("b", **types(h=8))
    pods = run("b-h", 8, "h0"), run("b-l", 8, "l0")

    assert plan(*machines(h=1, l=1), *teams, *pods, job(1, 8, **only("h"))).victims == ()
    more = run("b-more", 8, "h1")
    assert len(plan(*machines(h=2, l=1), *teams, *pods, more, job(1, 8, **only("h"))).victims) == 1


def test_a_types_guarantee_protects_what_the_whole_clusters_would_not():
    teams = team("a", 16), team("b", 8, **types(h=8))
    pods = run("b-h", 8, "h0"), run("b-l", 8, "l0")

    assert victims_of(plan(*machines(h=1, l=1), *teams, *pods, job(1, 8))) == ["b-l"]


def test_a_team_without_types_keeps_its_meaning():
    teams = team("a", **types(h=8)), team("b", 8)

    assert plan(*machines(h=1), *teams, run("b-h", 8, "h0"), job(1, 8)).victims == ()


def test_a_parents_limit_on_a_type_holds_for_its_children():
    family = team("p", **types("limit", h=8)), team("a", parent="p"), team("b", parent="p")

    decision = plan(*machines(h=2), *family, run("b-h", 8, "h0"), job(1, 8))

    assert "team p has a limit of 8 GPUs of type h and uses 8" in decision.message


@pytest.mark.parametrize(("pods", "fits"), [(3, True), (4, False)])
def test_a_gang_that_mixes_keeps_within_each_types_limit(pods, fits):
    limited = team("a", **types("limit", h=8, l=16))

    decision = plan(*machines(h=3, l=3), limited, job(pods, 8, **MIX))

    assert sorted(each.node[0] for each in decision.assignments) == (list("hll") if fits else [])


def test_devices_count_on_the_type_of_their_node():
    def decide(devices):
        machine = dra.machine("n", dra.devices(8))
        for each in machine:
            if each["kind"] == "Node":
                each["metadata"]["labels"][NODE_TYPE_LABEL] = "h"
        limited = team("a", nodeTypes={"h": {"limit": {DEVICES: 2}}})
        asking = dra.template("t", dra.ask(devices)), dra.gang("job", 1, dra.each("t"))
        return plan(machine, limited, within("a", *asking))

    assert (len(decide(2).assignments), len(decide(3).assignments)) == (1, 0)


def test_lone_pods_take_their_guarantee_first_and_stop_at_a_types_limit():
    world = typed_world(h=4, l=4)
    world.add_team("a", nodeTypes={"l": {"guaranteed": {GPU: 2}}, "h": {"limit": {GPU: 1}}})
    world.fill("a", 2)
    assert set(world.bound().values()) == {"l"}

    world.fill("a-more", 5)
    assert sorted(world.bound().values()) == list("hllll")

    world.remove(next(name for name, node in world.bound().items() if node == "h"))
    world.run(5)
    assert sorted(world.bound().values()) == list("hllll")
    assert f"4 {GPU} on l" in world.status("a").used


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        (types(H100=8), "spec.nodeTypes.H100: no node has this type; did you mean h100?"),
        (
            {"nodeTypes": {"h100": {"guaranteed": {GPU: 8}, "limit": {GPU: 4}}}},
            f"spec.nodeTypes.h100.guaranteed.{GPU}: is above its limit",
        ),
        (
            {"nodeTypes": {"h100": {"limit": {"cpu": 4}}}},
            "spec.nodeTypes.h100.limit.cpu: is no accelerator",
        ),
    ],
)
def test_a_mistake_in_a_type_is_named_and_evicts_nobody(spec, said):
    world = typed_world(h100=8)
    world.add_team("a", 8)
    world.add_team("b", **spec)
    world.fill("b", 1, 4)
    world.add_gang("a-job", 1, 8)
    world.run(10)

    assert (world.evicted, said in world.status("b").message) == ([], True)


def test_a_reservation_is_on_one_type():
    world = typed_world(h=4, l=4)
    world.fill("x", 8)
    world.add_gang("a-job", 4)
    for name in "x0", "x1", "x7", "x6":
        world.remove(name)
    world.run(130)

    [hold] = world.cluster.holds
    assert len(hold.amounts) == 1


def fewest_idle(nodes, pods, shares, size, count):
    """By trying every set of victims on every type: the fewest GPUs, and then pods, to evict."""

    def use(namespace, kind=None):
        return sum(n for name, n, on in pods if name[0] == namespace and kind in (None, on[0]))

    def surplus(namespace, kind):
        whole, by_type = shares[namespace]
        return use(namespace, kind) - by_type[kind] if kind in by_type else use(namespace) - whole

    found = []
    for kind in "hl":
        reclaims = surplus("a", kind) + size * count <= 0
        others = [pod for pod in pods if reclaims and pod[0][0] != "a" and pod[2][0] == kind]
        for victims in (
            c for n in range(len(others) + 1) for c in itertools.combinations(others, n)
        ):
            lost = {team: [n for name, n, _ in victims if name[0] == team] for team in "bc"}
            left = [pod for pod in pods if pod not in victims]
            free = [
                8 - sum(n for _, n, on in left if on == each) for each in nodes if each[0] == kind
            ]
            fair = all(not x or sum(x) - max(x) < surplus(team, kind) for team, x in lost.items())
            if fair and sum(each // size for each in free) >= count:
                found.append((kind, sum(n for _, n, _ in victims), len(victims)))
    return found


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_a_reclaim_is_the_best_that_trying_everything_finds(first):
    reclaimed = 0
    for seed in range(first, first + 100):
        rng, nodes, pods = random.Random(seed), ["h0", "h1", "l0", "l1"], []
        for name in nodes:
            for size in rng.choice([[8], [4, 4], [4, 2, 2], [4, 2, 1], [4, 2], [2, 2, 4]]):
                pods.append((f"{rng.choice('abbcc')}-{len(pods)}", size, name))
        shares = {
            name: (
                rng.choice([0, 0, 8, 24]),
                {k: rng.choice([4, 8, 16]) for k in "hl" if rng.random() < 0.6},
            )
            for name in "abc"
        }
        size, count = rng.choice([2, 4, 8]), rng.choice([1, 2])
        teams = [team(name, whole, **types(**by)) for name, (whole, by) in shares.items()]

        decision = plan(*machines(h=2, l=2), *teams, *(run(*pod) for pod in pods), job(count, size))

        found = fewest_idle(nodes, pods, shares, size, count)
        assert (bool(decision.assignments), decision.proven) == (bool(found), True), seed
        if found:
            gpus = sum(dict(pod.needs.requests)[GPU] for pod in decision.victim_pods)
            best = min(cost for kind, *cost in found if kind == taken(decision))
            assert [gpus, len(decision.victim_pods)] == best, seed
            assert gpus == min(cost for _, cost, _ in found), seed
            reclaimed += bool(gpus)
    assert reclaimed > 15


@pytest.mark.parametrize("first", range(0, 200, 100))
def test_counting_rules_out_no_type_on_which_a_solve_would_find_a_plan(monkeypatch, first):
    """With nested teams, a parent that has pods of its own, and victims that span types."""
    spared = placed = 0
    for seed in range(first, first + 100):
        rng, objects = random.Random(seed), machines(h=2, l=1, t=1)
        for name in "abc":
            by = {kind: rng.choice([4, 8, 16]) for kind in "hlt" if rng.random() < 0.5}
            nested = {"parent": "b"} if name == "a" and rng.random() < 0.3 else {}
            whole = 64 if name == "b" and rng.random() < 0.3 else rng.choice([0, 8, 24])
            objects.append(team(name, whole, **types(**by), **nested))
        group, *spanning = gang("wide", 2, 2, disrupt_all=True)
        spanning[0]["spec"]["nodeName"], spanning[1]["spec"]["nodeName"] = "h0", "l0"
        objects += within("c", [group, *spanning])
        for name, room in ("h0", 6), ("h1", 8), ("l0", 6), ("t0", 8):
            for size in rng.choice([[room], [room - 2, 2], [room - 4, 2, 1]]):
                objects.append(run(f"{rng.choice('abbcc')}-{len(objects)}", size, name))
        objects.append(job(rng.choice([1, 2]), rng.choice([2, 4, 8])))

        with monkeypatch.context() as patch:
            patch.setattr(deciding, "worth_solving", lambda ways: ways)
            solved = plan(*objects)
        counted = plan(*objects)

        assert (counted.outcome, counted.cost) == (solved.outcome, solved.cost), seed
        spared += not counted.assignments
        placed += bool(counted.victims)
    assert min(spared, placed) > 15


def test_a_gang_that_fits_no_type_costs_no_solve_for_each():
    def solves(**sizes):
        world, asked = typed_world(**sizes), []
        world.solve = lambda solving: asked.append(solving) or TeamsWorld.solve(world, solving)
        for kind in sizes:
            world.add_pod(f"b-on-{kind}", 7, node=kind)
        world.add_gang("a-job", 2, 4)
        world.run()
        return len(asked)

    assert solves(**dict.fromkeys("hijkl", 8)) == solves(h=8, l=8)

"""The everyday questions about a shared cluster: `status`, `explain`, `top` and what-ifs."""

import pytest

from extender.objects.names import NODE_TYPE_LABEL
from extender.sandbox.builders import GPU, RACK, gang, node, nodes, pod, team
from tests.e2e.harness.jobs import job
from tests.extender.cli.test_status import NOW, behind_a_reservation, explain, saved, status
from tests.extender.views.helpers import as_json, gangsat, rows, stored, within


def owned(item, kind, name, said=""):
    owner = {"apiVersion": "v1", "kind": kind, "name": name, "uid": name, "controller": True}
    item["metadata"]["ownerReferences"] = [owner]
    if said:
        item["status"] = {
            "conditions": [{"type": "PodScheduled", "status": "False", "message": said}]
        }
    return item


def leader_state(holds=(), name="gangsat", schedulers=("gangsat",), **flags):
    return {
        "apiVersion": "scheduling.gangsat.io/v1alpha1",
        "kind": "LeaderState",
        "metadata": {"name": name},
        "schedulerNames": list(schedulers),
        "flags": flags,
        "holds": list(holds),
    }


def reservation(name, nodes_by_pod, expires=NOW + 60):
    return {
        "group": {"api": "scheduling.gangsat.io", "namespace": "default", "name": name},
        "kind": "Reservation",
        "expires": int(expires),
        "pods": [{"requests": {GPU: 8}, "nodes": nodes_by_pod}],
    }


def plan(*objects, flags=(), exits=0):
    return as_json("plan", "-f", "-", *flags, exits=exits, **saved(*objects))


SWEEP = [
    owned(pod("sweep-0", 8, node="a"), "Job", "sweep"),
    *(owned(pod(f"sweep-{i}", 8), "Job", "sweep", "1 Insufficient gpu") for i in (1, 2, 3)),
]


def test_ordinary_pods_are_folded_by_their_owner():
    web = [
        owned(pod(f"web-{i}", labels={"pod-template-hash": "x1"}), "ReplicaSet", "web-x1")
        for i in "ab"
    ]

    queue = status(node("a"), SWEEP, web, pod("bare"))["queue"]

    assert {(e["group"], e["gang"], e["running"], e["pending"], e["state"]) for e in queue} == {
        ("default/job/sweep", False, 1, 3, "Unschedulable"),
        ("default/deployment/web", False, 0, 2, "Unreported"),
        ("default/bare", False, 0, 1, "Unreported"),
    }


def test_explain_finds_an_ordinary_job_and_plans_one_of_its_pods():
    [tree] = explain("job/sweep", node("a"), SWEEP)

    assert tree["message"].startswith("1 Insufficient gpu. To start it, ")
    assert tree["pending"] == 3
    assert tree["plan"]["outcome"] == "Unschedulable"


@pytest.mark.parametrize(("expires", "shown"), [(NOW + 60, ["Reservation"]), (NOW - 1, [])])
def test_status_shows_a_published_reservation_until_it_expires(expires, shown):
    state = leader_state([reservation("large", {"large-0": "a", "large-1": "b"}, expires)])

    holds = status(behind_a_reservation("2030-01-01T00:00:00Z"), state)["holds"]

    assert [held["kind"] for held in holds] == shown
    assert all(
        held["placements"] == {"default/large-0": "a", "default/large-1": "b"} for held in holds
    )


def test_a_tree_behind_a_reservation_is_told_whose_and_that_new_nodes_go_there_first():
    [tree] = explain("small", behind_a_reservation("2030-01-01T00:00:00Z"))

    assert "is held for default/large" in tree["plan"]["message"]
    [remedy] = tree["plan"]["remedies"]
    assert remedy.endswith("beyond what default/large must get first")


@pytest.mark.parametrize(
    ("job", "never"),
    [
        pytest.param(gang("job", 3, 8), True, id="too large"),
        pytest.param(gang("job", 1, 16), True, id="16 GPUs a pod"),
        pytest.param(gang("job", 1, topology="example.com/rakc"), True, id="a mistyped key"),
        pytest.param(gang("job", 2, 8), False, id="it waits for room"),
    ],
)
def test_never_fitting_is_told_from_waiting_for_room(job, never):
    [found] = plan(nodes(2, per_rack=2), pod("busy", node="node-0"), job, exits=1)["plans"]

    assert ("NeverFits" in [cause["code"] for cause in found["causes"]]) == never


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"unschedulable": True}, "cordoned"),
        (
            {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]},
            "unreachable",
        ),
    ],
)
def test_a_node_that_is_out_of_service_is_named(spec, said):
    objects = node("a"), node("b") | {"spec": spec}, node("cpu-only", 0) | {"spec": spec}

    [found] = plan(objects, gang("job", 2, 8), exits=1)["plans"]

    assert found["message"].endswith(f"Node b could take its pods, but is {said}.")
    assert "were empty" not in found["message"]


@pytest.mark.parametrize(
    ("states", "flags", "victims"),
    [
        pytest.param([leader_state(max_victims=0)], [], [], id="as served"),
        pytest.param([leader_state(protected_namespace=["default"])], [], [], id="a list"),
        pytest.param(
            [leader_state(max_victims=0)],
            ["--max-victims", "2000"],
            ["default/batch"],
            id="the user's flag wins",
        ),
        pytest.param([leader_state(from_a_later_release=1)], [], ["default/batch"], id="unknown"),
        pytest.param(
            [leader_state(name="a", schedulers=["other"], max_victims=0), leader_state()],
            [],
            ["default/batch"],
            id="another pool's",
        ),
    ],
)
def test_explain_and_plan_use_the_flags_that_serve_has_published(states, flags, victims):
    objects = node("a"), pod("batch", 8, node="a"), gang("job", 1, priority="high"), states

    assert explain("job", objects, flags=flags)[0]["plan"]["victims"] == victims
    assert plan(objects, flags=flags, exits=0 if victims else 1)["plans"][0]["victims"] == victims


BUSY = [
    nodes(6, per_rack=3),
    pod("half", 4, node="node-0"),
    within("vision", gang("train", 1, 8, node="node-1")),
    gang("large", 7, 8),
    leader_state([reservation("large", {"large-0": "node-2"})]),
]


def test_top_gives_the_totals_and_the_largest_gang():
    found = as_json("top", "-f", "-", **saved(BUSY))

    total = {"capacity": 48, "running": 12, "waiting": 56, "held": 8, "free": 28}
    assert found["total"] == total | {"unavailable": 0, "draining": 0, "promised": 0, "missing": 0}
    assert (found["freeNodes"], found["largestGang"], found["largestGangInRack"]) == (3, 24, 24)
    rows = [(row["name"], row["running"], row["waiting"], row["held"]) for row in found["rows"]]
    assert rows == [("vision", 8, 0, 0), ("default", 4, 56, 8)]


def test_top_is_by_team_if_there_is_one():
    found = as_json("top", "-f", "-", **saved([*BUSY, team("vision", 16)]))

    assert found["rows"][0].items() >= {"name": "vision", "running": 8, "guaranteed": 16}.items()


def test_top_by_rack_has_the_free_room():
    table = rows(gangsat("top", "--by", "rack", "-f", "-", **saved(BUSY)).stdout)

    assert [row[1:] for row in table[1:4]] == [
        ["12", "0", "8", "4", "0"],
        ["0", "0", "0", "24", "3"],
        ["0", "56", "0", "-", "-"],
    ]


def test_a_drain_shows_who_is_displaced_and_where_they_would_land():
    group, first, second = gang("train", 2, 4, topology=RACK, node="a")
    second["spec"]["nodeName"] = "b"
    objects = (
        [node(name, rack="r") for name in "ab"],
        node("elsewhere", 2, rack="s"),
        [group, owned(first, "Job", "train"), second],
        owned(pod("web", 2, node="a"), "ReplicaSet", "web"),
        owned(pod("agent", 0, node="a"), "DaemonSet", "agent"),
        pod("bare", 1, node="a"),
    )

    found = plan(objects, flags=["--drain", "a"])

    assert [(each["pod"], each["to"], each["recreated"]) for each in found["displaced"]] == [
        ("default/bare", None, False),
        ("default/train-0", "b", True),
        ("default/web", "elsewhere", True),
    ]


@pytest.mark.parametrize("name", ["job/sweep", "pod/sweep-0"])
def test_without_a_job_shows_who_would_start(name):
    objects = node("a"), SWEEP[0], gang("next", 1, 8)

    [found] = plan(objects, flags=["--without", name])["plans"]

    assert found["placements"] == {"default/next-0": "a"}


def test_without_a_waiting_tree_its_reservation_is_gone_too():
    objects = behind_a_reservation("2030-01-01T00:00:00Z")

    [found] = plan(objects, flags=["--without", "pg/large"])["plans"]

    assert (found["group"], found["outcome"]) == ("default/small", "Placed")


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--drain", "z"], "--drain: there is no node named 'z'"),
        (["--without", "job/z"], "--without: there is no job named 'z'"),
        (["--without", "z"], "is not KIND/NAME"),
    ],
)
def test_a_what_if_about_nothing_exits_2(flags, says):
    assert says in gangsat("plan", "-f", "-", *flags, exits=2, **saved(node("a"))).stderr


def test_a_large_plan_sums_its_victims_by_job():
    sweep = [owned(pod(f"sweep-{i}", node=f"node-{i // 8}"), "Job", "sweep") for i in range(22)]
    objects = nodes(3), sweep, gang("pair", 2, node="node-2"), gang("job", 3, 8, priority="high")

    text = gangsat("plan", "-f", "-", **saved(objects)).stdout

    table = [row[:4] for row in rows(text)]
    assert ["default/job/sweep", "<none>", "22", "22"] in table
    assert ["default/pair", "<none>", "2", "2"] in table
    assert "sweep-0" not in text
    assert plan(objects)["plans"][0]["victimJobs"][1]["lostAcceleratorSeconds"] == 2 * 120


def test_reserved_nodes_lack_room_and_are_not_called_ineligible():
    objects = (
        nodes(1),
        pod("victim", 4, node="node-0"),
        gang("large", 1, 8, priority="high", preemptionPolicy="Never"),
        gang("small", 1, 4, priority="low"),
        leader_state([reservation("large", {"large-0": "node-0"})]),
    )

    [small] = explain("small", *objects)

    assert small["plan"]["victims"] == []
    assert "room for 0. The nodes that it may use are short of 4 GPUs." in small["plan"]["message"]


def test_the_largest_gang_is_of_one_node_type():
    machines = [node(name, labels={NODE_TYPE_LABEL: name[0]}) for name in ("h1", "h2", "l1")]

    found = as_json("top", "-f", "-", **saved(machines))

    assert (found["freeNodes"], found["largestGang"]) == (3, 16)


def test_explain_names_a_jobs_misspelt_annotation_and_its_unreadable_run_time():
    made = job("typo", 2)
    made["metadata"]["annotations"] |= {"gangsat.io/min-cuont": "1", "gangsat.io/max-runtime": "x"}

    said = gangsat("explain", "typo", "-f", "-", **saved(node("a"), stored(made))).stderr

    assert "did you mean gangsat.io/min-count?" in said
    assert "gangsat.io/max-runtime is ignored" in said


@pytest.mark.parametrize(("given", "exits"), [("90", 0), ("1h30m", 0), ("2d", 0), ("soon", 2)])
def test_a_flag_takes_seconds_or_a_duration(given, exits):
    result = gangsat("plan", "-f", "-", "--min-runtime", given, exits=exits, **saved(node("a")))

    assert ("must be seconds" in result.output) == bool(exits)

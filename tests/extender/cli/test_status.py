"""`gangsat status` and `gangsat explain`, on snapshots."""

from datetime import UTC, datetime

import pytest

from extender.objects.pod import Pod
from extender.sandbox.builders import RACK, composite, gang, members, node, pod, pod_group
from extender.scheduling.execution.record import Head, encode_head, encode_plan, report_annotations
from extender.scheduling.reasons import Code, Report, Status
from tests.e2e.harness.cluster import flatten
from tests.extender.jobs.builders import GANG, JOB, owned, template, thing
from tests.extender.views.helpers import (
    EXAMPLES,
    as_json,
    gangsat,
    manifest,
    rows,
    sized_job,
    stored,
    within,
)

NOW = datetime(2030, 1, 1, 0, 10, tzinfo=UTC).timestamp()  # ten minutes after `stored` objects
HEADER = {
    "apiVersion": "gangsat.io/v1",
    "kind": "Snapshot",
    "metadata": {"creationTimestamp": "2030-01-01T00:10:00Z"},
}


def saved(*objects):
    return {"stdin": manifest(HEADER, stored(*objects))}


def status(*objects, flags=()):
    return as_json("status", "-f", "-", *flags, **saved(*objects))


def explain(name, *objects, flags=()):
    return as_json("explain", name, "-f", "-", *flags, **saved(*objects))["trees"]


def planned(objects, node, victims=(), at=NOW - 30, expected=()):
    """The objects with a plan recorded on their pods, as `serve` does it."""
    objects = list(flatten(objects))
    pods = [raw["metadata"] for raw in objects if raw["kind"] == "Pod"]
    assignments = [(Pod("default", meta["name"], meta["name"]), node) for meta in pods]
    assignments += [(Pod("default", uid, uid, placeholder=True), node) for uid in expected]
    doomed = [Pod("default", name, name, node=node) for name in victims]
    head = Head("plan", node, True)
    for meta in pods:
        text = encode_plan(head, at, assignments, doomed) if meta is pods[0] else encode_head(head)
        meta["annotations"] = {"gangsat.io/plan": text}
    return objects


def evicting():
    """One victim is gone, and one is terminating."""
    victim = pod("batch", 4, node="a", priority="low")
    victim["metadata"]["deletionTimestamp"] = "2030-01-01T00:11:00Z"
    mark = {"type": "DisruptionTarget", "status": "True", "message": "gangsat: it frees 4 GPUs"}
    victim["status"] = {"conditions": [mark]}
    job = planned(gang("job", 2, 4, priority="high", cpu="1500m"), "a", ["batch", "gone"])
    return [node("a"), victim, job]


def reported(name, reason, message, **options):
    group, *pods = gang(
        name,
        2,
        annotations={"gangsat.io/waiting": f"gangsat: default/{name}: {message}"},
        **options,
    )
    condition = {"type": "PodGroupInitiallyScheduled", "status": "False", "reason": reason}
    group["status"] = {"conditions": [condition | {"message": message}]}
    return [group, *pods]


def test_the_queue_is_in_order_with_reasons_and_waiting_times():
    young = stored(reported("young", "TimedOut", "later"), created="2030-01-01T00:09:15Z")
    first = reported("first", "Unschedulable", "1 of 2 pods fit", priority="high")

    found = status(young, first, gang("runs", 1, node="a"), gang("typo", 1, scheduler="gangstat"))

    assert [
        (e["group"], e["state"], e["waitingSeconds"], e["message"]) for e in found["queue"]
    ] == [
        ("default/first", "Unschedulable", 600, "1 of 2 pods fit"),
        (
            "default/typo",
            "Unreported",
            600,
            "gangsat has not reported on it; its schedulerName is gangstat",
        ),
        ("default/young", "TimedOut", 45, "later"),
    ]


def test_a_job_that_has_just_been_resumed_is_not_called_unreported():
    job = thing(JOB, GANG | {"gangsat.io/requeues": "1"}, template=template())

    [entry] = status(job, owned(pod("new"), JOB))["queue"]

    assert entry["state"] == "Requeued"
    assert entry["message"] == "It was stopped, and waits to start again."


def test_a_running_tree_with_leftovers_shows_its_pods_reason():
    group, runs, waits = reported("job", "Scheduled", "no room for more")
    group["spec"]["schedulingPolicy"]["gang"]["minCount"] = 1
    group["status"]["conditions"][0].update(status="True", message="1 member bound")
    runs["spec"]["nodeName"] = "a"

    [entry] = status(group, runs, waits)["queue"]

    assert (entry["state"], entry["message"]) == ("Waiting", "no room for more")
    assert (entry["running"], entry["pending"]) == (1, 1)


def test_a_hold_shows_its_room_and_the_victims_that_are_left():
    assert status(evicting())["holds"] == [
        {
            "group": "default/job",
            "kind": "Plan",
            "placements": {"default/job-0": "a", "default/job-1": "a"},
            "expected": {},
            "room": {"cpu": "3", "nvidia.com/gpu": "8"},
            "evictions": 2,
            "victimsLeft": ["default/batch"],
            "ageSeconds": 30,
        }
    ]


def test_the_table_has_the_queue_and_the_holds():
    table = rows(gangsat("status", "-A", "-f", "-", **saved(evicting())).stdout)

    assert table[0][:2] == ["NAMESPACE", "GROUP"]
    assert table[1][:7] == ["default", "job", "1000", "0", "2", "10m", "Preempting"]
    assert " ".join(table[4]) == "default job 2 1 2 (1 left) 30s cpu=3,nvidia.com/gpu=8 Plan"


def test_a_plan_whose_members_are_bound_holds_nothing():
    objects = saved(planned(gang("job", 2, node="a"), "a"))

    result = gangsat("status", "-f", "-", **objects)

    assert (result.stdout, result.stderr) == ("", "No job is waiting in namespace default.\n")


def test_a_hold_outlives_the_member_that_carried_its_plan():
    group, _first, other = planned(gang("job", 2, minimum=1), "a")

    [hold] = status(group, other)["holds"]

    assert (hold["placements"], hold["ageSeconds"]) == ({"default/job-1": "a"}, None)


@pytest.mark.parametrize(("age", "held"), [(30, 2), (500, 0)])
def test_room_for_expected_members_is_held_until_it_expires(age, held):
    spec = {"minMember": 1, "minResources": {"nvidia.com/gpu": "3"}}
    group = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup", "spec": spec}
    driver = pod("driver", node="a", labels={"scheduling.x-k8s.io/pod-group": "etl"})
    driver = planned([driver], "a", at=NOW - age, expected=["etl/etl/1", "etl/etl/2"])

    holds = status(group | {"metadata": {"name": "etl"}}, driver)["holds"]

    assert sum(len(hold["expected"]) for hold in holds) == held


@pytest.mark.parametrize(
    "record",
    [
        "not JSON",
        '{"version":1,"id":"x","node":"nowhere","packed":"junk"}',
        '{"version":1,"id":"x","node":"a","plan":{"at":"nan","members":{},"victims":{}}}',
    ],
)
def test_a_damaged_record_stops_neither_command(record):
    objects = node("a"), gang("odd", 1, annotations={"gangsat.io/plan": record}), gang("sound", 1)

    assert [entry["group"] for entry in status(objects)["queue"]] == [
        "default/odd",
        "default/sound",
    ]
    assert explain("sound", objects)[0]["plan"]["outcome"] == "Placed"


@pytest.mark.parametrize(
    ("flags", "groups"),
    [([], ["default/a"]), (["-n", "team"], ["team/b"]), (["-A"], ["default/a", "team/b"])],
)
def test_namespaces_are_chosen_as_for_kubectl(flags, groups):
    found = status(gang("a", 1), within("team", gang("b", 1)), flags=flags)

    assert [entry["group"] for entry in found["queue"]] == groups


@pytest.mark.parametrize("command", [["status"], ["explain", "job"]])
def test_a_reason_reaches_the_terminal_as_text(command):
    objects = saved(reported("job", "Waiting", "[bold]\x1b]0;title\x07\nfake"))

    assert r"[bold]\x1b]0;title\x07\nfake" in gangsat(*command, "-f", "-", **objects).stdout


TREE = [
    composite("train", 2, topology=RACK),
    gang("driver", 1, 0, parent="train"),
    gang("workers", 3, 4, parent="train", disrupt_all=True),
]


def test_explain_shows_the_tree_its_obstacle_and_the_remedies():
    text = gangsat("explain", "train", "-f", "-", **saved(node("a", rack="r"), TREE)).stdout

    table = [" ".join(row) for row in rows(text)]
    assert f"train CompositePodGroup 2 groups 0 0 4 0 {RACK} single" in table
    assert "workers PodGroup 3 pods 0 0 3 0 <none> all" in table
    assert "\n    workers " in text
    assert "Planned here and now: Unschedulable" in text
    assert "is short of 4 GPUs" in text
    assert "- lower minCount of workers from 3 to 2" in text


@pytest.mark.parametrize(
    "name",
    [
        "workers",
        "default/train",
        "pg/driver",
        "compositepodgroup.scheduling.gangsat.io/train",
        "workers-1",
        "pods/workers-1",
    ],
)
def test_any_group_or_pod_names_its_tree(name):
    assert [tree["group"] for tree in explain(name, TREE, gang("other", 1))] == ["default/train"]


def test_a_job_names_each_of_its_trees():
    files = "-f", EXAMPLES / "cluster.yaml", "-f", EXAMPLES / "jobs/leaderworkerset.yaml"

    found = as_json("explain", "lws/inference", *files)["trees"]

    assert [tree["group"] for tree in found] == ["default/inference-0", "default/inference-1"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["nothing"], "no group or pod named 'nothing' in namespace default"),
        (["job/train", "-A"], "no job named 'train' in any namespace"),
        (["train", "-n", "team"], "in namespace team"),
        (["../train"], "not the name of a namespace"),
    ],
)
def test_an_unknown_name_exits_2(arguments, says):
    assert says in gangsat("explain", *arguments, "-f", "-", exits=2, **saved(TREE)).stderr


def test_explain_gives_a_recorded_plan_with_its_victims_reasons():
    text = gangsat("explain", "job", "-f", "-", **saved(evicting())).stdout

    assert "Its plan, recorded 30s ago:" in text
    assert "default/batch a 100 yes it frees 4 GPUs" in [" ".join(row) for row in rows(text)]
    assert "Planned here" not in text


@pytest.mark.parametrize(("priority", "outcome"), [("high", "Unschedulable"), ("urgent", "Placed")])
def test_explain_respects_holds_as_serve_does(priority, outcome):
    older = stored(gang("older", 1, 8, priority=priority), created="2029-01-01T00:00:00Z")

    [tree] = explain("older", evicting(), older)

    assert tree["plan"]["outcome"] == outcome


def test_explain_names_the_victims_of_a_tree_that_has_no_plan_yet():
    objects = node("a"), pod("batch", 8, node="a"), gang("job", 1, priority="high")

    assert explain("job", objects)[0]["plan"]["victims"] == ["default/batch"]
    assert explain("job", objects, flags=["--max-victims", "0"])[0]["plan"]["victims"] == []


def test_a_job_that_waits_to_be_fitted_is_in_the_queue_and_is_fitted_by_explain():
    objects = node("a", 4), sized_job()

    [entry], [tree] = status(objects)["queue"], explain("job/fit", objects)

    assert (entry["state"], entry["priority"], entry["pending"]) == ("Waiting", 1000, 2)
    assert tree["plan"]["size"] == {"resources": {"nvidia.com/gpu": "2"}, "parallelism": 2}


def test_explain_quotes_the_scheduler():
    group, member = gang("job", 1)
    condition = {"type": "PodScheduled", "status": "False", "message": "no free ports"}
    member["status"] = {"conditions": [condition]}

    assert explain("job", group, member)[0]["schedulerMessage"] == "job-0: no free ports"


@pytest.mark.parametrize(
    ("objects", "state", "says"),
    [
        pytest.param(members("x", 1), "Waiting", "does not exist", id="the group is missing"),
        pytest.param(pod_group("x", 2), "Waiting", "2 pods in x, and 0 exist", id="it has no pods"),
        pytest.param(
            gang("x", 1, node="a"), "Scheduled", "none of its pods is pending", id="it runs"
        ),
        pytest.param(pod("x"), "Unreported", "schedulerName is gangsat", id="it is a lone pod"),
        pytest.param(
            [
                composite("x", 1, parent="y"),
                composite("y", 1, parent="x"),
                gang("z", 1, parent="y"),
            ],
            "Invalid",
            "cycle",
            id="its parents form a cycle",
        ),
    ],
)
def test_explain_handles_trees_that_need_no_solve(objects, state, says):
    text = gangsat("explain", "x", "-f", "-", **saved(node("a"), objects)).stdout

    assert text.startswith(f"default/x: {state} ")
    assert text.count(says) == 1


def behind_a_reservation(created):
    """`large` needs both nodes, and `small` fits on the free one."""
    large = stored(gang("large", 2, 8), created=created)
    small = stored(gang("small", 1, 8), created="2030-01-01T00:09:59Z")
    return node("a"), node("b"), pod("busy", 8, node="a"), large, small


@pytest.mark.parametrize(
    ("created", "flags", "outcome"),
    [
        pytest.param("2030-01-01T00:00:00Z", [], "Unschedulable", id="it has waited long"),
        pytest.param("2030-01-01T00:09:00Z", [], "Placed", id="it has waited a minute"),
        pytest.param("2030-01-01T00:09:00Z", ["--reserve-after", "30"], "Unschedulable", id="flag"),
    ],
)
def test_explain_and_plan_keep_a_tree_behind_a_reservation(created, flags, outcome):
    objects = behind_a_reservation(created)

    [tree] = explain("small", objects, flags=flags)
    planned = as_json("plan", "-f", "-", *flags, exits=1, **saved(objects))["plans"]

    assert tree["plan"]["outcome"] == planned[1]["outcome"] == outcome


def test_files_that_are_no_snapshot_do_not_say_how_long_a_tree_has_waited():
    objects = manifest(stored(behind_a_reservation("2020-01-01T00:00:00Z")))

    planned = as_json("plan", "-f", "-", exits=1, stdin=objects)["plans"]

    assert [each["outcome"] for each in planned] == ["Unschedulable", "Placed"]


def test_explain_plans_a_lone_pod():
    [tree] = explain("alone", node("a"), pod("batch", 8, node="a"), pod("alone", priority="high"))

    assert tree["plan"]["victims"] == ["default/batch"]


def test_a_report_gives_the_state_of_a_group_without_conditions():
    report = Report(Status.UNSCHEDULABLE, (Code.QUOTED(text="a; to start it: b"),), ("add 1 node",))
    notes = report_annotations("default/job", report)

    text = gangsat("status", "-f", "-", **saved(gang("job", 1, annotations=notes))).stdout

    assert text.splitlines()[1].endswith("Unschedulable   a; to start it: b")


@pytest.mark.parametrize("victims", [[], ["gone"]], ids=["no victims", "it has evicted"])
def test_plan_moves_a_recorded_plan_whose_room_a_higher_priority_takes(victims):
    recorded = planned(gang("small", 2, 2, priority="low"), "b", victims)
    urgent = gang("urgent", 2, 2, priority="high", nodeSelector={RACK: "r2"})
    objects = node("a", 4, rack="r1"), node("b", 4, rack="r2"), recorded, urgent

    found = as_json("plan", "-f", "-", **saved(*objects))["plans"]

    nodes = {plan["group"]: set(plan["placements"].values()) for plan in found}
    assert nodes == {"default/urgent": {"b"}, "default/small": {"a"}}


def test_a_gang_below_its_minimum_is_degraded():
    objects = node("a"), gang("job", 7, minimum=8, node="a")

    [entry], [tree] = status(objects)["queue"], explain("job", objects)

    assert entry["state"] == tree["state"] == "Degraded"
    assert entry["message"] == "only 7 of its 8 pods are running"


def preempted_for(name, time):
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"job.{name}", "labels": {"gangsat.io/history": ""}},
        "involvedObject": {"uid": "job"},
        "reason": "Preempted",
        "message": f"2 pods evicted for default/{name} (priority 9)",
        "eventTime": f"2030-01-01T{time}Z",
    }


def test_a_group_that_was_wholly_evicted_says_so_with_its_history():
    event = preempted_for("other", "00:05:00.000000")

    text = gangsat("explain", "job", "-f", "-", **saved(pod_group("job", 2), event)).stdout

    assert text.startswith("default/job: Evicted (priority 0)")
    assert f"2030-01-01T00:05:00Z   Preempted   {event['message']}" in text


def test_evictions_within_one_second_are_told_in_their_order():
    later, earlier = preempted_for("a", "00:05:00.700000"), preempted_for("b", "00:05:00.060000")

    [tree] = explain("job", (pod_group("job", 2), later, earlier))

    assert [each["message"] for each in tree["history"]] == [earlier["message"], later["message"]]


@pytest.mark.parametrize(
    ("options", "told"), [({}, 1), ({"disrupt_all": True}, 0), ({"minimum": 1}, 0)]
)
def test_explain_points_out_that_a_full_size_pod_group_is_not_evicted_whole(options, told):
    text = gangsat(
        "explain", "job", "-f", "-", **saved(node("a"), gang("job", 2, **options))
    ).stdout

    assert text.count("disruptionMode is single") == told

"""What bce7868 stored still opens whole.

The snapshot is that release's own, of its `serve` behind kube-scheduler 1.34, stopped half way
through a preemption. `job` has a recorded plan. Of the four pods of `unit`, which go together, all
are marked and two are deleted. `next` waits. Never regenerate it with a later release.
"""

import json
from pathlib import Path

from extender.cluster.intake import cluster_of
from extender.files.documents import read_documents
from extender.objects.names import PLAN_ANNOTATION
from extender.objects.policy import Policy
from extender.scheduling.writes import Annotate, Bind, Delete
from extender.simulation.driver import Driver, unhurried
from extender.views.snapshot import taken_at
from tests.extender.views.helpers import as_json, gangsat, plans

SNAPSHOT = Path(__file__).with_name("half-evicted-bce7868.json")
PLAN_ID = "e4a1ef06-16"
PLACEMENTS = {"test-1/job-0": "node-0", "test-1/job-1": "node-0", "test-1/job-2": "node-1"}
UNIT = [f"test-1/unit-{index}" for index in range(4)]
NO_ROOM = (
    "1 of 2 pods fit; the cluster lacks 1 nvidia.com/gpu; some room is held for groups ahead of it"
)
REMEDIES = "lower minCount of next from 2 to 1, or add 1 node like node-0"
# As that release's `status -A -o json` printed it.
QUEUE = [
    {
        "group": "test-1/job",
        "priority": 1000,
        "state": "Preempting",
        "message": "room is held for 3 pods, after 4 evictions",
        "running": 0,
        "pending": 3,
        "waitingSeconds": 3,
    },
    {
        "group": "test-1/next",
        "priority": 100,
        "state": "Unschedulable",
        "message": f"{NO_ROOM}; to start it: {REMEDIES}",
        "running": 0,
        "pending": 2,
        "waitingSeconds": 2,
    },
]
HOLD = {
    "group": "test-1/job",
    "placements": PLACEMENTS,
    "expected": {},
    "room": {"nvidia.com/gpu": "3"},
    "evictions": 4,
    "victimsLeft": UNIT,
    "ageSeconds": 2,
}


class Successor(Driver):
    grace = 30.0

    def __init__(self):
        self.written, self.log = [], []
        documents = list(read_documents([str(SNAPSHOT)]))
        cluster = cluster_of(document.raw for document in documents)
        super().__init__(cluster, unhurried(Policy()), taken_at(documents))

    def land(self, outgoing):
        self.written.append(outgoing.write)
        super().land(outgoing)

    def journal(self, event, /, **fields):
        super().journal(event, **fields)
        self.log.append((event, fields.get("group"), fields.get("plan")))

    def run(self):
        while turn := self.next_solve():
            while self.answer(turn):
                pass

    def sent(self, kind):
        return [write for write in self.written if isinstance(write, kind)]


def test_a_new_leader_finishes_the_recorded_plan():
    leader = Successor()
    cluster, scheduler, answers = leader.cluster, leader.scheduler, []
    leader.run()
    assert sorted(write.pod.name for write in leader.sent(Delete)) == ["unit-2", "unit-3"]

    for key in UNIT:
        scheduler.observe(cluster.put_pod(tuple(key.split("/")), None))
    leader.run()
    for key in PLACEMENTS:
        assert not leader.sent(Bind)
        pod, nodes = cluster.pod_named(*key.split("/")), list(cluster.nodes.by_name)
        [node] = set(nodes) - scheduler.verbs.filter(pod, nodes).keys()
        scheduler.verbs.bind(pod, node, answers.append)
        leader.run()

    assert answers == [None] * 3
    assert {f"test-1/{write.pod.name}": write.node for write in leader.sent(Bind)} == PLACEMENTS
    assert len(leader.sent(Delete)) == 2
    assert [(event, plan) for event, group, plan in leader.log if group == "test-1/job"] == [
        ("resumed", PLAN_ID),
        ("bound", PLAN_ID),
    ]
    records = [write.annotations.get(PLAN_ANNOTATION) for write in leader.sent(Annotate)]
    assert {json.loads(text)["id"] for text in records if text} <= {PLAN_ID}


def released_keys(documents, released):
    """Later releases may add others."""
    return [{key: each[key] for key in released} for each in documents]


def test_status_says_what_that_release_said():
    found = as_json("status", "-A", "-f", SNAPSHOT)

    assert released_keys(found["queue"], QUEUE[0]) == QUEUE
    assert released_keys(found["holds"], HOLD) == [HOLD]


def test_explain_reads_the_record_the_marks_and_the_report():
    [job] = as_json("explain", "test-1/job", "-f", SNAPSHOT)["trees"]
    [waiting] = as_json("explain", "test-1/next", "-f", SNAPSHOT)["trees"]
    text = gangsat("explain", "test-1/job", "-f", SNAPSHOT).stdout

    assert job.items() >= (QUEUE[0] | {"plan": None}).items()
    assert released_keys(job["holds"], HOLD) == [HOLD]
    assert text.count("its 4 pods can only go together") == 4
    assert waiting.items() >= QUEUE[1].items()
    assert waiting["plan"]["message"].endswith("is held for test-1/job.")


def test_plan_keeps_the_recorded_nodes_and_names_no_further_victim():
    found = plans("-f", SNAPSHOT, exits=1)

    assert list(found) == ["test-1/job", "test-1/next"]
    assert (found["test-1/job"]["placements"], found["test-1/job"]["victims"]) == (PLACEMENTS, [])
    assert found["test-1/next"]["message"].endswith("is held for test-1/job.")


def test_a_reason_that_stands_only_on_pods_is_still_shown(tmp_path):
    """So it did for a Job, which has no condition of gangsat's."""
    saved = json.loads(SNAPSHOT.read_text())
    for item in saved["items"]:
        if (item["kind"], item["metadata"].get("name")) == ("PodGroup", "next"):
            del item["status"]
    (file := tmp_path / "saved.json").write_text(json.dumps(saved))
    assert as_json("status", "-A", "-f", file)["queue"][1]["message"] == QUEUE[1]["message"]

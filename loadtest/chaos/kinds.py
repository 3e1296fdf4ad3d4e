"""The kinds of work in a chaos run: trees of plain pods, lone pods, and Jobs of every sort."""

import random
from dataclasses import dataclass, field

from extender.objects.kind import Json
from extender.sandbox.builders import GPU, RACK, composite, gang, pod
from loadtest.chaos.machines import TOLERATION
from tests.e2e.harness.jobs import job

TREE_LABEL = "example.com/tree"
QUOTA = 16  # GPUs: one of the Jobs under it, and a part of another
DEADLINE = 60

_IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
# What each adds to the spec of a gang with `backoffLimit: 0`.
JOB_KINDS: dict[str, Json] = {
    "retrying": {"backoffLimit": 6},
    "gang": {},
    "elastic": {},
    "no-gang": {},
    "per-index": {"completionMode": "Indexed", "backoffLimitPerIndex": 0, "backoffLimit": None},
    "deadline": {"activeDeadlineSeconds": DEADLINE},
    "policy": {"podFailurePolicy": {"rules": [_IGNORE]}},
    "quota": {},
}


@dataclass
class Tree:
    name: str
    groups: list[Json]  # none for a lone pod, and the Job for a Job
    templates: dict[str, Json]  # by index; none where the Job controller makes the pods
    work: float  # seconds that it must still run at its minimum
    short_since: float | None = None  # None until it has run
    pods: dict[str, str] = field(default_factory=dict)  # the name of the pod of each index
    namespace: str = ""  # once it has been added


def tree_of(name: str, items: list[Json], work: float) -> Tree:
    templates = {item["metadata"]["name"]: item for item in items if item["kind"] == "Pod"}
    return Tree(name, [item for item in items if item["kind"] != "Pod"], templates, work)


def random_tree(name: str, dice: random.Random) -> Tree:
    priority = dice.choices(["low", "medium", "high", "high-polite"], [3, 3, 4, 1])[0]
    whole, topology = dice.random() < 0.6, RACK if dice.random() < 0.25 else ""
    size, gpus, shape = dice.choice([2, 2, 3, 3, 4, 6]), dice.choice([1, 2, 2, 4]), dice.random()
    if shape < 0.2:
        items = [
            composite(name, 2, disrupt_all=whole, topology=topology),
            *gang(f"{name}-head", 1, parent=name, priority=priority),
            *gang(f"{name}-work", size, gpus, parent=name, priority=priority),
        ]
    else:
        minimum = size - 1 if shape < 0.4 else size
        options = {"disrupt_all": whole, "topology": topology, "priority": priority}
        items = gang(name, size, gpus, minimum=minimum, **options)
    return tree_of(name, items, dice.uniform(8, 20) if priority == "low" else dice.uniform(0.5, 2))


def random_job(name: str, kind: str, dice: random.Random) -> Tree:
    priority = dice.choices(["low", "medium", "high"], [3, 1, 1])[0]
    size, gpus = dice.choice([2, 2, 3, 4]), dice.choice([1, 2, 4])
    notes = {"topology": RACK if dice.random() < 0.25 else ""}
    if kind == "elastic":
        size, notes["min_count"] = size + 1, "2"
    elif kind == "no-gang":
        notes = {"gang": ""}
    elif kind == "quota":
        size, gpus = 3, 4
    made = make_job(name, size, gpus, priority, JOB_KINDS[kind], **notes)
    return tree_of(name, [made], dice.uniform(8, 16) if priority == "low" else dice.uniform(3, 8))


def make_job(name: str, size: int, gpus: int, priority: str, spec: Json, **notes: str) -> Json:
    made: Json = job(name, size, gpus, priority, spec={"backoffLimit": 0} | spec, **notes)
    template = made["spec"]["template"]
    template["metadata"] = {"labels": {TREE_LABEL: name}}
    template["spec"]["tolerations"] = [
        {
            "key": "node.kubernetes.io/unreachable",
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": TOLERATION,
        }
    ]
    return made


def lone_pod(name: str, dice: random.Random) -> Tree:
    return tree_of(name, [pod(name, dice.choice([1, 2]), priority="low")], dice.uniform(2, 8))


def resource_quota() -> Json:
    spec = {"hard": {f"requests.{GPU}": str(QUOTA)}}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "gpus"}, "spec": spec}

"""Random trees, and the stand-in for their owner, the kubelets and the pod garbage collector."""

import itertools
import random
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from extender.objects.kind import Json
from extender.sandbox.builders import RACK, composite, gang, node, pod
from extender.sandbox.client import ALL_NAMESPACES, SyncClient, kind_of
from extender.sandbox.history import condition
from extender.sandbox.watch import Watch
from loadtest.chaos.jobs import JOB_LABEL
from loadtest.chaos.judge import PROBE_LABEL
from loadtest.chaos.teams import teams_for
from tests.e2e.harness.jobs import job

GPUS = 8
PER_RACK = 4
RESTART_AFTER = 10.0  # as a Job's failure policy would, for a tree that has lost members

_TREE = "example.com/tree"
_OWNER = {"apiVersion": "example.com/v1", "kind": "Run", "name": "run", "uid": "0-0"}


@dataclass
class Tree:
    name: str
    groups: list[Json]  # none for a lone pod, and the Job for a gang Job
    templates: dict[str, Json]  # by index; none where the Job controller makes the pods
    work: float  # seconds that it must still run at its minimum
    short_since: float | None = None  # None until it has run
    pods: dict[str, str] = field(default_factory=dict)  # the name of the pod of each index
    namespace: str = ""  # once it has been added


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
    return _tree(name, items, dice.uniform(8, 20) if priority == "low" else dice.uniform(0.5, 2))


def random_job(name: str, dice: random.Random) -> Tree:
    priority = dice.choices(["low", "medium", "high"], [3, 1, 1])[0]
    size, gpus = dice.choice([2, 2, 3, 4]), dice.choice([1, 2, 4])
    made = job(name, size, gpus, priority, topology=RACK if dice.random() < 0.25 else "")
    made["spec"]["template"]["metadata"] = {"labels": {_TREE: name}}
    return _tree(name, [made], dice.uniform(8, 20) if priority == "low" else dice.uniform(2, 8))


def lone_pod(name: str, dice: random.Random) -> Tree:
    return _tree(name, [pod(name, dice.choice([1, 2]), priority="low")], dice.uniform(2, 8))


def _tree(name: str, items: list[Json], work: float) -> Tree:
    templates = {item["metadata"]["name"]: item for item in items if item["kind"] == "Pod"}
    return Tree(name, [item for item in items if item["kind"] != "Pod"], templates, work)


class Workload(Watch):
    """`tick` recreates lost pods, ends terminating ones, and deletes trees that have run."""

    def __init__(self, api: SyncClient, nodes: int, dice: random.Random, teams: bool) -> None:
        super().__init__(api.within(ALL_NAMESPACES), "Pod", self._see_pod)
        made = teams_for(api.namespace, nodes * GPUS) if teams else []
        names = dict.fromkeys(api.create(each)["metadata"]["name"] for each in made)
        self._namespaces = itertools.cycle([api.namespace, *names])
        self.api = api
        self.trees: dict[str, Tree] = {}
        self.nodes: dict[str, str] = {}  # with their racks
        self.pods: dict[str, Json] = {}
        self._dice = dice
        self._numbers = itertools.count()
        self._gone: set[str] = set()
        self._exits: dict[str, float] = {}
        self._ticked = time.monotonic()
        self._calls: list[Callable[[], object]] = []  # made side by side, at the end of a tick
        self._pool = ThreadPoolExecutor(8)
        for number in range(nodes):
            self._add_node(f"rack-{number // PER_RACK}")

    def stop(self) -> None:
        self._pool.shutdown()
        super().stop()

    def add(self, tree: Tree, namespace: str = "") -> None:
        """By default, the namespaces get a tree each in turn."""
        tree.namespace = namespace or next(self._namespaces)
        for group in tree.groups:
            self.api.within(tree.namespace).create(group)
        self.trees[tree.name] = tree

    def add_preemptor(self) -> None:
        """A gang that wants a quarter of the cluster at once, so that there is an eviction."""
        name = f"urgent-{next(self._numbers)}"
        tree = _tree(name, gang(name, len(self.nodes) // 4, GPUS, priority="urgent"), 0.5)
        self.add(tree, self.api.namespace)

    def hurry(self) -> None:
        """From now on, a tree ends as soon as it has run at all."""
        for tree in self.trees.values():
            tree.work = 0.0

    def add_misfits(self) -> None:
        """Two gangs that can never start, of the highest priority. They must hold nothing."""
        self.api.create_all(gang("oversized", len(self.nodes) + 1, GPUS, priority="urgent"))
        self.api.create_all(gang("incomplete", 2, GPUS, minimum=3, priority="urgent"))

    def add_probes(self) -> list[str]:
        """For each node, a pod of the lowest priority that needs all of it."""
        for name in self.nodes:
            only = {"kubernetes.io/hostname": name}
            self.api.create(pod(f"probe-{name}", GPUS, labels={PROBE_LABEL: ""}, nodeSelector=only))
        return [f"probe-{name}" for name in self.nodes]

    def replace_node(self, name: str) -> None:
        if name in self.nodes:
            self.api.delete("Node", name)
            self._add_node(self.nodes.pop(name))

    def nodes_under_jobs(self) -> list[str]:
        """Those on which a pod of a Job runs."""
        pods = (p for p in list(self.pods.values()) if p["metadata"]["name"] not in self._gone)
        own = (p for p in pods if JOB_LABEL in p["metadata"].get("labels", {}))
        return sorted({each["spec"].get("nodeName") for each in own} & set(self.nodes))

    def tick(self) -> None:
        now = time.monotonic()
        passed, self._ticked = now - self._ticked, now
        running: dict[str, list[Json]] = defaultdict(list)
        for name, each in list(self.pods.items()):
            where = each["spec"].get("nodeName")
            made_by = each["metadata"].get("labels", {}).get(JOB_LABEL)
            if (where and where not in self.nodes) or (made_by and made_by not in self.trees):
                self._delete("Pod", name, each["metadata"]["namespace"])
            elif "deletionTimestamp" in each["metadata"]:
                if now >= self._exits.setdefault(name, now + self._dice.uniform(0, 1)):
                    self._delete("Pod", name, each["metadata"]["namespace"])
            elif where:
                running[each["metadata"].get("labels", {}).get(_TREE, "")].append(each)
        for tree in list(self.trees.values()):
            self._tend(tree, running[tree.name], now, passed)
        calls, self._calls = self._calls, []
        list(self._pool.map(lambda call: call(), calls))

    def _tend(self, tree: Tree, running: list[Json], now: float, passed: float) -> None:
        if any(condition(each, "DisruptionTarget") for each in running):
            pass  # deleting it now would hide an eviction that is never finished
        elif len(running) >= _minimum(tree):
            tree.work, tree.short_since = tree.work - passed, now
            if tree.work <= 0:
                self._end(tree)
                return
        elif not (running and tree.templates):  # a Job is gangsat's to requeue
            tree.short_since = None
        elif tree.short_since is not None and now > tree.short_since + RESTART_AFTER:
            self._delete_pods(tree)
            tree.short_since = None
        create = self.api.within(tree.namespace).create
        for index, template in tree.templates.items():
            if index not in tree.pods or tree.pods[index] in self._gone:
                tree.pods[index] = name = f"{index}-{next(self._numbers)}"
                metadata = {
                    "name": name,
                    "labels": template["metadata"].get("labels", {}) | {_TREE: tree.name},
                    "ownerReferences": [_OWNER | {"controller": True}],
                }
                self._calls.append(partial(create, template | {"metadata": metadata}))

    def _end(self, tree: Tree) -> None:
        del self.trees[tree.name]
        self._delete_pods(tree)
        for group in tree.groups:
            self._delete(kind_of(group), group["metadata"]["name"], tree.namespace)

    def _delete_pods(self, tree: Tree) -> None:
        for name in tree.pods.values():
            self._delete("Pod", name, tree.namespace)

    def _delete(self, kind: str, name: str, namespace: str) -> None:
        self._calls.append(partial(self.api.within(namespace).delete, kind, name))

    def _add_node(self, rack: str) -> None:
        name = f"node-{next(self._numbers)}"
        self.nodes[name] = rack
        self.api.create(node(name, GPUS, rack=rack))

    def _see_pod(self, change: str, item: Json) -> None:
        name = item["metadata"]["name"]
        if change == "DELETED" or "deletionTimestamp" in item["metadata"]:
            self._gone.add(name)
        if change == "DELETED":
            self.pods.pop(name, None)
        else:
            self.pods[name] = item


def _minimum(tree: Tree) -> int:
    if not tree.templates:
        return int(tree.groups[0]["spec"]["parallelism"])
    gangs = (group["spec"]["schedulingPolicy"]["gang"] for group in tree.groups)
    return sum(each.get("minCount", 0) for each in gangs) or 1

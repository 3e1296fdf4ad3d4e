"""The stand-in for users, who submit jobs and delete them, and for the owner of plain pods."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

from extender.objects.kind import Json
from extender.sandbox.builders import gang, namespace, pod
from extender.sandbox.client import ALL_NAMESPACES, SyncClient, kind_of
from extender.sandbox.watch import Watch
from loadtest.chaos import kinds, objects
from loadtest.chaos.kinds import TREE_LABEL, Tree, tree_of
from loadtest.chaos.machines import GPUS, Machines, strike
from loadtest.chaos.objects import JOB_LABEL, labels_of, name_of, node_of
from loadtest.chaos.teams import teams_for

RESTART_AFTER = 10.0  # as a Job's failure policy would, for a tree that has lost members


class Workload(Watch):
    """`tick` recreates lost pods of plain trees, and deletes the trees and Jobs that have run."""

    def __init__(self, api: SyncClient, machines: Machines, teams: bool) -> None:
        super().__init__(api.within(ALL_NAMESPACES), "Pod", self._see_pod)
        self._size = len(machines.racks)
        made = teams_for(api.namespace, self._size * GPUS) if teams else []
        names = [api.namespace, *dict.fromkeys(name_of(api.create(each)) for each in made)]
        self._namespaces = itertools.cycle(names)
        self._owners = {name: _add_owner(api.within(name)) for name in names}
        self.under_quota = name_of(api.create(namespace(f"{api.namespace}-quota")))
        api.within(self.under_quota).create(kinds.resource_quota())
        self.api = api
        self.machines = machines
        self.trees: dict[str, Tree] = {}
        self.pods: dict[str, Json] = {}
        self.jobs: dict[str, Json] = {}
        self.last_end = self._ticked = time.monotonic()
        self._job_watch = Watch(api.within(ALL_NAMESPACES), "Job", self._see_job)
        self._numbers = itertools.count()
        self._gone: set[str] = set()
        self._calls: list[Callable[[], object]] = []  # made side by side, at the end of a tick
        self._pool = ThreadPoolExecutor(8)

    def __enter__(self) -> Self:
        self._job_watch.__enter__()
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()
        self._job_watch.__exit__()
        super().__exit__()

    def add(self, tree: Tree, namespace: str = "") -> None:
        """By default, the namespaces get a tree each in turn."""
        tree.namespace = namespace or next(self._namespaces)
        for group in tree.groups:
            self.api.within(tree.namespace).create(group)
        self.trees[tree.name] = tree

    def add_preemptor(self) -> None:
        """A gang that wants a quarter of the cluster at once, so that there is an eviction."""
        if sum(name.startswith("urgent-") for name in self.trees) < 2:
            name = f"urgent-{next(self._numbers)}"
            tree = tree_of(name, gang(name, self._size // 4, GPUS, priority="urgent"), 0.5)
            self.add(tree, self.api.namespace)

    def hurry(self) -> None:
        """From now on, a tree ends as soon as it has run at all."""
        self.last_end = time.monotonic()
        for tree in self.trees.values():
            tree.work = 0.0

    def add_misfits(self, *, jobs: bool) -> None:
        """Gangs that can never start. They must hold nothing, and the Job must keep its time."""
        self.api.create_all(gang("oversized", 2 * self._size, GPUS, priority="urgent"))
        self.api.create_all(gang("incomplete", 2, GPUS, minimum=3, priority="urgent"))
        if jobs:
            self.api.create(
                kinds.make_job("misfit", 2, GPUS + 1, "low", kinds.JOB_KINDS["deadline"])
            )

    def add_probes(self) -> list[str]:
        """For each node, a pod of the lowest priority that needs all of it."""
        self.api.delete("Job", "misfit")
        for name in self.machines.racks:
            only, labels = {"kubernetes.io/hostname": name}, {objects.PROBE_LABEL: ""}
            self.api.create(pod(f"probe-{name}", GPUS, labels=labels, nodeSelector=only))
        return [f"probe-{name}" for name in self.machines.racks]

    def running_of_jobs(self) -> list[Json]:
        """The pods of Jobs that run undisturbed on untroubled nodes."""
        return [
            each
            for each in list(self.pods.values())
            if self._works(each)
            and labels_of(each).get(JOB_LABEL) in self.trees
            and node_of(each) not in self.machines.troubled
            and not objects.mark_of(each)
        ]

    def tick(self) -> None:
        self.machines.tick()
        now = time.monotonic()
        passed, self._ticked = now - self._ticked, now
        running: dict[str, list[Json]] = defaultdict(list)
        for each in list(self.pods.values()):
            where, labels = node_of(each), labels_of(each)
            given_up = now - self.machines.dead.get(where, now) > RESTART_AFTER
            if self._works(each):
                running[labels.get(TREE_LABEL, "")].append(each)
            elif (where and where not in self.machines.racks) or (
                given_up and JOB_LABEL not in labels
            ):
                self._calls.append(partial(self.lose, each))
        for tree in list(self.trees.values()):
            self._tend(tree, running[tree.name], now, passed)
        calls, self._calls = self._calls, []
        list(self._pool.map(lambda call: call(), calls))

    def lose(self, item: Json) -> None:
        if strike(self.api, item):
            self.api.within(item["metadata"]["namespace"]).delete("Pod", name_of(item))

    def _works(self, item: Json) -> bool:
        where = node_of(item)
        alive = where in self.machines.racks and where not in self.machines.dead
        return alive and objects.stays(item) and item["status"]["phase"] == "Running"

    def _tend(self, tree: Tree, running: list[Json], now: float, passed: float) -> None:
        if tree.name in self.jobs and objects.failure_of(self.jobs[tree.name]):
            self._end(tree)  # it is for the judge to say whose fault that was
            return
        if any(map(objects.mark_of, running)):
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
                    "labels": labels_of(template) | {TREE_LABEL: tree.name},
                    "ownerReferences": [self._owners[tree.namespace]],
                }
                self._calls.append(partial(create, template | {"metadata": metadata}))

    def _end(self, tree: Tree) -> None:
        del self.trees[tree.name]
        self.last_end = time.monotonic()
        self._delete_pods(tree)
        for group in tree.groups:
            self._delete(kind_of(group), name_of(group), tree.namespace)

    def _delete_pods(self, tree: Tree) -> None:
        for name in tree.pods.values():
            self._delete("Pod", name, tree.namespace)

    def _delete(self, kind: str, name: str, namespace: str) -> None:
        self._calls.append(partial(self.api.within(namespace).delete, kind, name))

    def _see_pod(self, change: str, item: Json) -> None:
        if change == "DELETED" or "deletionTimestamp" in item["metadata"]:
            self._gone.add(name_of(item))
        _keep(self.pods, change, item)

    def _see_job(self, change: str, item: Json) -> None:
        _keep(self.jobs, change, item)


def _keep(items: dict[str, Json], change: str, item: Json) -> None:
    if change == "DELETED":
        items.pop(name_of(item), None)
    else:
        items[name_of(item)] = item


def _add_owner(api: SyncClient) -> Json:
    """A reference to an object that exists, so that the garbage collector leaves the pods alone."""
    kind = {"apiVersion": "v1", "kind": "ConfigMap"}
    uid = api.create(kind | {"metadata": {"name": "run"}})["metadata"]["uid"]
    return kind | {"name": "run", "uid": uid, "controller": True}


def _minimum(tree: Tree) -> int:
    if not tree.templates:
        return objects.minimum_of(tree.groups[0])
    gangs = (group["spec"]["schedulingPolicy"]["gang"] for group in tree.groups)
    return sum(each.get("minCount", 0) for each in gangs) or 1

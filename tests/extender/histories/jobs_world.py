"""The test cluster with Jobs, their controller, and nodes that die."""

from collections import deque
from dataclasses import replace

from extender.objects import names
from extender.objects.node import CORDON, SILENCE_TAINTS, Taint
from extender.objects.others import Budget
from extender.objects.selectors import Requirement, Selector
from extender.objects.wishes import Wishes
from extender.planning.decision import stamp
from extender.sandbox import builders
from extender.scheduling.writes import Cordon, Delete, Purge, Result, Suspend, Unlabel
from extender.translate.kinds import BUDGET, JOB, NODE, POD, PROVISIONING, read, read_state
from extender.translate.pod import read_pod
from tests.extender.scheduling.world import gpus
from tests.extender.teams.teams_world import TeamsWorld


class JobsWorld(TeamsWorld):
    """As there, a name's first letter is its namespace."""

    def __init__(self, *sizes, **policy):
        self.jobs = {}  # as JSON
        self.services = {}  # how many pods each has, their size and their fields
        self.unready = set()  # the names of pods that run, but do not count for a budget
        super().__init__(*sizes, **policy)
        for kind in JOB, BUDGET, PROVISIONING:
            self.objects[kind], self.events[kind] = {}, deque()
        self.explains = False

    def add_job(self, name, count, size=1, priority=0, minimum=None, gang=True, **annotations):
        notes = {f"gangsat.io/{key.replace('_', '-')}": each for key, each in annotations.items()}
        if gang:
            notes |= {names.GANG_ANNOTATION: "true"}
            notes |= {names.MIN_COUNT_ANNOTATION: str(minimum)} if minimum else {}
        template = builders.pod(name, size, restartPolicy="Never")
        template["spec"]["priority"] = priority
        meta = {"name": name, "namespace": name[0], "uid": f"uid-{name}", "labels": {}}
        self.jobs[name] = {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": meta | {"annotations": notes, "creationTimestamp": stamp(self.now)},
            "spec": {"parallelism": count, "completions": count, "template": template},
            "status": {},
        }
        self.save(name)

    def add_service(self, name, size, *nodes, movable=True, budget=None, priority=0):
        """A ReplicaSet with a pod on each of these nodes; "" for a pending one."""
        owner = {"controller": "ReplicaSet", "made_by": f"uid-{name}", "labels": {"app": name}}
        fields = owner | {"wishes": Wishes(movable=movable), "priority": priority}
        self.services[name] = len(nodes), size, fields, budget
        for node in nodes:
            self.add_pod(f"{name}-{self.created}", size, node=node, **fields)

    def _reconcile_services(self):
        for name, (count, size, fields, budget) in self.services.items():
            active = [pod for pod in self.pods_of(name) if not pod.terminating]
            ready = sum(bool(pod.node) and pod.name not in self.unready for pod in active)
            selector = Selector((Requirement("app", "In", frozenset({name})),))
            status = budget is not None and Budget(
                name[0], name, selector, max(0, budget - count + ready)
            )
            if status and status != self.objects[BUDGET].get(name):
                self.store(BUDGET, name, status)
            elif len(active) < count:
                self.add_pod(f"{name}-{self.created}", size, **fields)
            else:
                continue
            return True
        return False

    def save(self, name):
        self.created += 1
        raw = self.jobs[name]
        raw["metadata"]["resourceVersion"] = str(self.created)
        self.store(JOB, name, read(JOB, raw) + read_state(JOB, raw))

    def suspend(self, name, suspend, manager="kubectl"):
        job = self.jobs[name]
        job["spec"]["suspend"] = suspend
        fields = {"f:spec": {"f:suspend": {}}}
        job["metadata"]["managedFields"] = [
            {"manager": manager, "time": stamp(self.now), "fieldsV1": fields}
        ]
        self.save(name)

    def delete_job(self, name):
        del self.jobs[name]
        self.store(JOB, name, None)
        for pod in self.pods_of(name):
            self.terminate(pod)

    def pods_of(self, name):
        return [pod for pod in self.pods.values() if pod.made_by == f"uid-{name}"]

    def terminate(self, pod):
        if not pod.node:
            self.remove(pod.name)
        elif not pod.terminating:
            self.change(POD, pod.name, deadline=self.now + 30)

    def kill(self, node):
        self.change(NODE, node, silent_since=self.now, taints=(Taint(SILENCE_TAINTS[0]),))

    def revive(self, node):
        self.change(NODE, node, silent_since=0.0, taints=())
        self._room_came_free()

    def schedule(self, name):
        """kube-scheduler asks to preempt for a pod that lacks room, where lower ones run."""
        super().schedule(name)
        pod = self.pods.get(name)
        if pod and not pod.node and self.reasons.get(name) == "no room" and not pod.nominated:
            lower = [p for p in self.pods.values() if p.node and p.priority < pod.priority]
            offers = {
                node: [each.name for each in there]
                for node in filter(self.takes_pods, self.nodes)
                if (there := [each for each in lower if each.node == node])
                and self.free(node) + sum(map(gpus, there)) >= gpus(pod)
            }
            if offers and name not in self.at_barrier:
                self.preempt(name, self._evict_as_told, **offers)

    def reconcile(self):
        for name, job in self.jobs.items():
            active = [pod for pod in self.pods_of(name) if not pod.terminating]
            suspended = job["spec"].get("suspend", False)
            status = {"conditions": [{"type": "Suspended", "status": str(suspended)}]}
            if suspended and active:
                self.terminate(active[0])
            elif not suspended and len(active) < job["spec"]["parallelism"]:
                self._create_pod(job)
            elif job["status"] != status:
                job["status"] = status
                self.save(name)
            else:
                continue
            return True
        return self._reconcile_services()

    def _create_pod(self, job):
        self.created += 1
        meta = job["metadata"]
        name, owner = f"{meta['name']}-{self.created}", {"controller": True, "kind": "Job"}
        metadata = {
            "name": name,
            "namespace": meta["namespace"],
            "uid": f"uid-{self.created}",
            "creationTimestamp": stamp(self.now),
            "labels": {names.JOB_UID_LABEL: meta["uid"], names.JOB_LABELS[1]: meta["name"]},
            "finalizers": [names.JOB_FINALIZER],
            "ownerReferences": [
                owner | {"apiVersion": "batch/v1", "name": meta["name"], "uid": meta["uid"]}
            ],
        }
        self.store(POD, name, read_pod(job["spec"]["template"] | {"metadata": metadata}))
        self.awake.add(name)

    def _evict_as_told(self, victims):
        for pod in list(self.pods.values()):
            if pod.uid in victims.get(pod.node, ()) and not pod.terminating:
                assert not pod.tracked, f"kube-scheduler's eviction of {pod.name} fails its Job"
                self.evicted.append(pod.name)
                self.terminate(pod)

    def _apply(self, write):
        if isinstance(write, Suspend | Unlabel):
            return self._patch_job(write)
        if (
            isinstance(write, Purge)
            and (name := write.selector.partition("=")[2]) in self.objects[PROVISIONING]
        ):
            self.store(PROVISIONING, name, None)
        if isinstance(write, Cordon):
            return self._cordon(write)
        pod = self.pods.get(write.pod.name) if isinstance(write, Delete) else None
        if pod and write.within_budget:
            if not self._budget_allows(pod):
                return Result(429, "it would violate its budget")
            self.pods[pod.name] = replace(pod, disruption="drained")
        elif pod and "it is movable, and room is held" in (pod.disruption or ""):
            assert pod.terminating or self._budget_allows(pod), f"moving {pod.name} breaks a budget"
        if pod and pod.tracked and not pod.terminating:
            assert write.untrack, f"the eviction of {pod.name} counts as its Job's failure"
        result = super()._apply(write)
        if pod and write.force and result.ok:
            self.remove(pod.name)
        return result

    def _budget_allows(self, pod):
        name = pod.labels.get("app")
        count, _, _, budget = self.services.get(name, (0, 0, 0, None))
        ready = [p for p in self.pods_of(name) if p.node and not p.terminating]
        return budget is None or count - len({p.name for p in ready} - self.unready) < budget

    def _cordon(self, write):
        if write.over:
            self.change(NODE, write.node, maintenance=0.0, drained=False)
        elif self.nodes[write.node].maintenance:
            self.change(NODE, write.node, taints=(CORDON,), drained=True)
        return Result()

    def _patch_job(self, write):
        self.written.append(write)
        name = write.job.name
        if (job := self.jobs.get(name)) is None:
            return Result(410, "gone")
        meta = job["metadata"]
        if meta["resourceVersion"] != write.version:
            return Result(409, "it has changed")
        meta["labels"].pop(names.SUSPENDED_LABEL, None)
        if isinstance(write, Unlabel):
            self.save(name)
            return Result()
        if write.yielded_at:
            meta["annotations"][names.YIELDED_ANNOTATION] = write.yielded_at
        if write.suspend and not write.for_good:
            meta["labels"][names.SUSPENDED_LABEL] = meta["uid"]
            self.evicted += [pod.name for pod in self.pods_of(name) if pod.disruption]
        meta["annotations"][names.REQUEUES_ANNOTATION] = str(write.requeues)
        self.suspend(name, write.suspend, names.FIELD_MANAGER)
        return Result()

    def _judge_eviction(self, pod):
        assert pod.disruption, f"{pod.name} is deleted without its condition"

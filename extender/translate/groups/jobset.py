"""A JobSet as a tree: one leaf for each replicated job, or for each Job that has a topology.

Replicated jobs that wait for others to complete never run beside them, so each such stage is a
tree of its own.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from extender.objects import names
from extender.objects.group import Expected, GroupKey, PodGroup
from extender.objects.job import Job, JobKey, PodSet
from extender.objects.kind import Json
from extender.translate.fields import Fields, part
from extender.translate.groups.common import MAX_GROUPS, Definition, label_key
from extender.translate.groups.job_pods import BY_NODE_SELECTOR, EXCLUSIVE, JOB_KEY, make_pod
from extender.translate.groups.jobs import (
    Workings,
    hashed,
    job_record,
    job_size,
    opted_in,
    owner_of,
    pod_set,
    queued,
)
from extender.translate.templates import made_from


class ReplicatedJob(NamedTuple):
    """It is `late` if its Jobs are only created once others are ready."""

    fields: Fields
    stage: int
    late: bool

    @property
    def replicas(self) -> int:
        return self.fields.integer("replicas", 1, 0)


def read_groups(raw: Json) -> tuple[PodGroup | Job, ...]:
    source = Definition(raw)
    roles = [(role, _pod_set(source, role)) for role in replicated_jobs(source.spec)]
    pod_sets = [pods for _, pods in roles]
    if not opted_in(source):
        return job_record(source, pod_sets=tuple(pod_sets))
    if source.annotations.has(names.MIN_COUNT_ANNOTATION):
        source.notes.append(f"{names.MIN_COUNT_ANNOTATION} is not honoured: a JobSet starts whole")
    _note_unread(source)
    stages: defaultdict[int, list[tuple[ReplicatedJob, PodSet]]] = defaultdict(list)
    for role, pods in roles:
        stages[role.stage].append((role, pods))
    groups: list[PodGroup] = []
    for stage, members in sorted(stages.items()):
        path = () if len(stages) == 1 else (f"stage.{stage + 1}",)
        key = source.key(*path, composite=True)
        leaves: list[PodGroup] = []
        for role, pods in members:
            leaves += _leaves(source, role, pods, key, MAX_GROUPS - len(groups) - len(leaves))
        if leaves:
            root = queued(source, source.foreign(key, len(leaves)), pod_sets)
            groups += [source.root(root, whole=True), *leaves]
    return *source.finish(groups), *job_record(source, pod_sets=tuple(pod_sets))


def workings(source: Definition) -> Workings:
    _note_unread(source)
    return Workings([_pod_set(source, role) for role in replicated_jobs(source.spec)])


def _note_unread(source: Definition) -> None:
    if source.spec.has("scheduling"):
        source.notes.append(
            f"spec.scheduling is not read on a JobSet; use the annotations {names.GANG_ANNOTATION} "
            f"and {names.TOPOLOGY_ANNOTATION}"
        )


def replicated_jobs(spec: Fields) -> list[ReplicatedJob]:
    in_order = spec.child("startupPolicy").text("startupPolicyOrder") == "InOrder"
    roles: dict[str, ReplicatedJob] = {}
    for fields in spec.children("replicatedJobs"):
        name = fields.required("name")
        if name in roles:
            fields.wrong("name", "unique")
        waits = []  # the stage that each dependency allows, and whether it runs in that stage
        for item in fields.children("dependsOn"):
            earlier = roles.get(item.text("name"))
            if earlier is None:
                item.wrong("name", "an earlier replicated job")
                continue
            complete = item.choice("status", ("Ready", "Complete")) == "Complete"
            waits.append((earlier.stage + complete, not complete))
        stage, late = max(waits, default=(0, in_order and bool(roles)))
        roles[name] = ReplicatedJob(fields, stage, late)
    return list(roles.values())


def make_job(owner: Json, role: ReplicatedJob, exclusive: Json, index: int) -> Json:
    """One of its Jobs, as JobSet's controller makes it. `exclusive` is from `placement`."""
    meta, role_name = owner["metadata"], role.fields.text("name")
    name = f"{meta['name']}-{role_name}-{index}"
    labels = {
        names.JOBSET_NAME: meta["name"],
        names.JOBSET_ROLE: role_name,
        names.JOBSET_INDEX: str(index),
        JOB_KEY: hashed(f"{meta['namespace']}/{name}"),
    }
    job = made_from(role.fields.child("template"), owner, name, labels)
    job["spec"].setdefault("completionMode", "Indexed")
    template = part(job, "spec", "template")
    part(template, "metadata", "labels").update(labels)
    for holder in (job, template):
        part(holder, "metadata", "annotations").update(exclusive)
    if BY_NODE_SELECTOR in exclusive:
        spec = part(template, "spec")
        own = f"{meta['namespace']}_{name}"
        part(spec, "nodeSelector")["alpha.jobset.sigs.k8s.io/namespaced-job"] = own
        taint = {"key": "alpha.jobset.sigs.k8s.io/no-schedule", "operator": "Exists"}
        spec["tolerations"] = [
            *Fields(spec).mappings("tolerations"),
            taint | {"effect": "NoSchedule"},
        ]
    return job | {"apiVersion": "batch/v1", "kind": "Job"}


def placement(source: Definition, role: ReplicatedJob) -> Json:
    """The annotations for exclusive placement that its Jobs inherit."""
    found: Json = {}
    for holder in (source.annotations, _annotations(role)):
        if topology := label_key(holder, EXCLUSIVE):
            found[EXCLUSIVE] = topology
            if holder.has(BY_NODE_SELECTOR):
                found[BY_NODE_SELECTOR] = "true"
    return found


def _annotations(role: ReplicatedJob) -> Fields:
    return role.fields.child("template").child("metadata").child("annotations")


def _make_pod(owner: Json, role: ReplicatedJob, exclusive: Json, number: int) -> Json:
    """Every Job's first pod has a lower number than any second pod."""
    index, job_index = divmod(number, max(1, role.replicas))
    job = make_job(owner, role, exclusive, job_index)
    return make_pod(job, Fields(job["spec"]), index)


def _pod_set(source: Definition, role: ReplicatedJob) -> PodSet:
    name, spec = role.fields.text("name"), role.fields.child("template").child("spec")
    size, exclusive = job_size(spec), placement(source, role)
    make = partial(_make_pod, owner_of(source), role, exclusive)
    marks = {names.JOBSET_ROLE: name}
    pods = pod_set(spec.child("template"), make, size * role.replicas, marks, role.late)
    if exclusive and BY_NODE_SELECTOR not in exclusive:
        pods = replace(pods, first=min(pods.first, role.replicas))
    statuses = source.top.child("status").children("replicatedJobsStatus")
    succeeded = sum(each.integer("succeeded") for each in statuses if each.text("name") == name)
    return replace(pods, stage=role.stage, done=succeeded * size)


def _leaves(
    source: Definition, role: ReplicatedJob, pods: PodSet, parent: GroupKey, room: int
) -> list[PodGroup]:
    if not pods.numbers:
        return []
    name, annotations = role.fields.text("name"), _annotations(role)
    topology = label_key(annotations, names.TOPOLOGY_ANNOTATION)
    topology = topology or placement(source, role).get(EXCLUSIVE, "")
    preferred = source.preferred_topology(annotations)
    apart = bool(topology or preferred)
    if apart and role.replicas > room:
        role.fields.fail("replicas", f"a JobSet takes at most {MAX_GROUPS} Jobs with a topology")
        apart = False

    def leaf(key: GroupKey, own: PodSet, called: str, job: JobKey | None) -> PodGroup:
        return replace(
            source.foreign(key, own.first, parent, called),
            topology=topology,
            preferred_topology=preferred,
            expected=Expected(len(own.numbers), (own,)) if own.late else None,
            done=own.done,
            job=job,
        )

    if not apart:
        called = "parallelism" if role.replicas == 1 else "replicas times parallelism"
        return [leaf(source.key(name), pods, called, None)]
    # The JobSet's status does not say which of its Jobs have succeeded; each Job's own does.
    each = replace(pods, first=pods.first // role.replicas, done=0)
    return [
        leaf(
            source.key(name, str(index)),
            replace(each, numbers=pods.numbers[index :: role.replicas]),
            "parallelism",
            JobKey("Job", source.namespace, f"{source.name}-{name}-{index}"),
        )
        for index in range(role.replicas)
    ]

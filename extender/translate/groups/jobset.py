"""A JobSet as a tree: one leaf for each replicated job, or for each Job that has a topology.

Replicated jobs that wait for others to complete never run beside them, so each such stage is a
tree of its own.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from extender.objects import names
from extender.objects.group import Expected, GroupKey, PodGroup
from extender.objects.kind import Json
from extender.translate.fields import Fields
from extender.translate.groups.common import MAX_GROUPS, Definition, label_key
from extender.translate.groups.jobs import job_size, opted_in
from extender.translate.templates import read_template

_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
_BY_NODE_SELECTOR = "alpha.jobset.sigs.k8s.io/node-selector"


class ReplicatedJob(NamedTuple):
    """A replicated job. It is `late` if its Jobs are only created once others are ready."""

    fields: Fields
    stage: int
    late: bool


def read_groups(raw: Json) -> tuple[PodGroup, ...]:
    source = Definition(raw)
    if not opted_in(source):
        return ()
    if source.annotations.has(names.MIN_COUNT_ANNOTATION):
        source.notes.append(f"{names.MIN_COUNT_ANNOTATION} is not honoured: a JobSet starts whole")
    stages: defaultdict[int, list[ReplicatedJob]] = defaultdict(list)
    for role in _roles(source.spec):
        stages[role.stage].append(role)
    suspended = source.spec.flag("suspend")
    groups: list[PodGroup] = []
    for stage, roles in sorted(stages.items()):
        path = () if len(stages) == 1 else (f"stage.{stage + 1}",)
        key = source.key(*path, composite=True)
        leaves: list[PodGroup] = []
        for role in roles:
            leaves += _leaves(source, role, key, MAX_GROUPS - len(groups) - len(leaves))
        if leaves:
            root = replace(source.foreign(key, len(leaves)), suspended=suspended)
            groups += [source.root(root, whole=True), *leaves]
    return source.finish(groups)


def _roles(spec: Fields) -> list[ReplicatedJob]:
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


def _leaves(source: Definition, role: ReplicatedJob, parent: GroupKey, room: int) -> list[PodGroup]:
    name, replicas = role.fields.text("name"), role.fields.integer("replicas", 1, 0)
    job = role.fields.child("template")
    annotations, spec = job.child("metadata").child("annotations"), job.child("spec")
    size = job_size(spec)
    if not size or not replicas:
        return []
    holders = (annotations, source.annotations)
    exclusive = next(filter(None, (label_key(holder, _EXCLUSIVE) for holder in holders)), "")
    topology = label_key(annotations, names.TOPOLOGY_ANNOTATION) or exclusive
    preferred = source.preferred_topology(annotations)

    apart = bool(topology or preferred)
    if apart and replicas > room:
        role.fields.fail("replicas", f"a JobSet takes at most {MAX_GROUPS} Jobs with a topology")
        apart = False
    members = size if apart else size * replicas
    if role.late:
        minimum = 0
    elif exclusive and not any(holder.has(_BY_NODE_SELECTOR) for holder in holders):
        minimum = 1  # JobSet's webhook refuses a Job's other pods until its first has a node
    else:
        minimum = members
    labels = {names.JOBSET_NAME: source.name, names.JOBSET_ROLE: name}
    leaf = replace(
        source.foreign(source.key(name), minimum, parent),
        topology=topology,
        preferred_topology=preferred,
    )
    if minimum < members:
        template = read_template(spec.child("template"), source.top.raw, labels)
        leaf = replace(leaf, expected=Expected(members, template))
    if not apart:
        return [leaf]
    return [replace(leaf, key=source.key(name, str(index))) for index in range(replicas)]

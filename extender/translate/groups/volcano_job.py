"""Volcano's Job, for which its controller always makes a PodGroup."""

from extender.objects import names
from extender.translate.fields import Fields, copied, part
from extender.translate.groups.common import Definition
from extender.translate.groups.jobs import Workings, replicas


def workings(source: Definition) -> Workings:
    spec, pod_sets, minimums = source.spec, [], {}
    for index, task in enumerate(spec.children("tasks")):
        name, count = task.text("name", f"default{index}"), task.integer("replicas", 0, 0)
        template = task.child("template")
        made = Fields(copied(template.raw), template.path, template.errors)
        for key in ("schedulerName", "priorityClassName"):
            if spec.has(key):
                part(made.raw, "spec").setdefault(key, spec.text(key))
        if uid := source.ref.uid:
            group = {names.VOLCANO_GROUP: f"{source.name}-{uid}"}
            part(made.raw, "metadata", "annotations").update(group)
        if task.has("partitionPolicy"):
            source.notes.append(f"{task.path}partitionPolicy is only read from the PodGroup")
        marks = {"volcano.sh/job-name": source.name, names.VOLCANO_TASK: name}
        pod_sets.append(replicas(source, made, name, count, marks, task.has("dependsOn")))
        minimums[name] = task.integer("minAvailable", count, 0)
    return Workings(
        pod_sets,
        {key: spec.raw[key] for key in ("queue", "networkTopology") if spec.has(key)}
        | {
            "minMember": spec.integer("minAvailable", 0, 0) or sum(minimums.values()),
            "minTaskMember": minimums,
        },
    )

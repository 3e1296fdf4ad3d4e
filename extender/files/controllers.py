"""Creates what a job's controller or operator would, so that a manifest alone can be planned."""

from collections.abc import Iterator

from extender.files.checks import check
from extender.objects import names
from extender.objects.job import PodSet
from extender.objects.kind import Json, Kind
from extender.translate import kinds
from extender.translate.errors import BadInput
from extender.translate.fields import Fields, copied, part
from extender.translate.groups import jobset
from extender.translate.groups.common import Definition
from extender.translate.groups.jobs import Workings, opted_in, owner_of
from extender.translate.templates import made_from


def due(workings: Workings) -> list[PodSet]:
    """The pods that it has yet to run. Those that only start later count from the first."""
    return [pods for pods in workings.pod_sets if pods.done < len(pods.numbers)]


def created(kind: Kind, source: Definition, workings: Workings) -> Iterator[Json]:
    """A JobSet's Jobs; any other job's pods, after the group that is made for them."""
    pod_sets = due(workings)
    if kind is kinds.JOBSET:
        if not workings.pod_sets:
            raise BadInput("spec.replicatedJobs", "is required")
        yield from _jobs(source, workings)
        return
    named = any(pods.template.groups for pods in pod_sets)
    native = kind is kinds.JOB and source.spec.has("scheduling") and pod_sets and not named
    volcano = workings.group and (kind is kinds.VOLCANO_JOB or not named)
    group = pod_sets[0].template.groups[-1] if named and volcano else source.name
    if native:
        yield _native_group(source, len(pod_sets[0].numbers))
    elif volcano:
        spec = Fields({"spec": workings.group})
        version = f"{names.VOLCANO_API}/v1beta1"
        yield made_from(spec, owner_of(source), group, {}) | {
            "apiVersion": version,
            "kind": "PodGroup",
        }
        if kind is not kinds.VOLCANO_JOB:
            source.notes.append("planned as the gang that its operator makes for a gang scheduler")
    for pods in pod_sets:
        assert pods.template.make is not None
        for number in pods.numbers[pods.done :]:
            pod = pods.template.make(number)
            if native:
                pod["spec"]["schedulingGroup"] = {"podGroupName": group}
            elif volcano:
                pod["spec"]["schedulerName"] = "volcano"  # as the operator would, on every pod
                task = pod["metadata"]["labels"].get("ray.io/group")
                marks = {names.VOLCANO_GROUP: group} | ({names.VOLCANO_TASK: task} if task else {})
                pod["metadata"]["annotations"] |= marks
            if kind in kinds.OPERATORS or kind in kinds.APPS:
                check(pod)
            yield pod


def _jobs(source: Definition, workings: Workings) -> Iterator[Json]:
    stage = min((pods.stage for pods in due(workings)), default=0)
    # Where each stage is a tree of its own, `plan` takes them in turn.
    apart = opted_in(source) and not any(pods.template.groups for pods in workings.pod_sets)
    for role, pods in zip(jobset.replicated_jobs(source.spec), workings.pod_sets, strict=True):
        if pods.done >= len(pods.numbers):
            continue
        if role.stage > stage and not apart:
            name = role.fields.text("name")
            source.notes.append(f"{name} is not planned: it waits for other Jobs to complete")
            continue
        exclusive = jobset.placement(source, role)
        for index in range(role.replicas):
            yield jobset.make_job(owner_of(source), role, exclusive, index)


def _native_group(job: Definition, size: int) -> Json:
    spec = copied(job.spec.mapping("scheduling"))
    policy = part(spec, "schedulingPolicy")
    if "gang" in policy:
        gang = part(policy, "gang")
        if gang.setdefault("minCount", size) not in range(1, size + 1):
            raise BadInput(
                "spec.scheduling.schedulingPolicy.gang.minCount",
                f"must be from 1 to the {size} pods that the Job runs at once",
            )
    else:
        policy["basic"] = {}
    group = made_from(Fields({"spec": spec}), owner_of(job), job.name, {})
    return {**group, "apiVersion": f"{names.NATIVE_API}/v1beta1", "kind": "PodGroup"}

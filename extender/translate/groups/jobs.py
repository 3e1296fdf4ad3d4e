"""What the adapters of all kinds of job have in common."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from extender.objects import names
from extender.objects.group import PodGroup
from extender.objects.job import Job, PodSet
from extender.objects.kind import Json
from extender.objects.selectors import Labels
from extender.translate.fields import Fields
from extender.translate.groups.common import Definition, label_key
from extender.translate.groups.kueue import QUEUE_LABEL
from extender.translate.selectors import equalities, selector_of
from extender.translate.templates import made_from, read_template


class Workings(NamedTuple):
    """What an operator makes of a job."""

    pod_sets: list[PodSet]
    group: Json | None = None  # the spec of the PodGroup that it creates for a gang scheduler
    size: int = 0  # as in `Job`


def opted_in(source: Definition) -> bool:
    """A value that cannot be read is an error, so the pods wait rather than start apart."""
    value = source.annotations.raw.get(names.GANG_ANNOTATION)
    word = str(value).strip().lower()
    if value is None or word == "false":
        return False
    if word != "true":
        source.annotations.wrong(names.GANG_ANNOTATION, '"true" or "false"')
    return True


def job_size(spec: Fields) -> int:
    """How many pods a Job runs at once."""
    parallelism = spec.integer("parallelism", 1, 0)
    return min(parallelism, spec.integer("completions", parallelism, 0))


def true_conditions(source: Definition) -> set[str]:
    conditions = source.top.child("status").children("conditions")
    return {each.text("type") for each in conditions if each.text("status") == "True"}


def queued(source: Definition, root: PodGroup, pod_sets: list[PodSet]) -> PodGroup:
    """The root with what is known of a job that has no pods yet."""
    return replace(
        root,
        suspended=source.spec.flag("suspend"),
        queue=source.meta.child("labels").text(QUEUE_LABEL),
        priority_class=pod_sets[0].template.priority_class if pod_sets else "",
    )


def pod_set(
    template: Fields, make: Callable[[int], Json], count: int, marks: Labels, late: bool = False
) -> PodSet:
    """`marks` are the labels that tell these pods from the job's others."""
    selector = selector_of(equalities(marks))
    return PodSet(read_template(template, make), range(count), 0 if late else count, selector)


def replicas(
    source: Definition, template: Fields, role: str, count: int, marks: Labels, late: bool = False
) -> PodSet:
    """Pods named JOB-ROLE-0 and so on, to which the operator adds nothing but `marks`."""
    prefix = "-".join(filter(None, (source.name, role.lower())))
    owner = owner_of(source)

    def make(index: int) -> Json:
        return made_from(template, owner, f"{prefix}-{index}", marks)

    return pod_set(template, make, count, marks, late)


def owner_of(source: Definition) -> Json:
    """As little of the job as `made_from` needs, since a `Template` keeps it alive."""
    meta = {"name": source.name, "namespace": source.namespace}
    return {"apiVersion": source.ref.api_version, "kind": source.ref.kind, "metadata": meta}


def job_record(source: Definition, **facts: Any) -> tuple[Job, ...]:
    """None for a job with nothing to add to the group that its pods name."""
    mode = source.annotations.choice(names.DISRUPTION_ANNOTATION, ("all", "single"))
    job = Job(source.job, **facts)
    job = replace(
        job,
        topology=label_key(source.annotations, names.TOPOLOGY_ANNOTATION) or job.topology,
        preferred_topology=source.preferred_topology(),
        disrupt_all=mode == "all" if mode else job.disrupt_all,
        single=mode == "single",
        max_runtime=source.max_runtime(),
        error=source.top.error,
    )
    return () if job == Job(source.job) else (job,)


def operator_job(workings: Callable[[Definition], Workings]) -> Callable[[Json], tuple[Job, ...]]:
    """The reader for a kind whose operator makes the PodGroup."""

    def read(raw: Json) -> tuple[Job, ...]:
        source = Definition(raw)
        found = workings(source)
        if source.top.errors:  # its PodGroup and pods may be sound, and then they decide alone
            return job_record(Definition(raw))
        sets = tuple(found.pod_sets)
        return job_record(source, pod_sets=sets, size=found.size, firm=not found.size)

    return read


def hashed(text: str) -> str:
    """As JobSet and LeaderWorkerSet derive a label's value from a name."""
    return hashlib.sha1(text.encode(errors="replace"), usedforsecurity=False).hexdigest()

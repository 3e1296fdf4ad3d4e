"""What jobs say of their own life, and the events that gangsat has left on them."""

from dataclasses import replace
from functools import reduce

from extender.objects import names
from extender.objects.job_state import Disruption, JobState
from extender.objects.kind import Json
from extender.objects.suspendable import Suspendable, suspendable
from extender.translate import marks
from extender.translate.checkpoints import read_checkpoints
from extender.translate.fields import Fields
from extender.translate.groups.common import Definition
from extender.translate.groups.kueue import QUEUE_LABEL

_ENDINGS = {
    **dict.fromkeys(("Complete", "Completed", "Succeeded"), "Complete"),
    **dict.fromkeys(("Failed", "FailureTarget"), "Failed"),  # the last while its pods are deleted
}


def read_job_state(raw: Json) -> JobState:
    source = Definition(raw)
    meta = source.meta
    owner = next((r for r in meta.children("ownerReferences") if r.flag("controller")), Fields({}))
    deleted, orphaning = meta.has("deletionTimestamp"), "orphan" in meta.texts("finalizers")
    state = JobState(
        source.ref,
        created=source.created,
        made_by=owner.text("uid"),
        made_by_kind=(owner.text("apiVersion").rpartition("/")[0], owner.text("kind")),
        steered=True,
        going=deleted and not orphaning,
        orphaning=deleted and orphaning,
        on_disruption=source.on_disruption(),
        checkpoints=read_checkpoints(source.annotations.raw),
        wishes=source.wishes(),
    )
    kind = suspendable(source.ref)
    return _with_progress(source, state, kind) if kind else state


def _with_progress(source: Definition, state: JobState, kind: Suspendable) -> JobState:
    meta, policy = source.meta, reduce(Fields.child, kind.under, source.spec)
    labels, stages = meta.child("labels"), _stages(source)
    ending = next((name for name in _ENDINGS if name in stages), "")
    count = source.annotations.text(names.REQUEUES_ANNOTATION)
    template = source.spec.child("template")
    found = marks.misplaced(template.child("metadata"), "pod")
    if source.ref.kind in names.JOB_KINDS and state.made_by_kind[1] != "JobSet":
        found += marks.misplaced(meta, "job")  # a JobSet copies its own to its Jobs
    suspenders = _suspenders(meta, kind)
    labelled = labels.text(names.SUSPENDED_LABEL, "-") == source.ref.uid
    ours = labelled and policy.flag("suspend") and suspenders.keys() <= {names.FIELD_MANAGER}
    return replace(
        state,
        version=meta.text("resourceVersion"),
        steered=labels.has(QUEUE_LABEL)
        or state.made_by_kind[1] not in ("", "CronJob", "ScheduledSparkApplication")
        or policy.text("managedBy") not in ("", kind.manager)
        or (source.ref.kind == "RayJob" and not _owns_its_cluster(source.spec)),
        suspended=policy.flag("suspend"),
        suspended_by_us=ours,
        label_outdated=labelled and not ours,
        suspended_at=suspenders.get(names.FIELD_MANAGER, 0.0) if ours else 0.0,
        vital=None if source.spec.has("elasticPolicy") else kind.vital,
        scheduler=template.child("spec").text("schedulerName"),
        stopped=not stages.keys().isdisjoint(("Suspended", "RayClusterSuspended")),
        ended=_ENDINGS.get(ending, ""),
        ended_because=stages.get(ending, ""),
        requeues=int(count) if count.isascii() and count.isdigit() and len(count) < 10 else 0,
        max_runtime=source.max_runtime(),
        deadline=policy.integer("activeDeadlineSeconds", high=2**63),
        active_since=_active_since(source),
        priority_class=template.child("spec").text("priorityClassName"),
        mistake=marks.gang_mistake(found),
        notes=(*(each.note for each in found), *source.notes),
    )


def _stages(source: Definition) -> dict[str, str]:
    """Its true conditions, each with why. KubeRay's and Spark's jobs have one word instead."""
    status = source.top.child("status")
    stages = {
        each.text("type"): each.text("message") or each.text("reason")
        for each in status.children("conditions")
        if each.text("status") == "True"
    }
    word = status.text("jobDeploymentStatus") or status.child("applicationState").text("state")
    return stages | {word.capitalize(): status.text("message")}


def _active_since(source: Definition) -> float:
    """A TrainJob has no `startTime`, and counts from its creation or its last resumption."""
    status = source.top.child("status")
    if source.ref.kind != "TrainJob":
        return status.time("startTime")
    changes = (each for each in status.children("conditions") if each.text("type") == "Suspended")
    return next((each.time("lastTransitionTime") for each in changes), source.created)


def _owns_its_cluster(spec: Fields) -> bool:
    """KubeRay fails any other RayJob that is suspended."""
    return spec.flag("shutdownAfterJobFinishes") and not spec.mapping("clusterSelector")


def _suspenders(meta: Fields, kind: Suspendable) -> dict[str, float]:
    """Who last set `suspend`, and when. An owner who resumes and suspends it has taken it over."""
    path = [f"f:{name}" for name in ("spec", *kind.under)]
    return {
        each.text("manager"): each.time("time")
        for each in meta.children("managedFields")
        if "f:suspend" in reduce(Fields.child, path, each.child("fieldsV1")).raw
    }


def read_disruption(raw: Json) -> tuple[Disruption, ...]:
    """Nothing for any other event."""
    source = Definition(raw)
    if not source.meta.child("labels").has(names.HISTORY_LABEL):
        return ()
    top = source.top
    about, at = top.child("involvedObject"), top.time("eventTime")
    subject = "/".join(filter(None, (about.text("namespace"), about.text("name"))))
    return (Disruption(about.text("uid"), at, top.text("reason"), top.text("message"), subject),)

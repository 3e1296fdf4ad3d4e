"""What Jobs and JobSets say of their own life, and the events that gangsat has left on them."""

from dataclasses import replace

from extender.objects import names
from extender.objects.job_state import Disruption, JobState
from extender.objects.kind import Json
from extender.translate import marks
from extender.translate.checkpoints import read_checkpoints
from extender.translate.fields import Fields
from extender.translate.groups.common import Definition
from extender.translate.groups.kueue import QUEUE_LABEL

_SUSPENDABLE = (names.JOB_API, names.JOBSET_API)
_OWN_CONTROLLERS = ("", "kubernetes.io/job-controller", "jobset.sigs.k8s.io/jobset-controller")
_ENDINGS = {"Complete": "Complete", "Completed": "Complete", "Failed": "Failed"}
_ENDINGS["FailureTarget"] = "Failed"  # its pods are still being deleted


def read_job_state(raw: Json) -> JobState:
    source = Definition(raw)
    meta = source.meta
    owner = next((r for r in meta.children("ownerReferences") if r.flag("controller")), Fields({}))
    deleted, orphaning = meta.has("deletionTimestamp"), "orphan" in meta.texts("finalizers")
    state = JobState(
        source.ref,
        made_by=owner.text("uid"),
        made_by_kind=(owner.text("apiVersion").rpartition("/")[0], owner.text("kind")),
        steered=True,
        going=deleted and not orphaning,
        orphaning=deleted and orphaning,
        on_disruption=source.on_disruption(),
        checkpoints=read_checkpoints(source.annotations.raw),
    )
    suspendable = source.ref.kind in names.JOB_KINDS and source.api in _SUSPENDABLE
    return _with_progress(source, state) if suspendable else state


def _with_progress(source: Definition, state: JobState) -> JobState:
    meta, spec, status = source.meta, source.spec, source.top.child("status")
    labels = meta.child("labels")
    true = {c.text("type"): c for c in status.children("conditions") if c.text("status") == "True"}
    ending = next((name for name in _ENDINGS if name in true), "")
    count = source.annotations.text(names.REQUEUES_ANNOTATION)
    found = marks.misplaced(spec.child("template").child("metadata"), "pod")
    if state.made_by_kind[1] != "JobSet":  # which copies its own to its Jobs
        found += marks.misplaced(meta, "job")
    return replace(
        state,
        version=meta.text("resourceVersion"),
        steered=labels.has(QUEUE_LABEL)
        or state.made_by_kind[1] not in ("", "CronJob")
        or spec.text("managedBy") not in _OWN_CONTROLLERS,
        suspended=spec.flag("suspend"),
        suspended_by_us=labels.text(names.SUSPENDED_LABEL, "-") == source.ref.uid
        and spec.flag("suspend")
        and _suspenders(meta) <= {names.FIELD_MANAGER},
        stopped="Suspended" in true,
        ended=_ENDINGS.get(ending, ""),
        ended_because=true[ending].text("message") or true[ending].text("reason") if ending else "",
        requeues=int(count) if count.isascii() and count.isdigit() and len(count) < 10 else 0,
        max_runtime=source.max_runtime(),
        deadline=spec.integer("activeDeadlineSeconds", high=2**63),
        active_since=status.time("startTime"),
        mistake=marks.gang_mistake(found),
        notes=(*(each.note for each in found), *source.notes),
    )


def _suspenders(meta: Fields) -> set[str]:
    """Who last set `spec.suspend`. An owner who resumes and suspends it has taken it over."""
    entries = meta.children("managedFields")
    spec = (each.child("fieldsV1").mapping("f:spec") for each in entries)
    return {e.text("manager") for e, set_ in zip(entries, spec, strict=True) if "f:suspend" in set_}


def read_disruption(raw: Json) -> tuple[Disruption, ...]:
    """Nothing for any other event."""
    source = Definition(raw)
    if not source.meta.child("labels").has(names.HISTORY_LABEL):
        return ()
    top = source.top
    about, at = top.child("involvedObject"), top.time("eventTime")
    subject = "/".join(filter(None, (about.text("namespace"), about.text("name"))))
    return (Disruption(about.text("uid"), at, top.text("reason"), top.text("message"), subject),)

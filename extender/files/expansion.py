"""Adds the pods of each job that has none yet, or whose waiting pods a file outdates."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from extender.files import controllers
from extender.files.documents import Document
from extender.files.identity import Identity, identity, is_stored
from extender.objects import names
from extender.objects.group import PodGroup
from extender.objects.kind import Json, Kind
from extender.translate import kinds
from extender.translate.errors import BadInput
from extender.translate.fields import Fields, copied, part
from extender.translate.groups.common import Definition
from extender.translate.groups.jobs import Workings, true_conditions
from extender.translate.groups.kueue import QUEUE_LABEL
from extender.translate.links import controller_of

MAX_CREATED = 50_000

# The labels by which a pod names its job. Its controlling owner counts too.
_OWNER_LABELS = (
    *(("Job", label) for label in names.JOB_LABELS),
    ("JobSet", names.JOBSET_NAME),
    ("LeaderWorkerSet", names.LWS_NAME),
    ("SparkApplication", names.SPARK_APP),
    ("MPIJob", "training.kubeflow.org/job-name"),
)
_SHAPING = (
    names.MIN_COUNT_ANNOTATION,
    names.TOPOLOGY_ANNOTATION,
    names.PREFERRED_TOPOLOGY,
    names.DISRUPTION_ANNOTATION,
)


def expand(
    found: dict[Identity, Document],
    cluster: Mapping[Identity, Json],
    replaced: Mapping[Identity, Json],
    note: Callable[[str], None],
) -> dict[Identity, Document]:
    """`found`, with what each job would create placed right after it.

    `replaced` has the objects of the cluster, or of an earlier file, that one in `found` replaces.
    """
    if not any(key.kind in kinds.WORKINGS for key in found):
        return found
    known = {**cluster, **{key: document.raw for key, document in found.items()}}
    pods_of = _pods_by_job(known)
    made: dict[Identity, dict[Identity, Document]] = {}
    taken = set(known)
    room = MAX_CREATED

    def create(
        kind: Kind, job: Document, source: Definition, into: dict[Identity, Document]
    ) -> None:
        for raw in controllers.created(kind, source, kinds.WORKINGS[kind](source)):
            child_kind = kinds.kind_of(raw)
            assert child_kind is not None
            child = identity(child_kind, raw)
            while child_kind is kinds.POD and child in taken:
                raw["metadata"]["name"] += "-x"  # a controller's names are random, and never clash
                child = identity(child_kind, raw)
            taken.add(child)
            into[child] = job._replace(raw=raw, maker=job.raw)
            if child_kind is kinds.JOB:
                create(child_kind, job, Definition(raw), into)

    for key, document in found.items():
        if key.kind not in kinds.WORKINGS:
            continue
        with document.blamed():
            source = Definition(document.raw)
            pods = pods_of.get((source.job.kind, key.namespace, key.name), set())
            edited = key in replaced and replaced[key].get("spec") != source.spec.raw
            workings = _workings(key.kind, source, edited)
            if workings and pods and not (edited and all(_waits(known[pod]) for pod in pods)):
                if edited:
                    source.notes.append(
                        "some of its pods have a node, so its pods stay as they are"
                    )
                workings = None
            if workings:
                room -= sum(len(each.numbers) for each in controllers.due(workings))
                if room < 0:
                    raise BadInput("spec", f"the jobs would create more than {MAX_CREATED} pods")
                made[key] = {
                    pod: document._replace(raw=_deleted(known[pod]))
                    for pod in sorted(pods, key=str)
                }
                taken -= pods
                _resume(source)
                create(key.kind, document, source, made[key])
        for text in dict.fromkeys(source.notes):
            note(f"{key.kind.name} {key.namespace}/{key.name}: {text}")

    remade = {child for children in made.values() for child in children}
    expanded: dict[Identity, Document] = {}
    for key, document in found.items():
        if key not in remade:
            expanded |= {key: document, **made.get(key, {})}
    return expanded


def _pods_by_job(known: Mapping[Identity, Json]) -> dict[tuple[str, str, str], set[Identity]]:
    pods: dict[tuple[str, str, str], set[Identity]] = defaultdict(set)
    for key, raw in known.items():
        if key.kind is not kinds.POD:
            continue
        meta = Fields(raw["metadata"])
        labels = meta.mapping("labels")
        jobs = [(kind, labels[label]) for kind, label in _OWNER_LABELS if label in labels]
        if owner := controller_of(meta, key.namespace)[0]:
            jobs.append((owner.kind, owner.name))
            # These two give what they create their own name and a suffix.
            if outer := {"ReplicaSet": "Deployment", "RayCluster": "RayJob"}.get(owner.kind):
                jobs.append((outer, owner.name.rpartition("-")[0]))
        for kind, name in jobs:
            pods[kind, key.namespace, name].add(key)
    return pods


def _waits(pod: Json) -> bool:
    return not Fields(pod).child("spec").has("nodeName")


def _deleted(pod: Json) -> Json:
    gone: Json = copied(pod)
    gone["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
    return gone


def _resume(source: Definition) -> None:
    if source.spec.flag("suspend"):
        part(source.top.raw, "spec")["suspend"] = False
        if queue := source.meta.child("labels").text(QUEUE_LABEL):
            source.notes.append(f"planned as if Kueue had admitted it from the queue {queue}")


def _workings(kind: Kind, source: Definition, edited: bool) -> Workings | None:
    """None if it is to get no pods. In a saved cluster only a sound, unfinished gang does."""
    raw, annotations = source.top.raw, source.annotations
    scheduling = kind is kinds.JOB and source.spec.has("scheduling")
    sized = kind is kinds.JOB and annotations.has(names.SIZES_ANNOTATION)
    if sized and source.spec.flag("suspend"):
        return None  # its size is yet to be chosen
    records = kinds.read(kind, raw)
    gang = any(isinstance(record, PodGroup) for record in records)
    if is_stored(raw) and not edited:
        finished = true_conditions(source) & {"Complete", "Completed", "Failed"}
        sound = not any(getattr(record, "error", "") for record in records)
        return (
            kinds.WORKINGS[kind](source)
            if sound and not finished and (gang or scheduling)
            else None
        )
    workings = kinds.WORKINGS[kind](source)
    source.top.check()
    named = workings.group or any(pods.template.groups for pods in workings.pod_sets)
    if kind in kinds.APPS and not named:
        source.notes[:] = ["it is not planned, as its pods name no group"]
        return None
    for name in () if sized or scheduling or named else _SHAPING:
        if annotations.has(name) and not annotations.has(names.GANG_ANNOTATION):
            raise BadInput(
                f"metadata.annotations.{name}",
                f'has no effect without the annotation {names.GANG_ANNOTATION}: "true"',
            )
    if scheduling and gang:
        raise BadInput("spec.scheduling", f"use either this or {names.GANG_ANNOTATION}, not both")
    return workings

"""Decides which jobs among the input still need their pods, and adds them."""

from collections.abc import Callable, Iterable, Iterator

from extender.files import controllers
from extender.files.documents import Document
from extender.files.identity import Identity, identity, is_stored
from extender.objects import names
from extender.objects.kind import Json, Kind
from extender.translate import kinds
from extender.translate.errors import BadInput
from extender.translate.fields import Fields

MAX_CREATED = 50_000

_CONTROLLERS: dict[Kind, Callable[[Json], Iterator[Json]]] = {
    kinds.JOB: controllers.job_pods,
    kinds.JOBSET: controllers.jobset_jobs,
    kinds.LEADER_WORKER_SET: controllers.leader_worker_pods,
}
_OWNER_LABELS = (
    *((kinds.JOB, label) for label in names.JOB_LABELS),
    (kinds.JOBSET, names.JOBSET_NAME),
    (kinds.LEADER_WORKER_SET, names.LWS_NAME),
)
_SHAPING = (
    names.MIN_COUNT_ANNOTATION,
    names.TOPOLOGY_ANNOTATION,
    names.PREFERRED_TOPOLOGY,
    names.DISRUPTION_ANNOTATION,
)


def expand(
    found: dict[Identity, Document], cluster: dict[Identity, Json]
) -> dict[Identity, Document]:
    """`found`, with what each job would create placed right after it."""
    if not any(key.kind in _CONTROLLERS for key in found):
        return found
    running = set(_owners([*cluster.items(), *((key, d.raw) for key, d in found.items())]))
    expanded: dict[Identity, Document] = {}

    def create(key: Identity, document: Document) -> None:
        for raw in _CONTROLLERS[key.kind](document.raw):
            kind = kinds.kind_of(raw)
            assert kind is not None
            child = identity(kind, raw)
            if kind is kinds.JOB and (child in found or child in cluster):
                continue
            while kind is kinds.POD and (child in found or child in cluster or child in expanded):
                raw["metadata"]["name"] += "-x"  # a controller's names are random, and never clash
                child = identity(kind, raw)
            if len(expanded) >= len(found) + MAX_CREATED:
                raise BadInput("spec", f"the jobs would create more than {MAX_CREATED} objects")
            expanded[child] = document._replace(raw=raw, maker=document.maker or document.raw)
            if kind is kinds.JOB:
                create(child, expanded[child])

    for key, document in found.items():
        expanded[key] = document
        if key.kind in _CONTROLLERS:
            with document.blamed():
                if _needs_pods(key.kind, document.raw) and key not in running:
                    create(key, document)
    return expanded


def _owners(objects: Iterable[tuple[Identity, Json]]) -> Iterator[Identity]:
    """The jobs that have pods."""
    for key, raw in objects:
        if key.kind is kinds.POD:
            labels = raw["metadata"].get("labels") or {}
            for kind, label in _OWNER_LABELS:
                if label in labels:
                    yield Identity(kind, key.namespace, labels[label])
            for owner in raw["metadata"].get("ownerReferences") or ():
                if owner.get("kind") == "Job":
                    yield Identity(kinds.JOB, key.namespace, owner.get("name", ""))


def _needs_pods(kind: Kind, raw: Json) -> bool:
    """In a saved cluster only a sound, unfinished gang does; every manifest does."""
    top = Fields(raw)
    scheduling = top.child("spec").has("scheduling")
    annotations = top.child("metadata").mapping("annotations")
    sized = kind is kinds.JOB and names.SIZES_ANNOTATION in annotations
    if sized and top.child("spec").flag("suspend"):
        return False  # its size is yet to be chosen
    if is_stored(raw):
        finished = any(
            item.text("type") in ("Complete", "Completed", "Failed")
            and item.text("status") == "True"
            for item in top.child("status").children("conditions")
        )
        groups = kinds.read(kind, raw)
        sound = not any(getattr(group, "error", "") for group in groups)
        return not finished and sound and bool(groups or scheduling)
    for name in () if sized else _SHAPING:
        native = scheduling and name == names.PREFERRED_TOPOLOGY
        if name in annotations and names.GANG_ANNOTATION not in annotations and not native:
            raise BadInput(
                f"metadata.annotations.{name}",
                f'has no effect without the annotation {names.GANG_ANNOTATION}: "true"',
            )
    if scheduling and kinds.read(kind, raw):
        raise BadInput("spec.scheduling", f"use either this or {names.GANG_ANNOTATION}, not both")
    return True

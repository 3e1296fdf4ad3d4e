"""Reads manifests, and returns their objects as an API server would have stored them."""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from extender.files import admission
from extender.files.checks import check
from extender.files.documents import Document, read_documents
from extender.files.expansion import expand
from extender.files.identity import Identity, identity, is_stored
from extender.objects.kind import Json, Kind
from extender.objects.others import PriorityClass
from extender.objects.pod import Pod
from extender.translate import kinds
from extender.translate.errors import BadInput
from extender.translate.fields import Fields
from extender.translate.others import read_priority_class
from extender.translate.pod import read_pod
from extender.translate.templates import pod_terms

_EPOCH = datetime(2020, 1, 1, tzinfo=UTC).timestamp()


def load(paths: Sequence[str], existing: Sequence[Json] = ()) -> list[Json]:
    """The objects in `paths` that gangsat reads, in order. Raises `BadInput`.

    `existing` is a cluster that they are added to: it is consulted, and neither changed nor
    returned. An object with a `resourceVersion` came from an API server and gets no defaults.
    """
    return load_documents(read_documents(paths), existing)


def load_documents(
    documents: Iterable[Document], existing: Sequence[Json] = (), now: float = 0.0
) -> list[Json]:
    """`load`, for documents that are read already. It changes them. New ones are made `now`."""
    found = _collect(documents)
    cluster = {
        key: raw
        for raw in existing
        if (kind := kinds.kind_of(raw)) and (key := identity(kind, raw)) not in found
    }
    found = expand(found, cluster)
    written = [key for key, document in found.items() if not is_stored(document.raw)]
    everything = cluster | {key: document.raw for key, document in found.items()}
    _stamp(written, everything, now)
    classes = _classes(found, cluster)
    for key in written:
        with found[key].blamed():
            _admit(key.kind, found[key].raw, classes)
    _count_budgets(found, everything)
    return [*(document.raw for document in found.values()), *_namespaces(found, everything)]


def _collect(documents: Iterable[Document]) -> dict[Identity, Document]:
    """A later file replaces an object of the same name; within one file, two must be equal."""
    found: dict[Identity, Document] = {}
    for position, document in enumerate(documents):
        raw = document.raw
        with document.blamed():
            if not check(raw) or not (kind := kinds.kind_of(raw)):
                continue
            meta = admission.part(raw, "metadata")
            if not meta.get("name"):
                if not meta.get("generateName"):
                    raise BadInput("metadata.name", "is required")
                suffix = hashlib.sha256(str(position).encode()).hexdigest()[:8]
                meta["name"] = meta["generateName"] + suffix
            key = identity(kind, raw)
            if kind.namespaced:
                meta["namespace"] = key.namespace
            else:
                meta.pop("namespace", None)
            earlier = found.get(key)
            if earlier and earlier.file == document.file and earlier.raw != raw:
                raise BadInput("metadata.name", "the file has two different objects of this name")
            found[key] = document
    return found


def _stamp(written: list[Identity], everything: dict[Identity, Json], now: float) -> None:
    """Gives UIDs that are the same on every run, and makes new objects the youngest, in order."""
    if not written:
        return
    times = (Fields(raw["metadata"]).time("creationTimestamp") for raw in everything.values())
    latest = min(max(_EPOCH, now, *times), _EPOCH * 100)
    for position, key in enumerate(written, 1):
        meta = everything[key]["metadata"]
        if not meta.get("uid"):
            path = ascii((key.kind.group, key.kind.name, key.namespace, key.name))
            meta["uid"] = str(uuid.uuid5(uuid.NAMESPACE_URL, path))
        if not meta.get("creationTimestamp"):
            moment = datetime.fromtimestamp(latest + position / 1000, UTC)
            meta["creationTimestamp"] = moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _classes(
    found: dict[Identity, Document], cluster: dict[Identity, Json]
) -> dict[str, PriorityClass]:
    classes = list(admission.SYSTEM_CLASSES)
    classes += [
        read_priority_class(raw) for key, raw in cluster.items() if key.kind is kinds.PRIORITY_CLASS
    ]
    for key, document in found.items():
        if key.kind is kinds.PRIORITY_CLASS:
            with document.blamed():
                if document.raw.get("value") is None:
                    raise BadInput("value", "is required, at the top level")
                classes.append(read_priority_class(document.raw))
    return {known.name: known for known in classes}


def _admit(kind: Kind, raw: Json, classes: dict[str, PriorityClass]) -> None:
    """Adds the defaults, then refuses what an API server would refuse."""
    if kind is kinds.POD:
        admission.admit_pod(raw, classes)
    elif kind is kinds.NODE:
        admission.admit_node(raw)
    elif kind in (kinds.NATIVE_GROUP, kinds.NATIVE_COMPOSITE):
        admission.admit_priority(admission.part(raw, "spec"), classes)
    for record in kinds.read(kind, raw):
        if error := getattr(record, "error", ""):
            raise BadInput(*error.split(": ", 1))


def _count_budgets(found: dict[Identity, Document], everything: dict[Identity, Json]) -> None:
    budgets = [
        k for k, d in found.items() if k.kind is kinds.BUDGET and admission.lacks_status(d.raw)
    ]
    namespaces = {key.namespace for key in budgets}
    pods: defaultdict[str, list[Pod]] = defaultdict(list)
    for key, raw in everything.items():
        if key.kind is kinds.POD and key.namespace in namespaces:
            pods[key.namespace].append(read_pod(raw))
    for key in budgets:
        with found[key].blamed():
            admission.admit_budget(found[key].raw, pods[key.namespace])


def _namespaces(found: dict[Identity, Document], everything: dict[Identity, Json]) -> list[Json]:
    """The Namespaces that the input only implies, if some pod selects namespaces by label."""
    if not any(
        term.has("namespaceSelector")
        for key, document in found.items()
        if key.kind is kinds.POD
        for term in pod_terms(Fields(document.raw).child("spec"))
    ):
        return []
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        for name in sorted({key.namespace for key in found} - {""})
        if Identity(kinds.NAMESPACE, "", name) not in everything
    ]

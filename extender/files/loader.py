"""Reads manifests, and returns their objects as an API server would have stored them."""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime

from extender.files import admission
from extender.files.checks import check
from extender.files.documents import Document, read_documents
from extender.files.expansion import expand
from extender.files.identity import Identity, identity, is_stored
from extender.objects.kind import Json, Kind
from extender.objects.others import PriorityClass, RuntimeClass
from extender.objects.pod import Pod
from extender.translate import kinds
from extender.translate.errors import BadInput, show
from extender.translate.fields import Fields, part
from extender.translate.needs import PREFERRED
from extender.translate.others import read_priority_class, read_runtime_class
from extender.translate.pod import UNREAD, read_pod
from extender.translate.team import read_team
from extender.translate.templates import pod_terms

_EPOCH = datetime(2020, 1, 1, tzinfo=UTC).timestamp()


def load(paths: Sequence[str], existing: Sequence[Json] = ()) -> list[Json]:
    """The objects in `paths` that gangsat reads, in order. Raises `BadInput`.

    `existing` is a cluster that they are added to: it is consulted, and neither changed nor
    returned. An object with a `resourceVersion` came from an API server and gets no defaults.
    """
    return load_documents(read_documents(paths), existing)


def load_documents(
    documents: Iterable[Document],
    existing: Sequence[Json] = (),
    now: float = 0.0,
    note: Callable[[str], None] = lambda text: None,
) -> list[Json]:
    """`load`, for documents that are read already. It changes them. New ones are made `now`."""
    replaced: dict[Identity, Json] = {}
    found = _collect(documents, replaced, note)
    cluster = {identity(kind, raw): raw for raw in existing if (kind := kinds.kind_of(raw))}
    replaced |= {key: cluster.pop(key) for key in found if key in cluster}
    found = expand(found, cluster, replaced, note)
    written = [key for key, document in found.items() if not is_stored(document.raw)]
    everything = cluster | {key: document.raw for key, document in found.items()}
    _stamp(written, everything, now)
    classes = _classes(found, cluster)
    runtimes = {}
    for key, raw in everything.items():
        if key.kind is kinds.RUNTIME_CLASS:
            with found.get(key, Document(raw, "the cluster")).blamed():
                runtimes[key.name] = read_runtime_class(raw)
    for key in written:
        with found[key].blamed():
            _admit(key.kind, found[key].raw, classes, runtimes)
    _note_unread_fields(
        [found[key].raw for key in written if key.kind is kinds.POD], runtimes, note
    )
    _count_budgets(found, everything)
    return [*(document.raw for document in found.values()), *_namespaces(found, everything)]


def _collect(
    documents: Iterable[Document], replaced: dict[Identity, Json], note: Callable[[str], None]
) -> dict[Identity, Document]:
    """A later file replaces an object of the same name; within one file, two must be equal."""
    found: dict[Identity, Document] = {}
    unread: defaultdict[str, list[str]] = defaultdict(list)
    for position, document in enumerate(documents):
        raw = document.raw
        with document.blamed():
            kind = kinds.kind_of(raw) if check(raw) else None
            if kind is None or (kind in kinds.TRAINERS and not is_stored(raw)):
                if not str(raw.get("apiVersion")).startswith("gangsat.io/"):  # a snapshot's header
                    unread[str(raw["kind"])].append(Fields(raw).child("metadata").text("name"))
                continue
            meta = part(raw, "metadata")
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
            if earlier:
                replaced[key] = earlier.raw
            found[key] = document
    for name, (first, *others) in unread.items():
        more = f" and {len(others)} more" if others else ""
        hint = "; `gangsat convert` makes the groups of a native one" if name == "Workload" else ""
        note(f"not read: {name} {show(first)}{more}{hint}")
    return found


def _note_unread_fields(
    pods: list[Json], runtimes: Mapping[str, RuntimeClass], note: Callable[[str], None]
) -> None:
    """Names each field once, with the first waiting pod that has it."""
    first: dict[str, str] = {}
    for pod in pods:
        spec = Fields(pod["spec"])
        if spec.has("nodeName"):
            continue
        fields = [
            f"the preferred terms of spec.affinity.{kind} are not read"
            for kind in ("podAffinity", "podAntiAffinity")
            if spec.child("affinity").child(kind).has(PREFERRED)
        ]
        actions = [
            each.get("whenUnsatisfiable") for each in spec.mappings("topologySpreadConstraints")
        ]
        if "ScheduleAnyway" in actions:
            fields.append("a spread constraint with ScheduleAnyway is not read")
        if (runtime := spec.text("runtimeClassName")) and runtime not in runtimes:
            fields.append(f"there is no RuntimeClass {show(runtime)}, so its overhead is left out")
        meta = Fields(pod["metadata"])
        if not UNREAD.isdisjoint([*meta.mapping("labels"), *meta.mapping("annotations")]):
            lone = read_pod(pod)  # a member's notes are given with its plan
            fields += () if lone.group else lone.notes
        for field in fields:
            first.setdefault(field, "{namespace}/{name}".format(**pod["metadata"]))
    for field, name in first.items():
        note(f"Pod {name}: {field}")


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


def _admit(
    kind: Kind, raw: Json, classes: dict[str, PriorityClass], runtimes: dict[str, RuntimeClass]
) -> None:
    """Adds the defaults, then refuses what an API server would refuse."""
    if kind is kinds.POD:
        admission.admit_pod(raw, classes, runtimes)
    elif kind is kinds.NODE:
        admission.admit_node(raw)
    elif kind in (kinds.NATIVE_GROUP, kinds.NATIVE_COMPOSITE):
        admission.admit_priority(part(raw, "spec"), classes)
    elif kind is kinds.TEAM and (error := read_team(raw).spec.error):
        raise BadInput(*error.split(": ", 1))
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

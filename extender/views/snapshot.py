"""A cluster as one file: a List whose first item gives the format's version."""

from collections.abc import Callable, Iterator, Sequence

import orjson

from extender.cluster.intake import cluster_of
from extender.cluster.state import Cluster
from extender.files.documents import Document
from extender.objects.job import Job
from extender.objects.kind import Json
from extender.translate import kinds
from extender.translate.errors import BadInput, show
from extender.translate.fields import Fields
from extender.views.allowed import allowed
from extender.views.text import stamp

VERSION = "gangsat.io/v1"
KIND = "Snapshot"


def snapshot_of(
    objects: Sequence[Json], now: float, warn: Callable[[str], None], namespace: str | None = None
) -> list[Json]:
    """The items of the file. With `namespace`, nothing that is pending elsewhere is among them."""
    cluster = cluster_of(objects)
    used = _in_use(cluster, namespace)
    for pod in cluster.pods.values():
        if pod.kueue:  # these jobs lead from it to its Workload
            used.update(job.ref.uid for job in cluster.controllers.above(pod))
    defining = {group.ref.uid for group in cluster.forest.groups.values()}
    items = [{"apiVersion": VERSION, "kind": KIND, "metadata": {"creationTimestamp": stamp(now)}}]
    for raw in objects:
        kind, meta = kinds.kind_of(raw), raw["metadata"]
        if kind is None:
            continue
        uid, elsewhere = meta.get("uid"), namespace and meta.get("namespace") != namespace
        # A job without pods bears on no plan, and a replay would take it for a new manifest.
        if kind in kinds.WORKINGS:
            jobs = [record.key for record in kinds.read(kind, raw) if isinstance(record, Job)]
            groups = (key for job in jobs for key in cluster.forest.jobs.groups.get(job, ()))
            if any(key in cluster.forest.members for key in groups) and not elsewhere:
                used.add(uid)
        if uid not in used and (kind in kinds.WORKINGS or (elsewhere and uid in defining)):
            continue
        if elsewhere and uid in cluster.pending:
            continue
        item = allowed(kind, raw)
        if kind is kinds.BUDGET:  # tells a replay that the status is real, even if it is all zeros
            item.setdefault("status", {}).setdefault("observedGeneration", 0)
        if kinds.read(kind, item) != kinds.read(kind, raw):
            name = "/".join(filter(None, (meta.get("namespace"), meta["name"])))
            warn(f"{kind.name} {name} reads differently once saved; a replay may differ")
        items.append(item)
    return items


def _in_use(cluster: Cluster, namespace: str | None) -> set[str]:
    """The UIDs of the objects whose tree has a pod in the snapshot, or waits to be fitted."""
    forest = cluster.forest
    roots = {
        forest.root_of(key)
        for key, uids in forest.members.items()
        if namespace in (None, key.namespace) or any(uid not in cluster.pending for uid in uids)
    }
    for key, group in forest.groups.items():
        if group.sizing and group.suspended and namespace in (None, key.namespace):
            roots.add(key)
    return {group.ref.uid for key, group in forest.groups.items() if forest.root_of(key) in roots}


def json_lines(items: Sequence[Json]) -> Iterator[bytes]:
    """One JSON document with an object a line, so that grep and diff work on it."""
    yield b'{"apiVersion":"v1","kind":"List","items":[\n'
    for position, item in enumerate(items, 1):
        yield orjson.dumps(item) + (b",\n" if position < len(items) else b"\n")
    yield b"]}\n"


def taken_at(documents: Sequence[Document]) -> float | None:
    """When the snapshot among these was taken. Raises `BadInput` for a format from the future."""
    taken = None
    for document in documents:
        version = str(document.raw.get("apiVersion"))
        if document.raw.get("kind") == KIND and version.startswith("gangsat.io/"):
            if version != VERSION:
                problem = f"{show(version)} is not {VERSION}; use the gangsat that wrote it"
                raise BadInput("apiVersion", problem, f"{document.file}: {KIND}")
            taken = Fields(document.raw).child("metadata").time("creationTimestamp") or None
    return taken

"""Manifests laid over a cluster, as if they had been submitted."""

from collections.abc import Callable, Sequence

from extender.cluster.intake import cluster_of, take_in
from extender.cluster.state import Cluster
from extender.files import load_documents
from extender.files.documents import Document
from extender.files.identity import identity
from extender.objects.group import GroupKey, PodGroup
from extender.objects.kind import Json
from extender.objects.pod import Pod
from extender.translate import kinds
from solver.amounts import counted


def in_namespace(documents: Sequence[Document], namespace: str) -> None:
    """Gives this namespace to the objects that name none, as kubectl does."""
    for document in documents:
        kind, meta = kinds.kind_of(document.raw), document.raw.get("metadata")
        if kind and kind.namespaced and isinstance(meta, dict) and not meta.get("namespace"):
            meta["namespace"] = namespace


def overlay(
    existing: Sequence[Json], documents: Sequence[Document], now: float, note: Callable[[str], None]
) -> tuple[Cluster, set[GroupKey]]:
    """The cluster with the manifests in it, and the roots of the trees that they add to.

    An object replaces one of its name. A group that does so keeps its place in the queue.
    """
    cluster = cluster_of(existing)
    stored = {identity(kind, raw): raw for raw in existing if (kind := kinds.kind_of(raw))}
    replaced: list[str] = []
    groups: list[GroupKey] = []
    pods: list[Pod] = []
    for raw in load_documents(documents, existing, now, note):
        kind = kinds.kind_of(raw)
        assert kind is not None
        key = identity(kind, raw)
        if key in stored:
            replaced.append(f"{kind.name} {key.name}")
            if kind is not kinds.POD:
                raw["metadata"]["creationTimestamp"] = stored[key]["metadata"]["creationTimestamp"]
        take_in(cluster, kind, raw)
        for record in kinds.read(kind, raw):
            if isinstance(record, PodGroup):
                groups.append(record.key)
            elif isinstance(record, Pod):
                pods.append(record)
    if replaced:
        note(f"the files replace {counted(len(replaced), 'object')}, such as {replaced[0]}")
    groups += filter(None, map(cluster.forest.group_of, pods))
    return cluster, {cluster.forest.root_of(key) for key in groups}

"""Kubernetes JSON into the cluster state."""

from collections.abc import Iterable

from extender.cluster.state import Change, Cluster
from extender.objects.kind import Json, Kind
from extender.translate.kinds import kind_of, read, read_state


def take_in(cluster: Cluster, kind: Kind, raw: Json) -> list[Change]:
    records = read(kind, raw) + read_state(kind, raw)
    metadata = raw["metadata"]
    namespace = (metadata.get("namespace") or "default") if kind.namespaced else ""
    return cluster.put(kind, (namespace, metadata["name"]), records)


def cluster_of(objects: Iterable[Json]) -> Cluster:
    """A cluster of these objects. Kinds that gangsat does not read are passed over."""
    cluster = Cluster()
    for raw in objects:
        if (kind := kind_of(raw)) is not None:
            take_in(cluster, kind, raw)
    return cluster

"""What makes two documents the same object."""

from typing import NamedTuple

from extender.objects.kind import Json, Kind


class Identity(NamedTuple):
    kind: Kind
    namespace: str
    name: str


def identity(kind: Kind, raw: Json) -> Identity:
    meta = raw["metadata"]
    namespace = (meta.get("namespace") or "default") if kind.namespaced else ""
    return Identity(kind, namespace, meta["name"])


def is_stored(raw: Json) -> bool:
    """It came from an API server, and so has been admitted already."""
    meta = raw.get("metadata")
    return isinstance(meta, dict) and bool(meta.get("resourceVersion"))

"""Decides whether gangsat reads a document, and checks the form of one that it does."""

import re
from functools import lru_cache

from extender.files.identity import is_stored
from extender.files.schemas import SCHEMAS
from extender.files.schemas.cluster import ANY_OBJECT
from extender.files.shapes import Object
from extender.objects.kind import Json
from extender.objects.names import NATIVE_API, OWN_API
from extender.translate.errors import BadInput, closest, show
from extender.translate.kinds import BY_TYPE

WORKLOAD_VERSIONS = [f"{NATIVE_API}/{version}" for version in ("v1beta1", "v1alpha3", "v1alpha2")]

_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*")
_TYPES = list(BY_TYPE)
_TYPES += [(version, "Workload") for version in WORKLOAD_VERSIONS]


def check(raw: Json) -> bool:
    """False for an unrelated kind. Gives loose values their types, in place. Raises `BadInput`."""
    version, kind = raw.get("apiVersion"), raw.get("kind")
    if not kind or not isinstance(kind, str):
        raise BadInput("kind", "is required, as in `kind: Pod`")
    schema = _schema(str(version or ""), str(kind))
    if schema is None:
        return False
    raw.update(apiVersion=str(version), kind=str(kind))
    try:
        (schema.for_stored if is_stored(raw) else schema).check(raw)
    except RecursionError:
        raise BadInput("spec", "is nested too deeply") from None
    return True


def _group(version: str) -> str:
    return version.rpartition("/")[0]


@lru_cache(maxsize=256)
def _schema(version: str, kind: str) -> Object | None:
    group = _group(version)
    if (version, kind) in _TYPES:
        return SCHEMAS.get((version, kind)) or SCHEMAS.get((group, kind), ANY_OBJECT)
    if not _KIND.fullmatch(kind):
        raise BadInput("kind", f"must be one word such as Pod, not {kind[:80]!a}")
    if versions := [known for known, name in _TYPES if name == kind]:
        # Other projects reuse names such as Job and Workload, under domains of their own.
        groups = {_group(known) for known in versions}
        if (
            "." not in group
            or not group.isascii()
            or "gangsat" in group
            or closest(group, groups, 0.92)
        ):
            problem = f"{show(version)} is not read" if version else "is required"
            raise BadInput("apiVersion", f"{problem}; a {kind} takes {' or '.join(versions)}")
    elif near := closest(kind, {name for known, name in _TYPES if _group(known) == group}, 0.85):
        raise BadInput("kind", f"{show(kind)} is unknown; did you mean {near}?")
    elif group == OWN_API:
        raise BadInput("kind", f"must be PodGroup or CompositePodGroup (or Team), not {show(kind)}")
    return None

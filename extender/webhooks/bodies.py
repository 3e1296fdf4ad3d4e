"""Reading the scheduler's requests. Only what is used is checked; unknown fields are ignored."""

from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from extender.objects.kind import Json

T = TypeVar("T")

# Above 5,000 whole Node objects, as a scheduler without `nodeCacheCapable` sends them.
MAX_BODY = 128 * 1024 * 1024
MAX_NODES = 100_000

_TYPES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


class BadRequest(Exception):
    def __init__(self, field: str, problem: str, status: int = 400) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.status = status


@dataclass(slots=True)
class NodeArgs:
    """The request of `filter` and `prioritize`. `items` are the Nodes, if it sent them whole."""

    pod: Json
    names: list[str]
    items: list[Json] | None


@dataclass(slots=True)
class PreemptArgs:
    pod: Json
    offers: dict[str, list[str]]  # victims' UIDs by node


@dataclass(slots=True)
class BindArgs:
    namespace: str
    name: str
    uid: str
    node: str


def node_args(body: bytes) -> NodeArgs:
    data = _object(body)
    pod, items = _pod(data), None
    if (names := _get(data, "NodeNames")) is not None:
        if not set(map(type, _typed(names, list, "NodeNames"))) <= {str}:
            raise BadRequest("NodeNames", "must be a list of strings")
    elif (nodes := _get(data, "Nodes")) is not None:
        items = _typed(_typed(nodes, dict, "Nodes").get("items") or [], list, "Nodes.items")
        names = [_metadata(item, "name", f"Nodes.items[{i}]") for i, item in enumerate(items)]
    else:
        raise BadRequest("NodeNames", "is required, unless Nodes is given")
    if len(names) > MAX_NODES:
        raise BadRequest("NodeNames", f"has more than {MAX_NODES} nodes", 413)
    return NodeArgs(pod, names, items)


def preempt_args(body: bytes) -> PreemptArgs:
    data = _object(body)
    pod, offers = _pod(data), {}
    field = "NodeNameToMetaVictims"
    if whole := _get(data, field) is None and _get(data, "NodeNameToVictims") is not None:
        field = "NodeNameToVictims"
    for node, victims in _typed(_get(data, field), dict, field).items():
        where = f"{field}[{node[:253]}]"
        pods = _typed(_get(_typed(victims, dict, where), "Pods") or [], list, f"{where}.Pods")
        offers[node] = [
            _metadata(victim, "uid", f"{where}.Pods[{i}]")
            if whole
            else _text(_typed(victim, dict, f"{where}.Pods[{i}]"), "UID", f"{where}.Pods[{i}].")
            for i, victim in enumerate(pods)
        ]
    return PreemptArgs(pod, offers)


def bind_args(body: bytes) -> BindArgs:
    data = _object(body)
    return BindArgs(*(_text(data, key) for key in ("PodNamespace", "PodName", "PodUID", "Node")))


def _object(body: bytes) -> Json:
    try:
        return _typed(orjson.loads(body), dict, "body")  # orjson refuses nesting beyond 1,024
    except orjson.JSONDecodeError as error:
        raise BadRequest("body", f"is not JSON: {error}") from None


def _get(data: Json, key: str) -> Any:
    """Go matches keys whatever their case, so other callers may spell them otherwise."""
    if key in data:
        return data[key]
    return next((value for name, value in data.items() if name.lower() == key.lower()), None)


def _typed(value: object, expected: type[T], field: str) -> T:
    if not isinstance(value, expected):
        raise BadRequest(field, "is required" if value is None else f"must be {_TYPES[expected]}")
    return value


def _text(data: Json, key: str, prefix: str = "") -> str:
    return _typed(_get(data, key) or None, str, prefix + key)


def _metadata(item: object, key: str, where: str) -> str:
    metadata = _typed(_typed(item, dict, where).get("metadata"), dict, f"{where}.metadata")
    return _text(metadata, key, f"{where}.metadata.")


def _pod(data: Json) -> Json:
    pod: Json = _typed(_get(data, "Pod"), dict, "Pod")
    _metadata(pod, "name", "Pod")
    _typed(pod["metadata"].get("uid", ""), str, "Pod.metadata.uid")
    return pod

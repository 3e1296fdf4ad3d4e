"""A plan as it is recorded in the annotation `gangsat.io/plan`.

One member, the anchor, is written first and carries the whole plan, so a plan is either recorded
or not. Every other member carries only the head. Tenants can write these, so nothing read here is
trusted: see `recovery`.
"""

import base64
import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import orjson

from extender.cluster.state import Cluster
from extender.objects.pod import Pod

VERSION = 1
_PACK_ABOVE = 8 * 1024
_UNPACKED_LIMIT = 4 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Head:
    id: str
    node: str
    first: bool  # this member's group had not started before the plan


@dataclass(frozen=True, slots=True)
class Recorded:
    """`members` and `victims` map the `digest` of a UID to its node."""

    anchor: Pod
    id: str
    at: float
    expects: bool = False  # some members did not exist yet
    members: dict[str, str] = field(default_factory=dict)
    victims: dict[str, str] = field(default_factory=dict)


def digest(uid: str) -> str:
    """A third of a UID's length, so that the largest plan fits into one pod's annotations."""
    return hashlib.blake2b(uid.encode(), digest_size=6).hexdigest()


def encode_head(head: Head) -> str:
    return orjson.dumps(_head(head)).decode()


def encode_plan(
    head: Head, at: float, members: Iterable[tuple[Pod, str]], victims: Iterable[Pod]
) -> str:
    members = list(members)
    plan = {
        "at": round(at, 3),
        "expects": any(pod.placeholder for pod, _ in members),
        "members": _by_node(members),
        "victims": _by_node((pod, pod.node) for pod in victims),
    }
    text = orjson.dumps(plan)
    if len(text) <= _PACK_ABOVE:
        return orjson.dumps(_head(head) | {"plan": plan}).decode()
    packed = base64.b64encode(zlib.compress(text)).decode()
    return orjson.dumps(_head(head) | {"packed": packed}).decode()


def head_of(pod: Pod) -> Head | None:
    data = _parse(pod.record)
    if isinstance(data.get("id"), str) and isinstance(data.get("node"), str):
        return Head(data["id"][:64], data["node"], data.get("first") is True)
    return None


def plan_on(pod: Pod) -> Recorded | None:
    """The whole plan, if this pod is the anchor of a readable one."""
    if '"plan"' not in pod.record and '"packed"' not in pod.record:
        return None
    head, data = head_of(pod), _parse(pod.record)
    try:
        plan = data["plan"] if "plan" in data else _unpack(data["packed"])
        members, victims = _by_digest(plan["members"]), _by_digest(plan["victims"])
        at, expects = float(plan["at"]), plan.get("expects") is True
    except (AttributeError, KeyError, TypeError, ValueError, zlib.error):
        return None
    return Recorded(pod, head.id, at, expects, members, victims) if head else None


def recorded_plans(cluster: Cluster) -> list[Recorded]:
    """Newest first, including plans that are long complete."""
    plans = (plan_on(pod) for pod in cluster.pods.values() if pod.record)
    return sorted((plan for plan in plans if plan), key=lambda plan: (-plan.at, plan.id))


def _head(head: Head) -> dict[str, Any]:
    return {"version": VERSION, "id": head.id, "node": head.node, "first": head.first}


def _parse(text: str) -> dict[str, Any]:
    try:
        data = orjson.loads(text)
    except orjson.JSONDecodeError:
        return {}
    return data if isinstance(data, dict) and data.get("version") == VERSION else {}


def _unpack(packed: str) -> Any:
    return orjson.loads(zlib.decompressobj().decompress(base64.b64decode(packed), _UNPACKED_LIMIT))


def _by_node(pods: Iterable[tuple[Pod, str]]) -> dict[str, list[str]]:
    nodes: dict[str, list[str]] = {}
    for pod, node in pods:
        nodes.setdefault(node, []).append(digest(pod.uid))
    return nodes


def _by_digest(nodes: dict[str, list[str]]) -> dict[str, str]:
    return {str(short): node for node, digests in nodes.items() for short in digests}

"""What is stored on pods: plans, reports and eviction marks. `docs/reliability.md` has the formats.

One member is written first and carries the whole plan, so a plan is either recorded or not. Every
other member carries only the head. Where the Bindings carry the record, the same holds for them.
Tenants can write these, so nothing read here is trusted: see `takeover`.
"""

import base64
import hashlib
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.names import REPORT_ANNOTATION, WAITING_ANNOTATION
from extender.objects.needs import Amounts
from extender.objects.pod import Pod
from extender.planning.decision import stamp
from extender.scheduling.reasons import Code, Report, Status
from extender.translate.fields import Fields
from solver.amounts import counted
from solver.problem import MAX_AMOUNT

VERSION = 1
MAX_MESSAGE = 900
_PACK_ABOVE = 8 * 1024
_UNPACKED_LIMIT = 4 * 1024 * 1024
_MARK = re.compile(r"gangsat: (.*) \[eviction ([\w-]+), (\d{1,9}) pods?\]", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Head:
    id: str
    node: str
    first: bool  # this member's group had not started before the plan


class RecordedMove(NamedTuple):
    """All that holding a moved pod's place takes, even once that pod is gone."""

    pod: str  # the `digest` of its UID
    node: str
    namespace: str
    owner: str  # the UID of the job that makes its replacement
    requests: Amounts


@dataclass(frozen=True, slots=True)
class Recorded:
    """`members` and `victims` map the `digest` of a UID to its node."""

    pod: Pod  # that carries it
    id: str
    at: float
    expects: bool = False  # some members did not exist yet
    members: dict[str, str] = field(default_factory=dict)
    victims: dict[str, str] = field(default_factory=dict)
    at_bind: bool = False  # it came in a Binding, so its pending members may carry nothing
    moves: tuple[RecordedMove, ...] = ()

    def head_on(self, pod: Pod) -> Head | None:
        """The pod's part of this plan, if it carries one."""
        head = head_of(pod)
        return head if head and head.id == self.id else None

    def victims_in(self, cluster: Cluster) -> list[Pod]:
        """Those that still take room."""
        nodes = set(self.victims.values())
        near = (pod for pod in cluster.running.pods if pod and pod.node in nodes)
        return [pod for pod in near if digest(pod.uid) in self.victims] if nodes else []


class EvictionMark(NamedTuple):
    """Kept in the `DisruptionTarget` condition, since tenants cannot write a pod's status."""

    why: str
    id: str
    pods: int  # that go together

    def encode(self) -> str:
        return f"gangsat: {self.why[:700]} [eviction {self.id}, {counted(self.pods, 'pod')}]"


def mark_of(pod: Pod) -> EvictionMark | None:
    match = _MARK.fullmatch(pod.disruption or "")
    return EvictionMark(match[1], match[2], int(match[3])) if match else None


def waiting_text(root: GroupKey, report: Report) -> str:
    return f"gangsat: {root}: {report}"[:MAX_MESSAGE]


def report_annotations(
    root: GroupKey, report: Report | None, starts_at: float = 0.0, place: int = 0, order: int = 0
) -> dict[str, str | None]:
    """The text for people, and the same for programs. None removes both."""
    if report is None:
        return {WAITING_ANNOTATION: None, REPORT_ANNOTATION: None}
    message = report.message[:MAX_MESSAGE]
    data = {
        "version": VERSION,
        "status": report.status,
        "message": message,
        "remedies": [str(remedy) for remedy in report.remedies],
        "causes": report.documents(),
    }
    known = {
        "neverFits": report.never_fits,
        "startsAt": starts_at and stamp(starts_at),
        "place": place,
        "order": order,
    }
    stored = orjson.dumps(data | {key: value for key, value in known.items() if value}).decode()
    return {WAITING_ANNOTATION: waiting_text(root, report), REPORT_ANNOTATION: stored}


def decode_report(text: str) -> Report | None:
    data = _parse(text)
    try:
        remedies = tuple(Code.QUOTED(text=each) for each in data["remedies"])
        causes = [each for each in data.get("causes", ()) if isinstance(each, dict)]
        never = data.get("neverFits") is True
        said = Code.QUOTED(text=data["message"], causes=causes, never_fits=never)
        return Report(Status(data["status"]), (said,), remedies)
    except (KeyError, TypeError, ValueError):
        return None


def outlook_of(pods: Iterable[Pod]) -> tuple[int | None, float | None]:
    """A tree's place in the queue and its estimated start, from the member that has its place."""
    data = next((_parse(pod.report) for pod in pods if '"place"' in pod.report), {})
    place, start = data.get("place"), Fields(data).time("startsAt")
    return place if type(place) is int and place > 0 else None, start or None


def digest(uid: str) -> str:
    """A third of a UID's length, so that the largest plan fits into one pod's annotations."""
    return hashlib.blake2b(uid.encode(), digest_size=6).hexdigest()


def encode_head(head: Head) -> str:
    return orjson.dumps(_head(head)).decode()


def encode_plan(
    head: Head,
    at: float,
    members: Iterable[tuple[Pod, str]],
    victims: Iterable[Pod],
    *,
    at_bind: bool = False,
    moves: Sequence[RecordedMove] = (),
) -> str:
    members = list(members)
    plan = {
        "at": round(at, 3),
        "expects": any(pod.placeholder for pod, _ in members),
        "members": _by_node(members),
        "victims": _by_node((pod, pod.node) for pod in victims),
    }
    plan |= {"atBind": True} if at_bind else {}
    plan |= {"moves": [(*each[:4], dict(each.requests)) for each in moves]} if moves else {}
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
    """The whole plan, if this pod carries a readable one."""
    if '"plan"' not in pod.record and '"packed"' not in pod.record:
        return None
    head, data = head_of(pod), _parse(pod.record)
    try:
        plan = data["plan"] if "plan" in data else _unpack(data["packed"])
        members, victims = _by_digest(plan["members"]), _by_digest(plan["victims"])
        at, expects = float(plan["at"]), plan.get("expects") is True
        at_bind = plan.get("atBind") is True and bool(pod.node)
        moves = tuple(_move(*each) for each in plan.get("moves", ()))
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, zlib.error):
        return None
    return Recorded(pod, head.id, at, expects, members, victims, at_bind, moves) if head else None


def recorded_plans(cluster: Cluster) -> list[Recorded]:
    """Newest first, including plans that are long complete."""
    plans = (plan_on(pod) for pod in cluster.pods.values() if pod.record)
    # Each Binding of a small plan has a copy.
    distinct = {(p.pod.namespace, p.id, p.at_bind or p.pod.uid): p for p in plans if p}
    return sorted(distinct.values(), key=lambda plan: (-plan.at, plan.id))


def _move(pod: str, node: str, namespace: str, owner: str, asks: dict[str, int]) -> RecordedMove:
    requests = ((name, min(int(amount), MAX_AMOUNT)) for name, amount in asks.items() if amount > 0)
    return RecordedMove(str(pod), str(node), str(namespace), str(owner), tuple(requests))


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

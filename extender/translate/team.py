"""A Team. A bad one keeps all that can be read, so that its limits and namespaces still count."""

import math
import re
from datetime import UTC, datetime

from extender.objects.group import Ref
from extender.objects.kind import Json
from extender.objects.names import BUMPED_ANNOTATION, OWN_API
from extender.objects.resources import is_accelerator, is_extended, typed
from extender.objects.team import Team, TeamSpec, TeamStatus
from extender.translate.duration import parse_duration
from extender.translate.fields import Fields, named
from extender.translate.resources import resource_list, whole
from extender.translate.selectors import is_label_key, label_selector
from solver.problem import MAX_AMOUNT

CONDITION = "Valid"
MAX_WEIGHT = 1_000_000
MOST_BUMPED = 256
_NATIVE = re.compile(r"cpu|memory|pods|ephemeral-storage|hugepages-.+")


def read_team(raw: Json) -> Team:
    top, meta, name = named(raw)
    ref = Ref(f"{OWN_API}/v1alpha1", "Team", "", name, meta.text("uid"))
    created, generation = meta.time("creationTimestamp"), meta.integer("generation")
    status = _status(Fields(raw).child("status"))  # its errors are not the spec's
    bumped = meta.child("annotations").text(BUMPED_ANNOTATION).split(",")[:MOST_BUMPED]
    spec = _spec(top.child("spec"))._replace(bumped=tuple(filter(None, bumped)))
    return Team(ref, spec, created, generation, status)


def _spec(spec: Fields) -> TeamSpec:
    guaranteed, limit = _share(spec)
    types = spec.child("nodeTypes")
    for node_type in sorted(types.raw):
        of_type = types.child(node_type)
        for key, amounts in zip(("guaranteed", "limit"), _share(of_type), strict=True):
            for name, amount in amounts.items():
                if not is_accelerator(name):
                    of_type.fail(
                        f"{key}.{name}", "is no accelerator; give it for the whole cluster"
                    )
                elif key == "guaranteed" and amount > limit.get(name, amount):
                    of_type.fail(f"{key}.{name}", f"is above spec.limit.{name}")
                (limit if key == "limit" else guaranteed)[typed(name, node_type)] = amount
    return TeamSpec(
        tuple(sorted(set(spec.texts("namespaces")))),
        label_selector(spec, "namespaceSelector"),
        spec.text("parent"),
        tuple(sorted(guaranteed.items())),
        tuple(sorted(limit.items())),
        spec.integer("weight", 1, 1, MAX_WEIGHT),
        _seconds(spec, "minRuntime") or 0.0,
        _seconds(spec, "maxRuntime") or 0.0,
        spec.choice("onOverrun", ("Yield", "Stop")),
        _seconds(spec, "reclaimAfter"),
        spec.flag("movable") if spec.has("movable") else None,
        error=spec.error,
    )


def _seconds(spec: Fields, key: str) -> float | None:
    seconds = parse_duration(spec.text(key)) if spec.has(key) else None
    if spec.has(key) and seconds is None:
        spec.wrong(key, "a duration such as 90s or 1h30m")
    return seconds


def _share(spec: Fields) -> tuple[dict[str, int], dict[str, int]]:
    guaranteed, limit = _amounts(spec, "guaranteed"), _amounts(spec, "limit")
    for name, most in limit.items():
        if guaranteed.get(name, 0) > most:
            spec.fail(f"guaranteed.{name}", "is above its limit")
    return guaranteed, limit


def _amounts(spec: Fields, key: str) -> dict[str, int]:
    found = {}
    for written, amount in resource_list(spec, key).items():
        name = written.removeprefix("requests.")  # as a ResourceQuota has it
        extended = is_extended(name) and is_label_key(name) and not name.startswith("limits.")
        if extended or _NATIVE.fullmatch(name):
            found[name] = min(whole(name, amount), MAX_AMOUNT)
        else:
            spec.fail(f"{key}.{written}", "is no resource; write one like cpu or nvidia.com/gpu")
    return found


def _status(status: Fields) -> TeamStatus:
    conditions = status.children("conditions")
    valid = next((each for each in conditions if each.text("type") == CONDITION), Fields({}))
    history = status.child("recentUse")
    recent = (
        (str(name), float(amount))
        for name, amount in history.mapping("average").items()
        if isinstance(amount, int | float) and 0 <= amount < math.ldexp(1, 80)
    )
    return TeamStatus(
        status.text("guaranteed"),
        status.text("limit"),
        status.text("used"),
        status.text("borrowed"),
        status.integer("waiting"),
        valid.text("reason"),
        valid.text("message"),
        valid.time("lastTransitionTime"),
        valid.integer("observedGeneration"),
        tuple(sorted(recent)),
        history.time("at"),
    )


def status_json(status: TeamStatus) -> Json:
    """What `read_team` reads back."""
    condition = {
        "type": CONDITION,
        "status": str(status.reason == CONDITION),
        "reason": status.reason,
        "message": status.message,
        "observedGeneration": status.generation,
        "lastTransitionTime": _stamp(status.since),
    }
    shown = {key: getattr(status, key) for key in ("guaranteed", "limit", "used", "borrowed")}
    history = {"at": _stamp(status.recent_at), "average": dict(status.recent)}
    return shown | {"waiting": status.waiting, "recentUse": history, "conditions": [condition]}


def _stamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

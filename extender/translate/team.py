"""A Team. A bad one keeps all that can be read, so that its limits and namespaces still count."""

import math
import re
from datetime import UTC, datetime

from extender.objects.group import Ref
from extender.objects.kind import Json
from extender.objects.names import OWN_API
from extender.objects.needs import Amounts
from extender.objects.resources import is_extended
from extender.objects.team import Team, TeamSpec, TeamStatus
from extender.translate.duration import parse_duration
from extender.translate.fields import Fields, named
from extender.translate.resources import resource_list, whole
from extender.translate.selectors import is_label_key, label_selector
from solver.problem import MAX_AMOUNT

CONDITION = "Valid"
MAX_WEIGHT = 1_000_000
_NATIVE = re.compile(r"cpu|memory|pods|ephemeral-storage|hugepages-.+")


def read_team(raw: Json) -> Team:
    top, meta, name = named(raw)
    ref = Ref(f"{OWN_API}/v1alpha1", "Team", "", name, meta.text("uid"))
    created, generation = meta.time("creationTimestamp"), meta.integer("generation")
    status = _status(Fields(raw).child("status"))  # its errors are not the spec's
    return Team(ref, _spec(top.child("spec")), created, generation, status)


def _spec(spec: Fields) -> TeamSpec:
    if (min_runtime := parse_duration(spec.text("minRuntime", "0"))) is None:
        spec.wrong("minRuntime", "a duration such as 90s or 1h30m")
    guaranteed, limit = _amounts(spec, "guaranteed"), _amounts(spec, "limit")
    for name, most in limit:
        if dict(guaranteed).get(name, 0) > most:
            spec.fail(f"guaranteed.{name}", "is above its limit")
    return TeamSpec(
        tuple(sorted(set(spec.texts("namespaces")))),
        label_selector(spec, "namespaceSelector"),
        spec.text("parent"),
        guaranteed,
        limit,
        spec.integer("weight", 1, 1, MAX_WEIGHT),
        min_runtime or 0.0,
        spec.error,
    )


def _amounts(spec: Fields, key: str) -> Amounts:
    found = {}
    for written, amount in resource_list(spec, key).items():
        name = written.removeprefix("requests.")  # as a ResourceQuota has it
        extended = is_extended(name) and is_label_key(name) and not name.startswith("limits.")
        if extended or _NATIVE.fullmatch(name):
            found[name] = min(whole(name, amount), MAX_AMOUNT)
        else:
            spec.fail(f"{key}.{written}", "is no resource; write one like cpu or nvidia.com/gpu")
    return tuple(sorted(found.items()))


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

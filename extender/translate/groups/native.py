"""PodGroup and CompositePodGroup as of Kubernetes 1.37. gangsat's CRDs have the same spec."""

from extender.objects.group import Condition, GroupKey, PodGroup
from extender.objects.kind import Json
from extender.translate.errors import show
from extender.translate.fields import Fields
from extender.translate.groups.common import Source
from extender.translate.pod import PREEMPTION_POLICIES, resource_claims
from extender.translate.selectors import is_label_key

# 1.36 calls the condition PodGroupScheduled.
_CONDITIONS = (
    "PodGroupInitiallyScheduled",
    "CompositePodGroupInitiallyScheduled",
    "PodGroupScheduled",
)


def read_group(raw: Json) -> PodGroup:
    source = Source(raw)
    spec = source.spec
    return build(source, disrupts_all(spec), spec.child("workloadRef").text("workloadName"))


def build(source: Source, disrupt_all: bool, workload: str) -> PodGroup:
    """Reads the fields that every version of the API spells alike."""
    spec, status = source.spec, source.top.child("status")
    composite = source.ref.kind == "CompositePodGroup"
    minimum = gang_minimum(spec, "minGroupCount" if composite else "minCount")
    parent = spec.text("parentCompositePodGroupName")
    return PodGroup(
        key=GroupKey(source.api, source.namespace, source.name, composite),
        ref=source.ref,
        created=source.created,
        parent=GroupKey(source.api, source.namespace, parent, True) if parent else None,
        minimum=minimum or 1,
        gang=minimum is not None,
        disrupt_all=disrupt_all,
        topology=topology_key(spec),
        preferred_topology=source.preferred_topology(),
        priority=spec.integer("priority") if spec.has("priority") else None,
        priority_class=spec.text("priorityClassName"),
        may_preempt=spec.choice("preemptionPolicy", PREEMPTION_POLICIES) != "Never",
        workload=workload,
        claims=tuple((name, claim) for name, claim, _ in resource_claims(spec, status)),
        condition=_condition(status),
        notes=tuple(source.notes),
        error=source.top.error,
    )


def gang_minimum(spec: Fields, count: str, default: int | None = None) -> int | None:
    """The field `count` of a gang policy; None for a basic one."""
    policy = spec.child("schedulingPolicy")
    if policy.has("gang") == policy.has("basic"):
        policy.fail("", f"must be either {{gang: {{{count}: N}}}} or {{basic: {{}}}}")
        return 1
    if policy.has("basic"):
        policy.mapping("basic")
        return None
    gang = policy.child("gang")
    if default is None and not gang.has(count):
        gang.fail(count, "is required")
    return gang.integer(count, default or 1, 1)


def disrupts_all(spec: Fields) -> bool:
    """A mode that cannot be read counts as `all`, which never splits a group."""
    mode = spec.raw.get("disruptionMode")
    if mode is None:
        return False
    if type(mode) is dict:
        chosen = [name for name in ("single", "all") if mode.get(name) is not None]
        if len(chosen) == 1 and type(mode[chosen[0]]) is dict:
            return chosen == ["all"]
    spec.wrong("disruptionMode", "either {all: {}} or {single: {}}")
    return True


def topology_key(spec: Fields) -> str:
    constraints = spec.child("schedulingConstraints")
    items = constraints.children("topology")
    if not items:
        return ""
    if len(items) > 1:
        constraints.fail("topology", "takes one key; nest groups to constrain several levels")
    key = items[0].required("key")
    if not is_label_key(key):
        items[0].fail("key", f"{show(key)} is not a label key")
    return key


def _condition(status: Fields) -> Condition | None:
    stored = {item.text("type"): item for item in status.children("conditions")}
    for name in _CONDITIONS:
        if item := stored.get(name):
            true = item.text("status") == "True"
            return Condition(true, item.text("reason"), item.text("message"))
    return None

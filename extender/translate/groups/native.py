"""PodGroup and CompositePodGroup of Kubernetes 1.36 and 1.37. gangsat's CRDs have 1.37's spec."""

from extender.objects.group import Condition, GroupKey, PodGroup
from extender.objects.kind import Json
from extender.translate.checkpoints import read_checkpoints
from extender.translate.fields import Fields
from extender.translate.groups.common import Definition, label_key
from extender.translate.pod import PREEMPTION_POLICIES, resource_claims

V1ALPHA2 = "scheduling.k8s.io/v1alpha2"
# 1.36 calls the condition PodGroupScheduled.
_CONDITIONS = (
    "PodGroupInitiallyScheduled",
    "CompositePodGroupInitiallyScheduled",
    "PodGroupScheduled",
)


def read_group(raw: Json) -> PodGroup:
    source = Definition(raw)
    spec, status = source.spec, source.top.child("status")
    old = source.ref.api_version == V1ALPHA2
    link = spec.child("podGroupTemplateRef").child("workload") if old else spec.child("workloadRef")
    disrupt_all = _disrupts_all(spec, old)
    composite = source.ref.kind == "CompositePodGroup"
    minimum = _gang_minimum(spec, "minGroupCount" if composite else "minCount")
    parent = spec.text("parentCompositePodGroupName")
    source.note_misplaced("group")
    return PodGroup(
        key=GroupKey(source.api, source.namespace, source.name, composite),
        ref=source.ref,
        created=source.created,
        parent=GroupKey(source.api, source.namespace, parent, True) if parent else None,
        minimum=minimum or 1,
        gang=minimum is not None,
        disrupt_all=disrupt_all,
        on_disruption=source.on_disruption(),
        max_runtime=source.max_runtime(),
        topology=_topology_key(spec),
        preferred_topology=source.preferred_topology(),
        priority=spec.integer("priority") if spec.has("priority") else None,
        priority_class=spec.text("priorityClassName"),
        may_preempt=spec.choice("preemptionPolicy", PREEMPTION_POLICIES) != "Never",
        job=source.owner,
        workload=link.text("workloadName"),
        claims=tuple((name, claim) for name, claim, _ in resource_claims(spec, status)),
        checkpoints=read_checkpoints(source.annotations.raw),
        wishes=source.wishes(),
        condition=_condition(status),
        notes=tuple(source.notes),
        error=source.top.error,
    )


def _gang_minimum(spec: Fields, count: str) -> int | None:
    """The field `count` of a gang policy; None for a basic one."""
    policy = spec.child("schedulingPolicy")
    if policy.has("gang") == policy.has("basic"):
        policy.fail("", f"must be either {{gang: {{{count}: N}}}} or {{basic: {{}}}}")
        return 1
    if policy.has("basic"):
        policy.mapping("basic")
        return None
    gang = policy.child("gang")
    if not gang.has(count):
        gang.fail(count, "is required")
    return gang.integer(count, 1, 1)


def _disrupts_all(spec: Fields, old: bool) -> bool:
    """A mode that cannot be read counts as `all`, which never splits a group."""
    mode = spec.raw.get("disruptionMode")
    if mode is None:
        return False
    if old:
        return spec.choice("disruptionMode", ("Pod", "PodGroup")) != "Pod"
    if type(mode) is dict:
        chosen = [name for name in ("single", "all") if mode.get(name) is not None]
        if len(chosen) == 1 and type(mode[chosen[0]]) is dict:
            return chosen == ["all"]
    spec.wrong("disruptionMode", "either {all: {}} or {single: {}}")
    return True


def _topology_key(spec: Fields) -> str:
    constraints = spec.child("schedulingConstraints")
    items = constraints.children("topology")
    if not items:
        return ""
    if len(items) > 1:
        constraints.fail("topology", "takes one key; nest groups to constrain several levels")
    return items[0].required("key") and label_key(items[0], "key")


def _condition(status: Fields) -> Condition | None:
    stored = {item.text("type"): item for item in status.children("conditions")}
    for name in _CONDITIONS:
        if item := stored.get(name):
            true = item.text("status") == "True"
            return Condition(true, item.text("reason"), item.text("message"))
    return None

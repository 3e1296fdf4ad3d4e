"""The smaller kinds. Their records have no `error`, so a bad one raises `BadInput`."""

from typing import cast

from extender.objects.kind import Json
from extender.objects.needs import Amounts
from extender.objects.others import (
    Budget,
    Namespace,
    PriorityClass,
    Quota,
    RuntimeClass,
    Volume,
    VolumeClaim,
)
from extender.objects.selectors import Operator, Requirement, Selector
from extender.translate.fields import Fields, named
from extender.translate.pod import PREEMPTION_POLICIES
from extender.translate.resources import resource_list, whole
from extender.translate.selectors import label_selector, node_terms


def read_budget(raw: Json) -> Budget:
    top, meta, name = named(raw)
    status = top.child("status")
    budget = Budget(
        namespace=meta.text("namespace", "default"),
        name=name,
        selector=label_selector(top.child("spec"), "selector"),
        allowed=max(0, status.integer("disruptionsAllowed")),
        disrupted=frozenset(status.mapping("disruptedPods")),
    )
    top.check()
    return budget


def read_quota(raw: Json) -> Quota:
    top, meta, name = named(raw)
    spec, status = top.child("spec"), top.child("status")
    scopes = spec.child("scopeSelector").children("matchExpressions")
    classes = tuple(
        Requirement(
            "PriorityClass",
            cast(Operator, each.choice("operator", ("In", "NotIn", "Exists", "DoesNotExist"))),
            frozenset(each.texts("values")),
        )
        for each in scopes
        if each.text("scopeName") == "PriorityClass"
    )
    quota = Quota(
        namespace=meta.text("namespace", "default"),
        name=name,
        hard=_quota_amounts(status, "hard"),
        used=_quota_amounts(status, "used"),
        classes=Selector(classes),
        other_scopes=len(classes) < len(scopes) or bool(spec.texts("scopes")),
    )
    top.check()
    return quota


def _quota_amounts(status: Fields, key: str) -> Amounts:
    """With its zeros, which forbid a resource."""
    stated = sorted(resource_list(status, key).items())
    return tuple((name, whole(name.rpartition(".")[2], amount)) for name, amount in stated)


def read_namespace(raw: Json) -> Namespace:
    top, meta, name = named(raw)
    labels = {**meta.labels("labels"), "kubernetes.io/metadata.name": name}
    top.check()
    return Namespace(name, labels)


def read_priority_class(raw: Json) -> PriorityClass:
    top, _, name = named(raw)
    priority_class = PriorityClass(
        name=name,
        value=top.integer("value"),
        may_preempt=top.choice("preemptionPolicy", PREEMPTION_POLICIES) != "Never",
        default=top.flag("globalDefault"),
    )
    top.check()
    return priority_class


def read_volume_claim(raw: Json) -> VolumeClaim:
    top, meta, name = named(raw)
    spec = top.child("spec")
    claim = VolumeClaim(
        namespace=meta.text("namespace", "default"),
        name=name,
        volume=spec.text("volumeName"),
        single_pod="ReadWriteOncePod" in spec.texts("accessModes"),
    )
    top.check()
    return claim


def read_volume(raw: Json) -> Volume:
    top, _, name = named(raw)
    volume = Volume(name, node_terms(top.child("spec").child("nodeAffinity"), "required"))
    top.check()
    return volume


def read_runtime_class(raw: Json) -> RuntimeClass:
    top, _, name = named(raw)
    overhead, scheduling = top.child("overhead"), top.child("scheduling")
    resource_list(overhead, "podFixed")
    selector, tolerations = scheduling.labels("nodeSelector"), scheduling.mappings("tolerations")
    top.check()
    return RuntimeClass(name, overhead.mapping("podFixed"), selector, tolerations)

"""A Pod's JSON to its record. This runs for every pod event and every webhook call."""

from extender.objects.kind import Json
from extender.objects.names import (
    PLAN_ANNOTATION,
    REPORT_ANNOTATION,
    SWAP_ANNOTATION,
    WAITING_ANNOTATION,
)
from extender.objects.pod import ClaimUse, Pod
from extender.translate import marks
from extender.translate.fields import Fields, named
from extender.translate.groups.kueue import admitted
from extender.translate.links import links
from extender.translate.needs import read_needs
from extender.translate.sharing import share
from extender.translate.swap import CRITICAL_PRIORITY
from extender.translate.volumes import read_volumes

PREEMPTION_POLICIES = ("PreemptLowerPriority", "Never")
_MIRROR = "kubernetes.io/config.mirror"


def read_pod(raw: Json) -> Pod:
    """Raises `BadInput` only for a pod without a name; any other fault is in `Pod.error`."""
    top, meta, name = named(raw)
    spec, status = top.child("spec"), top.child("status")
    namespace = share(meta.text("namespace", "default"))
    labels = meta.labels("labels")
    annotations = meta.child("annotations")
    node = spec.text("nodeName")
    priority = spec.integer("priority")
    phase = status.text("phase")

    unschedulable = infeasible = False
    disruption, scheduled = None, 0.0
    for condition in status.mappings("conditions"):
        kind = condition.get("type")
        if kind == "PodScheduled":
            unschedulable = (
                condition.get("status") == "False" and condition.get("reason") != "SchedulingGated"
            )
            if node and not status.has("startTime"):
                scheduled = Fields(condition).time("lastTransitionTime")
        elif kind == "DisruptionTarget" and condition.get("status") == "True":
            disruption = str(condition.get("message") or "")
        elif kind == "PodResizePending":
            infeasible = condition.get("reason") == "Infeasible"

    controller = owner = made_by = ""
    for reference in meta.mappings("ownerReferences"):
        if reference.get("controller") is True:
            fields = Fields(reference, "metadata.ownerReferences[].", top.errors)
            controller, owner = share(fields.text("kind")), fields.text("name")
            made_by = share(fields.text("uid"))
    if _MIRROR in annotations.raw:
        controller = "Node"

    volumes, unseen = read_volumes(spec, name)
    claims = resource_claims(spec, status) if "resourceClaims" in spec.raw else ()
    swap = annotations.raw.get(SWAP_ANNOTATION)
    critical = swap is not None and (priority >= CRITICAL_PRIORITY or controller == "Node")
    bound = status if node else None
    needs, notes = read_needs(spec, namespace, labels, unseen, swap, critical, bound, infeasible)
    group, owners = links(namespace, labels, annotations, spec, controller, owner)
    found = [] if node else marks.misplaced(meta, "pod")
    if controller != "Job":  # else its job is told, once
        notes += tuple(each.note for each in found)
    gates = spec.mappings("schedulingGates")

    return Pod(
        namespace=namespace,
        name=name,
        uid=meta.text("uid"),
        needs=needs,
        labels=labels,
        created=meta.time("creationTimestamp"),
        started=status.time("startTime"),
        scheduled=scheduled,
        node=share(node),
        nominated=status.text("nominatedNodeName"),
        scheduler=share(spec.text("schedulerName", "default-scheduler")),
        priority=priority,
        may_preempt=spec.choice("preemptionPolicy", PREEMPTION_POLICIES) != "Never",
        gated=bool(gates),
        unschedulable=unschedulable,
        succeeded=phase == "Succeeded",
        failed=phase == "Failed",
        deadline=max(meta.time("deletionTimestamp"), 1.0) if meta.has("deletionTimestamp") else 0.0,
        disruption=disruption,
        group=group,
        owners=owners,
        controller=controller,
        made_by=made_by,
        ends=spec.text("restartPolicy", "Always") != "Always",
        kueue=admitted(labels, annotations.raw, gates),
        volumes=volumes,
        claims=claims,
        record=annotations.text(PLAN_ANNOTATION),
        report=annotations.text(REPORT_ANNOTATION),
        waiting=annotations.text(WAITING_ANNOTATION),
        notes=notes,
        mistake=marks.gang_mistake(found),
        error=top.error,
    )


def resource_claims(spec: Fields, status: Fields) -> tuple[ClaimUse, ...]:
    """Those of a pod or a group. A template's claim is named in the status."""
    made = {
        item.text("name"): item.text("resourceClaimName")
        for item in status.children("resourceClaimStatuses")
    }
    return tuple(
        ClaimUse(
            item.required("name"),
            item.text("resourceClaimName") or made.get(item.text("name"), ""),
            item.text("resourceClaimTemplateName"),
        )
        for item in spec.children("resourceClaims")
    )

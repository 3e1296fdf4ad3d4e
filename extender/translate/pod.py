"""A Pod's JSON to its record. This runs for every pod event and every webhook call."""

import math

from extender.objects import names
from extender.objects.kind import Json
from extender.objects.loan import decode_loan
from extender.objects.names import (
    LOAN_CONDITION,
    PLAN_ANNOTATION,
    REPORT_ANNOTATION,
    SWAP_ANNOTATION,
    WAITING_ANNOTATION,
)
from extender.objects.node import SILENCE_TAINTS
from extender.objects.pod import ClaimUse, Pod
from extender.objects.selectors import Labels, int64
from extender.translate import marks
from extender.translate.checkpoints import read_checkpoints
from extender.translate.duration import read_max_runtime
from extender.translate.fields import INT32, Fields, named
from extender.translate.groups import kueue
from extender.translate.links import controller_of, jobs_of, links
from extender.translate.needs import read_needs
from extender.translate.resources import limits_of
from extender.translate.sharing import share
from extender.translate.swap import CRITICAL_PRIORITY
from extender.translate.volumes import read_volumes
from extender.translate.wishes import read_wishes

PREEMPTION_POLICIES = ("PreemptLowerPriority", "Never")
_MIRROR = "kubernetes.io/config.mirror"
_OF_GANGS = frozenset({names.LWS_SIZE, kueue.GROUP_SIZE, *kueue.TOPOLOGIES})
# Marks by which other schedulers group or place pods.
UNREAD = frozenset(
    {
        "gang.scheduling.koordinator.sh/name",
        "kai.scheduler/topology-required-placement",
        "kueue.x-k8s.io/podset-slice-required-topology",
        "pod-group.scheduling.sigs.k8s.io",
        "scheduling.volcano.sh/group-name",
        "yunikorn.apache.org/task-group-name",
    }
)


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

    unschedulable = infeasible = drained = False
    disruption, scheduled, loan, said = None, 0.0, None, ""
    for condition in status.mappings("conditions"):
        kind = condition.get("type")
        if kind == "PodScheduled":
            unschedulable = (
                condition.get("status") == "False" and condition.get("reason") != "SchedulingGated"
            )
            said = str(condition.get("message") or "")[:900] if unschedulable else ""
            if node and not status.has("startTime"):
                scheduled = Fields(condition).time("lastTransitionTime")
        elif kind == "DisruptionTarget" and condition.get("status") == "True":
            disruption = str(condition.get("message") or "")
            drained = condition.get("reason") == "EvictionByEvictionAPI"
        elif kind == "PodResizePending":
            infeasible = condition.get("reason") == "Infeasible"
        elif kind == LOAN_CONDITION and condition.get("status") == "True":
            loan = decode_loan(condition.get("message"))

    owner, made_by = controller_of(meta, namespace)
    controller = owner.kind if owner else ""
    if _MIRROR in annotations.raw:
        controller = "Node"
    elif controller == "Node":  # anyone can name such an owner, and it makes no pod again
        controller = ""

    volumes, unseen = read_volumes(spec, name)
    claims = resource_claims(spec, status) if "resourceClaims" in spec.raw else ()
    swap = annotations.raw.get(SWAP_ANNOTATION)
    critical = swap is not None and (priority >= CRITICAL_PRIORITY or controller == "Node")
    bound = status if node else None
    needs, notes = read_needs(spec, namespace, labels, unseen, swap, critical, bound, infeasible)
    found = [] if node else marks.misplaced(meta, "pod")
    if controller != "Job":  # else its job is told, once
        notes += tuple(each.note for each in found)
    group, owners = links(namespace, labels, annotations, spec, owner)
    gates = spec.mappings("schedulingGates")
    kueued = kueue.marked(labels, annotations.raw, gates)
    if not (UNREAD.isdisjoint(annotations.raw) and UNREAD.isdisjoint(labels)):
        notes += tuple(f"{k} is not read" for k in sorted(UNREAD & {*labels, *annotations.raw}))
    member = bool(group or owners)
    marked = member and not _OF_GANGS.isdisjoint(annotations.raw)
    max_runtime, unread = read_max_runtime(annotations)
    wishes = read_wishes(annotations, controlled=bool(made_by))
    notes += wishes.faults if node else unread + wishes.faults
    if "activeDeadlineSeconds" in spec.raw:
        max_runtime = min(max_runtime, spec.integer("activeDeadlineSeconds") or max_runtime)

    return Pod(
        namespace=namespace,
        name=name,
        uid=meta.text("uid"),
        needs=needs,
        labels=labels,
        created=meta.time("creationTimestamp"),
        started=status.time("startTime"),
        ended=_unready_since(status) if phase == "Failed" else 0.0,
        scheduled=scheduled,
        node=share(node),
        nominated=status.text("nominatedNodeName"),
        scheduler=share(spec.text("schedulerName", "default-scheduler")),
        priority=priority,
        may_preempt=spec.choice("preemptionPolicy", PREEMPTION_POLICIES) != "Never",
        gated=bool(gates),
        unschedulable=unschedulable,
        unscheduled="" if group else share(said),
        succeeded=phase == "Succeeded",
        failed=phase == "Failed",
        deadline=max(meta.time("deletionTimestamp"), 1.0) if meta.has("deletionTimestamp") else 0.0,
        disruption=disruption,
        group=group,
        owners=owners,
        jobs=jobs_of(namespace, labels, owner) if member else (),
        gang_size=_gang_size(annotations) if marked else 0,
        topology=kueue.topology(annotations) if marked and not kueued else ("", ""),
        spare=_spare(controller, labels, annotations.raw, spec.raw, kueued),
        controller=controller,
        controller_name=share(owner.name) if owner else "",
        made_by=share(made_by),
        tracked=controller == "Job" and names.JOB_FINALIZER in meta.texts("finalizers"),
        drained=drained,
        keep_node=_keep_node(annotations.raw) if member and not node else (),
        scale_up=("", "") if node else _scale_up(annotations),
        outlasts=_outlasts(spec) if node else math.inf,
        ends=spec.text("restartPolicy", "Always") != "Always",
        kueue_workload=share(annotations.text(kueue.WORKLOAD)[:253]) if kueued else None,
        checkpoints=read_checkpoints(annotations.raw),
        wishes=wishes,
        max_runtime=max_runtime,
        loan=loan,
        volumes=volumes,
        claims=claims,
        record=annotations.text(PLAN_ANNOTATION),
        report=annotations.text(REPORT_ANNOTATION),
        waiting=annotations.text(WAITING_ANNOTATION),
        timers=annotations.text(names.TIMERS_ANNOTATION),
        limits=limits_of(spec) if member and not node else (),
        notes=notes,
        mistake=marks.gang_mistake(found),
        error=top.error,
    )


def _scale_up(annotations: Fields) -> tuple[str, str]:
    return annotations.text(names.SCALE_UP_DELAY), annotations.text(names.CONSUMES_REQUEST)


def _keep_node(annotations: Json) -> tuple[str, ...]:
    """None of them if the pod itself lets either autoscaler evict it."""
    if any(annotations.get(key, value) != value for key, value in names.KEEP_NODE.items()):
        return ()
    return tuple(key for key in names.KEEP_NODE if key not in annotations)


def _unready_since(status: Fields) -> float:
    ready = (each for each in status.children("conditions") if each.text("type") == "Ready")
    return next((each.time("lastTransitionTime") for each in ready), 0.0)


def _outlasts(spec: Fields) -> float:
    seconds = math.inf
    for each in spec.mappings("tolerations"):
        stated = each.get("tolerationSeconds")
        if type(stated) is int and stated < seconds and each.get("key") in SILENCE_TAINTS:
            seconds = stated
    return seconds


def _gang_size(annotations: Fields) -> int:
    key = names.LWS_SIZE if names.LWS_SIZE in annotations.raw else kueue.GROUP_SIZE
    if key not in annotations.raw:
        return 0
    size = int64(annotations.text(key))
    if size is None or not 0 < size <= INT32:
        annotations.wrong(key, "a number of pods")
        return 0
    return size


def _spare(controller: str, labels: Labels, annotations: Json, spec: Json, kueued: bool) -> str:
    if annotations.get(names.VOLCANO_PREEMPTABLE, labels.get(names.VOLCANO_PREEMPTABLE)) == "false":
        return f'{names.VOLCANO_PREEMPTABLE}: "false"'
    selector = spec.get("nodeSelector")
    # Kueue pins each pod to a host, and picks another for its replacement.
    pinned = type(selector) is dict and "kubernetes.io/hostname" in selector and not kueued
    return "being tied to its node" if pinned or controller == "DaemonSet" else ""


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

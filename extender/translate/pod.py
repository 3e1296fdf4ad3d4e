"""A Pod's JSON to its record. This runs for every pod event and every webhook call."""

import math

from extender.objects import names
from extender.objects.job import JobKey
from extender.objects.kind import Json
from extender.objects.loan import decode_loan
from extender.objects.names import (
    LOAN_CONDITION,
    PLAN_ANNOTATION,
    REPORT_ANNOTATION,
    SWAP_ANNOTATION,
    WAITING_ANNOTATION,
)
from extender.objects.needs import Needs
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
_UNREAD_NEEDS = Needs()
_OWN = frozenset(f"gangsat.io/{name}" for name in marks.KNOWN)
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
    spec, status, annotations = top.child("spec"), top.child("status"), meta.child("annotations")
    namespace = share(meta.text("namespace", "default"))
    # The rest is filled in only where the pod has it, which few pods do for most fields.
    pod = Pod(namespace, name, meta.text("uid"), _UNREAD_NEEDS, meta.labels("labels"))
    pod.created = meta.time("creationTimestamp")
    if meta.has("deletionTimestamp"):
        pod.deadline = max(meta.time("deletionTimestamp"), 1.0)
    owner = _read_owner(pod, meta, annotations)
    pod.group, pod.owners = links(namespace, pod.labels, annotations, spec, owner)
    _read_spec(pod, spec)
    infeasible = _read_status(pod, status)
    if "resourceClaims" in spec.raw:
        pod.claims = resource_claims(spec, status)

    pod.volumes, unseen = read_volumes(spec, name)
    swap = annotations.raw.get(SWAP_ANNOTATION)
    critical = swap is not None and (pod.priority >= CRITICAL_PRIORITY or pod.controller == "Node")
    bound = status if pod.node else None
    pod.needs, pod.notes = read_needs(
        spec, namespace, pod.labels, unseen, swap, critical, bound, infeasible
    )
    if not pod.node and (found := marks.misplaced(meta, "pod")):
        pod.mistake = marks.gang_mistake(found)
        if pod.controller != "Job":  # else its job is told, once
            pod.notes += tuple(each.note for each in found)
    _read_marks_of_others(pod, annotations, spec)
    if not _OWN.isdisjoint(annotations.raw):
        _read_own_annotations(pod, annotations)
    if pod.group or pod.owners:
        _read_membership(pod, annotations, spec, owner)
    pod.error = top.error
    return pod


def _read_owner(pod: Pod, meta: Fields, annotations: Fields) -> JobKey | None:
    owner, made_by = controller_of(meta, pod.namespace)
    if owner:
        pod.controller_name, pod.made_by = share(owner.name), share(made_by)
        # Anyone can name a node as the owner, and it makes no pod again.
        pod.controller = "" if owner.kind == "Node" else owner.kind
    if _MIRROR in annotations.raw:
        pod.controller = "Node"
    elif pod.controller == "Job":
        pod.tracked = names.JOB_FINALIZER in meta.texts("finalizers")
    return owner


def _read_spec(pod: Pod, spec: Fields) -> None:
    pod.node, pod.priority = share(spec.text("nodeName")), spec.integer("priority")
    pod.scheduler = share(spec.text("schedulerName", "default-scheduler"))
    pod.may_preempt = spec.choice("preemptionPolicy", PREEMPTION_POLICIES) != "Never"
    pod.ends = spec.text("restartPolicy", "Always") != "Always"
    if "schedulingGates" in spec.raw:
        pod.gated = bool(spec.mappings("schedulingGates"))
    if "activeDeadlineSeconds" in spec.raw:
        pod.max_runtime = spec.integer("activeDeadlineSeconds") or math.inf
    if pod.node:
        pod.outlasts = _outlasts(spec)


def _read_status(pod: Pod, status: Fields) -> bool:
    """Returns whether the kubelet has refused to resize it."""
    phase, infeasible = status.text("phase"), False
    pod.started, pod.nominated = status.time("startTime"), status.text("nominatedNodeName")
    pod.succeeded, pod.failed = phase == "Succeeded", phase == "Failed"
    if pod.failed:
        pod.ended = _unready_since(status)
    for condition in status.mappings("conditions"):
        kind = condition.get("type")
        if kind == "PodScheduled":
            pod.unschedulable = (
                condition.get("status") == "False" and condition.get("reason") != "SchedulingGated"
            )
            if pod.unschedulable and not pod.group:
                pod.unscheduled = share(str(condition.get("message") or "")[:900])
            if pod.node and not pod.started:
                pod.scheduled = Fields(condition).time("lastTransitionTime")
        elif kind == "DisruptionTarget" and condition.get("status") == "True":
            pod.disruption = str(condition.get("message") or "")
            pod.drained = condition.get("reason") == "EvictionByEvictionAPI"
        elif kind == "PodResizePending":
            infeasible = condition.get("reason") == "Infeasible"
        elif kind == LOAN_CONDITION and condition.get("status") == "True":
            pod.loan = decode_loan(condition.get("message"))
    return infeasible


def _read_marks_of_others(pod: Pod, annotations: Fields, spec: Fields) -> None:
    labels, notes = pod.labels, annotations.raw
    kueued = kueue.marked(labels, notes, spec.mappings("schedulingGates") if pod.gated else [])
    if kueued:
        pod.kueue_workload = share(annotations.text(kueue.WORKLOAD)[:253])
    if not (UNREAD.isdisjoint(notes) and UNREAD.isdisjoint(labels)):
        pod.notes += tuple(f"{key} is not read" for key in sorted(UNREAD & {*labels, *notes}))
    pod.spare = _spare(pod.controller, labels, notes, spec.raw, kueued)
    if not pod.node:
        pod.scale_up = _scale_up(annotations)


def _read_own_annotations(pod: Pod, annotations: Fields) -> None:
    max_runtime, unread = read_max_runtime(annotations)
    pod.max_runtime = min(pod.max_runtime, max_runtime)
    pod.wishes = read_wishes(annotations, controlled=bool(pod.made_by))
    pod.notes += pod.wishes.faults if pod.node else unread + pod.wishes.faults
    pod.checkpoints = read_checkpoints(annotations.raw)
    pod.record, pod.report = annotations.text(PLAN_ANNOTATION), annotations.text(REPORT_ANNOTATION)
    pod.waiting = annotations.text(WAITING_ANNOTATION)
    pod.timers = annotations.text(names.TIMERS_ANNOTATION)


def _read_membership(pod: Pod, annotations: Fields, spec: Fields, owner: JobKey | None) -> None:
    pod.jobs = jobs_of(pod.namespace, pod.labels, owner)
    if not _OF_GANGS.isdisjoint(annotations.raw):
        pod.gang_size = _gang_size(annotations)
        if pod.kueue_workload is None:
            pod.topology = kueue.topology(annotations)
    if not pod.node:
        pod.keep_node, pod.limits = _keep_node(annotations.raw), limits_of(spec)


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

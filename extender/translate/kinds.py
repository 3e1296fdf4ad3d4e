"""The kinds that gangsat reads, and the reader of each."""

from collections.abc import Callable

from extender.objects import names
from extender.objects.devices import DEVICE_API
from extender.objects.kind import Json, Kind
from extender.objects.names import NATIVE_API, OWN_API
from extender.objects.record import Record
from extender.objects.suspendable import KUBEFLOW_KINDS, SUSPENDABLE
from extender.translate import devices, others
from extender.translate.groups import (
    apps,
    coscheduling,
    job,
    jobset,
    kai,
    kubeflow,
    kueue,
    leaderworkerset,
    native,
    ray,
    spark,
    volcano,
    volcano_job,
)
from extender.translate.groups.common import Definition
from extender.translate.groups.jobs import Workings, operator_job
from extender.translate.job_state import read_disruption, read_job_state
from extender.translate.leader_state import read_leader_state
from extender.translate.marks import read_unknown_keys
from extender.translate.node import read_node
from extender.translate.pod import read_pod
from extender.translate.provisioning import read_provisioning
from extender.translate.team import read_team

NODE = Kind("", ("v1",), "nodes", "Node", namespaced=False, required=True)
POD = Kind("", ("v1",), "pods", "Pod", required=True)
BUDGET = Kind("policy", ("v1",), "poddisruptionbudgets", "PodDisruptionBudget", required=True)
NAMESPACE = Kind("", ("v1",), "namespaces", "Namespace", namespaced=False, required=True)
PRIORITY_CLASS = Kind(
    NATIVE_API, ("v1",), "priorityclasses", "PriorityClass", namespaced=False, required=True
)
VOLUME_CLAIM = Kind("", ("v1",), "persistentvolumeclaims", "PersistentVolumeClaim", required=True)
VOLUME = Kind("", ("v1",), "persistentvolumes", "PersistentVolume", namespaced=False, required=True)
OWN_GROUP = Kind(OWN_API, ("v1alpha1",), "podgroups", "PodGroup")
OWN_COMPOSITE = Kind(OWN_API, ("v1alpha1",), "compositepodgroups", "CompositePodGroup")
TEAM = Kind(OWN_API, ("v1alpha1",), "teams", "Team", namespaced=False)
NATIVE_GROUP = Kind(NATIVE_API, ("v1beta1", "v1alpha3", "v1alpha2"), "podgroups", "PodGroup")
NATIVE_COMPOSITE = Kind(NATIVE_API, ("v1alpha3",), "compositepodgroups", "CompositePodGroup")
COSCHEDULING_GROUP = Kind(names.COSCHEDULING_API, ("v1alpha1",), "podgroups", "PodGroup")
VOLCANO_GROUP = Kind(names.VOLCANO_API, ("v1beta1",), "podgroups", "PodGroup")
JOB = Kind(names.JOB_API, ("v1",), "jobs", "Job")
JOBSET = Kind(names.JOBSET_API, ("v1alpha2",), "jobsets", "JobSet")
LEADER_WORKER_SET = Kind(names.LWS_API, ("v1",), "leaderworkersets", "LeaderWorkerSet")
KAI_GROUP = Kind(names.KAI_API, ("v2alpha2",), "podgroups", "PodGroup", extra=True)
RAY_CLUSTER = Kind("ray.io", ("v1",), "rayclusters", "RayCluster", extra=True)
RAY_JOB = Kind("ray.io", ("v1",), "rayjobs", "RayJob", extra=True)
PYTORCH_JOB = Kind("kubeflow.org", ("v1",), "pytorchjobs", "PyTorchJob", extra=True)
MPI_JOB = Kind("kubeflow.org", ("v2beta1", "v1"), "mpijobs", "MPIJob", extra=True)
VOLCANO_JOB = Kind("batch.volcano.sh", ("v1alpha1",), "jobs", "Job", extra=True)
SPARK_APPLICATION = Kind(
    "sparkoperator.k8s.io", ("v1beta2",), "sparkapplications", "SparkApplication", extra=True
)
# These are read only so that they can be suspended; their pods' groups say all else.
TRAINERS = (
    Kind(names.TRAINER_API, ("v1alpha1",), "trainjobs", "TrainJob", extra=True),
    *(
        Kind("kubeflow.org", ("v1",), f"{name.lower()}s", name, extra=True)
        for name in KUBEFLOW_KINDS
        if name != PYTORCH_JOB.name
    ),
)
QUOTA = Kind("", ("v1",), "resourcequotas", "ResourceQuota", extra=True)
RUNTIME_CLASS = Kind(
    "node.k8s.io", ("v1",), "runtimeclasses", "RuntimeClass", namespaced=False, extra=True
)
KUEUE_WORKLOAD = Kind(names.KUEUE_API, ("v1beta2", "v1beta1"), "workloads", "Workload", extra=True)
SLICE = Kind(DEVICE_API, ("v1",), "resourceslices", "ResourceSlice", namespaced=False)
DEVICE_CLASS = Kind(DEVICE_API, ("v1",), "deviceclasses", "DeviceClass", namespaced=False)
CLAIM = Kind(DEVICE_API, ("v1",), "resourceclaims", "ResourceClaim")
CLAIM_TEMPLATE = Kind(DEVICE_API, ("v1",), "resourceclaimtemplates", "ResourceClaimTemplate")
TAINT_RULE = Kind(
    DEVICE_API,
    ("v1", "v1beta2", "v1alpha3"),
    "devicetaintrules",
    "DeviceTaintRule",
    namespaced=False,
    extra=True,
)
# gangsat writes these, and only commands read them.
LEADER_STATE = Kind(OWN_API, ("v1alpha1",), "leaderstates", "LeaderState", namespaced=False)
USAGE = Kind(OWN_API, ("v1alpha1",), "usagerecords", "UsageRecord", namespaced=False)
POD_TEMPLATE = Kind("", ("v1",), "podtemplates", "PodTemplate")
PROVISIONING = Kind(
    names.AUTOSCALING_API,
    ("v1",),
    "provisioningrequests",
    "ProvisioningRequest",
    selector=names.PROVISIONED_LABEL,
)
DISRUPTION = Kind("", ("v1",), "events", "Event", selector=names.HISTORY_LABEL)


# `serve` watches these only to learn which pods are about to be collected.
OWNERS = tuple(
    Kind(names.JOB_API if name == "CronJob" else "apps", ("v1",), f"{name.lower()}s", name)
    for name in ("ReplicaSet", "Deployment", "StatefulSet", "CronJob")
)
APPS = tuple(kind for kind in OWNERS if kind.group == "apps")  # `plan` makes their pods
OPERATORS = {
    RAY_CLUSTER: ray.workings,
    RAY_JOB: ray.workings,
    PYTORCH_JOB: kubeflow.workings,
    MPI_JOB: kubeflow.workings,
    VOLCANO_JOB: volcano_job.workings,
    SPARK_APPLICATION: spark.workings,
}
# Every kind that makes pods, and how.
WORKINGS: dict[Kind, Callable[[Definition], Workings]] = {
    JOB: job.workings,
    JOBSET: jobset.workings,
    LEADER_WORKER_SET: leaderworkerset.workings,
    **OPERATORS,
    **dict.fromkeys(APPS, apps.workings),
}

_READERS: dict[Kind, Callable[[Json], Record | tuple[Record, ...]]] = {
    NODE: read_node,
    POD: read_pod,
    BUDGET: others.read_budget,
    QUOTA: others.read_quota,
    NAMESPACE: others.read_namespace,
    PRIORITY_CLASS: others.read_priority_class,
    VOLUME_CLAIM: others.read_volume_claim,
    VOLUME: others.read_volume,
    OWN_GROUP: native.read_group,
    OWN_COMPOSITE: native.read_group,
    TEAM: read_team,
    NATIVE_GROUP: native.read_group,
    NATIVE_COMPOSITE: native.read_group,
    COSCHEDULING_GROUP: coscheduling.read_groups,
    VOLCANO_GROUP: volcano.read_groups,
    JOB: job.read_groups,
    JOBSET: jobset.read_groups,
    LEADER_WORKER_SET: leaderworkerset.read_groups,
    KAI_GROUP: kai.read_groups,
    **{kind: operator_job(workings) for kind, workings in OPERATORS.items()},
    **dict.fromkeys(TRAINERS, lambda _: ()),
    RUNTIME_CLASS: others.read_runtime_class,
    KUEUE_WORKLOAD: kueue.read_workload,
    SLICE: devices.read_slice,
    DEVICE_CLASS: devices.read_class,
    TAINT_RULE: devices.read_taint_rule,
    CLAIM: devices.read_claim,
    CLAIM_TEMPLATE: devices.read_template,
}

KINDS: tuple[Kind, ...] = tuple(_READERS)
PUBLISHED = (DISRUPTION, LEADER_STATE)
_READERS |= {DISRUPTION: read_disruption, LEADER_STATE: read_leader_state, USAGE: lambda _: ()}


_READERS[PROVISIONING] = read_provisioning
MAKERS = frozenset({*WORKINGS, *TRAINERS, *OWNERS})


def api_versions(kind: Kind) -> list[str]:
    return [f"{kind.group}/{version}".lstrip("/") for version in kind.versions]


SUSPENDED_KINDS = tuple(
    kind for kind in KINDS if any((each, kind.name) in SUSPENDABLE for each in api_versions(kind))
)
BY_TYPE = {
    (version, kind.name): kind for kind in (*_READERS, *APPS) for version in api_versions(kind)
}


def kind_of(raw: Json) -> Kind | None:
    """None for a kind, or a version of one, that gangsat does not read."""
    try:
        return BY_TYPE.get((raw["apiVersion"], raw["kind"]))
    except (KeyError, TypeError):
        return None


def read(kind: Kind, raw: Json) -> tuple[Record, ...]:
    """The records that an object defines: none, one or many.

    A bad Pod, Node or group comes back with its `error` set. `BadInput` is raised only for an
    object without a name, and for a bad object of another kind.
    """
    records = _READERS[kind](raw) if kind in _READERS else ()
    return records if isinstance(records, tuple) else (records,)


def read_state(kind: Kind, raw: Json) -> tuple[Record, ...]:
    """What is followed whether or not the object defines a group: a job's state, and mistakes."""
    state = (read_job_state(raw),) if kind in MAKERS else ()
    told = kind in (POD, JOB, JOBSET, LEADER_WORKER_SET) or kind.name.endswith("PodGroup")
    return state if told else (*state, *read_unknown_keys(raw))

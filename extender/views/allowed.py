"""The fields that a snapshot keeps. Whatever is not named here stays in the cluster.

A rule maps each field to the rule for its value, or to None to keep the value whole. Lists are
transparent. Only values that hold nothing but names, selectors and amounts are kept whole.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from extender.objects import names
from extender.objects.devices import DEVICE_API
from extender.objects.kind import Json, Kind
from extender.objects.names import NATIVE_API, OWN_API
from extender.objects.suspendable import KUBEFLOW_KINDS
from extender.translate.devices import EXTENDED_CLAIM
from extender.translate.groups import kueue
from extender.translate.groups.spark import SETTINGS
from extender.translate.pod import UNREAD

Rule: TypeAlias = "Mapping[str, Rule] | Callable[[Any], Any] | None"

_ANNOTATIONS = frozenset(
    {
        "kubernetes.io/config.mirror",
        *UNREAD,
        *names.KEEP_NODE,
        kueue.WORKLOAD,
        kueue.GROUP,
        kueue.GROUP_SIZE,
        kueue.FAST_ADMISSION,
        *kueue.TOPOLOGIES,
        EXTENDED_CLAIM,
        names.LWS_SIZE,
        names.KAI_GROUP,
        names.VOLCANO_PREEMPTABLE,
        "alpha.jobset.sigs.k8s.io/exclusive-topology",
        "alpha.jobset.sigs.k8s.io/node-selector",
        "leaderworkerset.sigs.k8s.io/exclusive-topology",
        "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology",
        names.VOLCANO_GROUP,
        names.VOLCANO_TASK,
    }
)


def _fields(whole: str = "", **parts: Rule) -> dict[str, Rule]:
    return {**dict.fromkeys(whole.split()), **parts}


def _annotations(found: Any) -> Json:
    pairs = found.items() if isinstance(found, dict) else ()
    return {k: v for k, v in pairs if k.startswith("gangsat.io/") or k in _ANNOTATIONS}


def _volumes(found: Any) -> list[Json]:
    """Claims by name; of an inline disk, only that it is one. Secrets' names go with the rest."""
    volumes = (keep(_VOLUME, volume) for volume in (found if isinstance(found, list) else ()))
    return [volume for volume in volumes if volume and volume.keys() - {"name"}]


_METADATA = _fields(
    "name namespace uid resourceVersion creationTimestamp deletionTimestamp finalizers labels",
    annotations=_annotations,
    ownerReferences=_fields("apiVersion kind name uid controller"),
)
_DISKS = """ephemeral awsElasticBlockStore azureDisk azureFile cinder gcePersistentDisk iscsi
portworxVolume rbd vsphereVolume"""
_VOLUME = _fields(
    "name", persistentVolumeClaim=_fields("claimName"), **{d: _fields() for d in _DISKS.split()}
)
_CONTAINER = _fields(
    "name resources restartPolicy restartPolicyRules",
    ports=_fields("containerPort hostPort hostIP protocol"),
)
_POD_SPEC = _fields(
    """nodeName schedulerName priority priorityClassName preemptionPolicy restartPolicy resources
    overhead nodeSelector affinity tolerations topologySpreadConstraints hostNetwork schedulingGates
    schedulingGroup resourceClaims runtimeClassName hostUsers activeDeadlineSeconds""",
    containers=_CONTAINER,
    initContainers=_CONTAINER,
    volumes=_volumes,
)
_CONTAINER_STATUS = _fields("name resources allocatedResources")
_CONDITION = _fields("type status reason message lastTransitionTime")


def _pod_conditions(found: Any) -> list[Json]:
    """The messages of others, such as Ready, quote what containers said."""
    read = ("PodScheduled", "DisruptionTarget", "PodResizePending", names.LOAN_CONDITION)
    conditions = keep(_CONDITION, found if isinstance(found, list) else [])
    return [each for each in conditions if each and each.get("type") in read] + _unready(found)


def _unready(found: Any) -> list[Json]:
    conditions = keep(_fields("type status lastTransitionTime"), found)
    ready = (c for c in conditions if c and c.get("type") == "Ready") if type(found) is list else ()
    return [each for each in ready if each.get("status") != "True"]


_POD_STATUS = _fields(
    """phase startTime nominatedNodeName resources allocatedResources resourceClaimStatuses
    extendedResourceClaimStatus""",
    conditions=_pod_conditions,
    containerStatuses=_CONTAINER_STATUS,
    initContainerStatuses=_CONTAINER_STATUS,
)
_TEMPLATE = _fields(metadata=_METADATA, spec=_POD_SPEC)
_JOB_SPEC = _fields(
    """parallelism completions completionMode suspend podReplacementPolicy managedBy
    activeDeadlineSeconds backoffLimit backoffLimitPerIndex podFailurePolicy""",
    template=_TEMPLATE,
)
_GROUP = _fields(
    spec=_fields(
        """schedulingPolicy schedulingConstraints disruptionMode priority priorityClassName
        preemptionPolicy parentCompositePodGroupName workloadRef podGroupTemplateRef
        resourceClaims"""
    ),
    status=_fields("resourceClaimStatuses", conditions=_CONDITION),
)
_REPLICATED_JOB = _fields(
    "name replicas dependsOn",
    template=_fields(metadata=_METADATA, spec=_JOB_SPEC),
)

_STATE = _fields("type status")
_SUSPENSION = "suspend managedBy activeDeadlineSeconds"
_PROGRESS = _fields(
    "startTime jobDeploymentStatus",
    applicationState=_fields("state"),
    conditions=_fields("type status lastTransitionTime"),
)
_RAY_CLUSTER = _fields(
    f"enableInTreeAutoscaling {_SUSPENSION}",
    autoscalerOptions=_fields("resources"),
    headGroupSpec=_fields(template=_TEMPLATE),
    workerGroupSpecs=_fields(
        "groupName replicas minReplicas maxReplicas numOfHosts suspend", template=_TEMPLATE
    ),
)
_ROLES = dict.fromkeys(("Master", "Launcher", "Worker"), _fields("replicas", template=_TEMPLATE))
_KUBEFLOW = _fields(
    spec=_fields(
        "launcherCreationPolicy",
        pytorchReplicaSpecs=_ROLES,
        mpiReplicaSpecs=_ROLES,
        runPolicy=_fields(_SUSPENSION),
        elasticPolicy=_fields(),
    ),
    status=_PROGRESS,
)
_SPARK_POD = _fields(
    """instances cores coreRequest memory memoryOverhead gpu labels nodeSelector affinity
    tolerations schedulerName priorityClassName hostNetwork""",
    annotations=_annotations,
    template=_TEMPLATE,
    sidecars=_CONTAINER,
    initContainers=_CONTAINER,
)


def _spark_settings(found: Any) -> Json:
    """Others hold credentials."""
    pairs = found.items() if isinstance(found, dict) else ()
    return {key: value for key, value in pairs if SETTINGS.fullmatch(key)}


# A driver's opaque `config` and the `data` that it reports can hold anything, so neither is kept.
_CLAIM_SPEC = _fields(devices=_fields("requests constraints"))

RULES: dict[tuple[str, str], dict[str, Rule]] = {
    ("", "Node"): _fields(
        spec=_fields("unschedulable taints"),
        status=_fields(
            "capacity allocatable declaredFeatures", nodeInfo=_fields("swap"), conditions=_unready
        ),
    ),
    ("", "Pod"): _fields(spec=_POD_SPEC, status=_POD_STATUS),
    (OWN_API, "LeaderState"): _fields("schedulerNames flags holds"),
    ("", "Event"): _fields(
        "reason message eventTime", involvedObject=_fields("uid namespace name")
    ),
    ("", "ResourceQuota"): _fields(
        spec=_fields("scopes scopeSelector"), status=_fields("hard used")
    ),
    ("", "Namespace"): _fields(),
    ("", "PersistentVolumeClaim"): _fields(spec=_fields("volumeName accessModes")),
    ("", "PersistentVolume"): _fields(spec=_fields("nodeAffinity")),
    ("policy", "PodDisruptionBudget"): _fields(
        spec=_fields("selector minAvailable maxUnavailable"),
        status=_fields("observedGeneration disruptionsAllowed disruptedPods"),
    ),
    (NATIVE_API, "PriorityClass"): _fields("value globalDefault preemptionPolicy"),
    (NATIVE_API, "PodGroup"): _GROUP,
    (NATIVE_API, "CompositePodGroup"): _GROUP,
    (OWN_API, "Team"): _fields("spec status", metadata={**_METADATA, "generation": None}),
    (OWN_API, "PodGroup"): _GROUP,
    (OWN_API, "CompositePodGroup"): _GROUP,
    (names.COSCHEDULING_API, "PodGroup"): _fields(
        spec=_fields("minMember minResources scheduleTimeoutSeconds")
    ),
    (names.VOLCANO_API, "PodGroup"): _fields(
        spec=_fields(
            """minMember minResources minTaskMember queue priorityClassName networkTopology
            topologyAffinity subGroupPolicy"""
        ),
        status=_fields("phase"),
    ),
    (names.JOB_API, "Job"): _fields(
        spec=_JOB_SPEC,
        status=_fields(
            "active terminating failed startTime succeeded failedIndexes", conditions=_CONDITION
        ),
    ),
    (names.JOBSET_API, "JobSet"): _fields(
        spec=_fields("suspend startupPolicy managedBy scheduling", replicatedJobs=_REPLICATED_JOB),
        status=_fields(replicatedJobsStatus=_fields("name succeeded"), conditions=_CONDITION),
    ),
    (names.LWS_API, "LeaderWorkerSet"): _fields(
        spec=_fields(
            "replicas startupPolicy rolloutStrategy",
            leaderWorkerTemplate=_fields(
                "size subGroupPolicy", leaderTemplate=_TEMPLATE, workerTemplate=_TEMPLATE
            ),
        ),
        status=_fields("updatedReplicas", conditions=_STATE),
    ),
    (names.KAI_API, "PodGroup"): _fields(
        spec=_fields(
            """minMember minSubGroup queue priorityClassName preemptibility topologyConstraint
            subGroups"""
        )
    ),
    ("ray.io", "RayCluster"): _fields(spec=_RAY_CLUSTER, status=_PROGRESS),
    ("ray.io", "RayJob"): _fields(
        spec=_fields(
            f"submissionMode shutdownAfterJobFinishes clusterSelector {_SUSPENSION}",
            rayClusterSpec=_RAY_CLUSTER,
            submitterPodTemplate=_TEMPLATE,
        ),
        status=_PROGRESS,
    ),
    **{("kubeflow.org", kind): _KUBEFLOW for kind in (*KUBEFLOW_KINDS, "MPIJob")},
    (names.TRAINER_API, "TrainJob"): _fields(spec=_fields(_SUSPENSION), status=_PROGRESS),
    ("batch.volcano.sh", "Job"): _fields(
        spec=_fields(
            "minAvailable schedulerName priorityClassName",
            tasks=_fields("name replicas minAvailable dependsOn", template=_TEMPLATE),
        )
    ),
    ("sparkoperator.k8s.io", "SparkApplication"): _fields(
        spec=_fields(
            "type mode batchScheduler memoryOverheadFactor nodeSelector dynamicAllocation suspend",
            sparkConf=_spark_settings,
            driver=_SPARK_POD,
            executor=_SPARK_POD,
        ),
        status=_PROGRESS,
    ),
    (names.KUEUE_API, "Workload"): _fields(
        spec=_fields(
            podSets=_fields(
                "name count",
                template=_fields(spec=_fields(containers=_CONTAINER, initContainers=_CONTAINER)),
            )
        ),
        status=_fields(conditions=_STATE),
    ),
    ("node.k8s.io", "RuntimeClass"): _fields("overhead scheduling"),
    (DEVICE_API, "DeviceClass"): _fields(spec=_fields("selectors extendedResourceName")),
    (DEVICE_API, "DeviceTaintRule"): _fields(spec=_fields("deviceSelector taint")),
    (DEVICE_API, "ResourceSlice"): _fields(
        spec=_fields(
            """driver pool nodeName nodeSelector allNodes perDeviceNodeSelection devices
            sharedCounters"""
        )
    ),
    (DEVICE_API, "ResourceClaim"): _fields(
        spec=_CLAIM_SPEC,
        status=_fields(
            "reservedFor", allocation=_fields("nodeSelector", devices=_fields("results"))
        ),
    ),
    (DEVICE_API, "ResourceClaimTemplate"): _fields(spec=_fields(spec=_CLAIM_SPEC)),
}
_COMMON = _fields("apiVersion kind", metadata=_METADATA)


def allowed(kind: Kind, raw: Json) -> Json:
    """A copy of the object with only the fields that a plan reads."""
    kept: Json = keep(_COMMON | RULES.get((kind.group, kind.name), {}), raw)
    return kept


def keep(rule: Rule, value: Any) -> Any:
    """A value of the wrong type is dropped, since no rule says what it may hold."""
    if rule is None:
        return value
    if callable(rule):
        return rule(value) or None
    if isinstance(value, list):
        return [keep(rule, item) for item in value]
    if not isinstance(value, dict):
        return None
    kept = ((key, keep(rule[key], value[key])) for key in rule if key in value)
    return {key: item for key, item in kept if item is not None}

"""The shape of each kind's scheduling fields."""

import re
from typing import Any

from extender.files.marks import checker
from extender.files.shapes import (
    EMPTY,
    ListOf,
    MapOf,
    Object,
    Shape,
    anything,
    closest,
    flag,
    integer,
    quantity,
    text,
)
from extender.objects.names import NATIVE_API, OWN_API
from extender.translate.errors import BadInput
from extender.translate.needs import PREFERRED, REQUIRED

_BUILT_IN = ("cpu", "memory", "ephemeral-storage", "pods", "storage")
_RESOURCE = re.compile(r"(hugepages-|attachable-volumes-|[a-z0-9.-]+/)[-A-Za-z0-9_.]+")


def _resource_name(name: str) -> str:
    if name in _BUILT_IN or _RESOURCE.fullmatch(name):
        return ""
    if near := closest(name, _BUILT_IN, 0.67):
        return f"not a resource name; did you mean {near}?"
    return "not a resource name; use cpu, memory or a name with a domain, such as nvidia.com/gpu"


def _texts(names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), text)


def _integers(names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), integer)


def _metadata(holder: str) -> Object:
    return Object(
        {
            **_texts("name generateName namespace uid creationTimestamp deletionTimestamp"),
            "labels": MapOf(text, checker(f"{holder} labels")),
            "annotations": MapOf(text, checker(f"{holder} annotations")),
            "ownerReferences": ListOf(
                Object({"controller": flag, **_texts("kind name uid")}, "apiVersion")
            ),
        },
        "selfLink resourceVersion generation deletionGracePeriodSeconds finalizers managedFields",
    )


def _top(
    holder: str, fields: dict[str, Shape], others: str = "", hints: dict[str, str] | None = None
) -> Object:
    return Object(
        {"metadata": _metadata(holder), **fields}, f"apiVersion kind {others}", hints=hints
    )


# Selectors

_TEXTS = ListOf(text)
_AMOUNTS = MapOf(quantity, _resource_name)
_EXPRESSIONS = ListOf(
    Object(
        {**_texts("key operator"), "values": _TEXTS},
        form="{key: KEY, operator: In, values: [VALUE]}",
        closed=True,
    )
)
_SELECTOR = Object(
    {"matchLabels": MapOf(text), "matchExpressions": _EXPRESSIONS},
    form="{matchLabels: {KEY: VALUE}}",
    closed=True,
)
_NODE_TERM = Object(
    {"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS},
    form="{matchExpressions: [{key: KEY, operator: In, values: [VALUE]}]}",
    closed=True,
)
_NODE_SELECTOR = Object(
    {"nodeSelectorTerms": ListOf(_NODE_TERM)},
    form="{nodeSelectorTerms: [{matchExpressions: [...]}]}",
    closed=True,
)

# Pods

_RESOURCES = Object(
    {"requests": _AMOUNTS, "limits": _AMOUNTS},
    "claims",
    form="{requests: {cpu: 1}, limits: {nvidia.com/gpu: 1}}",
    closed=True,
)
_PORT = Object({**_integers("hostPort containerPort"), **_texts("protocol hostIP")}, "name")
_CONTAINERS = ListOf(
    Object(
        {**_texts("name restartPolicy"), "resources": _RESOURCES, "ports": ListOf(_PORT)},
        """image command args workingDir envFrom env resizePolicy restartPolicyRules volumeMounts
        volumeDevices livenessProbe readinessProbe startupProbe lifecycle terminationMessagePath
        terminationMessagePolicy imagePullPolicy securityContext stdin stdinOnce tty""",
    )
)
_POD_TERM = Object(
    {
        "topologyKey": text,
        **dict.fromkeys(("labelSelector", "namespaceSelector"), _SELECTOR),
        **dict.fromkeys(("namespaces", "matchLabelKeys", "mismatchLabelKeys"), _TEXTS),
    },
    form="{topologyKey: KEY, labelSelector: {matchLabels: {KEY: VALUE}}}",
)
_POD_AFFINITY = Object(
    {REQUIRED: ListOf(_POD_TERM)}, PREFERRED, form=f"{{{REQUIRED}: [TERM]}}", closed=True
)
_NODE_AFFINITY = Object(
    {
        REQUIRED: _NODE_SELECTOR,
        PREFERRED: ListOf(Object({"weight": integer, "preference": _NODE_TERM})),
    },
    form=f"{{{REQUIRED}: {{nodeSelectorTerms: [TERM]}}}}",
    closed=True,
)
_SPREAD = Object(
    {
        **_integers("maxSkew minDomains"),
        **_texts("topologyKey whenUnsatisfiable nodeAffinityPolicy nodeTaintsPolicy"),
        "labelSelector": _SELECTOR,
        "matchLabelKeys": _TEXTS,
    }
)
_CLAIMS = ListOf(Object(_texts("name resourceClaimName resourceClaimTemplateName")))
_PRIORITY = {"priority": integer, **_texts("priorityClassName preemptionPolicy")}
_VOLUME = Object({"name": text, "persistentVolumeClaim": Object({"claimName": text}, "readOnly")})


def _volume(value: Any, _: Object) -> Any:
    """Its many sources reuse the names of scheduling fields, so it is judged on its own."""
    return _VOLUME(value, _VOLUME)


_POD_SPEC = Object(
    {
        **_PRIORITY,
        **_texts("nodeName schedulerName restartPolicy"),
        "containers": _CONTAINERS,
        "initContainers": _CONTAINERS,
        "resources": _RESOURCES,
        "overhead": _AMOUNTS,
        "nodeSelector": MapOf(text),
        "hostNetwork": flag,
        "affinity": Object(
            {
                "nodeAffinity": _NODE_AFFINITY,
                "podAffinity": _POD_AFFINITY,
                "podAntiAffinity": _POD_AFFINITY,
            }
        ),
        "tolerations": ListOf(Object(_texts("key operator value effect"), "tolerationSeconds")),
        "topologySpreadConstraints": ListOf(_SPREAD),
        "schedulingGates": ListOf(Object({"name": text}, form="{name: NAME}")),
        "schedulingGroup": Object({"podGroupName": text}, form="{podGroupName: NAME}", closed=True),
        "resourceClaims": _CLAIMS,
        "volumes": ListOf(_volume),
    },
    """ephemeralContainers terminationGracePeriodSeconds activeDeadlineSeconds dnsPolicy
    serviceAccountName serviceAccount automountServiceAccountToken hostPID hostIPC
    shareProcessNamespace securityContext imagePullSecrets hostname subdomain hostAliases dnsConfig
    readinessGates runtimeClassName enableServiceLinks setHostnameAsFQDN os hostUsers
    hostnameOverride evictionResponders""",
)
_POD_STATUS = Object(
    _texts("phase nominatedNodeName startTime"),
    """observedGeneration conditions message reason hostIP hostIPs podIP podIPs
    initContainerStatuses containerStatuses qosClass ephemeralContainerStatuses resize
    resourceClaimStatuses extendedResourceClaimStatus allocatedResources resources
    nodeAllocatableResourceClaimStatuses volumeHealth""",
)
_LINK = "the label gangsat.io/pod-group, or spec.schedulingGroup.podGroupName for a native group"
_POD_HINTS = {
    **dict.fromkeys(("workloadRef", "podGroup", "group", "gangsat.io/pod-group"), _LINK),
    **dict.fromkeys(
        ("requests", "limits", "cpu", "memory", "gpu", "nvidia.com/gpu"),
        f"containers[].resources: {_RESOURCES.form}",
    ),
    **dict.fromkeys(
        ("minCount", "gang", "schedulingPolicy", "schedulingConstraints", "disruptionMode"),
        "the spec of the pod's PodGroup",
    ),
    "priorityClass": "priorityClassName, in the pod's spec",
}
_POD = _top("pod", {"spec": _POD_SPEC, "status": _POD_STATUS}, hints=_POD_HINTS)
_TEMPLATE = Object({"metadata": _metadata("pod"), "spec": _POD_SPEC})

# Groups

_MODE = Object({"all": EMPTY, "single": EMPTY}, form="{all: {}} or {single: {}}", closed=True)
_CONSTRAINTS = Object(
    {"topology": ListOf(Object({"key": text}, form="{key: LABEL}", closed=True))},
    form="{topology: [{key: LABEL}]}",
)


def _policy(count: str, mode: Shape = _MODE) -> dict[str, Shape]:
    gang = Object({count: integer}, form=f"{{{count}: N}}")
    return {
        "schedulingPolicy": Object(
            {"gang": gang, "basic": EMPTY}, form=f"{{gang: {{{count}: N}}}} or {{basic: {{}}}}"
        ),
        "schedulingConstraints": _CONSTRAINTS,
        "disruptionMode": mode,
    }


def _group_hints(count: str, spec: str = "spec") -> dict[str, str]:
    minimums = "minCount minGroupCount minMember minMembers minAvailable minSize gang policy"
    return {
        **dict.fromkeys(minimums.split(), f"{spec}.schedulingPolicy: {{gang: {{{count}: N}}}}"),
        **dict.fromkeys(
            ("topology", "topologyKey", "topologyConstraints", "constraints"),
            f"{spec}.schedulingConstraints: {_CONSTRAINTS.form}",
        ),
        "preferredTopology": "the annotation gangsat.io/preferred-topology",
    }


def _group(count: str, fields: dict[str, Shape], hints: dict[str, str]) -> Object:
    spec = Object({**_policy(count), **_PRIORITY, **fields})
    hints = {
        **_group_hints(count),
        **dict.fromkeys(
            ("parent", "parentRef", "parentName", "parentGroup", "children", "podGroups"),
            "spec.parentCompositePodGroupName, in the child",
        ),
        **dict.fromkeys(("podGroupTemplates", "compositePodGroupTemplates"), "a Workload's spec"),
        **hints,
    }
    return _top("group", {"spec": spec}, "status", hints)


_LINKS = {
    "parentCompositePodGroupName": text,
    "workloadRef": Object(_texts("workloadName templateName")),
}
_GROUP = _group("minCount", {**_LINKS, "resourceClaims": _CLAIMS}, {})
_COMPOSITE = _group("minGroupCount", _LINKS, {"resourceClaims": "the spec of a PodGroup"})


def _old_mode(value: Any, _: Object) -> str:
    if value not in ("Pod", "PodGroup"):
        raise BadInput("", "must be the word Pod or PodGroup in v1alpha2")
    return str(value)


_OLD_GROUP = _group(
    "minCount",
    {"disruptionMode": _old_mode, "resourceClaims": _CLAIMS, "podGroupTemplateRef": anything},
    {"parentCompositePodGroupName": "a PodGroup of v1beta1 or v1alpha3"},
)


def _workload(mode: Shape) -> Object:
    leaf = Object(
        {"name": text, **_policy("minCount", mode), **_PRIORITY, "resourceClaims": _CLAIMS}
    )
    composite = Object({"name": text, **_policy("minGroupCount"), **_PRIORITY})
    lists: dict[str, Shape] = {
        "podGroupTemplates": ListOf(leaf),
        "compositePodGroupTemplates": ListOf(composite),
    }
    composite.fields.update(lists)
    hints = {
        **_group_hints("minCount", "podGroupTemplates[]"),
        "minGroupCount": "compositePodGroupTemplates[].schedulingPolicy: {gang: {minGroupCount: N}}",
        "podGroups": "spec.podGroupTemplates",
    }
    return _top("group", {"spec": Object(lists, "controllerRef")}, "status", hints)


# Other projects' groups, and jobs

_MIN_MEMBER = dict.fromkeys(
    ("minCount", "minAvailable", "gang", "schedulingPolicy"), "spec.minMember"
)
_BY_ANNOTATION = {
    "disruptionMode": "the annotation gangsat.io/disruption-mode",
    **dict.fromkeys(("topology", "schedulingConstraints"), "the annotation gangsat.io/topology"),
}
_MINIMUMS: dict[str, Shape] = {"minMember": integer, "minResources": MapOf(quantity)}
_COSCHEDULING = _top(
    "foreign",
    {"spec": Object({**_MINIMUMS, "scheduleTimeoutSeconds": integer})},
    "status",
    _MIN_MEMBER | _BY_ANNOTATION,
)
_NETWORK = Object({**_texts("mode highestTierName"), "highestTierAllowed": integer})
_SUBGROUP = Object(
    {
        "name": text,
        **_integers("subGroupSize minSubGroups"),
        "labelSelector": _SELECTOR,
        "matchLabelKeys": _TEXTS,
        "networkTopology": _NETWORK,
    }
)
_VOLCANO_SPEC = Object(
    {
        **_MINIMUMS,
        **_texts("queue priorityClassName"),
        "minTaskMember": MapOf(integer),
        "networkTopology": _NETWORK,
        "subGroupPolicy": ListOf(_SUBGROUP),
    }
)
_VOLCANO = _top("foreign", {"spec": _VOLCANO_SPEC}, "status", _MIN_MEMBER | _BY_ANNOTATION)

_JOB_SPEC = Object(
    {
        **_integers("parallelism completions"),
        "completionMode": text,
        "suspend": flag,
        "template": _TEMPLATE,
        "scheduling": Object({**_policy("minCount"), "resourceClaims": _CLAIMS}),
    },
    """activeDeadlineSeconds podFailurePolicy successPolicy backoffLimit backoffLimitPerIndex
    maxFailedIndexes selector manualSelector ttlSecondsAfterFinished podReplacementPolicy
    managedBy""",
)
_JOB_HINTS = {
    **_POD_HINTS,
    **_BY_ANNOTATION,
    **dict.fromkeys(
        ("minCount", "minMember", "minAvailable", "gang", "schedulingPolicy"),
        "the annotations gangsat.io/gang and gangsat.io/min-count",
    ),
}
_JOB = _top(
    "job",
    {"spec": _JOB_SPEC},
    "status",
    {
        **_POD_HINTS,
        **_group_hints("minCount", "spec.scheduling"),
        **{name: f"spec.scheduling.{name}" for name in _policy("minCount")},
        "replicas": "spec.parallelism",
    },
)
_REPLICATED_JOB = Object(
    {
        "name": text,
        "replicas": integer,
        "template": Object({"metadata": _metadata("job"), "spec": _JOB_SPEC}),
        "dependsOn": ListOf(Object(_texts("name status"))),
    },
    "groupName",
)
_JOBSET_SPEC = Object(
    {
        "replicatedJobs": ListOf(_REPLICATED_JOB),
        "startupPolicy": Object({"startupPolicyOrder": text}),
        "suspend": flag,
    },
    """network successPolicy failurePolicy coordinator managedBy ttlSecondsAfterFinished
    volumeClaimPolicies""",
)
_JOBSET = _top("job", {"spec": _JOBSET_SPEC}, "status", _JOB_HINTS)
_LEADER_WORKER = Object(
    {"size": integer, "leaderTemplate": _TEMPLATE, "workerTemplate": _TEMPLATE},
    "restartPolicy subGroupPolicy volumeClaimTemplates persistentVolumeClaimRetentionPolicy",
)
_LWS_SPEC = Object(
    {"replicas": integer, "startupPolicy": text, "leaderWorkerTemplate": _LEADER_WORKER},
    "rolloutStrategy networkConfig",
)
_LWS = _top("job", {"spec": _LWS_SPEC}, "status", _JOB_HINTS)

# The cluster

_NODE = _top(
    "node",
    {
        "spec": Object(
            {
                "unschedulable": flag,
                "taints": ListOf(
                    Object(
                        _texts("key value effect"),
                        "timeAdded",
                        form="{key: KEY, value: VALUE, effect: NoSchedule}",
                    )
                ),
            },
            "podCIDR podCIDRs providerID configSource externalID podPreemptionPolicy",
        ),
        "status": Object(
            {
                "capacity": _AMOUNTS,
                "allocatable": _AMOUNTS,
                "nodeInfo": Object({"swap": Object({"capacity": integer})}),
            },
            """phase conditions addresses daemonEndpoints images volumesInUse volumesAttached
            config runtimeHandlers features declaredFeatures""",
        ),
    },
    hints=dict.fromkeys(("cpu", "memory", "nvidia.com/gpu", "resources"), "status.allocatable"),
)
_BUDGET = _top(
    "other",
    {
        "spec": Object(
            {"selector": _SELECTOR, "minAvailable": anything, "maxUnavailable": anything},
            "unhealthyPodEvictionPolicy",
        ),
        "status": Object(
            {"disruptionsAllowed": integer},
            "observedGeneration disruptedPods currentHealthy desiredHealthy expectedPods conditions",
        ),
    },
)
_PRIORITY_CLASS = _top(
    "other",
    {"value": integer, "globalDefault": flag, "preemptionPolicy": text},
    "description",
    {"priority": "value, at the top level", "value": "value, at the top level"},
)
_CLAIM_SPEC = Object({"volumeName": text, "accessModes": _TEXTS}, "selector resources volumeMode")
_VOLUME_SPEC = Object({"nodeAffinity": Object({"required": _NODE_SELECTOR})})

ANY_OBJECT = _top("other", {}, "spec status")

# By API group and kind; an entry for one version comes first.
SCHEMAS: dict[tuple[str, str], Object] = {
    ("", "Pod"): _POD,
    ("", "Node"): _NODE,
    ("", "PersistentVolumeClaim"): _top("other", {"spec": _CLAIM_SPEC}, "status"),
    ("", "PersistentVolume"): _top("other", {"spec": _VOLUME_SPEC}, "status"),
    ("policy", "PodDisruptionBudget"): _BUDGET,
    (NATIVE_API, "PriorityClass"): _PRIORITY_CLASS,
    (NATIVE_API, "PodGroup"): _GROUP,
    (f"{NATIVE_API}/v1alpha2", "PodGroup"): _OLD_GROUP,
    (NATIVE_API, "CompositePodGroup"): _COMPOSITE,
    (NATIVE_API, "Workload"): _workload(_MODE),
    (f"{NATIVE_API}/v1alpha2", "Workload"): _workload(_old_mode),
    (OWN_API, "PodGroup"): _GROUP,
    (OWN_API, "CompositePodGroup"): _COMPOSITE,
    ("scheduling.x-k8s.io", "PodGroup"): _COSCHEDULING,
    ("scheduling.volcano.sh", "PodGroup"): _VOLCANO,
    ("batch", "Job"): _JOB,
    ("jobset.x-k8s.io", "JobSet"): _JOBSET,
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): _LWS,
}

"""The shape of a pod."""

from typing import Any

from extender.files.schemas.common import (
    AMOUNTS,
    NODE_SELECTOR,
    NODE_TERM,
    SELECTOR,
    TEXTS,
    integers,
    metadata,
    texts,
    top,
)
from extender.files.shapes import (
    Object,
    flag,
    integer,
    list_of,
    map_of,
    text,
)
from extender.translate.errors import BadInput
from extender.translate.needs import PREFERRED, REQUIRED

_RESOURCES = Object(
    {"requests": AMOUNTS, "limits": AMOUNTS},
    "claims",
    form="{requests: {cpu: 1}, limits: {nvidia.com/gpu: 1}}",
    closed=True,
)
_PORT = Object({**integers("hostPort containerPort"), **texts("protocol hostIP")}, "name")
_CONTAINERS = list_of(
    Object(
        {**texts("name restartPolicy"), "resources": _RESOURCES, "ports": list_of(_PORT)},
        """image command args workingDir envFrom env resizePolicy restartPolicyRules volumeMounts
        volumeDevices livenessProbe readinessProbe startupProbe lifecycle terminationMessagePath
        terminationMessagePolicy imagePullPolicy securityContext stdin stdinOnce tty""",
    )
)
_POD_TERM = Object(
    {
        "topologyKey": text,
        **dict.fromkeys(("labelSelector", "namespaceSelector"), SELECTOR),
        **dict.fromkeys(("namespaces", "matchLabelKeys", "mismatchLabelKeys"), TEXTS),
    },
    form="{topologyKey: KEY, labelSelector: {matchLabels: {KEY: VALUE}}}",
)
_POD_AFFINITY = Object(
    {REQUIRED: list_of(_POD_TERM)}, PREFERRED, form=f"{{{REQUIRED}: [TERM]}}", closed=True
)
_NODE_AFFINITY = Object(
    {
        REQUIRED: NODE_SELECTOR,
        PREFERRED: list_of(Object({"weight": integer, "preference": NODE_TERM})),
    },
    form=f"{{{REQUIRED}: {{nodeSelectorTerms: [TERM]}}}}",
    closed=True,
)
_SPREAD = Object(
    {
        **integers("maxSkew minDomains"),
        **texts("topologyKey whenUnsatisfiable nodeAffinityPolicy nodeTaintsPolicy"),
        "labelSelector": SELECTOR,
        "matchLabelKeys": TEXTS,
    }
)
CLAIMS = list_of(Object(texts("name resourceClaimName resourceClaimTemplateName")))
PRIORITY = {"priority": integer, **texts("priorityClassName preemptionPolicy")}
_VOLUME = Object({"name": text, "persistentVolumeClaim": Object({"claimName": text}, "readOnly")})


def _volume(value: Any, _: Object) -> Any:
    """Its many sources reuse the names of scheduling fields, so it is judged on its own."""
    return _VOLUME(value, _VOLUME)


def _workload_ref(value: Any, root: Object) -> Any:
    """Only Kubernetes 1.35 has this link. `serve` passes over it, and so does a replay."""
    if not root.stored:
        raise BadInput("", f"not read; use {_LINK}")
    return value


_POD_SPEC = Object(
    {
        **PRIORITY,
        **texts("nodeName schedulerName restartPolicy"),
        "containers": _CONTAINERS,
        "initContainers": _CONTAINERS,
        "resources": _RESOURCES,
        "overhead": AMOUNTS,
        "nodeSelector": map_of(text),
        "hostNetwork": flag,
        "affinity": Object(
            {
                "nodeAffinity": _NODE_AFFINITY,
                "podAffinity": _POD_AFFINITY,
                "podAntiAffinity": _POD_AFFINITY,
            }
        ),
        "tolerations": list_of(Object(texts("key operator value effect"), "tolerationSeconds")),
        "topologySpreadConstraints": list_of(_SPREAD),
        "schedulingGates": list_of(Object({"name": text}, form="{name: NAME}")),
        "schedulingGroup": Object({"podGroupName": text}, form="{podGroupName: NAME}", closed=True),
        "resourceClaims": CLAIMS,
        "volumes": list_of(_volume),
        "workloadRef": _workload_ref,
    },
    """ephemeralContainers terminationGracePeriodSeconds activeDeadlineSeconds dnsPolicy
    serviceAccountName serviceAccount automountServiceAccountToken hostPID hostIPC
    shareProcessNamespace securityContext imagePullSecrets hostname subdomain hostAliases dnsConfig
    readinessGates runtimeClassName enableServiceLinks setHostnameAsFQDN os hostUsers
    hostnameOverride evictionResponders""",
)
_POD_STATUS = Object(
    texts("phase nominatedNodeName startTime"),
    """observedGeneration conditions message reason hostIP hostIPs podIP podIPs
    initContainerStatuses containerStatuses qosClass ephemeralContainerStatuses resize
    resourceClaimStatuses extendedResourceClaimStatus allocatedResources resources
    nodeAllocatableResourceClaimStatuses volumeHealth""",
)
_LINK = "the label gangsat.io/pod-group, or spec.schedulingGroup.podGroupName for a native group"
POD_HINTS = {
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
POD = top("pod", {"spec": _POD_SPEC, "status": _POD_STATUS}, hints=POD_HINTS)
TEMPLATE = Object({"metadata": metadata("pod"), "spec": _POD_SPEC})

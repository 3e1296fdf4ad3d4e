"""The shapes of jobs, and of other projects' groups."""

from extender.files.schemas.common import SELECTOR, TEXTS, integers, metadata, texts, top
from extender.files.schemas.groups import group_hints, policy
from extender.files.schemas.pods import CLAIMS, POD_HINTS, TEMPLATE
from extender.files.shapes import (
    Object,
    Shape,
    flag,
    integer,
    list_of,
    map_of,
    quantity,
    text,
)

_MIN_MEMBER = dict.fromkeys(
    ("minCount", "minAvailable", "gang", "schedulingPolicy"), "spec.minMember"
)
_BY_ANNOTATION = {
    "disruptionMode": "the annotation gangsat.io/disruption-mode",
    **dict.fromkeys(("topology", "schedulingConstraints"), "the annotation gangsat.io/topology"),
}
_MINIMUMS: dict[str, Shape] = {"minMember": integer, "minResources": map_of(quantity)}
COSCHEDULING = top(
    "foreign",
    {"spec": Object({**_MINIMUMS, "scheduleTimeoutSeconds": integer})},
    "status",
    _MIN_MEMBER | _BY_ANNOTATION,
)
_NETWORK = Object({**texts("mode highestTierName"), "highestTierAllowed": integer})
_SUBGROUP = Object(
    {
        "name": text,
        **integers("subGroupSize minSubGroups"),
        "labelSelector": SELECTOR,
        "matchLabelKeys": TEXTS,
        "networkTopology": _NETWORK,
    }
)
_VOLCANO_SPEC = Object(
    {
        **_MINIMUMS,
        **texts("queue priorityClassName"),
        "minTaskMember": map_of(integer),
        "networkTopology": _NETWORK,
        "subGroupPolicy": list_of(_SUBGROUP),
    }
)
VOLCANO = top("foreign", {"spec": _VOLCANO_SPEC}, "status", _MIN_MEMBER | _BY_ANNOTATION)

_JOB_SPEC = Object(
    {
        **integers("parallelism completions"),
        "completionMode": text,
        "suspend": flag,
        "template": TEMPLATE,
        "scheduling": Object({**policy("minCount"), "resourceClaims": CLAIMS}),
    },
    """activeDeadlineSeconds podFailurePolicy successPolicy backoffLimit backoffLimitPerIndex
    maxFailedIndexes selector manualSelector ttlSecondsAfterFinished podReplacementPolicy
    managedBy""",
)
_JOB_HINTS = {
    **POD_HINTS,
    **_BY_ANNOTATION,
    **dict.fromkeys(
        ("minCount", "minMember", "minAvailable", "gang", "schedulingPolicy"),
        "the annotations gangsat.io/gang and gangsat.io/min-count",
    ),
}
JOB = top(
    "job",
    {"spec": _JOB_SPEC},
    "status",
    {
        **POD_HINTS,
        **group_hints("minCount", "spec.scheduling"),
        **{name: f"spec.scheduling.{name}" for name in policy("minCount")},
        "replicas": "spec.parallelism",
    },
)
_REPLICATED_JOB = Object(
    {
        "name": text,
        "replicas": integer,
        "template": Object({"metadata": metadata("job"), "spec": _JOB_SPEC}),
        "dependsOn": list_of(Object(texts("name status"))),
    },
    "groupName",
)
_JOBSET_SPEC = Object(
    {
        "replicatedJobs": list_of(_REPLICATED_JOB),
        "startupPolicy": Object({"startupPolicyOrder": text}),
        "suspend": flag,
    },
    """network successPolicy failurePolicy coordinator managedBy ttlSecondsAfterFinished
    volumeClaimPolicies scheduling""",
)
JOBSET = top("job", {"spec": _JOBSET_SPEC}, "status", _JOB_HINTS)
_LEADER_WORKER = Object(
    {"size": integer, "leaderTemplate": TEMPLATE, "workerTemplate": TEMPLATE},
    "restartPolicy subGroupPolicy volumeClaimTemplates persistentVolumeClaimRetentionPolicy",
)
_LWS_SPEC = Object(
    {"replicas": integer, "startupPolicy": text, "leaderWorkerTemplate": _LEADER_WORKER},
    "rolloutStrategy networkConfig",
)
LWS = top("job", {"spec": _LWS_SPEC}, "status", _JOB_HINTS)

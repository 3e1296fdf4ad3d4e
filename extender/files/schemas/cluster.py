"""The shapes of nodes, budgets, priority classes and volumes."""

from extender.files.schemas.common import AMOUNTS, NODE_SELECTOR, SELECTOR, TEXTS, texts, top
from extender.files.shapes import (
    Object,
    anything,
    flag,
    integer,
    list_of,
    map_of,
    text,
)

NODE = top(
    "node",
    {
        "spec": Object(
            {
                "unschedulable": flag,
                "taints": list_of(
                    Object(
                        texts("key value effect"),
                        "timeAdded",
                        form="{key: KEY, value: VALUE, effect: NoSchedule}",
                    )
                ),
            },
            "podCIDR podCIDRs providerID configSource externalID podPreemptionPolicy",
        ),
        "status": Object(
            {
                "capacity": AMOUNTS,
                "allocatable": AMOUNTS,
                "nodeInfo": Object({"swap": Object({"capacity": integer})}),
            },
            """phase conditions addresses daemonEndpoints images volumesInUse volumesAttached
            config runtimeHandlers features declaredFeatures""",
        ),
    },
    hints=dict.fromkeys(("cpu", "memory", "nvidia.com/gpu", "resources"), "status.allocatable"),
)
BUDGET = top(
    "other",
    {
        "spec": Object(
            {"selector": SELECTOR, "minAvailable": anything, "maxUnavailable": anything},
            "unhealthyPodEvictionPolicy",
        ),
        "status": Object(
            {"disruptionsAllowed": integer},
            """observedGeneration disruptedPods currentHealthy desiredHealthy expectedPods
            conditions""",
        ),
    },
)
PRIORITY_CLASS = top(
    "other",
    {"value": integer, "globalDefault": flag, "preemptionPolicy": text},
    "description",
    {"priority": "value, at the top level", "value": "value, at the top level"},
)
TEAM = top(
    "other",
    {
        "spec": Object(
            {
                "namespaces": TEXTS,
                "namespaceSelector": SELECTOR,
                "parent": text,
                "guaranteed": AMOUNTS,
                "limit": AMOUNTS,
                "weight": integer,
                **texts("minRuntime maxRuntime onOverrun reclaimAfter"),
                "movable": flag,
                "nodeTypes": map_of(
                    Object(
                        {"guaranteed": AMOUNTS, "limit": AMOUNTS},
                        form="{guaranteed: {nvidia.com/gpu: N}, limit: {nvidia.com/gpu: N}}",
                        closed=True,
                    )
                ),
            },
            closed=True,
        )
    },
    "status",
)
CLAIM_SPEC = Object({"volumeName": text, "accessModes": TEXTS}, "selector resources volumeMode")
VOLUME_SPEC = Object({"nodeAffinity": Object({"required": NODE_SELECTOR})})

ANY_OBJECT = top("other", {}, "spec status")

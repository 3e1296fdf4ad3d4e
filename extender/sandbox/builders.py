"""Made-up objects, as the JSON that the API server takes. None names a namespace."""

from collections.abc import Mapping
from typing import Any

from extender.objects.kind import Json
from extender.objects.names import GROUP_LABEL, OWN_API

GPU = "nvidia.com/gpu"
RACK = "example.com/rack"
PRIORITIES = {"low": 100, "medium": 500, "high": 1000, "urgent": 10000}

Labels = Mapping[str, str]


def priority_classes() -> list[Json]:
    """`PRIORITIES`, and `high-polite`, which is `high` but never preempts."""
    classes = [
        _object("scheduling.k8s.io/v1", "PriorityClass", name, value=value)
        for name, value in (PRIORITIES | {"high-polite": PRIORITIES["high"]}).items()
    ]
    classes[-1]["preemptionPolicy"] = "Never"
    return classes


def namespace(name: str) -> Json:
    return _object("v1", "Namespace", name)


def node(
    name: str,
    gpus: int = 8,
    *,
    cpu: int | str = 64,
    memory: str = "512Gi",
    rack: str = "",
    labels: Labels | None = None,
    resources: Labels | None = None,
    **spec: Any,
) -> Json:
    """A ready node. Other keywords are fields of its `spec`, such as `taints`."""
    room = {"cpu": str(cpu), "memory": memory, "pods": "110"}
    room |= _set({GPU: gpus and str(gpus)}) | dict(resources or {})
    status = {
        "capacity": room,
        "allocatable": dict(room),
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    labels = _set({"kubernetes.io/hostname": name, RACK: rack}) | dict(labels or {})
    return _object("v1", "Node", name, labels, spec=spec, status=status)


def nodes(count: int, gpus: int = 8, *, per_rack: int = 0, **options: Any) -> list[Json]:
    """`node-0`, `node-1` and so on; with `per_rack`, in `rack-0`, `rack-1` and so on."""
    return [
        node(f"node-{i}", gpus, rack=f"rack-{i // per_rack}" if per_rack else "", **options)
        for i in range(count)
    ]


def pod(
    name: str,
    gpus: int = 1,
    *,
    group: str = "",
    priority: str = "",
    node: str = "",
    cpu: int | str = 0,
    memory: str = "",
    scheduler: str = "gangsat",
    labels: Labels | None = None,
    annotations: Labels | None = None,
    **spec: Any,
) -> Json:
    """A pod; with `node`, one that is bound already. Other keywords are fields of its `spec`."""
    limits = _set({GPU: gpus and str(gpus)})
    requests = limits | _set({"cpu": cpu and str(cpu), "memory": memory})
    container = {
        "name": "main",
        "image": "registry.k8s.io/pause:3.10",
        "resources": {"requests": requests, "limits": limits},
    }
    spec = {"schedulerName": scheduler, "containers": [container]} | spec
    spec |= _set({"priorityClassName": priority, "nodeName": node})
    built = _object("v1", "Pod", name, _set({GROUP_LABEL: group}) | dict(labels or {}), spec=spec)
    if annotations:
        built["metadata"]["annotations"] = dict(annotations)
    return built


def members(group: str, count: int, gpus: int = 1, **options: Any) -> list[Json]:
    """The pods `GROUP-0`, `GROUP-1` and so on."""
    return [pod(f"{group}-{i}", gpus, group=group, **options) for i in range(count)]


def pod_group(name: str, minimum: int | None, **options: Any) -> Json:
    """A gang, or with no minimum a basic group.

    The options are `parent`, `disrupt_all`, `topology` and any field of its `spec`.
    """
    return _group("PodGroup", "minCount", name, minimum, **options)


def composite(name: str, minimum: int | None, **options: Any) -> Json:
    """A CompositePodGroup, with the options of `pod_group`."""
    return _group("CompositePodGroup", "minGroupCount", name, minimum, **options)


def gang(
    name: str,
    size: int,
    gpus: int = 1,
    *,
    minimum: int | None = None,
    parent: str = "",
    disrupt_all: bool = False,
    topology: str = "",
    **options: Any,
) -> list[Json]:
    """A PodGroup followed by its members, which take the options of `pod`."""
    group = pod_group(
        name, minimum or size, parent=parent, disrupt_all=disrupt_all, topology=topology
    )
    return [group, *members(name, size, gpus, **options)]


def team(name: str, gpus: int | None = None, limit: int | None = None, **spec: Any) -> Json:
    """By default it has the namespace of its name. `gpus` is its guarantee."""
    amounts = {"guaranteed": gpus, "limit": limit}
    terms = {key: {GPU: str(amount)} for key, amount in amounts.items() if amount is not None}
    spec = {"namespaces": [name], **terms, **spec}
    return _object(f"{OWN_API}/v1alpha1", "Team", name, spec=spec)


def budget(name: str, labels: Labels, allowed: int) -> Json:
    """A PodDisruptionBudget, with the status that its controller would write."""
    spec = {"selector": {"matchLabels": dict(labels)}, "maxUnavailable": allowed}
    status = {"disruptionsAllowed": allowed, "observedGeneration": 1}
    return _object("policy/v1", "PodDisruptionBudget", name, spec=spec, status=status)


def _group(
    kind: str,
    count_field: str,
    name: str,
    minimum: int | None,
    *,
    parent: str = "",
    disrupt_all: bool = False,
    topology: str = "",
    **spec: Any,
) -> Json:
    policy: Json = {"basic": {}} if minimum is None else {"gang": {count_field: minimum}}
    optional: Json = {
        "parentCompositePodGroupName": parent,
        "disruptionMode": disrupt_all and {"all": {}},
        "schedulingConstraints": topology and {"topology": [{"key": topology}]},
    }
    spec = {"schedulingPolicy": policy} | _set(optional) | spec
    return _object(f"{OWN_API}/v1alpha1", kind, name, spec=spec)


def _object(version: str, kind: str, name: str, labels: Labels | None = None, **rest: Any) -> Json:
    metadata = _set({"name": name, "labels": labels})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}


def _set(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}

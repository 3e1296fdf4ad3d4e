"""Nodes and pods of the size that real clusters have, for every benchmark of the service."""

import uuid

from extender.objects.kind import Json
from extender.sandbox import builders

POOL = "example.com/pool"
_TIME = "2025-01-01T00:00:00Z"


def node_name(index: int) -> str:
    return f"node-{index:05}"


def node(index: int, pool: str = "main") -> Json:
    labels = {
        POOL: pool,
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "gpu-8x",
        "topology.kubernetes.io/region": "region-1",
        "topology.kubernetes.io/zone": f"zone-{index % 3}",
    }
    built = builders.node(node_name(index), rack=f"rack-{index // 20}", labels=labels)
    built["status"]["images"] = [
        {"names": [f"registry.example.com/base/image-{i}:1.{i}"], "sizeBytes": 10**8 + i}
        for i in range(10)
    ]
    return built


def pod(name: str, gpus: int = 1, **options: object) -> Json:
    """A pod with 20 variables, 4 volumes and a probe. Takes the options of `builders.pod`."""
    built = builders.pod(name, gpus, **({"cpu": "500m", "memory": "1Gi"} | options))
    metadata, spec = built["metadata"], built["spec"]
    metadata["labels"] = metadata.get("labels", {}) | {
        "app.kubernetes.io/name": "trainer",
        "app.kubernetes.io/part-of": "research",
        "statefulset.kubernetes.io/pod-name": name,
    }
    metadata["annotations"] = {"prometheus.io/scrape": "true", "prometheus.io/port": "9090"}
    spec["serviceAccountName"] = "trainer"
    spec["volumes"] = [
        {"name": "config", "configMap": {"name": "trainer"}},
        {"name": "keys", "secret": {"secretName": "trainer"}},
        {"name": "shm", "emptyDir": {"medium": "Memory"}},
        {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
    ]
    spec["containers"][0] |= {
        "command": ["python", "-m", "trainer", "--config", "/mnt/config/run.yaml"],
        "env": [
            {"name": "POD_NAME", "value": name},
            *({"name": f"SETTING_{i}", "value": f"value-of-setting-{i}"} for i in range(19)),
        ],
        "ports": [{"name": "metrics", "containerPort": 9090}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 9090}},
        "volumeMounts": [
            {"name": volume["name"], "mountPath": f"/mnt/{volume['name']}"}
            for volume in spec["volumes"]
        ],
    }
    return built


def running_status() -> Json:
    """What a kubelet reports for `pod`."""
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    container = {
        "name": "main",
        "image": "registry.k8s.io/pause:3.10",
        "imageID": f"registry.k8s.io/pause@sha256:{'5' * 64}",
        "containerID": f"containerd://{'7' * 64}",
        "ready": True,
        "started": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": _TIME}},
    }
    return {
        "phase": "Running",
        "startTime": _TIME,
        "hostIP": "10.0.0.1",
        "podIP": "10.1.0.1",
        "conditions": [{"type": k, "status": "True", "lastTransitionTime": _TIME} for k in kinds],
        "containerStatuses": [container],
    }


def admitted(item: Json) -> Json:
    """The pod as an API server would have completed it, for a benchmark that has none."""
    item["metadata"] |= {
        "namespace": "default",
        "uid": str(uuid.uuid4()),
        "creationTimestamp": _TIME,
    }
    item["spec"]["priority"] = builders.PRIORITIES.get(item["spec"].get("priorityClassName"), 0)
    return item

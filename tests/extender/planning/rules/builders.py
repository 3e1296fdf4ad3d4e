"""Fields of a pod's spec for each rule, volumes, and swap nodes and pods, as JSON."""

from extender.objects.names import SWAP_ANNOTATION
from extender.sandbox.builders import node, pod

HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GI = 2**30


def term(app, key=HOST, **more):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **more}


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def spread(app, key=HOST, skew=1, **more):
    return [term(app, key, maxSkew=skew, whenUnsatisfiable="DoNotSchedule", **more)]


def container(name="main", *, ports=(), limits=None, sidecar=False, **requests):
    built = {
        "name": name,
        "image": "registry.k8s.io/pause:3.10",
        "ports": [{"containerPort": 1000 + i} | port for i, port in enumerate(ports)],
        "resources": {"requests": {k: str(v) for k, v in requests.items()}, "limits": limits or {}},
    }
    return built | ({"restartPolicy": "Always"} if sidecar else {})


def listening(port, **more):
    return [container(ports=[{"hostPort": port, **more}])]


def among(key, *values):
    return {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}


def mounting(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def claim(name, volume="", mode="ReadWriteOnce"):
    """With `volume`, as the volume controller leaves a claim that it has bound."""
    metadata = {"name": name}
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    built = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata}
    if volume:
        metadata["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        return built | {"spec": spec | {"volumeName": volume}, "status": {"phase": "Bound"}}
    return built | {"spec": spec}


def bound_volume(name, *terms, mode="ReadWriteOnce"):
    """A volume that reaches the nodes of any of `terms`, or all, and its claim of that name."""
    spec = {
        "accessModes": [mode],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disks.example.com", "volumeHandle": name},
    }
    if terms:
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": list(terms)}}
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}}
    return [volume | {"spec": spec}, claim(name, name, mode)]


def swap_node(name, memory=12, swap=24, **options):
    """Sizes are in Gi."""
    built = node(name, 0, memory=f"{memory}Gi", **options)
    if swap:
        built["status"]["nodeInfo"] = {"swap": {"capacity": swap * GI}}
    return built


def swapping(mode, request=1, limit=3):
    """The options of `pod` or `gang` for that annotation and memory, in Gi."""
    sized = container(memory=f"{request}Gi", limits={"memory": f"{limit}Gi"} if limit else {})
    return {"annotations": {SWAP_ANNOTATION: mode}, "containers": [sized]}


def app(name, label, gpus=1, **options):
    """A pod with the label `app`."""
    return pod(name, gpus, labels={"app": label}, **options)

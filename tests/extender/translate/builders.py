"""Small Kubernetes objects as JSON."""

from extender.objects.group import PodGroup
from extender.translate.kinds import kind_of, read

GI = 2**30


def container(name="main", limits=None, **requests):
    return {"name": name, "resources": {"requests": requests, "limits": limits or {}}}


def sidecar(name="side", **requests):
    return container(name, **requests) | {"restartPolicy": "Always"}


def pod(name="p", labels=None, annotations=None, status=None, meta=None, **spec):
    metadata = {"name": name, "namespace": "team", "labels": labels, "annotations": annotations}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | (meta or {}),
        "spec": {"containers": [container()]} | spec,
        "status": status or {},
    }


def node(name="n", labels=None, status=None, meta=None, **spec):
    metadata = {"name": name, "labels": labels} | (meta or {})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "spec": spec,
        "status": status,
    }


def thing(version, kind, name="g", annotations=None, labels=None, status=None, **spec):
    metadata = {"name": name, "namespace": "team", "annotations": annotations, "labels": labels}
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
        "status": status,
    }


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def records(raw):
    return read(kind_of(raw), raw)


def groups_of(raw):
    return tuple(record for record in records(raw) if isinstance(record, PodGroup))

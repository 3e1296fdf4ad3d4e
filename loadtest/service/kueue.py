"""Kueue as a peer: one queue with all the GPUs, that places by node and preempts lower priorities.

Its webhooks are not installed. Each pod is made as they would leave it.
"""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import yaml

from extender.objects.kind import Json
from extender.objects.names import GROUP_LABEL
from extender.sandbox.builders import GPU
from extender.sandbox.client import SyncClient
from extender.sandbox.errors import RequestFailed
from extender.sandbox.plane import ControlPlane, PlaneProcess
from extender.sandbox.process import free_port
from extender.sandbox.shipped import read_manifests
from loadtest import objects

_API, _PREFIX = "kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/"
_SECRET = "kueue-certificates"
_HOST = "kubernetes.io/hostname"


class KueueBuild(NamedTuple):
    binary: Path
    crds: Path  # a folder


class Kueue(PlaneProcess):
    def __init__(self, plane: ControlPlane, build: KueueBuild) -> None:
        port, crds = free_port(), (c for p in build.crds.glob("*.yaml") for c in read_manifests(p))
        plane.install_crds(_in_one_version(crd, port) for crd in crds)
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": _SECRET}}
        plane.api.within("kube-system").create(secret)
        (folder := plane.folder / plane.unique("kueue")).mkdir()
        shutil.copy(plane.credentials.certificate, folder / "tls.crt")
        shutil.copy(plane.credentials.key, folder / "tls.key")
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        config = {
            "apiVersion": f"config.{_API}",
            "kind": "Configuration",
            "health": {"healthProbeBindAddress": address},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(folder)},
            "namespace": "kube-system",
            "internalCertManagement": {"webhookSecretName": _SECRET},
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"qps": 10_000, "burst": 10_000},
            "integrations": {"frameworks": ["pod"]},
            "featureGates": {"VisibilityOnDemand": False},
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        flags = [f"--config={folder / 'config.yaml'}", f"--kubeconfig={plane.kubeconfig}"]
        super().__init__(plane, "kueue", [str(build.binary), *flags])


def _in_one_version(crd: Json, port: int) -> Json:
    """Kueue does not start until it has found a conversion webhook there. None is ever called."""
    webhook = {"clientConfig": {"url": f"https://127.0.0.1:{port}/convert"}}
    webhook |= {"conversionReviewVersions": ["v1"]}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    crd["spec"]["versions"] = [each for each in crd["spec"]["versions"] if each["storage"]]
    return crd


def add_queue(api: SyncClient, gpus: int) -> None:
    """Named for the namespace."""
    name = api.namespace
    quotas = [{"name": GPU, "nominalQuota": gpus}]
    for kind, spec in {
        "Topology": {"levels": [{"nodeLabel": _HOST}]},
        "ResourceFlavor": {"nodeLabels": {objects.POOL: "main"}, "topologyName": name},
        "ClusterQueue": {
            "namespaceSelector": {},
            "preemption": {"withinClusterQueue": "LowerPriority"},
            "resourceGroups": [
                {"coveredResources": [GPU], "flavors": [{"name": name, "resources": quotas}]}
            ],
        },
        "LocalQueue": {"clusterQueue": name},
    }.items():
        api.create({"apiVersion": _API, "kind": kind, "metadata": {"name": name}, "spec": spec})


def queued(pod: Json, queue: str, size: int) -> Json:
    """A pod that names its node asks for it instead, so that Kueue admits it there."""
    meta, spec = pod["metadata"], pod["spec"]
    pod.pop("status", None)
    if node := spec.pop("nodeName", ""):
        spec["nodeSelector"] = {_HOST: node}
    group = meta["labels"][GROUP_LABEL]
    labels = {"managed": "true", "queue-name": queue, "pod-group-name": group}
    notes = {"pod-group-total-count": str(size), "role-hash": node or "main"}
    meta["labels"] |= {_PREFIX + key: value for key, value in labels.items()}
    meta["annotations"] = {_PREFIX + key: value for key, value in notes.items()}
    meta["finalizers"] = [f"{_PREFIX}managed"]
    spec["schedulingGates"] = [{"name": _PREFIX + gate} for gate in ("admission", "topology")]
    return pod


def backdate(api: SyncClient, job: str, since: datetime) -> None:
    """Kueue prefers the victims that it admitted last."""
    while True:
        workload = api.get(f"{_API}/Workload", job)
        for condition in workload["status"]["conditions"]:
            condition["lastTransitionTime"] = f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        try:
            api.request("PUT", api.path(f"{_API}/Workload", job, "status"), workload)
            return
        except RequestFailed as error:
            if error.status != 409:
                raise

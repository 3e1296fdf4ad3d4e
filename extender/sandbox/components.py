"""The programs that run against a control plane."""

import ssl
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from extender.objects.kind import Json
from extender.sandbox.plane import ControlPlane, PlaneProcess
from extender.sandbox.process import free_port
from extender.sandbox.shipped import read_manifests, shipped

# Those that make, count or remove pods. They need a `Kubelet` to keep the nodes alive.
CONTROLLERS = (
    "job",
    "replicaset",
    "deployment",
    "disruption",
    "garbagecollector",
    "namespace",
    "resourceclaim-controller",
    "resourcequota",
    "nodelifecycle",
    "taint-eviction-controller",
    "podgc",
)


class Extender(PlaneProcess):
    """`gangsat serve`. Give `tls` if the flags make it serve HTTPS."""

    def __init__(
        self,
        plane: ControlPlane,
        flags: Sequence[str] = (),
        *,
        kubeconfig: Path | None = None,
        port: int | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.port = port or free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.kubeconfig = kubeconfig or plane.write_kubeconfig("extender")
        self.tls = tls
        command = [sys.executable, "-m", "extender", "serve"]
        command += ["--kubeconfig", str(self.kubeconfig), "--port", str(self.port), *flags]
        super().__init__(plane, "gangsat", command)


class _Kubernetes(PlaneProcess):
    """A Kubernetes program that serves its health and metrics on a loopback port."""

    def __init__(self, plane: ControlPlane, program: str, flags: Sequence[str]) -> None:
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.tls = plane.credentials.tls
        command = [
            plane.binaries.path(program),
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            f"--tls-cert-file={plane.credentials.certificate}",
            f"--tls-private-key-file={plane.credentials.key}",
            "--authorization-always-allow-paths=/healthz,/readyz,/metrics",
            *flags,
        ]
        super().__init__(plane, program, command)

    def ready(self) -> bool:
        status = self.get("/readyz")[0]
        return (self.get("/healthz")[0] if status == 404 else status) == 200


class KubeScheduler(_Kubernetes):
    """kube-scheduler with a shipped configuration; with no `extender_url`, the stock scheduler.

    `settings` replaces top-level fields, and `extender_settings` fields of both extender entries.
    """

    def __init__(
        self,
        plane: ControlPlane,
        extender_url: str | None,
        *,
        scheduler_name: str | None = None,
        settings: Json | None = None,
        extender_settings: Json | None = None,
        file: str = "second-scheduler.yaml",
        kubeconfig: Path | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        [config] = read_manifests(shipped("scheduler-config") / file)
        config["leaderElection"]["leaderElect"] = False  # a restart need not wait for the lease
        if plane.binaries.minor < 34:  # as the file says
            config["podMaxBackoffSeconds"] = 2
        if scheduler_name:
            config["profiles"] = [{"schedulerName": scheduler_name}]
        if extender_url is None:
            del config["extenders"]
        for entry in config.get("extenders", []):
            entry.update({"urlPrefix": extender_url} | (extender_settings or {}))
        config.update(settings or {})
        kubeconfig = kubeconfig or plane.write_kubeconfig("scheduler")
        config["clientConnection"] = config["clientConnection"] | {"kubeconfig": str(kubeconfig)}
        self.config = plane.folder / f"{plane.unique('scheduler-config')}.yaml"
        self.config.write_text(yaml.safe_dump(config))
        super().__init__(plane, "kube-scheduler", [f"--config={self.config}", *flags])


class ControllerManager(_Kubernetes):
    """kube-controller-manager, at its stock rate limits and timings unless these are given.

    `qps` is each controller's requests a second (stock: 20). `node_grace` is the seconds after
    which a silent node is unreachable (stock: 50); the node controller's pace is scaled with it.
    """

    def __init__(
        self,
        plane: ControlPlane,
        controllers: Sequence[str] = CONTROLLERS,
        flags: Sequence[str] = (),
        *,
        qps: int | None = None,
        node_grace: float | None = None,
    ) -> None:
        own = [
            f"--kubeconfig={plane.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            "--leader-elect=false",
        ]
        if qps:
            own += [f"--kube-api-qps={qps}", f"--kube-api-burst={qps * 3 // 2}"]
        if node_grace:
            own += [
                f"--node-monitor-grace-period={node_grace}s",
                f"--node-monitor-period={node_grace / 10:.3f}s",
                f"--node-eviction-rate={5 / node_grace}",
            ]
        super().__init__(plane, "kube-controller-manager", [*own, *flags])

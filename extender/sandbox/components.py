"""The programs that run against a control plane. Each is made stopped, and ends with the plane."""

import ssl
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from extender.sandbox.plane import ControlPlane
from extender.sandbox.process import Process, fetch, free_port
from extender.sandbox.shipped import Json, read_manifests, shipped


class Extender(Process):
    """`gangsat serve`. Give `tls` if the flags make it serve HTTPS."""

    def __init__(
        self,
        plane: ControlPlane,
        flags: Sequence[str] = (),
        *,
        kubeconfig: Path | None = None,
        port: int | None = None,
        tls: ssl.SSLContext | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.port = port or free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.kubeconfig = kubeconfig or plane.write_kubeconfig("extender")
        self._tls = tls
        command = [sys.executable, "-m", "extender", "serve"]
        command += ["--kubeconfig", str(self.kubeconfig), "--port", str(self.port), *flags]
        super().__init__(plane.unique("gangsat"), command, plane.folder, env)
        plane.add(self)

    def get(self, path: str) -> tuple[int, str]:
        return fetch(self.url + path, self._tls)

    def ready(self) -> bool:
        return self.get("/readyz")[0] == 200


class _Component(Process):
    """A Kubernetes program that serves its health and metrics on a loopback port."""

    def __init__(self, plane: ControlPlane, program: str, flags: Sequence[str]) -> None:
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self._tls = plane.credentials.tls
        command = [
            plane.binaries.path(program),
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            f"--tls-cert-file={plane.credentials.certificate}",
            f"--tls-private-key-file={plane.credentials.key}",
            "--authorization-always-allow-paths=/healthz,/readyz,/metrics",
            *flags,
        ]
        super().__init__(plane.unique(program), command, plane.folder)
        plane.add(self)

    def get(self, path: str) -> tuple[int, str]:
        return fetch(self.url + path, self._tls)

    def ready(self) -> bool:
        status = self.get("/readyz")[0]
        return (self.get("/healthz")[0] if status == 404 else status) == 200


class KubeScheduler(_Component):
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

    def metric(self, prefix: str) -> float:
        """The sum of the samples whose line starts with `prefix`."""
        lines = self.get("/metrics")[1].splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(prefix))


class ControllerManager(_Component):
    """kube-controller-manager. The default controllers are those that need no kubelet."""

    def __init__(
        self,
        plane: ControlPlane,
        controllers: Sequence[str] = ("job", "replicaset", "deployment", "disruption"),
        flags: Sequence[str] = (),
    ) -> None:
        own = [
            f"--kubeconfig={plane.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            "--leader-elect=false",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ]
        super().__init__(plane, "kube-controller-manager", [*own, *flags])

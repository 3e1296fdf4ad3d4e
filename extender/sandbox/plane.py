"""etcd and the API servers on it."""

import base64
import itertools
import shutil
import ssl
import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Self

import yaml

from extender.objects.kind import Json
from extender.sandbox.binaries import Binaries
from extender.sandbox.builders import priority_classes
from extender.sandbox.client import SyncClient
from extender.sandbox.credentials import Keys, write_private
from extender.sandbox.errors import RequestFailed, SandboxError
from extender.sandbox.process import Process, free_port, wait_until
from extender.sandbox.shipped import read_manifests, shipped


class PlaneProcess(Process):
    """A process that logs into a plane's folder and ends with the plane. It is made stopped."""

    def __init__(self, plane: "ControlPlane", name: str, command: list[str]) -> None:
        super().__init__(plane.unique(name), command, plane.folder)
        plane.processes.append(self)


class Etcd(PlaneProcess):
    health = "/health"

    def __init__(self, plane: "ControlPlane") -> None:
        self.url = f"http://127.0.0.1:{free_port()}"
        self.data = plane.folder / "etcd"
        peer = f"http://127.0.0.1:{free_port()}"
        command = [
            plane.binaries.path("etcd"),
            f"--data-dir={self.data}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--heartbeat-interval=20",
            "--election-timeout=100",  # a lone member elects itself only after this
            "--quota-backend-bytes=8000000000",
            "--unsafe-no-fsync",
        ]
        super().__init__(plane, "etcd", command)


class ApiServer(PlaneProcess):
    """Later flags override earlier ones. `binaries` may be another release than the plane's."""

    def __init__(
        self, plane: "ControlPlane", flags: Sequence[str] = (), binaries: Binaries | None = None
    ) -> None:
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        credentials = plane.credentials
        self.token, self.tls = credentials.tokens["admin"], credentials.tls
        self.api = SyncClient(self.url, self.token, self.tls)
        command = [
            (binaries or plane.binaries).path("kube-apiserver"),
            f"--etcd-servers={plane.etcd.url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--tls-cert-file={credentials.certificate}",
            f"--tls-private-key-file={credentials.key}",
            f"--token-auth-file={credentials.token_file}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={credentials.signing_key}",
            f"--service-account-signing-key-file={credentials.signing_key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            # Both wait for controllers, and a plane may have none.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--delete-collection-workers=8",
            *flags,
        ]
        super().__init__(plane, "kube-apiserver", command)


class ControlPlane:
    """etcd and one API server, with gangsat's CRDs and the builders' priority classes.

    It owns a folder of keys and logs, and ends every process that was added to it. A temporary
    folder is removed on exit, unless an error made its logs worth reading.
    """

    def __init__(
        self, binaries: Binaries, folder: Path | None = None, flags: Sequence[str] = ()
    ) -> None:
        self.binaries = binaries
        self.folder = folder or Path(tempfile.mkdtemp(prefix="gangsat-"))
        self.folder.mkdir(parents=True, exist_ok=True)
        self.keep_logs = folder is not None
        self.credentials = Keys(self.folder)
        self.processes: list[Process] = []
        self._names: set[str] = set()
        self.etcd = Etcd(self)
        self.server = ApiServer(self, flags)
        self.api = self.server.api
        self.kubeconfig = self.write_kubeconfig("admin")

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.keep_logs |= isinstance(error, Exception)
        self.close()

    def start(self, crds: bool = True) -> Self:
        try:
            self.etcd.start()
            self.server.start()
            for each in priority_classes():
                self.api.create(each)
            if crds:
                self.install_crds(read_manifests(shipped("deploy/crds")))
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        return self

    def close(self) -> None:
        for process in reversed(self.processes):
            process.kill()
            if isinstance(process, ApiServer):
                process.api.close()
        shutil.rmtree(self.etcd.data if self.keep_logs else self.folder, ignore_errors=True)

    def unique(self, name: str) -> str:
        """`name`, numbered if it is taken, for a file in the folder."""
        numbered = (f"{name}-{number}" for number in itertools.count(2))
        name = next(each for each in itertools.chain([name], numbered) if each not in self._names)
        self._names.add(name)
        return name

    def write_kubeconfig(self, user: str = "admin", *, url: str = "", token: str = "") -> Path:
        """A new kubeconfig for one of the credentials' users, or for any other token."""
        cluster = {"server": url or self.server.url}
        if cluster["server"].startswith("https:"):
            trusted = base64.b64encode(self.credentials.certificate.read_bytes())
            cluster["certificate-authority-data"] = trusted.decode()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token or self.credentials.tokens[user]}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
            "current-context": "sandbox",
        }
        path = self.folder / f"{self.unique(user)}.kubeconfig"
        return write_private(path, yaml.safe_dump(config).encode())

    def install_crds(self, definitions: Iterable[Json]) -> None:
        """Applies CustomResourceDefinitions, and waits until their kinds are served."""
        specs = [self.api.apply(each)["spec"] for each in definitions]
        for spec in specs:
            version = next(each["name"] for each in spec["versions"] if each["served"])
            kind = f"{spec['group']}/{version}/{spec['names']['kind']}"
            wait_until(partial(self._serves, kind), f"{kind} was not served")

    def _serves(self, kind: str) -> bool:
        try:
            self.api.items(kind)
        except RequestFailed:
            return False
        return True


def connect(kubeconfig: Path) -> SyncClient:
    """A client from what `write_kubeconfig` wrote. Any other cluster's file is refused."""
    try:
        config = yaml.safe_load(kubeconfig.read_bytes())
        [cluster], [user] = config["clusters"], config["users"]
        url = cluster["cluster"]["server"]
        if cluster["name"] == "sandbox" and url.startswith("https://127.0.0.1:"):
            trusted = base64.b64decode(cluster["cluster"]["certificate-authority-data"]).decode()
            return SyncClient(
                url, user["user"]["token"], ssl.create_default_context(cadata=trusted)
            )
    except OSError as error:
        raise SandboxError(f"{kubeconfig}: {error.strerror}. Is the sandbox running?") from error
    except (yaml.YAMLError, LookupError, TypeError, ValueError):
        pass
    raise SandboxError(f"{kubeconfig} is not the kubeconfig of a sandbox")

"""Where the API server is and how to prove who we are: in-cluster, or from a kubeconfig.

Credential plug-ins (`exec`, `auth-provider`) run through kubernetes-asyncio. Importing it loads
every generated model, which costs seconds and tens of megabytes, so tokens and certificates that
are simply written in a file are read without it.
"""

import asyncio
import base64
import os
import ssl
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from extender.objects.kind import Json

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PLUGIN_TIMEOUT = 60.0
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class ConfigError(Exception):
    """The connection settings are missing or wrong. The message names the file and field."""


@dataclass(frozen=True, slots=True)
class Credentials:
    authorization: str = ""  # the header's value
    certificate: bytes = b""  # a client certificate and its key, in PEM


@dataclass(frozen=True, slots=True)
class Config:
    server: str
    namespace: str
    # Reads them afresh, or raises ConfigError. Its argument says that the last were refused.
    credentials: Callable[[bool], Awaitable[Credentials]]
    authority: bytes = b""
    verify: bool = True
    server_name: str | None = None
    proxy: str | None = None
    source: str = ""

    def tls(self, credentials: Credentials) -> ssl.SSLContext:
        """A context that trusts the cluster's authority and presents the client certificate."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if not self.verify:
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
            elif self.authority:
                context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as Go's clients do
                context.load_verify_locations(cadata=self.authority.decode("ascii", "ignore"))
            elif self.server.startswith("https:"):
                context.load_default_certs()
        except (OSError, ValueError) as error:
            raise ConfigError(f"{self.source}: certificate-authority: {error}") from error
        if credentials.certificate:
            try:
                with tempfile.NamedTemporaryFile() as file:  # ssl loads keys from files only
                    file.write(credentials.certificate)
                    file.flush()
                    context.load_cert_chain(file.name, password=lambda: b"")
            except OSError as error:
                raise ConfigError(
                    f"{self.source}: client-certificate and client-key: {error}"
                ) from error
        return context


def load(kubeconfig: str | None, context: str | None) -> Config:
    """The named file or context; else the pod's service account; else the usual kubeconfig."""
    if kubeconfig:
        return _from_files([Path(kubeconfig).expanduser()], context)
    in_pod = os.environ.get("KUBERNETES_SERVICE_HOST") and (SERVICE_ACCOUNT / "token").exists()
    if in_pod and not context:
        return _in_cluster()
    usual = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(part).expanduser() for part in usual.split(os.pathsep) if part]
    found = [path for path in paths if path.exists()]
    if not found:
        raise ConfigError(
            f"no cluster to talk to: this is not a pod with a service account, and {usual} "
            "does not exist; pass --kubeconfig FILE"
        )
    return _from_files(found, context)


def _in_cluster() -> Config:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    source = "the service account"
    namespace = SERVICE_ACCOUNT / "namespace"
    return Config(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        namespace=(namespace.read_text().strip() if namespace.exists() else "") or "default",
        credentials=partial(_written, {"tokenFile": SERVICE_ACCOUNT / "token"}, source),
        authority=_read(SERVICE_ACCOUNT / "ca.crt", source),
        source=source,
    )


def _from_files(paths: list[Path], context: str | None) -> Config:
    source = "kubeconfig " + os.pathsep.join(map(str, paths))
    documents = [(path, _parse(path)) for path in paths]
    name = context or next(
        (doc["current-context"] for _, doc in documents if doc.get("current-context")), None
    )
    if not name:
        raise ConfigError(f"{source}: current-context is not set; pass --context NAME")
    chosen = _entry(documents, "context", name, source)
    cluster = _entry(documents, "cluster", chosen.get("cluster"), source)
    user = _entry(documents, "user", chosen["user"], source) if chosen.get("user") else {}
    if any(user.get(field) for field in ("as", "as-uid", "as-groups", "as-user-extra")):
        # Ignoring it would act with other rights than the file asks for.
        raise ConfigError(f"{source}: user {chosen['user']!r}: impersonation (as) is not supported")
    server = _server(cluster, source)
    pluggable = user.get("exec") or user.get("auth-provider")
    return Config(
        server=server,
        namespace=str(chosen.get("namespace") or "default"),
        credentials=_Plugin(user, source) if pluggable else partial(_written, user, source),
        authority=_file_or_data(cluster, "certificate-authority", source),
        verify=cluster.get("insecure-skip-tls-verify") is not True,
        server_name=cluster.get("tls-server-name") or None,
        proxy=cluster.get("proxy-url") or None,
        source=source,
    )


def _server(cluster: Json, source: str) -> str:
    server = str(cluster.get("server") or "").rstrip("/")
    try:
        parts = urlsplit(server)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return server
    except ValueError:
        pass
    raise ConfigError(f"{source}: cluster.server must be an http or https URL, not {server!r}")


def _parse(path: Path) -> Json:
    try:
        document = yaml.safe_load(_read(path, "kubeconfig")) or {}
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise ConfigError(f"kubeconfig {path}: not valid YAML{where}") from None
    if not isinstance(document, dict):
        raise ConfigError(f"kubeconfig {path}: expected a mapping with clusters and contexts")
    return document


def _entry(documents: list[tuple[Path, Json]], what: str, name: object, source: str) -> Json:
    """The first entry of that name, with its file names resolved against its own file."""
    for path, document in documents:
        entries = document.get(f"{what}s") or []
        if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
            raise ConfigError(f"kubeconfig {path}: {what}s must be a list of mappings")
        for entry in entries:
            if entry.get("name") == name:
                fields = entry.get(what) or {}
                if not isinstance(fields, dict):
                    raise ConfigError(f"kubeconfig {path}: {what} {name!r} must be a mapping")
                folder = path.absolute().parent
                files = {f: str(folder / str(fields[f])) for f in _FILE_FIELDS if fields.get(f)}
                plugin = fields.get("exec")
                if isinstance(plugin, dict) and os.sep in str(plugin.get("command")):
                    plugin["command"] = str(folder / plugin["command"])
                return fields | files
    raise ConfigError(f"{source}: there is no {what} named {name!r}")


def _read(path: Path, source: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{source}: cannot read {path}: {error.strerror}") from error


def _file_or_data(fields: Json, field: str, source: str) -> bytes:
    if data := fields.get(f"{field}-data"):
        try:
            return base64.b64decode(data)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"{source}: {field}-data is not base64") from error
    return _read(Path(fields[field]), f"{source}: {field}") if fields.get(field) else b""


async def _written(user: Json, source: str, refused: bool) -> Credentials:
    """Credentials that stand in the kubeconfig or in the files that it names."""
    token = str(user.get("token") or "").strip()
    if path := user.get("tokenFile"):
        token = _read(Path(path), f"{source}: tokenFile").decode(errors="replace").strip()
        if not token:
            raise ConfigError(f"{source}: tokenFile {path} is empty")
    if not (token.isascii() and token.isprintable()):
        raise ConfigError(f"{source}: the token is not one line of ASCII")
    authorization = f"Bearer {token}" if token else ""
    if not token and user.get("username"):
        pair = f"{user['username']}:{user.get('password', '')}"
        authorization = "Basic " + base64.b64encode(pair.encode()).decode()
    pem = [_file_or_data(user, field, source) for field in ("client-certificate", "client-key")]
    return Credentials(authorization, b"\n".join(pem).strip())


class _Plugin:
    """Credentials from a program or an identity provider, kept until they expire or are refused."""

    def __init__(self, user: Json, source: str) -> None:
        self._user = user
        self._source = source
        self._load: Callable[[object], Awaitable[None]] | None = None

    async def __call__(self, refused: bool) -> Credentials:
        from kubernetes_asyncio.client import Configuration
        from kubernetes_asyncio.config.kube_config import KubeConfigLoader

        if refused or self._load is None:
            only = {
                "current-context": "it",
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
                "clusters": [{"name": "it", "cluster": {"server": "https://unused"}}],
                "users": [{"name": "it", "user": self._user}],
            }
            self._load = KubeConfigLoader(only).load_and_set
        found = Configuration()
        try:
            async with asyncio.timeout(PLUGIN_TIMEOUT):
                await self._load(found)
            pem = [Path(file).read_bytes() for file in (found.cert_file, found.key_file) if file]
        except Exception as error:  # a plug-in may fail in any way
            reason = str(error) or type(error).__name__
            raise ConfigError(f"{self._source}: the credential plug-in failed: {reason}") from error
        return Credentials(found.api_key.get("BearerToken", ""), b"\n".join(pem))

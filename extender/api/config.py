"""Where the API server is and how to prove who we are, as kubernetes-asyncio loads them.

The library is imported on first use: it loads every generated model, which a command that touches
no cluster should not wait for. Where it reads a kubeconfig otherwise than kubectl, kubectl wins.
"""

from __future__ import annotations

import asyncio
import base64
import os
import re
import ssl
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import yaml
from pydantic import BaseModel, Field, HttpUrl, ValidationError

from extender.api.proxy import proxy_for

if TYPE_CHECKING:
    from kubernetes_asyncio.client import Configuration
    from kubernetes_asyncio.client.rest import RESTClientObject

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PLUGIN_TIMEOUT = 60.0


class ConfigError(Exception):
    """The connection settings are missing or wrong. The message names the file and field."""


@dataclass(frozen=True, slots=True)
class Credentials:
    authorization: str  # the header's value
    certificate: bytes  # a client certificate and its key, in PEM
    configuration: Configuration = field(compare=False)


@dataclass(frozen=True, slots=True)
class Config:
    source: str
    server: str
    namespace: str
    load: Callable[[Configuration, bool], Awaitable[None]]
    impersonation: tuple[tuple[str, str], ...] = ()  # headers

    async def credentials(self, refused: bool) -> Credentials:
        """Reads them afresh. A plug-in's are kept until they expire or are `refused`."""
        from kubernetes_asyncio.client import Configuration

        found = Configuration()
        found.connection_pool_maxsize, found.trust_env = 0, False
        found.disable_strict_ssl_verification = True  # which many clusters' authorities fail
        with _named(self.source):
            await self.load(found, refused)
            found.proxy = proxy_for(self.server, found.proxy)
            pem = [Path(file).read_bytes() for file in (found.cert_file, found.key_file) if file]
        authorization = found.api_key.get("BearerToken", "").strip()
        if not (authorization.isascii() and authorization.isprintable()):
            raise ConfigError(f"{self.source}: the token is not one line of ASCII")
        return Credentials(authorization, b"\n".join(pem), found)

    def pool(self, credentials: Credentials) -> RESTClientObject:
        """Connections that trust the cluster's authority and present the client certificate."""
        from kubernetes_asyncio.client.rest import RESTClientObject

        if authority := credentials.configuration.ssl_ca_cert:
            with _named(f"{self.source}: certificate-authority"):
                ssl.create_default_context(cafile=authority)
        with _named(f"{self.source}: client-certificate and client-key"):
            pool = RESTClientObject(credentials.configuration)
        connector: Any = pool.pool_manager.connector
        connector._ssl.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go
        return pool


def load(kubeconfig: str | None, context: str | None) -> Config:
    """The named file or context; else the pod's service account; else the usual kubeconfig."""
    in_pod = os.environ.get("KUBERNETES_SERVICE_HOST") and (SERVICE_ACCOUNT / "token").exists()
    if in_pod and not (kubeconfig or context):
        with _named("the service account"):
            return _in_cluster()
    usual = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(part).expanduser() for part in (kubeconfig or usual).split(os.pathsep) if part]
    if not (kubeconfig or (paths := [path for path in paths if path.exists()])):
        raise ConfigError(
            f"no cluster to talk to: this is not a pod with a service account, and {usual} "
            "does not exist; pass --kubeconfig FILE"
        )
    with _named(f"cannot read {kubeconfig or usual}"):
        files = [str(path) for path in paths if path.stat().st_size]
    with _named(source := "kubeconfig " + os.pathsep.join(map(str, paths))):
        return _from_files(source, files, context)


def _in_cluster() -> Config:
    from kubernetes_asyncio.client import Configuration
    from kubernetes_asyncio.config.incluster_config import InClusterConfigLoader

    token, authority, namespace = (SERVICE_ACCOUNT / n for n in ("token", "ca.crt", "namespace"))
    loader = InClusterConfigLoader(str(token), str(authority), try_refresh_token=False)
    loader.load_and_set(Configuration())

    async def load(into: Configuration, refused: bool) -> None:
        loader.load_and_set(into)

    own = namespace.read_text().strip() if namespace.exists() else ""
    return Config("the service account", loader.host, own or "default", load)


class _Impersonation(BaseModel):
    """The fields of a kubeconfig's user that the library passes over."""

    user: str | None = Field(None, alias="as")
    uid: str | None = Field(None, alias="as-uid")
    groups: list[str] | None = Field(None, alias="as-groups")
    extra: dict[str, list[str]] | None = Field(None, alias="as-user-extra")

    def headers(self) -> tuple[tuple[str, str], ...]:
        pairs = [("User", self.user), ("Uid", self.uid), *(("Group", g) for g in self.groups or ())]
        for key, values in (self.extra or {}).items():
            pairs += [(f"Extra-{quote(key, safe='')}", value) for value in values]
        given = tuple((f"Impersonate-{name}", value) for name, value in pairs if value)
        if given and not (self.user and all(value.isprintable() for _, value in given)):
            raise ValueError("impersonation needs `as`, and values of one line each")
        return given


class _Address(BaseModel):
    server: HttpUrl


def _from_files(source: str, paths: list[str], context: str | None) -> Config:
    from kubernetes_asyncio.config.kube_config import KubeConfigLoader, KubeConfigMerger

    merged = KubeConfigMerger(os.pathsep.join(paths)) if paths else None
    files = merged.config_files.values() if merged else ()
    name = context or next(filter(None, (each.get("current-context") for each in files)), None)
    if not (merged and name):
        raise ValueError("current-context is not set; pass --context NAME")
    config: Any = merged.config
    chosen = config["contexts"].get_with_name(name)["context"].value
    cluster = _entry(config, "cluster", chosen.get("cluster"))
    user = _entry(config, "user", chosen["user"]) if chosen.get("user") else {}
    _Address.model_validate(cluster)
    if user.get("tokenFile"):
        user.pop("token", None)
    loader = None

    async def load(into: Configuration, refused: bool) -> None:
        nonlocal loader
        if refused or loader is None:
            loader = KubeConfigLoader(config, name)
        plugin = user.get("exec") or user.get("auth-provider")
        with _named("the credential plug-in failed" if plugin else "user"):
            await asyncio.wait_for(loader.load_and_set(into), PLUGIN_TIMEOUT)
        if user.get("tokenFile") and not into.api_key:
            raise ValueError(f"tokenFile {user['tokenFile']} is empty")

    server, headers = cluster["server"].rstrip("/"), _Impersonation.model_validate(user).headers()
    return Config(source, server, str(chosen.get("namespace") or "default"), load, headers)


def _entry(config: Any, what: str, name: object) -> dict[str, Any]:
    """A cluster's or user's fields, with paths made relative to the file that it stands in."""
    node = config[f"{what}s"].get_with_name(name)
    fields: dict[str, Any] = node.value.get(what) or {}
    node.value[what], folder = fields, Path(node.path).absolute().parent
    for key in ("certificate-authority", "client-certificate", "client-key", "tokenFile"):
        if data := fields.get(f"{key}-data"):
            with _named(f"{key}-data is not base64"):
                base64.b64decode(data)
        elif fields.get(key):
            fields[key] = str(folder / fields[key])
            with _named(f"{key}: cannot read it"):
                Path(fields[key]).read_bytes()
    if os.sep in (plugin := fields.get("exec") or {}).get("command", ""):
        plugin["command"] = str(folder / plugin["command"])
    return fields


@contextmanager
def _named(where: str) -> Iterator[None]:
    """Any failure becomes a ConfigError, without the lines and entries that it may quote."""
    try:
        yield
    except yaml.YAMLError as error:
        line = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise ConfigError(f"{where}: not valid YAML{line}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"{where}: {first['loc'][0]}: {first['msg']}") from None
    except (TypeError, AttributeError, KeyError):
        problem = "expected a mapping with lists of named clusters, contexts and users"
        raise ConfigError(f"{where}: {problem}") from None
    except Exception as error:
        problem = re.sub(r"/\{.*\}", "", str(error), flags=re.DOTALL) or type(error).__name__
        raise ConfigError(f"{where}: {problem}") from None

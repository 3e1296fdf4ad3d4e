"""A small synchronous client for the API server, in plain JSON."""

from __future__ import annotations

import copy
import ssl
import urllib.parse
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson
import urllib3

from extender.objects.kind import Json
from extender.objects.names import OWN_API
from extender.sandbox.errors import RequestFailed

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
ALL_NAMESPACES = ""

# Kinds that need no prefix. Any other is written with its API version: "apps/v1/Deployment".
_API_VERSIONS = {
    "CompositePodGroup": f"{OWN_API}/v1alpha1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "Job": "batch/v1",
    "Lease": "coordination.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
    "PodGroup": f"{OWN_API}/v1alpha1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "Team": f"{OWN_API}/v1alpha1",
    "UsageRecord": f"{OWN_API}/v1alpha1",
}


def kind_of(item: Json) -> str:
    return f"{item['apiVersion']}/{item['kind']}"


class SyncClient:
    """Safe to share between threads. A refusal raises `RequestFailed`."""

    def __init__(self, url: str, token: str, tls: ssl.SSLContext | None) -> None:
        self.url = url
        self.tls = tls
        self.namespace = "default"
        self.headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
        self._pool = urllib3.PoolManager(maxsize=16, ssl_context=tls, retries=False)
        self._resources: dict[str, tuple[str, str, bool]] = {}

    def within(self, namespace: str) -> SyncClient:
        """The same client with another default namespace, or with `ALL_NAMESPACES`."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def close(self) -> None:
        self._pool.clear()

    def request(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json"
    ) -> Json:
        payload = None if body is None else orjson.dumps(body)
        reply: Json = orjson.loads(
            self.open(method, path, {"Content-Type": content_type}, body=payload, timeout=120).data
        )
        return reply

    def open(
        self, method: str, path: str, headers: dict[str, str], **options: Any
    ) -> urllib3.BaseHTTPResponse:
        """`options` are urllib3's, as are the errors of the network."""
        headers = self.headers | headers
        response = self._pool.request(method, self.url + path, headers=headers, **options)
        if (status := response.status) >= 400:
            try:
                message = response.json()["message"]
            except (ValueError, KeyError):
                message = response.data.decode(errors="replace")
            raise RequestFailed(status, f"{method} {path}: {status} {message}")
        return response

    def path(self, kind: str, name: str = "", subresource: str = "", **query: str) -> str:
        prefix, plural, namespaced = self._resource(kind)
        scope = f"namespaces/{self.namespace}" if namespaced and self.namespace else ""
        parts = (prefix, scope, plural, urllib.parse.quote(name, safe=""), subresource)
        return f"{'/'.join(filter(None, parts))}?{urllib.parse.urlencode(query)}".rstrip("?")

    def get(self, kind: str, name: str) -> Json:
        return self.request("GET", self.path(kind, name))

    def items(self, kind: str, **query: str) -> list[Json]:
        """A list call; `query` takes `labelSelector` and `fieldSelector`."""
        items: list[Json] = self.request("GET", self.path(kind, **query))["items"]
        return items

    def create(self, item: Json) -> Json:
        """Also writes the object's `status`, which a create drops for every kind but Node."""
        client = self._for(item)
        path = client.path(kind_of(item), fieldValidation="Strict")
        created = self.request("POST", path, item)
        if item.get("status") and item["kind"] != "Node":
            name = created["metadata"]["name"]
            return client.patch(kind_of(item), name, {"status": item["status"]}, "status")
        return created

    def create_all(self, items: Iterable[Json], threads: int = 8) -> list[Json]:
        """Creates many objects at once, in no particular order."""
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self.create, items))

    def apply(self, item: Json) -> Json:
        """Creates the object, or merges it into the one that exists."""
        try:
            return self.create(item)
        except RequestFailed as error:
            if error.status != 409:
                raise
        return self._for(item).patch(kind_of(item), item["metadata"]["name"], item)

    def patch(
        self, kind: str, name: str, body: Any, subresource: str = "", content_type: str = MERGE
    ) -> Json:
        return self.request("PATCH", self.path(kind, name, subresource), body, content_type)

    def delete(self, kind: str, name: str = "", grace: int | None = 0, uid: str = "") -> None:
        """Deletes one object, or with no name all of a kind. It may be gone already.

        `grace=None` uses a pod's own grace period, so the pod stays until a kubelet ends it.
        """
        options: Json = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
        if uid:
            options["preconditions"] = {"uid": uid}
        try:
            self.request("DELETE", self.path(kind, name), options)
        except RequestFailed as error:
            if error.status != 404:
                raise

    def _for(self, item: Json) -> SyncClient:
        return self.within(item["metadata"].get("namespace") or self.namespace)

    def _resource(self, kind: str) -> tuple[str, str, bool]:
        version, _, kind = kind.rpartition("/")
        version = version or _API_VERSIONS.get(kind, "v1")
        key = f"{version}/{kind}"
        if key not in self._resources:
            prefix = "/api/v1" if version == "v1" else f"/apis/{version}"
            for each in self.request("GET", prefix)["resources"]:
                if "/" not in each["name"]:
                    found = (prefix, each["name"], each["namespaced"])
                    self._resources[f"{version}/{each['kind']}"] = found
        if key not in self._resources:
            raise RequestFailed(404, f"{version} has no kind {kind}")
        return self._resources[key]

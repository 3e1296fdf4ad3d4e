"""A proxy that presents the native group API, which Kubernetes 1.34 lacks.

The real API server stores, versions and watches the groups, as schemaless custom resources of
another API group in their 1.37 shape. A pod's `spec.schedulingGroup` is stored in an annotation.
There is no validation, defaulting or admission of groups.

    with NativeProxy(plane, "v1beta1", "v1alpha3") as proxy:
        proxy.create(namespace, gang("train", 2))  # the sandbox's builders, made native
        proxy.serve("v1alpha2")
"""

import copy
import re

import orjson

from extender.objects.names import GROUP_LABEL, NATIVE_API, OWN_API
from extender.sandbox.client import MERGE, STRATEGIC
from tests.e2e.harness.cluster import flatten
from tests.e2e.harness.stack import WIPED
from tests.e2e.proxies.base import Proxy, json_response, status_object

STORE = "native.test.gangsat.io"
LINK = f"{STORE}/pod-group"
KINDS = {"podgroups": "PodGroup", "compositepodgroups": "CompositePodGroup"}
PLURALS = {
    "v1beta1": ["podgroups"],
    "v1alpha3": ["podgroups", "compositepodgroups"],
    "v1alpha2": ["podgroups"],
}
_APPLY = "application/apply-patch+yaml"  # sent as JSON
_VERBS = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"]
_GROUP_PATH = re.compile(rf"/apis/{NATIVE_API}/(v1(?:alpha|beta)\d)(/.*)?")
_POD_PATH = re.compile(r"/api/v1(/namespaces/[^/]+)?/pods(/.*)?")

WIPED.extend(f"{STORE}/v1/{kind}" for kind in KINDS.values())


class NativeProxy(Proxy):
    """Serves the given versions; with none, it is a server whose group API is off."""

    def __init__(self, plane, *versions, upstream=None):
        super().__init__(plane, upstream or plane.server)
        self.versions = versions
        plane.install_crds(_definition(plural, kind) for plural, kind in KINDS.items())

    def serve(self, *versions):
        """Changes versions as a restart would: watches of those that go are cut."""
        self.versions = versions

        def withdrawn(call):
            found = _GROUP_PATH.fullmatch(call.path)
            return found and found[1] not in versions

        self.run(self.end_watches(withdrawn))

    def create(self, namespace, *items):
        """Stores the builders' groups and pods as native ones, whichever versions are served."""
        api = self.plane.api.within(namespace)
        return [api.create(_stored(copy.deepcopy(item))) for item in flatten(items)]

    def group(self, namespace, name, kind="PodGroup"):
        """A group as it is stored, with the status that was written through the proxy."""
        return self.plane.api.within(namespace).get(f"{STORE}/v1/{kind}", name)

    async def handle(self, call, request):
        if call.path == "/apis":
            return await self.relay(call, request, self._add_to_discovery)
        if found := _GROUP_PATH.fullmatch(call.path):
            return await self._group_call(call, request, found[1], found[2] or "")
        if _POD_PATH.fullmatch(call.path):
            body = call.body
            if call.method in ("POST", "PUT") and b'"schedulingGroup"' in body:
                body = orjson.dumps(_hide_link(call.json()))
            return await self.relay(call, request, _show_link, body=body)
        return await self.relay(call, request)

    async def _group_call(self, call, request, version, rest):
        plural = re.sub(r"^/(namespaces/[^/]+/)?", "", rest).partition("/")[0]
        if version not in self.versions or (plural and plural not in PLURALS[version]):
            return json_response(status_object(404, "the server could not find the resource"), 404)
        if not plural:
            resources = [
                {"name": each, "kind": KINDS[each], "namespaced": True, "verbs": _VERBS}
                for each in PLURALS[version]
            ]
            return json_response({"kind": "APIResourceList", "resources": resources})
        changes = {"path": f"/apis/{STORE}/v1{rest}"}
        if call.method in ("POST", "PUT") or call.headers.get("Content-Type") == _APPLY:
            changes["body"] = orjson.dumps(_from_version(call.json(), version))
        elif call.method == "PATCH" and call.headers.get("Content-Type") == STRATEGIC:
            changes["headers"] = call.headers | {"Content-Type": MERGE}
            changes["body"] = await self._merge_conditions(call, request, changes["path"])
        return await self.relay(call, request, lambda item: _to_version(item, version), **changes)

    async def _merge_conditions(self, call, request, path):
        """Built-in kinds merge conditions by type, which custom resources cannot do."""
        patch = call.json()
        if new := patch.get("status", {}).get("conditions"):
            stored = await self.relay(call, request, method="GET", path=path, body=b"")
            status = orjson.loads(stored.body).get("status") if stored.status == 200 else None
            merged = {each["type"]: each for each in (status or {}).get("conditions", [])}
            for each in new:
                merged[each["type"]] = merged.get(each["type"], {}) | each
            patch["status"]["conditions"] = list(merged.values())
        return orjson.dumps(patch)

    def _add_to_discovery(self, item):
        if item.get("metadata", {}).get("name") == NATIVE_API:
            item["versions"] += [
                {
                    "version": version,
                    "freshness": "Current",
                    "resources": [
                        {"resource": plural, "scope": "Namespaced", "verbs": _VERBS}
                        for plural in PLURALS[version]
                    ],
                }
                for version in self.versions
            ]


def _definition(plural, kind):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{STORE}"},
        "spec": {
            "group": STORE,
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": [version],
        },
    }


def _stored(item):
    if item["apiVersion"].startswith(OWN_API):
        item["apiVersion"] = f"{STORE}/v1"
    elif group := item["metadata"].get("labels", {}).pop(GROUP_LABEL, None):
        item["metadata"].setdefault("annotations", {})[LINK] = group
    return item


def _hide_link(pod):
    group = pod["spec"].pop("schedulingGroup")["podGroupName"]
    pod["metadata"].setdefault("annotations", {})[LINK] = group
    return pod


def _show_link(pod):
    if group := pod.get("metadata", {}).get("annotations", {}).pop(LINK, None):
        pod["spec"]["schedulingGroup"] = {"podGroupName": group}


def _to_version(group, version):
    group["apiVersion"] = f"{NATIVE_API}/{version}"
    if version == "v1alpha2" and (spec := group.get("spec")):
        spec["disruptionMode"] = "PodGroup" if "all" in spec.get("disruptionMode", {}) else "Pod"
        for newer in ("parentCompositePodGroupName", "preemptionPolicy", "workloadRef"):
            spec.pop(newer, None)


def _from_version(group, version):
    group["apiVersion"] = f"{STORE}/v1"
    if version == "v1alpha2" and (mode := group.get("spec", {}).get("disruptionMode")):
        group["spec"]["disruptionMode"] = {"all" if mode == "PodGroup" else "single": {}}
    return group

"""A proxy that lets a suspended Job's resources change by the rules of Kubernetes 1.36.

The real API server still stores the Job and checks its version. The new resources are kept in an
annotation, and shown in the template to every client of the proxy, the Job controller included.
"""

import re

import orjson

from tests.e2e.proxies.base import Proxy, json_response, status_object

RESIZED = "test.gangsat.io/resized"
_JOB_PATH = re.compile(r"/apis/batch/v1(/namespaces/[^/]+)?/jobs(/.*)?")


class ResizingProxy(Proxy):
    async def handle(self, call, request):
        if not _JOB_PATH.fullmatch(call.path):
            return await self.relay(call, request)
        changes = {"headers": call.headers | {"Accept": "application/json"}}
        if call.method == "PATCH" and b'"template"' in call.body:
            patch = call.json()
            # A real server needs no right of the caller's to look at what it stores.
            stored = await self.relay(
                call, request, method="GET", body=b"", headers=self.api.headers
            )
            template = patch["spec"].pop("template")
            if not _may_resize(orjson.loads(stored.body), template):
                return json_response(status_object(422, "spec.template: field is immutable"), 422)
            note = orjson.dumps(template["spec"]["containers"]).decode()
            patch.setdefault("metadata", {}).setdefault("annotations", {})[RESIZED] = note
            changes["body"] = orjson.dumps(patch)
        return await self.relay(call, request, _show_resized, **changes)


def _may_resize(job, template):
    status = job.get("status", {})
    true = {each["type"] for each in status.get("conditions", []) if each["status"] == "True"}
    names = {each["name"] for each in job["spec"]["template"]["spec"]["containers"]}
    return (
        job["spec"].get("suspend")
        and not status.get("active")
        and ("startTime" not in status or "Suspended" in true)
        and set(template) == {"spec"}
        and set(template["spec"]) == {"containers"}
        and all(
            each["name"] in names
            and set(each) == {"name", "resources"}
            and set(each["resources"]) <= {"requests", "limits"}
            for each in template["spec"]["containers"]
        )
    )


def _show_resized(job):
    if note := job.get("metadata", {}).get("annotations", {}).get(RESIZED):
        containers = {each["name"]: each for each in job["spec"]["template"]["spec"]["containers"]}
        for change in orjson.loads(note):
            resources = containers[change["name"]].setdefault("resources", {})
            for key, amounts in change["resources"].items():
                resources[key] = resources.get(key, {}) | amounts

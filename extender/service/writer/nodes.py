"""Writes that close nodes, or ask for more."""

from extender.api.paths import path_of
from extender.objects.kind import Json, Kind
from extender.objects.names import (
    CORDONED_ANNOTATION,
    MAINTENANCE_ANNOTATION,
)
from extender.scheduling.writes import (
    Cordon,
    Provision,
    Result,
)
from extender.service.writer.sending import MERGE, Writes, collection, path_to, result_of
from extender.translate.kinds import POD_TEMPLATE, PROVISIONING
from extender.translate.provisioning import request_json, template_json


class NodeWrites(Writes):
    async def cordon(self, write: Cordon) -> Result:
        reply = await self._client.request("GET", path := path_of("v1", "nodes", "", write.node))
        meta = reply.body.get("metadata", {})
        if not reply.ok or MAINTENANCE_ANNOTATION not in meta.get("annotations", {}):
            return result_of(reply)
        ended = dict.fromkeys((MAINTENANCE_ANNOTATION, CORDONED_ANNOTATION))
        notes = ended if write.over else {CORDONED_ANNOTATION: "true"}
        patch = {
            "metadata": {"resourceVersion": meta["resourceVersion"], "annotations": notes},
            "spec": {} if write.over else {"unschedulable": True},
        }
        return await self._send("PATCH", path, patch, content_type=MERGE)

    async def provision(self, write: Provision) -> Result:
        made, counts = list[tuple[Kind, Json]](), list[tuple[str, int]]()
        for index, (like, pods, requests, labels) in enumerate(write.wanted):
            if not (reply := await self._client.request("GET", path_to(like))).ok:
                return result_of(reply)
            name = f"{write.name}-{index}"
            template = template_json(name, write.name, write.owner, reply.body, requests, labels)
            made.append((POD_TEMPLATE, template))
            counts.append((name, pods))
        made.append((PROVISIONING, request_json(write.name, write.owner, write.of_class, counts)))
        for kind, manifest in made:
            result = await self._send("POST", collection(kind, write.owner.namespace), manifest)
            if not result.ok and result.status != 409:
                return result
        return Result()

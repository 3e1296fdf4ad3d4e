"""Writes to pods: records, marks, evictions and binds."""

import asyncio
from collections.abc import Callable
from functools import cached_property

from extender.api.client import NO_REPLY
from extender.objects.group import Ref
from extender.objects.kind import Json
from extender.objects.names import (
    JOB_FINALIZER,
    KEEP_NODE,
    LOAN_CONDITION,
    PLAN_ANNOTATION,
)
from extender.scheduling.writes import (
    Annotate,
    Bind,
    Delete,
    Lend,
    Mark,
    Result,
)
from extender.service.writer.sending import (
    STRATEGIC,
    Writes,
    path_to,
    result_of,
    timestamp,
)

# A patch costs the API server three times what a bind does. A flood of them would hold up binds,
# and on a small server even the lease.
_ANNOTATIONS_AT_ONCE = 16


class PodWrites(Writes):
    @cached_property
    def _annotations(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(_ANNOTATIONS_AT_ONCE)

    async def annotate(self, write: Annotate) -> Result:
        # The status subresource takes annotations too, so one request does it all.
        patch: Json = {"metadata": {"uid": write.pod.uid, "annotations": write.annotations}}
        if write.nominate is not None:
            patch["status"] = {"nominatedNodeName": write.nominate or None}
        async with self._annotations:
            return await self._patch_status(write.pod, patch, self._leading)

    async def mark(self, write: Mark) -> Result:
        if write.rehearse and not (result := await self._delete(write.pod, dryRun=["All"])).ok:
            return result
        condition: Json = {"type": "DisruptionTarget", "$patch": "delete"}
        if write.message is not None:
            condition = {
                "type": "DisruptionTarget",
                "status": "True",
                "reason": "PreemptionByScheduler",
                "message": write.message,
                "lastTransitionTime": timestamp(),
            }
        patch = {"metadata": {"uid": write.pod.uid}, "status": {"conditions": [condition]}}
        guard = self._leading if write.message is None else self._may_evict
        return await self._patch_status(write.pod, patch, guard)

    async def lend(self, write: Lend) -> Result:
        condition = {
            "type": LOAN_CONDITION,
            "status": "True",
            "reason": "EndsInTime",
            "message": write.loan.encode(),
            "lastTransitionTime": timestamp(),
        }
        patch = {"metadata": {"uid": write.pod.uid}, "status": {"conditions": [condition]}}
        return await self._patch_status(write.pod, patch, self._leading)

    async def evict(self, write: Delete) -> Result:
        if write.within_budget and write.untrack:  # the finalizer cannot be put back
            result = await self._evict_within_budget(write.pod, dryRun=["All"])
            if not result.ok:
                return result
        if write.untrack and not (result := await self._untrack(write.pod)).ok:
            return result
        if write.within_budget:
            return await self._evict_within_budget(write.pod)
        if write.force:
            return await self._delete(write.pod, gracePeriodSeconds=0)
        return await self._delete(write.pod)

    async def bind(self, write: Bind) -> Result:
        pod = write.pod
        binding: Json = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid},
            "target": {"kind": "Node", "name": write.node},
        }
        notes = {key: KEEP_NODE[key] for key in write.keep_node}
        if write.record:
            notes[PLAN_ANNOTATION] = write.record
        binding["metadata"]["annotations"] = notes
        reply = await self._request("POST", path_to(pod, "binding"), binding)
        if reply.status in (NO_REPLY, 409) or reply.status >= 500:  # it may be bound all the same
            now = await self._client.request("GET", path_to(pod))
            if now.ok and now.body["metadata"]["uid"] == pod.uid:
                return (
                    Result() if now.body["spec"].get("nodeName") == write.node else result_of(reply)
                )
        return result_of(reply)

    async def _patch_status(self, pod: Ref, patch: Json, guard: Callable[[], bool]) -> Result:
        path = path_to(pod, "status")
        return await self._send("PATCH", path, patch, content_type=STRATEGIC, guard=guard)

    async def _evict_within_budget(self, pod: Ref, **options: object) -> Result:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name},
            "deleteOptions": {"preconditions": {"uid": pod.uid}, **options},
        }
        return await self._send("POST", path_to(pod, "eviction"), eviction, guard=self._may_evict)

    async def _untrack(self, pod: Ref) -> Result:
        """The patch names the version that was read, so a pod that ends meanwhile is a conflict."""
        reply = await self._client.request("GET", path_to(pod))
        if not reply.ok:
            return result_of(reply)
        meta, phase = reply.body["metadata"], reply.body["status"].get("phase")
        ended = phase == "Succeeded" or (phase == "Failed" and "deletionTimestamp" not in meta)
        if meta["uid"] != pod.uid or ended:
            return Result(410, "the pod has ended")
        if JOB_FINALIZER not in meta.get("finalizers", ()):
            return Result()
        patch = {
            "resourceVersion": meta["resourceVersion"],
            "$deleteFromPrimitiveList/finalizers": [JOB_FINALIZER],
        }
        return await self._patch_status(pod, {"metadata": patch}, self._may_evict)

    async def _delete(self, pod: Ref, **options: object) -> Result:
        options["preconditions"] = {"uid": pod.uid}
        return await self._send("DELETE", path_to(pod), options, guard=self._may_evict)

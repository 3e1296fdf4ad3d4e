"""The scheduler's writes as API requests."""

import asyncio
import hashlib
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from extender.api.client import NO_REPLY, NOT_SENT, Client, Reply
from extender.api.paths import path_of
from extender.objects.group import Ref
from extender.objects.kind import Json, Kind
from extender.objects.names import (
    CORDONED_ANNOTATION,
    FIELD_MANAGER,
    FITTED_ANNOTATION,
    HISTORY_LABEL,
    JOB_FINALIZER,
    KEEP_NODE,
    LOAN_CONDITION,
    MAINTENANCE_ANNOTATION,
    PLAN_ANNOTATION,
    REQUEUES_ANNOTATION,
    SUSPENDED_LABEL,
    YIELDED_ANNOTATION,
)
from extender.objects.suspendable import SUSPENDABLE
from extender.scheduling.writes import (
    Annotate,
    Apply,
    Bind,
    Cordon,
    Delete,
    Enqueue,
    Event,
    Fetch,
    Lend,
    Mark,
    Provision,
    Purge,
    Result,
    Resume,
    SetCondition,
    SetTeamStatus,
    Suspend,
    Unlabel,
    Write,
)
from extender.translate.kinds import POD_TEMPLATE, PROVISIONING
from extender.translate.provisioning import request_json, template_json
from extender.translate.team import status_json

_MERGE = "application/merge-patch+json"
_STRATEGIC = "application/strategic-merge-patch+json"
_APPLY = "application/apply-patch+yaml"
# A patch costs the API server three times what a bind does. A flood of them would hold up binds,
# and on a small server even the lease.
_ANNOTATIONS_AT_ONCE = 16
_EVENTS_AT_ONCE = 4  # so that events never hold up a bind


class ApiWriter:
    """Every request names the object's UID, and is sent only while `leading` says so.

    Evictions also need `fresh`: nobody is evicted on the word of a watch that is out of touch.
    """

    def __init__(
        self, client: Client, leading: Callable[[], bool], fresh: Callable[[], bool]
    ) -> None:
        self._client = client
        self._request = partial(client.request, guard=leading, parse=False)
        self._leading = leading
        self._may_evict = lambda: leading() and fresh()
        self._annotations = asyncio.Semaphore(_ANNOTATIONS_AT_ONCE)
        self._events = asyncio.Semaphore(_EVENTS_AT_ONCE)

    async def __call__(self, write: Write) -> Result:
        match write:
            case Annotate():
                return await self._annotate(write)
            case Mark():
                return await self._mark(write)
            case Lend():
                return await self._lend(write)
            case Delete():
                return await self._evict(write)
            case Bind():
                return await self._bind(write)
            case Event():
                return await self._event(write)
            case SetCondition():
                return await self._set_condition(write)
            case Enqueue():
                return await self._enqueue(write.group)
            case SetTeamStatus():
                return await self._apply_status(write.team, status_json(write.status))
            case Resume():
                return await self._resume(write)
            case Suspend():
                return await self._suspend(write)
            case Unlabel():
                return await self._unlabel(write)
            case Cordon():
                return await self._cordon(write)
            case Provision():
                return await self._provision(write)
            case Apply():
                meta = write.manifest["metadata"]
                path = _collection(write.kind, meta.get("namespace", ""), meta["name"])
                params = {"fieldManager": FIELD_MANAGER, "force": "true"}
                manifest = write.manifest
                return await self._send("PATCH", path, manifest, content_type=_APPLY, params=params)
            case Fetch():
                params = {"labelSelector": write.selector}
                reply = await self._request(
                    "GET", _collection(write.kind), params=params, parse=True
                )
                return _result(reply)._replace(items=reply.body.get("items") or ())
            case Purge():
                path = _collection(write.kind, write.namespace)
                return await self._send(
                    "DELETE", path, {}, params={"labelSelector": write.selector}
                )

    async def _send(self, method: str, path: str, body: Json, **options: Any) -> Result:
        return _result(await self._request(method, path, body, **options))

    async def _annotate(self, write: Annotate) -> Result:
        # The status subresource takes annotations too, so one request does it all.
        patch: Json = {"metadata": {"uid": write.pod.uid, "annotations": write.annotations}}
        if write.nominate is not None:
            patch["status"] = {"nominatedNodeName": write.nominate or None}
        async with self._annotations:
            return await self._patch_status(write.pod, patch, self._leading)

    async def _mark(self, write: Mark) -> Result:
        if write.rehearse and not (result := await self._delete(write.pod, dryRun=["All"])).ok:
            return result
        condition: Json = {"type": "DisruptionTarget", "$patch": "delete"}
        if write.message is not None:
            condition = {
                "type": "DisruptionTarget",
                "status": "True",
                "reason": "PreemptionByScheduler",
                "message": write.message,
                "lastTransitionTime": _now(),
            }
        patch = {"metadata": {"uid": write.pod.uid}, "status": {"conditions": [condition]}}
        guard = self._leading if write.message is None else self._may_evict
        return await self._patch_status(write.pod, patch, guard)

    async def _lend(self, write: Lend) -> Result:
        condition = {
            "type": LOAN_CONDITION,
            "status": "True",
            "reason": "EndsInTime",
            "message": write.loan.encode(),
            "lastTransitionTime": _now(),
        }
        patch = {"metadata": {"uid": write.pod.uid}, "status": {"conditions": [condition]}}
        return await self._patch_status(write.pod, patch, self._leading)

    async def _patch_status(self, pod: Ref, patch: Json, guard: Callable[[], bool]) -> Result:
        path = _path(pod, "status")
        return await self._send("PATCH", path, patch, content_type=_STRATEGIC, guard=guard)

    async def _cordon(self, write: Cordon) -> Result:
        reply = await self._client.request("GET", path := path_of("v1", "nodes", "", write.node))
        meta = reply.body.get("metadata", {})
        if not reply.ok or MAINTENANCE_ANNOTATION not in meta.get("annotations", {}):
            return _result(reply)
        ended = dict.fromkeys((MAINTENANCE_ANNOTATION, CORDONED_ANNOTATION))
        notes = ended if write.over else {CORDONED_ANNOTATION: "true"}
        patch = {
            "metadata": {"resourceVersion": meta["resourceVersion"], "annotations": notes},
            "spec": {} if write.over else {"unschedulable": True},
        }
        return await self._send("PATCH", path, patch, content_type=_MERGE)

    async def _provision(self, write: Provision) -> Result:
        made, counts = list[tuple[Kind, Json]](), list[tuple[str, int]]()
        for index, (like, pods, requests, labels) in enumerate(write.wanted):
            if not (reply := await self._client.request("GET", _path(like))).ok:
                return _result(reply)
            name = f"{write.name}-{index}"
            template = template_json(name, write.name, write.owner, reply.body, requests, labels)
            made.append((POD_TEMPLATE, template))
            counts.append((name, pods))
        made.append((PROVISIONING, request_json(write.name, write.owner, write.of_class, counts)))
        for kind, manifest in made:
            result = await self._send("POST", _collection(kind, write.owner.namespace), manifest)
            if not result.ok and result.status != 409:
                return result
        return Result()

    async def _evict_within_budget(self, pod: Ref, **options: object) -> Result:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name},
            "deleteOptions": {"preconditions": {"uid": pod.uid}, **options},
        }
        return await self._send("POST", _path(pod, "eviction"), eviction, guard=self._may_evict)

    async def _evict(self, write: Delete) -> Result:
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

    async def _untrack(self, pod: Ref) -> Result:
        """The patch names the version that was read, so a pod that ends meanwhile is a conflict."""
        reply = await self._client.request("GET", _path(pod))
        if not reply.ok:
            return _result(reply)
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
        return await self._send("DELETE", _path(pod), options, guard=self._may_evict)

    async def _bind(self, write: Bind) -> Result:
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
        reply = await self._request("POST", _path(pod, "binding"), binding)
        if reply.status in (NO_REPLY, 409) or reply.status >= 500:  # it may be bound all the same
            now = await self._client.request("GET", _path(pod))
            if now.ok and now.body["metadata"]["uid"] == pod.uid:
                return (
                    Result() if now.body["spec"].get("nodeName") == write.node else _result(reply)
                )
        return _result(reply)

    async def _enqueue(self, group: Ref) -> Result:
        # Volcano's CRD has no status subresource.
        patch = {"metadata": {"uid": group.uid}, "status": {"phase": "Inqueue"}}
        return await self._send("PATCH", _path(group), patch, content_type=_MERGE)

    async def _resume(self, write: Resume) -> Result:
        job, sizing = write.job, write.sizing
        spec: Json = {"suspend": False, "parallelism": write.parallelism}
        if sizing.indexed:
            spec["completions"] = write.parallelism
        if write.size.changes:
            amounts = dict(write.size.resources)
            resources = {"requests": amounts, "limits": amounts}
            container = {"name": sizing.container, "resources": resources}
            spec["template"] = {"spec": {"containers": [container]}}
        metadata = {
            "uid": job.uid,
            "resourceVersion": sizing.version,
            "annotations": {FITTED_ANNOTATION: write.note},
        }
        patch = {"metadata": metadata, "spec": spec}
        return await self._send("PATCH", _path(job), patch, content_type=_STRATEGIC)

    async def _suspend(self, write: Suspend) -> Result:
        job, version = write.job, write.version
        path = _path(job)
        if job.kind == "Job" and not write.suspend:
            # Several patch releases of 1.32 to 1.34 refuse every status update of a Job that is
            # resumed with a start time, so that it neither gets a new deadline nor ever completes.
            cleared = {"metadata": {"resourceVersion": version}, "status": {"startTime": None}}
            reply = await self._request(
                "PATCH", f"{path}/status", cleared, content_type=_MERGE, parse=True
            )
            if reply.ok:
                version = reply.body["metadata"]["resourceVersion"]
            elif not _result(reply).refused:
                return _result(reply)
        spec: Json = {"suspend": write.suspend}
        for name in reversed(SUSPENDABLE[job.api_version, job.kind].under):
            spec = {name: spec}
        metadata = {
            "uid": job.uid,
            "resourceVersion": version,
            "labels": {SUSPENDED_LABEL: job.uid if write.suspend and not write.for_good else None},
            "annotations": {REQUEUES_ANNOTATION: str(write.requeues)}
            | ({YIELDED_ANNOTATION: write.yielded_at} if write.yielded_at else {}),
        }
        return await self._send(
            "PATCH",
            path,
            {"metadata": metadata, "spec": spec},
            content_type=_MERGE,
            # An older CRD that lacks the field must refuse it, and not drop it in silence.
            params={"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict"},
            guard=self._may_evict if write.suspend else self._leading,
        )

    async def _unlabel(self, write: Unlabel) -> Result:
        metadata = {"resourceVersion": write.version, "labels": {SUSPENDED_LABEL: None}}
        patch = {"metadata": metadata}
        result = await self._send("PATCH", _path(write.job), patch, content_type=_MERGE)
        return Result() if result.status == 409 else result  # the watch will show that change

    async def _event(self, write: Event) -> Result:
        about, now = write.about, _now()
        same = hashlib.blake2b(f"{about.uid} {write.reason}".encode(), digest_size=8).hexdigest()
        name = f"{about.name[:200].rstrip('.-')}.{same if write.once else secrets.token_hex(8)}"
        event = {
            "metadata": {"name": name, "labels": {HISTORY_LABEL: ""} if write.history else {}},
            "involvedObject": {
                "apiVersion": about.api_version,
                "kind": about.kind,
                "namespace": about.namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "type": "Warning" if write.warning else "Normal",
            "reason": write.reason,
            "message": write.message,
            "source": {"component": "gangsat"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        if write.history:  # whole seconds cannot order it, and `eventTime` requires the rest
            event |= {
                "eventTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
                "action": "Evicting",
                "reportingComponent": "gangsat",
                "reportingInstance": "gangsat",
            }
        path = path_of("v1", "events", about.namespace or "default", "")
        async with self._events:
            result = await self._send("POST", path, event)
        return Result() if write.once and result.status == 409 else result

    async def _set_condition(self, write: SetCondition) -> Result:
        group, (status, reason, message) = write.group, write.condition
        older = group.api_version.endswith("/v1alpha2")
        condition = {
            "type": "PodGroupScheduled" if older else f"{group.kind}InitiallyScheduled",
            "status": str(status),
            "reason": reason,
            "message": message,
            "lastTransitionTime": _now(),
        }
        return await self._apply_status(group, {"conditions": [condition]})

    async def _apply_status(self, of: Ref, status: Json) -> Result:
        metadata = {"name": of.name, "namespace": of.namespace, "uid": of.uid}
        body = {
            "apiVersion": of.api_version,
            "kind": of.kind,
            "metadata": metadata,
            "status": status,
        }
        path = _path(of, "status")
        params = {"fieldManager": FIELD_MANAGER, "force": "true"}
        # Applying leaves other writers' conditions alone.
        return await self._send("PATCH", path, body, content_type=_APPLY, params=params)


def _path(of: Ref, subresource: str = "") -> str:
    return path_of(of.api_version, f"{of.kind.lower()}s", of.namespace, of.name, subresource)


def _collection(kind: Kind, namespace: str = "", name: str = "") -> str:
    return path_of(f"{kind.group}/{kind.versions[0]}".lstrip("/"), kind.plural, namespace, name)


def _result(reply: Reply) -> Result:
    if reply.ok:
        return Result()
    if reply.status == NOT_SENT:
        return Result(503, "this replica is not leading, or its watches are out of touch")
    # A 404 that names no object comes from a server or proxy that lacks the API.
    missing = reply.status == 404 and bool((reply.body.get("details") or {}).get("name"))
    replaced = reply.status in (409, 422) and any(
        words in reply.message for words in ("UID in", "metadata.uid", "uid mismatch")
    )
    return Result(410 if missing or replaced else reply.status, reply.message)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

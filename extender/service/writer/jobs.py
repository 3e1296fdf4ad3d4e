"""Writes to jobs: to suspend them, and to resume them."""

from extender.objects.kind import Json
from extender.objects.names import (
    FIELD_MANAGER,
    FITTED_ANNOTATION,
    REQUEUES_ANNOTATION,
    SUSPENDED_LABEL,
    YIELDED_ANNOTATION,
)
from extender.objects.suspendable import SUSPENDABLE
from extender.scheduling.writes import (
    Result,
    Resume,
    Suspend,
    Unlabel,
)
from extender.service.writer.sending import MERGE, STRATEGIC, Writes, path_to, result_of


class JobWrites(Writes):
    async def resume(self, write: Resume) -> Result:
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
        return await self._send("PATCH", path_to(job), patch, content_type=STRATEGIC)

    async def suspend(self, write: Suspend) -> Result:
        job, version = write.job, write.version
        path = path_to(job)
        if job.kind == "Job" and not write.suspend:
            # Several patch releases of 1.32 to 1.34 refuse every status update of a Job that is
            # resumed with a start time, so that it neither gets a new deadline nor ever completes.
            cleared = {"metadata": {"resourceVersion": version}, "status": {"startTime": None}}
            reply = await self._request(
                "PATCH", f"{path}/status", cleared, content_type=MERGE, parse=True
            )
            if reply.ok:
                version = reply.body["metadata"]["resourceVersion"]
            elif not result_of(reply).refused:
                return result_of(reply)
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
            content_type=MERGE,
            # An older CRD that lacks the field must refuse it, and not drop it in silence.
            params={"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict"},
            guard=self._may_evict if write.suspend else self._leading,
        )

    async def unlabel(self, write: Unlabel) -> Result:
        metadata = {"resourceVersion": write.version, "labels": {SUSPENDED_LABEL: None}}
        patch = {"metadata": metadata}
        result = await self._send("PATCH", path_to(write.job), patch, content_type=MERGE)
        return Result() if result.status == 409 else result  # the watch will show that change

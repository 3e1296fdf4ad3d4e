"""Resuming every job that gangsat has suspended, for when no leader may ever do so."""

import asyncio
from dataclasses import replace

from extender.api.client import ApiError, Client, Reply
from extender.api.listing import list_all
from extender.objects.group import Ref
from extender.objects.names import SUSPENDED_LABEL
from extender.scheduling.writes import Suspend, Unlabel
from extender.service.writer import ApiWriter
from extender.translate.job_state import read_job_state
from extender.translate.kinds import SUSPENDED_KINDS

_ROUNDS = 8  # a job's controller may be writing to it too


async def resume_all(client: Client) -> list[Ref]:
    """Returns the jobs that it has resumed. Raises `ApiError` if some are left."""
    kinds = [replace(kind, selector=SUSPENDED_LABEL) for kind in SUSPENDED_KINDS]
    write, resumed = ApiWriter(client, lambda: True, lambda: True), list[Ref]()
    for _ in range(_ROUNDS):
        jobs = [read_job_state(raw) for raw in await list_all(client, kinds)]
        await asyncio.gather(*(write(Unlabel(j.ref, j.version)) for j in jobs if j.label_outdated))
        ours = [job for job in jobs if job.suspended_by_us]
        results = await asyncio.gather(
            *(write(Suspend(job.ref, job.version, False, job.requeues)) for job in ours)
        )
        outcomes = list(zip(ours, results, strict=True))
        resumed += [job.ref for job, result in outcomes if result.ok]
        left = [(job.ref, result) for job, result in outcomes if not (result.ok or result.gone)]
        if not left:
            return resumed
    job, result = left[0]
    what = f"resume {job.kind} {job.namespace}/{job.name}"
    raise ApiError(what, Reply(result.status, {"message": result.message}))

"""`cluster_job_log` of Microsoft's Philly trace: a JSON list of jobs, each with its attempts."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, TypeAdapter, ValidationError

from extender.files.histories.reader import HistoryReader, HistorySource, Rows, Skip, shape_of
from extender.objects.submission import Submission
from extender.translate.errors import BadInput

_Time = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or UTC))]
_Logged = Annotated[_Time | None, BeforeValidator(lambda v: None if v in ("None", "") else v)]


class _Machine(BaseModel):
    gpus: list[str]


class _Attempt(BaseModel):
    start_time: _Logged = None
    end_time: _Logged = None
    detail: list[_Machine] = []


class _Job(BaseModel):
    submitted_time: _Time
    attempts: list[_Attempt]
    vc: str = ""
    user: str = ""


def _read(source: HistorySource) -> Rows:
    try:
        jobs = TypeAdapter(list[_Job]).validate_json(source.text)
    except ValidationError as error:
        first = error.errors()[0]
        number, *path = first["loc"] or (None,)
        where = f"job {number + 1}" if isinstance(number, int) else ""
        raise BadInput(".".join(map(str, path)), first["msg"], where) from None
    source.remarks.append("a job's attempts are joined into one run")
    yield from map(_job, jobs)


def _job(job: _Job) -> Submission | Skip:
    starts = [each.start_time for each in job.attempts if each.start_time]
    if not starts:
        return Skip.NEVER_STARTED
    duration = sum(
        max(0, (each.end_time - each.start_time).total_seconds())
        for each in job.attempts
        if each.start_time and each.end_time
    )
    servers = next((each.detail for each in job.attempts if each.detail), [])
    if not (gpus := sum(len(server.gpus) for server in servers)):
        return Skip.NO_GPU
    if not duration:
        return Skip.NO_RUN_TIME
    shape = shape_of(gpus, len(servers))
    return Submission(
        job.submitted_time.timestamp(),
        duration,
        shape.pods,
        shape.pod_gpus,
        namespace=job.vc,
        user=job.user,
        unsplit=shape.unsplit,
        waited=(min(starts) - job.submitted_time).total_seconds(),
    )


PHILLY = HistoryReader("the Philly trace", _read)

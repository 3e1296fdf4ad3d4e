"""Alibaba's three GPU traces: PAI of 2020, the pods of 2023, and the spot jobs."""

from collections.abc import Iterator
from dataclasses import replace

from extender.files.histories.reader import (
    MAX_GPUS,
    MAX_PODS,
    HistoryReader,
    HistorySource,
    Rows,
    Skip,
    shape_of,
    text_of,
)
from extender.files.histories.table import Layout, Table, TableRow
from extender.objects.submission import Submission
from extender.translate.errors import BadInput

_PAI_TASKS = Layout(
    "instnum starttime endtime plangpu",
    "jobname gputype",
    bare=(
        "job_name", "task_name", "inst_num", "status", "start_time", "end_time",
        "plan_cpu", "plan_mem", "plan_gpu", "gpu_type",
    ),
)  # fmt: skip
_PAI_JOBS = Layout(
    "starttime",
    "jobname user",
    bare=("job_name", "inst_id", "user", "status", "start_time", "end_time"),
)
PAI_TASKS_FILE, _PAI_JOBS_FILE = "pai_task_table.csv", "pai_job_table.csv"
_PODS = Layout("numgpu gpumilli creationtime scheduledtime deletiontime", "gpuspec qos")
_QOS = {"be": 0, "burstable": 1, "ls": 2, "guaranteed": 2}
_SPOT = Layout("gpurequest workernum submittime duration", "organization gpumodel jobtype")


def _read_pai(source: HistorySource) -> Rows:
    """The tasks of one job become one gang, from the first start to the last end."""
    table, jobs = source.table(_PAI_TASKS), dict[str, Submission]()
    table.require("job_name", "inst_num", "start_time", "end_time", "plan_gpu")
    for row in table.rows():
        if isinstance(task := _pai_task(source, row), Skip):
            yield task
        elif (job := jobs.setdefault(row.text("jobname"), task)) is not task:
            jobs[row.text("jobname")] = _joined(job, task)
            yield Skip.STEP
    try:
        for name, submitted, user in _pai_submissions(source):
            if started := jobs.pop(name, None):
                waited = started.submitted - submitted
                yield replace(started, submitted=submitted, user=user, waited=waited)
    except BadInput as error:
        raise error.at(_PAI_JOBS_FILE) from None
    if jobs:
        source.counted[f"no {_PAI_JOBS_FILE} gives its submission, so its start is used"] = len(
            jobs
        )
    yield from jobs.values()


def _pai_task(source: HistorySource, row: TableRow) -> Submission | Skip:
    if not (share := row.number("plangpu", 0)):
        return Skip.NO_GPU
    if not row.has("starttime"):
        return Skip.NEVER_STARTED
    started = row.moment("starttime")
    if not row.has("endtime") or (duration := row.moment("endtime") - started) <= 0:
        return Skip.NO_RUN_TIME
    pods, gpus = row.whole("instnum", 1, MAX_PODS), source.whole_gpus(row, "plangpu", share / 100)
    return Submission(
        started, duration, pods, gpus, line=row.line, node_types=_types(row, "gputype")
    )


def _joined(one: Submission, other: Submission) -> Submission:
    start = min(one.submitted, other.submitted)
    end = max(one.submitted + one.duration, other.submitted + other.duration)
    pods, gpus, unsplit = shape_of(one.gpus + other.gpus, one.pods + other.pods)
    return replace(
        one, submitted=start, duration=end - start, pods=pods, pod_gpus=gpus, unsplit=unsplit
    )


def _pai_submissions(source: HistorySource) -> Iterator[tuple[str, float, str]]:
    if (path := source.path.with_name(_PAI_JOBS_FILE)).exists():
        table = Table(text_of(path.read_bytes), _PAI_JOBS)
        table.require("job_name", "start_time")
        for row in table.rows():
            if row.has("starttime"):
                yield row.text("jobname"), row.moment("starttime"), row.name("user")


def _read_pods(source: HistorySource) -> Rows:
    table = source.table(_PODS)
    table.require("num_gpu", "creation_time", "scheduled_time", "deletion_time")
    yield from (_pod(source, row) for row in table.rows())


def _pod(source: HistorySource, row: TableRow) -> Submission | Skip:
    if not (gpus := row.whole("numgpu", 0, MAX_GPUS)):
        return Skip.NO_GPU
    if not row.has("scheduledtime"):
        return Skip.NEVER_STARTED
    submitted, started = row.moment("creationtime"), row.moment("scheduledtime")
    if not row.has("deletiontime") or (duration := row.moment("deletiontime") - started) <= 0:
        return Skip.NO_RUN_TIME
    if gpus == 1:
        gpus = source.whole_gpus(row, "gpumilli", row.number("gpumilli", 0) / 1000 or 1)
    return Submission(
        submitted,
        duration,
        1,
        gpus,
        _QOS.get(row.text("qos").lower(), 0),
        line=row.line,
        node_types=_types(row, "gpuspec"),
        only_orders=True,
        waited=started - submitted,
    )


def _read_spot(source: HistorySource) -> Rows:
    table = source.table(_SPOT)
    table.require("submit_time", "duration", "gpu_request", "worker_num")
    yield from (_spot_job(source, row) for row in table.rows())


def _spot_job(source: HistorySource, row: TableRow) -> Submission | Skip:
    if not (share := row.number("gpurequest")):
        return Skip.NO_GPU
    if not (duration := row.seconds("duration", 0)):
        return Skip.NO_RUN_TIME
    return Submission(
        row.moment("submittime"),
        duration,
        row.whole("workernum", 1, MAX_PODS),
        source.whole_gpus(row, "gpurequest", share),
        int(row.text("jobtype").lower() == "hp"),  # spot jobs are there to be evicted
        row.name("organization").removesuffix(".0"),
        line=row.line,
        node_types=_types(row, "gpumodel"),
    )


def _types(row: TableRow, key: str) -> tuple[str, ...]:
    return tuple(sorted(set(row.text(key).split("|")))) if row.has(key) else ()


PAI = HistoryReader(
    "Alibaba's PAI trace", _read_pai, _PAI_TASKS, lambda columns: "plangpu" in columns
)
PODS = HistoryReader(
    "Alibaba's trace of 2023", _read_pods, _PODS, lambda columns: "gpumilli" in columns
)
SPOT = HistoryReader(
    "Alibaba's spot trace", _read_spot, _SPOT, lambda columns: "gpurequest" in columns
)

"""SenseTime's Helios traces, and Shanghai AI Lab's Acme traces, which have no virtual clusters."""

from extender.files.histories.reader import (
    MAX_GPUS,
    HistoryReader,
    HistorySource,
    Rows,
    Skip,
    shape_of,
)
from extender.files.histories.table import Layout, TableRow
from extender.objects.submission import Submission

_LAYOUT = Layout("submittime starttime endtime gpunum nodenum", "user vc")


def _read(source: HistorySource) -> Rows:
    table = source.table(_LAYOUT)
    table.require("submit_time", "start_time", "end_time", "gpu_num")
    yield from map(_job, table.rows())


def _job(row: TableRow) -> Submission | Skip:
    if not (gpus := row.whole("gpunum", 0, MAX_GPUS)):
        return Skip.NO_GPU
    if not row.has("starttime"):
        return Skip.NEVER_STARTED
    submitted, started = row.date("submittime"), row.date("starttime")
    # Not `duration`, which in Acme's Kalos includes the wait.
    if not row.has("endtime") or (duration := row.date("endtime") - started) <= 0:
        return Skip.NO_RUN_TIME
    shape = shape_of(gpus, row.whole("nodenum", 0, MAX_GPUS, 0))
    return Submission(
        submitted,
        duration,
        shape.pods,
        shape.pod_gpus,
        namespace=row.name("vc"),
        line=row.line,
        user=row.name("user"),
        unsplit=shape.unsplit,
        waited=started - submitted,
    )


HELIOS = HistoryReader(
    "a Helios trace", _read, _LAYOUT, lambda columns: {"gpunum", "vc"} <= columns
)
ACME = HistoryReader(
    "an Acme trace", _read, _LAYOUT, lambda columns: {"gpunum", "endtime"} <= columns
)

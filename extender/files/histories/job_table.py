"""gangsat's own CSV file of jobs. `docs/simulate.md` lists its columns."""

import math
import re

from extender.files.histories.reader import (
    MAX_GPUS,
    MAX_PODS,
    HistoryReader,
    HistorySource,
    JobShape,
    Rows,
    Skip,
    shape_of,
)
from extender.files.histories.table import SHEET_DAYS, Layout, Table, TableRow
from extender.objects.submission import Submission
from extender.translate.errors import BadInput

_LAYOUT = Layout(
    "submitted started duration pods nodes gpus totalgpus priority estimate checkpointinterval",
    "namespace account user nodetype name movable",
    {
        "submitted": "submit submittime submittedat submissiontime arrival",
        "started": "start starttime startedat",
        "duration": "elapsed",
        "pods": "workers replicas",
        "gpus": "gpu gpusperpod",
        "totalgpus": "numgpu numgpus",
        "estimate": "maxruntime runtimeestimate timelimit",
        "checkpointinterval": "checkpoint",
        "nodetype": "gputype",
        "name": "id job jobid jobname",
    },
)
NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def _read(source: HistorySource) -> Rows:
    table = source.table(_LAYOUT)
    advice = "for another system's history, see --format"
    table.require("submitted", "duration", "gpus or total_gpus", advice=advice)
    if {"gpus", "totalgpus"} <= table.columns.keys():
        raise BadInput("", "has both gpus and total_gpus; keep one")
    if table.unread:
        source.remarks.append(f"columns not read: {', '.join(table.unread[:10])}")
    in_days = True
    for row in table.rows():
        yield (job := _job(table, row))
        in_days &= isinstance(job, Skip) or SHEET_DAYS[0] <= job.submitted < SHEET_DAYS[1]
    if in_days and table.dated is False and not table.columns["submitted"].unit:
        problem = "may be a spreadsheet's day numbers; name it submitted (days) or submitted (s)"
        raise BadInput(table.columns["submitted"].title, problem)


def _job(table: Table, row: TableRow) -> Submission | Skip:
    if "started" in table.columns and not (row.has("started") or row.seconds("duration", 0)):
        return Skip.NEVER_STARTED
    if (shape := _shape(table, row)) is None:
        return Skip.NO_GPU
    namespace = row.text("namespace").lower()
    if namespace and not NAMESPACE.fullmatch(namespace):
        raise row.wrong("namespace", "is not the name of a namespace")
    submitted = row.moment("submitted")
    return Submission(
        submitted,
        row.seconds("duration"),
        shape.pods,
        shape.pod_gpus,
        row.whole("priority", -(2**31), 2**31 - 1, 0),
        namespace or row.name("account"),
        row.seconds("estimate", 0) or math.inf,
        row.seconds("checkpointinterval", 0) or math.inf,
        row.line,
        row.name("user"),
        (row.text("nodetype"),) if row.has("nodetype") else (),
        unsplit=shape.unsplit,
        movable=_is_movable(row),
        waited=row.moment("started") - submitted if row.has("started") else None,
    )


def _is_movable(row: TableRow) -> bool:
    word = row.text("movable").lower() if row.has("movable") else "no"
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise row.wrong("movable", "is not true or false")
    return word in ("true", "yes", "1")


def _shape(table: Table, row: TableRow) -> JobShape | None:
    key = "gpus" if "gpus" in table.columns else "totalgpus"
    if not (gpus := row.whole(key, 0, MAX_GPUS)):
        return None
    pods = row.whole("pods", 1, MAX_PODS, 0)
    if key == "gpus" and "pods" in table.columns:
        return JobShape(pods or 1, gpus, False)
    if pods and gpus % pods:
        raise row.wrong(key, f"cannot be split into {pods:,} equal pods")
    return shape_of(gpus, pods or row.whole("nodes", 0, MAX_PODS, 0))


JOB_TABLE = HistoryReader("a table of jobs", _read, _LAYOUT)

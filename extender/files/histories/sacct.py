"""What Slurm's `sacct` prints, with a separator or in columns of fixed width."""

import math
import re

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

FIELDS = (
    "JobID,User,Account,Partition,Priority,Submit,Start,End,Elapsed,Timelimit,NNodes,AllocTRES,"
    "State,Eligible"
)
_ADVICE = f"run sacct -a -X -P -o {FIELDS}"
_RESOURCES = ("alloctres", "allocgres", "reqtres", "reqgres")  # the first that has GPUs counts
_LAYOUT = Layout(
    "submit eligible start end elapsed elapsedraw timelimit timelimitraw priority gpus",
    "jobid jobidraw jobname cluster user account partition state nnodes allocnodes "
    + " ".join(_RESOURCES),
    {"gpus": "gpu ngpus"},
    FIELDS.split(","),
    ("jobname", "alloctres"),
)
# gres/gpu=2 and gres/gpu:a100=2; in old releases gpu:2, gpu:a100:2, or the plugin's number for gpu.
_GPUS = re.compile(
    r"(?:^|[,;\s])(?:gres[/:])?(?:gpu|7696487)(?::([^=,;:]+))?[=:](\d+)(?=$|[,;\s(])", re.IGNORECASE
)
_NODES = re.compile(r"\bnode=(\d+)(?=$|[,;\s])", re.IGNORECASE)
_NO_LIMIT = ("partition_limit", "partition+", "invalid", "infinite")


def _shown_by(columns: set[str]) -> bool:
    slurms = {"nnodes", "partition", "elapsedraw", "state"}
    return not columns.isdisjoint(_RESOURCES) or (
        {"jobid", "submit"} <= columns and not columns.isdisjoint(slurms)
    )


def _read(source: HistorySource) -> Rows:
    table = source.table(_LAYOUT)
    table.require("Submit", "AllocTRES or AllocGRES or ReqTRES or ReqGRES or GPUs", advice=_ADVICE)
    if table.columns.keys().isdisjoint(("elapsed", "elapsedraw")):
        table.require("Start", "End", advice=_ADVICE)
    # Exports of several periods each list a job that spans them. The last knows most.
    jobs: dict[object, Submission | Skip] = {}
    seen = set()
    for row in table.rows():
        name = row.text("jobid") or row.text("jobidraw")
        if _is_step(row, name, "user" in table.columns and (name in seen or not name)):
            yield Skip.STEP
            continue
        seen.add(name)
        cut = not name or name.endswith("+")
        key = row.line if cut else (row.text("cluster"), name, row.text("submit"))
        if key in jobs:
            yield Skip.REPEATED
        jobs[key] = _job(source, row, "start" in table.columns)
    yield from jobs.values()


def _is_step(row: TableRow, name: str, by_user: bool) -> bool:
    """A step has no user. A spreadsheet turns step 12.0 into 12, and a data frame 12 into 12.0."""
    if row.text("user"):
        return "." in name and not name.endswith(".0")
    return "." in name or (by_user and not row.text("partition"))


def _job(source: HistorySource, row: TableRow, has_starts: bool) -> Submission | Skip:
    state = row.text("state").upper()
    if (has_starts and not row.has("start")) or state == "PENDING":
        return Skip.NEVER_STARTED
    duration = _duration(row)
    if not duration and state.startswith("CANCELLED") and not row.has("alloctres"):
        return Skip.NEVER_STARTED
    nodes = _nodes(row)
    gpus, types = _gpus(row, nodes)
    if not gpus:
        return Skip.NO_GPU
    if duration <= 0:
        return Skip.NO_RUN_TIME
    if state in ("RUNNING", "SUSPENDED"):
        source.counted["the job was still running, so its run time until then is used"] += 1
    if any(row.text(key).endswith("+") for key in ("account", "user", "partition")):
        source.counted["sacct has cut a name short, so that several may be one"] += 1
    # A job that was held, or that depended on another, joined the queue later.
    submitted = max(row.date("submit"), row.date("eligible") if row.has("eligible") else 0)
    shape = shape_of(gpus, nodes)
    return Submission(
        submitted,
        duration,
        shape.pods,
        shape.pod_gpus,
        row.whole("priority", 0, 2**32, 0),
        row.name("account"),
        max(_limit(row), duration),  # Slurm gives a job some time to stop
        line=row.line,
        user=row.name("user"),
        node_types=types,
        partition=row.name("partition"),
        only_orders=True,
        unsplit=shape.unsplit,
        waited=row.date("start") - submitted if has_starts else None,
    )


def _duration(row: TableRow) -> float:
    for key in ("elapsedraw", "elapsed"):
        if row.has(key):
            return row.seconds(key)
    return row.date("end") - row.date("start") if row.has("start") and row.has("end") else 0


def _limit(row: TableRow) -> float:
    for key, unit in (("timelimitraw", 60), ("timelimit", 1)):
        if row.has(key) and row.text(key).lower() not in _NO_LIMIT and row.text(key)[-1] != "+":
            return unit * row.seconds(key, most=math.inf) or math.inf
    return math.inf


def _nodes(row: TableRow) -> int:
    """0 if it is not known. A count of 1,024 or more may be rounded, as in 1.50K."""
    if found := _NODES.search(row.text("alloctres")):
        return int(found[1][:9])
    key = "nnodes" if row.has("nnodes") else "allocnodes"
    return 0 if row.text(key).upper().endswith("K") else row.whole(key, 0, MAX_GPUS, 0)


def _gpus(row: TableRow, nodes: int) -> tuple[int, tuple[str, ...]]:
    """The job's total, and their types. Typed counts mean the same GPUs as a plain one."""
    for key in _RESOURCES:
        if row.text(key).endswith("+"):
            raise row.wrong(key, f"is cut short; {_ADVICE}")
        if found := _GPUS.findall(row.text(key)):
            typed = {kind: int(count[:9]) for kind, count in found}
            gpus = typed.pop("", 0) or sum(typed.values())
            if key == "reqgres":  # the only one that is of each node
                gpus *= nodes or 1
            if gpus > MAX_GPUS:
                raise row.wrong(key, f"has more than {MAX_GPUS:,} GPUs")
            return gpus, tuple(typed)
    return row.whole("gpus", 0, MAX_GPUS, 0), ()


SACCT = HistoryReader("sacct's output", _read, _LAYOUT, _shown_by)

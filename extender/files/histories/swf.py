"""The Standard Workload Format of the Parallel Workloads Archive. -1 stands for no value."""

import math
import re

from extender.files.histories.reader import MAX_GPUS, HistoryReader, HistorySource, Rows, Skip
from extender.files.histories.table import Layout, Table, TableRow
from extender.objects.submission import Submission

_FIELDS = (
    "job submit wait run processors cpu memory askedprocessors askedtime askedmemory status "
    "user group program queue partition after thinktime"
)
_LAYOUT = Layout(_FIELDS, "", bare=_FIELDS.split())
_PARTS = (2, 3, 4)  # the status of one run of a job that also has a line for all of them
_COMMENT = re.compile(r'(?m)^[ \t"]*;.*')
FIRST_JOB = re.compile(r'(?m)^[ \t"]*\d+(?:[ \t,;|"]+-?[\d.]+){17}')


def _read(source: HistorySource) -> Rows:
    text = _COMMENT.sub("", source.text.replace("\r\n", "\n").replace("\r", "\n"))
    start = found.start() if (found := FIRST_JOB.search(text)) else 0
    text = "\n" * text.count("\n", 0, start) + re.sub(r"[^\S\n]+", " ", text[start:])
    source.remarks.append("a processor stands for a GPU, and a group for an account")
    yield from map(_job, Table(text, _LAYOUT).rows())


def _job(row: TableRow) -> Submission | Skip:
    if row.number("status", -1) in _PARTS:
        return Skip.STEP
    if row.number("run", -1) <= 0:
        return Skip.NO_RUN_TIME
    gpus = row.whole("processors", -1, MAX_GPUS, -1)
    gpus = gpus if gpus > 0 else row.whole("askedprocessors", -1, MAX_GPUS, -1)
    if gpus <= 0:
        return Skip.NO_GPU
    duration, limit, wait = row.seconds("run"), row.number("askedtime", -1), row.number("wait", -1)
    return Submission(
        row.seconds("submit", most=2**40),
        duration,
        1,
        gpus,
        namespace=_named(row, "group"),
        estimate=max(limit, duration) if limit > 0 else math.inf,
        line=row.line,
        user=_named(row, "user"),
        partition=_named(row, "partition"),
        unsplit=True,
        waited=wait if wait >= 0 else None,
    )


def _named(row: TableRow, key: str) -> str:
    number = row.number(key, -1)
    return f"{key}-{number:.0f}" if number >= 0 else ""


SWF = HistoryReader("the Standard Workload Format", _read)

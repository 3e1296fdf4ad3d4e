"""The CSV file of jobs that `gangsat simulate` replays. `docs/simulate.md` lists its columns."""

import csv
import io
import math
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from extender.files.cells import UNITS, Spelling, is_date
from extender.files.documents import decode
from extender.objects.submission import Submission
from extender.translate.errors import BadInput, closest, plain, show

MAX_JOBS = 1_000_000
MAX_PODS = 10_000  # of one job
MAX_SECONDS = 10 * 365 * 86400  # of a duration, and from the first job to the last
_TITLE_ROWS = 50
_SHEET_DAYS = 36526, 55153  # how spreadsheets number the dates from 2000 to 2050

# Each column, and its other names.
_COLUMNS = {
    "submitted": "submit submittime submittedat submissiontime arrival",
    "duration": "elapsed",
    "pods": "workers replicas",
    "gpus": "gpu gpusperpod",
    "total_gpus": "numgpu numgpus",
    "namespace": "",
    "priority": "",
    "estimate": "maxruntime runtimeestimate timelimit",
    "checkpoint_interval": "checkpoint",
    "name": "id job jobid jobname",
}
_NAMES = {name: key for key, more in _COLUMNS.items() for name in (plain(key), *more.split())}
_TIMES = ("submitted", "duration", "estimate", "checkpoint_interval")
_NOTHING = ("", "-", "n/a", "na", "#n/a", "null", "none", "nan", "unlimited")
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class _Column(NamedTuple):
    position: int
    title: str
    unit: int  # seconds, of a plain number; 0 if its title names none


def read_jobs(path: str, node_gpus: int, note: Callable[[str], None]) -> list[Submission]:
    """In the file's order. `-` is standard input.

    A job with no number of pods is split into equal pods of at most `node_gpus`.
    """
    label = "standard input" if path == "-" else path
    try:
        text = decode(sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes())
        return _jobs(text, node_gpus, lambda line: note(f"{label}: {line}"))
    except OSError as error:
        raise BadInput("", f"cannot be read: {error.strerror or error}", label) from None
    except BadInput as error:
        raise error.at(label) from None


def _jobs(text: str, node_gpus: int, note: Callable[[str], None]) -> list[Submission]:
    delimiter, top, header = _find_header(text)
    columns = _columns(header, note)
    rows = [
        (line, cells)
        for line, cells in islice(_rows(text, delimiter), _TITLE_ROWS + MAX_JOBS + 1)
        if line > top and cells != header
    ]
    if not 0 < len(rows) <= MAX_JOBS:
        raise BadInput("", f"has more than {MAX_JOBS:,} jobs" if rows else "has no jobs")
    numeric = [c.position for key, c in columns.items() if key not in ("namespace", "name")]
    spelling = Spelling({row[n] for _, row in rows for n in numeric if n < len(row)}, delimiter)
    jobs: list[Submission] = []
    dated = _Row(rows[0][1], columns, spelling).is_dated()
    for line, cells in rows:
        try:
            if any(cells[len(header) :]):
                raise BadInput("", f"has {len(cells)} cells, but the header has {len(header)}")
            jobs.append(_Row(cells, columns, spelling).job(line, node_gpus, dated))
        except BadInput as error:
            raise error.at(f"line {line}") from None
    first = min(jobs, key=lambda job: job.submitted)
    last = max(jobs, key=lambda job: job.submitted)
    if last.submitted - first.submitted > MAX_SECONDS:
        problem = f"is over ten years after that of line {first.line}"
        raise BadInput(columns["submitted"].title, problem, f"line {last.line}")
    in_days = _SHEET_DAYS[0] <= first.submitted <= last.submitted < _SHEET_DAYS[1]
    if in_days and not (dated or columns["submitted"].unit):
        problem = "may be a spreadsheet's day numbers; name it submitted (days) or submitted (s)"
        raise BadInput(columns["submitted"].title, problem)
    # Numbers stay as they are, unless they count from the epoch too.
    origin = first.submitted if dated or last.submitted > MAX_SECONDS else 0
    return [replace(job, submitted=job.submitted - origin) for job in jobs]


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are neither empty nor a comment, each with its line."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [unicodedata.normalize("NFKC", c).strip(" \t\n\u200b\ufeff") for c in row]
            if any(cells) and not (cells[0].startswith("#") and not any(cells[2:])):
                yield reader.line_num, cells
    except csv.Error as error:
        raise BadInput("", str(error), f"line {reader.line_num}") from None


def _find_header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the row that names the most columns."""
    found = [
        (delimiter, line, cells)
        for delimiter in ",;\t|"
        for line, cells in islice(_rows(text, delimiter), _TITLE_ROWS)
    ]
    if not found:
        raise BadInput("", "is empty")
    return max(found, key=lambda each: sum(bool(_named(cell)[0]) for cell in each[2]))


def _named(title: str) -> tuple[str, int]:
    """The column that a title means, and the unit that it ends in, as `Duration (h)` does."""
    words = re.findall(r"[a-z0-9]+", title.lower())
    if (key := _NAMES.get("".join(words[:-1]))) in _TIMES and key and words[-1] in UNITS:
        return key, UNITS[words[-1]]
    return _NAMES.get("".join(words), ""), 0


def _columns(header: list[str], note: Callable[[str], None]) -> dict[str, _Column]:
    columns: dict[str, _Column] = {}
    unread = []
    for position, title in enumerate(header):
        key, unit = _named(title)
        if key in columns and key != "name":
            raise BadInput("", f"{show(columns[key].title)} and {show(title)} are the same column")
        if key:
            columns[key] = _Column(position, title, unit)
        elif title:
            meant = closest(title, _COLUMNS)
            unread.append(show(title) + (f" (did you mean {meant}?)" if meant else ""))
    found = f"not read: {', '.join(unread[:10])}"
    for key in ("submitted", "duration", "total_gpus" if "total_gpus" in columns else "gpus"):
        if key not in columns:
            raise BadInput("", f"has no column {key}" + (f"; {found}" if unread else ""))
    if "gpus" in columns and "total_gpus" in columns:
        raise BadInput("", "has both gpus and total_gpus; keep one")
    if unread:
        note(f"columns {found}")
    return columns


class _Row:
    def __init__(self, cells: list[str], columns: dict[str, _Column], spelling: Spelling) -> None:
        self._columns, self._spelling = columns, spelling
        self._cells = {
            key: cells[column.position]
            for key, column in columns.items()
            if column.position < len(cells) and cells[column.position]
            if key == "namespace" or cells[column.position].lower() not in _NOTHING
        }

    def is_dated(self) -> bool:
        return is_date(self._cells.get("submitted", ""))

    def job(self, line: int, node_gpus: int, dated: bool) -> Submission:
        if "submitted" in self._cells and self.is_dated() != dated:
            raise self._wrong("submitted", f"is {'not ' * dated}a date, unlike the first job's")
        if dated:
            submitted = self._read("submitted", self._spelling.date)
        else:
            submitted = self._seconds("submitted", most=2**40)
        key = "gpus" if "gpus" in self._columns else "total_gpus"
        gpus, pods = self._whole(key, 1, 1_000_000), self._whole("pods", 1, MAX_PODS, 0)
        if key == "total_gpus" or "pods" not in self._columns:
            pods = pods or next(n for n in range(-(-gpus // node_gpus), gpus + 1) if not gpus % n)
            if gpus % pods or pods > MAX_PODS:
                raise self._wrong(key, f"cannot be split into {pods:,} equal pods")
            gpus //= pods
        namespace = self._cells.get("namespace", "default").lower()
        if not _NAMESPACE.fullmatch(namespace):
            raise self._wrong("namespace", "is not the name of a namespace")
        return Submission(
            submitted,
            self._seconds("duration"),
            pods or 1,
            gpus,
            self._whole("priority", -(2**31), 2**31 - 1, 0),
            namespace,
            self._seconds("estimate", 0) or math.inf,
            self._seconds("checkpoint_interval", 0) or math.inf,
            line,
        )

    def _seconds(self, key: str, default: float | None = None, most: float = MAX_SECONDS) -> float:
        unit = (key in self._columns and self._columns[key].unit) or 1
        value = self._read(key, lambda text: self._spelling.seconds(text, unit), default)
        if not 0 <= value <= most:
            raise self._wrong(key, "is negative" if value < 0 else "is over ten years")
        return value

    def _whole(self, key: str, least: int, most: int, default: int | None = None) -> int:
        value = self._read(key, self._spelling.number, default)
        if key in self._cells and not (value.is_integer() and least <= value <= most):
            raise self._wrong(key, f"is not a whole number from {least:,} to {most:,}")
        return int(value)

    def _read(self, key: str, parse: Callable[[str], float], default: float | None = None) -> float:
        if key not in self._cells:
            if default is None:
                raise BadInput(self._columns[key].title, "has no value")
            return default
        try:
            return parse(self._cells[key])
        except BadInput as error:
            raise self._wrong(key, error.problem) from None

    def _wrong(self, key: str, problem: str) -> BadInput:
        return BadInput(self._columns[key].title, f"{show(self._cells[key])} {problem}")

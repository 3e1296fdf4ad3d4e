"""Job histories for `gangsat simulate`. Each format has a reader, which yields jobs and skips."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from extender.files.histories import alibaba, helios, job_table, philly, sacct, swf
from extender.files.histories.reader import HistoryReader, HistorySource, Skip, text_of
from extender.files.histories.table import MAX_SECONDS, columns_in, heads_of
from extender.objects.submission import HistoryFormat, Submission
from extender.translate.errors import BadInput
from solver.amounts import counted

MAX_JOBS = 1_000_000

_READERS: dict[HistoryFormat, HistoryReader] = {
    HistoryFormat.SACCT: sacct.SACCT,
    HistoryFormat.HELIOS: helios.HELIOS,
    HistoryFormat.ACME: helios.ACME,
    HistoryFormat.PAI: alibaba.PAI,
    HistoryFormat.ALIBABA_2023: alibaba.PODS,
    HistoryFormat.ALIBABA_SPOT: alibaba.SPOT,
    HistoryFormat.PHILLY: philly.PHILLY,
    HistoryFormat.SWF: swf.SWF,
    HistoryFormat.CSV: job_table.JOB_TABLE,
}
_SKIPPED = {
    Skip.STEP: "step of another job",
    Skip.NEVER_STARTED: "never started",
    Skip.NO_GPU: "no GPU",
    Skip.NO_RUN_TIME: "no run time",
    Skip.REPEATED: "listed twice",
}


@dataclass(frozen=True)
class JobHistory:
    format: HistoryFormat
    title: str  # of the format
    jobs: list[Submission]  # in the file's order
    skipped: Counter[Skip]
    remarks: list[str]  # on how it was read


def read_history(
    path: str, named: HistoryFormat | None = None, titles: Sequence[str] = ()
) -> JobHistory:
    """`-` is standard input. `titles` are the columns of a file that has no header."""
    try:
        text = text_of(sys.stdin.buffer.read if path == "-" else Path(path).read_bytes)
        if Path(path).name == alibaba.PAI_TASKS_FILE:  # which is published without a header
            named = named or HistoryFormat.PAI
        named = named or _format_of(f"{','.join(titles)}\n{text}" if titles else text)
        return _read(HistorySource(text, Path(path), titles), named)
    except BadInput as error:
        raise error.at("standard input" if path == "-" else path) from None


def causes(skipped: Counter[Skip]) -> str:
    return ", ".join(
        f"{skipped[skip]:,} ({why})" for skip, why in _SKIPPED.items() if skipped[skip]
    )


def _format_of(text: str) -> HistoryFormat:
    if re.match(r"\s*(\[\s*)?\{", text):
        if '"attempts"' not in text[:100_000]:
            raise BadInput("", "is JSON, but not the Philly trace; for Slurm, run sacct -P")
        return HistoryFormat.PHILLY
    heads = heads_of(text)
    for name, reader in _READERS.items():
        columns = max((columns_in(head, reader.layout) for head in heads), key=len)
        if len(columns) > 1 and reader.shown_by(columns):
            return name
    own = max(len(columns_in(head, job_table.JOB_TABLE.layout)) for head in heads)
    if own < 3 and swf.FIRST_JOB.search(text[:100_000].replace("\r", "\n")):
        return HistoryFormat.SWF
    if not own:
        raise BadInput("", "has no header that shows its format; give --format or --columns")
    return HistoryFormat.CSV


def _read(source: HistorySource, named: HistoryFormat) -> JobHistory:
    jobs, skipped = list[Submission](), Counter[Skip]()
    for row in _READERS[named].read(source):
        if isinstance(row, Skip):
            skipped[row] += 1
        elif len(jobs) == MAX_JOBS:
            raise BadInput("", f"has more than {MAX_JOBS:,} jobs")
        elif row.duration > MAX_SECONDS:
            raise BadInput("", "the job runs for over ten years", _where(row))
        else:
            jobs.append(row)
    if not jobs:
        raise BadInput("", "has no jobs" + (f"; skipped: {causes(skipped)}" if skipped else ""))
    origin, names = _origin(jobs), _namespaces(job.namespace for job in jobs)
    jobs = [
        replace(
            job,
            submitted=job.submitted - origin,
            namespace=names[job.namespace],
            waited=job.waited and max(0, job.waited),  # local clocks go back in autumn
        )
        for job in jobs
    ]
    remarks = source.remarks + [
        f"{counted(count, 'row')}: {what}" for what, count in source.counted.items()
    ]
    if changed := [(old, new) for old, new in names.items() if old and old.lower() != new]:
        remarks.append("accounts are renamed to be namespaces, as {!r} is {}".format(*changed[0]))
    return JobHistory(named, _READERS[named].title, jobs, skipped, remarks)


def _origin(jobs: list[Submission]) -> float:
    """Numbers stay as they are, unless they count from the epoch."""
    first = min(jobs, key=lambda job: job.submitted)
    last = max(jobs, key=lambda job: job.submitted)
    if last.submitted - first.submitted > MAX_SECONDS:
        raise BadInput(
            "submitted", f"is over ten years after that of {_where(first)}", _where(last)
        )
    return 0 if 0 <= first.submitted <= last.submitted <= MAX_SECONDS else first.submitted


def _where(job: Submission) -> str:
    return f"line {job.line}" if job.line else "a job"


def _namespaces(accounts: Iterable[str]) -> dict[str, str]:
    """A valid name for each account. Only those that differ in letter case alone share one."""
    valid = job_table.NAMESPACE.fullmatch
    owners, names = dict[str, str](), {"": "default"}
    for account in sorted(set(accounts) - {""}, key=lambda each: (not valid(each.lower()), each)):
        lower = account.lower()
        stem = re.sub("[^a-z0-9]+", "-", lower)[:55].strip("-") or "account"
        name, number = lower if valid(lower) else stem, 1
        while owners.setdefault(name, lower) != lower:
            number += 1
            name = f"{stem}-{number}"
        names[account] = name
    return names

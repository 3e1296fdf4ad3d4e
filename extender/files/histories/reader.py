"""What every format's reader has in common."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, TypeAlias

from extender.files.documents import decode
from extender.files.histories.table import Layout, Table, TableRow
from extender.objects.submission import Submission
from extender.translate.errors import BadInput

MAX_PODS = 10_000  # of one job
MAX_GPUS = 1_000_000


class Skip(StrEnum):
    """Why a row is no GPU job. The values are keys of the JSON."""

    STEP = "step"
    NEVER_STARTED = "neverStarted"
    NO_GPU = "noGpu"
    NO_RUN_TIME = "noRunTime"
    REPEATED = "repeated"


Rows: TypeAlias = Iterator[Submission | Skip]


@dataclass
class HistorySource:
    """A file that is being read. Its reader adds what the user should know of how it was read."""

    text: str
    path: Path
    titles: Sequence[str] = ()  # of its columns, as the user gives them
    remarks: list[str] = field(default_factory=list)
    counted: Counter[str] = field(default_factory=Counter)  # jobs, by what is special about them

    def table(self, layout: Layout) -> Table:
        return Table(self.text, layout, self.titles)

    def whole_gpus(self, row: TableRow, key: str, gpus: float) -> int:
        if not 0 <= gpus <= MAX_GPUS:
            raise row.wrong(key, "is not a number of GPUs")
        if not float(gpus).is_integer():
            self.counted["a share of a GPU is rounded up to a whole one"] += 1
        return math.ceil(gpus)


class HistoryReader(NamedTuple):
    title: str
    read: Callable[[HistorySource], Rows]
    layout: Layout = Layout("", "")
    shown_by: Callable[[set[str]], bool] = lambda columns: False  # of its header


class JobShape(NamedTuple):
    pods: int
    pod_gpus: int
    unsplit: bool


def shape_of(gpus: int, nodes: int) -> JobShape:
    """One pod for each node, where they can be equal."""
    if 0 < nodes <= MAX_PODS and not gpus % nodes:
        return JobShape(nodes, gpus // nodes, False)
    return JobShape(1, gpus, True)


def text_of(read: Callable[[], bytes]) -> str:
    try:
        return decode(read())
    except OSError as error:
        raise BadInput("", f"cannot be read: {error.strerror or error}") from None

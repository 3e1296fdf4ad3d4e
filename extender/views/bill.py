"""`gangsat usage`: UsageRecords added up, as JSON, a table or CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from extender.objects.kind import Json
from extender.objects.usage import FIGURES, UsageRecord
from extender.translate.usage import date_of
from extender.views.text import natural, printable, table

KEYS = {"team": "team", "namespace": "namespace", "user": "user", "node-type": "nodeType"}
_COLUMNS = {
    "gpuHours": "GPU-HOURS",
    "borrowedGpuHours": "BORROWED",
    "lostGpuHours": "LOST",
    "waitedHours": "HOURS WAITED",
}


def bill_document(
    records: Iterable[UsageRecord], by: Sequence[str], first: date, last: date
) -> Json:
    sums: dict[tuple[str, ...], list[float]] = {}
    for record in records:
        for spender, spent in record.rows.items() if first <= date_of(record.day) <= last else ():
            key = tuple(getattr(spender, name.replace("-", "_")) for name in by)
            row = sums.setdefault(key, [0.0] * len(FIGURES))
            for index, name in enumerate(FIGURES):
                row[index] += getattr(spent, name) / 3600

    def figures(hours: Iterable[float]) -> Json:
        return {name: round(each, 6) for name, each in zip(_COLUMNS, hours, strict=True)}

    keys = sorted((k for k in sums if any(sums[k])), key=lambda k: (-sums[k][0], *map(natural, k)))
    return {
        "version": 1,
        "from": first.isoformat(),
        "to": last.isoformat(),
        "by": [KEYS[name] for name in by],
        "rows": [dict(zip(map(KEYS.get, by), k, strict=True)) | figures(sums[k]) for k in keys],
        "total": figures(sum(row[index] for row in sums.values()) for index in range(len(FIGURES))),
    }


def bill_lines(document: Json) -> Iterator[str]:
    by = document["by"]
    if not document["rows"]:
        yield f"Nothing was used from {document['from']} to {document['to']}."
        return
    total = dict.fromkeys(by, " ") | {by[0]: "total"} | document["total"]
    rows = (
        (*(row[name] or "<none>" for name in by), *(f"{row[name]:,.2f}" for name in _COLUMNS))
        for row in (*document["rows"], total)
    )
    yield f"From {document['from']} to {document['to']}, in UTC:"
    yield from table((*(name.replace("T", " t").upper() for name in by), *_COLUMNS.values()), rows)


def bill_csv(document: Json) -> str:
    text, by = io.StringIO(), document["by"]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow((*by, *_COLUMNS))
    for row in document["rows"]:
        writer.writerow((*(_as_text(row[n]) for n in by), *(f"{row[n]:.6f}" for n in _COLUMNS)))
    return text.getvalue()


def _as_text(name: str) -> str:
    """A spreadsheet would take any other first character for a formula, a number or a date."""
    name = printable(name)
    return name if not name or name[0].isalpha() else f"'{name}"

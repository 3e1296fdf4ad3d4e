"""A UsageRecord, to and from JSON."""

import math
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta

from extender.objects.kind import Json
from extender.objects.names import OWN_API, USAGE_MONTH_LABEL, USAGE_OPEN_LABEL
from extender.objects.usage import DAY, FIGURES, Spender, Spent, UsageRecord
from extender.translate.errors import BadInput
from extender.translate.fields import Fields, named

_KEYS = ("team", "namespace", "user", "nodeType")


def date_of(day: int) -> date:
    return date(1970, 1, 1) + timedelta(day)


def usage_json(record: UsageRecord, open_for: str) -> Json:
    """`open_for` names the instance that goes on with it; empty once its day is over."""
    labels = {USAGE_MONTH_LABEL: f"{date_of(record.day):%Y-%m}"}
    rows = (
        dict(zip(_KEYS, key, strict=True)) | {n: round(v, 3) for n, v in asdict(spent).items()}
        for key, spent in record.rows.items()
    )
    return {
        "apiVersion": f"{OWN_API}/v1alpha1",
        "kind": "UsageRecord",
        "metadata": {
            "name": record.name,
            "labels": labels | ({USAGE_OPEN_LABEL: open_for} if open_for else {}),
        },
        "day": date_of(record.day).isoformat(),
        "until": datetime.fromtimestamp(record.until, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "rows": [{name: value for name, value in row.items() if value} for row in rows],
    }


def read_usage(raw: Json) -> UsageRecord:
    """Raises `BadInput`."""
    top, _, name = named(raw)
    rows = {
        Spender(*map(row.text, _KEYS)): Spent(
            **{each: _number(row, each) for each in (*FIGURES, "recent")}, gpus=row.integer("gpus")
        )
        for row in top.children("rows")
    }
    try:
        day = datetime.fromisoformat(top.text("day")).replace(tzinfo=UTC).timestamp()
        until = datetime.fromisoformat(top.text("until")).timestamp()
    except ValueError:
        raise BadInput("day", "must be a date, and `until` a time", f"UsageRecord {name}") from None
    if top.error:
        raise BadInput("", top.error, f"UsageRecord {name}")
    return UsageRecord(name, int(day // DAY), until, rows)


def _number(row: Fields, key: str) -> float:
    value = row.raw.get(key, 0)
    if isinstance(value, int | float) and 0 <= value < math.inf:
        return value
    row.wrong(key, "a number of seconds")
    return 0.0

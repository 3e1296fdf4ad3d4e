"""Reads the numbers in a public trace's CSV file."""

import csv
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


class TraceError(Exception):
    """A trace file is missing or malformed."""


def amount(text: str) -> float:
    """A finite number that is not negative."""
    value = float(text)
    if not 0 <= value < math.inf:
        raise ValueError(text)
    return value


def read(path: Path, columns: Mapping[str, Callable[[str], Any]]) -> list[tuple[Any, ...]]:
    """The named columns of every row, each through its converter."""
    try:
        with path.open(newline="", encoding="utf-8") as file:
            records = list(csv.DictReader(file))
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise TraceError(f"{path}: cannot be read: {error}") from error
    if not records:
        raise TraceError(f"{path}: has no rows")
    rows = []
    for line, record in enumerate(records, start=2):
        row = []
        for column, convert in columns.items():
            try:
                row.append(convert(record[column]))
            except (KeyError, TypeError, ValueError) as error:
                problem = f"bad value {record[column]!r}" if column in record else "no such column"
                raise TraceError(f"{path}, line {line}, {column}: {problem}") from error
        rows.append(tuple(row))
    return rows

"""Plain text for a terminal, laid out as kubectl does it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime


def printable(text: str) -> str:
    """With control characters spelled out, so that no name can move the cursor or fake a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = ""
) -> Iterator[str]:
    """Aligned columns. Nothing is cut or wrapped, so that grep and awk see whole rows."""
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield (indent + "   ".join(map(str.ljust, row, widths))).rstrip()


def natural(name: str) -> list[str]:
    """A sort key that puts worker-2 before worker-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def duration(seconds: float) -> str:
    """In at most two units, such as 45s, 3m10s or 2d4h."""
    whole = max(0, int(seconds))
    for unit, size, part, part_size in (
        ("d", 86400, "h", 3600),
        ("h", 3600, "m", 60),
        ("m", 60, "s", 1),
    ):
        if whole >= size:
            rest = whole % size // part_size
            return f"{whole // size}{unit}" + (f"{rest}{part}" if rest else "")
    return f"{whole}s"


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def amount(resource: str, value: int) -> str:
    """A record's amount in the units that people write: cores, and binary units for bytes."""
    if resource == "cpu":
        return f"{value / 1000:.3f}".rstrip("0").rstrip(".")
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        for power, unit in ((40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")):
            if value >= 1 << power:
                return f"{value / (1 << power):.1f}".removesuffix(".0") + unit
    return str(value)

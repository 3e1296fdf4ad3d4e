"""Numbers, durations and dates as spreadsheets save them. What is ambiguous is refused."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime

from dateutil import parser

from extender.translate.errors import BadInput

UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_SPACING = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{other}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?",
        re.ASCII | re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}
_CLOCK = re.compile(r"(?:(\d+)(?:-| days?,? ))?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_WITH_UNIT = re.compile(r"([\d.,]+) ?([a-z]+) ?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?\d\d")
_DATE = re.compile(r"\d\d?([-/.]) ?\d\d?\1 ?\d\d|\d{4}([-/.])\d\d?\2\d|\d{8}T")
_MONTH = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)


def is_date(text: str) -> bool:
    return bool(_DATE.match(text) or _MONTH.search(text))


class Spelling:
    """One file's decimal mark and order of day and month, as far as its own cells show them."""

    def __init__(self, cells: Iterable[str], delimiter: str) -> None:
        marks, orders = set[str](), set[bool]()
        for cell in cells:
            if found := _DAY_AND_MONTH.match(cell) if is_date(cell) else None:
                first, second = int(found[1]), int(found[3])
                if max(first, second) > 12 or found[2] == ".":
                    orders.add(second <= 12)
            elif len(readings := _readings(cell)) == 1:
                marks.update(readings)
        self._marks = marks or ({"."} if delimiter == "," else {".", ","})
        self._day_first = orders or {True, False}

    def number(self, text: str) -> float:
        readings = _readings(text)
        values = {value for mark, value in readings.items() if mark in self._marks}
        if len(values) > 1:
            raise BadInput("", "may have decimals or thousands; write it without a separator")
        if not values or not math.isfinite(value := values.pop()):
            raise BadInput("", "is not a number")
        return value

    def seconds(self, text: str, unit: int) -> float:
        """A plain number of `unit`, or as in 1h30m, 1:30:00 or 2-01:30:00."""
        text = text.lower()
        if clock := _CLOCK.fullmatch(text):
            parts = (float(part.replace(",", ".")) for part in clock.groups("0"))
            return sum(map(math.prod, zip(parts, (86400, 3600, 60, 1), strict=True)))
        if re.fullmatch(r"\d+:\d\d", text):
            raise BadInput("", "may be hours or minutes; write it as H:MM:SS")
        if _readings(text):
            return self.number(text) * unit
        found = _WITH_UNIT.findall(text)
        if _WITH_UNIT.sub("", text) or not all(name in UNITS for _, name in found):
            raise BadInput("", "is not a time such as 5400, 1h30m or 1:30:00")
        return sum(self.number(number) * UNITS[name] for number, name in found)

    def date(self, text: str) -> float:
        """Seconds since the epoch; in UTC unless it names a zone."""
        orders = self._day_first if _DAY_AND_MONTH.match(text) else {False}
        try:
            read = {parser.parse(text, default=datetime(2000, 1, 1), dayfirst=o) for o in orders}
            times = {each.replace(tzinfo=each.tzinfo or UTC).timestamp() for each in read}
        except (ValueError, OverflowError):
            raise BadInput("", "is not a date such as 2025-01-31 09:30:00") from None
        if len(times) > 1:
            raise BadInput("", "may have the day or the month first; write it as YYYY-MM-DD")
        return times.pop()


def _readings(text: str) -> dict[str, float]:
    """Its value under each decimal mark that it could have."""
    text = _SPACING.sub("", text.replace("\u2212", "-"))
    return {
        mark: float(text.replace(other, "").replace(mark, "."))
        for mark, other in (".,", ",.")
        if _NUMBER[mark].fullmatch(text)
    }

"""Numbers, durations and dates as spreadsheets save them. What is ambiguous is refused."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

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
_DAY_AND_MONTH = re.compile(r"(?:[A-Za-z]+,? )?(\d\d?)([-/.]) ?(\d\d?)\b")


class Spelling:
    """One file's decimal mark and order of day and month, as far as its own cells show them.

    `cells` gives all its numbers and dates, and is called only if one of them is ambiguous.
    """

    def __init__(self, cells: Callable[[], Iterable[str]], separator: str) -> None:
        self._cells, self._separator = cells, separator

    @cached_property
    def _marks(self) -> set[str]:
        readings = map(_readings, set(self._cells()))
        marks = {mark for each in readings if len(each) == 1 for mark in each}
        return marks or ({"."} if self._separator == "," else {".", ","})

    @cached_property
    def _day_first(self) -> set[bool]:
        orders = set()
        for found in filter(None, map(_DAY_AND_MONTH.match, set(self._cells()))):
            first, second = int(found[1]), int(found[3])
            if (max(first, second) > 12 or found[2] == ".") and not _is_time(found.string):
                orders.add(second <= 12)
        return orders or {True, False}

    def number(self, text: str) -> float:
        readings = _readings(text)
        if len(values := set(readings.values())) > 1:
            values = {readings[mark] for mark in self._marks}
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
        if _readings(text):
            return self.number(text) * unit
        if re.fullmatch(r"\d+:\d\d", text):
            raise BadInput("", "may be hours or minutes; write it as H:MM:SS")
        if not _is_time(text):
            raise BadInput("", "is not a time such as 5400, 1h30m or 1:30:00")
        return sum(self.number(number) * UNITS[name] for number, name in _WITH_UNIT.findall(text))

    def date(self, text: str) -> float | None:
        """Seconds since the epoch, in UTC unless it has an offset. None for a length of time."""
        if text[4:5] == text[7:8] == "-":
            with suppress(ValueError):  # a hundred times as fast as the parser
                return _stamp(datetime.fromisoformat(text))
        if _is_time(text):
            return None
        times = {first: _parse(text, first) for first in {False, bool(_DAY_AND_MONTH.match(text))}}
        if len(values := set(times.values())) > 1:
            values = {times[first] for first in self._day_first}
        if len(values) > 1:
            raise BadInput("", "may have the day or the month first; write it as YYYY-MM-DD")
        return values.pop()


def _parse(text: str, day_first: bool) -> float:
    try:
        year = datetime(2000, 1, 1)  # a leap year, for dates that name none
        return _stamp(parser.parse(text, default=year, dayfirst=day_first, tzinfos=_offset))
    except (ValueError, ArithmeticError):
        raise BadInput("", "is not a date such as 2025-01-31 09:30:00") from None


def _offset(zone: str | None, offset: int | None) -> int:
    """A zone's abbreviation means different things in different places, so it is not read."""
    return offset or 0


def _stamp(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _is_time(text: str) -> bool:
    text = text.lower()
    if _readings(text) or _CLOCK.fullmatch(text) or re.fullmatch(r"\d+:\d\d", text):
        return True
    return not _WITH_UNIT.sub("", text) and all(u in UNITS for _, u in _WITH_UNIT.findall(text))


def _readings(text: str) -> dict[str, float]:
    """Its value under each decimal mark that it could have."""
    if text.isascii() and text.isdigit():
        return dict.fromkeys(".,", float(text))
    text = _SPACING.sub("", text.replace("\u2212", "-"))
    return {
        mark: float(text.replace(other, "").replace(mark, "."))
        for mark, other in (".,", ",.")
        if _NUMBER[mark].fullmatch(text)
    }

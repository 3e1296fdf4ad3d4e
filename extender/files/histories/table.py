"""Text to rows with named cells, whatever its separator and whatever stands above its header."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from extender.files.histories.cells import UNITS, Spelling
from extender.translate.errors import BadInput, closest, show

T = TypeVar("T")

MAX_SECONDS = 10 * 365 * 86400  # of a duration, and from the first job to the last
SHEET_DAYS = 36526, 55153  # how spreadsheets number the dates from 2000 to 2050
_TITLE_ROWS = 50
_LONGEST_HEADER = 5000
_NOTHING = {"", "-", "n/a", "na", "#n/a", "null", "none", "nan", "nat", "unknown", "unlimited"}
_NO_SEPARATOR = re.compile(r"""[\w\s"'().:=/\[\]#+%*\ufeff\u200b-]""")
_DASHES = re.compile(r"\s*-+( +-+)+\s*")


class Layout(NamedTuple):
    """The columns that a format reads, by their titles in lower case without punctuation."""

    figures: str  # numbers, times and dates
    texts: str
    other_titles: Mapping[str, str] = {}
    bare: Sequence[str] = ()  # the titles of a file that has no header
    spills: Sequence[str] = ()  # of these, the first that the file has may hold the separator

    def keys(self) -> dict[str, str]:
        """Each column by all its titles."""
        others = {title: key for key, more in self.other_titles.items() for title in more.split()}
        return {key: key for key in f"{self.figures} {self.texts}".split()} | others


class Header(NamedTuple):
    """One of the first lines, split as it would be if it were the header."""

    line: int
    separator: str
    cells: list[str]
    spans: Sequence[tuple[int, int]] = ()  # of fixed-width columns


class _Column(NamedTuple):
    position: int
    title: str
    unit: int  # seconds, of a plain number; 0 if its title names none


def heads_of(text: str) -> list[Header]:
    """Of the first lines that are not empty."""
    lines = ((n, line.rstrip()) for n, line in enumerate(_lines(text), 1) if line.strip())
    first = [(n, line[:_LONGEST_HEADER]) for n, line in islice(lines, _TITLE_ROWS + 1)]
    if not first:
        raise BadInput("", "is empty")
    heads = []
    for (number, line), (_, below) in zip(first, [*first[1:], (0, "")], strict=True):
        if _DASHES.fullmatch(below):
            starts = [found.start() for found in re.finditer("-+", below)]
            spans = list(zip(starts, [*starts[1:], 2**31], strict=True))
            heads.append(Header(number, " ", [line[a:b].strip() for a, b in spans], spans))
        else:
            separator = _separator(line)
            heads.append(Header(number, separator, next(_split([line], separator), (0, []))[1]))
    return heads


def columns_in(head: Header, layout: Layout) -> set[str]:
    keys = layout.keys()
    return {_named(title, keys)[0] for title in head.cells} - {""}


class Table:
    def __init__(self, text: str, layout: Layout, titles: Sequence[str] = ()) -> None:
        """`titles` are those of a file with no header, if they are not the layout's own."""
        heads = heads_of(text)
        self._text, self._layout = text, layout
        self._head = head = max(heads, key=lambda each: len(columns_in(each, layout)))
        self._titles, self._first = head.cells, head.line + 1
        self.has_header = len(columns_in(head, layout)) > 1 or not (titles or layout.bare)
        if not self.has_header:
            self._head = next((each for each in heads if any(each.cells[2:])), heads[0])
            self._titles, self._first = list(titles or layout.bare), self._head.line
        self.unread: list[str] = []
        self.columns = self._columns()
        self.spelling = Spelling(self._figures, self._head.separator)
        self.dated: bool | None = None  # whether its moments are dates, once one has been read

    def require(self, *keys: str, advice: str = "") -> None:
        """Each is a column, or several with `or` between them."""
        for key in keys:
            if self.columns.keys().isdisjoint(key.lower().replace("_", "").split(" or ")):
                unread = self.unread and f"not read: {', '.join(self.unread[:10])}"
                parts = f"has no column {key}", unread, advice
                raise BadInput("", "; ".join(part for part in parts if part))

    def rows(self) -> Iterator["TableRow"]:
        width = len(self._titles)
        spill = next((self.columns[key] for key in self._layout.spills if key in self.columns), 0)
        for line, cells in self._cells():
            while len(cells) > width and not cells[-1]:
                cells.pop()
            if len(cells) > width and isinstance(spill, _Column):
                span = slice(spill.position, spill.position + len(cells) - width + 1)
                cells[span] = [self._head.separator.join(cells[span])]
            if len(cells) > width or (len(cells) < width - 1 and not self.has_header):
                titles = "the header has" if self.has_header else f"{','.join(self._titles)} are"
                raise BadInput("", f"has {len(cells)} cells, but {titles} {width}", f"line {line}")
            yield TableRow(self, line, cells)

    def _cells(self) -> Iterator[tuple[int, list[str]]]:
        """Of the rows that are neither empty, a comment nor the header again."""
        head, skipped = self._head, self._first - 1
        lines = islice(_lines(self._text), skipped, None)
        if head.spans:
            cut = ([line[a:b].strip() for a, b in head.spans] for line in lines)
            rows: Iterator[tuple[int, list[str]]] = enumerate(cut, 1)
        else:
            rows = _split(lines, head.separator, skipped)
        for line, cells in rows:
            comment = cells and cells[0].startswith("#") and not any(cells[2:])
            if any(cell.strip("-") for cell in cells) and not comment and cells != self._titles:
                yield skipped + line, cells

    def _figures(self) -> Iterator[str]:
        keys = self.columns.keys() & self._layout.figures.split()
        return (row.text(key) for row in self.rows() for key in keys)

    def _columns(self) -> dict[str, _Column]:
        keys, columns = self._layout.keys(), dict[str, _Column]()
        for position, title in enumerate(self._titles):
            key, unit = _named(title, keys)
            if key in columns and key != "name" and title != columns[key].title:
                both = f"{show(columns[key].title)} and {show(title)}"
                raise BadInput("", f"{both} are the same column")
            if key in columns and key in self._layout.figures.split():
                raise BadInput("", f"has the column {show(title)} twice")
            if key:
                columns[key] = _Column(position, title, unit)
            elif title:
                meant = closest(title, keys.values())
                self.unread.append(show(title) + (f" (did you mean {meant}?)" if meant else ""))
        return columns


class TableRow:
    """Each method takes a column's key. Without a default, an empty cell is an error."""

    def __init__(self, table: Table, line: int, cells: list[str]) -> None:
        self.line, self._table, self._cells = line, table, cells

    def text(self, key: str) -> str:
        column = self._table.columns.get(key)
        return self._cells[column.position] if column and column.position < len(self._cells) else ""

    def has(self, key: str) -> bool:
        return self.text(key).lower() not in _NOTHING

    def name(self, key: str) -> str:
        """Empty where the cell only says that it has no value."""
        return self.text(key) if self.has(key) else ""

    def number(self, key: str, default: float | None = None) -> float:
        if default is not None and not self.has(key):
            return default
        return self._read(key, self._table.spelling.number)

    def whole(self, key: str, least: int, most: int, default: int | None = None) -> int:
        value = self.number(key, default)
        if self.has(key) and not (value.is_integer() and least <= value <= most):
            raise self.wrong(key, f"is not a whole number from {least:,} to {most:,}")
        return int(value)

    def seconds(self, key: str, default: float | None = None, most: float = MAX_SECONDS) -> float:
        if default is not None and not self.has(key):
            return default
        unit = self._table.columns[key].unit or 1
        value = self._read(key, lambda text: self._table.spelling.seconds(text, unit))
        if not 0 <= value <= most:
            raise self.wrong(key, "is negative" if value < 0 else "is over ten years")
        return value

    def moment(self, key: str) -> float:
        """A date, or a time from the start; all of a file are of one kind."""
        table = self._table
        date = self._read(key, table.spelling.date)
        if table.dated is None:
            table.dated = date is not None
        if table.dated != (date is not None):
            raise self.wrong(key, f"is {'not ' * table.dated}a date, unlike the first job's")
        return self.seconds(key, most=2**40) if date is None else date

    def date(self, key: str) -> float:
        """For a format that has dates, which a spreadsheet may have turned into its day numbers."""
        value = self.moment(key)
        return round(value * 86400) if SHEET_DAYS[0] <= value < SHEET_DAYS[1] else value

    def wrong(self, key: str, problem: str) -> BadInput:
        value = f"{show(self.text(key))} " if self.has(key) else ""
        return BadInput(self._table.columns[key].title, value + problem, f"line {self.line}")

    def _read(self, key: str, parse: Callable[[str], T]) -> T:
        if not self.has(key):
            raise self.wrong(key, "has no value")
        try:
            return parse(self.text(key))
        except BadInput as error:
            raise (error if error.where else self.wrong(key, error.problem)) from None


def _lines(text: str) -> Iterator[str]:
    return io.StringIO(text, newline=None)


def _separator(line: str) -> str:
    """Any mark that is not part of a name or a value may be one. With none, it is spaces."""
    marks = _NO_SEPARATOR.sub("", line) + "\t" * ("\t" in line)
    long = {gap for gap in re.findall(r"(?<=\w)[^\w\s\"']{2,}(?=\w)", line) if gap[0] == gap[-1]}
    if len(long) == 1 and len(set(*long)) > 1 and set(*long) == set(marks):  # such as ^|^
        return str(long.pop())
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted("\t|;,", key=lambda mark: (mark == ",", -line.count(mark)))
    try:
        return sniffer.sniff(line.replace('"', ""), marks).delimiter if marks else " "
    except csv.Error:
        return max(marks, key=marks.count)  # it knows only ASCII


def _split(
    lines: Iterator[str] | list[str], separator: str, skipped: int = 0
) -> Iterator[tuple[int, list[str]]]:
    if len(separator) > 1:
        lines = (line.replace(separator, "\x1f") for line in lines)
    mark = "\x1f" if len(separator) > 1 else separator
    lines = map(str.strip, lines) if mark == " " else lines
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [c.strip() if c.isascii() else _cleaned(c) for c in row]
    except csv.Error as error:
        raise BadInput("", str(error), f"line {skipped + reader.line_num}") from None


def _cleaned(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip(" \t\n\u200b\ufeff")


def _named(title: str, keys: Mapping[str, str]) -> tuple[str, int]:
    """The column that a title means, and the unit that it ends in, as `Duration (h)` does."""
    words = re.findall(r"[a-z0-9]+", title.lower())
    if (key := keys.get("".join(words[:-1]))) and words[-1] in UNITS:
        return key, UNITS[words[-1]]
    return keys.get("".join(words), ""), 0

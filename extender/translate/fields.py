"""Typed access to untrusted JSON.

A wrong value never raises: it is noted with its path and reads as the default, so that the rest
of the object is kept. Null counts as absent, as it does for the API server.
"""

from collections.abc import Collection
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from extender.objects.kind import Json
from extender.objects.selectors import Labels
from extender.translate.errors import BadInput, show
from extender.translate.sharing import by_content, share

INT32 = 2**31 - 1
_EMPTY: Json = {}


class Fields:
    """One JSON object. All the `Fields` of a document share one list of errors."""

    __slots__ = ("errors", "path", "raw")

    def __init__(self, raw: Json, path: str = "", errors: list[BadInput] | None = None) -> None:
        self.raw = raw
        self.path = path  # empty, or ends in a dot
        self.errors = [] if errors is None else errors

    @property
    def error(self) -> str:
        return str(self.errors[0]) if self.errors else ""

    def check(self) -> None:
        """Raises the first error."""
        if self.errors:
            raise self.errors[0]

    def fail(self, key: str, problem: str) -> None:
        if not self.errors:
            self.errors.append(BadInput((self.path + key[:320]).rstrip("."), problem))

    def wrong(self, key: str, wanted: str) -> None:
        self.fail(key, f"must be {wanted}, not {show(self.raw.get(key))}")

    def has(self, key: str) -> bool:
        return self.raw.get(key) is not None

    def text(self, key: str, default: str = "") -> str:
        value = self.raw.get(key)
        if type(value) is str:
            return value or default
        if value is not None:
            self.wrong(key, "a string")
        return default

    def required(self, key: str) -> str:
        value = self.text(key)
        if not value:
            self.fail(key, "is required")
        return value

    def choice(self, key: str, choices: Collection[str], default: str = "") -> str:
        value = self.text(key, default)
        if value in choices or value == default:
            return value
        self.wrong(key, " or ".join(choices))
        return default

    def integer(self, key: str, default: int = 0, low: int = -INT32 - 1, high: int = INT32) -> int:
        value = self.raw.get(key)
        if type(value) is int and low <= value <= high:
            return value
        if value is not None:
            self.wrong(key, f"a whole number from {low} to {high}")
        return default

    def flag(self, key: str) -> bool:
        value = self.raw.get(key)
        if value is not None and type(value) is not bool:
            self.wrong(key, "true or false")
        return value is True

    def time(self, key: str) -> float:
        """Seconds since the epoch; 0 if absent."""
        value = self.raw.get(key)
        if value is None:
            return 0.0
        try:
            return _seconds(value)
        except (TypeError, ValueError, OverflowError):
            self.wrong(key, "a time such as 2026-01-31T12:00:00Z")
            return 0.0

    def mapping(self, key: str) -> Json:
        value = self.raw.get(key)
        if type(value) is dict:
            return value
        if value is not None:
            self.wrong(key, "an object")
        return _EMPTY

    def child(self, key: str) -> "Fields":
        value = self.raw.get(key)
        raw = value if type(value) is dict else self.mapping(key)
        return Fields(raw, f"{self.path}{key}.", self.errors)

    def mappings(self, key: str) -> list[Json]:
        """A list of objects, without the cost of wrapping each."""
        return self._list(key, dict, "a list of objects") if key in self.raw else []

    def children(self, key: str) -> list["Fields"]:
        return [
            Fields(item, f"{self.path}{key}[{index}].", self.errors)
            for index, item in enumerate(self.mappings(key))
        ]

    def texts(self, key: str) -> list[str]:
        return self._list(key, str, "a list of strings")

    def labels(self, key: str) -> Labels:
        """A map of strings, shared with its equals: never change it."""
        labels, bad = _labels(self.mapping(key))
        if bad is not None:
            self.child(key).wrong(bad, "a string")
        return labels

    def _list(self, key: str, kind: type, wanted: str) -> list[Any]:
        value = self.raw.get(key)
        if type(value) is not list:
            if value is not None:
                self.wrong(key, wanted)
            return []
        for item in value:
            if type(item) is not kind:
                self.wrong(key, wanted)
                return [item for item in value if type(item) is kind]
        return value


@lru_cache(1024)
def _seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


@by_content(4096)
def _labels(raw: Json) -> tuple[Labels, str | None]:
    """The well-formed entries, and the key of one that is not."""
    labels, bad = {}, None
    for key, value in raw.items():
        if type(key) is str and (type(value) is str or value is None):
            labels[share(key)] = share(value or "")
        else:
            bad = str(key)
    return labels, bad


def named(raw: Json) -> tuple[Fields, Fields, str]:
    """An object, its metadata and its name. Without a name there is nothing to blame: raises."""
    if type(raw) is not dict:
        raise BadInput("", f"must be an object, not {show(raw)}")
    top = Fields(raw)
    meta = top.child("metadata")
    name = meta.required("name")
    if not name:
        raise top.errors[0]
    return top, meta, name


def copied(value: Any) -> Any:
    """A deep copy of a JSON value."""
    if type(value) is dict:
        return {key: copied(item) for key, item in value.items()}
    return [copied(item) for item in value] if type(value) is list else value


def part(parent: Json, *keys: str) -> Any:
    """The mapping under these keys, made where there is none."""
    for key in keys:
        if type(parent.get(key)) is not dict:
            parent[key] = {}
        parent = parent[key]
    return parent

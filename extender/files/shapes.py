"""Checks a hand-written object against the shape of its scheduling fields.

Values that YAML leaves open are given their field's type, in place. An unknown field is ignored,
as one from a newer Kubernetes must be, unless it looks like a scheduling field that is misspelt or
misplaced: ignoring that would plan something other than what was meant.
"""

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from extender.objects.kind import Json
from extender.translate.errors import BadInput, closest, plain, show
from extender.translate.quantity import Overflow, millis

# Returns the value to keep. The second argument is the shape of the whole object.
Shape: TypeAlias = Callable[[Any, "Object"], Any]

_INTEGER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,18})(?:\.0*)?")
_FLAGS = dict.fromkeys(("true", "yes", "on", "y"), True) | dict.fromkeys(
    ("false", "no", "off", "n"), False
)
# Too common to suggest a misplaced field.
_PLAIN_WORDS = frozenset({"name", "key", "value", "values", "type", "status", "kind", "mode"})
_REFERENCE = ("namespace", "uid")


def _wrong(value: Any, wanted: str) -> BadInput:
    return BadInput("", f"must be {wanted}, not {show(value)}")


def _under(step: str, error: BadInput) -> BadInput:
    dot = "." if error.field and not error.field.startswith("[") else ""
    step = step[:320] if step.isprintable() else ascii(step[:320])
    return BadInput(f"{step}{dot}{error.field}", error.problem)


def text(value: Any, _: "Object") -> str:
    if isinstance(value, dict | list):
        raise _wrong(value, "a string")
    return str(value).lower() if isinstance(value, bool) else str(value)


def object_name(value: Any, root: "Object") -> str:
    """Looser than Kubernetes, but two names that look the same are the same."""
    spelt = text(value, root)
    if spelt.isascii() and spelt.isprintable() and " " not in spelt:
        return spelt
    raise BadInput("", f"takes lowercase letters, digits, '-' and '.', not {spelt[:80]!a}")


def integer(value: Any, _: "Object") -> int:
    if type(value) is int:
        return value
    if isinstance(value, str | float) and _INTEGER.fullmatch(spelt := str(value).strip()):
        return int(spelt.partition(".")[0])
    raise _wrong(value, "a whole number such as 4")


def flag(value: Any, _: "Object") -> bool:
    if isinstance(value, bool | str) and (word := str(value).strip().lower()) in _FLAGS:
        return _FLAGS[word]
    raise _wrong(value, "true or false")


def anything(value: Any, _: "Object") -> Any:
    return value


@lru_cache(maxsize=1024)
def _quantity(spelt: str) -> str:
    try:
        millis(spelt)
    except Overflow:
        pass  # the API server stores these; the reader decides what follows
    except ValueError as error:
        raise BadInput("", str(error)) from None
    return spelt.strip()


def quantity(value: Any, root: "Object") -> str:
    return _quantity(value if type(value) is str else text(value, root))


class ListOf:
    def __init__(self, item: Shape) -> None:
        self.item = item

    def __call__(self, value: Any, root: "Object") -> Any:
        if type(value) is not list:
            raise _wrong(value, "a list, with `- ` before each item")
        for index, item in enumerate(value):
            try:
                if item is None:
                    raise BadInput("", "is empty")
                value[index] = self.item(item, root)
            except BadInput as error:
                raise _under(f"[{index}]", error) from None
        return value


class MapOf:
    """`check_key` returns what is wrong with a key, or nothing."""

    def __init__(self, item: Shape, check_key: Callable[[str], str] = lambda key: "") -> None:
        self.item = item
        self.check_key = lru_cache(maxsize=4096)(check_key)

    def __call__(self, value: Any, root: "Object") -> Any:
        if type(value) is not dict:
            raise _wrong(value, "a mapping of `key: value` lines")
        for key, item in value.items():
            try:
                if not root.stored and (problem := self.check_key(key)):
                    raise BadInput("", problem)
                if item is not None:
                    value[key] = self.item(item, root)
            except BadInput as error:
                raise _under(key, error) from None
        return value


class Object:
    """`others` names the fields that do not bear on scheduling, and `form` shows a right value.

    A `closed` object has no room for unknown fields. `hints` maps a name that people write to the
    right form, anywhere beneath the root.
    """

    def __init__(
        self,
        fields: Mapping[str, Shape],
        others: str = "",
        form: str = "",
        closed: bool = False,
        hints: Mapping[str, str] | None = None,
    ) -> None:
        self.fields = dict(fields)
        self.others = frozenset(others.split())
        self.form = form
        self.closed = closed
        self.stored = False
        self.hints = {plain(name): hint for name, hint in (hints or {}).items()}

    @cached_property
    def for_stored(self) -> "Object":
        """For an object from an API server, which keeps any label or annotation: one tenant's
        mistake must not make a whole snapshot unreadable. Fields are still checked, for edits.
        """
        twin = copy.copy(self)
        twin.stored = True
        return twin

    def check(self, raw: Json) -> None:
        """Raises `BadInput` for the first fault."""
        self(raw, self)

    def __call__(self, value: Any, root: "Object") -> Any:
        if type(value) is not dict:
            raise _wrong(value, self.form or "a mapping of `key: value` lines")
        fields, others = self.fields, self.others
        for key, item in value.items():
            if key in others:
                continue
            shape = fields.get(key)
            try:
                if shape is None:
                    self._unknown(key, item, root)
                elif item is None:
                    if shape is EMPTY:
                        value[key] = {}  # a bare `basic:` means the choice, not its absence
                elif shape is not text or type(item) is not str:
                    value[key] = shape(item, root)
            except BadInput as error:
                raise _under(key, error) from None
        return value

    def _unknown(self, key: str, item: Any, root: "Object") -> None:
        if problem := _judge(self, root, key):
            raise BadInput("", problem)
        for inner in item if type(item) is dict and not root.stored else ():
            if inner not in _REFERENCE and plain(inner) in root.places:
                raise BadInput("", f"unknown field; {inner} belongs at {root.places[plain(inner)]}")

    @cached_property
    def places(self) -> dict[str, str]:
        """Where each scheduling field beneath this object belongs; the shallowest place wins."""
        places: dict[str, str] = {}
        level = list(self._below(""))
        for _ in range(10):
            for key, path, shape in level:
                if key not in _PLAIN_WORDS:
                    form = shape.form if isinstance(shape, Object) else ""
                    places.setdefault(plain(key), f"{path}: {form}" if form else path)
            level = [
                entry
                for _, path, shape in level
                if isinstance(shape, Object)
                for entry in shape._below(f"{path}.")
            ]
        return places | self.hints

    def _below(self, prefix: str) -> Iterator[tuple[str, str, Shape]]:
        for key, shape in self.fields.items():
            if isinstance(shape, ListOf) and isinstance(shape.item, Object):
                yield key, f"{prefix}{key}[]", shape.item
            else:
                yield key, prefix + key, shape


EMPTY = Object({}, form="{}")


@lru_cache(maxsize=4096)
def _judge(shape: Object, root: Object, key: str) -> str:
    """What is wrong with an unknown field, or nothing if it may be ignored."""
    near = closest(key, [*shape.fields, *shape.others])
    place = root.places.get(plain(key))
    if near in shape.fields and (not place or plain(near) == plain(key)):
        return f"unknown field; did you mean {near}?"
    if not place and not near:
        place = root.places.get(closest(key, root.places, 0.88))
    if place:
        return f"not read here; it belongs at {place}"
    if shape.closed and not root.stored:
        return f"unknown field; the form is {shape.form}"
    return ""

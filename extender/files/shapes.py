"""Checks a hand-written object against the shape of its scheduling fields.

Values that YAML leaves open are given their field's type, in place. An unknown field is ignored,
as one from a newer Kubernetes must be, unless it looks like a scheduling field that is misspelt or
misplaced: ignoring that would plan something other than what was meant.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from pydantic_core import CoreSchema, SchemaValidator, ValidationError
from pydantic_core import core_schema as cores

from extender.objects.kind import Json
from extender.translate.errors import BadInput, closest, plain, show
from extender.translate.quantity import Overflow, millis

# pydantic's own, or a function that gets the shape of the whole object and returns what to keep.
Shape: TypeAlias = CoreSchema | Callable[[Any, "Object"], Any]

integer, flag, anything = cores.int_schema(), cores.bool_schema(), cores.any_schema()
# By the first word of pydantic's name for an error.
_WANTED = {
    "int": "a whole number such as 4",
    "finite": "a whole number such as 4",
    "bool": "true or false",
    "list": "a list, with `- ` before each item",
    "dict": "a mapping of `key: value` lines",
}
# Too common to suggest a misplaced field.
_PLAIN_WORDS = frozenset({"name", "key", "value", "values", "type", "status", "kind", "mode"})
_REFERENCE = ("namespace", "uid")


def _wrong(value: Any, wanted: str) -> BadInput:
    return BadInput("", f"must be {wanted}, not {show(value)}")


def _first_fault(errors: ValidationError) -> BadInput:
    error = errors.errors(include_url=False)[0]
    fault = error.get("ctx", {}).get("error")
    if error["input"] is None:
        fault = BadInput("", "is empty")
    elif not isinstance(fault, BadInput):
        fault = _wrong(error["input"], _WANTED[error["type"].partition("_")[0]])
    steps = [step for step in (*error["loc"], fault.field) if step not in ("", "[key]")]
    path = "".join(f"[{each}]" if type(each) is int else f".{_step(str(each))}" for each in steps)
    return BadInput(path.removeprefix("."), fault.problem)


def _step(key: str) -> str:
    return key[:640] if key.isprintable() else ascii(key[:320])


def _schema(shape: Shape) -> CoreSchema:
    if not callable(shape):
        return shape
    return cores.with_info_plain_validator_function(lambda value, info: shape(value, info.context))


def text(value: Any, _: "Object") -> str:
    if value is None or isinstance(value, dict | list):
        raise _wrong(value, "a string")
    return str(value).lower() if isinstance(value, bool) else str(value)


def object_name(value: Any, root: "Object") -> str:
    """Looser than Kubernetes, but two names that look the same are the same."""
    spelt = text(value, root)
    if spelt.isascii() and spelt.isprintable() and " " not in spelt:
        return spelt
    raise BadInput("", f"takes lowercase letters, digits, '-' and '.', not {spelt[:80]!a}")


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


def list_of(item: Shape) -> CoreSchema:
    return cores.list_schema(_schema(item), strict=True, fail_fast=True, metadata={"item": item})


def map_of(item: Shape, check_key: Callable[[str], str] = lambda key: "") -> CoreSchema:
    """`check_key` returns what is wrong with a key, or nothing."""
    problem = lru_cache(maxsize=4096)(check_key)

    def key(name: str, root: Object) -> str:
        if not root.stored and problem(name):
            raise BadInput("", problem(name))
        return name

    return cores.dict_schema(_schema(key), cores.nullable_schema(_schema(item)), strict=True)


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
        if value is None and self is EMPTY:
            return {}  # a bare `basic:` means the choice, not its absence
        if type(value) is not dict:
            raise _wrong(value, self.form or _WANTED["dict"])
        for key, item in value.items():
            if key not in self.fields and key not in self.others:
                self._unknown(key, item, root)
        try:
            value.update(self._validator.validate_python(value, context=root))
        except ValidationError as errors:
            raise _first_fault(errors) from None
        return value

    @cached_property
    def _validator(self) -> SchemaValidator:
        fields = {
            key: cores.typed_dict_field(
                _schema(shape) if shape is EMPTY else cores.nullable_schema(_schema(shape))
            )
            for key, shape in self.fields.items()
        }
        return SchemaValidator(cores.typed_dict_schema(fields, total=False))

    def _unknown(self, key: str, item: Any, root: "Object") -> None:
        if problem := _judge(self, root, key):
            raise BadInput(_step(key), problem)
        for inner in item if type(item) is dict and not root.stored else ():
            if inner not in _REFERENCE and (place := root.places.get(plain(inner))):
                raise BadInput(_step(key), f"unknown field; {inner} belongs at {place}")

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
            item = None if callable(shape) else shape.get("metadata", {}).get("item")
            if isinstance(item, Object):
                yield key, f"{prefix}{key}[]", item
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

"""The error for input that cannot be read."""

import difflib
import re
import reprlib
from collections.abc import Iterable

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80
_SHORT.maxlevel = 2


class BadInput(ValueError):
    """`field` is a path such as `spec.containers[0].name`; `where` names the file and object."""

    def __init__(self, field: str, problem: str, where: str = "") -> None:
        super().__init__(field, problem, where)
        self.field = field
        self.problem = problem
        self.where = where

    def __str__(self) -> str:
        return ": ".join(part for part in (self.where, self.field, self.problem) if part)

    def at(self, where: str) -> "BadInput":
        """The same error, inside `where`."""
        return BadInput(self.field, self.problem, f"{where}: {self.where}" if self.where else where)


def show(value: object) -> str:
    """A user's value for a message: quoted, escaped and short."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a very long number"
    return _SHORT.repr(value)


def plain(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).lower()


def closest(name: str, names: Iterable[str], cutoff: float = 0.8) -> str:
    """The one of `names` that `name` seems to misspell, if any."""
    known = {plain(other): other for other in sorted(names)}
    found = difflib.get_close_matches(plain(name[:100]), known, 1, cutoff)
    return known[found[0]] if found else ""

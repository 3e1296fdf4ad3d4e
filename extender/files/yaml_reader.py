"""YAML to JSON values, without the guesses that lose what a person wrote.

A bare scalar becomes a number or a boolean only if that prints back as the same text. So `1.10`,
`007`, `no` and timestamps stay text, and the field's own type decides later what they mean.
Values are built from the parser's events, which keeps nesting and aliases bounded.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from extender.translate.errors import BadInput, show
from extender.translate.fields import copied

MAX_DEPTH = 100
MAX_ALIASED = 2_000_000  # values that aliases may add to one file

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"true": True, "false": False} | dict.fromkeys(("", "~", "null", "Null", "NULL"))
_NUMBER = re.compile(r"(?:0|-?[1-9][0-9]{0,17})(\.[0-9]{1,15})?")
_MERGE = object()
_HINTS = {
    "\t": "indent with spaces, not tabs",
    "\xa0": "replace the no-break spaces here with plain ones",
    "```": "remove the Markdown fence",
    "{{": "render templates first",
    " // ": "JSON and YAML have no // comments",
}


class Bare(str):
    """Text that stood without quotes, and must be written back so."""


@dataclass
class _Open:
    """A mapping or sequence whose end has not been reached."""

    value: Any
    anchor: str | None = None
    size: int = 1
    height: int = 1
    key: Any = None
    merged: Any = None


def documents(text: str, keep_bare: bool = False) -> Iterator[tuple[int, Any]]:
    """Each document, with the line that it starts on."""
    try:
        yield from _Composer(keep_bare).build(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        last = mark.line + 1 if mark else 0
        near = "".join(text.split("\n")[max(0, last - 2) : last])
        hint = next((f"; {hint}" for sign, hint in _HINTS.items() if sign in near), "")
        where = f"line {mark.line + 1}" if mark else ""
        raise BadInput("", f"not valid YAML: {error.problem}{hint}", where) from None
    except yaml.YAMLError as error:
        raise BadInput("", f"not valid YAML: {str(error).splitlines()[0]}") from None


class _Composer:
    def __init__(self, keep_bare: bool) -> None:
        self.keep_bare = keep_bare
        self.stack = [_Open([])]
        self.anchors: dict[str, _Open] = {}
        self.aliased = 0
        self.event: Any = None

    def build(self, text: str) -> Iterator[tuple[int, Any]]:
        line = 1
        for event in yaml.parse(text, _LOADER):
            self.event = event
            if len(self.stack) == 1 and isinstance(event, yaml.NodeEvent):
                line = self.event.start_mark.line + 1
            if isinstance(event, yaml.ScalarEvent):
                self._scalar(event)
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(self.stack) > MAX_DEPTH:
                    raise self._error(f"nested deeper than {MAX_DEPTH} levels")
                mapping = isinstance(event, yaml.MappingStartEvent)
                self.stack.append(_Open({} if mapping else [], event.anchor))
            elif isinstance(event, yaml.CollectionEndEvent):
                self._close(self.stack.pop())
            elif isinstance(event, yaml.AliasEvent):
                self._alias(event.anchor or "")
            elif isinstance(event, yaml.DocumentEndEvent):
                yield line, self.stack[0].value.pop()

    def _error(self, problem: str) -> BadInput:
        return BadInput("", problem, f"line {self.event.start_mark.line + 1}")

    def _scalar(self, event: yaml.ScalarEvent) -> None:
        value: Any = event.value
        top = self.stack[-1]
        if not event.style and event.tag != "tag:yaml.org,2002:str":
            if top.key is None and type(top.value) is dict:
                value = _MERGE if value == "<<" else value
            elif value in _WORDS:
                value = _WORDS[value]
            elif (found := _NUMBER.fullmatch(value)) and not found[1]:
                value = int(value)
            elif found and repr(float(value)) == value:
                value = float(value)
            elif self.keep_bare:
                value = Bare(value)
        if event.anchor:
            self.anchors[event.anchor] = _Open(value)
        self._add(value, 1, 1)

    def _close(self, done: _Open) -> None:
        if done.merged is not None:
            for base in done.merged if type(done.merged) is list else [done.merged]:
                if type(base) is not dict:
                    raise self._error("<< merges only mappings")
                done.value = {**base, **done.value}
        if done.anchor:
            self.anchors[done.anchor] = done
        self._add(done.value, done.size, done.height)

    def _alias(self, name: str) -> None:
        target = self.anchors.get(name)
        if target is None:
            raise self._error(f"the alias {show(name)} has no finished anchor before it")
        self.aliased += target.size
        if self.aliased > MAX_ALIASED:
            raise self._error(f"aliases expand to more than {MAX_ALIASED} values")
        if len(self.stack) + target.height > MAX_DEPTH:
            raise self._error(f"nested deeper than {MAX_DEPTH} levels")
        self._add(copied(target.value), target.size, target.height)

    def _add(self, value: Any, size: int, height: int) -> None:
        top = self.stack[-1]
        top.size += size
        top.height = max(top.height, height + 1)
        if type(top.value) is list:
            top.value.append(value)
        elif top.key is None:
            if isinstance(value, dict | list):
                raise self._error("a key must be text; render {{ templates }} first")
            top.key = value if value is _MERGE else str(value)
            if top.key in top.value or (value is _MERGE and top.merged is not None):
                key = "<<" if value is _MERGE else value
                raise self._error(
                    f"the key {show(key)} appears twice; separate objects with a line of ---"
                )
        else:
            if top.key is _MERGE:
                top.merged = value
            else:
                top.value[top.key] = value
            top.key = None

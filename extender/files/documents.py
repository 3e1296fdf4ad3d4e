"""Files, folders and standard input to single objects, each with the place that it came from."""

import codecs
import itertools
import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from extender.files import yaml_reader
from extender.objects.kind import Json
from extender.translate.errors import BadInput, show

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_JSON_START = re.compile(rb"\s*[\[{]")
_JSON_KEY = re.compile(r'[\s\[]*\{\s*"')
_GAP = re.compile(r"[\s\x1e\ufeff]*")


class Document(NamedTuple):
    raw: Json
    file: str
    line: int = 0  # where the YAML document starts
    number: int = 0  # among the file's objects
    maker: Json | None = None  # the job in the file, for an object that it would create

    @property
    def where(self) -> str:
        """The file and the object, for a message."""
        raw = self.maker or self.raw
        meta = raw.get("metadata")
        meta = meta if isinstance(meta, dict) else {}
        name = "/".join(str(meta[key]) for key in ("namespace", "name") if meta.get(key))
        name = name if meta.get("name") else f"(number {self.number} in the file)"
        what = f"{raw.get('kind') or 'object'} {name}"[:600]
        if self.maker:
            what += f", in the template of its {self.raw['kind']}"
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {what if what.isprintable() else ascii(what)}"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Names this object in any `BadInput` that is raised inside."""
        try:
            yield
        except BadInput as error:
            raise error.at(self.where) from None


def read_documents(paths: Sequence[str], keep_bare: bool = False) -> Iterator[Document]:
    """Every object in order, with lists unwrapped. `-` is standard input."""
    for path in dict.fromkeys(paths):
        for file, named in _files(path):
            label = "standard input" if file == "-" else file
            try:
                data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
                if named and len(data) < 1024 and not decode(data).strip():
                    raise BadInput("", "is empty; did the command that wrote it fail?")
                yield from documents_in(data, label, strict=named, keep_bare=keep_bare)
            except OSError as error:
                raise BadInput("", error.strerror or str(error), label) from None
            except BadInput as error:
                raise error.at(label) from None


def documents_in(
    data: bytes, label: str, *, strict: bool = True, keep_bare: bool = False
) -> Iterator[Document]:
    """The objects of one file's content. Unless `strict`, other values are passed over."""
    numbers = itertools.count(1)
    for line, value in _parse(data, keep_bare):
        for raw in _objects(value, strict):
            yield Document(raw, label, line, next(numbers))


def _files(path: str) -> list[tuple[str, bool]]:
    """(file, whether the user named it). A folder gives its manifests at any depth, by name."""
    folder = Path(path)
    if path in ("-", "") or not folder.is_dir():
        return [(path, True)]
    found = [
        (str(file), False)
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() in _SUFFIXES
        and not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]
    if not found:
        raise BadInput("", "the folder holds no .yaml, .yml or .json file", path)
    return found


def _parse(data: bytes, keep_bare: bool) -> list[tuple[int, Any]]:
    if _JSON_START.match(data):
        try:
            return [(0, orjson.loads(data))]
        except orjson.JSONDecodeError:
            pass  # several values, another encoding, or YAML's flow style
    text = decode(data)
    broken = None
    if _JSON_KEY.match(text, _skip(text, 0)):
        try:
            return [(0, value) for value in _json_stream(text)]
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            broken = BadInput("", f"not valid JSON: {error.msg}", place)
        except (RecursionError, ValueError):
            raise BadInput("", "not valid JSON: nested too deeply, or a number too long") from None
    try:
        # Joining files that Windows saved leaves byte order marks between the documents.
        return list(yaml_reader.documents(text.replace("\ufeff", ""), keep_bare))
    except BadInput as error:
        raise broken or error from None


def decode(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and 0 in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise BadInput("", "the file is compressed; unpack it first")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8-sig":
            raise BadInput("", f"not valid {encoding.upper()} at byte {error.start}") from None
        # Every name that a plan reads is ASCII; a legacy code page only changes free text.
        text = data.decode(encoding, errors="replace")
    return text.rstrip("\x1a\x00")


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _json_stream(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder()
    position = 0
    while (position := _skip(text, position)) < len(text):
        value, position = decoder.raw_decode(text, position)
        yield value


def _objects(value: Any, strict: bool) -> Iterator[Json]:
    """Unwraps lists. Unless `strict`, what is no Kubernetes object at all is passed over."""
    stack = [value]
    while stack:
        value = stack.pop()
        if value is None or value == {}:
            continue
        if isinstance(value, list):
            stack.extend(reversed(value))
        elif isinstance(value, dict) and _is_list(value):
            stack.extend(reversed(_items(value)))
        elif isinstance(value, dict) and (strict or value.keys() & {"apiVersion", "kind", "spec"}):
            yield value
        elif strict:
            raise BadInput(
                "",
                f"expected objects with apiVersion and kind, as `kubectl get -o yaml` prints "
                f"them, not {show(value)}",
            )


def _is_list(raw: Json) -> bool:
    kind = raw.get("kind")
    return kind == "List" or ("items" in raw and (kind is None or str(kind).endswith("List")))


def _items(raw: Json) -> list[Any]:
    """The items of a typed list, such as a PodList, do not repeat their kind."""
    if "items" not in raw or not isinstance(raw["items"], list | None):
        raise BadInput("items", "a List must hold a list of objects here")
    items: list[Any] = raw["items"] or []
    if kind := str(raw.get("kind") or "").removesuffix("List"):
        for item in items:
            if isinstance(item, dict):
                item.setdefault("apiVersion", raw.get("apiVersion"))
                item.setdefault("kind", kind)
    return items

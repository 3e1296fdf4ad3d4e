"""Labels for names that are too long to draw, such as a cloud gives its nodes and racks."""

import re
from collections import defaultdict
from collections.abc import Iterable

_WORD = re.compile(r"[A-Za-z0-9]{0,4}")
_LEAST = 6  # of each part, in a label of several


def labels_of(names: Iterable[str], most: int) -> dict[str, str]:
    """By name. Each label keeps what tells its name from the others, so no two are the same.

    It has about `most` characters, or more where the names differ in several places.
    """
    ordered = sorted(set(names))
    if all(len(name) <= most for name in ordered):
        return {name: name for name in ordered}
    labels, alike = {}, defaultdict(list)
    for index, name in enumerate(ordered):
        neighbours = (*ordered[max(0, index - 1) : index], *ordered[index + 1 : index + 2])
        end = _end(name, max((_shared(name, n) for n in neighbours), default=0))
        labels[name] = _cut(name, max(0, end - most), max(end, most))
        alike[labels[name]].append(name)
    for label, group in alike.items():
        for name in group if len(group) > 1 else ():
            end = _end(name, _shared(group[0], group[-1]))
            labels[name] = _cut(name, max(0, end - _LEAST), end).rstrip("…") + label
        if len({labels[name] for name in group}) < len(group):
            labels |= {name: name for name in group}
    return labels


def _shared(one: str, other: str) -> int:
    """The length of their common beginning."""
    differing = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _end(name: str, differs_at: int) -> int:
    """A little past that place, so that a number is not cut in two."""
    word = _WORD.match(name, min(differs_at + 1, len(name)))
    return word.end() if word else len(name)


def _cut(name: str, start: int, end: int) -> str:
    return ("…" if start else "") + name[start:end] + ("…" if end < len(name) else "")

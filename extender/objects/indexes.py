"""Matching many selectors against many label sets, without trying every pair."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Generic, TypeVar

from extender.objects.selectors import Labels, Selector

T = TypeVar("T", bound=Hashable)


class SelectorIndex(Generic[T]):
    """Things that have a selector, filed under one label that it requires."""

    def __init__(self) -> None:
        self._by_label: dict[tuple[str, str] | None, set[T]] = {}  # None: it requires none
        self._filed: dict[T, list[tuple[str, str] | None]] = {}

    def add(self, item: T, selector: Selector | None) -> None:
        self.discard(item)
        if selector is None:
            return
        choices = (
            [(each.key, value) for value in each.values]
            for each in selector.requirements
            if each.operator == "In"
        )
        self._filed[item] = [*min(choices, key=self._crowding, default=[None])]
        for label in self._filed[item]:
            self._by_label.setdefault(label, set()).add(item)

    def discard(self, item: T) -> None:
        for label in self._filed.pop(item, ()):
            self._by_label[label].discard(item)
            if not self._by_label[label]:
                del self._by_label[label]

    def candidates(self, labels: Labels) -> Iterator[T]:
        """Each one that matches, once, and few others."""
        for label in (None, *labels.items()):
            yield from self._by_label.get(label, ())

    def _crowding(self, labels: Iterable[tuple[str, str] | None]) -> int:
        return sum(len(self._by_label.get(label, ())) for label in labels)


class LabelIndex:
    """A fixed list of label sets. Each key is read once, when a selector first names it."""

    def __init__(self, labelled: Iterable[Labels]) -> None:
        self._labelled = list(labelled)
        self._by_key: dict[str, dict[str | None, list[int]]] = {}

    def candidates(self, selector: Selector | None) -> list[int]:
        """The positions of all that match and few others, in order."""
        if selector is None:
            return []
        choices = (
            [self._by_value(each.key).get(value, []) for value in each.values]
            for each in selector.requirements
            if each.operator == "In"
        )
        fewest = min(choices, key=lambda lists: sum(map(len, lists)), default=None)
        if fewest is None:
            return list(range(len(self._labelled)))
        return sorted(position for positions in fewest for position in positions)

    def _by_value(self, key: str) -> dict[str | None, list[int]]:
        if key not in self._by_key:
            by_value = self._by_key[key] = {}
            for position, labels in enumerate(self._labelled):
                by_value.setdefault(labels.get(key), []).append(position)
        return self._by_key[key]

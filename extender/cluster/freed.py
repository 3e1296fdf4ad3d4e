"""The nodes where room has come free, noted by the tables that count it."""

from collections.abc import Iterable


class Freed:
    """Room that a pod gives up and at once takes again, as when it is bound, has not come free.

    Nothing is noted while `noting` is off: on a replica that does not lead, and in a what-if.
    """

    def __init__(self) -> None:
        self.noting = False
        self._nodes: set[str] = set()
        self._released: dict[tuple[str, str], object] = {}  # by UID and node, with its terms
        self._settled: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._nodes or self._released)

    @property
    def has_settled(self) -> bool:
        return bool(self._settled)

    def note(self, nodes: Iterable[str]) -> None:
        """More can be had there than before."""
        if self.noting:
            self._nodes.update(nodes)

    def release(self, uid: str, node: str, terms: object = None) -> None:
        """`terms` are those on which a running pod had its room. A promise of room has none."""
        if self.noting and self._released.get((uid, node)) is None:
            self._released[uid, node] = terms

    def take_up(self, uid: str, node: str, terms: object) -> None:
        if (before := self._released.get((uid, node))) is None:
            self.settle(node)
        if before in (None, terms):
            self._released.pop((uid, node), None)

    def settle(self, node: str) -> None:
        """A pod has been bound there, or may be evicted again."""
        if self.noting:
            self._settled.add(node)

    def take(self) -> tuple[set[str], set[str], set[str]]:
        """Since the last call: the nodes with new room, those of them where no pod's exit has
        told kube-scheduler so, and the nodes where a pod has settled."""
        unseen = self._nodes | {node for (_, node), terms in self._released.items() if not terms}
        taken = unseen | {node for _, node in self._released}, unseen, self._settled
        self._nodes, self._released, self._settled = set(), {}, set()
        return taken

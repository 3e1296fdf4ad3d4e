"""The tree as the search sees it: what each group still needs, and which groups are alike."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from solver.problem import Group, Ints, Topology


@dataclass(frozen=True, eq=False)
class Subtree:
    """A group, less what its running members already provide."""

    group: Group
    need: int  # pods, or children that are not satisfied yet; 0 when the group is satisfied
    pending: tuple[tuple[int, int], ...]  # (shape, pods), each shape once
    kinds: tuple[tuple["Subtree", ...], ...]  # the children, with interchangeable ones together
    homes: frozenset[int]  # domains of its topology that hold its running members
    pods: int  # pending beneath it
    fewest: int  # pods that it takes to satisfy it
    kind: int

    @property
    def name(self) -> str:
        return self.group.name

    @property
    def topology(self) -> Topology | None:
        return self.group.topology

    @property
    def stranded(self) -> bool:
        """Whether its running members leave no domain for another pod."""
        return len(self.homes) > 1 or -1 in self.homes

    @property
    def children(self) -> list["Subtree"]:
        return [child for kind in self.kinds for child in kind]

    def walk(self) -> Iterator["Subtree"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def demand(self) -> Counter[int]:
        """Pending pods beneath it, by shape."""
        pods: Counter[int] = Counter()
        for part in self.walk():
            pods.update(dict(part.pending))
        return pods

    def required(self) -> Counter[int]:
        """Pods of each shape that every way of satisfying it places."""
        if not self.kinds:
            spare = self.pods - self.need
            return Counter({shape: pods - spare for shape, pods in self.pending if pods > spare})
        options = [child.required() for child in self.children if child.need]
        shapes = {shape for option in options for shape in option}
        return +Counter({s: sum(sorted(o[s] for o in options)[: self.need]) for s in shapes})

    def useful(self) -> Counter[int]:
        """The most pods of each shape in a placement from which none can be spared."""
        need = max(1, self.need)
        if not self.kinds:
            return Counter({shape: min(pods, need) for shape, pods in self.pending})
        options = [child.useful() for child in self.children]
        shapes = {shape for option in options for shape in option}
        return Counter({s: sum(sorted(o[s] for o in options)[-need:]) for s in shapes})

    def trunk(self) -> "Subtree":
        """The lowest group that has the whole tree beneath it."""
        children = self.children
        return children[0].trunk() if len(children) == 1 else self

    def batches(self, shape: int) -> tuple[Topology, int, int] | None:
        """A topology, m and z such that every plan has z groups of m pods, each in one domain."""
        trunk = self.trunk()
        open_ = [child for child in trunk.children if child.need]
        sizes = {child: child.required()[shape] for child in open_ if child.topology}
        if not any(sizes.values()):
            return None
        topology = max(sizes, key=sizes.__getitem__).topology
        alike = [pods for child, pods in sizes.items() if pods and child.topology is topology]
        count = trunk.need - (len(open_) - len(alike))
        return (topology, min(alike), count) if topology and count > 0 else None

    def divide(self, region: Ints) -> Ints:
        """Splits numbered sets of nodes by its topology. Nodes that it cannot use become -1."""
        if self.topology is None:
            return region
        for home in self.homes:
            region = np.where(self.topology.domain == home, region, -1)
        return divide(region, self.topology)


def divide(region: Ints, topology: Topology) -> Ints:
    """Splits numbered sets of nodes by domain. -1 is for a node in no set, or without the label."""
    usable = (region >= 0) & (topology.domain >= 0)
    divided = np.full(len(region), -1)
    keys = (region * len(topology.names) + topology.domain)[usable]
    divided[usable] = np.unique(keys, return_inverse=True)[1]
    return divided


def rebuilt(group: Group, change: Callable[[Group], Group]) -> Group:
    """The tree with `change` applied to every group, children first."""
    return change(replace(group, children=tuple(rebuilt(c, change) for c in group.children)))


def analyse(group: Group, known: dict[Hashable, int]) -> Subtree:
    """`known` numbers the kinds of group that have been seen so far."""
    children = [analyse(child, known) for child in group.children]
    by_kind: dict[int, list[Subtree]] = {}
    for child in sorted(children, key=lambda part: part.kind):
        by_kind.setdefault(child.kind, []).append(child)
    counts: Counter[int] = Counter()
    for shape, pods in group.pending:
        counts[shape] += pods
    pending = tuple(sorted((+counts).items()))
    if children:
        need = max(0, group.minimum - sum(child.need == 0 for child in children))
        fewest = sum(sorted(child.fewest for child in children if child.need)[:need])
    else:
        need = fewest = max(0, group.minimum - group.running)
    homes: frozenset[int] = frozenset()
    if group.topology is not None:
        domain = group.topology.domain
        homes = frozenset(int(domain[n]) for below in group.walk() for n in below.running_on)
    key = (need, pending, tuple(sorted(c.kind for c in children)), group.topology, homes)
    return Subtree(
        group=group,
        need=need,
        pending=pending,
        kinds=tuple(tuple(kind) for kind in by_kind.values()),
        homes=homes,
        pods=counts.total() + sum(child.pods for child in children),
        fewest=fewest,
        kind=known.setdefault(key, len(known)),
    )

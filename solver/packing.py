"""Places a tree greedily in the room that there is, with the preferences of the objective.

Groups go hardest first, each to the tightest domain that holds it, and pods go to the fullest
nodes. A failure proves nothing. `solver.greedy` reuses the walk and chooses by cost instead.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from solver.arrays import Floats, fill, float_sums
from solver.capacity import most_in
from solver.clock import Clock
from solver.guard import Guard, within
from solver.plan import Placement
from solver.problem import Ints, Mask, Topology
from solver.room import fitting, requests_on
from solver.task import Task
from solver.tree import Part

_TRIES = 4  # domains for each group and topology; the count of slots has ruled out most others


def pack(
    task: Task, room: Ints, clock: Clock, evicted: Mask | None = None
) -> tuple[Placement, ...]:
    """As many pods as the greedy can place, or none if it cannot satisfy the root."""
    packer = Packer(task, room, clock, evicted)
    if packer.place_all():
        return packer.placements()
    if task.root.fewest < task.root.pods and packer.place_minimum():
        packer.place_extras(task.root)
    return packer.placements()


class Packer:
    """Every step either succeeds or leaves the state as it was."""

    def __init__(self, task: Task, room: Ints, clock: Clock, evicted: Mask | None) -> None:
        self.task, self.room, self.clock = task, room.copy(), clock
        self.slots = task.slots(room)
        self.placed = {shape: np.zeros(task.size, dtype=np.int64) for shape in task.demand}
        self.guard = Guard(task, self.placed, evicted)
        self.log: list[tuple[Part, int, Ints, Ints]] = []  # leaf, shape, nodes, pods
        self._everywhere = np.arange(task.size)
        self._started: dict[Part, Ints] = {}  # the nodes that each started group keeps to
        self._whole = False  # whether a group starts with all its pods, or with its minimum

    def place_all(self) -> bool:
        self._whole = True
        return self._start(self.task.root, self._everywhere)

    def place_minimum(self) -> bool:
        self._whole = False
        return self._start(self.task.root, self._everywhere)

    def place_extras(self, part: Part) -> None:
        """Adds what still fits beneath a group that has started."""
        nodes = self._started[part]
        if part.pending:
            done: Counter[int] = Counter()
            for leaf, shape, _, pods in self.log:
                done[shape] += int(pods.sum()) if leaf is part else 0
            for shape, count in sorted(part.pending, key=lambda p: self.task.bulk[p[0]]):
                self._put(part, shape, count - done[shape], nodes)
        for kind in sorted(
            part.kinds, key=lambda kind: self._weight(kind[0]) / max(1, kind[0].pods)
        ):
            for child in kind:
                if child not in self._started and not self._start(child, nodes):
                    break
                self.place_extras(child)

    def placements(self) -> tuple[Placement, ...]:
        counts: Counter[tuple[str, int, int]] = Counter()
        for leaf, shape, nodes, pods in self.log:
            for node, count in zip(nodes.tolist(), pods.tolist(), strict=True):
                counts[leaf.name, shape, node] += count
        return tuple(Placement(*key, count) for key, count in counts.items())

    def _start(self, part: Part, nodes: Ints) -> bool:
        if not part.pods or part.stranded or self.clock.expired():
            return False
        wanted = part.demand() if self._whole else part.required()
        if any(self.slots[shape][nodes].sum() < pods for shape, pods in wanted.items()):
            return False
        mark = len(self.log)
        for region in self._regions(part, nodes, wanted):
            if self._children(part, region) if part.kinds else self._pods(part, region):
                self._started[part] = region
                return True
            self.undo(mark)
            for below in part.walk():
                self._started.pop(below, None)
        return False

    def _regions(self, part: Part, nodes: Ints, wanted: Counter[int]) -> Iterator[Ints]:
        """Sets of nodes to try: domains of the preferred topologies, then of the required one."""
        for topology in self.preferred(part):
            for region in islice(self._domains(part, topology, nodes, part.demand()), _TRIES):
                yield from islice(self._domains(part, part.topology, region, wanted), 1)
        yield from islice(self._domains(part, part.topology, nodes, wanted), _TRIES)

    def preferred(self, part: Part) -> tuple[Topology, ...]:
        return part.group.preferred

    def _domains(
        self, part: Part, topology: Topology | None, nodes: Ints, wanted: Counter[int]
    ) -> Iterator[Ints]:
        if topology is None:
            yield nodes
            return
        domain = topology.domain[nodes] + 1
        size = len(topology.names) + 1
        room = {s: float_sums(domain, self.slots[s][nodes], size) for s in part.demand()}
        usable = sum(room.values(), np.zeros(size)) >= max(1, part.fewest)
        usable[0] = False
        for shape, pods in wanted.items():
            usable &= room[shape] >= pods
        for home in {topology.domain[n] for group in part.group.walk() for n in group.running_on}:
            usable &= np.arange(size) == home + 1
        if usable.sum() > 1 and any(below.topology for c in part.children for below in c.walk()):
            region = np.full(self.task.size, -1)
            region[nodes] = domain
            most = most_in(self.task, part, self.room, self.slots, region, size)
            usable &= most >= max(1, wanted.total())
        found = np.flatnonzero(usable)
        if len(found) > 1:
            found = found[np.lexsort([key[found] for key in self.rank(part, domain, nodes, room)])]
        for best in found:
            yield nodes[domain == best]

    def rank(self, part: Part, domain: Ints, nodes: Ints, room: dict[int, Floats]) -> list[Floats]:
        """Sort keys for the domains, the last deciding: most pods, most preferred, tightest."""
        demand = part.demand()
        size = len(next(iter(room.values())))
        held, liked, spare = np.zeros(size), np.zeros(size), np.zeros(size)
        for shape, pods in demand.items():
            held += np.minimum(room[shape], pods)
            spare += room[shape] * self.task.bulk[shape]
            if (preference := self.task.problem.shapes[shape].preference) is not None:
                sums = np.bincount(domain, self.slots[shape][nodes] * preference[nodes], size)
                liked += pods * sums / np.maximum(room[shape], 1)
        return [spare, -liked, -held]

    def _weight(self, part: Part) -> float:
        return sum(self.task.bulk[shape] * pods for shape, pods in part.demand().items())

    def _hardness(self, part: Part) -> tuple[bool, float, bool, int]:
        """Sorts leaders first, then large pods, then the groups that a topology confines."""
        shapes = part.demand()
        return (
            any(map(self.guard.follows, shapes)),
            -max((self.task.bulk[shape] for shape in shapes), default=0),
            part.topology is None,
            -part.pods,
        )

    def _children(self, part: Part, nodes: Ints) -> bool:
        if self._whole:
            kinds = sorted((k for k in part.kinds if k[0].pods), key=lambda k: self._hardness(k[0]))
            met = sum(len(kind) for kind in kinds if kind[0].need) >= part.need
            return met and all(self._start(child, nodes) for kind in kinds for child in kind)
        options = [child for child in part.children if child.need or not part.need]
        options.sort(key=lambda c: self._weight(c) * max(1, c.need) / max(1, c.pods, len(c.kinds)))
        missing, failed = max(1, part.need), set()
        for child in sorted(options[:missing], key=self._hardness) + options[missing:]:
            if child.kind in failed or not self._start(child, nodes):
                failed.add(child.kind)
            elif (missing := missing - 1) == 0:
                return True
        return False

    def _pods(self, leaf: Part, nodes: Ints) -> bool:
        if leaf.pods < leaf.need:
            return False
        bulk, left = self.task.bulk, dict(leaf.pending)
        missing = leaf.pods if self._whole else max(1, leaf.need)
        required = leaf.demand() if self._whole else leaf.required()
        for shape in sorted(required, key=lambda s: (self.guard.follows(s), -bulk[s])):
            if self._put(leaf, shape, required[shape], nodes) < required[shape]:
                return False
            left[shape] -= required[shape]
            missing -= required[shape]
        for shape in sorted(left, key=lambda s: (self.guard.follows(s), bulk[s])):
            missing -= self._put(leaf, shape, min(missing, left[shape]), nodes)
        return missing == 0

    def _put(self, leaf: Part, shape: int, count: int, nodes: Ints) -> int:
        """Places up to `count` pods, and says how many it did."""
        left = count
        if left and (topology := self.guard.gathers(shape)) and not self.placed[shape].any():
            nodes = next(self._domains(leaf, topology, nodes, Counter({shape: count})), nodes)
        while left and not self.clock.expired():
            quotas = self.guard.quotas(shape)
            usable = nodes[self.slots[shape][nodes] > 0]
            for topology, quota in quotas:
                usable = usable[quota[topology.domain[usable]] > 0]
            if not len(usable):
                break
            chosen, pods = self.choose(shape, left, usable, bool(quotas))
            pods = fill(within(quotas, chosen, pods), left)
            left -= self.commit(leaf, shape, chosen[pods > 0], pods[pods > 0])
        return count - left

    def choose(self, shape: int, count: int, nodes: Ints, spare: bool) -> tuple[Ints, Ints]:
        """Nodes in order, with the pods for each. With `spare`, offers more than `count`."""
        slots, score = self.slots[shape][nodes], self._emptiness(shape, nodes)
        # One node that is already in use, if it holds them all, keeps the pods together.
        score -= 4 * ((slots >= count) & (score < 2))
        if (preference := self.task.problem.shapes[shape].preference) is not None:
            score -= 16.0 * preference[nodes]
        if not spare and count < len(nodes):
            best = np.flatnonzero(score <= np.partition(score, count - 1)[count - 1])
            nodes, slots, score = nodes[best], slots[best], score[best]
        order = np.argsort(score, kind="stable")
        return nodes[order], slots[order]

    def _emptiness(self, shape: int, nodes: Ints) -> Floats:
        """Below 2 for a node in use, from 2 to 4 for a whole one. Idle accelerators weigh most."""
        problem = self.task.problem
        room, capacity = self.room[nodes].T, problem.capacity[nodes].T
        requests = np.atleast_2d(requests_on(problem.shapes[shape], nodes)).max(axis=0)
        score, whole = np.zeros(len(nodes)), np.ones(len(nodes), dtype=np.bool_)
        accelerated, idle = ~whole, ~whole
        for column, resource in enumerate(problem.resources):
            if requests[column] or resource.accelerator:
                share = np.maximum(room[column], 0) / max(1, capacity[column].max())
                score += np.minimum(share, 1) * (1 if resource.accelerator else 0.1)
                untouched = room[column] >= capacity[column]
                whole &= untouched
                if resource.accelerator:
                    accelerated |= capacity[column] > 0
                    idle |= untouched & (capacity[column] > 0)
        # Daemons run everywhere, so a node counts as whole while all its accelerators are idle.
        score /= max(1, len(problem.resources))
        score[np.where(accelerated, idle, whole)] += 2
        return score

    def commit(self, leaf: Part, shape: int, nodes: Ints, pods: Ints) -> int:
        self.log.append((leaf, shape, nodes, pods))
        self._add(shape, nodes, pods)
        return int(pods.sum())

    def undo(self, mark: int) -> None:
        while len(self.log) > mark:
            _, shape, nodes, pods = self.log.pop()
            self._add(shape, nodes, -pods)

    def _add(self, shape: int, nodes: Ints, pods: Ints) -> None:
        task, shapes = self.task, self.task.problem.shapes
        self.placed[shape][nodes] += pods
        self.room[nodes] -= pods[:, None] * requests_on(shapes[shape], nodes)
        room = self.room[nodes]
        for other, slots in self.slots.items():
            fit = fitting(requests_on(shapes[other], nodes), room, task.demand[other])
            slots[nodes] = np.minimum(fit, task.limits[other][nodes] - self.placed[other][nodes])

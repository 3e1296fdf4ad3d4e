"""Places a tree greedily in the room that there is, with the preferences of the objective.

Groups go hardest first, each to the tightest domain that holds it, and pods go to the fullest
nodes. A failure proves nothing. `greedy.py` reuses the walk and chooses by cost instead.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice, takewhile

import numpy as np

from solver.bounding.capacity import most_in
from solver.check import check
from solver.heuristic.compact import fewest, needed
from solver.heuristic.guard import Guard
from solver.plan import Placement
from solver.prepare.arrays import NONE, Floats, fill_each, float_sums, sum_by
from solver.prepare.clock import Clock
from solver.prepare.room import Solution, fitting, requests_on
from solver.prepare.task import Task
from solver.prepare.tree import Subtree
from solver.problem import Ints, Mask, Topology

_TRIES = 4  # domains for each group and topology; the count of what fits has ruled out most others


def pack(task: Task, clock: Clock, victims: Ints = NONE) -> Solution | None:
    """As many pods as the greedy can place once `victims` are gone, if that satisfies the root."""
    evicted = task.units.mask(victims) if len(victims) else None
    packer = Packer(task, task.room_after(victims), clock, evicted)
    if not packer.place(whole=True) and task.root.fewest < task.root.pods and packer.place():
        packer.place_extras(task.root)
    solution = Solution(packer.placements(), victims)
    return solution if solution.placements and is_valid(task, solution) else None


def is_valid(task: Task, solution: Solution) -> bool:
    """The greedy keeps to the room and the tree by construction, but not to the rules."""
    plain = not task.rules and not task.balanced
    return plain or not check(task.problem, solution.placements, solution.units.tolist())


@dataclass(frozen=True, eq=False)
class Order:
    """So many pods of a shape for each of some leaves."""

    leaves: tuple[Subtree, ...]
    shape: int
    each: int


class Packer:
    """Every step either succeeds or leaves the state as it was."""

    def __init__(self, task: Task, room: Ints, clock: Clock, evicted: Mask | None) -> None:
        self.task, self.room, self.clock = task, room.copy(), clock
        self._headroom, self._seen = task.headroom(room), Counter[int]()
        self._changes: list[Ints] = []  # nodes whose room has changed
        self.placed = {shape: np.zeros(task.size, dtype=np.int64) for shape in task.demand}
        self.guard = Guard(task, self.placed, evicted)
        self.allowances = [each.allowance(evicted) for each in task.ceilings]
        self.log: list[tuple[Order, Ints, Ints]] = []  # with the nodes, and the pods on each
        self._started: dict[Subtree, Ints] = {}  # the nodes that each started group keeps to
        self._begun: dict[Subtree, Counter[int]] = {}  # the pods with which each leaf started
        self._whole = False  # whether a group starts with all its pods, or with its minimum

    def place(self, whole: bool = False) -> bool:
        self._whole = whole
        return self._start(self.task.root, np.arange(self.task.size))

    def place_extras(self, part: Subtree) -> None:
        """Adds what still fits beneath a group that has started."""
        nodes = self._started[part]
        for shape, count in sorted(part.pending, key=lambda pending: self.task.bulk[pending[0]]):
            self._put(Order((part,), shape, count - self._begun[part][shape]), nodes)
        for kind in sorted(
            part.kinds, key=lambda kind: self._weight(kind[0]) / max(1, kind[0].pods)
        ):
            for child in kind:
                if child not in self._started and not self._start(child, nodes):
                    break
                self.place_extras(child)

    def placements(self) -> tuple[Placement, ...]:
        counts: Counter[tuple[str, int, int]] = Counter()
        dealt: Counter[Order] = Counter()
        for order, nodes, pods in self.log:
            for node, count in zip(nodes.tolist(), pods.tolist(), strict=True):
                while count:
                    leaf, has = divmod(dealt[order], order.each)
                    taken = min(count, order.each - has)
                    counts[order.leaves[leaf].name, order.shape, node] += taken
                    dealt[order] += taken
                    count -= taken
        return tuple(Placement(*key, count) for key, count in counts.items())

    def _start(self, part: Subtree, nodes: Ints) -> bool:
        if not part.pods or part.stranded or self.clock.expired():
            return False
        wanted = part.demand() if self._whole else part.required()
        if any(self.headroom(shape)[nodes].sum() < pods for shape, pods in wanted.items()):
            return False
        mark = len(self.log)
        for region in self._regions(part, nodes, wanted):
            if self._children(part, region) if part.kinds else self._pods((part,), region):
                self._started[part] = region
                return True
            self.undo(mark)
            for below in part.walk():
                self._started.pop(below, None)
        return False

    def _regions(self, part: Subtree, nodes: Ints, wanted: Counter[int]) -> Iterator[Ints]:
        """Sets of nodes to try: domains of the preferred topologies, then of the required one."""
        levels = self.preferred(part)
        for index, topology in enumerate(levels):
            for domain in islice(self._domains(part, topology, nodes, part.demand()), _TRIES):
                for region in islice(self._domains(part, part.topology, domain, wanted), 1):
                    yield from self._compact(part, levels[:index], region)
        for region in islice(self._domains(part, part.topology, nodes, wanted), _TRIES):
            yield from self._compact(part, levels, region)

    def _compact(self, part: Subtree, levels: tuple[Topology, ...], nodes: Ints) -> Iterator[Ints]:
        """The fewest domains that hold the group by count, then some more, then all the nodes."""
        if levels and self._whole:
            room, pods = self._counted(part, nodes)
            running = [node for group in part.group.walk() for node in group.running_on]
            everywhere = sum_by(nodes, room, self.task.size)
            for tries in range(_TRIES):
                chosen = fewest(levels, everywhere, pods, running)[nodes]
                if chosen.all():
                    break
                yield nodes[chosen]
                pods = int(room[chosen].sum()) + 1 + pods * (2**tries - 1) // 8
        yield nodes

    def _counted(self, part: Subtree, nodes: Ints) -> tuple[Ints, int]:
        """The nodes' room and the group's size, in pods of the shape that takes most of it."""
        bulk, demand = self.task.bulk, part.demand()
        shape = max(demand, key=lambda shape: bulk[shape] * demand[shape])
        return self.headroom(shape)[nodes], demand[shape]

    def preferred(self, part: Subtree) -> tuple[Topology, ...]:
        return part.group.preferred

    def _domains(
        self, part: Subtree, topology: Topology | None, nodes: Ints, wanted: Counter[int]
    ) -> Iterator[Ints]:
        if topology is None:
            yield nodes
            return
        domain = topology.domain[nodes] + 1
        size = len(topology.names) + 1
        room = {s: float_sums(domain, self.headroom(s)[nodes], size) for s in part.demand()}
        usable = sum(room.values(), np.zeros(size)) >= max(1, part.fewest)
        usable[0] = False
        for shape, pods in wanted.items():
            usable &= room[shape] >= pods
        for home in {topology.domain[n] for group in part.group.walk() for n in group.running_on}:
            usable &= np.arange(size) == home + 1
        if usable.sum() > 1 and any(below.topology for c in part.children for below in c.walk()):
            region = np.full(self.task.size, -1)
            region[nodes] = domain
            headroom = {shape: self.headroom(shape) for shape in room}
            most = most_in(self.task, part, self.room, headroom, region, size)[1]
            usable &= most >= max(1, wanted.total())
        found = np.flatnonzero(usable)
        if len(found) > 1:
            keys = self.rank(part, domain, nodes, room)
            for level in takewhile(lambda level: level is not topology, self.preferred(part)):
                spans = needed(domain, level.domain[nodes] + 1, *self._counted(part, nodes), size)
                keys.insert(-1, spans.astype(np.float64))
            found = found[np.lexsort([key[found] for key in keys])]
        for best in found:
            yield nodes[domain == best]

    def rank(
        self, part: Subtree, domain: Ints, nodes: Ints, room: dict[int, Floats]
    ) -> list[Floats]:
        """Sort keys for the domains, the last deciding: most pods, most preferred, tightest."""
        demand = part.demand()
        size = len(next(iter(room.values())))
        held, liked, spare = np.zeros(size), np.zeros(size), np.zeros(size)
        for shape, pods in demand.items():
            held += np.minimum(room[shape], pods)
            spare += room[shape] * self.task.bulk[shape]
            if (preference := self.task.problem.shapes[shape].preference) is not None:
                sums = np.bincount(domain, self.headroom(shape)[nodes] * preference[nodes], size)
                liked += pods * sums / np.maximum(room[shape], 1)
        return [spare, -liked, -held]

    def _weight(self, part: Subtree) -> float:
        return sum(self.task.bulk[shape] * pods for shape, pods in part.demand().items())

    def _hardness(self, part: Subtree) -> tuple[bool, float, bool, int]:
        """Sorts leaders first, then large pods, then the groups that a topology confines."""
        shapes = part.demand()
        return (
            any(map(self.guard.follows, shapes)),
            -max((self.task.bulk[shape] for shape in shapes), default=0),
            part.topology is None,
            -part.pods,
        )

    def _children(self, part: Subtree, nodes: Ints) -> bool:
        options = [c for c in part.children if c.pods and (c.need or not part.need or self._whole)]
        if sum(child.need > 0 for child in options) < part.need:
            return False
        missing = len(options) if self._whole else max(1, part.need)
        weight = {
            k[0].kind: self._weight(k[0]) * k[0].fewest / max(1, k[0].pods) for k in part.kinds
        }
        options.sort(key=lambda child: weight[child.kind])
        chosen = [list(kind) for _, kind in groupby(options[:missing], lambda child: child.kind)]
        chosen.sort(key=lambda kind: self._hardness(kind[0]))
        failed = set()
        for kind in chosen + [[child] for child in options[missing:]]:
            if len(kind) > 1 and self._start_together(kind, nodes):
                missing -= len(kind)
                kind = []
            for child in kind:
                if child.kind in failed or not self._start(child, nodes):
                    failed.add(child.kind)
                    break
                missing -= 1
            if not missing or (failed and self._whole):
                break
        return not missing

    def _start_together(self, leaves: list[Subtree], nodes: Ints) -> bool:
        """Equal leaves that may go anywhere are placed as one, however many they are."""
        leaf, mark = leaves[0], len(self.log)
        if leaf.kinds or leaf.topology or any(map(self.preferred, leaves)):
            return False
        if len(leaf.pending) > 1 or not self._pods(tuple(leaves), nodes):
            self.undo(mark)
            return False
        self._started |= dict.fromkeys(leaves, nodes)
        return True

    def _pods(self, leaves: tuple[Subtree, ...], nodes: Ints) -> bool:
        """Places what the leaves must have, the largest first, and makes up the rest with small."""
        leaf, bulk = leaves[0], self.task.bulk
        pods, missing = leaf.demand(), leaf.pods if self._whole else max(1, leaf.need)
        begun = leaf.demand() if self._whole else leaf.required()
        if leaf.pods < leaf.need:
            return False
        for shape in sorted(begun, key=lambda s: (self.guard.follows(s), -bulk[s])):
            if self._put(Order(leaves, shape, begun[shape]), nodes) < begun[shape]:
                return False
        for shape in sorted(pods, key=lambda s: (self.guard.follows(s), bulk[s])):
            more = min(missing - begun.total(), pods[shape] - begun[shape])
            begun[shape] += self._put(Order(leaves, shape, more), nodes)
        self._begun |= dict.fromkeys(leaves, begun)
        return begun.total() == missing

    def _put(self, order: Order, nodes: Ints) -> int:
        """Places as much of the order as fits, and says how many pods every leaf has got."""
        shape = order.shape
        left = count = self._under_ceilings(shape, order.each * len(order.leaves))
        if left and not self.placed[shape].any() and (topology := self.guard.gathers(shape)):
            wanted = Counter({shape: count})
            nodes = next(self._domains(order.leaves[0], topology, nodes, wanted), nodes)
        while left and not self.clock.expired():
            quotas = self.guard.quotas(shape)
            usable = nodes[self.headroom(shape)[nodes] > 0]
            for topology, quota in quotas:
                usable = usable[quota[topology.domain[usable]] > 0]
            if not len(usable):
                break
            chosen, pods = self.choose(shape, left, usable, bool(quotas))
            for topology, quota in quotas:
                pods = fill_each(topology.domain[chosen], pods, quota)
            pods = np.clip(left - (np.cumsum(pods) - pods), 0, pods)
            left -= self.commit(order, chosen[pods > 0], pods[pods > 0])
        return (count - left) // len(order.leaves)

    def _under_ceilings(self, shape: int, count: int) -> int:
        for each, allowance in zip(self.task.ceilings, self.allowances, strict=True):
            if ask := int(each.ceiling.asks[shape]):
                asked = each.asked({s: int(pods.sum()) for s, pods in self.placed.items()})
                count = min(count, max(0, allowance - asked) // ask)
        return count

    def choose(self, shape: int, count: int, nodes: Ints, spare: bool) -> tuple[Ints, Ints]:
        """Nodes in order, with the pods for each. With `spare`, offers more than `count`."""
        headroom, score = self.headroom(shape)[nodes], self._emptiness(shape, nodes)
        # One node that is already in use, if it holds them all, keeps the pods together.
        score -= 4 * ((headroom >= count) & (score < 2))
        if (preference := self.task.problem.shapes[shape].preference) is not None:
            score -= 16.0 * preference[nodes]
        if not spare and count < len(nodes):
            best = np.flatnonzero(score <= np.partition(score, count - 1)[count - 1])
            nodes, headroom, score = nodes[best], headroom[best], score[best]
        order = np.argsort(score, kind="stable")
        return nodes[order], headroom[order]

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

    def commit(self, order: Order, nodes: Ints, pods: Ints) -> int:
        self.log.append((order, nodes, pods))
        self._add(order.shape, nodes, pods)
        return int(pods.sum())

    def undo(self, mark: int) -> None:
        while len(self.log) > mark:
            order, nodes, pods = self.log.pop()
            self._add(order.shape, nodes, -pods)

    def _add(self, shape: int, nodes: Ints, pods: Ints) -> None:
        self.placed[shape][nodes] += pods
        self.room[nodes] -= pods[:, None] * requests_on(self.task.problem.shapes[shape], nodes)
        self._changes.append(nodes)

    def headroom(self, shape: int) -> Ints:
        """(N,): how many more pods of the shape fit. Brought up to date only when asked for."""
        task, headroom = self.task, self._headroom[shape]
        if changes := self._changes[self._seen[shape] :]:
            nodes, self._seen[shape] = np.concatenate(changes), len(self._changes)
            requests = requests_on(task.problem.shapes[shape], nodes)
            fit = fitting(requests, self.room[nodes], task.demand[shape])
            headroom[nodes] = np.minimum(fit, task.limits[shape][nodes] - self.placed[shape][nodes])
        return headroom

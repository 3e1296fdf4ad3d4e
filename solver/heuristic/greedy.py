"""A first plan with victims, which bounds the exact search and stands in if time runs out.

It takes the cheapest room again and again, then lets back every victim that it can.

Example. Two pods of 2 GPUs are pending, and three nodes of 2 GPUs are full. Node 0 runs the pod
`a`. Nodes 1 and 2 share the unit `b`, with a pod on each. Priced whole, room costs 1, 2 and 2: the
greedy takes nodes 0 and 1, and evicts 3 pods. With `b` shared among its nodes, room costs 1 on
each. The younger `b` wins the tie, and evicting its 2 pods frees both nodes. The search tries both.
"""

from collections import Counter

import numpy as np

from solver.check import check
from solver.heuristic.balancing import beyond_balances, under_ceilings
from solver.heuristic.packing import Order, Packer, is_valid
from solver.prepare.arrays import NONE, Floats, cheapest, padded, ranges, slopes, starts
from solver.prepare.clock import Clock
from solver.prepare.room import Solution, requests_on, usage
from solver.prepare.task import Task
from solver.prepare.tree import Subtree
from solver.problem import Affinity, Ints, Mask, Topology

_ROUNDS = 48  # about how many times the prices may be brought up to date
_UNLIMITED = 2**62


def preempt(task: Task, clock: Clock, shared: bool) -> Solution | None:
    """With `shared`, a unit's cost is spread over its nodes, in the hope of using them all."""
    allowed = task.units.evictable.copy()
    for rule in task.rules:
        if isinstance(rule, Affinity):
            allowed[task.matched(rule)] = False
    while (greedy := _Preemptor(task, allowed, clock, shared)).place():
        solution = Solution(greedy.placements(), np.flatnonzero(greedy.evicted))
        solution = reprieve(task, under_ceilings(task, solution, allowed))
        if not (barred := beyond_balances(task, solution)).any():
            return solution if is_valid(task, solution) else None
        allowed &= ~barred
    return None


def reprieve(task: Task, solution: Solution) -> Solution:
    """Spares each victim whose room the placements do not need, the dearest first."""
    units, evicted = task.units, task.units.mask(solution.units)
    used = usage(task.problem, solution.placements)
    spare = np.where(used > 0, task.room_after(solution.units) - used, _UNLIMITED)
    pieces = np.flatnonzero(evicted[units.unit])
    # Most victims are plainly needed, which is quicker to see for all at once.
    needed = units.mask(
        units.unit[pieces[(units.frees[pieces] > spare[units.node[pieces]]).any(1)]]
    )
    doubtful = np.flatnonzero(evicted & ~needed)
    violating, pods = units.contested(evicted)[doubtful], solution.by_shape()
    for unit in doubtful[np.lexsort((-units.price[doubtful], ~violating))].tolist():
        own = units.pieces(np.array([unit]))
        if (units.frees[own] > spare[units.node[own]]).any():
            continue
        evicted[unit] = False
        if any(each.excess(pods, evicted) for each in task.ceilings) or (
            task.rules
            and task.ruled[unit]
            and check(task.problem, solution.placements, np.flatnonzero(evicted).tolist())
        ):
            evicted[unit] = True
        else:
            spare[units.node[own]] -= units.frees[own]
    return Solution(solution.placements, np.flatnonzero(evicted))


class _Preemptor(Packer):
    """`room` is what a node has with all allowed units gone. Tables say what using it costs."""

    def __init__(self, task: Task, allowed: Mask, clock: Clock, shared: bool) -> None:
        units = task.units
        self.units, self.allowed, self.evicted = units, allowed, units.mask()
        super().__init__(task, task.room_after(np.flatnonzero(allowed)), clock, self.evicted)
        self.allowances = [each.allowance(allowed) for each in task.ceilings]
        self._spent = np.zeros(len(units.allowed), dtype=np.int64)
        self._violations = units.violations.copy()
        hopes = min(task.useful.total(), task.size) if shared else 1
        self._parts = np.minimum(units.spread, hopes)
        self._evictions: list[Ints] = []  # in step with `log`
        self._tables: dict[int, Floats] = {}  # (N, k): the cost of k + 1 more pods
        self._stale = {shape: np.ones(task.size, dtype=np.bool_) for shape in task.demand}
        self._estimates: dict[tuple[int, int, int], tuple[Ints, Floats, Mask]] = {}
        leaves = len({p if p.topology else p.kind for p in task.root.walk() if not p.kinds})
        self._pace = min(1.0, max(0.34, 6 * leaves / _ROUNDS))

    def preferred(self, part: Subtree) -> tuple[Topology, ...]:
        return ()

    def rank(
        self, part: Subtree, domain: Ints, nodes: Ints, room: dict[int, Floats]
    ) -> list[Floats]:
        size = len(next(iter(room.values())))
        wanted = part.required() or Counter({min(room, key=self.task.bulk.__getitem__): 1})
        costs = [self._estimate(s, pods, domain, nodes, size) for s, pods in wanted.items()]
        return [*super().rank(part, domain, nodes, room), np.sum(costs, axis=0)]

    def _estimate(self, shape: int, pods: int, domain: Ints, nodes: Ints, size: int) -> Floats:
        """What the pods would cost in each domain. Siblings ask again, after few changes."""
        key = shape, pods, hash(domain.tobytes())
        known, costs, changed = self._estimates.get(key, (NONE, np.zeros(0), np.zeros(0, np.bool_)))
        if known is not nodes:
            costs, changed = np.zeros(size), np.ones(self.task.size, dtype=np.bool_)
        again = np.bincount(domain[changed[nodes]], minlength=size) > 0
        rows = again[domain]
        steps = slopes(self._table(shape, nodes[rows])[:, :pods])
        index = np.repeat(domain[rows], steps.shape[1])
        costs[again] = cheapest(index, steps.ravel(), pods, size)[0][again]
        self._estimates[key] = nodes, costs, np.zeros(self.task.size, dtype=np.bool_)
        return costs

    def _table(self, shape: int, nodes: Ints) -> Floats:
        if shape not in self._tables:
            most = min(int(self.headroom(shape).max()), self.task.useful[shape])
            self._tables[shape] = np.full((self.task.size, max(1, most)), np.inf)
        table, stale = self._tables[shape], nodes[self._stale[shape][nodes]]
        table[stale] = np.inf
        self._stale[shape][stale] = False
        if len(stale := stale[self.headroom(shape)[stale] > 0]):
            pods = np.arange(1, table.shape[1] + 1)[None, :]
            fits = pods <= self.headroom(shape)[stale, None]
            table[stale] = np.where(fits, self._cover(shape, stale, pods * fits)[0], np.inf)
        return table[nodes]

    def _cover(self, shape: int, nodes: Ints, pods: Ints) -> tuple[Floats, Ints, Mask]:
        """For each node and number of pods: evicts all, then lets back the dearest that fit.

        Returns the costs, the units of each node, and which of them go for the last number.
        """
        units = self.units
        owner, pieces = ranges(units.first[nodes], units.first[nodes + 1] - units.first[nodes])
        live = (self.allowed & ~self.evicted)[units.unit[pieces]]
        owner, pieces = owner[live], pieces[live]
        first, unit = starts(owner, len(nodes)), units.unit[pieces]
        price = (units.price[unit] + units.weights[0] * self._violations[unit]) / self._parts[unit]
        requests = requests_on(self.task.problem.shapes[shape], nodes)
        requests = np.broadcast_to(requests, (len(nodes), self.room.shape[1]))
        spare, frees, worth = [], [], np.full(len(pieces), 1e-9)
        for column in np.flatnonzero(requests.any(axis=0)):
            amounts, each = units.frees[pieces, column], requests[:, column, None]
            left = np.where(each > 0, self.room[nodes, column, None] - pods * each, _UNLIMITED)
            lack = np.bincount(owner, amounts, len(nodes)) - left.min(axis=1)
            if (lack > -1).any():
                worth += np.clip(amounts / np.maximum(lack, 1)[owner], 0, (lack > 0)[owner])
                spare.append(left)
                frees.append(np.append(amounts, 0))
        grid = padded(first[:-1], np.diff(first), np.arange(len(pieces)), len(pieces))
        order = np.argsort(np.append(-price / np.sqrt(worth), 0)[grid], axis=1)
        grid = np.take_along_axis(grid, order, axis=1)
        price = np.append(price, 0)
        costs, goes = np.zeros(pods.shape), np.zeros(grid.shape, dtype=np.bool_)
        for place, piece in enumerate(grid.T):
            sizes = [amounts[piece, None] for amounts in frees]
            stays = np.ones(pods.shape, dtype=np.bool_)
            for left, size in zip(spare, sizes, strict=True):
                stays &= left >= size
            for left, size in zip(spare, sizes, strict=True):
                left -= stays * size
            costs += ~stays * price[piece, None]
            goes[:, place] = ~stays[:, -1]
        return costs, np.append(unit, -1)[grid], goes

    def choose(self, shape: int, count: int, nodes: Ints, spare: bool) -> tuple[Ints, Ints]:
        table = self._table(shape, nodes)[:, :count]
        each = (table / np.arange(1, table.shape[1] + 1))[:, ::-1]
        pods, cost = table.shape[1] - each.argmin(axis=1), each.min(axis=1)
        if (preference := self.task.problem.shapes[shape].preference) is None:
            order = np.argsort(cost, kind="stable")
        else:
            order = np.lexsort((-preference[nodes], cost.astype(np.float32)))
        nodes, pods, cost = nodes[order], pods[order], cost[order]
        # Each eviction changes what the others cost, so only some of the pods go at once.
        before = np.cumsum(pods) - pods
        taken = (before + pods <= count) & ((before < count * self._pace) | (cost == 0))
        taken &= cost <= max(cost[0], 1) * 4
        return nodes[taken], pods[taken]

    def commit(self, order: Order, nodes: Ints, pods: Ints) -> int:
        """Evicts for each node in turn, but passes over those whose budgets others have spent."""
        _, grid, goes = self._cover(order.shape, nodes, pods[:, None])
        units, done = self.units, np.ones(len(nodes), dtype=np.bool_)
        goes &= grid >= 0
        spent, fresh = self._spent.copy(), units.mask()
        budgeted = (goes & units.budgeted[grid]).any(axis=1) if units.count else ~done
        for row in np.flatnonzero(budgeted).tolist():
            chosen = grid[row, goes[row]]
            chosen = chosen[~fresh[chosen]]
            after = spent + units.spending(chosen)
            added = np.maximum(after - np.maximum(spent, units.allowed), 0).sum()
            if added > self._violations[chosen].sum():
                done[row] = False
                if row == 0:  # its own victims overspend a budget, which their prices hid
                    chosen = chosen[units.budgeted[chosen]]
                    blamed = chosen[np.argsort(self._violations[chosen], kind="stable")[:1]]
                    self._violations[blamed] += 1
                    self._touch(blamed)
            else:
                spent, fresh[chosen] = after, True
        self._evictions.append(np.unique(grid[goes & done[:, None]]))
        self._evict(self._evictions[-1], nodes, True)
        return super().commit(order, nodes[done], pods[done])

    def undo(self, mark: int) -> None:
        while len(self._evictions) > mark:
            self._evict(self._evictions.pop(), self.log[len(self._evictions)][1], False)
        super().undo(mark)

    def _evict(self, chosen: Ints, nodes: Ints, evicted: bool) -> None:
        units = self.units
        self.evicted[chosen] = evicted
        self._touch(chosen, nodes)
        if (spending := units.spending(chosen)).any():
            self._spent += spending if evicted else -spending
            violations = units.violations_after(self._spent)
            if evicted:
                violations = np.maximum(violations, self._violations)
            self._touch(np.flatnonzero(violations != self._violations))
            self._violations = violations

    def _touch(self, changed: Ints, nodes: Ints = NONE) -> None:
        nodes = np.concatenate((nodes, self.units.node[self.units.pieces(changed)]))
        for stale in (*self._stale.values(), *(e[2] for e in self._estimates.values())):
            stale[nodes] = True

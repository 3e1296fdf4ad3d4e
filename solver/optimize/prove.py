"""Improves on an incumbent until no cheaper plan can exist, or time runs out.

Bounds first cut the cluster down to the nodes that a cheaper plan could use. What remains is solved
region by region, the most promising first, one level of the objective at a time.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from solver.bounding.bounds import Sieve, main_shape
from solver.bounding.covers import Covers, list_covers
from solver.exact.model import Model
from solver.exact.narrow import Narrower
from solver.exact.program import Linear
from solver.heuristic.greedy import reprieve
from solver.prepare.clock import Clock, OutOfTimeError
from solver.prepare.room import Solution
from solver.prepare.task import Scope, Task
from solver.prepare.units import Levels
from solver.problem import Topology
from solver.racks.search import RackSearch

_MANY_LOADS = 3000
_QUICK_LEVELS = 3


class SearchSpace:
    """Where a plan that costs less than `limit` may lie or, with `equal`, one that costs no more.

    Covers keep only the cheapest victims, which need not be the fewest. So they are left out, with
    `listed` false, when `max_victims` has to be kept.
    """

    def __init__(self, task: Task, limit: Levels, equal: bool, listed: bool) -> None:
        self._task, self._equal, self._listed = task, equal, listed
        self._shape, self._updated = main_shape(task), False
        self._covers: Covers | None = None  # of the main shape alone
        self.scope = Scope.of(task, task.units.affordable(limit, equal), extras=equal)
        regions = np.unique(task.region[self.scope.nodes]).tolist()
        # The regions still in question, the most promising first, each with a lower bound.
        self.floors: dict[int, Levels] = dict.fromkeys(regions, (0,) * len(limit))
        self.sift(limit)

    def sift(self, limit: Levels) -> None:
        self._limit = limit
        if self._shape is None or not self.floors or (self._equal and not any(limit)):
            return
        units = self.scope.units & self._task.units.affordable(limit, self._equal)
        self._narrow(replace(self.scope, units=units))
        sifted = Sieve(self._task, self.scope, self._shape, self._covers).sift(limit, self._equal)
        may_fit = sorted(self.floors.keys() & sifted.floors, key=sifted.promise.__getitem__)
        self.floors = {r: max(self.floors[r], sifted.floors[r]) for r in may_fit}
        self._covers = self._covers and self._covers.only(sifted.covers)
        self._narrow(replace(self.scope, limits=self.scope.limits | {self._shape: sifted.limit}))

    def _narrow(self, scope: Scope) -> None:
        """Takes the scope, less the regions that are no longer in question."""
        self.scope = scope.on(np.isin(self._task.region, list(self.floors)))
        if (covers := self._covers) is not None:
            limits = self.scope.limits[covers.shapes[0]][covers.node]
            self._covers = covers.only(covers.load[:, 0] <= limits)

    def sharpen(self, limit: Levels, clock: Clock) -> None:
        """Sifts again, with what each load really costs."""
        if self._shape is not None and self._listed and self.floors and not clock.expired():
            self._narrow(self.scope)
            alone = replace(self.scope, limits={self._shape: self.scope.limits[self._shape]})
            self._covers = list_covers(self._task, alone, clock)
            if not clock.expired():
                self.sift(limit)

    def update(self, limit: Levels, clock: Clock) -> None:
        """Catches up with the incumbent before the next region is taken."""
        if limit < self._limit:
            self.sift(limit)
        loads = sum(int(pods.sum()) for pods in self.scope.limits.values())
        # Sharpening costs much less once the most promising region has lowered the incumbent.
        postpone = not self._updated and len(self.floors) > 1 and loads > _MANY_LOADS
        if self._covers is None and not postpone:
            self.sharpen(limit, clock)
        self._updated = True

    def model(
        self, region: int, limit: Levels, clock: Clock, levels: tuple[Topology, ...] = ()
    ) -> Model:
        task = self._task
        scope = self.scope.on(task.region == region)
        scope = replace(scope, units=scope.units & task.units.affordable(limit, self._equal))
        if self._covers is not None and len(scope.limits) == 1:
            covers = self._covers.only(task.region[self._covers.node] == region)
            cover, unit = covers.all_victims()
            too_dear = np.bincount(cover[~scope.units[unit]], minlength=len(covers.node))
            return Model(task, scope, covers.only(too_dear == 0), clock, levels)
        listed = self._listed and not clock.expired()
        return Model(
            task, scope, list_covers(task, scope, clock) if listed else None, clock, levels
        )


@dataclass(frozen=True)
class _Branch:
    """Part of a region's model, with the levels before `level` held at the incumbent's cost."""

    model: Model
    program: Linear
    level: int
    floor: Levels


class Proof:
    """`floor` is a lower bound on every plan, and meets `cost` when `best` is proven."""

    def __init__(self, task: Task, best: Solution, clock: Clock) -> None:
        self._task, self._clock = task, clock
        self.best, self.cost = best, task.units.levels(best.units)
        self.floor: Levels = (0,) * len(self.cost)
        self._open: list[_Branch] = []  # may beat the incumbent at the current level
        self._tied: list[_Branch] = []  # may equal it there, and beat it further down

    def offer(self, solution: Solution | None) -> None:
        if solution is not None and (cost := self._task.units.levels(solution.units)) < self.cost:
            self.best, self.cost = solution, cost

    def run(self, listed: bool = True, racks: RackSearch | None = None) -> None:
        if racks is not None and self.floor < self.cost:
            racks.offer(self.best)
            racks.prove(self._clock)
            self.offer(racks.best)
            self.floor = max(self.floor, racks.floor)
        if self.floor >= self.cost or self._clock.expired():
            return
        space = SearchSpace(self._task, self.cost, equal=False, listed=listed)
        for level in range(len(self.cost)):
            if self.cost[level] and not self._clock.expired():
                self._open, self._tied = self._tied[::-1], []
                with suppress(OutOfTimeError):
                    self._settle(space, level)
        floors = [branch.floor for branch in self._open + self._tied]
        self.floor = max(self.floor, min([self.cost, *floors, *space.floors.values()]))

    def _settle(self, space: SearchSpace, level: int) -> None:
        """Brings one level to its optimum over all regions."""
        while not self._clock.expired():
            if self._open:
                self._search(self._open.pop(), level)
                continue
            space.update(self.cost, self._clock)
            goal = self.cost[: level + 1]
            region = next((r for r, floor in space.floors.items() if floor < goal), None)
            if region is None:
                return
            model = space.model(region, self.cost, self._clock)
            self._open.append(_Branch(model, model.program.linear(), 0, space.floors.pop(region)))

    def _search(self, branch: _Branch, level: int) -> None:
        model = branch.model
        if branch.floor >= self.cost:
            return
        program = hold(model, branch.program, self.cost[:level], self._clock, branch.level)
        if program is None:
            return
        stage = Narrower(program, model.level(level), self._clock)
        if stage.bound < self.cost[level]:
            if (halves := stage.split(model.gates, self.cost[level])) is not None:
                floor = max(branch.floor, self._floor(level, stage.bound))
                self._open += [_Branch(model, half, level, floor) for half in halves]
                return
            answer = stage.minimize(self.cost[level] - 1)
            if not answer.finished:
                # CP-SAT may stop just short of the deadline. No later level may count as settled.
                self._clock = self._clock.within(0)
            if answer.values is not None:
                self.offer(reprieve(self._task, model.solution(answer.values)))
        if stage.bound <= self.cost[level]:
            floor = max(branch.floor, self._floor(level, stage.bound))
            # If time ran out instead, this only records the bound.
            self._tied.append(_Branch(model, stage.within(self.cost[level]), level + 1, floor))

    def _floor(self, level: int, bound: int) -> Levels:
        return (*self.cost[:level], bound, *[0] * (len(self.cost) - level - 1))


def quick_floor(task: Task) -> Levels:
    """A bound for a search that ended with none: at the lowest priority that may be enough."""
    depth, most = task.units.depth, int(task.units.amount.sum()) + 1
    for level in reversed(range(max(1, depth - _QUICK_LEVELS), depth)):
        limit = (*[0] * level, most, *[0] * (depth - level - 1))
        if floors := SearchSpace(task, limit, equal=False, listed=False).floors:
            return max(
                min(floors.values()), (*[0] * level, int(level < depth - 1), *limit[level + 1 :])
            )
    return (0,) * depth


def hold(
    model: Model, program: Linear, cost: Levels, clock: Clock, first: int = 0
) -> Linear | None:
    """Keeps each level from `first` on within `cost`. None if that is impossible."""
    for level in range(first, len(cost)):
        objective = model.level(level)
        if not cost[level]:
            program = program.without(objective)
        elif (stage := Narrower(program, objective, clock)).bound <= cost[level]:
            program = stage.within(cost[level])
        else:
            return None
    return program

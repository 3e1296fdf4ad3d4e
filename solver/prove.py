"""Improves on an incumbent until no cheaper plan can exist, or time runs out.

Bounds first cut the cluster down to the nodes that a cheaper plan could use. What remains is solved
region by region, the most promising first, one level of the objective at a time.
"""

from dataclasses import replace

import numpy as np

from solver.bounds import main_shape, sift
from solver.clock import Clock
from solver.covers import Covers, list_covers
from solver.greedy import reprieve
from solver.model import Model
from solver.narrow import Narrower
from solver.room import Solution
from solver.scope import Scope
from solver.task import Task
from solver.units import Levels


class Field:
    """Where a plan that costs less than `limit` may lie or, with `equal`, one that costs no more.

    Covers keep only the cheapest victims, which need not be the fewest. So they are left out, with
    `listed` false, when `max_victims` has to be kept.
    """

    def __init__(self, task: Task, limit: Levels, equal: bool, listed: bool) -> None:
        self._task, self._equal, self._listed = task, equal, listed
        self._shape = main_shape(task)
        self._covers: Covers | None = None  # of the main shape alone
        self.scope = Scope.of(task, task.units.affordable(limit, equal), extras=equal)
        regions = np.unique(task.region[self.scope.nodes]).tolist()
        self.floors: dict[int, Levels] = dict.fromkeys(regions, (0,) * len(limit))
        self.sift(limit)

    def sift(self, limit: Levels) -> None:
        if self._shape is None or not self.floors or (self._equal and not any(limit)):
            return
        sifted = sift(self._task, self.scope, self._shape, limit, self._equal, self._covers)
        self.floors = {
            region: max(floor, self.floors[region])
            for region, floor in sifted.floors.items()
            if region in self.floors
        }
        scope = replace(self.scope, limits=self.scope.limits | {self._shape: sifted.limit})
        self.scope = scope.on(np.isin(self._task.region, list(self.floors)))
        if self._covers is not None:
            limits = self.scope.limits[self._shape][self._covers.node]
            self._covers = self._covers.only(sifted.covers & (self._covers.load[:, 0] <= limits))

    def sharpen(self, limit: Levels, clock: Clock) -> None:
        """Sifts again, with what each load really costs."""
        if self._shape is not None and self._listed and self.floors:
            alone = replace(self.scope, limits={self._shape: self.scope.limits[self._shape]})
            self._covers = list_covers(self._task, alone, clock)
            self.sift(limit)

    def model(self, region: int, limit: Levels, clock: Clock) -> Model:
        task = self._task
        scope = self.scope.on(task.region == region)
        scope = replace(scope, units=scope.units & task.units.affordable(limit, self._equal))
        if self._covers is not None and len(scope.limits) == 1:
            covers = self._covers.only(task.region[self._covers.node] == region)
            cover, unit = covers.all_victims()
            too_dear = np.bincount(cover[~scope.units[unit]], minlength=len(covers.node))
            return Model(task, scope, covers.only(too_dear == 0))
        return Model(task, scope, list_covers(task, scope, clock) if self._listed else None)


class Proof:
    """`floor` is a lower bound on every plan, and meets `cost` when `best` is proven."""

    def __init__(self, task: Task, best: Solution, clock: Clock) -> None:
        self._task, self._clock = task, clock
        self.best, self.cost = best, task.units.levels(best.units)
        self.floor: Levels = (0,) * len(self.cost)

    def offer(self, solution: Solution | None) -> bool:
        if solution is None or (cost := self._task.units.levels(solution.units)) >= self.cost:
            return False
        self.best, self.cost = solution, cost
        return True

    def run(self, listed: bool = True) -> None:
        if self.floor >= self.cost or self._clock.expired():
            return
        field = Field(self._task, self.cost, equal=False, listed=listed)
        if not self._clock.expired():
            field.sharpen(self.cost, self._clock)
        while field.floors and not self._clock.expired():
            region = min(field.floors, key=field.floors.__getitem__)
            before = self.cost
            floor = self._descend(field.model(region, self.cost, self._clock))
            if floor is None:
                del field.floors[region]
            else:
                field.floors[region] = max(floor, field.floors[region])
            if self.cost < before and not self._clock.expired():
                field.sift(self.cost)
        self.floor = max(self.floor, min([self.cost, *field.floors.values()]))

    def _descend(self, model: Model) -> Levels | None:
        """Takes the cheapest plan of a model if it is better. If unfinished, returns a bound."""
        program = model.program.linear()
        for level in range(len(self.cost)):
            objective = model.level(level)
            if not self.cost[level]:
                program = program.without(objective)
                continue
            stage = Narrower(program, objective, self._clock)
            answer = stage.minimize(self.cost[level] - 1)
            if answer.values is not None:
                self.offer(reprieve(self._task, model.solution(answer.values)))
            if not answer.finished:
                return (*self.cost[:level], stage.bound, *[0] * (len(self.cost) - level - 1))
            if stage.bound > self.cost[level] or not any(self.cost[level + 1 :]):
                return None
            program = stage.within(self.cost[level])
        return None

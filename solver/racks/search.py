"""A first plan rack by rack, and the proof that none is cheaper, one level at a time."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from solver.bounding.capacity import most_pods
from solver.exact.engine import run_sat
from solver.exact.narrow import Narrower
from solver.heuristic.greedy import reprieve
from solver.prepare.clock import Clock, OutOfTimeError
from solver.prepare.room import Solution
from solver.prepare.task import Scope, Task
from solver.prepare.units import Levels
from solver.problem import Ints, Mask
from solver.racks.combine import Combination, Pricing
from solver.racks.region import Fills, Racks
from solver.racks.replicas import Replicas, replicas_of

_FIRST_ROUNDS, _FIRST_EFFORT = 4, 0.2
_STEEPNESS = 30.0  # how much more each level weighs than the next, for the first plan


@dataclass(eq=False)
class _Region:
    racks: Racks
    fills: Fills
    lowest: int = 0  # no plan here is lower at the current level


class RackSearch:
    """`floor` is a lower bound on every plan, and meets `cost` when `best` is proven."""

    def __init__(self, task: Task, replicas: Replicas) -> None:
        self._task, self.replicas, self._started = task, replicas, False
        self.best: Solution | None = None
        self.cost: Levels = ()
        self.floor: Levels = ()
        self._regions: list[_Region] | None = None

    @classmethod
    def of(cls, task: Task) -> "RackSearch | None":
        replicas = replicas_of(task)
        return None if replicas is None else cls(task, replicas)

    def offer(self, solution: Solution | None) -> None:
        if solution is not None:
            cost = self._task.units.levels(solution.units)
            if self.best is None or cost < self.cost:
                self.best, self.cost = solution, cost

    def start(self, clock: Clock) -> Solution | None:
        """A first plan, if one is found. Few units are listed at first, as that is much quicker."""
        units, self._started = self._task.units, True
        with suppress(OutOfTimeError):
            for allowed in self._ceilings():
                regions = self._guess(allowed, clock)
                if self.best and not (units.affordable(self.cost, False) & ~allowed).any():
                    self._regions = regions
                    break
        return self.best

    def _ceilings(self) -> Iterator[Mask]:
        """The units up to the lowest priority that may do, up to the next, and all that may."""
        task, units, tries = self._task, self._task.units, 2
        for level in reversed(range(1, units.depth)):
            allowed = units.evictable & (units.level >= level) & (units.violations == 0)
            if tries and most_pods(task, task.room_after(np.flatnonzero(allowed))):
                tries -= 1
                yield allowed
        yield units.affordable(self.cost, equal=True) if self.best else units.evictable

    def _guess(self, allowed: Mask, clock: Clock) -> list[_Region]:
        """The regions, the most promising first, and a plan in the first that has one."""
        task, units, scope = self._task, self._task.units, Scope.of(self._task, allowed)
        levels = np.union1d(0, units.level[allowed])
        weights = np.zeros(units.depth)
        weights[levels] = min(_STEEPNESS, 1e6 ** (1 / len(levels))) ** np.arange(len(levels))[::-1]
        weights[1:] /= units.amount.mean() if units.count else 1
        penalty = 10 * weights[0] * self.replicas.pods.sum()
        found = []
        for region in np.unique(task.region[scope.nodes]).tolist():
            racks = Racks(task, self.replicas, scope.on(task.region == region), clock)
            pricing = Pricing(racks, racks.none, weights, ())
            pricing.seed(clock)
            if task.region.max() > 0:  # to compare the regions
                pricing.step(penalty, clock)
            found.append((pricing.value, region, racks, pricing))
        found.sort()
        for _, _, racks, pricing in found:
            rounds = clock.within(clock.left() / 3)  # any plan is better than none
            with suppress(OutOfTimeError):
                for _ in range(_FIRST_ROUNDS):
                    pricing.step(penalty, rounds)
            choice = Combination(racks, pricing.fills, (), pricing.tracked, relaxed=False)
            objective = choice.levels @ weights
            objective = np.ceil(objective * 2**30 / objective.max(initial=1)).astype(np.int64)
            values = run_sat(choice.program, objective, clock, _FIRST_EFFORT).values
            if values is not None:
                self._take(racks, pricing.fills, values)
                break
        return [_Region(racks, pricing.fills) for _, _, racks, pricing in found]

    def _take(self, racks: Racks, fills: Fills, values: Ints) -> None:
        chosen = fills.only(values[: len(fills.rack)] > 0)
        self.offer(reprieve(self._task, racks.solution(chosen)))

    def prove(self, clock: Clock) -> None:
        """Ends when `best` is proven, time is up, or there are too many covers or fills to list."""
        if not self._started:
            self.start(clock)
        if (regions := self._regions) is None:
            return
        sound = all(region.racks.exact for region in regions)
        for level in range(len(self.cost)):
            # A level that cannot be settled leaves the later ones some time.
            step = clock.within(clock.left() * (0.6 if any(self.cost[level + 1 :]) else 1))
            for region in regions:
                region.lowest = 0
            for region in regions:
                if self.cost[level]:
                    with suppress(OutOfTimeError):
                        self._settle(region, level, step)
            regions = [region for region in regions if region.lowest <= self.cost[level]]
            lowest = min([self.cost[level], *(region.lowest for region in regions)])
            if sound:
                self.floor = (*self.cost[:level], lowest, *[0] * len(self.cost[level + 1 :]))
            sound &= lowest == self.cost[level]

    def _settle(self, region: _Region, level: int, clock: Clock) -> None:
        """Raises the region's bound at one level until it meets the best plan's cost."""
        clock.insist()
        racks, held, units = region.racks, self.cost[:level], self._task.units
        racks.keep_to(units.affordable(self.cost, equal=True))
        fills = region.fills.only(racks.banned[region.fills.covers].sum(axis=1) == 0)
        pricing = Pricing(racks, fills, np.eye(units.depth)[level], held)
        patience = clock.within(clock.left() / 2)
        while True:
            more = pricing.step(10.0 * self.cost[level], clock)
            bound = pricing.bound
            assert bound is not None
            racks.alive &= bound.value + bound.least - bound.par <= self.cost[level]
            fills = pricing.fills
            region.fills = pricing.fills = fills.only(racks.alive[fills.rack, fills.pattern])
            region.lowest = max(0, math.ceil(bound.value))
            if region.lowest >= self.cost[level]:
                return
            if (
                not more
                or pricing.value - bound.value < 0.1 + 1e-4 * pricing.value
                or patience.expired()
            ):
                break
        reach = (self.cost[level] - region.lowest) // 32
        while region.lowest < self.cost[level]:
            target = min(region.lowest + reach, self.cost[level] - 1)
            limit = bound.par + target - bound.value
            fills, cut = bound.filler.within(bound.least, limit, clock)
            fills = region.fills.joined(fills)
            choice = Combination(racks, fills, held, pricing.tracked, relaxed=False)
            stage = Narrower(choice.program, choice.levels[:, level], clock)
            answer = stage.minimize(self.cost[level] - 1)
            if answer.values is not None:
                self._take(racks, fills, answer.values)
                region.fills = region.fills.joined(fills.only(answer.values[: len(fills.rack)] > 0))
            region.lowest = max(region.lowest, min(answer.bound, math.floor(target - cut) + 1))
            if cut or not answer.finished:
                return
            reach = 2 * reach + 1

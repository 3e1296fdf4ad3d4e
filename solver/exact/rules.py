"""The model's rules between pods: repulsion, spread, togetherness and affinity."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

import numpy as np

from solver.exact.groups import Counts
from solver.exact.program import LinearBuilder, Terms, total
from solver.prepare.arrays import first_alike
from solver.prepare.task import Task, shapes_of
from solver.problem import (
    Affinity,
    Ints,
    Matches,
    Repulsion,
    Spread,
    Together,
)

_Key: TypeAlias = tuple[int, int]  # a shape, and a node that stands for its cell


@dataclass
class _Running:
    """The matching pods that run in a domain."""

    staying: int = 0
    evictable: Counter[int] = field(default_factory=Counter)  # eviction variable -> pods


class Rules:
    """Adds the problem's rules to a program whose variables count pods and choose victims."""

    def __init__(
        self, program: LinearBuilder, task: Task, counts: Counts, evict: dict[int, int]
    ) -> None:
        self._program, self._counts, self._evict = program, counts, evict
        self._problem = task.problem
        rules = [r for r in task.rules if any(counts.get(shape) for shape in shapes_of(r))]
        for rule in rules:
            if isinstance(rule, Repulsion):
                self._repel(rule)
            elif isinstance(rule, Spread):
                self._spread(rule)
            elif isinstance(rule, Together):
                self._keep_together(rule)
        if affinities := [rule for rule in rules if isinstance(rule, Affinity)]:
            self._attract(affinities)

    def _placed(self, shapes: tuple[int, ...], domain: Ints) -> dict[int, list[int]]:
        """The variables that count pods of `shapes`, by domain."""
        found: dict[int, list[int]] = defaultdict(list)
        for shape in set(shapes):
            for node, variable in self._counts.get(shape, {}).items():
                if domain[node] >= 0:
                    found[int(domain[node])].append(variable)
        return found

    def _running(self, others: Matches, domain: Ints) -> dict[int, _Running]:
        found: dict[int, _Running] = defaultdict(_Running)
        for node in np.flatnonzero(others.fixed).tolist():
            found[int(domain[node])].staying += int(others.fixed[node])
        pods, rows = self._problem.candidates, others.candidates
        for d, unit in zip(domain[pods.node[rows]].tolist(), pods.unit[rows].tolist(), strict=True):
            if unit in self._evict:
                found[d].evictable[self._evict[unit]] += 1
            else:
                found[d].staying += 1
        return found

    def _repel(self, rule: Repulsion) -> None:
        """A domain that receives the shape keeps no other matching pod, and gets none."""
        program, domain = self._program, rule.topology.domain
        running = self._running(rule.others, domain)
        rivals = self._placed(tuple(set(rule.others.shapes) - {rule.shape}), domain)
        for d, own in self._placed((rule.shape,), domain).items():
            if running[d].staying:
                program.at_most(total(own), 0)
                continue
            if rule.shape in rule.others.shapes:
                program.at_most(total(own), 1)
            if running[d].evictable or rivals[d]:
                used = program.any_of(own)
                for evicted in running[d].evictable:
                    program.at_most({used: 1, evicted: -1}, 0)
                if rivals[d]:
                    program.at_most(total(rivals[d]), 0, when=[used])

    def _spread(self, rule: Spread) -> None:
        """No domain ends below a floor, and none that receives the shape ends far above it."""
        program = self._program
        domain = np.where(rule.counted, rule.topology.domain, -1)
        running = self._running(rule.others, domain)
        placed = self._placed(rule.others.shapes, domain)
        receiving = self._placed((rule.shape,), rule.topology.domain)
        ends: dict[int, tuple[Terms, int]] = {}
        for d in np.unique(domain[domain >= 0]).tolist():
            change = total(placed[d]) | {v: -pods for v, pods in running[d].evictable.items()}
            ends[d] = change, running[d].staying + running[d].evictable.total()
        highest = min((now + program.most(change) for change, now in ends.values()), default=0)
        floor = program.variable(highest if len(ends) >= rule.min_domains else 0)
        for d, (change, now) in ends.items():
            above = change | {floor: -1}
            program.at_least(above, -now)
            if receiving[d]:
                # A domain that starts within the skew ends within it, unless other shapes come.
                always = now <= rule.max_skew and set(placed[d]) <= set(receiving[d])
                when = [] if always else [program.any_of(receiving[d])]
                program.at_most(above, rule.max_skew - now, when)

    def _keep_together(self, rule: Together) -> None:
        """At most one domain receives the shapes."""
        placed = self._placed(rule.shapes, rule.topology.domain)
        self._program.at_most(total(map(self._program.any_of, placed.values())), 1)

    def _attract(self, rules: list[Affinity]) -> None:
        """The first pod of a shape in a cell has company in each topology, or is first of all.

        Later pods of that shape and cell pass whenever the first did. Where shapes depend on each
        other in a circle, each first pod has a turn, and only earlier ones are company.
        """
        program = self._program
        domains = [topology.domain for rule in rules for topology in rule.topologies]
        cell = first_alike(domains, len(self._problem.nodes))
        shapes = {shape for rule in rules for shape in (rule.shape, *rule.others.shapes)}
        used = {
            (shape, c): program.any_of(variables)
            for shape in sorted(shapes)
            for c, variables in self._placed((shape,), cell).items()
        }
        turn = {key: program.variable(len(used)) for key in used} if _circular(rules) else {}
        for rule in rules:
            self._attract_one(rule, used, turn)

    def _attract_one(self, rule: Affinity, used: dict[_Key, int], turn: dict[_Key, int]) -> None:
        program = self._program
        own = [key for key in used if key[0] == rule.shape]
        company = [key for key in used if key[0] in rule.others.shapes]
        first = self._first_of_all(rule, own, company, used, turn)
        for topology in rule.topologies:
            running = self._running(rule.others, topology.domain)
            near = defaultdict(list)
            for key in company:
                near[int(topology.domain[key[1]])].append(key)
            seeking = defaultdict(list)
            for key in own:
                seeking[int(topology.domain[key[1]])].append(key)
            for d, keys in seeking.items():
                if running[d].staying:
                    continue
                survivor, evictable = program.variable(), running[d].evictable
                program.at_most(total(evictable) | {survivor: 1}, len(evictable))
                for key, met in self._meeting(keys, near[d], used, turn).items():
                    ways = [survivor, met, *([first[key]] if first else [])]
                    program.at_least(total(ways) | {used[key]: -1}, 0)

    def _meeting(
        self, keys: list[_Key], company: list[_Key], used: dict[_Key, int], turn: dict[_Key, int]
    ) -> dict[_Key, int]:
        """For each of `keys`, a boolean that is true only if one of `company` came before it."""
        program = self._program
        came = program.variable()
        if not turn:
            program.at_most(total((used[key] for key in company), -1) | {came: 1}, 0)
            return dict.fromkeys(keys, came)
        since = program.variable(len(used))
        early = {key: program.variable() for key in company}
        program.at_most(total(early.values(), -1) | {came: 1}, 0)
        for key, flag in early.items():
            program.at_most({flag: 1, used[key]: -1}, 0)
            program.at_most({turn[key]: 1, since: -1}, -1, when=[flag])
        met = {key: program.variable() for key in keys}
        for key, flag in met.items():
            program.at_most({flag: 1, came: -1}, 0)
            program.at_most({since: 1, turn[key]: -1}, 0, when=[flag])
        return met

    def _first_of_all(
        self,
        rule: Affinity,
        own: list[_Key],
        company: list[_Key],
        used: dict[_Key, int],
        turn: dict[_Key, int],
    ) -> dict[_Key, int]:
        """Booleans for the one pod that may arrive while no matching pod is on a labelled node."""
        program = self._program
        anywhere = np.full(len(self._problem.nodes), -1)
        for topology in rule.topologies:
            anywhere[topology.domain >= 0] = 0
        running = self._running(rule.others, anywhere)[0]
        if rule.shape not in rule.others.shapes or running.staying:
            return {}
        first = {key: program.variable() for key in own}
        taken, opening = program.variable(), program.variable(len(used))
        program.equal(total(first.values()) | {taken: -1}, 0)
        for evicted in running.evictable:
            program.at_most({taken: 1, evicted: -1}, 0)
        for key in company:
            if anywhere[key[1]] == 0:
                later, when = {turn[key]: 1, opening: -1}, [taken, used[key]]
                if key in first:
                    program.at_most(later, 0, when=[first[key]])
                    when.append(~first[key])
                program.at_least(later, 1, when)
        return first


def _circular(rules: list[Affinity]) -> bool:
    order: TopologicalSorter[int] = TopologicalSorter()
    for rule in rules:
        order.add(rule.shape, *rule.others.shapes)
    try:
        order.prepare()
    except CycleError:
        return True
    return False

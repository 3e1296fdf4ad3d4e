"""The contract, read literally and tried in full: every placement with every set of victims.

It shares no code with the search or the checker, and is the judge of both.
"""

from collections import Counter
from itertools import combinations, combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from solver.plan import Cost, Placement
from solver.problem import Affinity, Repulsion, Spread, Together


class Pod(NamedTuple):
    group: str
    shape: int
    node: int


def as_placements(pods):
    return [Placement(*pod, count) for pod, count in Counter(pods).items()]


class Exhaustive:
    def __init__(self, problem):
        self.problem = problem
        candidates = problem.candidates
        borrowed = False if candidates.borrowed is None else candidates.borrowed
        evictable = (candidates.priority < problem.priority) | borrowed
        self.units = sorted(set(candidates.unit[evictable].tolist()))
        self._most_room = self._room(self.units)
        # Every way to satisfy the tree that some eviction makes room for, most pods first.
        layouts = [pods for pods, _ in self._options(problem.root) if pods]
        self.layouts = sorted(layouts, key=len, reverse=True)
        loads = [self._load(pods) for pods in self.layouts]
        self._loads = np.array(loads, dtype=np.int64).reshape(len(loads), *problem.free.shape)

    def best_cost(self):
        """The lowest cost of any plan, or None if there is no plan."""
        if not self.layouts:
            return None
        return next((cost for cost, units in self.by_cost() if self.most_pods(units)), None)

    def by_cost(self):
        """Every set of victims with its cost, the cheapest first."""
        sizes = range(len(self.units) + 1)
        subsets = [units for size in sizes for units in combinations(self.units, size)]
        return sorted((self.cost(units), units) for units in subsets)

    def most_pods(self, units):
        """The most pods that any plan with exactly these victims places."""
        return len(next(self.valid_layouts(units), ()))

    def valid_layouts(self, units):
        problem, evicted = self.problem, self._rows(units)
        if not set(units) <= set(self.units):
            return
        if problem.max_victims is not None and len(evicted) > problem.max_victims:
            return
        if not all(self._borrowed(balance, units) for balance in problem.balances):
            return
        fits = ((self._loads == 0) | (self._loads <= self._room(units))).all(axis=(1, 2))
        staying = [(rule, self._staying(rule, set(evicted))) for rule in problem.rules]
        affinities = [pair for pair in staying if isinstance(pair[0], Affinity)]
        for index in np.flatnonzero(fits):
            pods = self.layouts[index]
            if not all(_under(ceiling, pods, evicted) for ceiling in problem.ceilings):
                continue
            if all(_obeys(*pair, pods) for pair in staying) and _arrive(affinities, (), pods):
                yield pods

    def cost(self, units):
        candidates, rows = self.problem.candidates, self._rows(units)
        links = zip(candidates.budget_pod.tolist(), candidates.budget.tolist(), strict=True)
        hits = Counter(budget for row, budget in links if row in rows)
        violations = sum(max(0, pods - int(candidates.allowed[b])) for b, pods in hits.items())
        if candidates.work is not None:
            work = Counter()
            for row in rows:
                work[int(candidates.priority[row])] += int(candidates.work[row])
            return Cost(violations, work=tuple(sorted(work.items(), reverse=True)))
        victims = Counter(candidates.priority[rows].tolist())
        return Cost(violations, tuple(sorted(victims.items(), reverse=True)))

    def _borrowed(self, balance, units):
        """Each victim has a resource in which the team is above until some last victim goes."""
        rows = dict(zip(balance.candidates.tolist(), balance.amounts.tolist(), strict=True))
        victims = [unit for unit in units if rows.keys() & set(self._rows([unit]))]

        def lost(some, k):
            return sum(rows[row][k] for row in self._rows(some) if row in rows)

        def spare(k, surplus):
            if not balance.last_may_cross:
                return lost(victims, k) <= surplus
            return any(lost(set(victims) - {last}, k) < surplus for last in victims)

        kept = [k for k, surplus in enumerate(balance.surplus.tolist()) if spare(k, surplus)]
        return all(any(lost([unit], k) for k in kept) for unit in victims)

    def _rows(self, units):
        return [
            row for row, unit in enumerate(self.problem.candidates.unit.tolist()) if unit in units
        ]

    def _room(self, units):
        room = self.problem.free.copy()
        for row in self._rows(units):
            room[self.problem.candidates.node[row]] += self.problem.candidates.requests[row]
        return room

    def _load(self, pods):
        load = np.zeros_like(self.problem.free)
        for pod in pods:
            requests = self.problem.shapes[pod.shape].requests
            load[pod.node] += requests if requests.ndim == 1 else requests[pod.node]
        return load

    def _could_fit(self, pods):
        load = self._load(pods)
        return ((load == 0) | (load <= self._most_room)).all()

    def _staying(self, rule, evicted):
        """The node of each running pod that the rule's selector matches."""
        if isinstance(rule, Together):
            return []
        fixed = [node for node, pods in enumerate(rule.others.fixed) for _ in range(pods)]
        rows = set(rule.others.candidates.tolist()) - evicted
        return fixed + [self.problem.candidates.node[row] for row in rows]

    def _options(self, group):
        """Every allowed set of pods beneath a group, with whether the group is then satisfied."""
        parts = [self._options(child) for child in group.children]
        for shape, count in group.pending:
            nodes = np.flatnonzero(self.problem.shapes[shape].eligible).tolist()
            pods = [Pod(group.name, shape, node) for node in nodes]
            sizes = range(count + 1)
            parts.append([(c, n) for n in sizes for c in combinations_with_replacement(pods, n)])
        running_on = [node for member in group.walk() for node in member.running_on]
        options = []
        for choice in product(*parts):
            pods = tuple(pod for part, _ in choice for pod in part)
            satisfied = group.running + sum(counts for _, counts in choice) >= group.minimum
            if not pods or (
                satisfied
                and _one_domain(group.topology, running_on + [pod.node for pod in pods])
                and self._could_fit(pods)
            ):
                options.append((pods, satisfied))
        return options


def _under(ceiling, pods, evicted):
    asked = sum(int(ceiling.asks[pod.shape]) for pod in pods)
    frees = zip(ceiling.candidates.tolist(), ceiling.frees.tolist(), strict=True)
    return not asked or asked <= ceiling.headroom + sum(a for row, a in frees if row in evicted)


def _one_domain(topology, nodes):
    if topology is None:
        return True
    domains = {topology.domain[node] for node in nodes}
    return len(domains) <= 1 and -1 not in domains


def _obeys(rule, staying, pods):
    if isinstance(rule, Together):
        return _one_domain(rule.topology, [pod.node for pod in pods if pod.shape in rule.shapes])
    for index, pod in enumerate(pods):
        if pod.shape != rule.shape or isinstance(rule, Affinity):
            continue
        domain = rule.topology.domain
        if isinstance(rule, Repulsion):
            rest = pods[:index] + pods[index + 1 :]
            others = staying + [other.node for other in rest if other.shape in rule.others.shapes]
            if domain[pod.node] >= 0 and any(domain[node] == domain[pod.node] for node in others):
                return False
        if isinstance(rule, Spread):
            others = staying + [other.node for other in pods if other.shape in rule.others.shapes]
            counts = Counter(domain[node] for node in others if rule.counted[node])
            domains = set(domain[rule.counted]) - {-1}
            emptiest = min((counts[d] for d in domains), default=0)
            if len(domains) < rule.min_domains:
                emptiest = 0
            if domain[pod.node] < 0 or counts[domain[pod.node]] - emptiest > rule.max_skew:
                return False
    return True


def _arrive(affinities, arrived, waiting, dead_ends=None):
    """Tries every order of arrival."""
    if not affinities or not waiting:
        return True
    dead_ends = set() if dead_ends is None else dead_ends
    if waiting in dead_ends:
        return False
    dead_ends.add(waiting)
    return any(
        all(_admits(rule, staying, arrived, pod) for rule, staying in affinities)
        and _arrive(affinities, (*arrived, pod), waiting[:index] + waiting[index + 1 :], dead_ends)
        for index, pod in enumerate(waiting)
    )


def _admits(rule, staying, arrived, pod):
    if pod.shape != rule.shape:
        return True
    domains = [topology.domain for topology in rule.topologies]
    if any(domain[pod.node] < 0 for domain in domains):
        return False
    others = staying + [other.node for other in arrived if other.shape in rule.others.shapes]
    if all(any(domain[node] == domain[pod.node] for node in others) for domain in domains):
        return True
    alone = all(domain[node] < 0 for domain in domains for node in others)
    return alone and pod.shape in rule.others.shapes

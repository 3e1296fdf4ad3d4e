"""A re-implementation of Kubernetes 1.37's group placement and preemption; not the real scheduler.

For a tree it follows KEP-5710: remove every unit of lower priority, place the tree greedily, once,
then put back the units that still fit, most important first. A lone pod gets default preemption,
which tries each node. Only resources and topology are modelled, which is all that the benchmark's
problems have. Every node is scored, and ties are broken by seed, as the scheduler's are by chance.
"""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from random import Random
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from solver.causes import Found
from solver.check import cost
from solver.plan import Outcome, Placement, Plan, Victim
from solver.problem import Group, Ints, Problem

Scoring: TypeAlias = Literal["least-allocated", "most-allocated"]
SCORINGS: tuple[Scoring, ...] = ("least-allocated", "most-allocated")


class _Pod(NamedTuple):
    group: str
    shape: int
    node: int


@dataclass
class _Unit:
    index: int
    priority: int
    grouped: bool
    started: int
    rows: list[int] = field(default_factory=list)


def schedule(problem: Problem, scoring: Scoring, *, lone: bool = False) -> Plan:
    """Its plan, or `Unschedulable`, which here is no proof. `lone` says that there is no group."""
    if (
        problem.rules
        or problem.max_victims is not None
        or any(shape.requests.ndim > 1 for shape in problem.shapes)
        or any(group.running for group in problem.root.walk())
    ):
        raise ValueError("the baseline models only resources and topology, for a new tree")
    nodes = list(range(len(problem.nodes)))
    pods = _Placer(problem, problem.free, scoring).place(problem.root, nodes)
    victims: list[_Unit] = []
    if not pods:
        candidates, room = problem.candidates, problem.free.copy()
        rows = np.flatnonzero(candidates.priority < problem.priority)
        np.add.at(room, candidates.node[rows], candidates.requests[rows].reshape(-1, room.shape[1]))
        units = _by_importance(problem, rows)
        if lone:
            pods, victims = _preempt_for_pod(problem, room, units)
        elif pods := _Placer(problem, room, scoring).place(problem.root, nodes):
            victims = _reprieve(problem, room, pods, units)[0]
    if not pods:
        return Plan(Outcome.UNSCHEDULABLE, (Found.GAVE_UP(),))
    return Plan(
        Outcome.PREEMPTING if victims else Outcome.PLACED,
        (),
        tuple(Placement(*pod, count) for pod, count in Counter(pods).items()),
        tuple(Victim(unit.index, ()) for unit in victims),
        cost=cost(problem, [unit.index for unit in victims]),
    )


class _Placer:
    """Greedy placement: children in order, pod by pod, without backtracking."""

    def __init__(self, problem: Problem, room: Ints, scoring: Scoring) -> None:
        self._problem = problem
        self._room: list[list[int]] = room.tolist()
        self._capacity: list[list[int]] = problem.capacity.tolist()
        self._requests: list[list[int]] = [shape.requests.tolist() for shape in problem.shapes]
        self._scored = [
            i for i, resource in enumerate(problem.resources) if resource.name != "pods"
        ]
        self._sign = 1 if scoring == "least-allocated" else -1
        self._ties = Random(len(problem.candidates)).sample(range(len(room)), len(room))

    def place(self, group: Group, nodes: list[int]) -> list[_Pod]:
        """Takes room for the group's pods, or takes none. The tightest domain that fits wins."""
        if group.topology is None:
            return self._fill(group, nodes)
        domains = defaultdict(list)
        for node, domain in zip(nodes, group.topology.domain[nodes].tolist(), strict=True):
            if domain >= 0:
                domains[domain].append(node)
        best: list[_Pod] = []
        best_score = (0, 0.0)
        for members in domains.values():
            if pods := self._fill(group, members):
                score = len(pods), sum(map(self._allocated, members)) / len(members)
                if score > best_score:
                    best, best_score = pods, score
                self._take(pods, -1)
        self._take(best)
        return best

    def _fill(self, group: Group, nodes: list[int]) -> list[_Pod]:
        children = [self.place(child, nodes) for child in group.children]
        pods = [pod for child in children for pod in child]
        for shape, count in group.pending:
            pods += self._place_pods(group.name, shape, count, nodes)
        if (sum(map(bool, children)) if children else len(pods)) >= group.minimum:
            return pods
        self._take(pods, -1)
        return []

    def _place_pods(self, group: str, shape: int, count: int, nodes: list[int]) -> list[_Pod]:
        eligible, requests = self._problem.shapes[shape].eligible, self._requests[shape]
        queue: list[tuple[float, int, int]] = []

        def offer(node: int) -> None:
            if _fits(requests, self._room[node]):
                score = self._sign * self._allocated(node, requests)
                heapq.heappush(queue, (score, self._ties[node], node))

        for node in nodes:
            if eligible[node]:
                offer(node)
        pods: list[_Pod] = []
        while queue and len(pods) < count:
            pods.append(_Pod(group, shape, heapq.heappop(queue)[2]))
            self._take(pods[-1:])
            offer(pods[-1].node)
        return pods

    def _allocated(self, node: int, extra: list[int] | None = None) -> float:
        """The node's mean share of resources in use."""
        room, capacity = self._room[node], self._capacity[node]
        shares = [
            1 - (room[column] - (extra[column] if extra else 0)) / capacity[column]
            for column in self._scored
            if capacity[column]
        ]
        return sum(shares) / max(len(shares), 1)

    def _take(self, pods: list[_Pod], sign: int = 1) -> None:
        for pod in pods:
            room = self._room[pod.node]
            for column, amount in enumerate(self._requests[pod.shape]):
                room[column] -= sign * amount


def _fits(requests: list[int], room: list[int]) -> bool:
    return all(amount <= left for amount, left in zip(requests, room, strict=True) if amount)


def _by_importance(problem: Problem, rows: Ints) -> list[_Unit]:
    """Higher priority first, then groups before lone pods, then larger, then older."""
    candidates = problem.candidates
    nothing = np.full(len(candidates), -1)
    gang = nothing if candidates.gang is None else candidates.gang
    started = nothing if candidates.started is None else candidates.started
    units: dict[int, _Unit] = {}
    columns = (
        column[rows].tolist() for column in (candidates.unit, candidates.priority, gang, started)
    )
    for row, index, priority, in_gang, start in zip(rows.tolist(), *columns, strict=True):
        if index in units:
            units[index].grouped = True
            units[index].started = min(units[index].started, start)
        else:
            units[index] = _Unit(index, priority, in_gang >= 0, start)
        units[index].rows.append(row)
    return sorted(units.values(), key=lambda u: (-u.priority, -u.grouped, -len(u.rows), u.started))


def _violating(problem: Problem, units: list[_Unit]) -> set[int]:
    """The units that would break a budget if all were evicted, in this order."""
    candidates = problem.candidates
    budgets = defaultdict(list)
    for row, budget in zip(candidates.budget_pod.tolist(), candidates.budget.tolist(), strict=True):
        budgets[row].append(budget)
    allowed, violating = candidates.allowed.tolist(), set()
    for unit in units:
        for row in unit.rows:
            for budget in budgets.get(row, ()):
                allowed[budget] -= 1
                if allowed[budget] < 0:
                    violating.add(unit.index)
                    break
    return violating


def _reprieve(
    problem: Problem, room: Ints, pods: list[_Pod], units: list[_Unit]
) -> tuple[list[_Unit], int]:
    """The units that cannot be put back around the placed pods, and how many are violating."""
    needed: dict[int, Ints] = {}
    for pod in pods:
        needed[pod.node] = needed.get(pod.node, 0) + problem.shapes[pod.shape].requests
    left = {node: room[node] for node in needed}
    violating, victims = _violating(problem, units), []
    nodes = problem.candidates.node.tolist()
    for unit in sorted(units, key=lambda unit: unit.index not in violating):
        after: dict[int, Ints] = {}
        for row in unit.rows:
            if (node := nodes[row]) in left:
                after[node] = after.get(node, left[node]) - problem.candidates.requests[row]
        if all(_fits(needed[node].tolist(), rest.tolist()) for node, rest in after.items()):
            left.update(after)
        else:
            victims.append(unit)
    return victims, sum(unit.index in violating for unit in victims)


def _preempt_for_pod(
    problem: Problem, room: Ints, units: list[_Unit]
) -> tuple[list[_Pod], list[_Unit]]:
    """Removal and reprieve on each node; the node whose victims matter least wins."""
    shape = problem.root.pending[0][0]
    units_on = defaultdict(list)
    for unit in units:
        for node in set(problem.candidates.node[unit.rows].tolist()):
            units_on[node].append(unit)
    options = []
    for node, local in units_on.items():
        requests = problem.shapes[shape].requests.tolist()
        if problem.shapes[shape].eligible[node] and _fits(requests, room[node].tolist()):
            pods = [_Pod(problem.root.name, shape, node)]
            victims, violations = _reprieve(problem, room, pods, local)
            top = max(unit.priority for unit in victims)
            rank = (
                violations,
                top,
                sum((unit.priority + 2**31) * len(unit.rows) for unit in victims),
                sum(len(unit.rows) for unit in victims),
                -min(unit.started for unit in victims if unit.priority == top),
                node,
            )
            options.append((rank, pods, victims))
    return min(options)[1:] if options else ([], [])

"""An independent check of a plan against its problem, and the plan's cost.

Nothing here is shared with the search, so a mistake in a model cannot hide itself. A plan may come
from a forged record: nonsense is a fault, never an exception. Python loops run over the plan and
the tree; whatever is as large as the cluster is left to numpy.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import numpy.ma  # `np.unique` would import it on first use, while the first gang waits

from solver.check_balances import balance_faults
from solver.plan import Cost, Placement
from solver.problem import (
    Affinity,
    Group,
    Ints,
    Mask,
    Matches,
    Problem,
    Repulsion,
    Spread,
    Together,
    Topology,
)

_Spot: TypeAlias = tuple[int, int]  # (shape, node)


def check(problem: Problem, placements: Sequence[Placement], units: Sequence[int]) -> list[str]:
    """What is wrong with placing these pods after evicting these units. Empty means valid."""
    faults = [*_placement_faults(problem, placements), *_unit_faults(problem, units)]
    if faults:
        return faults
    after = _After(problem, defaultdict(Counter), _evicted(problem, units))
    leaf_nodes: dict[str, Counter[int]] = defaultdict(Counter)
    for placement in placements:
        node, count = int(placement.node), int(placement.count)
        after.placed[int(placement.shape)][node] += count
        leaf_nodes[placement.group][node] += count
    faults += _victim_faults(after)
    faults += _node_faults(after)
    _check_group(problem, problem.root, leaf_nodes, faults)
    for rule in problem.rules:
        if isinstance(rule, Repulsion):
            faults += _repulsion_faults(after, rule)
        elif isinstance(rule, Spread):
            faults += _spread_faults(after, rule)
        elif isinstance(rule, Together):
            faults += _together_faults(after, rule)
    faults += _affinity_faults(after)
    pods = {shape: nodes.total() for shape, nodes in after.placed.items()}
    faults += balance_faults(problem, pods, after.evicted)
    return faults


def cost(problem: Problem, units: Sequence[int]) -> Cost:
    """What evicting these units costs. Units that do not exist cost nothing."""
    candidates = problem.candidates
    evicted = _evicted(problem, units)
    budgets, hits = np.unique(candidates.budget[evicted[candidates.budget_pod]], return_counts=True)
    beyond = hits - np.maximum(candidates.allowed[budgets], 0)
    lost: Counter[int] = Counter()
    for row in np.flatnonzero(evicted).tolist():
        work = 1 if candidates.work is None else int(candidates.work[row])
        lost[int(candidates.priority[row])] += work
    violations, levels = int(beyond[beyond > 0].sum()), tuple(sorted(lost.items(), reverse=True))
    return Cost(violations, levels) if candidates.work is None else Cost(violations, work=levels)


@dataclass(frozen=True)
class _After:
    """The cluster once the plan is carried out."""

    problem: Problem
    placed: dict[int, Counter[int]]  # shape, node: pods
    evicted: Mask  # (P,)

    def nodes_of(self, shape: int) -> Counter[int]:
        return self.placed.get(shape, Counter())

    def survivors(self, others: Matches) -> Ints:
        """How many running pods of `others` stay on each node."""
        rows = np.unique(others.candidates).astype(np.int64)
        nodes = self.problem.candidates.node[rows[~self.evicted[rows]]]
        return others.fixed + np.bincount(nodes, minlength=len(self.problem.nodes))

    def matching(self, others: Matches) -> Ints:
        """How many pods of `others`, surviving or placed, end on each node."""
        pods = self.survivors(others)
        for shape in set(others.shapes):
            for node, count in self.nodes_of(shape).items():
                pods[node] += count
        return pods


def _is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _is_index(value: int, size: int) -> bool:
    return _is_integer(value) and 0 <= value < size


def _unit_count(problem: Problem) -> int:
    return int(problem.candidates.unit.max(initial=-1)) + 1


def _evicted(problem: Problem, units: Sequence[int]) -> Mask:
    """The candidate rows of these units."""
    if len(units) == 0:
        return np.zeros(len(problem.candidates), dtype=np.bool_)
    chosen = np.zeros(_unit_count(problem), dtype=np.bool_)
    chosen[[unit for unit in units if _is_index(unit, len(chosen))]] = True
    return chosen[problem.candidates.unit]


def _per_domain(topology: Topology, pods: Ints) -> Ints:
    """Sums a count per node into a count per domain."""
    nodes = np.flatnonzero((pods != 0) & (topology.domain >= 0))
    totals = np.zeros(len(topology.names), dtype=np.int64)
    np.add.at(totals, topology.domain[nodes], pods[nodes])
    return totals


def _placement_faults(problem: Problem, placements: Sequence[Placement]) -> Iterator[str]:
    """Placements name real things, and no more pods than are pending."""
    if not placements:
        yield "the plan places no pod"
    pending: Counter[tuple[str, int]] = Counter()
    leaves = {group.name: group for group in problem.root.walk() if not group.children}
    for name, leaf in leaves.items():
        for shape, pods in leaf.pending:
            pending[name, shape] += pods
    placed: Counter[tuple[str, int]] = Counter()
    for placement in placements:
        if not isinstance(placement.group, str) or placement.group not in leaves:
            yield f"{placement.group!r} is not a leaf group of the tree"
        elif not _is_index(placement.shape, len(problem.shapes)):
            yield f"there is no shape {placement.shape!r}"
        elif not _is_index(placement.node, len(problem.nodes)):
            yield f"there is no node {placement.node!r}"
        elif not _is_integer(placement.count) or placement.count < 1:
            yield f"{placement.count!r} is not a number of pods to place"
        else:
            placed[placement.group, int(placement.shape)] += int(placement.count)
    for (name, shape), pods in placed.items():
        if pods > pending[name, shape]:
            yield (
                f"group {name} places {pods} pods of shape {shape}, "
                f"but has {pending[name, shape]} pending"
            )


def _unit_faults(problem: Problem, units: Sequence[int]) -> Iterator[str]:
    """Units exist, and are listed once."""
    count = _unit_count(problem) if len(units) else 0
    seen: set[int] = set()
    for unit in units:
        if not _is_index(unit, count):
            yield f"there is no unit {unit!r}"
        elif unit in seen:
            yield f"unit {unit} is listed twice"
        else:
            seen.add(unit)


def _victim_faults(after: _After) -> Iterator[str]:
    """Victims have a strictly lower priority or borrowed room, and are not too many."""
    problem, candidates = after.problem, after.problem.candidates
    rows = np.flatnonzero(after.evicted)
    too_high = rows[candidates.priority[rows] >= problem.priority]
    if candidates.borrowed is not None:
        too_high = too_high[~candidates.borrowed[too_high]]
    for unit, priority in {candidates.unit[r]: candidates.priority[r] for r in too_high}.items():
        yield f"unit {unit} has priority {priority}, which is not below {problem.priority}"
    if problem.max_victims is not None and len(rows) > problem.max_victims:
        yield f"the plan evicts {len(rows)} pods, but the limit is {problem.max_victims}"


def _node_faults(after: _After) -> Iterator[str]:
    """Pods are on eligible nodes that have room. Sums are Python integers: they cannot wrap."""
    problem = after.problem
    needed: dict[int, list[int]] = defaultdict(lambda: [0] * len(problem.resources))
    for index, nodes in after.placed.items():
        shape = problem.shapes[index]
        for node, count in nodes.items():
            if not shape.eligible[node]:
                yield f"shape {index} may not run on node {problem.nodes[node]}"
            requests = shape.requests[node] if shape.requests.ndim == 2 else shape.requests
            for column, amount in enumerate(requests.tolist()):
                needed[node][column] += count * amount
    room: dict[int, list[int]] = {node: problem.free[node].tolist() for node in needed}
    rows = np.flatnonzero(after.evicted)
    victim_nodes = problem.candidates.node[rows].tolist()
    for node, freed in zip(victim_nodes, problem.candidates.requests[rows].tolist(), strict=True):
        if node in room:
            room[node] = [has + gains for has, gains in zip(room[node], freed, strict=True)]
    for node, amounts in needed.items():
        for resource, needs, has in zip(problem.resources, amounts, room[node], strict=True):
            if needs > 0 and needs > has:
                yield f"node {problem.nodes[node]} needs {needs} {resource.name}, but has {has}"


def _check_group(
    problem: Problem, group: Group, leaf_nodes: dict[str, Counter[int]], faults: list[str]
) -> tuple[bool, set[int], set[int]]:
    """A group with a placed pod beneath it is satisfied, and within one domain.

    Returns whether it is satisfied, and the nodes of the placed and the running pods beneath it.
    """
    own = leaf_nodes.get(group.name, Counter())
    placed, running = set(own), set(group.running_on)
    reached = 0 if group.children else group.running + own.total()
    for child in group.children:
        satisfied, child_placed, child_running = _check_group(problem, child, leaf_nodes, faults)
        reached += satisfied
        placed |= child_placed
        running |= child_running
    if placed and reached < group.minimum:
        what = "satisfied children" if group.children else "members"
        faults.append(f"group {group.name} has {reached} {what}, but needs {group.minimum}")
    if placed and group.topology is not None:
        faults += _domain_faults(problem, f"group {group.name}", group.topology, placed | running)
    return reached >= group.minimum, placed, running


def _domain_faults(
    problem: Problem, subject: str, topology: Topology, nodes: set[int]
) -> Iterator[str]:
    """These nodes all have the label, with one value."""
    node_in = {int(topology.domain[node]): node for node in nodes}
    if -1 in node_in:
        yield _no_label(problem, subject, topology, node_in.pop(-1))
    if len(node_in) > 1:
        yield f"{subject} spans {len(node_in)} values of {topology.key}"


def _no_label(problem: Problem, subject: str, topology: Topology, node: int) -> str:
    return f"{subject} uses node {problem.nodes[node]}, which lacks the label {topology.key}"


def _together_faults(after: _After, rule: Together) -> Iterator[str]:
    nodes = {node for shape in rule.shapes for node in after.nodes_of(shape)}
    return _domain_faults(after.problem, rule.label, rule.topology, nodes)


def _repulsion_faults(after: _After, rule: Repulsion) -> Iterator[str]:
    topology = rule.topology
    domains = {int(topology.domain[node]) for node in after.nodes_of(rule.shape)} - {-1}
    if not domains:
        return
    pods = _per_domain(topology, after.matching(rule.others))
    itself = int(rule.shape in rule.others.shapes)
    for domain in sorted(domains):
        if pods[domain] > itself:
            yield (
                f"{rule.label}: shape {rule.shape} shares {topology.key}={topology.names[domain]} "
                "with a pod that it must avoid"
            )


def _spread_faults(after: _After, rule: Spread) -> Iterator[str]:
    topology = rule.topology
    node_in = {int(topology.domain[node]): node for node in after.nodes_of(rule.shape)}
    if -1 in node_in:
        yield _no_label(after.problem, rule.label, topology, node_in.pop(-1))
    if not node_in:
        return
    pods = _per_domain(topology, after.matching(rule.others) * rule.counted)
    counted = pods[_per_domain(topology, rule.counted.astype(np.int64)) > 0]
    emptiest = int(counted.min()) if len(counted) >= max(rule.min_domains, 1) else 0
    for domain in sorted(node_in):
        if pods[domain] - emptiest > rule.max_skew:
            yield (
                f"{rule.label}: {topology.key}={topology.names[domain]} has a skew of "
                f"{pods[domain] - emptiest}, but the limit is {rule.max_skew}"
            )


@dataclass(frozen=True)
class _Presence:
    """The domains that hold a pod of one affinity rule's `others`, for each of its topologies."""

    rule: Affinity
    domains: tuple[set[int], ...]

    def copy(self) -> "_Presence":
        return _Presence(self.rule, tuple(set(held) for held in self.domains))

    def awaits_first(self) -> bool:
        """Whether a pod that matches its own rule may still arrive alone."""
        return self.rule.shape in self.rule.others.shapes and not any(self.domains)

    def admits(self, node: int) -> bool:
        return self.awaits_first() or all(
            int(topology.domain[node]) in held
            for topology, held in zip(self.rule.topologies, self.domains, strict=True)
        )

    def add(self, node: int) -> None:
        for topology, held in zip(self.rule.topologies, self.domains, strict=True):
            if topology.domain[node] >= 0:
                held.add(int(topology.domain[node]))


def _affinity_faults(after: _After) -> Iterator[str]:
    """The pods have an order of arrival in which each finds the company that it needs."""
    rules = [r for r in after.problem.rules if isinstance(r, Affinity) and after.nodes_of(r.shape)]
    unlabelled = [
        _no_label(after.problem, rule.label, topology, node)
        for rule in rules
        for topology in rule.topologies
        for node in after.nodes_of(rule.shape)
        if topology.domain[node] < 0
    ]
    if unlabelled:
        yield from unlabelled
        return
    for shapes, linked in _linked_rules(rules):
        companies = []
        for rule in linked:
            pods = after.survivors(rule.others)
            held = (set(np.flatnonzero(_per_domain(t, pods)).tolist()) for t in rule.topologies)
            companies.append(_Presence(rule, tuple(held)))
        spots = [(shape, node) for shape in sorted(shapes) for node in after.nodes_of(shape)]
        if not _can_arrive(spots, companies, set()):
            labels = ", ".join(dict.fromkeys(rule.label for rule in linked))
            yield f"{labels}: in no order of arrival does every pod find a pod that it needs"


def _linked_rules(rules: list[Affinity]) -> list[tuple[set[int], list[Affinity]]]:
    """Splits rules into sets that have no shape in common, so each is ordered alone."""
    parts: list[tuple[set[int], list[Affinity]]] = []
    for rule in rules:
        shapes, linked = {rule.shape, *rule.others.shapes}, [rule]
        apart = []
        for part in parts:
            if part[0] & shapes:
                shapes, linked = shapes | part[0], part[1] + linked
            else:
                apart.append(part)
        parts = [*apart, (shapes, linked)]
    return parts


def _can_arrive(
    waiting: list[_Spot], companies: list[_Presence], tried: set[frozenset[_Spot]]
) -> bool:
    """Whether all waiting spots can be filled. A spot's later pods can follow its first.

    An arrival only helps the others, unless it ends a rule's exception for the first pod. So the
    harmless ones go at once, and the search branches once for each such rule at most.
    """
    while True:
        blocked: list[_Spot] = []
        firsts: list[_Spot] = []
        for spot in waiting:
            shape, node = spot
            if not all(c.admits(node) for c in companies if c.rule.shape == shape):
                blocked.append(spot)
            elif any(c.awaits_first() and shape in c.rule.others.shapes for c in companies):
                firsts.append(spot)
            else:
                _arrive(spot, companies)
        if len(blocked) + len(firsts) == len(waiting):
            break
        waiting = blocked + firsts
    if not waiting:
        return True
    if frozenset(waiting) in tried:
        return False
    tried.add(frozenset(waiting))
    # Spots of one shape in the same domains are alike, so one of them is tried.
    topologies = {topology for company in companies for topology in company.rule.topologies}
    unlike = {(spot[0], *(t.domain[spot[1]] for t in topologies)): spot for spot in firsts}
    for first in unlike.values():
        copies = [company.copy() for company in companies]
        _arrive(first, copies)
        if _can_arrive([spot for spot in waiting if spot != first], copies, tried):
            return True
    return False


def _arrive(spot: _Spot, companies: list[_Presence]) -> None:
    shape, node = spot
    for company in companies:
        if shape in company.rule.others.shapes:
            company.add(node)

"""Seeded problems that are small enough for exhaustive search, and their reorderings."""

from dataclasses import replace
from itertools import count
from math import comb, prod
from random import Random

import numpy as np

from solver.amounts import Resource
from solver.problem import (
    MAX_AMOUNT,
    MAX_WORK,
    Affinity,
    Candidates,
    Group,
    Matches,
    Problem,
    Repulsion,
    Shape,
    Spread,
    Together,
    Topology,
)
from tests.solver.random_teams import reordered_teams, with_teams

# `one-shape`, `replicas` and `racks` are the regular trees for which a search has short cuts.
# `work` is any of the others, with victims priced by their lost work, and `teams` any of all those.
FAMILIES = ("mixed", "rules", "one-shape", "replicas", "racks", "work", "teams")
_MOST_LAYOUTS = {"mixed": 3000, "rules": 600, "one-shape": 3500, "replicas": 10000}
_MOST_LAYOUTS["racks"] = 120_000
_RESOURCES = (Resource("gpu", accelerator=True), Resource("cpu", "milli"), Resource("ram", "bytes"))


def ints(values):
    return np.array(list(values), dtype=np.int64)


def random_problem(family, seed):
    if family == "teams":
        others = [each for each in FAMILIES if each != family]
        return with_teams(random_problem(others[seed % len(others)], seed), seed)
    random = Random(f"{family}-{seed}")
    if family == "work":
        problem = random_problem(FAMILIES[seed % 5], seed)
        most = random.choice((3, 1000, 10**6, MAX_WORK))
        work = ints(random.randint(1, most) for _ in range(len(problem.candidates)))
        return replace(problem, candidates=replace(problem.candidates, work=work))
    while True:
        problem = _Draw(random, family).problem()
        pending = [pods for group in problem.root.walk() for _, pods in group.pending]
        if prod(comb(len(problem.nodes) + pods, pods) for pods in pending) <= _MOST_LAYOUTS[family]:
            return _huge(problem, random) if random.random() < 0.15 else problem


def many_priorities(seed):
    """A mixed tree on full nodes, among 90 small pods that each have a priority of their own."""
    random = Random(f"priorities-{seed}")
    problem = random_problem("mixed", seed)
    nodes, resources = problem.free.shape
    requests = ints([random.randint(0, 3) for _ in range(resources)] for _ in range(90))
    node = ints(random.randrange(nodes) for _ in range(90))
    capacity = np.zeros_like(problem.free)
    np.add.at(capacity, node, requests)
    priority = ints(random.sample(range(-(2**31), 10**9), 90))
    return replace(
        problem,
        capacity=capacity,
        free=np.zeros_like(capacity),
        shapes=tuple(replace(s, requests=np.minimum(s.requests, 4) * 5) for s in problem.shapes),
        priority=10**9,
        candidates=Candidates(node, requests, ints(range(90)), priority),
        max_victims=None,
    )


class _Draw:
    def __init__(self, random, family):
        self.random, self.family = random, family
        self.regular = family in ("one-shape", "replicas")
        sizes = {"mixed": (1, 5), "rules": (2, 5), "racks": (3, 6)}
        self.nodes = random.randint(*sizes.get(family, (3, 8)))
        self.resources = random.randint(1, 3)
        self.shapes = 1 if self.regular else random.randint(2 if family == "racks" else 1, 3)
        self.names = (f"g{index}" for index in count())
        size = random.randint(1, 3)
        self.rack = self.topology("rack", [node // size for node in range(self.nodes)])
        self.block = self.topology("block", [node // (2 * size) for node in range(self.nodes)])
        self.zone = self.topology("zone", [random.randrange(2) for _ in range(self.nodes)])
        self.host = self.topology("host", range(self.nodes))

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, size, probability):
        return [index for index in range(size) if self.chance(probability)]

    def mask(self, probability):
        return np.array([self.chance(probability) for _ in range(self.nodes)])

    def amounts(self, *choices):
        return [self.random.choice(choices) for _ in range(self.resources)]

    def topology(self, key, domains):
        names = tuple(f"{key}{index}" for index in range(max(domains) + 1))
        return Topology(key, ints(-1 if self.chance(0.05) else d for d in domains), names)

    def any_topology(self):
        return self.random.choice((self.rack, self.block, self.zone, self.host))

    def problem(self):
        random = self.random
        priority = random.choice((-1, 0, 1000))
        candidates = self.candidates(priority)
        spare = (0, 0, 0, 0, 1, 1, 2) if self.chance(0.7) else (0, 1, 2, 3, 4, 6)
        free = ints(self.amounts(*spare, *[-1, -2] * self.chance(0.15)) for _ in range(self.nodes))
        capacity = np.maximum(free, 0) + random.randint(0, 2)
        np.add.at(capacity, candidates.node, candidates.requests.reshape(-1, self.resources))
        rules = random.choice((1, 1, 2, 3)) if self.family == "rules" else 0
        return Problem(
            nodes=tuple(f"n{index}" for index in range(self.nodes)),
            resources=_RESOURCES[: self.resources],
            capacity=capacity,
            free=free,
            shapes=tuple(self.shape() for _ in range(self.shapes)),
            root=self.root(),
            priority=priority,
            candidates=candidates,
            rules=tuple(self.rule(len(candidates)) for _ in range(rules)) + self.apart(),
            max_victims=random.randint(0, 5) if self.chance(0.2) else None,
        )

    def apart(self):
        """Anti-affinity on the host name, for the replicas."""
        if self.family != "racks" or self.chance(0.6):
            return ()
        fixed = self.mask(0.1).astype(np.int64)
        others = Matches(tuple(self.some(self.shapes, 0.7)), ints(()), fixed)
        return (Repulsion(self.random.randrange(self.shapes), self.host, others, "apart"),)

    def replicas(self):
        """Two or three rack-bound groups of up to two shapes, and at times a pod that is free."""
        random = self.random

        def replica(count):
            shapes = random.sample(range(self.shapes), min(count, self.shapes))
            pending = tuple((shape, random.choice((1, 1, 2))) for shape in shapes)
            if self.chance(0.5):
                return replace(self.leaf(pending), topology=self.rack)
            roles = [self.leaf((role,)) for role in pending]
            return Group(next(self.names), len(roles), tuple(roles), topology=self.rack)

        first, other = replica(2), replica(random.choice((1, 2)))
        children = [first, self.renamed(first) if self.chance(0.7) else other]
        if self.chance(0.4):
            children.append(random.choice((self.renamed(first), self.leaf(((0, 1),)))))
        return replace(self.composite(children), topology=random.choice((None, None, self.block)))

    def shape(self):
        # Under rules the pods are small, so that the rules decide more often than the room.
        sizes = (0, 1, 1, 1) if self.family in ("rules", "racks") else (0, 1, 1, 2, 2, 3)
        requests = ints(self.amounts(*sizes))
        if self.chance(0.15):
            requests = ints(requests + self.amounts(0, 0, 1) for _ in range(self.nodes))
        preference = ints(self.random.randint(0, 3) for _ in range(self.nodes))
        return Shape(requests, self.mask(0.9), preference if self.chance(0.2) else None)

    def candidates(self, ceiling):
        random = self.random
        if self.chance(0.03):
            return Candidates()
        levels = random.sample((-(2**31), -900, -7, -2, -1), random.randint(1, 5))
        units = random.randint(*{"mixed": (2, 8), "rules": (3, 7)}.get(self.family, (5, 9)))
        sizes = (1, 1, 1, 2, 2, 4) if self.chance(0.7) else (1,)
        unit = [index for index in range(units) for _ in range(random.choice(sizes))]
        priority = [
            ceiling if self.chance(0.04) else max(ceiling + random.choice(levels), -(2**31))
            for _ in range(units)
        ]
        budgets = random.choice((0, 1, 2, 3))
        links = [(row, budget) for budget in range(budgets) for row in self.some(len(unit), 0.35)]
        # Twins among the candidates invite reductions by dominance and symmetry.
        kinds = [self.amounts(0, 1, 2, 2, 3, 4, 6) for _ in range(random.choice((1, 2, 9, 9)))]
        candidates = Candidates(
            node=ints(random.randrange(self.nodes) for _ in unit),
            requests=ints(random.choice(kinds) for _ in unit),
            unit=ints(unit),
            priority=ints(priority[index] for index in unit),
            budget_pod=ints(row for row, _ in links),
            budget=ints(budget for _, budget in links),
            allowed=ints(random.choice((0, 0, 1, 1, 2)) for _ in range(budgets)),
        )
        if self.chance(0.5):
            return candidates
        return replace(
            candidates,
            started=ints(1_700_000_000 + random.randrange(10**6) for _ in unit),
            gang=ints(random.randint(-1, 1) if unit.count(index) == 1 else -1 for index in unit),
            surplus=ints((0, 1)),
        )

    def root(self):
        random = self.random
        if self.family == "racks":
            return self.replicas()
        if not self.regular:
            return self.group(random.choice((0, 1, 1, 2, 3)))
        outer = random.choice((None, None, self.block, self.block, self.rack, self.zone))
        if self.family == "one-shape":
            return replace(self.leaf(((0, random.randint(2, 7)),)), topology=outer)
        inner = random.choice((self.rack, self.rack, self.rack, self.host, self.zone, None))
        replica = replace(self.leaf(((0, random.randint(1, 3)),)), topology=inner)
        children = [replace(replica, name=next(self.names)) for _ in range(random.randint(2, 3))]
        if self.chance(0.25):
            children[0] = replace(self.leaf(((0, random.randint(1, 3)),)), topology=inner)
        return replace(self.composite(children), topology=outer)

    def group(self, depth):
        random = self.random
        if depth:
            size = random.choice((1, 2, 2, 3))
            children = [self.group(random.randrange(depth)) for _ in range(size)]
            if self.chance(0.2):
                children.append(self.renamed(children[0]))
            group = self.composite(children)
        else:
            shapes = random.sample(range(self.shapes), min(random.randint(1, 2), self.shapes))
            group = self.leaf(tuple((shape, random.randint(1, 3)) for shape in shapes))
        return replace(group, topology=self.any_topology()) if self.chance(0.35) else group

    def renamed(self, group):
        children = tuple(map(self.renamed, group.children))
        return replace(group, name=next(self.names), children=children)

    def minimum(self, size):
        if self.chance(0.02):
            return size + 1
        return size if self.chance(0.55) else self.random.randint(1, size)

    def preferred(self):
        return (self.rack, self.block) if self.chance(0.12) else ()

    def composite(self, children):
        minimum = self.minimum(len(children))
        return Group(next(self.names), minimum, tuple(children), preferred=self.preferred())

    def leaf(self, pending):
        running = self.random.randint(1, 2) if self.chance(0.15) else 0
        if running and not self.regular and self.chance(0.25):
            pending = ()
        # A member that has succeeded counts, but is on no node.
        running_on = tuple(self.random.randrange(self.nodes) for _ in self.some(running, 0.8))
        minimum = self.minimum(running + sum(pods for _, pods in pending))
        name = next(self.names)
        return Group(name, minimum, (), pending, running, running_on, None, self.preferred())

    def rule(self, candidates):
        random = self.random
        shape, topology = random.randrange(self.shapes), self.any_topology()
        fixed = self.mask(random.choice((0, 0, 0.3))).astype(np.int64) * random.randint(1, 2)
        rows = ints(self.some(candidates, random.choice((0, 0.2, 0.5))))
        others = Matches(tuple(self.some(self.shapes, 0.6)), rows, fixed)
        topologies = (topology, self.any_topology())[: random.choice((1, 1, 2))]
        skew, min_domains = random.choice((1, 1, 2)), random.choice((1, 1, 3))
        return random.choice(
            (
                Repulsion(shape, topology, others, "repulsion"),
                Affinity(shape, topologies, others, "affinity"),
                Affinity(shape, topologies, others, "affinity"),
                Spread(shape, topology, self.mask(0.9), others, skew, min_domains, "spread"),
                Together(tuple({shape, *others.shapes}), topology, "together"),
            )
        )


def _huge(problem, random):
    """Scales the last resource to the limit, off by one here and there: rounding would show."""
    scale = MAX_AMOUNT // (int(problem.capacity.max()) + 8)

    def scaled(amounts, *errors):
        amounts = amounts.copy()
        if amounts.size:
            last = amounts[..., -1:]
            noise = ints(random.choice(errors) for _ in range(last.size)).reshape(last.shape)
            last[...] = last * scale + noise * (last != 0)
        return amounts

    return replace(
        problem,
        capacity=scaled(problem.capacity, 100),
        free=scaled(problem.free, -1, 0, 1),
        shapes=tuple(replace(s, requests=scaled(s.requests, -1, 0, 1)) for s in problem.shapes),
        candidates=replace(
            problem.candidates, requests=scaled(problem.candidates.requests, -1, 0, 1)
        ),
    )


def reordered(problem, seed):
    """The same problem with every list in another order, and each new unit's old number."""
    rng = np.random.default_rng(seed)
    old = problem.candidates
    sizes = *problem.free.shape, len(problem.shapes), len(old), len(set(old.unit.tolist()))
    nodes, columns, shapes, rows, units = (rng.permutation(size) for size in sizes)
    new_node, new_shape, new_row, new_unit = map(np.argsort, (nodes, shapes, rows, units))
    topologies = {None: None}

    def shuffled(items):
        return tuple(items[index] for index in rng.permutation(len(items)))

    def take(values, order):
        return None if values is None else values[order]

    def topology(before):
        if before not in topologies:
            order = rng.permutation(len(before.names))
            domain = np.append(np.argsort(order), -1)[before.domain[nodes]]
            topologies[before] = Topology(before.key, domain, tuple(before.names[i] for i in order))
        return topologies[before]

    def shape(before):
        requests = before.requests[nodes] if before.requests.ndim == 2 else before.requests
        return Shape(requests[..., columns], before.eligible[nodes], take(before.preference, nodes))

    def group(before):
        return replace(
            before,
            children=shuffled([group(child) for child in before.children]),
            pending=shuffled([(int(new_shape[index]), pods) for index, pods in before.pending]),
            running_on=tuple(int(new_node[node]) for node in before.running_on),
            topology=topology(before.topology),
            preferred=tuple(map(topology, before.preferred)),
        )

    def rule(before):
        renumber = {
            "shape": lambda index: int(new_shape[index]),
            "shapes": lambda indices: tuple(int(new_shape[index]) for index in indices),
            "topology": topology,
            "topologies": lambda items: shuffled([topology(item) for item in items]),
            "counted": lambda mask: mask[nodes],
            "candidates": lambda indices: new_row[indices],
            "fixed": lambda pods: pods[nodes],
            "others": rule,
        }
        fields = vars(before).items()
        return replace(before, **{k: renumber[k](value) for k, value in fields if k in renumber})

    links = rng.permutation(len(old.budget))
    candidates = replace(
        old,
        node=new_node[old.node[rows]],
        requests=old.requests[rows][:, columns] if len(old) else old.requests,
        unit=new_unit[old.unit[rows]],
        priority=old.priority[rows],
        budget_pod=new_row[old.budget_pod[links]],
        budget=old.budget[links],
        started=take(old.started, rows),
        work=take(old.work, rows),
        gang=take(old.gang, rows),
        borrowed=take(old.borrowed, rows),
    )
    return replace(
        reordered_teams(problem, new_row, shapes),
        nodes=tuple(problem.nodes[node] for node in nodes),
        resources=tuple(problem.resources[column] for column in columns),
        capacity=problem.capacity[nodes][:, columns],
        free=problem.free[nodes][:, columns],
        shapes=tuple(shape(problem.shapes[index]) for index in shapes),
        root=group(problem.root),
        candidates=candidates,
        rules=shuffled([rule(before) for before in problem.rules]),
    ), units.tolist()

"""The tree's half of the model: which groups are satisfied, and in which domains.

Interchangeable groups are not told apart. One integer counts how many of them start in each
*region*, a set of nodes that meets the topologies of the group and of its ancestors. Dealing
children and pods round robin turns any such counts back into whole groups. Regions are unions of
*cells*: the nodes that agree on every required topology of the tree.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import cycle
from typing import TypeAlias

import numpy as np

from solver.exact.program import LinearBuilder, Terms, total
from solver.prepare.arrays import first_alike, split_by, sum_by
from solver.prepare.clock import Clock
from solver.prepare.tree import Subtree
from solver.problem import Ints, Mask

Region: TypeAlias = tuple[int, ...]  # cells
Counts: TypeAlias = dict[int, dict[int, int]]  # shape -> node -> variable

_MOST_GATES = 3


@dataclass(frozen=True)
class Gate:
    """A boolean, and how many pods the nodes behind it take at least while it is true."""

    open: int
    pods: Terms = field(default_factory=dict)


@dataclass
class _Start:
    """Some interchangeable groups that start in one region."""

    region: Region
    copies: int  # variable
    pods: dict[int, int] = field(default_factory=dict)  # shape -> variable
    kinds: list[list["_Start"]] = field(default_factory=list)


class GroupRows:
    """Ties the pods counted on nodes to a satisfied tree. `counts` are the model's variables."""

    def __init__(
        self, program: LinearBuilder, root: Subtree, counts: Counts, size: int, clock: Clock
    ) -> None:
        self._clock = clock
        self._program, self._root, self._counts = program, root, counts
        domains = [part.topology.domain for part in root.walk() if part.topology is not None]
        self._cell = first_alike(domains, size)  # a cell goes by the number of its first node
        self._nodes: dict[int, dict[int, Ints]] = {}
        self._headroom: dict[int, Ints] = {}
        for shape, variables in counts.items():
            nodes = np.array(list(variables), dtype=np.int64)
            upper = np.array([program.upper[v] for v in variables.values()], dtype=np.int64)
            self._nodes[shape] = split_by(self._cell[nodes], nodes)
            self._headroom[shape] = sum_by(self._cell[nodes], upper, size)
        self._wanted: dict[tuple[int, Region], list[int]] = defaultdict(list)
        # shape -> a leaf's copies -> its region, and the pods of the shape that each copy needs
        self._leaves: dict[int, dict[int, tuple[Region, int]]] = defaultdict(dict)
        self._flows: dict[tuple[int, Region], dict[int, int]] = {}
        everywhere = tuple(sorted({cell for nodes in self._nodes.values() for cell in nodes}))
        self._starts = self._start(root, everywhere, 1)
        program.equal(total(start.copies for start in self._starts), 1)
        self._route()

    def _start(self, part: Subtree, within: Region, copies: int) -> list[_Start]:
        """A group that starts keeps to one domain, and has what its minimum asks for."""
        self._clock.insist()
        program, found = self._program, []
        demand, required = part.demand(), part.required()
        for region in self._regions(part, within):
            room = {s: int(self._headroom[s][list(region)].sum()) for s in demand}
            fit = sum(min(room[s], pods * copies) for s, pods in demand.items())
            most = min(
                copies, fit // max(1, part.fewest), *(room[s] // n for s, n in required.items())
            )
            if not most:
                continue
            start = _Start(region, program.variable(most))
            for shape, pods in part.pending:
                placed = start.pods[shape] = program.variable(min(room[shape], pods * most))
                program.at_most({placed: 1, start.copies: -pods}, 0)
                self._wanted[shape, region].append(placed)
                self._leaves[shape][start.copies] = region, max(0, pods - part.pods + part.need)
            toward = list(start.pods.values())
            for kind in part.kinds:
                below = self._start(kind[0], region, most * len(kind))
                start.kinds.append(below)
                started = [child.copies for child in below]
                program.at_most(total(started) | {start.copies: -len(kind)}, 0)
                toward += started if kind[0].need else []
            program.at_least(total(toward) | {start.copies: -part.need}, 0)
            found.append(start)
        return found

    def _regions(self, part: Subtree, within: Region) -> list[Region]:
        if part.topology is None:
            return [within]
        cells = np.array(within, dtype=np.int64)
        by_domain = split_by(part.topology.domain[cells], cells)
        return [tuple(c.tolist()) for d, c in by_domain.items() if part.homes <= {d}]

    def _route(self) -> None:
        """The pods that groups want in each region are those counted on its nodes."""
        program = self._program
        arriving: dict[tuple[int, int], list[int]] = defaultdict(list)
        for (shape, region), wanted in self._wanted.items():
            most = program.most(total(wanted))
            flows = self._flows[shape, region] = {
                cell: program.variable(min(most, int(self._headroom[shape][cell])))
                for cell in region
                if cell in self._nodes[shape]
            }
            program.equal(total(wanted) | total(flows.values(), -1), 0)
            for cell, flow in flows.items():
                arriving[shape, cell].append(flow)
        for shape, cells in self._nodes.items():
            for cell, nodes in cells.items():
                counted = total(self._counts[shape][node] for node in nodes.tolist())
                program.equal(counted | total(arriving[shape, cell], -1), 0)

    def wants(self, shape: int) -> Mask:
        """The nodes where some group can place a pod of the shape."""
        cells = {cell for region, _ in self._leaves[shape].values() for cell in region}
        return np.isin(self._cell, list(cells))

    def gates(self, shape: int, nodes: Ints, split: bool) -> list[list[Gate]]:
        """For each node, gates of which one is open whenever the node takes a pod of the shape.

        With `split`, a region that only one kind of leaf uses has a gate for each number of them.
        """
        leaves: dict[int, tuple[int, ...]] = defaultdict(tuple)
        for copies, (region, _) in self._leaves[shape].items():
            for cell in region:
                leaves[cell] += (copies,)
        keys = [leaves[cell] for cell in self._cell[nodes].tolist()]
        gates = {}
        for key in dict.fromkeys(keys):
            region, pods = self._leaves[shape][key[0]] if key else ((), 0)
            if split and pods and all(leaves[cell] == key[:1] for cell in region):
                gates[key] = self._split(key[0], pods)
            else:
                gates[key] = [Gate(self._program.variable())]
                self._program.at_most(total(key, -1) | {gates[key][0].open: 1}, 0)
        return [gates[key] for key in keys]

    def _split(self, copies: int, pods: int) -> list[Gate]:
        """Gates for one leaf, for two, and so on. The last also stands for any more."""
        program, most = self._program, self._program.upper[copies]
        number = {program.variable(): n for n in range(1, min(most, _MOST_GATES) + 1)}
        gates = [Gate(flag, {flag: n * pods}) for flag, n in number.items()]
        program.at_most(total(number), 1)
        if most > _MOST_GATES:
            more = program.variable(most - _MOST_GATES)
            program.at_most({more: 1, gates[-1].open: _MOST_GATES - most}, 0)
            number[more], gates[-1].pods[more] = 1, pods
        program.equal(number | {copies: -1}, 0)
        return gates

    def pods(self, values: Ints) -> list[tuple[str, int, int]]:
        """Reads a solution back as the group, shape and node of each pod."""
        waiting = {
            (shape, cell): np.repeat(
                nodes, values[[self._counts[shape][node] for node in nodes.tolist()]]
            ).tolist()
            for shape, cells in self._nodes.items()
            for cell, nodes in cells.items()
        }
        spots = {
            (shape, region): [
                waiting[shape, cell].pop()
                for cell, flow in flows.items()
                for _ in range(values[flow])
            ]
            for (shape, region), flows in self._flows.items()
        }
        placed: list[tuple[str, int, int]] = []

        def deal(start: _Start, parts: list[Subtree]) -> None:
            turn = cycle(range(len(parts)))
            for shape, variable in start.pods.items():
                shares = [next(turn) for _ in range(values[variable])]
                for index in sorted(shares):
                    placed.append((parts[index].name, shape, spots[shape, start.region].pop()))
            # Children that count toward the minimum are dealt first, so that they go evenly.
            for k in sorted(range(len(start.kinds)), key=lambda k: not parts[0].kinds[k][0].need):
                unused = [list(reversed(part.kinds[k])) for part in parts]
                for below in start.kinds[k]:
                    if values[below.copies]:
                        deal(below, [unused[next(turn)].pop() for _ in range(values[below.copies])])

        deal(next(start for start in self._starts if values[start.copies]), [self._root])
        return placed

"""The running pods that may be moved for a tree, and the nodes where each could run again.

A gang moves whole and within its domain, and every pod stays on its node type. A pod that depends
on other pods or on devices is not moved, since its destination could not be promised.
"""

from collections.abc import Collection, Hashable, Iterator

import numpy as np

from extender.cluster import running as rows
from extender.cluster.running import State
from extender.objects.pod import Pod
from extender.objects.resources import is_accelerator
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.victims import Choice, budgets_of, protected
from extender.planning.room import ledger
from extender.planning.room.ledger import Room
from extender.planning.room.shortage import demand_of
from extender.planning.rules.volumes import reach_of, reached
from extender.planning.trees.node_types import is_accelerated
from extender.planning.trees.tree import root_of
from extender.teams.accounts import accounts_of
from solver.problem import MOVED, Ints, Mask, Moves

MOST_FOR_A_REMEDY = 2000  # pods. Each is looked at on the event loop, for every job that waits


def may_gather(attempt: Attempt) -> bool:
    """Whether there is room enough in all, if only it were in the right places."""
    thresholds = demand_of(attempt).thresholds
    names = [threshold.measure.resource for threshold in thresholds]
    if not names:
        return True
    free = ledger.free(attempt.cluster, attempt.asker(Room.SOON), names).clip(0, 2**40)
    if attempt.node_type is not None:  # no move takes accelerators to another type
        elsewhere = ~attempt.cluster.nodes.of_type(attempt.node_type)
        free[np.outer(elsewhere, list(map(is_accelerator, names)))] = 0
    totals = zip(free.sum(axis=0), thresholds, strict=True)
    return all(has >= each.places * each.measure.amount for has, each in totals)


def on_emptiest_nodes(attempt: Attempt) -> list[str] | None:
    """The UIDs of the pods that a remedy considers, if there are too many to consider all."""
    running = attempt.cluster.running
    if len(running.rows) <= MOST_FOR_A_REMEDY:
        return None
    names = [each.measure.resource for each in demand_of(attempt).thresholds][:1] or ["cpu"]
    free = ledger.free(attempt.cluster, attempt.asker(Room.SOON), names)[:, 0]
    found = np.fromiter(running.rows.values(), np.int64)
    nodes = running.table[found, rows.NODE]
    first = found[np.lexsort((nodes, -free[nodes]))[:MOST_FOR_A_REMEDY]]
    return [running.pod(row).uid for row in first.tolist()]


def movable(
    attempt: Attempt, among: Collection[str] | None = None, *, allowed: bool = True
) -> Choice:
    """`among` limits the look to these UIDs. Without `allowed`, no leave is needed."""
    running = attempt.cluster.running
    table = running.table[: len(running.pods)]
    able = (table[:, rows.STATE] == State.LIVE) & (
        table[:, rows.TRAITS] & (rows.DAEMON | rows.MIRROR) == 0
    )
    if allowed:
        able &= (table[:, rows.TRAITS] & rows.MOVABLE > 0) & ~protected(attempt, table)
    if among is not None:
        able &= np.isin(np.arange(len(able)), [running.rows.get(uid, -1) for uid in among])
    places = _Places(attempt, checking=allowed and among is not None)
    units, spared = [], dict[str, float]()
    for pods in _units(attempt, np.flatnonzero(able)):
        until = max(_free_to_move_at(attempt, pod) for pod in pods) if allowed else 0.0
        where = [places.of(pod) for pod in pods]
        if min(where) >= 0 and until > attempt.now:
            spared |= {pod.uid: until for pod in pods}
        elif min(where) >= 0:
            units.append(
                [(running.rows[pod.uid], each) for pod, each in zip(pods, where, strict=True)]
            )
    listed = sorted(
        (row, where, number) for number, unit in enumerate(units) for row, where in unit
    )
    found, where_to, unit = np.array(listed, dtype=np.int64).reshape(-1, 3).T
    keep, covered = _within_budgets(attempt, found, unit)
    keep |= not allowed
    unit = np.unique(unit[keep], return_inverse=True)[1]
    moves = Moves(tuple(places.masks), where_to[keep], covered[keep])
    return Choice(found[keep], unit, np.full(len(unit), MOVED), spared=spared, moves=moves)


def _units(attempt: Attempt, found: Ints) -> Iterator[list[Pod]]:
    """A lone pod, or all the running pods of a tree."""
    cluster, trees = attempt.cluster, dict[Hashable, list[Pod]]()
    for pod in map(cluster.running.pod, found.tolist()):
        if cluster.forest.group_of(pod) is None:
            yield [pod]
        else:
            trees.setdefault(root_of(cluster, pod), []).append(pod)
    trees.pop(attempt.tree.root, None)
    for pods in trees.values():
        keys = cluster.forest.beneath(root_of(cluster, pods[0]))
        members = (pod for key in keys for pod in cluster.members(key) if not pod.finished)
        if sum(1 for _ in members) == len(pods):
            yield pods


def _free_to_move_at(attempt: Attempt, pod: Pod) -> float:
    policy, accounts = attempt.policy, accounts_of(attempt.cluster)
    if not policy.serves(pod.scheduler):  # no room could be held for its replacement
        return np.inf
    least = max(policy.min_runtime, accounts.teams.of(pod.namespace).min_runtime if accounts else 0)
    moved_at = pod.wishes.moved_at
    started = pod.started or pod.scheduled or pod.created
    return max(least and started + least, moved_at and moved_at + policy.move_interval)


def _within_budgets(attempt: Attempt, found: Ints, unit: Ints) -> tuple[Mask, Mask]:
    """For each row: whether every budget lets its whole unit go, and whether any covers it."""
    positions, budget, allowed = budgets_of(attempt.cluster, found)
    pairs, pods = np.unique(np.column_stack((unit[positions], budget)), axis=0, return_counts=True)
    vetoed = pairs[pods > allowed[pairs[:, 1]], 0]
    return ~np.isin(unit, vetoed), np.isin(unit, unit[positions])


class _Places:
    """The different sets of nodes that pods may move to."""

    def __init__(self, attempt: Attempt, *, checking: bool) -> None:
        cluster, nodes = attempt.cluster, attempt.cluster.nodes
        self._cluster, self.masks = cluster, list[Mask]()
        self._numbers: dict[Hashable, int] = {}
        self._open = nodes.usable(attempt.policy.pool) & nodes.working() & nodes.open_until(np.inf)
        # The tree may take the room of lower holds, but a pod that moves for it may not.
        holds = (hold for hold in cluster.holds if hold is not attempt.own and not checking)
        self._open[[nodes.numbers[name] for hold in holds for name in hold.amounts]] = False
        needs = {pod.needs for pod in attempt.tree.pending()}
        selectors = [term.selector for term in cluster.running.repelling]
        for each in needs:
            selectors += [term.selector for term in (*each.affinity, *each.anti_affinity)]
            selectors += [term.selector for term in each.spread]
        self._selectors = set(filter(None, selectors))

    def of(self, pod: Pod) -> int:
        """The number of its set; -1 if it cannot be moved."""
        cluster, needs, nodes = self._cluster, pod.needs, self._cluster.nodes
        ruled = needs.affinity or needs.anti_affinity or needs.spread or needs.ports or needs.swap
        if ruled or needs.unseen or pod.claims or pod.node not in nodes.by_name:
            return -1
        reach = reach_of(cluster, pod) if pod.volumes else frozenset()
        if reach is None or any(selector.matches(pod.labels) for selector in self._selectors):
            return -1
        labels, group = nodes.by_name[pod.node].labels, cluster.forest.group_of(pod)
        above = cluster.forest.chain(group) if group and group in cluster.forest.groups else ()
        levels = [cluster.forest.groups[key].topology for key in above]
        levels.append(nodes.type_label if is_accelerated(pod) else "")
        key = needs.nodes, reach, tuple((level, labels.get(level)) for level in levels if level)
        if key not in self._numbers:
            mask = self._open & nodes.selected(needs.nodes) & nodes.tolerated(needs.nodes)
            for terms in reach:
                mask &= reached(nodes, terms)
            for level, _ in key[2]:
                domain = nodes.topology(level).domain
                mask &= domain == domain[nodes.numbers[pod.node]]
            self._numbers[key] = len(self.masks)
            self.masks.append(mask)
        return self._numbers[key]

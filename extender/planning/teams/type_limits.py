"""Limits by node type, for a gang that mixes types.

A ceiling cannot depend on the node. So what is left of each limit is shared out among that type's
nodes, as a resource. No plan then passes the limit, but a plan that exists may be missed.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from extender.objects.needs import Amounts
from extender.objects.resources import untyped
from extender.planning.problem.draft import Draft
from extender.planning.room.ledger import Room
from extender.teams.accounts import Accounts
from extender.teams.words import resource
from solver.problem import Ints


def add_type_limits(draft: Draft, accounts: Accounts, asks: Sequence[Amounts]) -> None:
    """`asks` are by shape."""
    attempt, own = draft.attempt, accounts.held_by(draft.attempt.own)
    counts = [sum(map(len, shape.members.values())) for shape in draft.shapes]
    for account in accounts.teams.of(attempt.tree.root.namespace).chain():
        for name, most in account.limit.items():
            plain, node_type = untyped(name)
            sizes = [dict(ask).get(plain, 0) for ask in asks]
            total = sum(size * count for size, count in zip(sizes, counts, strict=True))
            left = most - account.used(name) + own[name]
            left -= account.leaving[name] if draft.room is Room.NOW else 0
            if node_type and total > max(0, left):
                there = attempt.cluster.nodes.of_type(node_type)
                shares = _shares(_wanted(draft, plain, sizes) * there, left)
                everything, freed = np.full(len(there), total), np.zeros_like(draft.choice.rows)
                free = np.where(there, shares, total)
                draft.add_resource(resource(name), everything, free, freed, list(sizes))
                draft.exact = False


def _wanted(draft: Draft, name: str, sizes: list[int]) -> Ints:
    """On each node: what the plan that is being checked takes, or else what pods could."""
    nodes, largest = draft.attempt.cluster.nodes, max(sizes)
    if draft.attempt.placed:
        size_of = {
            pod.uid: size
            for shape, size in zip(draft.shapes, sizes, strict=True)
            for pods in shape.members.values()
            for pod in pods
        }
        taken: Counter[str] = Counter()
        for pod, _, node in draft.attempt.placed:
            taken[node] += size_of.get(pod.uid, 0)
        return np.array([taken[node] for node in nodes.names()], dtype=np.int64)
    names = [each.name for each in draft.resources]
    free = draft.free[names.index(name)] if name in names else np.full(len(nodes), largest)
    eligible = np.any([shape.eligible for shape in draft.shapes], axis=0)
    wanted: Ints = np.maximum(free // largest, 0) * largest * eligible
    return wanted


def _shares(wanted: Ints, left: int) -> Ints:
    """The nodes that want most get theirs first."""
    order, shares = np.argsort(-wanted, kind="stable"), np.zeros_like(wanted)
    shares[order] = np.clip(left - (np.cumsum(wanted[order]) - wanted[order]), 0, wanted[order])
    return shares

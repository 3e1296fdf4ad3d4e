"""An upper bound on the room that a reclaim can free on each node, for `shortage`."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from extender.cluster import running as rows
from extender.cluster.running import State
from extender.cluster.state import Cluster
from extender.objects.resources import typed, untyped
from extender.planning.problem.victims import requests_of
from extender.teams.accounts import Accounts, accounts_of
from extender.teams.hierarchy import Account, Hierarchy
from solver.prepare.arrays import sum_by
from solver.problem import MAX_AMOUNT, Ints


def lent_room(cluster: Cluster, resource: str, lowest: float) -> Ints:
    """(N,): what teams that borrow could lose on each node, at this priority and above."""
    accounts, size = accounts_of(cluster), len(cluster.nodes)
    if accounts is None:
        return np.zeros(size, dtype=np.int64)
    if len(accounts.reclaimable.get((resource, lowest), ())) != size:
        accounts.reclaimable[resource, lowest] = _count(cluster, accounts, resource, lowest)
    return accounts.reclaimable[resource, lowest]


def rows_of(cluster: Cluster, accounts: Accounts, teams: Iterable[Account]) -> Ints:
    """Their own pods that are not leaving."""
    running, wanted = cluster.running, set(teams)
    theirs = np.array([accounts.teams.of(n) in wanted for n in running.namespaces.values], np.bool_)
    state, namespace = running.table[: len(running.pods), [rows.STATE, rows.NAMESPACE]].T
    return np.flatnonzero(theirs[namespace] & ((state == State.LIVE) | (state == State.FIXED)))


def _count(cluster: Cluster, accounts: Accounts, resource: str, lowest: float) -> Ints:
    """A team loses less than its surplus, and one unit more. Its grouped pods may be one unit."""
    running, teams, size = cluster.running, accounts.teams, len(cluster.nodes)
    surplus = {each: _surplus(each, teams, resource) for each in teams.accounts}
    found = rows_of(cluster, accounts, filter(surplus.__getitem__, surplus))
    found = found[running.table[found, rows.PRIORITY] >= lowest]
    node, namespace, group = running.table[found][:, [rows.NODE, rows.NAMESPACE, rows.GROUP]].T
    numbers = {each: number for number, each in enumerate(surplus)}
    owner = np.array([numbers[teams.of(name)] for name in running.namespaces.values], np.int64)
    cells, cell = np.unique(owner[namespace] * size + node, return_inverse=True)
    amounts = requests_of(running, found, [resource])[:, 0]
    grouped = sum_by(cell, amounts * (group >= 0), len(cells))
    np.maximum.at(largest := grouped.copy(), cell, amounts)
    types = cluster.nodes.types()
    by_type = [_by_type(*each, resource, (*types.names, "")) for each in surplus.items()]
    above = np.array(by_type, np.int64)[cells // size, types.domain[cells % size]]
    # A unit that spans types may go for what its team borrows on another.
    most = np.where(above > 0, above - 1 + largest, grouped)
    return sum_by(cells % size, np.minimum(sum_by(cell, amounts, len(cells)), most), size)


def _by_type(account: Account, surplus: int, resource: str, types: Sequence[str]) -> list[int]:
    """The surplus that judges its pods on each node type."""
    if surplus in (0, MAX_AMOUNT):
        return [surplus] * len(types)
    most = account.borrows_above
    names = (name if (name := typed(resource, each)) in most else resource for each in types)
    return [min(surplus, account.staying[name] - most.get(name, 0)) for name in names]


def _surplus(account: Account, teams: Hierarchy, resource: str) -> int:
    """0 if it borrows nothing, and no bound if it borrows another resource."""
    if teams.accelerators and resource not in teams.accelerators:
        return MAX_AMOUNT  # it may be reclaimed with them, from pods that have none
    if account.children:
        return MAX_AMOUNT  # they take their guarantees back from its own namespaces too
    over: Counter[str] = Counter()
    for name in teams.accelerators or teams.governed:
        if "@" not in name or name in account.borrows_above:
            surplus = account.staying[name] - account.borrows_above.get(name, 0)
            over[untyped(name)[0]] += max(0, surplus)
    borrowed = list(+over)
    if borrowed == [resource]:
        return min(over[resource], MAX_AMOUNT)
    return MAX_AMOUNT if borrowed else 0

"""What teams mean for victims: whose pods a tree may evict, and how many of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from extender.cluster import running as rows
from extender.cluster.state import Cluster
from extender.planning.attempt import Attempt
from extender.teams.accounts import Accounts
from extender.teams.hierarchy import Account
from extender.teams.words import number, quantity
from solver.prepare.arrays import Floats, split_by, sum_by
from solver.problem import MAX_AMOUNT, Balance, Ints, Mask


class Lenders:
    """Some rows of the running table, with each one's unit, by team."""

    def __init__(self, attempt: Attempt, accounts: Accounts, found: Ints, unit: Ints) -> None:
        running, teams = attempt.cluster.running, accounts.teams
        self._attempt, self._teams, self._unit = attempt, teams, unit
        self._own = teams.of(attempt.tree.root.namespace)
        # What each row costs its team, and the part of that which its eviction surely gives back.
        self._uses, self._frees = _amounts(attempt.cluster, accounts, found, unit)
        self._totals = sum_by(unit, self._uses, int(unit.max(initial=-1)) + 1)
        index = {account: number for number, account in enumerate(teams.accounts)}
        owners = np.array([index[teams.of(name)] for name in running.namespaces.values], np.int64)
        by_owner = split_by(owners[running.table[found, rows.NAMESPACE]], np.arange(len(found)))
        self._positions = {teams.accounts[owner]: each for owner, each in by_owner.items()}

    def narrow(self, allowed: Mask) -> Mask:
        """Turns the units of a lower priority into those that may go. Returns the borrowed ones.

        A unit without any resource that is guaranteed to some team goes by its priority alone.
        """
        borrowed, guarantor = np.zeros_like(allowed), self._attempt.guarantor
        if guarantor is None and not allowed.any():
            return borrowed
        governed = self._totals[:, self._columns(self._teams.governed)].sum(axis=1) > 0
        for account, positions in self._positions.items():
            if account is self._own:
                continue
            units = self._unit[positions]
            units = units[governed[units]]
            reclaims = guarantor is not None and guarantor not in account.chain()
            levels = self._levels(account)
            if account.problem or not all(map(self._borrows, levels)):
                allowed[units] = False
                continue
            may_go = np.ones(len(units), dtype=np.bool_)
            for level in levels:
                amounts, surplus = self._totals[units][:, self._covered(level)], _surplus(level)
                spare = (amounts > 0) & ((surplus > 0) if reclaims else (amounts <= surplus))
                may_go &= spare.any(axis=1) | ~amounts.any(axis=1)
            if reclaims:
                allowed[units] = borrowed[units] = may_go
            else:
                allowed[units] &= may_go
        return borrowed

    def balances(self) -> Iterator[Balance]:
        """Only a guarantee may take a team below its own, and only with the last victim."""
        beneath: dict[Account, list[Ints]] = defaultdict(list)
        for account, positions in self._positions.items():
            for level in self._levels(account):
                beneath[level].append(positions)
        guarantor = self._attempt.guarantor
        for level, parts in beneath.items():
            positions, columns = np.concatenate(parts), self._covered(level)
            positions = positions[self._totals[self._unit[positions]][:, columns].any(axis=1)]
            if len(positions) and any(level.guaranteed.values()):
                crosses = guarantor is not None and guarantor not in level.chain()
                label = f"the guarantee of {level}, which {_use(level)}"
                amounts = self._uses[positions][:, columns]
                yield Balance(positions, amounts, _surplus(level), crosses, label)

    def frees(self, account: Account, name: str) -> tuple[Ints, Ints]:
        """The positions of its and its children's pods, and what each gives back."""
        parts = [self._positions[each] for each in account.beneath() if each in self._positions]
        positions = np.concatenate([np.zeros(0, np.int64), *parts])
        return positions, self._frees[positions, self._teams.named.index(name)]

    def min_runtimes(self) -> Floats:
        """For each row, in seconds."""
        seconds = np.zeros(len(self._unit))
        for account, positions in self._positions.items():
            seconds[positions] = account.min_runtime
        return seconds

    def why_borrowed(self) -> dict[str, str]:
        """What a victim is told, by namespace. The default is for those in no team."""
        reasons: dict[str, str] = defaultdict(lambda: "its namespace is in no team")
        for account in self._positions:
            level = next((each for each in self._levels(account) if each.guaranteed), account)
            reasons |= dict.fromkeys(account.namespaces, f"{level} {_use(level)}")
        return reasons

    def _borrows(self, account: Account) -> bool:
        most = account.borrows_above
        return any(account.staying[name] > most.get(name, 0) for name in self._teams.governed)

    def _levels(self, account: Account) -> list[Account]:
        """The teams whose guarantees stand between this one's pods and the tree."""
        shared = set(self._own.chain())
        return [each for each in account.chain() if each not in shared]

    def _columns(self, names: Sequence[str]) -> list[int]:
        return [self._teams.named.index(name) for name in names]

    def _covered(self, account: Account) -> list[int]:
        return self._columns(list(account.borrows_above))


def _surplus(account: Account) -> Ints:
    """Of running pods alone: a hold can be taken away too, and then must not have counted."""
    over = (account.staying[name] - most for name, most in account.borrows_above.items())
    return np.array([min(amount, MAX_AMOUNT) for amount in over], dtype=np.int64)


def _use(account: Account) -> str:
    parts = [
        f"{quantity(name, account.staying[name])} with {number(name, most)} guaranteed"
        for name, most in account.borrows_above.items()
        if account.staying[name] > most
    ]
    return f"uses {' and '.join(parts) or 'resources that are guaranteed only to others'}"


def _amounts(cluster: Cluster, accounts: Accounts, found: Ints, unit: Ints) -> tuple[Ints, Ints]:
    """Two (rows, named resources) arrays. A shared claim counts once in each unit that has it."""
    running, names = cluster.running, accounts.teams.named
    numbers = running.table[found, rows.REQUESTS]
    table = np.zeros((len(running.requests.values), len(names)), dtype=np.int64)
    for each in np.flatnonzero(np.bincount(numbers)).tolist():
        requests = dict(accounts.tariff.requested(running.requests.values[each]))
        table[each] = [requests.get(name, 0) for name in names]
    uses, frees = table[numbers], table[numbers]
    claimants: dict[int, list[int]] = defaultdict(list)
    for position in np.flatnonzero(np.isin(found, list(running.special))).tolist():
        if running.pod(found[position]).claims:
            claimants[int(unit[position])].append(position)
    for positions in claimants.values():
        uids = {running.pod(found[position]).uid for position in positions}
        for array, total in ((uses, accounts.cost(uids)), (frees, accounts.freed(uids))):
            array[positions] = 0
            array[positions[0]] = [min(total[name], MAX_AMOUNT) for name in names]
    return uses, frees

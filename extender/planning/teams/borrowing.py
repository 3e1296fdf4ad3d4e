"""What teams mean for victims: whose pods a tree may evict, and how many of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from extender.cluster import running as rows
from extender.cluster.state import Cluster
from extender.objects.policy import VictimCost
from extender.objects.resources import untyped
from extender.planning.problem.attempt import Attempt
from extender.planning.room.backfill import due_back
from extender.teams.accounts import PINNED_RANK, Accounts
from extender.teams.coverage import covered_first
from extender.teams.hierarchy import Account
from extender.teams.words import ByTeam, quantity
from solver.prepare.arrays import Floats, split_by, sum_by
from solver.problem import MAX_AMOUNT, Balance, Ints, Mask

_CRITICAL = 2_000_000_000  # `system-cluster-critical`; only `system-node-critical` is higher
_LOWEST = -(2**32)


class Verdicts(NamedTuple):
    """For each unit."""

    borrowed: Mask  # it may go at any priority
    guarded: Mask  # its own team's guarantee would still cover it, so it goes last


def must_yield(attempt: Attempt, found: Ints) -> Mask:
    """The rows past their team's time limit, and the movable ones in this tree's reserved room."""
    running, lent = attempt.cluster.running, due_back(attempt.cluster, attempt.tree, attempt.now)
    at_once = [running.rows[uid] for uid, at in lent.items() if not at]
    yields: Mask = (running.table[found, rows.LIMIT_AT] <= attempt.now) | np.isin(found, at_once)
    return yields


class Lenders:
    """Some rows of the running table, with each one's unit, by team."""

    def __init__(self, attempt: Attempt, accounts: Accounts, found: Ints, unit: Ints) -> None:
        running, teams = attempt.cluster.running, accounts.teams
        self._attempt, self._accounts, self._teams = attempt, accounts, teams
        self._found, self._unit = found, unit
        self._own = teams.of(attempt.tree.root.namespace)
        # What each row costs its team, and the part of that which its eviction surely gives back.
        uses, self._frees = _amounts(attempt.cluster, accounts, found, unit)
        count = int(unit.max(initial=-1)) + 1
        # A unit with accelerators is judged by those alone.
        accelerators = np.isin(teams.named, teams.accelerators)
        accelerated = sum_by(unit, uses[:, accelerators].sum(axis=1), count) > 0
        self._uses = uses * (accelerators | ~accelerated[unit, None])
        self._totals = sum_by(unit, self._uses, count)
        self._governed: Mask = self._totals[:, self._columns(teams.governed)].sum(axis=1) > 0
        # A guarantee covers it at the priority at which it would queue.
        self._rank = np.full(count, np.iinfo(np.int64).max)
        pinned = running.table[found, rows.TRAITS] & rows.PINNED > 0
        priority = np.where(pinned, PINNED_RANK, running.table[found, rows.PRIORITY])
        np.minimum.at(self._rank, unit, priority)
        self._overdue = np.zeros(count, dtype=np.bool_)  # no guarantee protects these
        self._overdue[unit[must_yield(attempt, found)]] = True
        plain = np.array(["@" not in name for name in teams.named], dtype=np.bool_)
        self._accelerators = uses[:, accelerators & plain]
        index = {account: number for number, account in enumerate(teams.accounts)}
        owners = np.array([index[teams.of(name)] for name in running.namespaces.values], np.int64)
        by_owner = split_by(owners[running.table[found, rows.NAMESPACE]], np.arange(len(found)))
        self._positions = {teams.accounts[owner]: each for owner, each in by_owner.items()}

    def narrow(self, allowed: Mask) -> Verdicts:
        """Turns the units of a lower priority into those that may go."""
        borrowed, guarded = np.zeros_like(allowed), np.zeros_like(allowed)
        guarantor = self._attempt.guarantor
        if guarantor is None and not allowed.any():
            return Verdicts(borrowed, guarded)
        lendable = self._lendable() if guarantor else borrowed
        for account, positions in self._positions.items():
            units = np.unique(self._unit[positions])
            if account is self._own:
                units = units[(allowed & self._governed)[units]]
                guarded[units] = self._still_covered(units)
                continue
            if account.problem:
                allowed[units[self._governed[units]]] = False
                continue
            reclaims = guarantor is not None and guarantor not in account.chain()
            may_go = np.ones(len(units), dtype=np.bool_)
            for level in self._levels(account):
                amounts = self._judged(level, self._totals[units])
                ranks, rank = np.unique(self._rank[units], return_inverse=True)
                surplus = np.array([_surplus(level, each) for each in ranks.tolist()])[rank]
                spare = (amounts > 0) & ((surplus > 0) if reclaims else (amounts <= surplus))
                may_go &= spare.any(axis=1) | ~amounts.any(axis=1)
            if reclaims:
                borrowed[units] = may_go & lendable[units]
            allowed[units] = may_go & (allowed[units] | borrowed[units])
        return Verdicts(borrowed, guarded)

    def balances(self) -> Iterator[Balance]:
        """One for each priority of each team, which loses its lowest priorities first.

        Only a guarantee may take a team below its own, and only with the last victim.
        """
        beneath: dict[Account, list[Ints]] = defaultdict(list)
        for account, positions in self._positions.items():
            for level in self._levels(account):
                beneath[level].append(positions)
        guarantor = self._attempt.guarantor
        for level, parts in beneath.items():
            positions = np.concatenate(parts)
            units = self._unit[positions]
            judged = self._judged(level, self._totals[units]).any(axis=1)
            positions = positions[judged & ~self._overdue[units]]
            if not (len(positions) and any(level.guaranteed.values())):
                continue
            crosses = guarantor is not None and guarantor not in level.chain()
            by_rank = list(split_by(self._rank[self._unit[positions]], positions).items())
            if level.children and len(by_rank) > 1:  # what one child loses may uncover another
                by_rank.append((_LOWEST, positions))
            for rank, some in by_rank:
                most = tuple(quantity(*each) for each in level.guaranteed.items())
                cause = ByTeam.VICTIMS_GUARANTEED(team=level.name, most=most)
                label = f"the guarantee of {level}"
                amounts = self._judged(level, self._uses[some])
                yield Balance(some, amounts, _surplus(level, rank), crosses, label, cause)

    def frees(self, account: Account, name: str) -> tuple[Ints, Ints]:
        """The positions of its and its children's pods, and what each gives back."""
        parts = [self._positions[each] for each in account.beneath() if each in self._positions]
        positions = np.concatenate([np.zeros(0, np.int64), *parts])
        return positions, self._frees[positions, self._teams.named.index(name)]

    def weights(self, reclaims: bool) -> Ints | None:
        """For a reclaim, what makes the victims with the fewest accelerators the cheapest.

        The job takes the same in any case, so those leave the fewest idle. None if counting pods
        would do.
        """
        sizes = self._accelerators.sum(axis=1)
        by_pods = self._attempt.policy.victim_cost is VictimCost.PODS
        if not (reclaims and by_pods) or sizes.min() == sizes.max():
            return None
        weights: Ints = np.minimum(sizes, 2**16) * min(len(sizes) + 1, 2**12) + 1
        return weights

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

    def _lendable(self) -> Mask:
        """The units that can be borrowed room at all.

        One that no guarantee judges has borrowed what it keeps from a guaranteed accelerator,
        unless it serves a tree that has accelerators itself.
        """
        cluster, lendable = self._attempt.cluster, self._governed.copy()
        table = cluster.running.table[self._found]
        if any(n for name, n in self._attempt.covered if name in self._teams.accelerators):
            groups = np.unique(table[~lendable[self._unit], rows.GROUP])
            serving = [g for g in groups[groups >= 0].tolist() if self._serves_accelerators(g)]
            lendable[self._unit[~np.isin(table[:, rows.GROUP], serving)]] = True
        agents = (table[:, rows.TRAITS] & rows.DAEMON > 0) | (table[:, rows.PRIORITY] >= _CRITICAL)
        lendable[self._unit[agents]] = False
        return lendable

    def _serves_accelerators(self, group: int) -> bool:
        cluster = self._attempt.cluster
        keys = cluster.forest.beneath(cluster.forest.root_of(cluster.running.groups.values[group]))
        cost = self._accounts.cost(
            [uid for key in keys for uid in cluster.forest.members.get(key, ())]
        )
        return any(cost[name] for name in self._teams.accelerators)

    def _still_covered(self, units: Ints) -> Mask:
        """Whether each of these, of the tree's own team, is within a guarantee beside the tree."""
        covered, asked = np.zeros(len(units), dtype=np.bool_), Counter(dict(self._attempt.covered))
        own = self._accounts.held_by(self._attempt.own)
        for rank in np.unique(self._rank[units]).tolist() if asked else ():
            for level, used in covered_first(self._own, rank, own):
                terms = level.borrows_above.items()
                past = np.array([used[name] + asked[name] > most for name, most in terms], np.bool_)
                has = self._judged(level, self._totals[units]) > 0
                covered |= (self._rank[units] == rank) & has.any(axis=1) & ~(has & past).any(axis=1)
        return covered

    def _levels(self, account: Account) -> list[Account]:
        """The teams whose guarantees stand between this one's pods and the tree."""
        shared = set(self._own.chain())
        return [each for each in account.chain() if each not in shared]

    def _columns(self, names: Sequence[str]) -> list[int]:
        return [self._teams.named.index(name) for name in names]

    def _judged(self, account: Account, amounts: Ints) -> Ints:
        """The columns of its guarantees. What a type's guarantee judges, no other does."""
        names = list(account.borrows_above)
        judged = amounts[:, self._columns(names)]
        for index, (resource, node_type) in enumerate(map(untyped, names)):
            if node_type:
                judged[:, names.index(resource)] -= judged[:, index]
        return judged


def _surplus(account: Account, priority: int) -> Ints:
    """Of running pods alone: a hold can be taken away too, and then must not have counted."""
    over = (account.surplus(name, priority) for name in account.borrows_above)
    return np.array([min(amount, MAX_AMOUNT) for amount in over], dtype=np.int64)


def _use(account: Account) -> str:
    parts = [
        f"{quantity(name, account.staying[name])} with {quantity(name, most).number} guaranteed"
        for name, most in account.borrows_above.items()
        if account.staying[name] > most
    ]
    return f"uses {' and '.join(parts) or 'resources that it is not guaranteed'}"


def _amounts(cluster: Cluster, accounts: Accounts, found: Ints, unit: Ints) -> tuple[Ints, Ints]:
    """Two (rows, named resources) arrays. A shared claim counts once in each unit that has it."""
    running, names = cluster.running, accounts.teams.named
    numbers = running.table[found, rows.REQUESTS]
    plain = [untyped(name)[0] for name in names]
    table = np.zeros((len(running.requests.values), len(names)), dtype=np.int64)
    for each in np.flatnonzero(np.bincount(numbers)).tolist():
        requests = dict(accounts.tariff.requested(running.requests.values[each]))
        table[each] = [requests.get(name, 0) for name in plain]
    uses = table[numbers]
    for index, (_, node_type) in enumerate(map(untyped, names)):
        if node_type:
            uses[:, index] *= cluster.nodes.of_type(node_type)[running.table[found, rows.NODE]]
    frees = uses.copy()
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

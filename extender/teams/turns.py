"""Whose turn it is to borrow: the team with the least recent use for its weight."""

import math
from collections import defaultdict
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.team import Team
from extender.teams.accounts import Turns, accounts_of
from extender.teams.hierarchy import Account, Hierarchy
from extender.teams.use import shown

HALF_LIFE = 6 * 3600.0
AHEAD = 60.0  # present use counts as if it lasted this long, so that a burst of jobs takes turns
_STEPS = 16  # in a doubling of recent use. Teams within one step are equal, so few ever move
_NOTHING = 2.0**-32  # as a share of the cluster


class _Average(NamedTuple):
    at: float
    recent: dict[str, float]
    used: dict[str, int]  # since then


class RecentUse:
    """A moving average for each team. While use is steady, the stored one stays exact."""

    def __init__(self) -> None:
        self._averages: dict[str, _Average] = {}

    def start(self, cluster: Cluster, teams: Hierarchy, now: float) -> None:
        """Follow these teams. A new one goes on from its status, as if its use had been steady."""
        known, self._averages = self._averages, {}
        names = shown(cluster, teams)
        for account in teams.accounts:
            team = cluster.table(Team).get(("", account.name))
            used = {name: account.used(name) for name in names}
            at, recent = (team.status.recent_at, team.status.recent) if team else (0.0, ())
            stored = _Average(min(at or now, now), dict(recent), used)
            self._averages[account.name] = known.get(account.name, stored)
            self.note(account, names, now)

    def note(self, account: Account, names: list[str], now: float) -> None:
        """Its use of these resources may have changed."""
        used = {name: account.used(name) for name in names}
        if used != self._averages[account.name].used:
            self._averages[account.name] = _Average(now, self.at(account.name, now), used)

    def changed_since(self, team: str, then: float) -> bool:
        return self._averages[team].at > then

    def at(self, team: str, now: float) -> dict[str, float]:
        since, recent, used = self._averages[team]
        kept = math.exp2(min(0.0, since - now) / HALF_LIFE)
        return {name: recent.get(name, 0.0) * kept + used[name] * (1 - kept) for name in used}

    def turns(self, cluster: Cluster, teams: Hierarchy, now: float) -> dict[str, Turns]:
        """The lowest goes first. Teams are compared at the top, and then further down."""
        recent = {account: self.at(account.name, now + AHEAD) for account in teams.accounts}
        totals: dict[str, float] = defaultdict(float)
        for top in teams.tops:
            for name, amount in recent[top].items():
                totals[name] += max(amount, top.guaranteed.get(name, 0))
        capacity = cluster.nodes.allocatable.matrix(len(cluster.nodes), list(totals))
        for name, amount in zip(totals, capacity.sum(axis=0, dtype=float).tolist(), strict=True):
            totals[name] = amount or totals[name] or 1.0  # nodes do not list DRA devices
        paths: dict[Account | None, Turns] = {None: ()}
        for account in teams.accounts:
            share = max((use / totals.get(n, 1.0) for n, use in recent[account].items()), default=0)
            paths[account] = (*paths[account.parent], step_of(share, account.spec.weight))
        return {account.name: paths[account] for account in teams.accounts}


def step_of(use: float, weight: int = 1) -> int:
    return round(_STEPS * math.log2(max(use, _NOTHING) / weight))


def recall_turns(cluster: Cluster) -> None:
    """Without a leader to rank the teams, go by what it last wrote to them."""
    if (accounts := accounts_of(cluster)) is not None and not accounts.turns:
        recent, then = RecentUse(), max(t.status.recent_at for t in cluster.table(Team).values())
        recent.start(cluster, accounts.teams, then)
        accounts.turns = recent.turns(cluster, accounts.teams, then)

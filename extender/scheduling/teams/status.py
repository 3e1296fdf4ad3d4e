"""Writing each Team's status: its figures, its condition and its recent use."""

import math
from collections.abc import Callable, Iterable
from functools import partial

from extender.objects.team import Team, TeamStatus
from extender.scheduling.component import Component, Environment
from extender.scheduling.writes import Result, SetTeamStatus
from extender.teams.accounts import Accounts
from extender.teams.hierarchy import Account
from extender.teams.turns import RecentUse
from extender.teams.use import TeamUse, team_uses
from extender.teams.words import quantities

TEAM_PAUSE = 5.0  # between two writes to one Team
WRITES_A_SECOND = 10  # to all of them
_AFTER_REFUSAL = 60.0


class TeamStatusWriter(Component):
    def __init__(
        self, env: Environment, recent: RecentUse, waiting: Callable[[], Iterable[str]]
    ) -> None:
        super().__init__(env)
        self._recent, self._waiting = recent, waiting
        self._outdated: dict[str, None] = {}  # names, the longest outdated first
        self._not_before: dict[str, float] = {}
        self._round_at, self._next = 0.0, math.inf
        self.news = False  # since the last `advance`

    def observe(self, old: Team | None, team: Team) -> None:
        """It may be another of the same name, or an edit that changes no figure."""
        if old is None or (old.ref, old.generation) != (team.ref, team.generation):
            self._touch(team.ref.name)

    def touch(self, accounts: Iterable[Account]) -> None:
        for name in sorted(each.name for each in accounts):
            self._touch(name)

    def _touch(self, name: str) -> None:
        if name and name not in self._outdated and self.policy.team_status:
            self._outdated[name], self.news = None, True
            self._next = min(self._next, max(self._round_at, self._not_before.get(name, 0.0)))

    def advance(self, accounts: Accounts) -> float:
        now, self.news = self.clock(), False
        if now < self._next:
            return self._next
        self._not_before = {name: at for name, at in self._not_before.items() if at > now}
        uses, writes = {use.name: use for use in team_uses(self.cluster, self._waiting())}, 0
        for name in [name for name in self._outdated if name not in self._not_before]:
            if writes < WRITES_A_SECOND:
                del self._outdated[name]
                writes += name in uses and self._write(accounts.teams.by_name[name], uses[name])
        self._round_at = now + 1
        times = (self._not_before.get(name, 0.0) for name in self._outdated)
        self._next = max(self._round_at, min(times, default=math.inf))
        return self._next

    def _write(self, account: Account, use: TeamUse) -> bool:
        team, now = self.cluster.table(Team)["", account.name], self.clock()
        old, (reason, message) = team.status, account.problem or ("Valid", "")
        status = TeamStatus(
            quantities(use.guaranteed),
            quantities(use.limit),
            quantities(use.used),
            quantities(use.borrowed),
            use.waiting,
            str(reason),
            message,
            old.since if old.since and (old.reason == "Valid") == (reason == "Valid") else now,
            team.generation,
            old.recent,
            old.recent_at,
        )
        if status == old and not self._recent.changed_since(account.name, old.recent_at + 1):
            return False
        recent = {name: round(each, 6) for name, each in self._recent.at(use.name, now).items()}
        status = status._replace(recent=tuple(sorted(recent.items())), recent_at=now)
        self._not_before[use.name] = now + TEAM_PAUSE
        self.outbox.send(SetTeamStatus(team.ref, status), partial(self._written, use.name))
        return True

    def _written(self, name: str, result: Result) -> None:
        if result.refused:
            self._not_before[name] = self.clock() + _AFTER_REFUSAL
        if not (result.ok or result.gone):
            self._touch(name)

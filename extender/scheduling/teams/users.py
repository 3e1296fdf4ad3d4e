"""Within a team and a priority, the user with the least recent use goes first."""

import math
from collections import Counter
from collections.abc import Collection

from extender.objects.resources import accelerators_in
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.plans import Plans
from extender.scheduling.queue.entry import Entry
from extender.scheduling.teams.meter import UsageMeter
from extender.teams.accounts import Accounts
from extender.teams.hierarchy import Account
from extender.teams.turns import AHEAD, HALF_LIFE, step_of

_FREE_MOVES = 32  # so many trees change places without a pause
_PAUSES = 20  # for each further one

_Job = Entry | str  # or a lone pod's UID


class UserTurns(Component):
    _meter: UsageMeter
    _plans: Plans

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.clear(None)

    def clear(self, accounts: Accounts | None) -> None:
        self._waiting: dict[Account, dict[str, set[_Job]]] = {}
        self._filed: dict[_Job, tuple[Account, str]] = {}
        self._outdated: dict[Account, None] = {}
        self._next_at = 0.0
        if accounts:
            accounts.user_turns.clear()

    def add(self, account: Account, user: str, job: _Job) -> None:
        if account.name:  # namespaces in no team stay in order of age
            self._waiting.setdefault(account, {}).setdefault(user, set()).add(job)
            self._filed[job], self._outdated[account] = (account, user), None

    def remove(self, job: _Job) -> None:
        if job in self._filed:
            account, user = self._filed.pop(job)
            self._waiting[account][user].discard(job)
            self._outdated[account] = None

    def take_turns(
        self, accounts: Accounts, changed: Collection[Account]
    ) -> tuple[list[Entry], float]:
        """The trees whose place has changed, and when to be called again."""
        self._outdated |= dict.fromkeys(each for each in changed if each in self._waiting)
        if self.clock() < self._next_at:
            return [], self._next_at if self._outdated else math.inf
        moved: list[Entry] = []
        for account in self._outdated:
            users = self._waiting[account]
            ranks = self._ranks(account)
            for user in list(users):
                if ranks.get(user, 0) != accounts.user_turns.pop((account.name, user), 0):
                    moved += (job for job in users[user] if isinstance(job, Entry))
                if ranks.get(user):
                    accounts.user_turns[account.name, user] = ranks[user]
                if not users[user]:
                    del users[user]
        self._outdated = {}
        pause = _PAUSES * self.policy.pause_per_member * max(0, len(moved) - _FREE_MOVES)
        self._next_at = self.clock() + pause
        return moved, math.inf

    def _ranks(self, account: Account) -> dict[str, int]:
        """Of users with equal use, the one with fewer jobs in the queue goes first."""
        waiting = {user: len(jobs) for user, jobs in self._waiting[account].items() if jobs}
        if len(waiting) < 2:
            return {}
        held: Counter[str] = Counter()  # so that a burst of starts takes turns too
        for entry, plans in self._plans.by_entry.items():
            if entry.root.namespace in account.namespaces:
                pods = (pod for plan in plans for pod, _ in plan.hold.pods.values())
                held[entry.rights.user] += sum(accelerators_in(p.needs.requests) for p in pods)
        then, weight = self.clock() + AHEAD, 1 - math.exp2(-AHEAD / HALF_LIFE)
        keys = {
            user: (
                step_of(self._meter.recent(account.namespaces, user, then) + held[user] * weight),
                jobs,
            )
            for user, jobs in waiting.items()
        }
        order = {key: rank for rank, key in enumerate(sorted(set(keys.values())))}
        return {user: order[key] for user, key in keys.items()}

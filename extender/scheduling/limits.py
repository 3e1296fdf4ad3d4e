"""Lone pods that a team's limit turns away, until there is room under it again."""

import math
from collections import Counter
from collections.abc import Iterable

from extender.objects.pod import Pod
from extender.planning.guarantees import limit_of_pod
from extender.scheduling.component import Component, Environment
from extender.scheduling.reasons import Code, Reason
from extender.teams.accounts import Accounts, accounts_of
from extender.teams.hierarchy import Account


class Limits(Component):
    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._asleep: dict[str, dict[str, Pod]] = {}  # by team and UID
        self._again_at: dict[str, float] = {}  # teams with more pods that fit than were woken

    def refusal(self, pod: Pod) -> Reason | None:
        """A pod counts from the moment its `bind` passes, so many at once cannot slip through."""
        accounts = accounts_of(self.cluster)
        if accounts is None or not (limit := limit_of_pod(self.cluster, accounts, pod, {})):
            return None
        self._asleep.setdefault(accounts.teams.of(pod.namespace).name, {})[pod.uid] = pod
        return Code.OVER_LIMIT(limit=limit)

    def wake_all(self) -> None:
        """The Teams have changed."""
        for pods in self._asleep.values():
            for uid in sorted(pods.keys() & self.cluster.pending.keys()):
                self.outbox.wake(pods[uid].ref)
        self._asleep, self._again_at = {}, {}

    def advance(self, accounts: Accounts, changed: Iterable[Account]) -> float:
        """Wake as many as fit together. If those find no node, the next get their turn later."""
        due = {team for team, at in self._again_at.items() if at <= self.clock()}
        for team in sorted(self._asleep.keys() & {*due, *(each.name for each in changed)}):
            self._wake(accounts, team)
        for team in due - self._asleep.keys():
            self._again_at.pop(team, None)
        return min(self._again_at.values(), default=math.inf)

    def _wake(self, accounts: Accounts, team: str) -> None:
        cluster, asleep = self.cluster, self._asleep.pop(team)
        self._again_at.pop(team, None)
        woken: Counter[str] = Counter()
        refused = set()
        pods = filter(None, map(cluster.pending.get, asleep))
        for pod in sorted(pods, key=lambda pod: (-pod.priority, pod.created)):
            alike = pod.needs.requests, pod.claims
            if alike not in refused and not limit_of_pod(cluster, accounts, pod, woken):
                woken.update(dict(next(accounts.asked(cluster, [pod]))))
                self.outbox.wake(pod.ref)
                continue
            refused.add(alike)
            self._asleep.setdefault(team, {})[pod.uid] = pod
        if woken and refused:
            self._again_at[team] = self.clock() + self.policy.wake_interval

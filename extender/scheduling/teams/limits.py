"""Lone pods that a team's limit turns away, until there is room under it again."""

import math
from collections import Counter
from collections.abc import Collection

from extender.objects.pod import Pod
from extender.planning.teams.guarantees import limit_of_pod
from extender.scheduling.component import Component, Environment
from extender.scheduling.verbs.rejected import Rejected
from extender.teams.accounts import Accounts, accounts_of
from extender.teams.hierarchy import Account
from solver.causes import Cause


class Limits(Component):
    _rejected: Rejected

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._again_at = math.inf  # more pods may fit than were woken

    def refusal(self, pod: Pod) -> Cause | None:
        """A pod counts from the moment its `bind` passes, so many at once cannot slip through."""
        accounts = accounts_of(self.cluster)
        if accounts is None or not (limit := limit_of_pod(self.cluster, accounts, pod, {})):
            return None
        self._rejected.add_lone(pod).at_limit = True
        return limit

    def wake_all(self) -> None:
        """The Teams have changed."""
        for pod, rejection in self._rejected.pending():
            if rejection.at_limit:
                self._rejected.wake(pod)

    def advance(self, accounts: Accounts, changed: Collection[Account]) -> float:
        """Wake as many as fit together. If those find no node, the next get their turn later."""
        if due := self._again_at <= self.clock():
            self._again_at = math.inf
        by_team: dict[Account, list[Pod]] = {}
        for pod, rejection in self._rejected.pending() if due or changed else ():
            if rejection.at_limit:
                by_team.setdefault(accounts.teams.of(pod.namespace), []).append(pod)
        for team, pods in by_team.items():
            if due or team in changed:
                self._wake(accounts, pods)
        return self._again_at

    def _wake(self, accounts: Accounts, pods: list[Pod]) -> None:
        woken: Counter[str] = Counter()
        refused = set()
        for pod in sorted(pods, key=lambda pod: (-pod.priority, pod.created)):
            alike = pod.needs.requests, pod.claims
            if alike in refused or limit_of_pod(self.cluster, accounts, pod, woken):
                refused.add(alike)
            else:
                woken.update(dict(next(accounts.asked(self.cluster, [pod]))))
                self._rejected.wake(pod)
        if woken and refused:
            self._again_at = min(self._again_at, self.clock() + self.policy.wake_interval)

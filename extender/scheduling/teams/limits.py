"""Lone pods that a team's limit turns away, until there is room under it again."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from extender.objects.pod import Pod
from extender.objects.resources import on_type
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

    def refusals(self, pod: Pod, nodes: Sequence[str]) -> dict[str, Cause]:
        """A pod counts from the moment its `bind` passes, so many at once cannot slip through."""
        if (accounts := accounts_of(self.cluster)) is None:
            return {}
        types = list(map(self.cluster.nodes.type_of, nodes)) if accounts.teams.typed else [""]
        limits = {
            each: limit
            for each in set(types)
            if (limit := limit_of_pod(self.cluster, accounts, pod, {}, each))
        }
        if not limits:
            return {}
        self._rejected.add_lone(pod).at_limit |= frozenset(limits)
        pairs = zip(nodes, itertools.cycle(types))
        return {node: limits[each] for node, each in pairs if each in limits}

    def stop_on_all(self, pod: Pod, types: Sequence[str]) -> bool:
        """Whether a limit stops it on each of these node types. It is woken when one does not."""
        accounts = accounts_of(self.cluster)
        if accounts is None or not all(
            limit_of_pod(self.cluster, accounts, pod, {}, t) for t in types
        ):
            return False
        self._rejected.add_lone(pod).at_limit |= frozenset(types)
        return True

    def open_type(self, pod: Pod, more: Mapping[str, int] = {}) -> str | None:
        """One of the node types that it was refused, if its team's limit has room there now."""
        accounts, types = accounts_of(self.cluster), sorted(self._rejected.add_lone(pod).at_limit)
        for each in types:
            if accounts is None or not limit_of_pod(self.cluster, accounts, pod, more, each):
                return each
        return None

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
            alike = pod.needs, pod.claims, self.cluster.wishes_of(pod).pinned
            if alike in refused or (node_type := self.open_type(pod, woken)) is None:
                refused.add(alike)
            else:
                woken.update(dict(on_type(next(accounts.asked(self.cluster, [pod])), node_type)))
                self._rejected.wake(pod)
        if woken and refused:
            self._again_at = min(self._again_at, self.clock() + self.policy.wake_interval)

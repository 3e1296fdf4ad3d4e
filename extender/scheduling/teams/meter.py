"""Who has how many accelerators at each moment, summed over time."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from extender.cluster.runs import is_abandoned, is_billed, requested_gpus
from extender.objects.pod import Pod
from extender.objects.usage import Spender
from extender.scheduling.component import Component, Environment
from extender.teams.charges import Tariff
from extender.teams.turns import HALF_LIFE

_FORGOTTEN = 1e-4  # recent use, in GPUs


@dataclass(slots=True)
class _Rate:
    """Of one user in one namespace. The counters are by node type."""

    since: float
    gpus: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=dict)  # that have not been taken yet
    recent: float = 0.0  # a moving average of its GPUs

    def recent_at(self, now: float) -> float:
        kept = math.exp2(min(0.0, self.since - now) / HALF_LIFE)
        return self.recent * kept + self.gpus.total() * (1 - kept)

    def advance(self, now: float) -> None:
        for node_type, gpus in self.gpus.items():
            more = gpus * max(0.0, now - self.since)
            self.seconds[node_type] = self.seconds.get(node_type, 0.0) + more
        self.recent, self.since = self.recent_at(now), now


class UsageMeter(Component):
    """It counts every pod in gangsat's pool, from when the watch shows it bound until it ends."""

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._rates: dict[tuple[str, str], _Rate] = {}
        self._paid: dict[str, tuple[Spender, int]] = {}  # by UID
        self._payers: dict[Hashable, str] = {}  # UIDs by claim
        self.changed = False
        self.update(list(self.cluster.running.rows))

    def update(self, uids: Iterable[str]) -> None:
        """These pods may have taken a node, or left one."""
        for uid in uids:
            old, new = self._paid.get(uid), self._bill(uid)
            if old != new:
                self.changed = True
                if old:
                    self._add(*self._paid.pop(uid), -1)
                if new:
                    self._paid[uid] = new
                    self._add(*new, 1)

    def spender_of(self, pod: Pod) -> Spender:
        user = self.cluster.wishes_of(pod).user
        return Spender("", pod.namespace, user, self.cluster.nodes.type_of(pod.node))

    def paying(self) -> Iterator[tuple[Pod, Spender, int]]:
        return ((self.cluster.pods[uid], *bill) for uid, bill in self._paid.items())

    def recent(self, namespaces: Iterable[str], user: str, at: float) -> float:
        rates = (self._rates.get((namespace, user)) for namespace in namespaces)
        return sum(rate.recent_at(at) for rate in rates if rate)

    def recall(self, spender: Spender, recent: float) -> None:
        """What an earlier leader had counted."""
        self._rate(spender).recent += recent

    def take(self) -> Iterator[tuple[Spender, float, int, float]]:
        """For each spender: its GPU-seconds since the last call, its GPUs, and its recent use."""
        now, self.changed = self.clock(), False
        for (namespace, user), rate in list(self._rates.items()):
            rate.advance(now)
            seconds, rate.seconds, recent = rate.seconds or {"": 0.0}, {}, rate.recent
            for node_type, used in seconds.items():
                yield Spender("", namespace, user, node_type), used, rate.gpus[node_type], recent
                recent = 0.0
            if not rate.gpus and rate.recent < _FORGOTTEN:
                del self._rates[namespace, user]

    def _rate(self, spender: Spender) -> _Rate:
        key = spender.namespace, spender.user
        return self._rates.get(key) or self._rates.setdefault(key, _Rate(self.clock()))

    def _add(self, spender: Spender, gpus: int, sign: int) -> None:
        rate = self._rate(spender)
        rate.advance(self.clock())
        rate.gpus[spender.node_type] += sign * gpus
        if not rate.gpus[spender.node_type]:
            del rate.gpus[spender.node_type]

    def _bill(self, uid: str) -> tuple[Spender, int] | None:
        cluster = self.cluster
        if uid not in cluster.running.rows or cluster.is_assumed(uid):
            return None
        if is_abandoned(cluster, pod := cluster.pods[uid]):
            return None
        gpus = requested_gpus(pod)
        if pod.claims:
            gpus += self._claimed(pod)
        node = cluster.nodes.by_name.get(pod.node) if gpus else None
        ours = gpus and (node is None or self.policy.pool.matches(node.labels))
        return (self.spender_of(pod), gpus) if ours else None

    def _claimed(self, pod: Pod) -> int:
        """A claim that several pods share is paid by the first that still runs."""
        rows, gpus = self.cluster.running.rows, 0
        if len(self._payers) > 2 * len(rows):
            self._payers = {key: uid for key, uid in self._payers.items() if uid in rows}
        for key, amounts in Tariff(self.cluster).charges(self.cluster, pod)[1:]:
            if self._payers.get(key) not in rows:
                self._payers[key] = pod.uid
            if self._payers[key] == pod.uid:
                gpus += sum(amount for name, amount in amounts if is_billed(name))
        return gpus

"""What each team uses. It is brought up to date when it is read, from what has changed."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from extender.cluster.forest import unlink
from extender.cluster.holds import Hold, HoldKind
from extender.cluster.running import State
from extender.cluster.state import Cluster
from extender.objects.needs import Amounts
from extender.objects.others import Namespace
from extender.objects.pod import Pod
from extender.objects.resources import on_type
from extender.objects.team import Team
from extender.teams.charges import Charge, Tariff
from extender.teams.hierarchy import Account, Hierarchy
from solver.problem import Ints

Turns: TypeAlias = tuple[int, ...]  # of a team's ancestors, and its own
Stage: TypeAlias = Literal["staying", "held", "leaving"]
_STAGES: tuple[Stage, ...] = ("staying", "held", "leaving")

PINNED_RANK = 2**32  # a guarantee covers what is not evictable before work of any priority


class _Counted(NamedTuple):
    pod: Pod
    stage: Stage
    charges: list[Charge]
    rank: int


@dataclass(slots=True)
class _Item:
    """A charge that is being paid, at the first stage that any of its pods is in."""

    amounts: Amounts
    priority: int
    pods: dict[Stage, set[str]]

    @property
    def stage(self) -> Stage | None:
        return next((stage for stage in _STAGES if stage in self.pods), None)


class Accounts:
    """Only `accounts_of` makes one. The leader takes `changed`, and watches `teams`."""

    def __init__(self, cluster: Cluster) -> None:
        self.tariff = Tariff(cluster)
        self.teams = self._hierarchy(cluster)
        self.changed: set[Account] = set()
        self.turns: dict[str, Turns] = {}  # by team: the order of borrowers; see `turns`
        self.reclaimable: dict[tuple[str, float], Ints] = {}  # kept until use changes
        self.user_turns: dict[tuple[str, str], int] = {}  # by team and user; 0 if it is not here
        self._counted: dict[str, _Counted] = {}  # by UID
        self._items: dict[Hashable, _Item] = {}
        self._claimants: dict[tuple[str, str], set[str]] = {}  # by claim or template
        self._totals: dict[tuple[str, Stage, int], Counter[str]] = {}  # by namespace and priority
        for uid in (*cluster.running.rows, *cluster.holds.of_pod):
            self._count(cluster, uid)

    def asked(
        self, cluster: Cluster, pods: Iterable[Pod], besides: Collection[str] = ()
    ) -> Iterator[Amounts]:
        """What each of these pods would add in turn, if those with the UIDs `besides` were gone."""
        paid: set[Hashable] = set()
        for pod in pods:
            if not pod.claims:
                yield self.tariff.requested(pod.needs.requests)
                continue
            total: Counter[str] = Counter()
            for key, amounts in self.tariff.charges(cluster, pod):
                if key not in paid and not self._outlasts(key, besides):
                    total.update(dict(amounts))
                paid.add(key)
            yield tuple(sorted(total.items()))

    def freed(self, uids: Collection[str]) -> Counter[str]:
        """By how much `Account.used` falls once these pods are gone."""
        keys = (key for key in self._keys(uids) if self._items[key].stage != "leaving")
        return self._sum(key for key in keys if not self._outlasts(key, uids))

    def cost(self, uids: Collection[str]) -> Counter[str]:
        """All that these pods use, whoever shares it."""
        return self._sum(self._keys(uids))

    def held_by(self, hold: Hold | None) -> Counter[str]:
        if hold is None or not counts_as_use(hold):
            return Counter()
        return self.freed({u for u in hold.pods if self._counted[u].stage == "held"})

    def catch_up(self, cluster: Cluster) -> None:
        recount = cluster.recount
        placed = (uid in self._counted or uid in cluster.running.rows for uid in recount.pods)
        if recount.regroup or recount.nodes or recount.claims or any(placed):
            self.reclaimable = {}
        regroup = recount.regroup or (recount.nodes and self._offered != self._on_offer(cluster))
        if regroup and (teams := self._hierarchy(cluster)).terms() != self.teams.terms():
            self.teams, self.changed = teams, set()
            for (namespace, stage, priority), total in self._totals.items():
                for account in teams.of(namespace).chain():
                    account.post(stage, priority, total.items())
        for claim in recount.claims:
            recount.pods.update(self._claimants.get(claim, ()))
        for uid in recount.pods:
            self._count(cluster, uid)

    def _keys(self, uids: Iterable[str]) -> set[Hashable]:
        return {key for each in map(self._counted.get, uids) if each for key, _ in each.charges}

    def _sum(self, keys: Iterable[Hashable]) -> Counter[str]:
        total: Counter[str] = Counter()
        for key in keys:
            total.update(dict(self._items[key].amounts))
        return total

    def _hierarchy(self, cluster: Cluster) -> Hierarchy:
        teams, namespaces = cluster.table(Team).values(), cluster.table(Namespace).values()
        self._offered = self._on_offer(cluster)
        return Hierarchy(teams, namespaces, self.tariff.aliases, *self._offered)

    def _on_offer(self, cluster: Cluster) -> tuple[set[str], tuple[str, ...]]:
        names, aliases = cluster.nodes.allocatable.names(), self.tariff.aliases
        offered = {*names, *aliases, *aliases.values()} if names else set()
        return offered, cluster.nodes.types().names

    def _outlasts(self, key: Hashable, uids: Collection[str]) -> bool:
        pods = self._items[key].pods if key in self._items else {}
        return any(uid not in uids for s in _STAGES[:2] for uid in pods.get(s, ()))

    def _count(self, cluster: Cluster, uid: str) -> None:
        old, new = self._counted.pop(uid, None), None
        if found := _stage_of(cluster, uid):
            pod, stage, node = found
            node_type, charges = cluster.nodes.type_of(node), self.tariff.charges(cluster, pod)
            charges = [Charge(key, on_type(amounts, node_type)) for key, amounts in charges]
            rank = PINNED_RANK if cluster.wishes_of(pod).pinned else pod.priority
            new = self._counted[uid] = _Counted(pod, stage, charges, rank)
        if old and new and old[1:] == new[1:] and old.pod.claims == new.pod.claims:
            return
        if old:
            self._enter(old, paying=False)
        if new:
            self._enter(new, paying=True)

    def _enter(self, counted: _Counted, *, paying: bool) -> None:
        pod, stage, charges, rank = counted
        for name in {name for use in pod.claims for name in (use.claim, use.template) if name}:
            if paying:
                self._claimants.setdefault((pod.namespace, name), set()).add(pod.uid)
            else:
                unlink(self._claimants, (pod.namespace, name), pod.uid)
        for key, amounts in charges:
            item = self._items.setdefault(key, _Item(amounts, rank, {}))
            self._post(pod.namespace, item, -1)
            if paying:
                item.amounts = amounts
                item.pods.setdefault(stage, set()).add(pod.uid)
            else:
                unlink(item.pods, stage, pod.uid)
            self._post(pod.namespace, item, 1)
            if not item.pods:
                del self._items[key]

    def _post(self, namespace: str, item: _Item, sign: int) -> None:
        if (stage := item.stage) is None:
            return
        amounts = {name: sign * amount for name, amount in item.amounts}
        for account in self.teams.of(namespace).chain():
            self.changed.add(account)
            account.post(stage, item.priority, amounts.items())
        own = self._totals.setdefault((namespace, stage, item.priority), Counter())
        own.update(amounts)
        if not any(own.values()):
            del self._totals[namespace, stage, item.priority]


def counts_as_use(hold: Hold) -> bool:
    """Room that a tree only waits for does not."""
    return hold.firm or hold.kind is HoldKind.FITTED


def _stage_of(cluster: Cluster, uid: str) -> tuple[Pod, Stage, str] | None:
    if uid in cluster.written_off:
        return None
    if (state := cluster.running.state(uid)) is not State.UNUSED:
        pod = cluster.pods[uid]
        return pod, "leaving" if state is State.LEAVING else "staying", pod.node
    for hold in cluster.holds.of_pod.get(uid, ()):
        if counts_as_use(hold):
            pod, node = hold.pods[uid]
            return cluster.pods.get(uid, pod), "held", node
    return None


_ACCOUNTS: WeakKeyDictionary[Cluster, Accounts] = WeakKeyDictionary()


def accounts_of(cluster: Cluster) -> Accounts | None:
    """None while there is no Team."""
    recount = cluster.recount
    if not recount.teams:
        return None
    if recount.everything:
        _ACCOUNTS[cluster] = Accounts(cluster)
    elif recount.regroup or recount.nodes or recount.pods or recount.claims:
        _ACCOUNTS[cluster].catch_up(cluster)
    else:
        return _ACCOUNTS[cluster]
    recount.everything = recount.regroup = recount.nodes = False
    recount.pods, recount.claims = set(), set()
    return _ACCOUNTS[cluster]

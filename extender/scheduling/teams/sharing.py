"""Keeping the queue in step with the teams' use: who goes first, and who gets another solve.

Jobs of a team that ask for the same stand alike, so a change of use costs one look at each kind.
"""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.cluster.holds import Hold
from extender.objects.pod import Pod
from extender.objects.wishes import NO_TERMS
from extender.planning.problem.attempt import signature_of
from extender.planning.room.reclaimable import rows_of
from extender.planning.teams.asks import asks_of
from extender.planning.teams.rights import with_team
from extender.planning.trees.tree import Tree, lone_key, tree_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.deciding.attempts import Attempts
from extender.scheduling.execution.plans import Plans
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.queue.entry import Entry, Requeue, TreeState
from extender.scheduling.queue.parked import Parked
from extender.scheduling.queue.states import Queue, place_of
from extender.scheduling.teams.limits import Limits
from extender.scheduling.teams.status import TeamStatusWriter
from extender.scheduling.teams.users import UserTurns
from extender.scheduling.verbs.lone import LonePods
from extender.teams.accounts import Accounts, accounts_of
from extender.teams.coverage import Ask, guarantor, over_limit
from extender.teams.hierarchy import Account, Hierarchy
from extender.teams.turns import RecentUse
from extender.teams.use import shown

_TURN_PAUSES = 20  # between two rankings of the teams, for each team and each tree that has moved
_FREE_WORK = 32  # so many of those need no pause
_MOVES = 200  # trees in one step, and the rest of their team


class Prospects(NamedTuple):
    guarantor: Account | None = None
    headroom: tuple[int, ...] | None = ()  # under each limit, as far as it matters; None if too low


@dataclass(eq=False)
class _Alike:
    account: Account
    key: Hashable
    asks: tuple[Ask, ...]  # by node type
    priority: int
    pinned: bool
    prospects: Prospects = field(default_factory=Prospects)
    entries: dict[Entry, None] = field(default_factory=dict)
    pods: dict[str, Pod] = field(default_factory=dict)  # lone ones that were passed over, by UID
    tried: str = ""  # the UID of the one that speaks for them


class Sharing(Component):
    _queue: Queue
    _kept: KeptHolds
    _plans: Plans
    _attempts: Attempts
    _lone: LonePods
    _limits: Limits
    _parked: Parked
    _users: UserTurns

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._recent = RecentUse()
        self.status = TeamStatusWriter(env, self._recent, self._waiting)
        self._teams: Hierarchy | None = None
        self._kinds: dict[Account, dict[Hashable, _Alike]] = {}
        self._filed: dict[Entry | str, _Alike] = {}  # by entry, or by a lone pod's UID
        self._stirred: dict[_Alike, None] = {}  # its lone pods have changed
        self._reclaiming: dict[_Alike, None] = {}  # it has lone pods that may evict
        self._staying: dict[Account, Counter[tuple[str, int]]] = {}
        self._turns_at, self._moving = -math.inf, False

    @property
    def due(self) -> bool:
        """Whether `advance` has something to do."""
        if (accounts := accounts_of(self.cluster)) is None:
            return self._teams is not None
        news = accounts.changed or self._stirred or self.status.news
        return accounts.teams is not self._teams or bool(news)

    def examined(self, entry: Entry) -> None:
        """File a tree that has just been read afresh, and give it its place."""
        seen = entry.examined
        if (accounts := self._accounts()) is None:
            _leave_out(entry)
            return
        self.forget(entry)
        if seen.unplanned:
            tree = self._attempts.expecting(entry, self._attempts.unplanned(seen.tree))
            alike = self._kind(accounts, tree, self._kept.by_entry.get(entry), None)
            self._users.add(alike.account, seen.rights.user, entry)
            self._filed[entry], alike.entries[entry] = alike, None
            self.rank(entry)
        else:
            _leave_out(entry)

    def rank(self, entry: Entry) -> None:
        """Only the first of equal trees is kept up to date. The others catch up when touched."""
        if (alike := self._filed.get(entry)) is None or (accounts := self._accounts()) is None:
            return
        share, prospects = entry.share, alike.prospects
        if own := accounts.held_by(self._kept.by_entry.get(entry)):
            prospects = _prospects(alike, own)
        team, headroom = prospects
        rights = with_team(entry.examined.rights, accounts, entry.root.namespace, team)
        share.at_limit = headroom is None and not entry.fitting.sizing  # a smaller size may do
        share.reclaims = team is not None
        if rights != share.rights:
            share.rights = rights
            self._kept.moved(entry)
            self._queue.moved(entry)
            self._parked.moved(entry)

    def forget(self, key: Entry | str) -> None:
        if (alike := self._filed.pop(key, None)) is None:
            return
        self.status.touch(alike.account.chain())
        self._users.remove(key)
        if isinstance(key, str):
            del alike.pods[key]
            self._stirred[alike] = None
        else:
            del alike.entries[key]
        if not alike.entries and not alike.pods:
            del self._kinds[alike.account][alike.key]

    def passed_over(self, pod: Pod) -> None:
        """kube-scheduler asks to preempt only for a higher priority, and never for a limit."""
        if (accounts := self._accounts()) is None or pod.uid in self._filed:
            return
        tree = tree_of(self.cluster, lone_key(pod))
        if tree.wishes.held or not any(tree.pending()):
            return
        alike = self._kind(
            accounts, tree, None, (signature_of(pod), pod.may_preempt, tree.wishes.user)
        )
        self._users.add(alike.account, tree.wishes.user, pod.uid)
        self._filed[pod.uid], alike.pods[pod.uid], self._stirred[alike] = alike, pod, None

    def try_lone_pods_again(self) -> None:
        """There are new victims, which kube-scheduler cannot know of."""
        for alike in self._filed.values():
            if alike.pods:
                alike.tried, self._stirred[alike] = "", None

    def advance(self) -> float:
        """Follow the changes of use since the last call. Says when to be called again."""
        if (accounts := self._accounts()) is None:
            return math.inf
        teams, now = accounts.teams, self.clock()
        changed, accounts.changed = accounts.changed, set()
        names = shown(self.cluster, teams) if changed else []
        for account in changed:
            self._recent.note(account, names, now)
        self.status.touch(changed)
        affected = [each for top in teams.tops if top in changed for each in top.beneath()]
        for account in affected:
            for alike in self._kinds.get(account, {}).values():
                self._review(alike)
        turns_at = self._take_turns(accounts, now)
        moved, users_at = self._users.take_turns(accounts, changed)
        self._rank_all(moved, rising=True)
        # Their older pods may now be victims too, which is like new room on those nodes.
        if (more := list(filter(self._borrows_more, changed))) and self._filed:
            found = rows_of(self.cluster, accounts, (a for each in more for a in each.beneath()))
            self.cluster.freed.note(self.cluster.running.pod(row).node for row in found.tolist())
        stirred, self._stirred, freed = self._stirred, {}, self.cluster.freed
        news = self._reclaiming if freed or freed.has_settled else {}
        for alike in stirred | news:
            self._plan_for_first(alike, again=alike in news)
        return min(
            turns_at,
            users_at,
            self._limits.advance(accounts, set(affected)),
            self.status.advance(accounts),
        )

    def _accounts(self) -> Accounts | None:
        """Everything is looked at afresh when the Teams have changed."""
        accounts = accounts_of(self.cluster)
        if (accounts and accounts.teams) is self._teams:
            return accounts
        old, self._teams = self._teams, accounts.teams if accounts else None
        self._kinds, self._filed, self._stirred, self._reclaiming = {}, {}, {}, {}
        self._staying, self._turns_at = {}, -math.inf
        self._limits.wake_all()
        self._users.clear(accounts)
        self._set_terms(accounts)
        accounts = accounts_of(self.cluster)
        for root in list(self._queue.entries):
            same = _terms(old, root.namespace) == _terms(self._teams, root.namespace)
            why = Requeue.ROOM_FREED if same else Requeue.TEAM_CHANGED
            self._queue.requeue(self._queue.changed(root), why)
        if accounts is not None:
            self._recent.start(self.cluster, accounts.teams, self.clock())
            self._take_turns(accounts, self.clock())
            accounts.changed.update(accounts.teams.accounts)
            for pod in self.cluster.pending.values():
                lone = pod.unschedulable and self.cluster.forest.group_of(pod) is None
                if lone and self.policy.serves(pod.scheduler):
                    self.passed_over(pod)
        return accounts

    def _set_terms(self, accounts: Accounts | None) -> None:
        terms, known = {}, self.cluster.run_times.terms
        for namespace, account in accounts.teams.by_namespace.items() if accounts else ():
            new = NO_TERMS if account.problem else account.pod_terms
            if new != NO_TERMS:
                old = known.get(namespace, NO_TERMS)
                warned = self.clock() + min(60.0, new.max_runtime / 10) * self.policy.acts_for_jobs
                same = old._replace(not_before=0.0) == new
                terms[namespace] = old if same else new._replace(not_before=warned)
        self.cluster.set_terms(terms)

    def _kind(self, accounts: Accounts, tree: Tree, own: Hold | None, more: Hashable) -> _Alike:
        account = accounts.teams.of(tree.root.namespace)
        terms = asks_of(self.cluster, accounts, tree, own), tree.priority, tree.wishes.pinned
        kinds, key = self._kinds.setdefault(account, {}), (terms, more)
        if key not in kinds:
            kinds[key] = _Alike(account, key, *terms)
            kinds[key].prospects = _prospects(kinds[key])
        self.status.touch(account.chain())
        return kinds[key]

    def _review(self, alike: _Alike) -> None:
        old, new = alike.prospects, _prospects(alike)
        alike.prospects = new
        if alike.pods:
            self._stirred[alike] = None
        if new == old:
            return
        better = new.headroom is not None and (
            old.headroom is None
            or any(now > before for now, before in zip(new.headroom, old.headroom, strict=True))
            or new.guarantor not in (None, old.guarantor)
        )
        alike.tried = "" if better else alike.tried
        changes = (old.guarantor, old.headroom is None) != (new.guarantor, new.headroom is None)
        first, entries = self._queue.is_first, alike.entries if better or changes else ()
        known = [e for e in entries if e.rights.guaranteed or (e.root.api and first(e))]
        self._rank_all(known, rising=better)
        for entry in known:
            if not better:
                self._parked.count_again(entry)
                self._queue.touched.add(entry)
            elif entry.root.api and first(entry):
                self._queue.requeue(entry, Requeue.ROOM_FREED)

    def _rank_all(self, entries: list[Entry], *, rising: bool) -> None:
        """In the order in which none passes an equal on the way."""
        for entry in sorted(entries, key=place_of, reverse=not rising):
            self.rank(entry)

    def _take_turns(self, accounts: Accounts, now: float) -> float:
        """Moves the trees of a few teams at a time. Says when to go on."""
        if now < self._turns_at:
            return self._turns_at if self._moving else math.inf
        moved, self._moving = 0, False
        for name, turn in self._recent.turns(self.cluster, accounts.teams, now).items():
            account, old = (
                accounts.teams.by_name.get(name, accounts.teams.nobody),
                accounts.turns.get(name),
            )
            if turn != old and (moved < _MOVES or old is None):
                accounts.turns[name] = turn
                entries = [
                    e for each in self._kinds.get(account, {}).values() for e in each.entries
                ]
                self._rank_all(entries, rising=turn < (old or ()))
                moved += len(entries)
            elif turn != old:
                self._moving = True
        work = max(0, moved + len(accounts.teams.accounts) - _FREE_WORK)
        self._turns_at = now + _TURN_PAUSES * self.policy.pause_per_member * work
        return self._turns_at if self._moving else math.inf

    def _borrows_more(self, account: Account) -> bool:
        pairs = itertools.product(account.guaranteed, account.by_priority)
        over = +Counter({pair: account.surplus(*pair) for pair in pairs})
        before, self._staying[account] = self._staying.get(account, over), over
        return bool(over - before)

    def _plan_for_first(self, alike: _Alike, *, again: bool) -> None:
        """Of lone pods that are alike, one at a time gets a solve."""
        team, headroom = alike.prospects
        limited = headroom is not None and (
            any(over_limit(alike.account, ask.least) for ask in alike.asks) or self._any_overdue()
        )
        pod = next((pod for uid, pod in alike.pods.items() if self._unplanned(uid)), None)
        if pod is None or not (team or limited) or not pod.may_preempt:
            self._reclaiming.pop(alike, None)
            return
        self._reclaiming[alike] = None
        entry = self._queue.entries.get(lone_key(pod))
        parked = entry is None or entry.in_queue.state is TreeState.PARKED
        if alike.tried != pod.uid or (again and parked):
            alike.tried = pod.uid
            self._lone.adopt(pod, None)

    def _any_overdue(self) -> bool:
        return bool(self.cluster.run_times.terms) and self.cluster.running.any_overdue(self.clock())

    def _unplanned(self, uid: str) -> bool:
        return uid in self.cluster.pending and uid not in self._plans.members

    def _waiting(self) -> Iterable[str]:
        """The namespace of each job that waits."""
        for key, alike in self._filed.items():
            if isinstance(key, str) and self._unplanned(key):
                yield alike.pods[key].namespace
            elif isinstance(key, Entry) and key.root.api:
                yield key.root.namespace


def _leave_out(entry: Entry) -> None:
    entry.share.rights, entry.share.at_limit, entry.share.reclaims = None, False, False


def _terms(teams: Hierarchy | None, namespace: str) -> object:
    return teams and [(a.name, a.spec, a.problem) for a in teams.of(namespace).chain()]


def _prospects(alike: _Alike, own: Counter[str] | None = None) -> Prospects:
    """`own` is what the job's hold has of its team's use."""
    account, priority, held = alike.account, alike.priority, own or Counter()

    def lower(each: Account) -> Counter[str]:
        return each.below(priority) + held

    teams = [guarantor(account, ask.least, priority, held) for ask in alike.asks]
    team = next((each for each in account.chain() if each in teams), None)
    if alike.pinned and team is not account:
        return Prospects(headroom=None)
    if team is None and all(over_limit(account, ask.least, lower) for ask in alike.asks):
        return Prospects(headroom=None)
    headroom = (
        min(amount, each.limit[name] - each.used(name))
        for each in account.chain()
        for ask in alike.asks
        for name, amount in ask.most
        if name in each.limit
    )
    covered = (int(each is not None) for each in teams if len(teams) > 1)
    return Prospects(team, (*headroom, *covered))

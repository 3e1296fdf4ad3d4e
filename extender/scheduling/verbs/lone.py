"""Pods without a group: which nodes they may take, and when they get a plan of their own."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import TypeAlias

from extender.cluster.holds import Hold, HoldKind
from extender.devices.held import holds_on_devices
from extender.objects import matching
from extender.objects.group import GroupKey
from extender.objects.needs import Needs
from extender.objects.pod import Pod
from extender.planning.causes.why import Why
from extender.planning.decision import Decision
from extender.planning.room.backfill import runtime_of_pod
from extender.planning.room.ledger import Room, cuts_into, fits_on
from extender.planning.rules import swap
from extender.planning.teams.rights import AFTER_TEAMS, Rights, rights_of_pod
from extender.planning.trees.node_types import types_of
from extender.planning.trees.tree import lone_key
from extender.planning.trees.validity import mistake_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.plans import Plans
from extender.scheduling.queue.entry import Effort, Entry, Requeue, TreeState
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code
from extender.scheduling.teams.limits import Limits
from extender.scheduling.verbs.rejected import Rejected
from extender.teams.accounts import accounts_of
from extender.translate.sharing import pool
from solver.causes import Cause

# Answers a `preempt` call with one node's victims by UID, or with none to decline.
Choose: TypeAlias = Callable[[dict[str, list[str]]], None]

_shared: Callable[[frozenset[str]], frozenset[str]] = pool(64)
_MOMENT = 0.5
_MOST_EARLY = 1024  # the watch never shows a pod that came and went while it was down


class LonePods(Component):
    _queue: Queue
    _plans: Plans
    _limits: Limits
    _rejected: Rejected

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.asking: dict[Entry, Choose] = {}  # `preempt` calls that wait for a solve
        self._behind: dict[GroupKey, tuple[Pod, list[Pod]]] = {}  # who has stood back for each
        self._early: dict[str, list[str]] = {}  # the nodes offered for pods not seen yet, by UID

    def rejections(self, pod: Pod, nodes: Sequence[str], *, last: bool) -> dict[str, Cause]:
        """With `last`, these nodes are all that it has."""
        if mistake := mistake_of(self.cluster, pod):
            return dict.fromkeys(nodes, Code.MEANT_AS_GANG(mistake=mistake))
        if self.cluster.wishes_of(pod).held:
            return dict.fromkeys(nodes, Why.HELD())
        limited = self._limits.refusals(pod, nodes)
        if len(limited) == len(nodes):
            return limited
        refused, disturbing = self._refusals(pod, nodes)
        if refused:
            rejection = self._rejected.add_lone(pod)
            rejection.nodes = _shared(rejection.nodes.union(refused))
        refused |= limited
        if not last and len(refused) < len(nodes):
            if other := self._let_ahead(pod, nodes):
                return dict.fromkeys(nodes, Code.OTHERS_TURN(pod=other.key))
            disturbing |= self._only_borrowed(pod, nodes) | self._not_its_own(pod, nodes)
        # A higher priority may take a hold away, but only if it has nowhere else to go.
        if not last and len(refused | disturbing) < len(nodes):
            refused |= disturbing
        return refused

    def room_freed(self, nodes: set[str]) -> None:
        for pod, rejection in self._rejected.pending():
            self.wake_if_passing(pod, rejection.nodes & nodes)

    def wake_if_passing(self, pod: Pod, nodes: Collection[str]) -> bool:
        """Wake it if gangsat would no longer refuse it one of these nodes."""
        nodes = [node for node in nodes if node in self.cluster.nodes.by_name]
        if passes := bool(nodes) and len(self._refusals(pod, nodes)[0]) < len(nodes):
            self._rejected.wake(pod)
        return passes

    def _refusals(
        self, pod: Pod, nodes: Sequence[str]
    ) -> tuple[dict[str, Cause], dict[str, Cause]]:
        """The nodes that it may not take, and those where it would take a lower priority's hold."""
        cluster = self.cluster
        lacking = swap.refusals(cluster, pod, nodes) if pod.needs.swap else {}
        refused = {node: Code.NO_SWAP(problem=problem) for node, problem in lacking.items()}
        if pod.tracked and cluster.nodes.broken:  # it would be deleted again at once
            refused |= dict.fromkeys(cluster.nodes.broken.keys() & nodes, Code.NODE_BROKEN())
        disturbing: dict[str, Cause] = {}
        if not (cluster.holds.on_node or cluster.nodes.closing):
            return refused, disturbing
        end = self.clock() + runtime_of_pod(cluster, self.policy, pod, None)
        for node in cluster.nodes.closing.keys() & nodes:
            closes = cluster.nodes.closing[node].maintenance <= max(end, self.clock())
            if closes and pod.controller not in ("DaemonSet", "Node"):
                refused[node] = Code.NODE_CLOSING()
        if not cluster.holds.on_node:
            return refused, disturbing
        on_type = cache(lambda each: rights_of_pod(cluster, pod, each).precedence)
        if pod.claims:
            precedence = rights_of_pod(cluster, pod).precedence
            for node, hold in holds_on_devices(cluster, pod, nodes, precedence, end).items():
                refused[node] = Code.DEVICES_HELD(root=hold.root)
        own, reasons = cluster.holds.of_pod.get(pod.uid, ()), dict[Hold, Cause]()
        for node in cluster.holds.on_node.keys() & nodes:
            holds = [
                hold
                for hold in cluster.holds.on_node[node]
                if hold not in own and not hold.lends_until(end)
            ]
            if not cuts_into(cluster, node, pod.needs.requests, holds):
                continue
            there = on_type(cluster.nodes.type_of(node))
            binding = [hold for hold in holds if hold.binds(there)]
            is_refused = cuts_into(cluster, node, pod.needs.requests, binding)
            first = min(binding if is_refused else holds, key=lambda hold: hold.number)
            if first not in reasons:
                reasons[first] = Code.ROOM_HELD(pods=len(first.pods), root=first.root)
            (refused if is_refused else disturbing)[node] = reasons[first]
        return refused, disturbing

    def behind_undecided(self, pod: Pod) -> bool:
        """Whether a tree ahead of this pod is about to get a quick answer, and to take room."""
        if pod.uid not in self.cluster.pending or not self._queue.entries:
            return False
        if self.cluster.freed:  # the next step says whom that concerns
            return True
        place = rights_of_pod(self.cluster, pod).place
        return any(
            entry.root.api and entry.in_queue.effort is Effort.QUICK and self._solve_is_near(entry)
            for entry in self._queue.active_ahead(place)
        )

    def adopt(self, pod: Pod, nodes: Iterable[str] | None) -> Entry:
        """Queue the pod as a tree of one, to be placed on one of these nodes, or on any."""
        entry = self._queue.changed(lone_key(pod), rights_of_pod(self.cluster, pod))
        entry.offers.confine(pod, nodes)
        self._queue.waits_since(entry, min(entry.in_queue.since, pod.created + 1))
        self._queue.requeue(entry, Requeue.NODES_OFFERED)
        return entry

    def tell_autoscaler(self, pod: Pod) -> None:
        """On a full cluster `filter` is never asked, so this goes by the pod's own events."""
        if pod.unschedulable or pod.scale_up[0]:
            types = sorted(types_of(self.cluster, pod.needs)) if self.cluster.recount.teams else []
            limited = self._limits.stop_on_all(pod, types or [""])
            in_vain = (
                limited or self.cluster.wishes_of(pod).held or bool(mistake_of(self.cluster, pod))
            )
            self._rejected.tell_autoscaler(pod, in_vain=in_vain)

    def asked_early(self, pod: Pod, nodes: Iterable[str]) -> None:
        """`preempt` came before the watch. No patch wakes a pod that lacks room, so it is kept."""
        self._early[pod.uid] = list(nodes)
        if len(self._early) > _MOST_EARLY:
            del self._early[next(iter(self._early))]

    def seen_pending(self, pod: Pod) -> None:
        self.tell_autoscaler(pod)
        if (nodes := self._early.pop(pod.uid, None)) is not None:
            self.adopt(pod, nodes)

    def go_first(self, entry: Entry, decision: Decision) -> bool:
        """Queue the lone pods that are ahead of this tree and want the room that it would take."""
        if not entry.root.api or not self._rejected.lone:
            return False
        nodes, place = {node for _, _, node in decision.assignments}, entry.rights.place
        return bool(list(self._adopt_ahead(nodes, lambda _, other: other.place < place)))

    def _let_ahead(self, pod: Pod, nodes: Sequence[str]) -> Pod | None:
        """A pod that is bumped, or whose user's turn it is, and wants this room.

        kube-scheduler knows neither, so that pod gets a plan, and this one is woken afterwards.
        """
        accounts = accounts_of(self.cluster)
        if accounts is None or not (accounts.user_turns or accounts.teams.bumps):
            return None
        own, team = rights_of_pod(self.cluster, pod), accounts.teams.of(pod.namespace)

        def is_ahead(other: Pod, rights: Rights) -> bool:
            related = rights.bumped or accounts.teams.of(other.namespace) is team
            return related and rights.place[:3] < own.place[:3]

        has_turn = own.place.turn[-2:-1] != (AFTER_TEAMS,) and not accounts.teams.bumps
        if has_turn or pod.uid in self._plans.members:
            return None
        undecided = (each for each, _ in self._behind.values())
        ahead = (p for p in undecided if is_ahead(p, rights_of_pod(self.cluster, p)))
        other = next(ahead, None) or next(self._adopt_ahead(set(nodes), is_ahead), None)
        if other:
            self._behind.setdefault(lone_key(other), (other, []))[1].append(pod)
        return other

    def _adopt_ahead(
        self, names: set[str], is_ahead: Callable[[Pod, Rights], bool]
    ) -> Iterator[Pod]:
        """Each gets this chance once for every time that kube-scheduler has passed it over."""
        nodes = list(filter(None, map(self.cluster.nodes.by_name.get, sorted(names))))
        wanted: dict[Needs, list[str]] = {}
        passed_over = [
            (rights_of_pod(self.cluster, pod), pod, rejection)
            for pod, rejection in self._rejected.pending()
            if rejection.passed_over and pod.uid not in self._plans.members
        ]
        for rights, pod, rejection in sorted(passed_over, key=lambda each: each[0].place):
            needs = pod.needs
            if needs.affinity or needs.anti_affinity or needs.unseen or not is_ahead(pod, rights):
                continue
            if needs not in wanted:
                wanted[needs] = [
                    node.name
                    for node in nodes
                    if fits_on(self.cluster, node.name, needs.requests, room=Room.SOON)
                    and matching.selects(needs.nodes, node)
                    and matching.tolerates(needs.nodes, node)
                ]
            if wanted[needs] and not self.cluster.wishes_of(pod).held:
                rejection.passed_over = False
                self.adopt(pod, wanted[needs])
                yield pod

    def _not_its_own(self, pod: Pod, nodes: Sequence[str]) -> dict[str, Cause]:
        """All the nodes but the one that a moved pod's replacement has room on."""
        for hold in self.cluster.holds.of_pod.get(pod.uid, ()):
            if hold.kind is HoldKind.MOVE and (own := hold.pods[pod.uid][1]) in nodes:
                return {node: Code.MOVING_ELSEWHERE() for node in nodes if node != own}
        return {}

    def _only_borrowed(self, pod: Pod, nodes: Sequence[str]) -> dict[str, Cause]:
        """The nodes of the types on which no guarantee would cover it."""
        accounts, cluster = accounts_of(self.cluster), self.cluster
        if accounts is None or not accounts.teams.typed:
            return {}
        covered = cache(lambda each: rights_of_pod(cluster, pod, each).guaranteed)
        others = [node for node in nodes if not covered(cluster.nodes.type_of(node))]
        return dict.fromkeys(others, Code.OTHER_TYPE()) if len(others) < len(nodes) else {}

    def decline_unless_near(self, entry: Entry) -> None:
        """A `preempt` call holds up all of kube-scheduler, so it waits only for a solve at hand."""
        waited_for = entry in self.asking or entry.root in self._behind
        if waited_for and not (entry.in_queue.changed or self._solve_is_near(entry)):
            self.decline(entry)
            for pod in self._behind.pop(entry.root, (None, ()))[1]:
                self._rejected.wake(pod)

    def decline(self, entry: Entry) -> None:
        if choose := self.asking.pop(entry, None):
            choose({})

    def _solve_is_near(self, entry: Entry) -> bool:
        in_queue = entry.in_queue
        wanted = entry.plannable and in_queue.requeued is not None
        soon = in_queue.not_before <= self.clock() + _MOMENT
        return in_queue.state is TreeState.SOLVING or (wanted and soon)

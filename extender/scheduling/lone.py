"""Pods without a group: which nodes they may take, and when they get a plan of their own."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from extender.cluster.holds import Hold, Precedence
from extender.devices.held import holds_on_devices
from extender.objects import matching
from extender.objects.pod import Pod
from extender.planning.decision import Decision
from extender.planning.rights import rights_of_pod
from extender.planning.rules import swap
from extender.planning.tree import lone_key
from extender.planning.validity import mistake_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.entry import Effort, Entry, Requeue, TreeState
from extender.scheduling.execution.plans import Plans
from extender.scheduling.holds import Keeper
from extender.scheduling.limits import Limits
from extender.scheduling.loans import Loans
from extender.scheduling.queue import Queue
from extender.scheduling.reasons import Code, Reason

# Answers a `preempt` call with one node's victims by UID, or with none to decline.
Choose: TypeAlias = Callable[[dict[str, list[str]]], None]

_MOMENT = 0.5
_MOST_EARLY = 1024  # the watch never shows a pod that came and went while it was down


class LonePods(Component):
    def __init__(
        self,
        env: Environment,
        queue: Queue,
        keeper: Keeper,
        plans: Plans,
        limits: Limits,
        loans: Loans,
    ) -> None:
        super().__init__(env)
        self.loans = loans
        self.passed_over: dict[str, Pod] = {}  # those that kube-scheduler could not place
        self.asking: dict[Entry, Choose] = {}  # `preempt` calls that wait for a solve
        self._early: dict[str, list[str]] = {}  # the nodes offered for pods not seen yet, by UID
        self._short_of_swap: dict[str, set[str]] = {}  # the nodes refused for that, by UID
        self._queue, self._keeper, self._plans, self._limits = queue, keeper, plans, limits

    def rejections(self, pod: Pod, nodes: Sequence[str], *, last: bool) -> dict[str, Reason]:
        """With `last`, these nodes are all that it has."""
        cluster, precedence = self.cluster, rights_of_pod(self.cluster, pod).precedence
        if mistake := mistake_of(cluster, pod):
            return dict.fromkeys(nodes, Code.MEANT_AS_GANG(mistake=mistake))
        if limit := self._limits.refusal(pod):
            return dict.fromkeys(nodes, limit)
        lacking = swap.refusals(cluster, pod, nodes) if pod.needs.swap else {}
        refused = {node: Code.NO_SWAP(problem=problem) for node, problem in lacking.items()}
        if lacking:
            self._short_of_swap[pod.uid] = set(lacking)
        if pod.tracked and cluster.nodes.broken:  # it would be deleted again at once
            refused |= dict.fromkeys(cluster.nodes.broken.keys() & nodes, Code.NODE_BROKEN())
        if not cluster.holds.on_node:
            return refused
        end = self.clock() + cluster.run_times.declared(pod, None)
        if pod.claims:
            for node, hold in holds_on_devices(cluster, pod, nodes, precedence, end).items():
                self._keeper.turn_away(hold, pod)
                refused[node] = Code.DEVICES_HELD(root=hold.root)
        disturbing: dict[str, Reason] = {}
        reasons: dict[Hold, Reason] = {}
        for node in cluster.holds.on_node.keys() & nodes:
            if not self._holds_in_the_way(pod, node, None, end):
                continue
            holds = self._holds_in_the_way(pod, node, precedence, end)
            for hold in holds:
                self._keeper.turn_away(hold, pod)
            first = min(holds or cluster.holds.on_node[node], key=lambda hold: hold.number)
            if first not in reasons:
                reasons[first] = Code.ROOM_HELD(pods=len(first.pods), root=first.root)
            (refused if holds else disturbing)[node] = reasons[first]
        # A higher priority may take a hold away, but only if it has nowhere else to go.
        if not last and len(refused | disturbing) < len(nodes):
            refused |= disturbing
        return refused

    def room_freed(self, nodes: set[str]) -> None:
        """Wake those short of swap there. kube-scheduler's own retry may have come too early."""
        lacking: dict[object, dict[str, str]] = {}
        for uid, refused in list(self._short_of_swap.items()):
            if (pod := self.cluster.pending.get(uid)) is None:
                del self._short_of_swap[uid]
            elif freed := refused & nodes:
                if (alike := (pod.needs, pod.priority)) not in lacking:
                    lacking[alike] = swap.refusals(self.cluster, pod, list(nodes))
                if freed - lacking[alike].keys():
                    del self._short_of_swap[uid]
                    self.outbox.wake(pod.ref)

    def behind_undecided(self, pod: Pod) -> bool:
        """Whether a tree ahead of this pod is about to get a quick answer, and to take room."""
        place = rights_of_pod(self.cluster, pod).place
        if pod.uid not in self.cluster.pending:
            return False
        if self._queue.freed and self._queue.entries:  # the next step says whom that concerns
            return True
        return any(
            entry.root.api and entry.turn.effort is Effort.QUICK and self._solve_is_near(entry)
            for entry in self._queue.active_ahead(place)
        )

    def adopt(self, pod: Pod, nodes: Iterable[str] | None) -> Entry:
        """Queue the pod as a tree of one, to be placed on one of these nodes, or on any."""
        entry = self._queue.changed(lone_key(pod), rights_of_pod(self.cluster, pod))
        entry.offers.confine(pod, nodes)
        self._queue.waits_since(entry, min(entry.turn.since, pod.created + 1))
        self._queue.requeue(entry, Requeue.NODES_OFFERED)
        return entry

    def asked_early(self, pod: Pod, nodes: Iterable[str]) -> None:
        """`preempt` came before the watch. No patch wakes a pod that lacks room, so it is kept."""
        self._early[pod.uid] = list(nodes)
        if len(self._early) > _MOST_EARLY:
            del self._early[next(iter(self._early))]

    def seen_pending(self, pod: Pod) -> None:
        if (nodes := self._early.pop(pod.uid, None)) is not None:
            self.adopt(pod, nodes)

    def go_first(self, entry: Entry, decision: Decision) -> bool:
        """Queue the lone pods that are ahead of this tree and want the room that it would take.

        Each gets this chance once for every time that kube-scheduler has passed it over.
        """
        if not entry.root.api or not self.passed_over:
            return False
        names = {node for _, _, node in decision.assignments}
        nodes = [self.cluster.nodes.by_name[name] for name in names]
        wanted: dict[object, list[str]] = {}
        adopted, place = False, entry.rights.place
        ahead = (
            p for p in self.passed_over.values() if rights_of_pod(self.cluster, p).place < place
        )
        for pod in list(ahead):
            needs = pod.needs
            if (
                needs.affinity
                or needs.anti_affinity
                or needs.unseen
                or pod.uid in self._plans.members
            ):
                continue
            if needs not in wanted:
                wanted[needs] = [
                    node.name
                    for node in nodes
                    if all(amount <= self._free(node.name, name) for name, amount in needs.requests)
                    and matching.selects(needs.nodes, node)
                    and matching.tolerates(needs.nodes, node)
                ]
            if wanted[needs]:
                del self.passed_over[pod.uid]
                self.adopt(pod, wanted[needs])
                adopted = True
        return adopted

    def decline_unless_near(self, entry: Entry) -> None:
        """A `preempt` call holds up all of kube-scheduler, so it waits only for a solve at hand."""
        if entry in self.asking and not (entry.turn.changed or self._solve_is_near(entry)):
            self.decline(entry)

    def decline(self, entry: Entry) -> None:
        if choose := self.asking.pop(entry, None):
            choose({})

    def _solve_is_near(self, entry: Entry) -> bool:
        turn = entry.turn
        wanted = entry.plannable and turn.requeued is not None
        soon = turn.not_before <= self.clock() + _MOMENT
        return turn.state is TreeState.SOLVING or (wanted and soon)

    def _holds_in_the_way(
        self, pod: Pod, node: str, precedence: Precedence | None, end: float
    ) -> list[Hold]:
        """The holds whose room the pod would take: those that bind it, or with None, any."""
        own = self.cluster.holds.of_pod.get(pod.uid, ())
        holds = [
            hold
            for hold in self.cluster.holds.on_node.get(node, ())
            if hold not in own
            and not hold.lends_until(end)
            and (precedence is None or hold.binds(precedence))
        ]
        for name, amount in pod.needs.requests if holds else ():
            held = sum(hold.beyond_victims(node, name) for hold in holds)
            # Even with none held: kube-scheduler may have seen a victim go that still counts here.
            wanted = any(hold.amounts[node][name] for hold in holds)
            if wanted and amount + held > self._free(node, name):
                return holds
        return []

    def _free(self, node: str, resource: str) -> int:
        number, used = self.cluster.nodes.numbers[node], self.cluster.running.used
        return self.cluster.nodes.allocatable.at(number, resource) - used.at(number, resource)

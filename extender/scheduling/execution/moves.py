"""Holding a moved pod's destination until its replacement takes it.

The replacement is the next pod that has the same owner and requests. A move outlives its plan,
whose tree may start before that pod exists.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

from extender.cluster.holds import Hold, HoldKind
from extender.cluster.running import State
from extender.objects.names import MOVED_ANNOTATION, WAKE_ANNOTATION
from extender.objects.needs import Needs
from extender.objects.pod import Pod
from extender.planning.decision import Assignment, Unit, stamp
from extender.planning.room.ledger import Room, fits_on
from extender.planning.teams.rights import rights_of_pod
from extender.planning.trees.placeholders import successor
from extender.planning.trees.tree import root_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.active import ActivePlan
from extender.scheduling.execution.record import Recorded, RecordedMove, digest
from extender.scheduling.jobs.returns import Returns
from extender.scheduling.queue.states import Queue
from extender.scheduling.writes import Annotate

_BUDGET_LAG = 2.0  # for a budget's status to show that a replacement is not ready yet
_REMEMBERED = 3600.0  # after which a recorded move is over, whatever has become of it


@dataclass(eq=False)
class _Move:
    """Of one unit."""

    hold: Hold
    owner: str
    originals: list[Pod]
    awaited: list[tuple[Pod, str]]  # stand-ins that no pod has replaced yet, with their nodes
    budgets: Counter[str] = field(
        default_factory=Counter
    )  # its pods in each, once they are evicted
    over_at: float = math.inf


class MovesUnderWay(Component):
    _queue: Queue
    _returns: Returns

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._moves: list[_Move] = []
        self._by_original: dict[str, _Move] = {}

    def holds(self) -> list[Hold]:
        return [move.hold for move in self._moves if move.hold.pods]

    def begin(self, plan: ActivePlan) -> None:
        for unit in plan.unstarted:
            if unit.destinations:
                pairs, owner = (
                    list(zip(unit.pods, unit.destinations, strict=True)),
                    self._owner(unit.pods[0]),
                )
                places = [(successor(pod), node) for pod, node in pairs]
                self._open(unit.pods[0], plan.entry.rights.priority, owner, list(unit.pods), places)
                plan.moves += (
                    RecordedMove(digest(pod.uid), node, pod.namespace, owner, pod.needs.requests)
                    for pod, node in pairs
                )

    def restore(self, recorded: Recorded) -> None:
        """The moves of an earlier leader whose pods are evicted already."""
        cluster, by_owner = self.cluster, dict[str, list[RecordedMove]]()
        there = (
            {digest(pod.uid): pod for pod in recorded.victims_in(cluster)} if recorded.moves else {}
        )
        for each in recorded.moves if self.clock() < recorded.at + _REMEMBERED else ():
            leaves = (
                each.pod not in there or cluster.running.state(there[each.pod].uid) is State.LEAVING
            )
            if leaves and each.node in cluster.nodes.by_name:
                by_owner.setdefault(each.owner, []).append(each)
        for owner, moved in by_owner.items():
            places = [
                (
                    Pod(
                        each.namespace,
                        "(a moved pod)",
                        f"{each.pod}/next",
                        Needs(each.requests),
                        placeholder=True,
                    ),
                    each.node,
                )
                for each in moved
            ]
            originals = [there[each.pod] for each in moved if each.pod in there]
            own = [cluster.pods[uid] for uid in cluster.controllers.pods_of(owner)]
            self._open(
                own[0] if own else places[0][0], recorded.pod.priority, owner, originals, places
            )
            for pod in sorted(own, key=lambda pod: (not pod.node, pod.created)):
                if (
                    pod.created >= math.floor(recorded.at)
                    and digest(pod.uid) not in recorded.victims
                ):
                    self.seen(pod)

    def lost_place(self, unit: Unit) -> str:
        """The node on which a unit that is about to go no longer has its room, if there is one."""
        cluster, move = self.cluster, self._by_original.get(unit.pods[0].uid)
        if move is None or not unit.destinations:
            return next(iter(unit.destinations), "")
        for name, amounts in move.hold.amounts.items():
            node = cluster.nodes.by_name.get(name)
            others = [h for h in cluster.holds.on_node[name] if h.firm and h is not move.hold]
            if node is None or node.broken or node.cordoned or node.maintenance:
                return name
            if not fits_on(cluster, name, tuple(amounts.items()), others, Room.SOON):
                return name
        return ""

    def may_go(self, unit: Unit) -> bool:
        """Whether its budgets allow that now, beside the moves under way. If so, it counts."""
        move, running = self._by_original.get(unit.pods[0].uid), self.cluster.running
        if move is None or not unit.destinations:
            return True
        rows, taken = {running.rows.get(pod.uid) for pod in unit.pods}, Counter[str]()
        for budget, covered in running.budgets.get(unit.pods[0].namespace, {}).values():
            key = f"{budget.namespace}/{budget.name}"
            taken[key] = len(covered & rows)
            under_way = sum(each.budgets[key] for each in self._moves)
            if taken[key] and taken[key] + under_way > budget.allowed:
                return False
        move.budgets = taken
        self.journal("moved", pods=[pod.key for pod in unit.pods], nodes=unit.destinations)
        return True

    def seen(self, pod: Pod) -> None:
        """A new pod may be a replacement. It then has the room, and is not moved again soon."""
        owner = self._owner(pod) if self._moves else ""
        for move in (each for each in self._moves if each.owner == owner and self._has_left(each)):
            alike = (
                p for p in move.awaited if sorted(p[0].needs.requests) == sorted(pod.needs.requests)
            )
            if place := next(alike, None):
                self._replace(move, place, pod)
                return

    def advance(self) -> float:
        """End the moves that are over or called off, and say when to be called again."""
        now, cluster = self.clock(), self.cluster
        for move in list(self._moves):
            hold = move.hold
            there = [pod for pod in move.originals if pod.uid in cluster.running.rows]
            spared = there and not self._has_left(move) and not self._is_condemned(move)
            if there:
                hold.expires = now + self.policy.expect_timeout
            for uid, (pod, _) in list(hold.pods.items()):
                if not pod.placeholder and uid not in cluster.pending:
                    cluster.holds.remove(hold, uid)
            if not (hold.pods or move.awaited):
                move.over_at = min(move.over_at, now + _BUDGET_LAG)
            if spared or now >= min(hold.expires, move.over_at):
                self._close(move)
        return min((min(m.hold.expires, m.over_at) for m in self._moves), default=math.inf)

    def _open(
        self,
        like: Pod,
        priority: int,
        owner: str,
        originals: list[Pod],
        places: list[tuple[Pod, str]],
    ) -> None:
        """The room is kept from whatever could not have taken it from the tree or from the pod."""
        holds, precedence = self.cluster.holds, rights_of_pod(self.cluster, like).precedence
        if earlier := self._by_original.get(originals[0].uid if originals else ""):
            self._close(earlier)
        precedence = precedence._replace(priority=max(precedence.priority, priority))
        expires = self.clock() + self.policy.expect_timeout
        hold = holds.open(
            root_of(self.cluster, like), HoldKind.MOVE, precedence, expires, firm=True
        )
        for pod, node in places:
            holds.add(hold, pod, node)
        self._moves.append(move := _Move(hold, owner, originals, places))
        self._by_original |= {pod.uid: move for pod in originals}

    def _close(self, move: _Move) -> None:
        self._moves.remove(move)
        self.cluster.holds.close(move.hold)
        for pod in move.originals:
            self._by_original.pop(pod.uid, None)

    def _replace(self, move: _Move, place: tuple[Pod, str], pod: Pod) -> None:
        cluster, hold = self.cluster, move.hold
        if cluster.forest.group_of(pod) and hold.pods and not pod.node:
            # A gang's next plan may use what is kept for its tree.
            entry = self._queue.changed(root_of(cluster, pod), rights_of_pod(cluster, pod))
            places = [Assignment(each, entry.root, node) for each, node in hold.pods.values()]
            cluster.holds.close(hold)
            self._returns.keep(entry, None, places)
        move.awaited.remove(place)
        if place[0].uid in hold.pods:
            cluster.holds.remove(hold, place[0].uid)
            if pod.uid in cluster.pending:
                cluster.holds.add(hold, pod, place[1])
        if not pod.wishes.moved_at or not pod.node:
            notes = {MOVED_ANNOTATION: stamp(self.clock()), WAKE_ANNOTATION: self.outbox.unique()}
            self.outbox.send(Annotate(pod.ref, dict(notes)))

    def _owner(self, pod: Pod) -> str:
        return next((job.ref.uid for job in self.cluster.controllers.above(pod)[-1:]), pod.made_by)

    def _has_left(self, move: _Move) -> bool:
        rows, terminating = self.cluster.running.rows, self.cluster.terminating
        gone = (pod.uid not in rows or pod.uid in terminating for pod in move.originals)
        return not move.originals or any(gone)

    def _is_condemned(self, move: _Move) -> bool:
        return any(self.cluster.running.state(pod.uid) is State.LEAVING for pod in move.originals)

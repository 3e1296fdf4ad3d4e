"""Giving a member one of the nodes that kube-scheduler offers, in place of a nomination.

From 100 nodes up it offers each pod another sample. Two moves leave the cluster packed as planned:
equal members trade nodes, and all members on a node go to an equal or fuller one.
"""

from collections.abc import Sequence
from itertools import islice

from extender.planning.alternatives import equal_nodes
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.active import Member
from extender.scheduling.execution.plans import Plans
from extender.scheduling.execution.wakes import SAMPLED_FROM, Waker
from extender.scheduling.holds import Keeper
from extender.scheduling.queue import Queue

_TRIES = 2  # nodes whose members might go to an offered one


class Mover(Component):
    def __init__(
        self, env: Environment, queue: Queue, keeper: Keeper, plans: Plans, waker: Waker
    ) -> None:
        super().__init__(env)
        self._queue, self._keeper, self._waker = queue, keeper, waker
        self._movable = plans.movable

    def offer(self, member: Member, nodes: Sequence[str]) -> None:
        """Settle the member's node. If its siblings' nodes will be hidden too, nominate them."""
        if not member.unasked:
            return
        plan = member.plan
        first, plan.asked = not plan.asked, True
        if (member.node in nodes) or (member.movable and self._move(member, nodes)):
            doomed = first and self._samples_will_miss(member, nodes)
            member.unasked = False
            self._movable.discard(member)
            if not doomed:
                return
        self._waker.nominate([each for each in plan.members.values() if each.unasked])

    def is_sample(self, nodes: Sequence[str]) -> bool:
        """Whether kube-scheduler, by default, stops looking once it has found this many."""
        total = len(self.cluster.nodes.by_name)
        return max(SAMPLED_FROM, total * max(5, 50 - total // 125) // 100) <= len(nodes) < total

    def _samples_will_miss(self, member: Member, nodes: Sequence[str]) -> bool:
        """Samples follow one another round the cluster, so each needs a planned node of its own."""
        plan = member.plan
        if len(plan.hold.amounts) == len(plan.members) or not self.is_sample(nodes):
            return False
        return len(self._movable.like(member)) * len(nodes) < len(self.cluster.nodes.by_name)

    def _move(self, member: Member, nodes: Sequence[str]) -> bool:
        """Its own plan is tried first, which keeps the gang on as few nodes."""
        alike = self._movable.like(member)
        offered = sorted(filter(alike.__contains__, nodes), key=lambda node: len(alike[node]))
        siblings = (each for node in offered for each in alike[node] if each.plan is member.plan)
        partner = next(siblings, None)
        if partner is None and self._alone(member) and self._move_all(member, nodes):
            return True
        if partner is None and offered:
            partner = alike[offered[0]][-1]
        if partner is None:
            others = (each[-1] for each in alike.values() if self._alone(each[-1]))
            tried = list(islice(others, _TRIES))
            partner = next((each for each in tried if self._move_all(each, nodes)), None)
        if partner is not None:
            here, there = member.node, partner.node
            self._put(member, there)
            self._put(partner, here)
        return partner is not None

    def _alone(self, member: Member) -> bool:
        """Whether all the room held on its node is for members like it that can move."""
        node, count = member.node, len(self._movable.like(member)[member.node])
        holds = self.cluster.holds.on_node.get(node, ())
        return all(
            sum(hold.amounts[node][name] for hold in holds) == count * amount
            for name, amount in member.pod.needs.requests
        )

    def _move_all(self, member: Member, nodes: Sequence[str]) -> bool:
        old, members = member.node, list(self._movable.like(member)[member.node])
        last = max(each.plan.entry.rights.place for each in members)
        if any(self._queue.active_ahead(last)):  # free room is theirs first
            return False
        found = equal_nodes(self.cluster, self.policy, member.pod.needs, len(members), old, nodes)
        if (new := next(found, None)) is None:
            return False
        for each in members:
            self._put(each, new)
        self._queue.freed.add(old)
        for hold in {each.plan.hold for each in members}:
            self._keeper.wake_turned_away(hold)
        return True

    def _put(self, member: Member, node: str) -> None:
        holds, hold = self.cluster.holds, member.plan.hold
        self._movable.discard(member)
        holds.remove(hold, member.pod.uid)
        member.assignment = member.assignment._replace(node=node)
        holds.add(hold, member.pod, node)
        self._movable.add(member)

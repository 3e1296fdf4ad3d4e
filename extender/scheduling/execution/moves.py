"""Giving a member one of the nodes that kube-scheduler offers, in place of a nomination.

From 100 nodes up it offers each pod another sample. Two moves leave a plan as compact as it was:
equal members of a group trade nodes, and all members on a node go to an equal or fuller one.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from extender.planning.alternatives import equal_nodes, indifferent, most_feasible
from extender.planning.room import is_empty
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.active import ActivePlan, Member
from extender.scheduling.execution.wakes import SAMPLED_FROM, Waker
from extender.scheduling.holds import Keeper
from extender.scheduling.queue import Queue
from solver.problem import Problem

_TRIES = 2  # nodes whose members might go to an offered one


class Mover(Component):
    def __init__(self, env: Environment, queue: Queue, keeper: Keeper, waker: Waker) -> None:
        super().__init__(env)
        self._queue, self._keeper, self._waker = queue, keeper, waker
        self._longest_offer = 0

    def start(self, plan: ActivePlan, problem: Problem) -> bool:
        """For a tree that depends on room alone. False if its members must all be patched."""
        members, movable = plan.members.values(), indifferent(problem)
        if plan.victims or plan.absent < len(members) or not is_empty(self.cluster, plan.hold):
            return False
        samples = most_feasible(problem) / self._sample_size()
        if samples > 1 and not (movable and _meets_samples(plan, samples)):
            return False
        asleep = [member for member in members if self._may_sleep(member)]
        if 2 * len(asleep) > len(members):
            return False
        plan.at_bind = plan.hold.ready = True
        for member in members:
            member.unasked = True
            if movable:
                member.let_move()
        self._waker.nominate(asleep)
        return True

    def offer(self, member: Member | None, nodes: Sequence[str]) -> None:
        """Settle a member's node. If that is hidden, so may its siblings' be: nominate them all."""
        self._longest_offer = max(self._longest_offer, len(nodes))
        if member is None or not member.unasked:
            return
        if member.node in nodes or (member.movable and self._move(member, nodes)):
            member.settle()
        else:
            self._waker.nominate([each for each in member.plan.members.values() if each.unasked])

    def _sample_size(self) -> int:
        """kube-scheduler stops looking at this many nodes: by default, or as it has shown."""
        total = len(self.cluster.nodes.by_name)
        return max(SAMPLED_FROM, total * max(5, 50 - total // 125) // 100, self._longest_offer)

    def _may_sleep(self, member: Member) -> bool:
        pod = self.cluster.pods[member.pod.uid]
        marked = pod.unschedulable or pod.nominated or pod.record or pod.waiting or pod.report
        return bool(marked) or pod.uid in self.outbox.disturbed

    def _move(self, member: Member, nodes: Sequence[str]) -> bool:
        alike = member.alike()
        # The node with the fewest still to come, so that few nodes wait for their sample.
        there = min(filter(alike.__contains__, nodes), key=lambda n: len(alike[n]), default=None)
        partner = alike[there][-1] if there else None
        if partner is None:
            whole = (each[-1] for each in alike.values() if self._alone(each[-1]))
            tried = [member] if self._alone(member) else list(islice(whole, _TRIES))
            partner = next((each for each in tried if self._move_all(each, nodes)), None)
        if partner is not None and partner is not member:
            here = member.node
            self._put(member, partner.node)
            self._put(partner, here)
        return partner is not None

    def _alone(self, member: Member) -> bool:
        """Whether its plan has only members like it there, and nobody else has room held."""
        plan, node = member.plan, member.node
        count, held = len(member.alike()[node]), plan.hold.amounts.get(node)
        wanted = {name: count * amount for name, amount in member.pod.needs.requests}
        return self.cluster.holds.on_node.get(node) == {plan.hold} and held == wanted

    def _move_all(self, member: Member, nodes: Sequence[str]) -> bool:
        plan, old, members = member.plan, member.node, list(member.alike()[member.node])
        if any(self._queue.active_ahead(plan.entry.rights.place)):  # free room is theirs first
            return False
        found = equal_nodes(self.cluster, self.policy, member.pod.needs, len(members), old, nodes)
        if (new := next(found, None)) is None:
            return False
        for each in members:
            self._put(each, new)
        self._queue.freed.add(old)
        self._keeper.wake_turned_away(plan.hold)
        return True

    def _put(self, member: Member, node: str) -> None:
        holds, hold = self.cluster.holds, member.plan.hold
        member.settle()
        holds.remove(hold, member.pod.uid)
        member.assignment, member.unasked = member.assignment._replace(node=node), True
        holds.add(hold, member.pod, node)
        member.let_move()


def _meets_samples(plan: ActivePlan, samples: float) -> bool:
    """Whether most members will be offered a node that they can take.

    The first member on a node fixes it for the others there. Samples follow one another round the
    cluster, so members that share nodes need some nodes in each.
    """
    members = Counter((each.assignment.group, each.pod.needs) for each in plan.members.values())
    if members.total() == len(plan.hold.amounts):
        return True
    return len(plan.hold.amounts) >= 2 * samples * len(members)

"""What gangsat answers to kube-scheduler's four verbs. None of these waits."""

from collections.abc import Mapping, Sequence

from extender.objects.pod import Pod
from extender.planning.stages.offered import cheapest_proposal
from extender.planning.trees.tree import lone_key, root_of, tree_of
from extender.scheduling.component import Component
from extender.scheduling.deciding.attempts import Attempts
from extender.scheduling.deciding.solving import Solves
from extender.scheduling.execution.active import ActivePlan, Answer, Member
from extender.scheduling.execution.barrier import Barrier
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.execution.plans import Plans
from extender.scheduling.execution.wakes import SAMPLED_FROM, Waker
from extender.scheduling.holds.loans import Loans
from extender.scheduling.queue.entry import Effort, Requeue, TreeState
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code, Status, of_tree
from extender.scheduling.reporting.reports import report_of
from extender.scheduling.verbs import scores
from extender.scheduling.verbs.lone import Choose, LonePods
from extender.scheduling.verbs.rejected import Rejected
from solver.causes import Cause

GROWING = 0.1  # a tree that changed this recently is still being created


class Verbs(Component):
    _queue: Queue
    _evictor: Evictor
    _plans: Plans
    _attempts: Attempts
    _waker: Waker
    _barrier: Barrier
    _lone: LonePods
    _loans: Loans
    _solves: Solves
    _rejected: Rejected

    def filter(self, pod: Pod, nodes: Sequence[str]) -> dict[str, Cause]:
        """The nodes that the pod may not take now, each with the reason."""
        if self.policy.dry_run:
            return {}
        member = self._plans.members.get(pod.uid)
        self._waker.offered(member, nodes)
        if member is None:
            self._barrier.filtered = self.clock()
        if pod.cancelled:
            return dict.fromkeys(nodes, Code.OWNER_GONE())
        if not self._grouped(pod):
            return self._lone.rejections(pod, nodes, last=False)
        self._note_offers(pod, nodes, always=False)
        if member is None:
            self._rejected.add(pod)
            return dict.fromkeys(nodes, self._why_waiting(pod))
        plan = member.plan
        if not plan.hold.ready:
            member.turned_away = True
            return dict.fromkeys(nodes, _awaited(plan))
        refused = dict.fromkeys(nodes, of_tree(plan.entry.root, Code.OTHER_NODE()))
        if refused.pop(member.node, None) is None:  # not sampled, or refused: a nomination tells
            member.tried = member.turned_away = True
            member.sampled = len(nodes) >= SAMPLED_FROM
            if member.recorded or not plan.whole_record:
                self._waker.wake_soon(member)
        else:
            self._barrier.filtered = self.clock()
        return refused

    def prioritize(self, pod: Pod, nodes: Sequence[str]) -> list[int]:
        """A score for each node."""
        if (member := self._plans.members.get(pod.uid)) is not None:
            return [scores.MAX_SCORE * (node == member.node) for node in nodes]
        if self.policy.dry_run or self._grouped(pod):
            return [0] * len(nodes)
        return scores.packing(self.cluster, pod, nodes, self.policy.topology)

    def preempt(self, pod: Pod, offers: Mapping[str, Sequence[str]], choose: Choose) -> None:
        """`offers` are kube-scheduler's victims by node. The answer may take a solve."""
        member = self._plans.members.get(pod.uid)
        if member is not None:
            member.tried = True
        if grouped := self._grouped(pod):
            self._note_offers(pod, list(offers), always=True)
        idle = self.policy.dry_run or self._barrier.draining
        if grouped or member or idle:
            choose({})
            return
        if pod.uid not in self.cluster.pending:
            self._lone.asked_early(pod, offers)
            choose({})
            return
        entry = self._lone.adopt(pod, offers)
        self._lone.asking[entry] = choose
        times = (
            self._attempts.preempt_at(entry),
            entry.in_queue.not_before,
            self._evictor.credit_at(),
        )
        if pod.needs.unseen and self.policy.serves(pod.scheduler) and max(times) <= self.clock():
            attempt = self._attempts.at(entry, tree_of(self.cluster, entry.root))
            if decision := cheapest_proposal(attempt, pod, offers):
                self._solves.accept(entry, decision)

    def cancel_preempt(self, choose: Choose) -> None:
        """The caller has given up, so gangsat evicts for the pod itself."""
        for entry in [entry for entry, each in self._lone.asking.items() if each is choose]:
            del self._lone.asking[entry]

    def bind(self, pod: Pod, node: str, answer: Answer) -> bool:
        """The answer comes when the pod is bound, or cannot be. True if it waits at the barrier."""
        member = self._plans.members.get(pod.uid)
        if pod.node and pod.node != node:
            answer(Code.BOUND_ELSEWHERE(pod=pod.key, node=pod.node))
        elif pod.uid in self._barrier.binding:
            self._barrier.binding[pod.uid].append(answer)
        elif pod.node:
            answer(None)
        elif reason := self._cannot_bind(pod, node, member):
            answer(reason)
        elif member is not None and self._grouped(pod):
            self._barrier.arrive(member, answer)
            return True
        else:
            if member is not None:  # it has found room, so its plan has done its work
                self._plans.drop_member(member, Code.BEING_BOUND())
            self._barrier.bind(pod, node, answer, self._loans.for_lone(pod, node))
            self._plans.suspect_on(node)
            if lone_key(pod) in self._queue.entries:  # the watch will show nothing more
                self._queue.changed(lone_key(pod))
        return False

    def cancel_bind(self, uid: str, answer: Answer) -> None:
        """The caller has hung up, and kube-scheduler has given the member's room back."""
        self._barrier.depart(uid, answer)

    # What the edge may wait a moment for.

    def plan_is_near(self, pod: Pod, nodes: Sequence[str]) -> bool:
        """Whether `filter` is about to have a better answer for this member."""
        if (member := self._plans.members.get(pod.uid)) is not None:
            # It cannot pass on this sample of the nodes, but its siblings are being nominated.
            plan = member.plan
            self._waker.offered(member, nodes)
            return bool(plan.unrecorded) and not plan.victims and member.node not in nodes
        if self.policy.dry_run or not self._grouped(pod):
            return False
        entry = self._queue.entries.get(root_of(self.cluster, pod))
        if entry is None or entry.failures.count:
            return False
        in_queue = entry.in_queue
        if report_of(entry).status is not Status.WAITING or in_queue.effort is not Effort.QUICK:
            return False  # it was found not to fit, or to be hard
        growing = not self._plans.of(entry) and self.clock() < in_queue.changed_at + GROWING
        return in_queue.state in (TreeState.DUE, TreeState.SOLVING) or in_queue.changed or growing

    def may_pass(self, pod: Pod) -> bool:
        """Whether this member's plan is recorded, and its room empty."""
        member = self._plans.members.get(pod.uid)
        return member is not None and member.plan.hold.ready and not member.plan.whole_record

    def behind_undecided(self, pod: Pod) -> bool:
        """Whether a lone pod's `bind` would take room from a tree that is about to be decided."""
        return self._lone.behind_undecided(pod)

    def _grouped(self, pod: Pod) -> bool:
        return self.cluster.forest.group_of(pod) is not None

    def _cannot_bind(self, pod: Pod, node: str, member: Member | None) -> Cause | None:
        if self.policy.dry_run:
            return Code.DRY_RUN()
        if self._barrier.draining:
            return Code.HANDING_OVER()
        if pod.uid not in self.cluster.pending:
            return Code.OWNER_GONE() if pod.cancelled else Code.POD_ENDING(pod=pod.key)
        if not self._grouped(pod):
            return self._lone.rejections(pod, [node], last=True).get(node)
        if member is None:
            return self._why_waiting(pod)
        if member.node != node:
            self._waker.wake_soon(member)
            return Code.WRONG_NODE(pod=pod.key, planned=member.node, node=node)
        return None if member.plan.hold.ready else _awaited(member.plan)

    def _why_waiting(self, pod: Pod) -> Cause:
        root = root_of(self.cluster, pod)
        if not self.policy.serves(pod.scheduler):
            return of_tree(root, Code.NOT_SERVED(scheduler=pod.scheduler))
        entry = self._queue.entries.get(root)
        return Code.OF_TREE(root=root, reason=report_of(entry) if entry else Code.NOT_QUEUED())

    def _note_offers(self, pod: Pod, nodes: Sequence[str], *, always: bool) -> None:
        entry = self._queue.entries.get(root_of(self.cluster, pod))
        if entry and entry.offers.offer(pod, nodes, always=always) and not self._plans.of(entry):
            self._queue.requeue(entry, Requeue.NODES_OFFERED)


def _awaited(plan: ActivePlan) -> Cause:
    """What a plan waits for before its members may pass."""
    code = Code.VICTIMS_EXITING if plan.victims else Code.PODS_EXITING
    return of_tree(plan.entry.root, code(plan=plan.decision.message, victims=len(plan.victims)))

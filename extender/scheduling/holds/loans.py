"""Recording who runs on lent room, and requeueing a tree when a borrower of its room overruns."""

import math

from extender.objects.loan import Loan
from extender.objects.pod import Pod
from extender.planning.room.backfill import due_back, loans_for, runtime_of_pod
from extender.planning.teams.rights import rights_of_pod
from extender.scheduling.component import Component
from extender.scheduling.execution.active import ActivePlan
from extender.scheduling.queue.entry import Entry, Requeue
from extender.scheduling.queue.states import Queue
from extender.scheduling.writes import Lend


class Loans(Component):
    _queue: Queue

    def record(self, plan: ActivePlan) -> bool:
        """Tell each member that goes onto lent room, ahead of its plan. True if there is one."""
        entry, placed = plan.entry, plan.hold.pods.values()
        terms = entry.rights.precedence, entry.examined.runtime, self.clock()
        loans = loans_for(self.cluster, placed, *terms)
        for pod, node in placed:
            if (loan := loans.get(node)) and not pod.placeholder:
                self.outbox.send(Lend(pod.ref, loan))
        plan.hold.lenders = frozenset(root for loan in loans.values() for root in loan.lenders)
        if loans:
            self.journal("lent", group=str(entry.root), lenders=sorted(plan.hold.lenders))
        return bool(loans)

    def for_lone(self, pod: Pod, node: str) -> Loan | None:
        if node not in self.cluster.holds.on_node:
            return None
        runtime = runtime_of_pod(self.cluster, self.policy, pod, None)
        terms = rights_of_pod(self.cluster, pod).precedence, runtime, self.clock()
        if loan := loans_for(self.cluster, [(pod, node)], *terms).get(node):
            self.journal("lent", group=pod.key, lenders=list(loan.lenders))
        return loan

    def advance(self, entry: Entry) -> float:
        """Says when the next of its borrowers is due."""
        now = self.clock()
        if not entry.plannable or not (due := due_back(self.cluster, entry.examined.tree, now)):
            return math.inf
        overran = any(entry.in_queue.solved_at < at <= now for at in due.values())
        if overran and entry.in_queue.requeued is not Requeue.TIMER:
            self._queue.set_apart(entry)
            self._queue.requeue(entry, Requeue.TIMER)
        return min((at for at in due.values() if at > now), default=math.inf)

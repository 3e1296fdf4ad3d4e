"""The barrier: a member's bind call waits until every member of its plan has made one."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from extender.cluster.running import State
from extender.objects.loan import Loan
from extender.objects.pod import Pod
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.active import ActivePlan, Answer, Member
from extender.scheduling.execution.plans import Plans
from extender.scheduling.execution.record import encode_head, encode_plan, report_annotations
from extender.scheduling.execution.wakes import Waker
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code
from extender.scheduling.writes import Annotate, Bind, Lend, Result

BIND_ATTEMPTS = 3
# Up to so many Bindings go side by side, each with the whole plan. Of more, one takes it first.
_COPIES = 4
_UNSENT = Result(503, "the first bind of its plan failed")

Done: TypeAlias = Callable[[Result], None]


def passing(plan: ActivePlan) -> list[Member]:
    """The members that may be bound now: all of the earliest order, once all are here."""
    held = [plan.members[uid] for uid, (pod, _) in plan.hold.pods.items() if not pod.placeholder]
    order = min((member.order for member in held), default=math.inf)
    due = [member for member in held if member.order == order]
    if order <= plan.open_to:  # a bind failed, and its retry waits for nobody
        return [member for member in due if member.waiting]
    return due if not plan.binding and all(member.waiting for member in due) else []


class Barrier(Component):
    _queue: Queue
    _plans: Plans
    _waker: Waker

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.binding: dict[str, list[Answer]] = {}  # binds on their way, by UID
        self.draining = False  # nothing more begins
        self.filtered = -math.inf  # when kube-scheduler last got on with any pod

    def arrive(self, member: Member, answer: Answer) -> None:
        plan, now = member.plan, self.clock()
        member.unasked = False
        if not member.waiting:
            plan.absent -= 1
            plan.progressed, plan.silent_rounds = now, 0
            member.arrived, member.turned_away = now, False
        member.waiting.append(answer)
        self._queue.touched.add(plan.entry)

    def depart(self, uid: str, answer: Answer) -> None:
        member = self._plans.members.get(uid)
        if member is not None and answer in member.waiting:
            member.waiting.remove(answer)
            if not member.waiting:
                member.plan.absent += 1
                self._waker.wake_soon(member)

    def drain(self) -> None:
        self.draining = True
        for member in self._plans.members.values():
            waiting, member.waiting = member.waiting, []
            member.plan.absent += bool(waiting)
            for answer in waiting:
                answer(Code.HANDING_OVER())

    def close(self) -> None:
        self.drain()
        for waiting in self.binding.values():
            for answer in waiting:
                answer(Code.LEADERSHIP_ENDED())

    def let_through(self, plan: ActivePlan, members: list[Member]) -> None:
        plan.open_to = max(plan.open_to, members[0].order)
        calls = []
        for member in members:
            self.cluster.holds.remove(plan.hold, member.pod.uid)
            plan.binding += 1
            waiting, member.waiting = member.waiting, []
            then = partial(self._member_bound, member)
            calls.append((member, self._assume(member.pod, member.node, waiting, then)))
        self._send(plan, calls)

    def bind(self, pod: Pod, node: str, answer: Answer, loan: Loan | None) -> None:
        """A lone pod is bound at once, or as soon as its loan is on record."""
        done = self._assume(pod, node, [answer], None)
        send = partial(self.outbox.send, Bind(pod.ref, node), done)
        if loan:
            self.outbox.send(Lend(pod.ref, loan), lambda r: send() if r.ok else done(r))
        else:
            send()

    def _send(self, plan: ActivePlan, calls: list[tuple[Member, Done]]) -> None:
        """However few of these land, the whole plan is on record."""
        later = calls[1:] if plan.at_bind and not plan.stored and len(calls) > _COPIES else []

        def first_done(result: Result) -> None:
            calls[0][1](result)
            if result.ok:
                self._send(plan, later)
            for _, done in () if result.ok else later:
                done(_UNSENT)

        now = self.clock()
        for member, done in [(calls[0][0], first_done)] if later else calls:
            text = encode_head(member.head) if plan.at_bind else ""
            if plan.at_bind and not plan.stored:
                nodes = ((each.pod, each.node) for each in plan.members.values())
                text = encode_plan(member.head, now, nodes, (), at_bind=True)
            keep = member.pod.keep_node if self._in_gang(member) else ()
            self.outbox.send(Bind(member.pod.ref, member.node, text, keep), done)

    def _in_gang(self, member: Member) -> bool:
        """Whether other pods would be of no use without it."""
        forest = self.cluster.forest
        groups = map(forest.groups.get, forest.chain(member.assignment.group))
        return any(group is None or forest.jobs.shaped(group).gang for group in groups)

    def _assume(self, pod: Pod, node: str, waiting: list[Answer], then: Done | None) -> Done:
        """The pod takes its room from now on, and cannot be a victim until the server answers."""
        self.binding[pod.uid] = waiting
        self.cluster.assume(pod.uid, node)
        self.cluster.treat(pod.uid, State.FIXED)

        def done(result: Result) -> None:
            if not result.ok:
                self.cluster.forget(pod.uid)
            self.cluster.treat(pod.uid, None)
            if then is not None:
                then(result)
            for answer in self.binding.pop(pod.uid):
                answer(None if result.ok else Code.BIND_FAILED(pod=pod.key, answer=result.message))

        return done

    def _member_bound(self, member: Member, result: Result) -> None:
        plan, (pod, _, node) = member.plan, member.assignment
        entry, now = plan.entry, self.clock()
        plan.binding -= 1
        plan.stored |= result.ok
        plan.progressed, plan.silent_rounds = now, 0
        self._queue.changed(entry.root)
        if member.first and not result.refused and not result.gone:  # unanswered, it may be bound
            entry.start.stranded.setdefault(pod.uid, now)
        if result.ok and plan.decision.victims:
            self.outbox.send(Annotate(pod.ref, report_annotations(entry.root, None)))
        if result.ok or pod.uid not in self.cluster.pending:
            self._plans.remove_member(member, None)
            plan.suspect |= not result.ok
            if member.order < math.inf and not plan.binding:
                for follower in plan.members.values():
                    self._waker.wake_at(follower, now)
            return
        member.bind_failures += 1
        self.cluster.holds.add(plan.hold, pod, node)
        plan.absent += 1
        if result.refused or member.bind_failures >= BIND_ATTEMPTS:
            plan.fault = Code.BIND_REFUSED(pod=pod.name, node=node, answer=result.message)
        else:
            self._waker.wake_soon(member)

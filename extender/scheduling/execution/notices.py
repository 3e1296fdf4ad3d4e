"""Borrowers hear of a reclaim their team's `reclaimAfter` before they are evicted.

The plan stands meanwhile, so its room stays its own. It is made again if other room comes free,
and checked again at the end, since its victims may no longer be borrowers.
"""

import math
from collections import Counter
from dataclasses import replace

from extender.cluster.running import State
from extender.objects.names import EVICT_AT_ANNOTATION
from extender.objects.pod import Pod
from extender.planning.decision import stamp
from extender.planning.problem.build import build
from extender.planning.problem.victims import Choice
from extender.planning.room.ledger import Room
from extender.planning.room.shortage import fewest_needed
from extender.planning.room.soonest import places_in
from extender.planning.teams.guarantees import notice_for, ways_to_plan
from extender.scheduling.component import Component, Environment
from extender.scheduling.deciding.attempts import Attempts
from extender.scheduling.deciding.solving import Solves
from extender.scheduling.execution.active import ActivePlan
from extender.scheduling.execution.plans import Plans
from extender.scheduling.queue.entry import Entry
from extender.scheduling.reasons import Code
from extender.scheduling.reporting.victims import subject_of
from extender.scheduling.writes import Annotate, Event
from solver.causes import Cause

_LOOKS_IN_VAIN = 2  # for other room, by a count that the solver then did not confirm
_LAPSE = 10.0  # a notice is withdrawn when no plan has wanted the pod for so long


class Notices(Component):
    _attempts: Attempts
    _plans: Plans
    _solves: Solves

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._until: dict[str, float] = {}  # by the victim's UID
        self._unwanted: set[str] = set()
        self._looks: Counter[Entry] = Counter()
        self._review_at = math.inf

    def hold_up(self, plan: ActivePlan) -> float | None:
        """None if it may evict now. Else it waits or has ended, and this is when to look again."""
        now, until = self.clock(), 0.0 if plan.evictions else self._give(plan)
        if now >= until and not plan.gave_notice:
            return None
        plan.gave_notice = True
        if now >= until:
            self._plans.abandon(plan, Code.NOTICE_OVER(), failure=False)
            self._solves.accept(plan.entry, plan.decision)
            return now
        plan.hold.expires = until + self.policy.victim_timeout
        if self._looks[plan.entry] < _LOOKS_IN_VAIN and self._has_other_room(plan):
            self._looks[plan.entry] += 1
            self._plans.abandon(plan, Code.OTHER_ROOM(), failure=False)
            return now
        return min(until, now + max(self.policy.wake_interval, (until - now) / 50))

    def advance(self) -> float:
        """Withdraw the notices that no plan needs. Says when to be called again."""
        if self.clock() < self._review_at:
            return self._review_at
        running = self.cluster.running
        unwanted = {uid for uid in self._until if running.state(uid) is not State.LEAVING}
        lapsed, self._unwanted = unwanted & self._unwanted, unwanted
        for uid in lapsed:
            del self._until[uid]
        spared = [self.cluster.pods[uid] for uid in sorted(lapsed) if uid in running.rows]
        self._tell(spared, None, "NoticeWithdrawn", Code.NOTICE_WITHDRAWN())
        if not self._until:
            self._looks.clear()
        self._review_at = self.clock() + _LAPSE if self._until else math.inf
        return self._review_at

    def _give(self, plan: ActivePlan) -> float:
        """When the last notice ends. A victim that has had its notice gets no second one."""
        root, until = plan.entry.root, 0.0
        for unit in plan.unstarted:
            if seconds := notice_for(self.cluster, root.namespace, [unit]):
                known = [self._until[pod.uid] for pod in unit.pods if pod.uid in self._until]
                end = min(known, default=plan.began + seconds)
                if not known:
                    self._until |= {pod.uid: end for pod in unit.pods}
                    self._review_at = min(self._review_at, self.clock() + _LAPSE)
                    why = Code.ON_NOTICE(root=root, time=stamp(end))
                    self._tell(list(unit.pods), stamp(end), "EvictionNotice", why)
                until = max(until, end)
        return until

    def _tell(self, pods: list[Pod], time: str | None, event: str, why: Cause) -> None:
        for pod in pods:
            self.outbox.send(Annotate(pod.ref, {EVICT_AT_ANNOTATION: time}))
        for about in dict.fromkeys(subject_of(self.cluster, pod) or pod.ref for pod in pods):
            self.outbox.send(Event(about, event, str(why), warning=bool(time), history=True))

    def _has_other_room(self, plan: ActivePlan) -> bool:
        """By a count of the room that is empty now."""
        attempt = self._attempts.checking(plan.entry, plan.assignments(), plan.hold)
        if isinstance(attempt, Cause):
            return False
        needed = max(1, fewest_needed(attempt.tree, attempt.tree.root))
        ways = (replace(attempt, node_type=way.node_type) for way in ways_to_plan(attempt))
        problems = (build(way, Room.NOW, Choice(), checking=True).problem for way in ways)
        return any(places_in(problem) >= needed for problem in problems)

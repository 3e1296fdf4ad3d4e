"""The facade: events, verb calls and results go in; solves and writes come out."""

import math
from collections.abc import Callable, Iterable

from extender.cluster.holds import HoldKind
from extender.cluster.state import Change, Cluster
from extender.objects.policy import Policy
from extender.scheduling.component import Environment, Journal
from extender.scheduling.deciding.solving import Solve, Solves
from extender.scheduling.execution.barrier import Barrier
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.execution.moves import MovesUnderWay
from extender.scheduling.execution.notices import Notices
from extender.scheduling.execution.plans import Plans
from extender.scheduling.execution.progress import Executor
from extender.scheduling.holds.kept import KeptHolds
from extender.scheduling.holds.loans import Loans
from extender.scheduling.jobs.care import Care
from extender.scheduling.jobs.provisioning import Provisioner
from extender.scheduling.jobs.sizing import JobSizing
from extender.scheduling.queue.changes import Observer
from extender.scheduling.queue.entry import Effort, Entry, TreeState
from extender.scheduling.queue.parked import Parked
from extender.scheduling.queue.reading import TreeReader
from extender.scheduling.queue.states import Queue
from extender.scheduling.queue.sweep import Sweep
from extender.scheduling.reasons import Code
from extender.scheduling.reporting.reports import Reporter
from extender.scheduling.takeover import Takeover
from extender.scheduling.teams.bills import Bills
from extender.scheduling.teams.meter import UsageMeter
from extender.scheduling.teams.sharing import Sharing
from extender.scheduling.teams.time_limits import TimeLimits
from extender.scheduling.verbs.answers import GROWING, Verbs
from extender.scheduling.verbs.lone import LonePods
from extender.scheduling.verbs.scattered import Scattered
from extender.scheduling.view import Held, View, held_of, view_of
from extender.scheduling.writes import Outbox, Outgoing, Result
from solver.plan import Plan

__all__ = ["GROWING", "Effort", "Journal", "Scheduler", "Solve"]

_ROUNDS = 20  # of trees affecting one another within a step; the rest waits for the next


class Scheduler:
    """One term of leadership over `cluster`, which its driver keeps up to date.

    After anything has gone in, the driver calls `step`, then `start_solve` for each idle solver,
    then `take_writes`. kube-scheduler's calls go to `verbs`.
    """

    def __init__(
        self, cluster: Cluster, policy: Policy, clock: Callable[[], float], journal: Journal
    ) -> None:
        self._env = env = Environment(
            cluster, policy, clock, journal, Outbox(discard=policy.dry_run)
        )
        cluster.set_type_label(policy.node_type_label)
        cluster.freed.noting, cluster.recount.placed = True, set()
        self.verbs = env.component(Verbs)
        self._queue = env.component(Queue)
        self._observer = env.component(Observer)
        self._reader = env.component(TreeReader)
        self._sharing = env.component(Sharing)
        self._parked = env.component(Parked)
        self._sweep = env.component(Sweep)
        self._solves = env.component(Solves)
        self._kept = env.component(KeptHolds)
        self._loans = env.component(Loans)
        self._lone = env.component(LonePods)
        self._sizing = env.component(JobSizing)
        self._plans = env.component(Plans)
        self._executor = env.component(Executor)
        self._evictor = env.component(Evictor)
        self._barrier = env.component(Barrier)
        self._care = env.component(Care)
        self._reporter = env.component(Reporter)
        self._meter = env.component(UsageMeter)
        self._bills = env.component(Bills)
        self._time_limits = env.component(TimeLimits)
        self._notices = env.component(Notices)
        self._moves = env.component(MovesUnderWay)
        self._scattered = env.component(Scattered)
        self._provisioner = env.component(Provisioner)
        Takeover(env).run()
        self._care.take_over()
        groups = cluster.forest.groups.values()
        self.observe((None, group) for group in groups if group.sizing or group.awaits_enqueue)

    def step(self) -> float:
        """Do all that is due. Returns the time at which something next will be."""
        queue = self._queue
        if self._barrier.draining:
            return math.inf
        # 1. Touch the trees whose timers have run out, and repeat evictions that failed.
        queue.ring_timers()
        self._evictor.retry()
        for _ in range(_ROUNDS):
            # 2. Follow the teams' use, and requeue the trees that newly freed room could help.
            teams_at = self._follow_teams()
            moves_at = self._moves.advance()
            self._observer.use_freed_room()
            self._scattered.advance()
            self._parked.wake()
            # 3. Act on broken nodes, quotas and deadlines. Suspend jobs, and resume them.
            jobs_at = self._care.advance()
            if not queue.touched:
                break
            for entry in queue.take_touched():
                if queue.entries.get(entry.root) is entry:
                    self._guarded(entry)
        # 10. If nothing else is to be done, look again at the next tree that waits.
        times = [teams_at, jobs_at, self._sweep.advance(), self._evictor.next_retry()]
        times += [moves_at, self._notices.advance(), self._provisioner.advance()]
        times.append(self._bills.advance())
        return self._env.clock() if queue.touched else min(*times, queue.next_timer())

    def _follow_teams(self) -> float:
        recount = self._env.cluster.recount
        self._meter.update(recount.placed or ())
        teams_at = self._sharing.advance()  # which may give pods other time limits
        if placed := recount.placed:
            recount.placed = set()
            self._time_limits.update(placed)
        return min(teams_at, self._time_limits.advance())

    def _advance(self, entry: Entry) -> float:
        """The steps for one tree that has been touched. Each says when it is next due."""
        now, seen = self._env.clock(), entry.examined
        settled = not any(plan.binding for plan in self._plans.of(entry))  # else the binds decide
        # 4. If it has changed, examine it: it becomes Incomplete, Due or Planned.
        if entry.in_queue.changed and settled and now >= seen.again_at:
            self._reader.examine(entry)
            self._care.examined(entry)
        self._sharing.rank(entry)
        # 5. Move its plans on: record, evict, gather, bind.
        times = [self._executor.advance(plan) for plan in self._plans.of(entry)]
        # 6. End its back-off, and a hold that has expired. Park it if it is still short of room.
        if self._kept.expire(entry) is HoldKind.FITTED:
            self._sizing.hold_expired(entry)
        times.append(self._loans.advance(entry))
        times += [self._queue.advance(entry), self._parked.advance(entry)]
        times.append(self._kept.expires(entry))
        # 7. Release a new gang that cannot be completed; keep room for one that has lost a
        # member, and requeue it if it cannot recover.
        if settled:
            changed = entry.in_queue.changed
            times.append(seen.again_at if changed else self._reader.release_stranded(entry))
            times.append(self._care.advance_tree(entry))
        if not self._plans.of(entry):
            self._provisioner.settle(entry)
        # 8. Say why it waits.
        self._lone.decline_unless_near(entry)
        times.append(self._reporter.advance(entry))
        # 9. Forget it once nothing is left to do.
        busy = (
            entry.in_queue.changed
            or seen.unplanned
            or self._plans.of(entry)
            or entry.start.stranded
        )
        if not (busy or entry.health.degraded or self._kept.awaits_pods(entry)):
            self._kept.drop(entry)
            if now < seen.again_at:  # a new entry would be examined without that pause
                return seen.again_at
            self._queue.remove(entry)
            self._parked.advance(entry)
            self._sharing.forget(entry)
        return min(times)

    def _guarded(self, entry: Entry) -> None:
        """One tree's bug must not stop the others."""
        try:
            self._queue.set_timer(entry, self._advance(entry))
        except Exception as error:
            for plan in self._plans.of(entry):
                if not plan.binding:
                    self._plans.abandon(plan, Code.INTERNAL_ERROR(error=error), failure=True)
            self._solves.fail(entry, error)
            self._queue.set_aside(entry, TreeState.INCOMPLETE)
            self._parked.advance(entry)
            self._queue.changed(entry.root)
            self._reader.postpone(entry, entry.in_queue.not_before)
            self._queue.touched.discard(entry)
            self._queue.set_timer(entry, entry.in_queue.not_before)

    # What goes in.

    def observe(self, changes: Iterable[Change]) -> None:
        for old, new in changes:
            self._observer.observe(old, new)

    def readability_changed(self) -> None:
        """Groups of some API have become readable or ceased to be, and their pods with them."""
        self._observer.readability_changed()

    def set_in_touch(self, in_touch: bool) -> None:
        """Whether the watches are current. Time without them makes no job due for a requeue."""
        self._care.set_in_touch(in_touch)

    def solved(self, solve: Solve, plan: Plan, seconds: float) -> bool:
        """Take the solver's answer, and how long it took. True if `solve` has another question."""
        return not self._barrier.draining and self._solves.answer(solve, plan, seconds)

    def solve_failed(self, solve: Solve, error: Exception) -> None:
        self._solves.fail(solve.entry, error)

    def written(self, outgoing: Outgoing, result: Result) -> None:
        try:
            if outgoing.done is not None:
                outgoing.done(result)
        except Exception as error:
            self._env.journal("error", exc_info=error)

    def drain(self) -> None:
        """Begin nothing more. Calls at the barrier go back, to return to the next leader."""
        self._barrier.drain()

    def close(self) -> None:
        """Forget everything that is not in the API. Nothing is written."""
        self._barrier.close()
        self._env.cluster.reset()

    # What comes out.

    @property
    def needs_step(self) -> bool:
        queue, freed = self._queue, self._env.cluster.freed
        room = freed or (freed.has_settled and queue.may_fit)
        return bool(
            self._care.due or self._sharing.due or queue.touched or room or self._env.outbox.writes
        )

    def start_solve(self, effort: Effort) -> Solve | None:
        """The first tree in the queue that is due. One solve of each effort may run at a time."""
        return None if self._barrier.draining else self._solves.start(effort)

    def take_writes(self) -> list[Outgoing]:
        writes, self._env.outbox.writes = self._env.outbox.writes, []
        return writes

    def kept_holds(self) -> list[Held]:
        """The View's holds that have no plan, without the cost of the rest."""
        holds = *self._kept.by_entry.values(), *self._moves.holds()
        return [held_of(hold, None, 0.0) for hold in holds]

    def view(self) -> View:
        return view_of(self._env, self._queue, self._plans)

"""Runs a Scheduler in one thread, on a clock that moves only when it is told to."""

import math
from collections.abc import Callable
from dataclasses import replace

from extender.cluster.state import Cluster
from extender.objects.policy import Policy
from extender.scheduling.scheduler import Effort, Scheduler, Solve
from extender.scheduling.writes import Outgoing
from extender.simulation.memory import apply_write
from solver.plan import Plan
from solver.search import solve


def unhurried(policy: Policy) -> Policy:
    """Without the shortcuts that keep a live service responsive, or controllers to wait for."""
    return replace(
        policy,
        quick_limit=math.inf,
        pause_per_member=0.0,
        sweep_interval=math.inf,
        acts_for_jobs=False,
        keeps_usage=False,
        provisioning_class="",
    )


class Driver:
    """Subclasses stand in for the rest of a cluster, by overriding `solve`, `land` or `journal`."""

    grace = 0.0  # of a deleted pod
    stopwatch: Callable[[], float] | None = None  # times solves; else the virtual clock does

    def __init__(self, cluster: Cluster, policy: Policy, now: float) -> None:
        self.policy, self.now = policy, now
        self.take_over(cluster)

    def take_over(self, cluster: Cluster) -> None:
        self.cluster, self.next_at = cluster, self.now
        self.scheduler = Scheduler(cluster, self.policy, self.clock, self.journal)

    def clock(self) -> float:
        return self.now

    def journal(self, event: str, /, **fields: object) -> None:
        if isinstance(error := fields.get("exc_info"), Exception):
            raise error

    def solve(self, solving: Solve) -> Plan:
        return solve(solving.question.problem, solving.limit, explain=solving.question.explain)

    def land(self, outgoing: Outgoing) -> None:
        result, changes = apply_write(self.cluster, outgoing.write, self.now, self.grace)
        self.scheduler.written(outgoing, result)
        self.scheduler.observe(changes)

    def settle(self) -> None:
        """Do all that is due now, except solving."""
        while True:
            self.next_at = self.scheduler.step()
            for outgoing in self.scheduler.take_writes():
                self.land(outgoing)
            if not self.scheduler.needs_step and self.next_at > self.now:
                return

    def next_solve(self) -> Solve | None:
        self.settle()
        return self.scheduler.start_solve(Effort.FULL) or self.scheduler.start_solve(Effort.QUICK)

    def answer(self, solving: Solve) -> bool:
        """Answer one question. True if the solve has another."""
        stopwatch = self.stopwatch or self.clock
        began = stopwatch()
        plan = self.solve(solving)
        return self.scheduler.solved(solving, plan, stopwatch() - began)

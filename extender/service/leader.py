"""Runs the scheduler on the event loop for one term of leadership."""

import asyncio
import math
import time
from collections.abc import Mapping

import structlog

from extender.cluster.state import Cluster
from extender.objects.policy import Policy
from extender.scheduling.scheduler import Effort, Scheduler, Solve
from extender.scheduling.writes import Bind, Outgoing, Result
from extender.service import telemetry
from extender.service.sender import Sender, Writer
from extender.service.workers import Worker

log = structlog.get_logger()

_AFTER_ERROR = 0.05
# Seconds since the epoch, to compare with the API's times, but never set back or forward.
_EPOCH = time.time() - time.monotonic()


def clock() -> float:
    return _EPOCH + time.monotonic()


class Leader:
    def __init__(
        self, cluster: Cluster, policy: Policy, writer: Writer, workers: Mapping[Effort, Worker]
    ) -> None:
        self.scheduler = Scheduler(cluster, policy, clock, telemetry.journal)
        self.closed = False
        self.waits_repaid_at = 0.0  # of `filter` calls that waited for a plan in vain
        self._workers = workers
        self._sender = Sender(writer, self._written)
        self._solves: dict[Effort, tuple[Solve, asyncio.Task[None]]] = {}
        self._loop = asyncio.get_running_loop()
        self._poked = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = math.inf
        self._watchers: set[asyncio.Future[None]] = set()
        self.poke()

    def poke(self) -> None:
        """Have the scheduler take a step soon. Pokes within one turn of the loop share it."""
        if not self._poked:
            self._poked = True
            self._loop.call_soon(self._step)

    def poke_if_needed(self) -> None:
        if self.scheduler.needs_step:
            self.poke()

    async def next_step(self, timeout: float) -> None:
        stepped = self._loop.create_future()
        self._watchers.add(stepped)
        await asyncio.wait([stepped], timeout=timeout)
        self._watchers.discard(stepped)

    async def drain(self, timeout: float) -> None:
        """Finish the binds and the unit deletions that have begun, and begin nothing more."""
        self.scheduler.drain()
        self._step()
        await self._sender.settle(timeout)

    def close(self) -> None:
        self.closed = True
        for effort, (_, task) in self._solves.items():
            self._workers[effort].cancel()
            task.cancel()
        self._sender.close()
        self.scheduler.close()

    def _step(self) -> None:
        self._poked = False
        if self.closed:
            return
        try:
            at = self.scheduler.step()
            for effort in Effort:
                self._tend(effort)
        except Exception:
            log.exception("error")
            at = clock() + 1
        self._set_timer(at)
        self._sender.send(self.scheduler.take_writes())
        if self.scheduler.needs_step:  # a solve failed to start
            self._set_timer(min(at, clock() + _AFTER_ERROR))
        watchers, self._watchers = self._watchers, set()
        for watcher in watchers:
            watcher.set_result(None)

    def _set_timer(self, at: float) -> None:
        if at < self._timer_at:
            if self._timer is not None:
                self._timer.cancel()
            self._timer_at = at
            self._timer = self._loop.call_later(max(0.001, at - clock()), self._ring)

    def _ring(self) -> None:
        self._timer_at = math.inf
        self.poke()

    def _written(self, outgoing: Outgoing, result: Result) -> None:
        self.scheduler.written(outgoing, result)
        if self.scheduler.needs_step or not isinstance(outgoing.write, Bind):
            self.poke()

    def _tend(self, effort: Effort) -> None:
        if effort in self._solves:
            if self._solves[effort][0].moot:
                self._workers[effort].cancel()
        elif (solve := self.scheduler.start_solve(effort)) is not None:
            self._solves[effort] = (solve, asyncio.create_task(self._answer(solve)))

    async def _answer(self, solve: Solve) -> None:
        worker = self._workers[solve.effort]
        try:
            await worker.ready()  # a process's start-up is no part of the time limit
            while True:
                (problem, explain), asked = solve.question, clock()
                plan = await worker.solve(problem, solve.limit, explain)
                if not self.scheduler.solved(solve, plan, clock() - asked):
                    break
        except Exception as error:
            self.scheduler.solve_failed(solve, error)
        del self._solves[solve.effort]
        self.poke()

"""Runs the life cycle on the event loop for one term of leadership."""

import asyncio
import math
import time
from collections.abc import Mapping

import structlog

from extender.cluster.state import Cluster
from extender.lifecycle import solving
from extender.lifecycle.engine import Engine
from extender.lifecycle.entries import Lane
from extender.objects.policy import Policy
from extender.service import telemetry
from extender.service.outbox import Outbox, Writer
from extender.service.workers import Worker

log = structlog.get_logger()

# Seconds since the epoch, to compare with the API's times, but never set back or forward.
_EPOCH = time.time() - time.monotonic()


def clock() -> float:
    return _EPOCH + time.monotonic()


class Leader:
    def __init__(
        self, cluster: Cluster, policy: Policy, writer: Writer, workers: Mapping[Lane, Worker]
    ) -> None:
        self.engine = Engine(cluster, policy, clock, telemetry.journal)
        self.ctx = self.engine.ctx
        self.closed = False
        self.waits_repaid_at = 0.0  # of `filter` calls that waited for a plan in vain
        self._workers = workers
        self._outbox = Outbox(writer, self.poke)
        self._solves: dict[Lane, tuple[solving.Solve, asyncio.Task[None]]] = {}
        self._loop = asyncio.get_running_loop()
        self._poked = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = math.inf
        self._watchers: set[asyncio.Future[None]] = set()
        self.poke()

    def poke(self) -> None:
        """Have the engine take a step soon. Pokes within one turn of the loop share it."""
        if not self._poked:
            self._poked = True
            self._loop.call_soon(self._step)

    def poke_if_needed(self) -> None:
        ctx = self.ctx
        if ctx.touched or ctx.outbox or ctx.freed or ctx.settled:
            self.poke()

    async def next_step(self, timeout: float) -> None:
        stepped = self._loop.create_future()
        self._watchers.add(stepped)
        await asyncio.wait([stepped], timeout=timeout)
        self._watchers.discard(stepped)

    async def drain(self, timeout: float) -> None:
        """Finish the binds and the unit deletions that have begun, and begin nothing more."""
        self.engine.drain()
        self._step()
        await self._outbox.settle(timeout)

    def close(self) -> None:
        self.closed = True
        for lane, (_, task) in self._solves.items():
            self._workers[lane].cancel()
            task.cancel()
        self._outbox.close()
        self.engine.close()

    def _step(self) -> None:
        self._poked = False
        if self.closed:
            return
        if not self.ctx.draining:
            try:
                at = self.engine.step()
                for lane in Lane:
                    self._tend(lane)
                if self.ctx.touched:  # by a solve that failed to start
                    at = clock()
            except Exception:
                log.exception("error")
                at = clock() + 1
            self._set_timer(at)
        writes, self.ctx.outbox = self.ctx.outbox, []
        for write, done in writes:
            self._outbox.send(write, done)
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

    def _tend(self, lane: Lane) -> None:
        if lane in self._solves:
            if self._solves[lane][0].moot:
                self._workers[lane].cancel()
        elif (solve := solving.start(self.ctx, lane)) is not None:
            self._solves[lane] = (solve, asyncio.create_task(self._answer(solve)))

    async def _answer(self, solve: solving.Solve) -> None:
        try:
            asked = clock()
            await self._workers[solve.lane].ready()
            solve.began += clock() - asked  # a process's start-up is no part of the time limit
            while True:
                problem, explain = solve.question
                plan = await self._workers[solve.lane].solve(problem, solve.limit(clock()), explain)
                if self.ctx.draining or not solving.answer(self.ctx, solve, plan):
                    break
        except Exception as error:
            solving.fail(self.ctx, solve.entry, error)
        del self._solves[solve.lane]
        self.poke()

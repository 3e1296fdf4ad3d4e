"""A solver in a process of its own, where it holds no lock that a webhook needs."""

import asyncio
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from solver.plan import Plan
from solver.problem import Problem

_cancelled: Any = None  # in a worker: the flag that it shares with the service


class Worker:
    """One solve at a time. A process that dies fails that solve, and is replaced."""

    def __init__(self) -> None:
        self._context = multiprocessing.get_context("spawn")
        self._flag = self._context.RawValue("b", 0)
        self._pool: ProcessPoolExecutor | None = None

    def start(self) -> ProcessPoolExecutor:
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1, self._context, _prepare, (self._flag,))
            self._pool.submit(int)  # starts the process
        return self._pool

    async def solve(self, problem: Problem, time_limit: float, explain: bool) -> Plan:
        self._flag.value = 0
        try:
            return await asyncio.wrap_future(
                self.start().submit(_solve, problem, time_limit, explain)
            )
        except BrokenProcessPool:
            self.close()
            raise

    def cancel(self) -> None:
        """The solve under way returns the best plan that it has."""
        self._flag.value = 1

    def close(self) -> None:
        self.cancel()
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)
            self._pool = None


def _prepare(flag: Any) -> None:
    global _cancelled
    _cancelled = flag
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the service decides when to stop
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    import solver.search  # noqa: F401


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)


def _solve(problem: Problem, time_limit: float, explain: bool) -> Plan:
    from solver.search import solve

    return solve(problem, time_limit, lambda: bool(_cancelled.value), explain)

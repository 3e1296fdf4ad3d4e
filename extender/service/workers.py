"""A solver in a process of its own, where it holds no lock that a webhook needs.

A process pool would add two threads to the service, and one more interpreter beside it.
"""

import asyncio
import contextlib
import os
import pickle
import socket
import subprocess
import sys

from prometheus_client import Counter

from extender.service import solver_process
from extender.service.solver_process import LENGTH
from solver.plan import Plan
from solver.problem import Problem

GRACE = 10.0  # past its time limit, before a solve counts as hung
START_GRACE = 30.0  # more for a process's first answer, which waits for its imports
_NICENESS = 10
_REPLACED = Counter("gangsat_solver_restarts", "Solver processes that were replaced", ["reason"])
_HUNG, _DIED = _REPLACED.labels("hung"), _REPLACED.labels("died")
_PING = pickle.dumps(None)


class SolverFailed(Exception):
    """The solver raised an error, or its process died or hung."""


class Worker:
    """One solve at a time. A process that dies or hangs fails that solve, and is replaced."""

    def __init__(self, *, background: bool = False) -> None:
        self._background = background  # it yields the CPU to the webhooks and to other solves
        self._child: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket | None = None
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._turn = asyncio.Lock()
        self._cancelled = False

    def start(self) -> None:
        if self._child is not None and self._child.poll() is None:
            return
        if self._child is not None:
            _DIED.inc()
        self.close()
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", solver_process.__name__],
                stdin=theirs.fileno(),
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                process_group=0,  # Ctrl-C is for the service, which decides when to stop
            )
        if self._background:
            with contextlib.suppress(OSError):
                own = os.getpriority(os.PRIO_PROCESS, 0)
                os.setpriority(os.PRIO_PROCESS, self._child.pid, own + _NICENESS)

    async def ready(self) -> None:
        """Until the process runs and has imported the solver."""
        self.start()
        if self._streams is None and (error := await asyncio.shield(self._exchange(_PING, 0))):
            raise SolverFailed(error)

    async def solve(self, problem: Problem, time_limit: float, explain: bool) -> Plan:
        self._cancelled = False
        question = pickle.dumps((problem, time_limit, explain), pickle.HIGHEST_PROTOCOL)
        # An answer is read even if nobody waits for it, or the next solve would get it.
        answer = await asyncio.shield(self._exchange(question, time_limit))
        if not isinstance(answer, Plan):
            raise SolverFailed(answer)
        return answer

    def cancel(self) -> None:
        """The solve under way returns the best plan that it has."""
        if self._streams and not self._cancelled and not self._streams[1].is_closing():
            self._streams[1].write(LENGTH.pack(0))
            self._cancelled = True

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.wait()
        if self._streams is not None:
            self._streams[1].close()
        elif self._socket is not None:
            self._socket.close()
        self._child = self._socket = self._streams = None

    async def _exchange(self, question: bytes, time_limit: float) -> object:
        async with self._turn:
            try:
                self.start()
                allowed = time_limit + GRACE + (START_GRACE if self._streams is None else 0)
                if self._streams is None:
                    self._streams = await asyncio.open_connection(sock=self._socket)
                reader, writer = self._streams
                writer.writelines([LENGTH.pack(len(question)), question])
                self._cancelled = False
                async with asyncio.timeout(allowed):
                    [size] = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                    return pickle.loads(await reader.readexactly(size))
            except TimeoutError:
                _HUNG.inc()
                self.close()
                return f"the solver's process gave no answer in {allowed:g} s, and was replaced"
            except (OSError, asyncio.IncompleteReadError) as error:
                if self._child is not None:  # else `close` ended it
                    _DIED.inc()
                self.close()
                return f"the solver's process has ended: {error!r}"

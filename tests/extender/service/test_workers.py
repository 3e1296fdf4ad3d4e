"""The solver's process: answers, errors, death and abandoned solves."""

import asyncio
import pickle
import socket
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from extender.service import solver_process
from extender.service.workers import SolverFailed, Worker
from tests.extender.api.helpers import metric
from tests.solver.builders import gang, nodes_of, problem

ON_FIRST, ON_SECOND = problem([2, 0], gang(2)), problem([0, 2], gang(2))


@pytest.fixture
async def worker():
    worker = Worker()
    yield worker
    worker.close()


async def test_an_error_fails_one_solve_and_names_its_cause(worker):
    with pytest.raises(SolverFailed, match="Traceback"):
        await worker.solve(replace(ON_FIRST, root=None), 60, True)
    assert nodes_of(await worker.solve(ON_FIRST, 60, True)) == [0, 0]


async def test_a_process_that_dies_fails_its_solve_and_is_replaced(worker):
    before = set(psutil.Process().children())
    worker.start()
    [child] = set(psutil.Process().children()) - before
    child.suspend()
    solving = asyncio.create_task(worker.solve(ON_FIRST, 60, True))
    for _ in range(5):  # turns of the loop, for the question to be sent
        await asyncio.sleep(0)
    child.kill()

    with pytest.raises(SolverFailed, match="has ended"):
        await solving
    assert nodes_of(await worker.solve(ON_FIRST, 60, True)) == [0, 0]


async def test_a_process_that_hangs_is_replaced_at_its_deadline_and_counted(worker, monkeypatch):
    others = set(psutil.Process().children())
    await worker.ready()
    [child] = set(psutil.Process().children()) - others
    before = metric("gangsat_solver_restarts_total", reason="hung")
    child.suspend()

    with monkeypatch.context() as patch:
        patch.setattr("extender.service.workers.GRACE", 0.1)
        with pytest.raises(SolverFailed, match=r"no answer in 0\.3 s"):
            await worker.solve(ON_FIRST, 0.2, True)

    assert not child.is_running()
    assert metric("gangsat_solver_restarts_total", reason="hung") == before + 1
    assert nodes_of(await worker.solve(ON_SECOND, 60, True)) == [1, 1]


async def test_an_abandoned_solve_neither_answers_nor_cancels_the_next(worker):
    abandoned = asyncio.create_task(worker.solve(ON_FIRST, 60, True))
    for _ in range(5):
        await asyncio.sleep(0)
    worker.cancel()
    abandoned.cancel()

    assert nodes_of(await worker.solve(ON_SECOND, 60, True)) == [1, 1]


def test_a_process_whose_answer_nobody_reads_ends_quietly():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        question = pickle.dumps(None)
        ours.sendall(solver_process.LENGTH.pack(len(question)) + question)
        ours.shutdown(socket.SHUT_RD)
        command = [sys.executable, "-m", solver_process.__name__]
        ended = subprocess.run(command, stdin=theirs.fileno(), capture_output=True, timeout=60)

    assert (ended.returncode, ended.stderr) == (0, b"")

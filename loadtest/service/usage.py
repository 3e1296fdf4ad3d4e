"""What processes have used. A process counts with its children: gangsat's solvers are such."""

import time
from collections.abc import Iterable, Mapping

import psutil

from extender.sandbox.process import Process

MIB = 1024 * 1024


def family(process: Process) -> list[psutil.Process]:
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_of(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def cpu(process: Process) -> float:
    return cpu_of(family(process))


def resident(process: Process) -> float:
    """In MiB. Pages that the family shares are counted once for each process."""
    return sum(each.memory_info().rss for each in family(process)) / MIB


def settle(processes: Iterable[Process], limit: float = 60.0) -> None:
    """Wait until they are all but idle, so that one step's work is not charged to the next."""
    members = [each for process in processes for each in family(process)]
    deadline, before = time.monotonic() + limit, cpu_of(members)
    while time.monotonic() < deadline:
        time.sleep(0.25)
        now = cpu_of(members)
        if now - before < 0.025:
            return
        before = now


class Meter:
    """CPU seconds by name since it was made, the benchmark's own included."""

    def __init__(self, processes: Mapping[str, Process]) -> None:
        self._processes = processes
        self._before = self._totals()

    def read(self) -> dict[str, float]:
        return {name: round(now - self._before[name], 2) for name, now in self._totals().items()}

    def _totals(self) -> dict[str, float]:
        totals = {name: cpu(process) for name, process in self._processes.items()}
        return totals | {"client": time.process_time()}

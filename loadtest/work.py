"""Counts the work of a few fixed scenarios. Unlike times, the counts are the same on each run.

`python -m loadtest.work` writes them to `work.json`, and a test fails if one grows by a tenth.
"""

import gc
import json
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from extender.cluster.intake import cluster_of
from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.objects.submission import Submission
from extender.scheduling.scheduler import Scheduler
from extender.simulation.driver import Driver
from extender.simulation.hardware import add_nodes
from extender.simulation.replay import GPU, Simulator
from loadtest import objects
from loadtest.core.depth import DeepQueue

FILE = Path(__file__).with_suffix(".json")
GROWTH = 1.1


@contextmanager
def counting() -> Iterator[Counter[str]]:
    """A pod is looked at whenever something reads what it needs."""
    counts, needs = Counter[str](), Pod.__dict__["needs"]

    def counted(name: str, function: Callable) -> Callable:
        def call(*arguments: object, **options: object) -> object:
            counts[name] += 1
            return function(*arguments, **options)

        return call

    with (
        patch.object(
            Pod, "needs", property(counted("pods looked at", needs.__get__), needs.__set__)
        ),
        patch.object(Driver, "land", counted("API requests", Driver.land)),
        patch.object(Scheduler, "solved", counted("solves", Scheduler.solved)),
    ):
        yield counts


def replayed(nodes: int, jobs: list[Submission]) -> Counter[str]:
    add_nodes(cluster := Cluster(), nodes, 8, GPU)
    with counting() as counts:
        fates = Simulator(cluster, Policy(time_limit=60)).run(jobs)
    assert all(fate.finished for fate in fates)
    return counts


def exits() -> Counter[str]:
    queue = DeepQueue(40, 0, 0)
    for _ in range(300):
        queue.arrive()
    with counting() as counts:
        for _ in range(20):
            queue.exit()
    return counts


def memory(pods: int = 3000) -> Counter[str]:
    """Each pod is read from its own JSON, so that it shares no text with another by chance."""

    def texts(count: int) -> list[str]:
        made = (objects.pod(f"pod-{i}", 0, node=objects.node_name(i % 100)) for i in range(count))
        return [json.dumps(objects.admitted(each)) for each in made]

    cluster_of(map(json.loads, texts(100)))  # fills the caches that all pods share
    given = texts(pods)
    tracemalloc.start()
    cluster = cluster_of(map(json.loads, given))
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return Counter({"bytes kept for a pod": kept // len(cluster.pods)})


def measure() -> dict[str, dict[str, int]]:
    low = [Submission(at, 9000, 1, 1) for at in range(160)]
    counts = {
        "50 gangs of 8 on 200 empty nodes": replayed(
            200, [Submission(at, 900, 8, 1) for at in range(50)]
        ),
        "160 pods without a group": replayed(20, low),
        "5 gangs that preempt those": replayed(
            20, [*low, *(Submission(200 + at, 60, 2, 8, 100) for at in range(5))]
        ),
        "20 exits that help none of 300 gangs, and 20 s of the sweep": exits(),
        "3,000 running pods": memory(),
    }
    return {name: dict(sorted(each.items())) for name, each in counts.items()}


def grown(before: dict[str, dict[str, int]], now: dict[str, dict[str, int]]) -> list[str]:
    return [
        f"{scenario}: {what} went from {before[scenario].get(what, 0)} to {count}"
        for scenario, counts in now.items()
        for what, count in counts.items()
        if count > GROWTH * before[scenario].get(what, 0)
    ]


if __name__ == "__main__":
    FILE.write_text(json.dumps(measure(), indent=2) + "\n")

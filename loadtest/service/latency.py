"""How long `filter` takes: against a bare route, and while gangsat is busy."""

import multiprocessing
import random
import statistics
import time

from extender.objects.kind import Json
from extender.sandbox.builders import pod_group
from extender.sandbox.plane import ControlPlane
from loadtest import objects
from loadtest.service import usage
from loadtest.service.calls import Caller, filter_body
from loadtest.service.rows import Row, WrongResult
from loadtest.service.servers import Echo, Gangsat
from loadtest.service.store import Copies

EVENTS_PER_SECOND = 500
CALLS_PER_SECOND = 200
_EVENT_BATCH = 5
_HARD_NODES = 60


def measure(plane: ControlPlane, nodes: int, seconds: float) -> list[Row]:
    api = plane.api
    body = filter_body(api, objects.pod("lone"), nodes)
    names = len(body["NodeNames"])
    waiting = filter_body(api, objects.pod("member", group="incomplete"), nodes)
    api.create(pod_group("incomplete", 2))
    churn = Copies(plane, "churn", nodes)
    _fill_hard_pool(plane, nodes)
    flags = ["--time-limit", str(60 + 4 * seconds)]  # the solve outlasts the measurement
    with Gangsat(plane, flags) as extender, Echo(plane.folder) as echo:
        usage.settle([extender, plane.server])
        count = int(CALLS_PER_SECOND * seconds)
        rows = []
        for who, sent, passing in (
            ("an ungrouped pod", body, names),
            ("a waiting member", waiting, 0),
        ):
            with (
                Caller(extender.port, sent, passing) as ours,
                Caller(echo.port, sent, names) as bare,
            ):
                pairs = [(ours.call(), bare.call()) for _ in range(count)]
            medians = map(statistics.median, zip(*pairs, strict=True))
            work = f"`filter`, median, {names} node names, {who}"
            rows.append(Row(work, "a route that only echoes", "ms", *medians))

        with Caller(extender.port, body, names) as ours, Caller(echo.port, body, names) as bare:
            idle = [_paced(caller, count) for caller in (ours, bare)]
            _submit_hard_gang(plane)
            time.sleep(min(4.0, seconds))  # the quick try ends, and the long solve begins
            titles = (
                f"`filter`, p99, during a hard solve and {EVENTS_PER_SECOND} pod events a second",
                "Control: the echo route's p99, beside that load",
            )
            for work, caller, calm in zip(titles, (ours, bare), idle, strict=True):
                busy, details = _under_load(extender, churn, caller, seconds)
                rows.append(Row(work, "the same when idle", "ms", _p99(busy), _p99(calm), details))
    return rows


def _under_load(
    extender: Gangsat, churn: Copies, caller: Caller, seconds: float
) -> tuple[list[float], Json]:
    solvers = usage.family(extender)[1:]
    before, began = usage.cpu_of(solvers), time.perf_counter()
    # In a process of its own, where it holds no lock that the timing needs.
    events = multiprocessing.get_context("fork").Process(target=_churn, args=(churn, seconds))
    events.start()
    times = _paced(caller, int(CALLS_PER_SECOND * seconds))
    events.join()
    if events.exitcode:
        raise WrongResult("the pod events could not be written")
    took = time.perf_counter() - began
    return times, {
        "solver_cpu_share": round((usage.cpu_of(solvers) - before) / took, 2),
        "events_per_second": round(EVENTS_PER_SECOND * seconds / took),
        "median_ms": statistics.median(times),
        "most_ms": max(times),
    }


def _paced(caller: Caller, count: int) -> list[float]:
    """Calls at random times, so that they cannot fall into step with the events."""
    rng, due, times = random.Random(0), time.perf_counter(), []
    for _ in range(count):
        due += rng.expovariate(CALLS_PER_SECOND)
        time.sleep(max(0.0, due - time.perf_counter()))
        times.append(caller.call())
    return times


def _churn(pods: Copies, seconds: float) -> None:
    began = time.perf_counter()
    for step in range(int(seconds * EVENTS_PER_SECOND / _EVENT_BATCH)):
        time.sleep(max(0.0, began + step * _EVENT_BATCH / EVENTS_PER_SECOND - time.perf_counter()))
        first = step // 2 * _EVENT_BATCH
        (pods.delete if step % 2 else pods.create)(range(first, first + _EVENT_BATCH))


def _fill_hard_pool(plane: ControlPlane, first: int) -> None:
    """More nodes, each full of low-priority pods of unequal sizes."""
    rng, indexes = random.Random(0), range(first, first + _HARD_NODES)
    plane.api.create_all(objects.node(i, "hard") for i in indexes)
    plane.api.create_all(
        objects.pod(
            f"low-{i}-{j}",
            0,
            node=objects.node_name(i),
            priority="low",
            cpu=f"{rng.randrange(6000, 8000)}m",
            memory=f"{rng.randrange(20, 64)}Gi",
        )
        for i in indexes
        for j in range(8)
    )


def _submit_hard_gang(plane: ControlPlane) -> None:
    """No two members are alike, so the fewest victims are very hard to prove."""
    rng, size = random.Random(1), 2 * _HARD_NODES
    plane.api.create_all(
        objects.pod(
            f"hard-{i}",
            0,
            group="hard",
            priority="high",
            cpu=f"{rng.randrange(9000, 30000)}m",
            memory=f"{rng.randrange(40, 250)}Gi",
            nodeSelector={objects.POOL: "hard"},
        )
        for i in range(size)
    )
    plane.api.create(pod_group("hard", size))


def _p99(times: list[float]) -> float:
    return statistics.quantiles(times, n=100)[-1]

"""Memory, start-up and unit costs on a large cluster, and memory over time."""

import time
from pathlib import Path

import numpy as np
import psutil

from extender.objects.kind import Json
from extender.sandbox.builders import namespace
from extender.sandbox.components import KubeScheduler
from extender.sandbox.plane import ControlPlane
from extender.sandbox.process import Process
from loadtest import objects
from loadtest.service import placing, usage
from loadtest.service.calls import Caller, filter_body
from loadtest.service.rows import Row, WrongResult
from loadtest.service.servers import Earlier, Gangsat
from loadtest.service.store import Copies

_START_LIMIT = 900.0
_WARM = 4  # rounds before the first reading
_TURNS = 5


def at_scale(
    plane: ControlPlane, nodes: int, pods: int, samples: int, earlier: Path | None
) -> list[Row]:
    """Start-up and memory with all the pods, and unit costs against a cluster with a tenth."""
    standing = Copies(plane, "standing", nodes)
    _grow(plane, standing, range(pods))
    body = filter_body(plane.api, objects.pod("lone"), nodes)
    with (scheduler := KubeScheduler(plane, None)).start(wait=False):
        theirs = _start_up(plane, scheduler)
    with (extender := Gangsat(plane)).start(wait=False):
        ours = _start_up(plane, extender)
        rows = (
            _against(Earlier(plane, earlier), plane, extender, ours, body, samples)
            if earlier
            else []
        )
        with ControlPlane(plane.binaries) as lesser:
            lesser.api.create_all(map(objects.node, range(nodes)))
            _grow(lesser, Copies(lesser, "standing", nodes), range(pods // 10))
            lesser_body = filter_body(lesser.api, objects.pod("lone"), nodes)
            with Gangsat(lesser) as other:
                sides = [
                    (plane, extender, Copies(plane, "passing", nodes), body),
                    (lesser, other, Copies(lesser, "passing", nodes), lesser_body),
                ]
                # In turns, as a shared machine's speed drifts.
                turns = [[_unit_costs(*side, samples) for side in sides] for _ in range(_TURNS)]
    large, small = np.median(turns, axis=0).tolist()
    if f'"pods":{pods + 1},' not in extender.log.read_text():
        raise WrongResult(f"gangsat did not report {pods + 1} pods: {extender.tail()}")
    size, tenth = f"{nodes:,} nodes and {pods:,} pods", f"at {pods // 10:,} pods"
    details = {"kube-scheduler": theirs, "gangsat": ours, "pod_json_bytes": standing.json_bytes}
    return [
        Row(f"Resident memory, {size}", "kube-scheduler", "MiB", ours["mib"], theirs["mib"]),
        Row("Start to ready there", "kube-scheduler", "s", ours["s"], theirs["s"], details),
        Row("CPU for one pod event there", tenth, "µs", large[0], small[0]),
        Row("CPU for one `filter` call there", tenth, "µs", large[1], small[1]),
        *rows,
    ]


def _against(
    other: Gangsat, plane: ControlPlane, extender: Gangsat, ours: Json, body: Json, samples: int
) -> list[Row]:
    with other.start(wait=False):
        theirs = _start_up(plane, other)
        sides = extender, other
        turns = [[_filter_cost(each, body, samples) for each in sides] for _ in range(_TURNS)]
    own_cpu, against = (each["cpu"]["itself"] for each in (ours, theirs)), "the earlier release"
    return [
        Row("Resident memory there", against, "MiB", ours["mib"], theirs["mib"], theirs),
        Row("Start to ready there", against, "s", ours["s"], theirs["s"]),
        Row("The same, its own CPU", against, "s", *own_cpu),
        Row("CPU for one `filter` call there", against, "µs", *np.median(turns, axis=0).tolist()),
    ]


def over_time(plane: ControlPlane, nodes: int, each: int, rounds: int) -> Row:
    """Rounds of pods that come and go. One in 50 is a member that is planned and bound."""
    api = plane.api.within("gangs")
    api.create(namespace(api.namespace))
    work = placing.Workload("", max(2, each // 100 * 2), 2)
    copies, memory = Copies(plane, "passing", nodes), []
    with (
        Gangsat(plane) as extender,
        KubeScheduler(plane, extender.url, settings=placing.UNTHROTTLED),
    ):
        for number in range(rounds):
            numbers = range(number * each, (number + 1) * each - work.pods)
            groups, members = work.objects(True, f"round-{number}")
            copies.create(numbers)
            # Events come in order, so once these are bound, gangsat has seen all the others.
            placing.place(api, groups, members)
            memory.append(round(usage.resident(extender), 1))
            placing.clear(plane, api, groups, members)
            copies.delete(numbers)
    early = min(_WARM, rounds)
    title = f"Resident memory after {each * rounds:,} pods came and went"
    against = f"after {each * early:,}"
    return Row(title, against, "MiB", memory[-1], memory[early - 1], {"mib": memory})


def _grow(plane: ControlPlane, pods: Copies, numbers: range) -> None:
    pods.create(numbers)
    pods.wait_served(numbers[-1])
    usage.settle([plane.server, plane.etcd])


def _start_up(plane: ControlPlane, process: Process) -> Json:
    """Of a process that has just been started. Memory is read once it has come to rest."""
    began = time.perf_counter()
    meter = usage.Meter({"itself": process, "kube-apiserver": plane.server, "etcd": plane.etcd})
    process.wait_ready(_START_LIMIT)
    seconds, cpu = time.perf_counter() - began, meter.read()
    usage.settle([process, plane.server])
    each = [round(member.memory_info().rss / usage.MIB) for member in usage.family(process)]
    return {"s": seconds, "cpu": cpu, "mib": usage.resident(process), "mib_by_process": each}


def _unit_costs(
    plane: ControlPlane, extender: Gangsat, passing: Copies, body: Json, samples: int
) -> tuple[float, float]:
    """Microseconds of gangsat's CPU for a pod event, and for a call."""
    own = [psutil.Process(extender.pid)]
    usage.settle([extender, plane.server])
    start = usage.cpu_of(own)
    passing.create(range(samples // 2))
    passing.wait_served(samples // 2 - 1)
    passing.delete(range(samples // 2))
    usage.settle([extender, plane.server])
    event = 1e6 * (usage.cpu_of(own) - start) / samples
    return event, _filter_cost(extender, body, samples)


def _filter_cost(extender: Gangsat, body: Json, samples: int) -> float:
    own = [psutil.Process(extender.pid)]
    start = usage.cpu_of(own)
    with Caller(extender.port, body, len(body["NodeNames"])) as caller:
        for _ in range(samples):
            caller.call()
    return 1e6 * (usage.cpu_of(own) - start) / samples

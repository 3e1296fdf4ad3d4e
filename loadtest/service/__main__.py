"""Measure the service against the stock scheduler, on a real control plane on loopback.

A pod that is not bound, or a wrong reply, fails the command.
"""

import argparse
import dataclasses
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

import orjson

from extender.sandbox.binaries import find_binaries
from extender.sandbox.errors import SandboxError
from extender.sandbox.plane import ControlPlane
from loadtest import objects
from loadtest.service import footprint, latency, placing, preemption, waiting
from loadtest.service.kueue import KueueBuild
from loadtest.service.placing import Workload
from loadtest.service.rows import Row, WrongResult, table

# In the order of running, with the nodes of each at full size.
NODES = {
    "gangs": 1000,
    "crowded": 1000,
    "ungrouped": 1000,
    "gang": 5000,
    "barrier": 5000,
    "queue": 100,
    "preemption": 64,
    "filter": 1000,
    "churn": 1000,
    "scale": 5000,
}
# These leave nothing behind, so one control plane serves them all.
PLACING = ("gangs", "crowded", "ungrouped", "gang", "barrier")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m loadtest.service", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(NODES)}")
    parser.add_argument("--size", type=float, default=1.0, help="a share of every count")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each side when placing")
    parser.add_argument("--rounds", type=int, default=20, help="of 5,000 pods each, for churn")
    parser.add_argument("--out", type=Path, default=Path("loadtest/results/service"))
    parser.add_argument(
        "--kueue",
        nargs=2,
        type=Path,
        metavar=("BINARY", "CRDS"),
        help="for preemption: Kueue's manager, and the folder of its CRDs",
    )
    parser.add_argument("--earlier", type=Path, help="for scale: a checkout of an earlier release")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - NODES.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if not 0 < options.size <= 1 or min(options.repeats, options.rounds) < 1:
        parser.error("--size must be above 0 and at most 1; --repeats and --rounds at least 1")

    def sized(count: int) -> int:
        return max(8, round(count * options.size))

    parts = [part for part in NODES if part in (options.parts or NODES)]
    shared = [part for part in parts if part in PLACING]
    options.out.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    try:
        binaries = find_binaries()
        for batch in filter(None, [shared, *([part] for part in parts if part not in shared)]):
            with ControlPlane(binaries) as plane:
                nodes = 0
                for part in batch:
                    have, nodes = nodes, sized(NODES[part])
                    plane.api.create_all(map(objects.node, range(have, nodes)))
                    measured = _measure(part, plane, nodes, sized, options)
                    _save(options.out / f"{part}.json", measured)
                    rows += measured
                    print(*(row.line() for row in measured), sep="\n", file=sys.stderr)
    except (SandboxError, WrongResult) as error:
        print(f"loadtest: {error}", file=sys.stderr)
        return 1
    (options.out / "results.md").write_text(table(rows) + "\n")
    print(table(rows))
    return 0


def _measure(
    part: str,
    plane: ControlPlane,
    nodes: int,
    sized: Callable[[int], int],
    options: argparse.Namespace,
) -> list[Row]:
    if part == "filter":
        return latency.measure(plane, nodes, seconds=sized(2000) / 100)
    if part == "queue":
        return waiting.measure(plane, nodes, sized(1000), seconds=max(1, round(10 * options.size)))
    if part == "preemption":
        return preemption.compare(
            plane, nodes, options.repeats, options.kueue and KueueBuild(*options.kueue)
        )
    if part == "scale":
        return footprint.at_scale(
            plane, nodes, max(10, sized(150_000)), sized(10_000), options.earlier
        )
    if part == "churn":
        return [footprint.over_time(plane, nodes, sized(5000), options.rounds)]
    on = f"on {nodes:,} nodes"
    gang, gangs, lone, large = sized(512), sized(1000) // 8, sized(1000), sized(2048)
    small = f"{gangs} gangs of 8 {on}"
    work = {
        "gang": Workload(f"One {gang:,}-pod gang {on}", gang, gang),
        "gangs": Workload(small, 8 * gangs, 8, ("unsampled", "mock")),
        "crowded": Workload(f"{small}, four fifths full", 8 * gangs, 8, full=nodes * 4 // 5),
        "ungrouped": Workload(f"{lone:,} ungrouped pods {on}", lone, 0, ("echo",)),
        "barrier": Workload(f"One {large:,}-pod gang {on}", large, large),
    }[part]
    return placing.compare(plane, work, 1 if part == "barrier" else options.repeats)


def _save(path: Path, rows: list[Row]) -> None:
    machine = {"cores": os.cpu_count(), "python": platform.python_version()}
    saved = [dataclasses.asdict(row) | {"ratio": row.ratio} for row in rows]
    content = {"version": 1, "machine": machine, "rows": saved}
    path.write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))


if __name__ == "__main__":
    sys.exit(main())

"""Measure the core without a cluster: pauses of the event loop, a deep queue, and many budgets."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from extender.service.telemetry import configure_logs
from loadtest.core import depth, pauses
from loadtest.service.rows import Row, WrongResult, table

PARTS = ("depth", "teams", "types", "pauses", "budgets")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m loadtest.core", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--size", type=float, default=1.0, help="a share of every count")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if not 0 < options.size <= 1:
        parser.error("--size must be above 0 and at most 1")

    def sized(count: int) -> int:
        return max(8, round(count * options.size))

    measures = {
        "depth": partial(depth.queue, sized(200), sized(10_000)),
        "teams": partial(depth.queue, sized(200), sized(10_000), sized(100)),
        "types": partial(depth.queue, sized(200), sized(10_000), sized(100), 5),
        "pauses": partial(pauses.measure, sized(5000), sized(1800)),
        "budgets": partial(depth.budgets, sized(2000), sized(167)),
    }
    rows: list[Row] = []
    try:
        # A process for each, or a part would grow unseen into the memory that another has freed.
        quiet = partial(configure_logs, "warning")
        with ProcessPoolExecutor(1, initializer=quiet, max_tasks_per_child=1) as pool:
            for part in (part for part in PARTS if part in (options.parts or PARTS)):
                rows += pool.submit(measures[part]).result()
    except WrongResult as error:
        print(f"loadtest: {error}", file=sys.stderr)
        return 1
    print(table(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())

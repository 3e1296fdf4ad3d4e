"""The command that replays the traces, and prints each result as it comes."""

import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from extender.cli.options import bad_input_exits
from extender.simulation.accounts import Totals
from loadtest.sharing import studies

app = typer.Typer(add_completion=False)


class Study(StrEnum):
    teams = "teams"
    speed = "speed"
    types = "types"
    backfill = "backfill"
    moves = "moves"


@app.command()
def main(
    folder: Annotated[Path, typer.Argument(help="The CSV files of the ElasticFlow traces.")],
    only: Annotated[Study | None, typer.Option(help="One of the studies.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Only the first of each trace.")] = None,
) -> None:
    """Measure what teams, backfill and moves gain, with the simulator of `gangsat simulate`.

    Exit status: 2 for bad input.
    """
    began = time.process_time()

    def show(setting: str, results: dict[str, Totals]) -> None:
        nonlocal began
        typer.echo(f"{setting} ({time.process_time() - began:.0f} CPU s)")
        began = time.process_time()
        for name, each in results.items():
            typer.echo(
                f"  {name}: {each.jobs:,} jobs wait {each.mean_wait_minutes:,.0f} min, "
                f"gangs {each.gang_wait_minutes or 0:,.0f} min; {each.evictions:,} evictions "
                f"lose {each.lost_gpu_hours:,.0f} GPU-hours"
            )

    with bad_input_exits():
        for study in [only] if only else Study:
            for measure, value in getattr(studies, study)(folder, jobs, show):
                typer.echo(f"{measure}: {value:.2f}")


if __name__ == "__main__":
    app()

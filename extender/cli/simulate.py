"""`gangsat simulate`: what some policies would do with a history of jobs, in virtual time."""

from pathlib import Path
from typing import Annotated

import typer

from extender.cli import options, setups
from extender.cli.options import Format, bad_input_exits, emit, note, say
from extender.cli.policy import DECIDING, with_policy
from extender.objects.policy import Policy
from extender.objects.submission import HistoryFormat
from extender.views.progress import Progress


@with_policy(DECIDING)
def simulate(
    jobs: Annotated[
        str,
        typer.Argument(
            metavar="HISTORY",
            help="sacct's output, a public trace, or a CSV file with the columns submitted, "
            "duration and gpus. - is standard input.",
        ),
    ],
    history_format: Annotated[
        HistoryFormat | None, typer.Option("--format", help="Default: by the header.")
    ] = None,
    columns: Annotated[
        str, typer.Option(metavar="TITLE,TITLE", help="Of a file that has no header.")
    ] = "",
    files: setups.Files = None,
    nodes: setups.Nodes = None,
    gpus_per_node: setups.GpusPerNode = 8,
    resource: Annotated[
        str, typer.Option(metavar="NAME", help="The resource that the jobs' GPUs are.")
    ] = "nvidia.com/gpu",
    priorities: setups.PriorityUse = None,
    checkpoint_interval: setups.CheckpointInterval = 0.0,
    policies: Annotated[
        list[str] | None,
        typer.Option(
            "--policy",
            metavar="NAME[=FLAGS]",
            help="One to compare, as in work='--victim-cost work -f teams.yaml'; repeatable.",
        ),
    ] = None,
    propose_teams: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write Teams by the history's use, and compare them."),
    ] = None,
    output: options.Output = Format.table,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with plots.")
    ] = None,
    *,
    policy: Policy,
) -> None:
    """Replay a history of jobs on the real scheduler, and print waits, use and evictions.

    Exit status: 0 if every job finished, 1 if one never could, 2 for bad input.
    """
    from extender.cli.replays import Replays, unfinished, write
    from extender.files.histories import read_history
    from extender.views.page import simulation_page
    from extender.views.simulation import simulation_document, simulation_lines

    base = setups.Setup(
        files or [], nodes or [], gpus_per_node, priorities, checkpoint_interval, policy
    )
    titles = [title.partition("%")[0].strip() for title in columns.split(",") if columns]
    with bad_input_exits(), Progress(say) as progress:
        named = setups.named_setups(base, policies or [])
        progress.step("reading the files")
        replays = Replays(read_history(jobs, history_format, titles), resource)
        if html is not None:  # refused now, not after minutes of work
            write(html, "", "a", "--html")
        proposed = replays.propose(base, propose_teams) if propose_teams else None
        for name, setup in named.items():
            replays.add(name, setup)
        if proposed and "proposed" not in named:
            replays.add("proposed", proposed, only_its_teams=True)
        result = replays.run(progress)

    for line in (stuck := list(unfinished(result))):
        note(line)
    emit(output, simulation_document(result), simulation_lines(result))
    if html is not None:
        with bad_input_exits():
            write(html, simulation_page(result), "w", "--html")
    raise typer.Exit(1 if stuck else 0)

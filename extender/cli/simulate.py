"""`gangsat simulate`: what a policy would do with a list of jobs, in virtual time."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extender.cli import options
from extender.cli.options import Format, bad_input_exits, emit, note, reading, say
from extender.cli.policy import DECIDING, with_policy
from extender.objects.policy import Policy
from extender.views.progress import Progress

if TYPE_CHECKING:
    from extender.cluster.state import Cluster


@with_policy(DECIDING)
def simulate(
    jobs: Annotated[
        str,
        typer.Argument(
            metavar="JOBS.csv",
            help="Columns: submitted, duration, pods, gpus (of each pod); optionally namespace, "
            "priority, estimate, checkpoint_interval. - is standard input.",
        ),
    ],
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", metavar="FILE", help="A snapshot, Nodes or Teams."),
    ] = None,
    nodes: Annotated[
        int | None,
        typer.Option(min=1, max=20_000, metavar="N", help="So many nodes, in place of the files'."),
    ] = None,
    gpus_per_node: Annotated[
        int, typer.Option(min=1, max=1024, metavar="N", help="Of each of --nodes.")
    ] = 8,
    resource: Annotated[
        str, typer.Option(metavar="NAME", help="The resource that the jobs' GPUs are.")
    ] = "nvidia.com/gpu",
    output: options.Output = Format.table,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with plots.")
    ] = None,
    *,
    policy: Policy,
) -> None:
    """Replay a CSV file of jobs on the real scheduler, and print waits, use and evictions.

    Exit status: 0 if every job finished, 1 if one never could, 2 for bad input.
    """
    from extender.files.job_table import read_jobs
    from extender.simulation import hardware
    from extender.simulation.accounts import by_team
    from extender.simulation.replay import Simulator
    from extender.translate.errors import BadInput
    from extender.views.page import simulation_page
    from extender.views.simulation import Simulated, simulation_document, simulation_lines
    from solver.amounts import counted

    with bad_input_exits(), Progress(say) as progress:
        progress.step("reading the files")
        cluster = _empty_cluster(files or [], keep_nodes=nodes is None)
        hardware.add_nodes(cluster, nodes or 0, gpus_per_node, resource)
        hardware.open_to_jobs(cluster)
        if not (sizes := hardware.gpus_by_node(cluster, policy, resource)):
            advice = "give --nodes N or -f SNAPSHOT"
            advice = "see --resource and --node-selector" if cluster.nodes.by_name else advice
            raise BadInput("", f"no usable node has {resource}: {advice}")
        submissions = read_jobs(jobs, max(sizes), note)
        if html is not None:  # refused now, not after minutes of work
            _write(html, "", "a")

        def show(came: int, ended: int) -> None:
            progress.rename(f"{came:,} of {len(submissions):,} jobs submitted, {ended:,} finished")

        fates = Simulator(cluster, policy, resource=resource).run(submissions, show)

    result = Simulated(fates, sizes, *by_team(cluster, fates))
    if stuck := [fate.job for fate in fates if not fate.finished]:
        job, count = stuck[0], counted(len(stuck), "job")
        note(
            f"{count} could not run even on the empty cluster, such as that of line {job.line}: "
            f"{counted(job.pods, 'pod')} of {counted(job.pod_gpus, 'GPU')} in {job.namespace}"
        )
    emit(output, simulation_document(result), simulation_lines(result))
    if html is not None:
        with bad_input_exits():
            _write(html, simulation_page(result), "w")
    raise typer.Exit(1 if stuck else 0)


def _empty_cluster(files: list[str], *, keep_nodes: bool) -> "Cluster":
    from extender.cluster.intake import cluster_of
    from extender.files import load
    from solver.amounts import counted

    kinds = ("Namespace", "Team", *(["Node"] if keep_nodes else []))
    with reading():
        objects = load(files)
    if pods := sum(raw.get("kind") == "Pod" for raw in objects):
        note(f"the cluster starts empty, without the files' {counted(pods, 'pod')}")
    return cluster_of(raw for raw in objects if raw.get("kind") in kinds)


def _write(path: Path, text: str, mode: str) -> None:
    from extender.translate.errors import BadInput

    try:
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise BadInput("", error.strerror or str(error), f"--html {path}") from None

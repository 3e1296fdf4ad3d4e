"""`gangsat plan`: what would be placed and evicted, with nothing changed."""

import time
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, NoReturn

import typer

from extender.cli import options
from extender.cli.options import Format, bad_input_exits, emit, note, reading, say
from extender.cli.policy import DECIDING, as_served, with_policy
from extender.objects.policy import Policy
from extender.views.progress import Progress

if TYPE_CHECKING:
    from extender.cluster.state import Cluster
    from extender.objects.group import GroupKey

_NOTED = 5  # faults of one kind


def plan_jobs(
    files: options.Files = None,
    output: options.Output = Format.table,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write a page with the racks before and after."),
    ] = None,
    live: Annotated[
        bool | None,
        typer.Option(
            help="Add the files to the live cluster, which is only read. Default: with "
            "--kubeconfig or --context, or if the files hold no Node and a kubeconfig exists.",
            show_default=False,
        ),
    ] = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    namespace: Annotated[
        str | None, options.namespace_option("For the objects in the files that name none.")
    ] = None,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A scheduler that calls gangsat. Default: gangsat."),
    ] = None,
    drain: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE|SELECTOR", help="As if these were drained; repeatable."),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND/NAME", help="As if it were deleted; repeatable."),
    ] = None,
    *,
    policy: Policy,
) -> None:
    """Plan every pending job in queue order, and change nothing.

    Exit status: 0 if every job has a placement, 1 if one has none, 2 for bad input.
    """
    asked = WhatIf(
        files or [], namespace, scheduler_name or ["gangsat"], drain or [], without or []
    )
    show_plans(asked, policy, output, html, live, kubeconfig, context)


class WhatIf(NamedTuple):
    files: Sequence[str] = ()
    namespace: str | None = None
    schedulers: Sequence[str] = ("gangsat",)
    drain: Sequence[str] = ()
    without: Sequence[str] = ()
    for_drain: bool = False  # `gangsat drain` asks, which cares only about the pods that go


def show_plans(
    what_if: WhatIf,
    policy: Policy,
    output: Format,
    html: Path | None,
    live: bool | None,
    kubeconfig: str | None,
    context: str | None,
) -> NoReturn:
    from extender.planning.trees.waiting import waiting_trees
    from extender.translate.errors import BadInput
    from extender.views import removal
    from extender.views.planning import plan_up_to
    from extender.views.plans import (
        checkpoint_notes,
        notes,
        plan_document,
        plan_lines,
        team_notes,
        unserved,
    )
    from solver.amounts import counted

    files, namespace, schedulers, drain, without, for_drain = what_if
    with bad_input_exits(), Progress(say) as progress:
        if live is None and (kubeconfig or context or ((drain or without) and not files)):
            live = True
        if not files and not live:
            raise BadInput("", "nothing to plan: give -f FILE, or --live")
        with reading():
            cluster, now, roots = _read(list(files), live, kubeconfig, context, namespace, progress)
        for line in (*team_notes(cluster), *checkpoint_notes(cluster, now or time.time())):
            note(line)
        gone = removal.Removal(cluster, as_served(policy, cluster, (), quietly=True))
        for text in without:
            gone.remove(text, namespace)
        for node in drain:
            gone.drain(node, "" if for_drain else "--drain")
        roots = None if drain or without else roots  # whoever would start is of interest
        asked = [tree for tree in waiting_trees(cluster) if roots is None or tree.root in roots]
        asked += gone.lone_trees()
        policy = as_served(policy, cluster, {p.scheduler for tree in asked for p in tree.pending()})
        planned = list(plan_up_to(cluster, policy, now, asked, progress))

    results = [result for result in planned if roots is None or result.tree.root in roots]
    if for_drain:
        going = {pod.key for pod, _ in gone.displaced}
        results = [r for r in results if any(pod.key in going for pod in r.tree.pending())]
    ahead = [
        r.tree.root
        for r in planned
        if roots and r.decision.assignments and r.tree.root not in roots
    ]
    if ahead:
        note(f"room went first to {counted(len(ahead), 'job')} in the queue, such as {ahead[0]}")
    alone = sum(cluster.forest.group_of(pod) is None for pod in cluster.pending.values())
    if alone and not (results or gone.displaced or for_drain):
        note(
            f"{counted(alone, 'pending pod')} without a group, which kube-scheduler places one by "
            'one; a Job becomes a gang with the annotation gangsat.io/gang: "true"'
        )
    moved, drawn = gone.displaced_document(results), results
    results = [result for result in results if result.decision.victims or not result.tree.lone]
    trees = [result.tree for result in results if not result.tree.lone]
    for line in (*notes(cluster, trees), *unserved(cluster, trees, schedulers)):
        note(line)
    document = {"plans": [plan_document(result) for result in results]}
    document |= {"displaced": moved} if drain or without else {}
    emit(output, document, chain(removal.displaced_lines(moved), plan_lines(results)))
    if html is not None:
        from extender.views.page import page
        from extender.views.racks import picture_of

        text = page(results, picture_of(cluster, drawn, gone=gone), gone, moved)
        with bad_input_exits():
            try:
                html.write_text(text, encoding="utf-8")
            except OSError as error:
                raise BadInput("", error.strerror or str(error), f"--html {html}") from None
    placed = all(result.decision.assignments for result in results)
    raise typer.Exit(
        0 if placed and all(each["to"] or not each["recreated"] for each in moved) else 1
    )


plan = with_policy(DECIDING)(plan_jobs)


def _read(
    files: list[str],
    live: bool | None,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    progress: Progress,
) -> "tuple[Cluster, float | None, set[GroupKey] | None]":
    """The cluster to plan on, its time if known, and the roots asked about; None stands for all."""
    from extender.cluster.intake import cluster_of
    from extender.files import load_documents
    from extender.files.documents import read_documents
    from extender.translate.kinds import KINDS
    from extender.views.kubeconfig import kubeconfigs
    from extender.views.refusals import refusals
    from extender.views.snapshot import taken_at
    from extender.views.whatif import in_namespace, overlay, started_already

    documents = list(read_documents(files))
    progress.step("reading the files")
    saved = taken_at(documents)
    has_nodes = any(document.raw.get("kind") == "Node" for document in documents)
    if not (live or (live is None and not saved and not has_nodes and kubeconfigs())):
        in_namespace(documents, namespace or "default")
        cluster = cluster_of(load_documents(documents, now=saved or 0.0, note=note))
        if not has_nodes:
            note("the files hold no Node; add a snapshot with -f, or name a cluster")
        return cluster, saved, None

    from extender.views.live import Live

    source = Live(kubeconfig, context)
    if not live:
        note(f"the files hold no Node, so {source.server} is read; --no-live prevents that")
    progress.step(f"reading {source.server}")
    in_namespace(documents, namespace or source.namespace)
    objects, now = source.objects(KINDS) + source.published(), time.time()
    cluster = cluster_of(objects)
    for refusal in islice(refusals(cluster, documents), _NOTED):
        note(f"kubectl would refuse {refusal}")
    for why in islice(filter(None, (started_already(cluster, d.raw) for d in documents)), _NOTED):
        note(why)
    roots = overlay(cluster, objects, documents, now, note)
    return cluster, now, roots if files else None

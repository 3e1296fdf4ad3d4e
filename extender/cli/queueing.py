"""`gangsat hold`, `release` and `bump`: changing where a waiting job stands."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from extender.cli import options
from extender.cli.options import bad_input_exits
from extender.objects.names import BUMPED_ANNOTATION, HOLD_ANNOTATION
from extender.views.text import printable

if TYPE_CHECKING:
    from extender.views.named_job import NamedJob

Name = Annotated[str, typer.Argument(metavar="JOB", help="NAME, KIND/NAME or NAMESPACE/NAME.")]


def hold(
    name: Name,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Keep a waiting job from starting. It keeps its age, and no room."""
    from extender.service.editing import annotate

    with bad_input_exits():
        job = _find(name, namespace, kubeconfig, context)
        job.must_wait()
        job.live.ask(partial(annotate, targets=[job.ref], annotations={HOLD_ANNOTATION: "true"}))
    typer.echo(printable(f"{job} is held."))


def release(
    name: Name,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Let a held job queue again, in the place that its age gives it."""
    from extender.service.editing import annotate

    with bad_input_exits():
        job = _find(name, namespace, kubeconfig, context)
        job.live.ask(partial(annotate, targets=job.holders(), annotations={HOLD_ANNOTATION: None}))
    typer.echo(printable(f"{job} is released."))


def bump(
    name: Name,
    undo: Annotated[bool, typer.Option("--undo", help="Give it its usual place again.")] = False,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Put a waiting job at the head of the queue. It gains no right to preempt.

    That is written on a Team, so it takes the right to edit Teams.
    """
    from extender.service.editing import annotate
    from extender.translate.team import MOST_BUMPED

    with bad_input_exits():
        job = _find(name, namespace, kubeconfig, context)
        if not undo:
            job.must_wait()
        team, version = job.team()
        others = [uid for uid in team.spec.bumped if uid != job.uid]
        bumped = ",".join(others if undo else [job.uid, *others][:MOST_BUMPED])
        notes = {BUMPED_ANNOTATION: bumped or None}
        job.live.ask(partial(annotate, targets=[team.ref], annotations=notes, version=version))
    where = "has its usual place" if undo else "is at the head of the queue"
    typer.echo(printable(f"{job} {where}."))


def _find(
    name: str, namespace: str | None, kubeconfig: str | None, context: str | None
) -> "NamedJob":
    from extender.views.live import Live
    from extender.views.named_job import NamedJob
    from extender.views.target import parse_target

    live, target = Live(kubeconfig, context), parse_target(name)
    namespace = options.checked_namespace(target.namespace) or namespace or live.namespace
    return NamedJob(live, target, namespace)

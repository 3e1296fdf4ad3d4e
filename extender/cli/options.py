"""The flags and the error handling that the read-only commands share."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated, Any

import typer

from extender.views.text import printable


class Format(StrEnum):
    table = "table"
    json = "json"
    yaml = "yaml"


def checked_namespace(value: str | None) -> str | None:
    if value and not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", value):
        raise typer.BadParameter(f"{value!a} is not the name of a namespace")
    return value


def namespace_option(help: str) -> Any:
    return typer.Option("--namespace", "-n", metavar="NAME", callback=checked_namespace, help=help)


Files = Annotated[
    list[str] | None,
    typer.Option(
        "--filename", "-f", metavar="FILE", help="A file, a folder, or - for standard input."
    ),
]
Saved = Annotated[
    list[str] | None,
    typer.Option("--filename", "-f", metavar="FILE", help="Read a snapshot, not the cluster."),
]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Every namespace.")]
Output = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.")]
Kubeconfig = Annotated[
    str | None, typer.Option(metavar="FILE", help="Default: KUBECONFIG, then ~/.kube/config.")
]
Context = Annotated[str | None, typer.Option(metavar="NAME", help="A context of the kubeconfig.")]
Namespace = Annotated[str | None, namespace_option("Default: that of the context.")]


@contextmanager
def bad_input_exits() -> Iterator[None]:
    """What the user can put right is one line on standard error, and exit status 2."""
    from extender.translate.errors import BadInput

    try:
        yield
    except BadInput as error:
        say(f"error: {error}")
        raise typer.Exit(2) from None


@contextmanager
def reading() -> Iterator[None]:
    """JSON has no cycles, and the collector would walk a large cluster again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def note(line: str) -> None:
    say(f"note: {line}")


def say(line: str) -> None:
    """Everything but the result goes to standard error."""
    typer.echo(printable(line), err=True)


def emit(output: Format, document: object, lines: Iterator[str]) -> None:
    """Print the result: `document` for a program, or `lines` for a person."""
    if output is Format.json:
        import json

        typer.echo(json.dumps(document, indent=2))
    elif output is Format.yaml:
        import yaml

        typer.echo(yaml.safe_dump(document, sort_keys=False), nl=False)
    elif text := "\n".join(map(printable, lines)):
        typer.echo(text)

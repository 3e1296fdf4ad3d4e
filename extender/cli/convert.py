"""`gangsat convert`: Workloads to runtime groups, and groups from one API to another."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from extender.cli.options import bad_input_exits


class Api(StrEnum):
    native = "native"
    gangsat = "gangsat"


def convert(
    files: Annotated[
        list[str],
        typer.Option("--filename", "-f", help="A file, a folder, or - for standard input."),
    ],
    to: Annotated[
        Api, typer.Option(help="The API of Kubernetes 1.37, or gangsat's own CRDs.")
    ] = Api.native,
) -> None:
    """Expand Workloads into groups, and rewrite groups and their pods' links for another API."""
    from extender.files.conversion import convert_files
    from extender.files.yaml_writer import dump

    with bad_input_exits():
        sys.stdout.write(dump(convert_files(files, to.value)))

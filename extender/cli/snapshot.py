"""`gangsat snapshot`: the cluster as a file that `plan` replays."""

import sys
import time
from enum import StrEnum
from typing import Annotated

import typer

from extender.cli import options
from extender.cli.options import bad_input_exits, note, reading, say
from extender.views.progress import Progress


class FileFormat(StrEnum):
    json = "json"
    yaml = "yaml"


def snapshot(
    output: Annotated[
        FileFormat, typer.Option("--output", "-o", help="JSON is faster.")
    ] = FileFormat.json,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    namespace: Annotated[
        str | None,
        options.namespace_option("Leave out what is pending elsewhere. Running pods all stay."),
    ] = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Every namespace: the default.")
    ] = False,
) -> None:
    """Print the cluster for `plan -f`, without secrets, environments, commands or images."""
    from extender.translate.kinds import KINDS
    from extender.views.live import Live
    from extender.views.snapshot import json_lines, snapshot_of

    with bad_input_exits(), Progress(say) as progress, reading():
        source = Live(kubeconfig, context)
        progress.step(f"reading {source.server}")
        only = None if all_namespaces else namespace or None
        items = snapshot_of(source.objects(KINDS) + source.published(only), time.time(), note, only)
    if output is FileFormat.yaml:
        from extender.files.yaml_writer import dump

        sys.stdout.buffer.write(dump(items).encode())
    else:
        sys.stdout.buffer.writelines(json_lines(items))

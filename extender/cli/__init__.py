"""The `gangsat` command. Each subcommand is a module, and imports what it needs when it runs."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from extender.cli.convert import convert
from extender.cli.demo import demo
from extender.cli.doctor import doctor
from extender.cli.drain import drain
from extender.cli.explain import explain
from extender.cli.plan import plan
from extender.cli.queueing import bump, hold, release
from extender.cli.resume import resume
from extender.cli.sandbox import sandbox
from extender.cli.serve import serve
from extender.cli.simulate import simulate
from extender.cli.snapshot import snapshot
from extender.cli.status import status
from extender.cli.top import top
from extender.cli.ui import ui
from extender.cli.usage import usage

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they print local variables, which may hold credentials
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(serve)
app.command("plan")(plan)
app.command()(status)
app.command()(explain)
app.command()(top)
app.command()(usage)
app.command()(hold)
app.command()(release)
app.command()(bump)
app.command()(drain)
app.command()(ui)
app.command()(snapshot)
app.command()(simulate)
app.command()(convert)
app.command()(doctor)
app.command()(resume)
app.command()(sandbox)
app.command()(demo)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"gangsat {version('gangsat')}")
        raise typer.Exit


@app.callback()
def _gangsat(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """All-or-nothing scheduling with the fewest victims, for the stock kube-scheduler."""


def main() -> None:
    plugin = Path(sys.argv[0]).name.startswith("kubectl-")
    app(prog_name="kubectl gangsat" if plugin else "gangsat")

"""What `gangsat simulate` compares: each `--policy` is the command's own flags, and some more."""

import re
import shlex
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from extender.cli.policy import DECIDING, seconds_option, with_policy
from extender.objects.policy import Policy
from extender.objects.submission import Priorities

MAX_NODES, MAX_NODE_GPUS = 20_000, 1024
_NAME = re.compile(r"\w[\w.+-]{0,62}")
_NODES = re.compile(r"(?:([A-Za-z0-9][\w.-]{0,62})=)?(\d{1,9})(?:x(\d{1,9}))?", re.ASCII)

Files = Annotated[
    list[str] | None,
    typer.Option("--filename", "-f", metavar="FILE", help="A snapshot, Nodes or Teams."),
]
Nodes = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[TYPE=]N[xGPUS]",
        help="So many nodes in place of the files', as in 16 or t4=20x2; repeatable.",
    ),
]
GpusPerNode = Annotated[
    int, typer.Option(min=1, max=MAX_NODE_GPUS, metavar="N", help="Of each of --nodes.")
]
PriorityUse = Annotated[
    Priorities | None, typer.Option(help="What the jobs' priorities do. Default: by the format.")
]
CheckpointInterval = Annotated[
    float, seconds_option("Of the jobs that state none; 0 if they never save.", 0)
]


@dataclass(frozen=True)
class Setup:
    files: list[str]
    nodes: list[str]
    gpus_per_node: int
    priorities: Priorities | None
    checkpoint_interval: float
    policy: Policy

    def node_sets(self) -> dict[str, tuple[int, int]]:
        """By type, how many nodes and the GPUs of each. Raises `BadInput`."""
        from extender.translate.errors import BadInput, show

        sets = {}
        for text in self.nodes:
            if not (found := _NODES.fullmatch(text)):
                raise BadInput("", f"{show(text)} is not like 16, a100=16 or t4=20x2", "--nodes")
            count, gpus = int(found[2]), int(found[3] or self.gpus_per_node)
            sets[found[1] or ""] = count, gpus
            total = sum(each for each, _ in sets.values())
            if not (count and total <= MAX_NODES and 0 < gpus <= MAX_NODE_GPUS):
                problem = f"must be 1 to {MAX_NODES:,} nodes of 1 to {MAX_NODE_GPUS:,} GPUs"
                raise BadInput("", problem, "--nodes")
        return sets

    def flags(self) -> list[str]:
        """Those that change decisions, and are not at their defaults."""
        usual = _parsed([], {})._values()
        words = [word for file in self.files for word in ("-f", file)]
        for name, value in self._values().items():
            if value != usual[name] and name not in ("nodes", "gpus_per_node"):
                flag = f"--{name.replace('_', '-')}"
                for each in value if isinstance(value, list) else [value]:
                    text = f"{each:.15g}" if isinstance(each, float) else str(each)
                    words += [flag] if each is True else [flag, text]
        return words

    def _values(self) -> dict[str, Any]:
        own = ("nodes", "gpus_per_node", "priorities", "checkpoint_interval")
        return {**self.policy.flags, **{name: getattr(self, name) for name in own}}


def named_setups(base: Setup, given: list[str]) -> dict[str, Setup]:
    """A policy's files are read after the command's, and its other flags take their place."""
    from dataclasses import replace

    from extender.translate.errors import BadInput, show

    setups = {}
    for text in given:
        name, _, flags = text.partition("=")
        if not _NAME.fullmatch(name) or name in setups:
            problem = "is named twice" if name in setups else "is not like name='--flag value'"
            raise BadInput("", f"{show(text)} {problem}", "--policy")
        try:
            setup = _parsed(shlex.split(flags), base._values())
        except (ValueError, typer.TyperException) as error:
            said = error.format_message() if isinstance(error, typer.TyperException) else error
            raise BadInput("", str(said), f"--policy {name}") from None
        setups[name] = replace(setup, files=base.files + setup.files)
    return setups or {"default": base}


def _parsed(words: list[str], defaults: dict[str, Any]) -> Setup:
    app, found = typer.Typer(add_completion=False), []

    @app.command(add_help_option=False)
    @with_policy(DECIDING)
    def take(
        files: Files = None,
        nodes: Nodes = None,
        gpus_per_node: GpusPerNode = 8,
        priorities: PriorityUse = None,
        checkpoint_interval: CheckpointInterval = 0.0,
        *,
        policy: Policy,
    ) -> None:
        own = files or [], nodes or [], gpus_per_node, priorities, checkpoint_interval
        found.append(Setup(*own, policy))

    command = typer.main.get_command(app)
    with command.make_context("--policy", words, default_map=defaults) as context:
        command.invoke(context)
    return found[0]

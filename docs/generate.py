"""Writes the reference's tables and the example of every message, from the code."""

import re
import runpy
from collections.abc import Iterable, Iterator
from pathlib import Path

import typer
import yaml
from prometheus_client import REGISTRY

import extender.api.metrics
import extender.service.telemetry
import extender.service.workers  # noqa: F401, as each of these registers metrics
from extender.cli import app

DOCS = Path(__file__).parent
ROOT = DOCS.parent
_COMMANDS = typer.main.get_command(app).commands


def table(header: tuple[str, ...], rows: Iterable[Iterable[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def commands() -> str:
    rows = ((f"`{name}`", each.help.partition("\n")[0]) for name, each in _COMMANDS.items())
    return table(("Command", "What it does"), rows)


def flags() -> str:
    def row(flag) -> tuple[str, str]:
        names = ", ".join(f"`{name}`" for name in (*flag.opts, *flag.secondary_opts))
        default = f"{flag.default:g}" if isinstance(flag.default, float) else flag.default
        stated = default and not flag.is_flag
        return names + (f" ({default})" if stated else ""), flag.help

    return table(("Flag (default)", "Meaning"), map(row, _COMMANDS["serve"].params))


def annotations() -> str:
    _, *parts = re.split(
        r"^## (.*)\n", (ROOT / "extender/objects/names.py").read_text(), flags=re.M
    )
    tables = []
    for title, text in zip(parts[::2], parts[1::2], strict=True):
        found = re.findall(r'^#: (.*)\n\w+ = "(.*)"', text, re.M)
        tables.append(table((title, "Meaning"), ((f"`{key}`", said) for said, key in found)))
    return "\n\n".join(tables)


def metrics() -> str:
    def row(metric) -> tuple[str, str]:
        name = metric._name + ("_total" if metric._type == "counter" else "")
        labels = f"{{{','.join(metric._labelnames)}}}" if metric._labelnames else ""
        kind = " (histogram)" if metric._type == "histogram" else ""
        return f"`{name}{labels}`", metric._documentation.removesuffix(".") + kind

    ours = (each for each in REGISTRY._collector_to_names if hasattr(each, "_name"))
    return table(("Metric", "Meaning"), sorted(map(row, ours)))


def fields() -> str:
    """A field that two kinds share is listed under the first."""

    def walk(schema: dict, path: str) -> Iterator[tuple[str, str]]:
        for name, field in schema.get("properties", {}).items():
            if inner := list(walk(field, f"{path}{name}.")):
                yield from inner
            elif "description" in field:
                yield f"`{path}{name}`", field["description"]

    specs = {}
    for path in (ROOT / "deploy/crds").glob("*.yaml"):
        for crd in yaml.safe_load_all(path.read_text()):
            if crd["kind"] == "CustomResourceDefinition":
                schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
                specs[crd["spec"]["names"]["kind"]] = schema["properties"].get("spec")
    tables, seen = [], set()
    for kind in "Team", "PodGroup", "CompositePodGroup":
        rows = [row for row in walk(specs[kind], "") if row[0] not in seen]
        seen.update(name for name, _ in rows)
        tables.append(table((f"{kind} `spec`", "Meaning"), rows))
    return "\n\n".join(tables)


def generated() -> dict[Path, str]:
    """What each generated file should hold."""

    def filled(match: re.Match[str]) -> str:
        return f"{match[1]}{globals()[match[2]]()}\n{match[3]}"

    marked = re.compile(r"(<!--generated:(\w+)-->\n).*?(<!--end-->)", re.S)
    pages = {
        page: marked.sub(filled, page.read_text())
        for page in (DOCS / "reference.md", DOCS / "monitoring.md")
    }
    messages = runpy.run_path(str(DOCS / "messages.py"))["examples"]()
    return pages | {ROOT / "examples/messages.txt": messages}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)

"""The docs' links lead somewhere, their commands work, and the reference is complete."""

import json
import re
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

from extender.cli import app
from extender.objects import names
from extender.scheduling.execution import record
from solver.causes import Wording

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()
COMMANDS = typer.main.get_command(app).commands
# Commands that need a cluster are run by the end-to-end tests.
OFFLINE = sorted(
    {
        line
        for page in PAGES
        for line in re.findall(r"^gangsat plan(?: -f examples/\S+)+$", page.read_text(), re.M)
    }
)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("line", OFFLINE)
def test_a_plan_command_finds_a_plan(line, monkeypatch):
    monkeypatch.chdir(ROOT)
    result = CliRunner().invoke(app, [*shlex.split(line)[1:], "-o", "json"])
    plans = json.loads(result.stdout)["plans"]
    assert any(plan["placements"] or plan["expected"] for plan in plans)
    for key in plans[0]:
        assert f"`{key}`" in REFERENCE


def test_the_job_in_the_readme_is_a_gang():
    [job] = re.findall(r"```yaml\n(.*?)```", PAGES[0].read_text(), re.S)
    arguments = ["plan", "-f", str(ROOT / "examples/cluster.yaml"), "-f", "-", "-o", "json"]
    [plan] = json.loads(CliRunner().invoke(app, arguments, input=job).stdout)["plans"]
    assert len(plan["placements"]) == 3


def test_the_record_in_the_docs_is_read_whole():
    [text] = re.findall(r"```json\n(.*?)```", (ROOT / "docs/reliability.md").read_text(), re.S)
    carrier = SimpleNamespace(record=text)

    plan = record.plan_on(carrier)

    assert record.head_of(carrier) == record.Head("5f2c9a01-7", "a1", first=True)
    assert plan.members == {"2b0f6c1de3a4": "a1", "9c41d07be215": "a2"}
    assert plan.victims == {"70e3aa5c18f9": "a2"}


def test_the_reference_lists_every_command_flag_and_annotation():
    flags = [flag for parameter in COMMANDS["serve"].params for flag in parameter.opts]
    keys = [value for value in vars(names).values() if str(value).startswith("gangsat.io/")]
    assert [name for name in (*COMMANDS, *flags, *keys) if f"`{name}`" not in REFERENCE] == []


def test_the_generated_files_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["generated"]().items():
        assert path.read_text() == text, "run `make docs`"


def test_every_message_has_an_example_in_the_users_words():
    families = runpy.run_path(str(ROOT / "docs/messages.py"))["FAMILIES"]
    texts = re.findall(r"^\w+: (.*)", (ROOT / "examples/messages.txt").read_text(), re.M)

    assert set(families) == set(Wording.__subclasses__())
    assert [text for text in texts if re.search(r"\b(tree|member|unit|lone)s?\b", text)] == []


def test_every_page_is_in_the_manuals_index():
    index = (ROOT / "docs/README.md").read_text()
    pages = {page.name for page in (ROOT / "docs").glob("*.md")} - {"README.md"}
    assert [name for name in pages if f"({name})" not in index] == []

"""Each part of an `Entry` is assigned by one module, and no type name is used twice."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
MODULES = sorted((ROOT / "extender/scheduling").rglob("*.py"))


def assigned_parts(path):
    """`entry.in_queue.state = ...` and `turn.state = ...` both give "turn"."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield ast.unparse(node.value).rpartition(".")[2].replace("seen", "examined")


@pytest.mark.parametrize(
    ("part", "owners"),
    [
        ("in_queue", ["states"]),
        ("examined", ["reading"]),
        ("share", ["sharing"]),
        ("solved", ["solving"]),
        ("failures", ["plans"]),
        ("fitting", ["sizing"]),
        ("reporting", ["reports"]),
        ("health", ["deadlines", "recovery", "returns", "timers"]),
        ("offers", []),
        ("start", []),
        ("entry", []),
    ],
)
def test_only_its_owner_assigns_to_a_part(part, owners):
    assert [path.stem for path in MODULES if part in set(assigned_parts(path))] == owners


def test_no_type_name_is_used_twice():
    sources = (path for part in ("extender", "solver") for path in (ROOT / part).rglob("*.py"))
    names = Counter(re.findall(r"^class (\w+)", "".join(p.read_text() for p in sources), re.M))

    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_ledger_reads_what_running_pods_use():
    """Whoever can read that can take it from capacity, and would sooner or later disagree."""
    readers = [
        path.name
        for path in sorted((ROOT / "extender").rglob("*.py"))
        if re.search(r"running\.(used|leaving|staying)(\.(matrix|at)\(|\[)", path.read_text())
    ]
    assert readers == ["ledger.py"]

"""The work of fixed scenarios does not grow unnoticed."""

import json
import subprocess
import sys
from pathlib import Path

from loadtest import work

ROOT = Path(__file__).parents[2]


def test_no_count_has_grown_by_a_tenth():
    """In a process of its own, as caches that other tests have filled would change the counts."""
    code = "import json, loadtest.work as work; print(json.dumps(work.measure()))"
    now = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT))
    before = json.loads(work.FILE.read_text())

    assert now.keys() == before.keys()
    assert work.grown(before, now) == [], "if that is meant, run `python -m loadtest.work`"


def test_growth_is_named_and_so_is_work_of_a_new_kind():
    before = {"gangs": {"solves": 100, "pods": 100}}

    assert work.grown(before, {"gangs": {"solves": 111, "pods": 109, "writes": 1}}) == [
        "gangs: solves went from 100 to 111",
        "gangs: writes went from 0 to 1",
    ]

"""The CSV file of jobs, as spreadsheets save it."""

import math
from dataclasses import replace

import pytest

from extender.files.histories import read_history
from extender.objects.submission import Submission
from extender.simulation.hardware import split
from extender.translate.errors import BadInput

HEADER = "submitted,duration,pods,gpus"
JOBS = [Submission(0, 5400, 2, 8), Submission(90000, 1234.5, 1, 1)]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", notes=None):
        (path := tmp_path / "jobs.csv").write_bytes(text.encode(encoding))
        history = read_history(str(path))
        ([] if notes is None else notes).extend(history.remarks)
        return [replace(split(job, 8), line=0) for job in history.jobs]

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n0,5400,2,8\n90000,1234.5,1,1",
        f"\ufeff{HEADER}\r\n\r\n0,5400,2.0,8\r\n,,,\r\n90000,1234.5,1,1,,\r\n",
        "sep=;\nJobs, March;;;\n\nSubmitted; DURATION ;Pods;GPUs\n0;5.400;2;8\n90 000;1.234,5;1;1",
        f'{HEADER}\n0,"5,400",2,8\n{HEADER}\n9e4,"1,234.5",1,1',
        "gpus\tpods\tduration\tsubmitted\r8\t2\t1h30m\t0s\r1\t1\t0:20:34.5\t1-01:00:00\r",
        "Submit time,Duration (min),Total GPUs\n1700000000,90,16\n1700090000,20.575,1",
        "job_id,submission_time,duration,num_gpu\nmar,0,5400,16\nb,90000,1234.5,1",
        f"{HEADER}\n2025-03-12T09:00:00Z,5400,2,8\n2025-03-13T11:00:00+01:00,1234.5,1,1",
        f"{HEADER}\n12/03/2025 09:00,5400,2,8\n13/03/2025 10:00,1234.5,1,1",
        f"{HEADER}\n3/12/25 9:00 AM,5400,2,8\n3/13/25 10:00 AM,1234.5,1,1",
        f"{HEADER}\n01.03.2025 09:00,5400,2,8\n02.03.2025 10:00,1234.5,1,1",
        f"{HEADER}\n1-Mar-2025 09:00,5400,2,8\n2 March 2025 10:00,1234.5,1,1",
    ],
)
def test_every_spelling_gives_the_same_jobs(read, text):
    assert read(text) == JOBS


def test_unicode_text_from_a_spreadsheet_is_read(read):
    text = f"{HEADER}\n0,5400,2,8\n90000,1234.5,1,1".replace(",", "\t")

    assert read(text, "utf-16") == JOBS


def test_optional_columns_may_be_empty_and_a_misspelt_one_is_named(read):
    notes = []
    header = f"{HEADER},Namespace,priority,estimate,checkpoint interval,priorty"

    jobs = read(f"{header}\n0,9,1,1,Vision,-5,2h,30 min\n0,9,1,1,,,N/A", notes=notes)

    assert jobs == [
        Submission(0, 9, 1, 1, -5, "vision", 7200, 1800),
        Submission(0, 9, 1, 1, 0, "default", math.inf, math.inf),
    ]
    assert notes[0].endswith("columns not read: 'priorty' (did you mean priority?)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "has no jobs"),
        ("submitted,duraton,gpus\n0,1,1", "has no column duration; not read: 'duraton'"),
        (f"{HEADER},GPU\n0,1,1,1,1", "'gpus' and 'GPU' are the same column"),
        (f"{HEADER}\n0,1,1,1\n\n0,soon,1,1", "line 4: duration: 'soon' is not a time"),
        (f"{HEADER}\n0,-1,1,1", "line 2: duration: '-1' is negative"),
        (f"{HEADER}\n0,1e999,1,1", "line 2: duration: '1e999' is not a number"),
        (f"{HEADER}\n0,1:30,1,1", "line 2: duration: '1:30' may be hours or minutes"),
        (f"{HEADER}\n0,1,1", "line 2: gpus: has no value"),
        (f"{HEADER}\n0,1,5,1,1", "line 2: has 5 cells, but the header has 4"),
        (f"{HEADER}\n0,1,1.5,1", "line 2: pods: '1.5' is not a whole number from 1 to 10,000"),
        (f"{HEADER},namespace\n0,1,1,1,<b>", "line 2: namespace: '<b>' is not the name of a"),
        ("submitted;duration;gpus\n0;1.234;1", "line 2: duration: '1.234' may have decimals or"),
        (f"{HEADER}\n01/02/2025,1,1,1", "line 2: submitted: '01/02/2025' may have the day or the"),
        (f"{HEADER}\n2025-02-30,1,1,1", "line 2: submitted: '2025-02-30' is not a date"),
        (f"{HEADER}\n2025-02-03,1,1,1\n5,1,1,1", "line 3: submitted: '5' is not a date, unlike"),
        (f"{HEADER}\n0,1,1,1\n1700000000,1,1,1", "line 3: submitted: is over ten years after"),
        (f"{HEADER}\n45728.375,1,1,1", "submitted: may be a spreadsheet's day numbers"),
        ("submitted,duration,pods,total_gpus\n0,1,3,8", "'8' cannot be split into 3 equal pods"),
    ],
)
def test_what_cannot_be_read_for_sure_is_named(read, text, message):
    with pytest.raises(BadInput, match=r"jobs\.csv: ") as caught:
        read(text)

    assert message in str(caught.value)

import queue

import pytest

from extender.objects.group import Ref
from extender.planning.decision import Decision, Proposal, Unit
from extender.scheduling.reasons import Code, Report, Status
from extender.scheduling.view import Queued, ahead_of
from extender.scheduling.viewing.ordinary import ordinary_tree
from extender.simulation.planner import Planned
from extender.views.explanation import Explanation, explanation_lines
from extender.views.plans import proof_of
from extender.views.progress import Progress
from extender.views.text import amount, duration, natural, printable, table
from solver.causes import Found
from solver.plan import Cost, Outcome


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-3, "0s"), (59.9, "59s"), (60, "1m"), (190, "3m10s"), (3725, "1h2m"), (187200, "2d4h")],
)
def test_a_duration_has_at_most_two_units(seconds, text):
    assert duration(seconds) == text


@pytest.mark.parametrize(
    ("resource", "value", "text"),
    [
        ("cpu", 0, "0"),
        ("cpu", 250, "0.25"),
        ("cpu", 100_000, "100"),
        ("memory", 3 << 29, "1.5Gi"),
        ("hugepages-2Mi", 2 << 20, "2Mi"),
        ("nvidia.com/gpu", 2048, "2048"),
    ],
)
def test_amounts_are_in_the_usual_units(resource, value, text):
    assert amount(resource, value) == text


def test_control_characters_are_spelled_out_and_letters_are_kept():
    assert printable("é\x1b\x9b\r\u202e\ud800") == r"é\x1b\x9b\r\u202e\ud800"


def test_columns_line_up_after_escaping():
    assert list(table(("A", "B"), [("\n", 1), ("x", 22)])) == ["A    B", r"\n   1", "x    22"]


def test_numbers_in_names_sort_by_value():
    assert sorted(["w-10", "w", "w-2"], key=natural) == ["w", "w-2", "w-10"]


def test_an_unproven_plan_shows_its_lower_bound():
    costs = {"cost": Cost(0, ((5, 1), (0, 9))), "bound": Cost(0, ((0, 7),))}

    text = proof_of(Decision(Outcome.PREEMPTING, (), Proposal((Unit((), ()),)), **costs))

    assert text == (
        "Not proven in the time limit. It costs 1 victim at priority 5 and 9 victims at "
        "priority 0; the lower bound is 7 victims at priority 0."
    )


def test_progress_repeats_during_a_long_step():
    said = queue.Queue()
    with Progress(said.put, interval=0.001) as progress:
        progress.step("planning a/b")
        lines = [said.get(timeout=30), said.get(timeout=30)]

    assert all(line.startswith("planning a/b: ") and line.endswith(" so far") for line in lines)


def test_progress_is_silent_during_a_quick_step():
    said = []
    with Progress(said.append, interval=3600) as progress:
        progress.step("planning a/b")

    assert said == []


def test_explain_gives_a_requeued_jobs_reason_once():
    waiting = Report.plain(Status.UNSCHEDULABLE, Found.NO_PLACE(pods=2))
    report = ahead_of(Status.REQUEUED, Code.STARTING_AGAIN(), waiting)
    tree = ordinary_tree(Ref("v1", "Pod", "ns", "job", "uid"), 0)
    planned = Planned(tree, Decision(Outcome.UNSCHEDULABLE, waiting.causes), 0)
    says = f"job: 0/1 nodes are available: 1 gangsat: ns/job: {waiting}"

    lines = explanation_lines([Explanation(Queued(tree, report, 0), [], says, planned)])

    assert "".join(lines).count("Needs room for 2 pods") == 1

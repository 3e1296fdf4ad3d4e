"""The replay's accounts, on traces small enough to work out by hand."""

from functools import partial

import pytest

from extender.objects.submission import Submission
from loadtest.solver import baseline
from loadtest.solver.measure import WrongPlanError
from loadtest.solver.replay import load, nodes_for, replay
from loadtest.solver.traces import TraceError
from solver.plan import Outcome, Placement, Plan
from solver.search import solve

HOUR = 3600
Job = partial(Submission, checkpoint_interval=HOUR)
HEADER = "job_id,submission_time,duration,num_gpu\n"
planners = pytest.mark.parametrize(
    "planner", [partial(solve, time_limit=60), partial(baseline.schedule, scoring="most-allocated")]
)


@planners
def test_an_evicted_gang_loses_its_work_since_the_last_checkpoint(planner):
    # The gang runs 1.5 h, waits 1 h, and runs its last 2 h from the checkpoint at 1 h.
    jobs = [Job(0, 3 * HOUR, 2, 8, 0), Job(1.5 * HOUR, HOUR, 1, 4, 9), Job(10 * HOUR, 1, 1, 1, 0)]
    held = 16 * 3.5 + 4
    totals = replay(jobs, 2, planner)
    waits = totals.mean_wait_minutes, totals.p99_wait_minutes, totals.gang_wait_minutes
    found = totals.evicted_pods, totals.lost_gpu_hours, *waits, totals.utilisation
    assert found == pytest.approx((2, 8, 20, 58.8, 60, held / 160))


@planners
def test_an_equal_priority_waits_and_a_smaller_job_passes_it(planner):
    jobs = [Job(0, HOUR, 1, 4, 0), Job(0, HOUR, 1, 8, 0), Job(0, HOUR, 1, 4, 0)]
    totals = replay(jobs, 1, planner)
    assert (totals.evicted_pods, totals.mean_wait_minutes) == (0, 20)


def test_an_invalid_plan_stops_the_replay():
    def first_node(problem):
        return Plan(Outcome.PLACED, "", (Placement(problem.root.name, 0, 0, 1),))

    with pytest.raises(WrongPlanError, match=r"needs 8 nvidia\.com/gpu, but has 0"):
        replay([Job(0, HOUR, 1, 8, 0)] * 2, 2, first_node)


def test_a_trace_becomes_sorted_jobs_and_a_cluster_size(tmp_path):
    path = tmp_path / "trace.csv"
    path.write_text(f"{HEADER}b,100,5,2\na,0,500,32\n")
    jobs = load(path, seed=0)
    assert [(job.submitted, job.pods, job.pod_gpus) for job in jobs] == [(0, 4, 8), (100, 1, 2)]
    assert nodes_for(jobs, load=0.5) == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "has no jobs"),
        ("duration\n1\n", "has no column submitted"),
        (f"{HEADER}a,0,1,1\nb,0,nan,1\n", "line 3: duration: has no value"),
        (f"{HEADER}a,0,1,x\n", "line 2: num_gpu: 'x' is not a"),
    ],
)
def test_a_bad_trace_is_named(tmp_path, text, message):
    path = tmp_path / "trace.csv"
    path.write_text(text)
    with pytest.raises(TraceError, match=f"trace.csv.* {message}"):
        load(path, seed=0)

"""A solve that outlasts the scheduler's HTTP timeout, and one that never ends."""

import psutil

from extender.sandbox.builders import gang, nodes, pod
from tests.e2e.harness.faulty import cluster, proxy  # noqa: F401
from tests.e2e.harness.waiting import eventually

# ruff: noqa: F811


def test_filter_answers_in_time_and_asks_the_api_about_no_node(cluster, proxy):
    cluster.stack.replace_scheduler({"extender_settings": {"httpTimeout": "1s"}})
    cluster.api.create_all(nodes(1000))
    [solver] = eventually(psutil.Process(cluster.extender.pid).children, "the solver's process")

    solver.suspend()  # the solve lasts for as long as the test wants
    try:
        cluster.create(job := gang("job", 2))
        for name in ("job-0", "job-1"):
            cluster.wait_scheduler_message(name, "still planning")
        cluster.create(pod("lone", priority="high"))
        cluster.wait_bound("lone")
        assert cluster.placements(job) == {}
    finally:
        solver.resume()

    # Members that back off for longer than that timeout might never meet at the barrier.
    cluster.stack.replace_scheduler({})
    cluster.wait_bound(job)
    assert proxy.requests(path="/nodes/") == []


def test_a_gang_starts_although_its_solver_hangs(cluster):
    cluster.create(nodes(2), first := gang("first", 2))
    cluster.wait_bound(first)
    [solver] = psutil.Process(cluster.extender.pid).children()
    solver.suspend()

    cluster.create(job := gang("job", 2))

    cluster.wait_bound(job)
    assert not solver.is_running()
    assert 'gangsat_solver_restarts_total{reason="hung"} 1.0' in cluster.extender.get("/metrics")[1]

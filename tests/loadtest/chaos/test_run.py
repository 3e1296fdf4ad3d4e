"""A short chaos run."""

from loadtest.chaos.__main__ import report
from loadtest.chaos.run import Settings, run


def test_a_short_run_is_clean(control_plane, api):
    # Pods' times are whole seconds, which weighs more in a run of a few hundred GPU-seconds.
    settings = Settings(trees=16, faults=5, nodes=8, limit=200, tolerance=0.05)

    result = run(control_plane, api, settings)

    assert result.passed(settings), report(result)
    assert result.verdict.starts >= settings.trees
    assert result.verdict.jobs

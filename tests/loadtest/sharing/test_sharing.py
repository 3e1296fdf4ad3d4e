"""The benchmark of teams and backfill, on traces that can be worked out by hand."""

from typer.testing import CliRunner

from loadtest.sharing.__main__ import app

HOUR = 3600
LAST = f"{1000 * HOUR},1,1"  # which makes the load low, so each trace gets the fewest nodes


def benchmark(folder, study, **traces):
    for name, rows in traces.items():
        (folder / f"{name}.csv").write_text("\n".join(["submitted,duration,num_gpu", *rows, LAST]))
    result = CliRunner().invoke(app, [str(folder), "--only", study])
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()


def test_reclaiming_the_newest_borrower_loses_more_than_one_that_has_just_saved(tmp_path):
    # At 61 minutes, three jobs saved a minute ago, and the newest has run for 31 minutes.
    borrower = [f"{start},{2 * HOUR},8" for start in (0, 0, 0, 1800)]
    traces = {"cluster02": borrower, "cluster03": ["3660,60,8"], "cluster05": [], "cluster06": []}

    lines = benchmark(tmp_path, "teams", **traces)

    lost = (60 + 120) / (1860 + 120)
    assert lines[-1].endswith(f"newest borrowers: {lost:.2f}")
    assert "Mean wait of cluster02, shared over alone: 0.00" in lines


def test_backfill_spares_a_short_job_the_wait_behind_a_gang(tmp_path):
    rows = [f"0,{HOUR},8", f"0,{HOUR},16", "600,60,8"]

    lines = benchmark(tmp_path, "backfill", cluster04=rows)

    assert lines[-2:] == [
        f"Mean wait with backfill, over without: {60 / (60 + 110):.2f}",
        "Mean wait of gangs with backfill, over without: 1.00",
    ]


def test_a_missing_trace_is_named(tmp_path):
    result = CliRunner().invoke(app, [str(tmp_path)])

    assert (result.exit_code, "cluster02.csv: cannot be read" in result.output) == (2, True)

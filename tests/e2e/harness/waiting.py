"""Waiting on a condition instead of on the clock."""

import os
import time

# Only a failing test reaches it, so it is generous. Lower it to see failures sooner.
TIMEOUT = float(os.environ.get("GANGSAT_TEST_TIMEOUT", "30"))


def eventually(check, what="", timeout=TIMEOUT):
    """Returns the first true result of `check()`. An AssertionError from it means "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.01
    while True:
        try:
            if result := check():
                return result
            last = f"the last result was {result!r}"
        except AssertionError as error:
            last = str(error)
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what or check.__name__}: {last}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)

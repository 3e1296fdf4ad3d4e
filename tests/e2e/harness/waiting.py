"""Waiting on a condition instead of on the clock."""

import time

TIMEOUT = 30.0  # only ever reached by a failing test, so it is generous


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

"""`python -m tests.extender.histories`: play many seeded histories, and shrink one that fails."""

import os
from concurrent.futures import ProcessPoolExecutor

import typer

from tests.extender.histories.story import failure_of, shrunk, story


def fails(seed):
    return failure_of(story(seed)) is not None


def main(runs: int = 100_000, first: int = 0, failures: int = 1):
    """Stops after so many `failures`. Each is printed as a list that `story.play` takes."""
    seeds, found = range(first, first + runs), 0
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        for seed, failed in zip(seeds, pool.map(fails, seeds, chunksize=10), strict=True):
            if failed:
                acts, found = shrunk(story(seed)), found + 1
                print(f"seed {seed}: {failure_of(acts)!r}\n{acts}", flush=True)
            if found == failures:
                pool.shutdown(cancel_futures=True)
                break
    print(f"{seed - first + 1} histories, {found} failed")
    raise typer.Exit(bool(found))


if __name__ == "__main__":
    typer.run(main)

"""The plots of `simulate --html`, as points that its template draws in SVG."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from extender.simulation.accounts import end_of, mean_gpus
from extender.simulation.replay import Fate
from extender.views.simulation import Simulated

WIDTH, HEIGHT = 900, 200
_COLOURS = 8
_STEPS = 300
_WAITS = {"1m": 60, "10m": 600, "1h": 3600, "6h": 21600, "1d": 86400, "7d": 604800, "30d": 2592000}


class Plot(NamedTuple):
    title: str
    series: list[tuple[str, str]]  # each a name and its points
    filled: bool
    across: list[tuple[float, str]]  # ticks: where, and the text
    up: list[tuple[float, str]]


def plots_of(result: Simulated) -> list[Plot]:
    teams = _largest(result.teams)
    edges = np.linspace(result.fates[0].job.submitted, end_of(result.fates), _STEPS + 1)
    gpus = sum(result.gpus_by_node)
    return [
        _stacked(f"GPUs in use, of {gpus}", teams, edges, gpus, waiting=False),
        _stacked("GPUs that waiting jobs ask for", teams, edges, 1, waiting=True),
        _waits(teams),
    ]


def _largest(teams: dict[str, list[Fate]]) -> dict[str, list[Fate]]:
    """One for each colour, with the rest together."""
    if len(teams) <= _COLOURS:
        return teams
    names = sorted(teams, key=lambda name: -sum(f.job.gpus * f.job.duration for f in teams[name]))
    rest = [fate for name in names[_COLOURS - 1 :] for fate in teams[name]]
    return {name: teams[name] for name in names[: _COLOURS - 1]} | {"(others)": rest}


def _stacked(
    title: str, teams: dict[str, list[Fate]], edges: NDArray[np.float64], top: float, waiting: bool
) -> Plot:
    levels = np.cumsum([mean_gpus(fates, edges, waiting=waiting) for fates in teams.values()], 0)
    top, end = max(top, float(levels.max())), float(edges[-1] - edges[0])
    across = np.repeat((edges - edges[0]) / end, 2)
    series = [
        (name, _points(across, np.pad(np.repeat(level / top, 2), 1)))
        for name, level in zip(teams, levels, strict=True)
    ]
    unit, size = next(
        (u, s) for u, s in (("d", 86400), ("h", 3600), ("m", 60), ("s", 0)) if end > 3 * s
    )
    days = [(WIDTH * share, text + unit) for share, text in _ticks(end / max(size, 1))]
    return Plot(title, series, True, days, [(HEIGHT * (1 - at), text) for at, text in _ticks(top)])


def _waits(teams: dict[str, list[Fate]]) -> Plot:
    waits = {
        name: np.sort([f.waited for f in fates if f.finished]) for name, fates in teams.items()
    }
    longest = max(3600, *(each.max(initial=0) for each in waits.values()))
    times, across = np.geomspace(10, longest, _STEPS), np.linspace(0, 1, _STEPS)
    series = [
        (name, _points(across, np.searchsorted(each, times, "right") / max(1, len(each))))
        for name, each in waits.items()
    ]
    ticks = [
        (WIDTH * math.log(seconds / 10, longest / 10), text)
        for text, seconds in _WAITS.items()
        if seconds <= longest
    ]
    shares = [(HEIGHT * (1 - at), f"{text}%") for at, text in _ticks(100)]
    return Plot("Jobs that waited at most this long", series, False, ticks, shares)


def _ticks(top: float) -> list[tuple[float, str]]:
    """Round numbers, each with its share of `top`."""
    step = next(s for power in range(19) for m in (1, 2, 5) if (s := m * 10**power) * 7 > top)
    return [(value / top, f"{value:,}") for value in range(0, int(top) + 1, step)]


def _points(across: NDArray[np.float64], up: NDArray[np.float64]) -> str:
    pairs = zip(across * WIDTH, (1 - up) * HEIGHT, strict=True)
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs)

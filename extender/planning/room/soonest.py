"""When running pods will have ended by their own word, and how soon that could be enough."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from extender.cluster.running import STATE, State
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.victims import Choice, evictable
from extender.planning.room.shortage import fewest_needed
from solver.problem import Ints, Problem

# A pod that is further past its time than this may run for ever, for all that is known.
WINDING_UP = 30.0


@dataclass(frozen=True, slots=True)
class Endings:
    """Rows of the running table, and when the tree can have the room of each."""

    rows: Ints
    at: NDArray[np.float64]  # minus infinity for a pod that it may evict
    priority: Ints

    def by(self, time: float) -> Choice:
        chosen = self.at <= time
        units = np.arange(int(chosen.sum()), dtype=np.int64)
        return Choice(self.rows[chosen], units, self.priority[chosen], evicting=False)

    def worth_trying(self, attempt: Attempt, problem: Problem) -> list[float]:
        """In order, the times at which counting finds room enough. `problem` has every row."""
        times: list[float] = np.unique(self.at[self.at > -np.inf]).tolist()
        needed = max(1, fewest_needed(attempt.tree, attempt.tree.root))
        first = bisect_left(times, True, key=lambda t: places_in(problem, self.at <= t) >= needed)
        return times[first:]


def endings_of(attempt: Attempt) -> Endings | None:
    """None if no pod has a known end."""
    running, now = attempt.cluster.running, attempt.now
    timed, end = attempt.cluster.run_times.ends(now)
    own = [running.rows[pod.uid] for pod in attempt.tree.running() if pod.uid in running.rows]
    known = (end + WINDING_UP > now) & (running.table[timed, STATE] != State.LEAVING)
    known &= ~np.isin(timed, own)
    if not known.any():
        return None
    at = np.full(len(running.pods), np.inf)
    at[timed[known]] = np.maximum(end[known], now)
    at[evictable(attempt).rows] = -np.inf
    rows = np.flatnonzero(at < np.inf)
    ends = at[rows]
    # Rather wait for a pod than evict one.
    return Endings(rows, ends, attempt.rights.evicts_below - 2 + (ends == -np.inf))


def places_in(problem: Problem, gone: NDArray[np.bool_] | None = None) -> int:
    """No more members can be placed once these candidates have gone."""
    room, pods = problem.free.copy(), problem.candidates
    if gone is not None:
        np.add.at(room, pods.node[gone], pods.requests[gone])
    places = np.zeros(len(room), dtype=np.int64)
    for shape in problem.shapes:
        each = np.where(shape.requests > 0, room // np.maximum(shape.requests, 1), 2**31)
        places += np.clip(each.min(axis=1), 0, 2**31) * shape.eligible
    if (topology := problem.root.topology) is None:
        return int(places.sum())
    return int(np.bincount(topology.domain + 1, weights=places)[1:].max(initial=0))

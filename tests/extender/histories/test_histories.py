"""Seeded histories keep the promises, and find the faults that gangsat has had."""

import math

import pytest

from extender.cluster.state import Cluster
from extender.scheduling.execution import evictions
from extender.scheduling.jobs.nodes import BrokenNodes
from extender.scheduling.verbs.lone import LonePods
from extender.scheduling.viewing.usage import Usage
from extender.scheduling.writes import Delete
from tests.extender.histories import checks
from tests.extender.histories.story import failure_of, play, shrunk, story

BATCH = 25


@pytest.mark.parametrize("first", range(0, 200, BATCH))
def test_a_history_keeps_the_promises(first):
    for seed in range(first, first + BATCH):
        play(story(seed))


def nothing(*_):
    return None


def tracked(pod, untrack):
    return Delete(pod)


def held_twice(usage, node, size, freed):
    usage.held[node] += size
    return size, 0


FAULTS = {
    "a pod that a hold turned away is not woken": (LonePods, "room_freed", nothing, "sweep", 44),
    "a nominee's room frees nothing": (Cluster, "_note_leaving", nothing, "sweep", 51),
    "an eviction counts as a failure": (evictions, "Delete", tracked, "Job's failure", 0),
    "room in use counts as held too": (Usage, "_take", held_twice, "totals", 0),
    "jobs stay on a dead node": (BrokenNodes, "advance", lambda _: math.inf, "dead node", 9),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_that_is_put_back_is_found(monkeypatch, case):
    """The search begins at a seed that has found it before, only to save time."""
    holder, name, fault, said, first = FAULTS[case]
    monkeypatch.setattr(holder, name, fault)

    error = next(filter(None, (failure_of(story(seed)) for seed in range(first, first + 500))))

    assert said in str(error)


def test_a_failure_is_shrunk_to_the_acts_that_it_needs(monkeypatch):
    monkeypatch.setattr(BrokenNodes, "advance", lambda _: math.inf)
    needed = [("begin", [2, 2], 120), ("job", "a1", 4, 1, 0, None, 1), ("wait", 2), ("kill", 0)]

    assert shrunk([*needed[:3], ("pod", "b2", 1, 0), ("hand_over",), needed[3]]) == needed


def test_a_guarantee_that_is_not_taken_back_is_found(monkeypatch):
    acts = [("begin", [4], 120), ("team", "a", 4, None, {}), ("pod", "d1", 4, 10), ("wait", 2)]
    acts.append(("gang", "a2", 2, 2, 0, True))
    assert play(acts).owed == 1

    monkeypatch.setattr(checks, "NOTICE", 0)
    acts[2:3] = ("team", "d", 0, None, {"reclaimAfter": "1m"}), acts[2]
    assert "within their guarantee" in str(failure_of(acts))

"""A hypothesis strategy that damages a JSON object in a few places."""

import copy

from hypothesis import strategies as st

JUNK = [None, True, 0, -1, 2**31, 2**70, 0.5, "", "x", "9Ei", "\ud800", "0001-01-01T00:00:00+23:00"]
JUNK += [[], [None], [[]], ["x"], [{}], {}, {"x": None}, {"x": []}, {"name": {}}]


def places(value, path=()):
    steps = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for step in steps:
        yield (*path, step)
        yield from places(value[step], (*path, step))


def replaced(raw, path, junk):
    raw = holder = copy.deepcopy(raw)
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = copy.deepcopy(junk)
    return raw


@st.composite
def mutated(draw, raw):
    for _ in range(draw(st.integers(1, 3))):
        path = draw(st.sampled_from(list(places(raw))))
        raw = replaced(raw, path, draw(st.sampled_from(JUNK)))
    return raw

"""The benchmark's instances, by name.

`1000-128-block-0` is nodes, pods, kind of tree and seed. `idle-1000-128-block-0` is the same tree
with room to spare. `alibaba-32x4-0` is pods, GPUs a pod and seed.
`mixed-1000-16-a-block-0` is nodes, replicas, set of shapes, variant and seed.
"""

import re
from collections.abc import Callable
from functools import partial

from loadtest.solver import alibaba, generated, mixed
from solver.problem import Problem

_GENERATED = re.compile(
    rf"(idle-)?([1-9]\d{{0,4}})-({'|'.join(map(str, generated.TREES))})"
    rf"-({'|'.join(generated.KINDS)})-(\d+)"
)
MIXED = re.compile(
    rf"mixed-([1-9]\d{{1,3}})-([1-9]\d{{0,2}})-({'|'.join(mixed.SHAPES)})"
    rf"-({'|'.join(mixed.VARIANTS)})-(\d+)"
)
_ALIBABA = re.compile(r"alibaba-([1-9]\d{0,3})x([1-8])-(\d+)")


class UnknownInstanceError(Exception):
    """A name describes no instance that can be built."""


def build(name: str, trace: alibaba.Trace | None = None) -> Problem:
    """The same name always gives the same problem."""
    return builder(name, trace)()


def builder(name: str, trace: alibaba.Trace | None) -> Callable[[], Problem]:
    """Refuses a bad name at once, and leaves the work for later."""
    if match := _GENERATED.fullmatch(name):
        idle, nodes, pods, kind, seed = match.groups()
        share = 0.9 if idle else 0.0
        return partial(generated.generate, int(nodes), int(pods), kind, int(seed), idle=share)
    if match := MIXED.fullmatch(name):
        nodes, replicas, shapes, variant, seed = match.groups()
        return partial(mixed.generate, int(nodes), int(replicas), shapes, variant, int(seed))
    if match := _ALIBABA.fullmatch(name):
        if trace is None:
            raise UnknownInstanceError(f"{name} needs --alibaba")
        return partial(alibaba.generate, trace, *map(int, match.groups()))
    raise UnknownInstanceError(
        f"{name!r} is not a name like 1000-128-block-0, idle-500-8-flat-0 or alibaba-32x4-0"
    )

"""A problem under construction, which each family of rules adds to."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from extender.objects.group import GroupKey
from extender.objects.indexes import LabelIndex
from extender.objects.pod import Pod
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.victims import Choice
from extender.planning.room.ledger import Room
from solver.amounts import Resource
from solver.causes import Cause
from solver.problem import Ints, Mask, Rule


@dataclass(eq=False)
class ShapeDraft:
    """Interchangeable pending pods. Replace `eligible` and `preference`; never write into them."""

    pod: Pod  # any one of them
    members: dict[GroupKey, list[Pod]]
    eligible: Mask
    preference: Ints | None
    requests: list[int | Ints] = field(default_factory=list)  # by resource: one amount, or (N,)


@dataclass(eq=False)
class Draft:
    """The lists `capacity`, `free` and `freed` have one array for each of `resources`."""

    attempt: Attempt
    room: Room
    choice: Choice
    shapes: list[ShapeDraft]
    resources: list[Resource] = field(default_factory=list)
    capacity: list[Ints] = field(default_factory=list)  # (N,)
    free: list[Ints] = field(default_factory=list)  # (N,)
    freed: list[Ints] = field(default_factory=list)  # (P,), by evicting each candidate
    rules: list[Rule] = field(default_factory=list)
    unseen: dict[int, list[str]] = field(default_factory=dict)  # by shape: what is not modelled
    notes: list[Cause] = field(default_factory=list)  # added to the message if nothing fits
    levels: tuple[str, ...] = ()  # that the tree prefers, unless a group states its own
    exact: bool = True  # False if a rule is stricter than the scheduler: nothing is then proven

    def add_resource(
        self, resource: Resource, capacity: Ints, free: Ints, freed: Ints, asks: list[int | Ints]
    ) -> None:
        """`asks` has an entry for each shape."""
        self.resources.append(resource)
        self.capacity.append(capacity)
        self.free.append(free)
        self.freed.append(freed)
        for shape, ask in zip(self.shapes, asks, strict=True):
            shape.requests.append(ask)

    @cached_property
    def position(self) -> Ints:
        """For each row of the running table, its index among the candidates, or -1."""
        position = np.full(len(self.attempt.cluster.running.pods), -1, dtype=np.int64)
        position[self.choice.rows] = np.arange(len(self.choice.rows))
        return position

    @cached_property
    def promised(self) -> list[tuple[Pod, str]]:
        return self.attempt.promised(self.room)

    @cached_property
    def shapes_by_label(self) -> LabelIndex:
        return LabelIndex(shape.pod.labels for shape in self.shapes)

    @cached_property
    def promised_by_label(self) -> LabelIndex:
        return LabelIndex(pod.labels for pod, _ in self.promised)

"""The scheduler's rules beyond a node's own labels, taints and room: one module a family."""

from collections.abc import Callable, Hashable
from typing import Protocol

from extender.objects.pod import Pod
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.draft import Draft
from extender.planning.room.ledger import Room
from extender.planning.rules import affinity, devices, ports, repulsion, spread, swap, volumes


class Family(Protocol):
    def signature(self, attempt: Attempt, room: Room) -> Callable[[Pod], Hashable] | None:
        """What, besides `Needs`, tells two pending members apart. None if no rule applies."""

    def apply(self, draft: Draft) -> None:
        """Add the family's rules. Only called if `signature` gave a function."""


FAMILIES: tuple[Family, ...] = (volumes, spread, affinity, repulsion, ports, swap, devices)

"""What every component of the scheduler is given. The rest of its state is its own."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from extender.cluster.state import Cluster
from extender.objects.policy import Policy
from extender.scheduling.writes import Outbox


class Journal(Protocol):
    """Takes one line for each decision; logs and metrics are made from these."""

    def __call__(self, event: str, /, **fields: object) -> None: ...


class Environment(NamedTuple):
    cluster: Cluster
    policy: Policy
    clock: Callable[[], float]
    journal: Journal
    outbox: Outbox


class Component:
    def __init__(self, env: Environment) -> None:
        self.cluster, self.policy, self.clock, self.journal, self.outbox = env

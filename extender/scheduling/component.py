"""What every component of the scheduler is given. The rest of its state is its own."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from extender.cluster.state import Cluster
from extender.objects.policy import Policy
from extender.scheduling.writes import Outbox

C = TypeVar("C", bound="Component")


class Journal(Protocol):
    """Takes one line for each decision; logs and metrics are made from these."""

    def __call__(self, event: str, /, **fields: object) -> None: ...


@dataclass(frozen=True)
class Environment:
    cluster: Cluster
    policy: Policy
    clock: Callable[[], float]
    journal: Journal
    outbox: Outbox
    _components: dict[type, Any] = field(default_factory=dict)

    def component(self, kind: type[C]) -> C:
        """The one of its kind, which is made when it is first asked for."""
        if kind not in self._components:
            self._components[kind] = kind(self)
        made: C = self._components[kind]
        return made


class Component:
    """A subclass names the other components that it uses as annotated attributes."""

    def __init__(self, env: Environment) -> None:
        self.cluster, self.policy, self.clock = env.cluster, env.policy, env.clock
        self.journal, self.outbox = env.journal, env.outbox
        for name, kind in inspect.get_annotations(type(self)).items():
            setattr(self, name, env.component(kind))

"""What a leader has published of itself. Only commands read it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from extender.objects.group import GroupKey
from extender.objects.needs import Amounts


class KeptPod(NamedTuple):
    name: str
    node: str
    requests: Amounts


class KeptRoom(NamedTuple):
    root: GroupKey
    kind: str
    expires: float
    pods: tuple[KeptPod, ...]


@dataclass(frozen=True, slots=True)
class LeaderState:
    name: str
    schedulers: frozenset[str]
    flags: Mapping[str, object]
    holds: tuple[KeptRoom, ...]

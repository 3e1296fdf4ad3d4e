"""A kind of object that gangsat reads."""

from dataclasses import dataclass
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Kind:
    """Only one version is watched at a time: the first in `versions` that is served."""

    group: str  # "" for the core group
    versions: tuple[str, ...]
    plural: str
    name: str
    namespaced: bool = True
    required: bool = False  # nothing is decided until it is listed; others may be absent
    selector: str = ""  # only objects with these labels are listed
    extra: bool = False  # a command that may not list it goes on without

    def path(self, version: str) -> str:
        """The path that lists it across all namespaces."""
        prefix = f"/apis/{self.group}" if self.group else "/api"
        return f"{prefix}/{version}/{self.plural}"

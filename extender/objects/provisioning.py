"""A ProvisioningRequest that gangsat has made."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Provisioning:
    namespace: str
    name: str
    over: str = ""  # why no nodes will come of it any more, if that is so

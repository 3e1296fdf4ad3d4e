"""What has changed since the teams' use was last counted. With no Team, nothing is noted."""

from dataclasses import dataclass, field

from extender.objects.devices import Claim, ClaimTemplate, DeviceClass
from extender.objects.node import Node
from extender.objects.others import Namespace
from extender.objects.record import Record
from extender.objects.team import Team

_MOST_NOTED = 50_000  # a replica that does not lead never counts


@dataclass(slots=True)
class Recount:
    teams: int = 0
    regroup: bool = False  # the teams themselves, or their namespaces
    nodes: bool = False  # so what the teams name may have come or gone
    everything: bool = False
    pods: set[str] = field(default_factory=set)  # UIDs
    claims: set[tuple[str, str]] = field(default_factory=set)  # namespace and name

    # The pods that have taken or left a node, for the leader's meter and its time limits.
    placed: set[str] | None = None

    def pod(self, uid: str) -> None:
        if self.teams and not self.everything:
            self.pods.add(uid)
            self.everything = len(self.pods) + len(self.claims) > _MOST_NOTED

    def record(self, old: Record | None, new: Record | None) -> None:
        record = new or old
        if isinstance(record, Team):
            self.everything |= not self.teams
            self.teams += (old is None) - (new is None)
            same = isinstance(old, Team) and isinstance(new, Team) and old.spec == new.spec
            self.regroup |= not same
        elif isinstance(record, Namespace):
            self.regroup = True
        elif isinstance(record, Node):
            self.nodes = True
        elif isinstance(record, DeviceClass):
            self.everything = True
        elif isinstance(record, Claim | ClaimTemplate) and self.teams and not self.everything:
            self.claims.add((record.namespace, record.name))

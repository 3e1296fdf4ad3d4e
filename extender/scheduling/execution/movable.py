"""The members that may still change nodes: kube-scheduler has neither asked nor been told."""

from extender.objects.needs import Needs
from extender.scheduling.execution.active import Member


class Movable:
    def __init__(self) -> None:
        self._alike: dict[tuple[int, Needs], dict[str, list[Member]]] = {}

    def like(self, member: Member) -> dict[str, list[Member]]:
        """Those of any plan that could take this member's room, by node."""
        return self._alike.get(_kind(member), {})

    def add(self, member: Member) -> None:
        member.movable = True
        self._alike.setdefault(_kind(member), {}).setdefault(member.node, []).append(member)

    def discard(self, member: Member) -> None:
        if member.movable:
            member.movable, nodes = False, self.like(member)
            nodes[member.node].remove(member)
            if not nodes[member.node]:
                del nodes[member.node]
            if not nodes:
                del self._alike[_kind(member)]


def _kind(member: Member) -> tuple[int, Needs]:
    return member.plan.hold.precedence.priority, member.pod.needs

"""What kube-scheduler has said of nodes for one tree's members. It has the last word."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from extender.objects.needs import Needs
from extender.objects.pod import Pod
from extender.planning.problem.attempt import PodSignature, signature_of

REFUSED_FOR = 300.0


@dataclass(slots=True)
class Offers:
    refused: dict[PodSignature, dict[str, float]] = field(default_factory=dict)  # until when
    offered: dict[PodSignature, set[str]] = field(default_factory=dict)
    offered_only: bool = False  # the model has missed something, so evict only for offered nodes

    def refuse(self, pod: Pod, node: str, now: float) -> None:
        self.refused.setdefault(signature_of(pod), {})[node] = now + REFUSED_FOR
        self.offered_only = True

    def offer(self, pod: Pod, nodes: Sequence[str], *, always: bool) -> bool:
        """It would let this member onto these nodes. True if a solve could use that news.

        With `always` they are kept in case a refusal follows, as it may not ask again.
        """
        signature = signature_of(pod)
        refused = self.refused.get(signature, {})
        news = bool(lifted := refused.keys() & nodes)
        for node in lifted:
            del refused[node]
        needed = bool(self.offered_only or pod.needs.unseen or pod.volumes or pod.claims)
        if needed or always:
            offered = self.offered.setdefault(signature, set())
            news |= needed and not offered.issuperset(nodes)
            offered.update(nodes)
        return news

    def confine(self, pod: Pod, nodes: Iterable[str] | None) -> None:
        """None lifts that, unless the model cannot judge the pod."""
        if nodes is not None:
            self.offered = {signature_of(pod): set(nodes)}
        elif not (self.offered_only or pod.needs.unseen):
            self.offered = {}

    def relax(self, now: float) -> None:
        """A plan has bound, so the model is trusted again once no refusal stands."""
        self.offered_only &= any(until > now for until in self.expiries())

    def expiries(self) -> list[float]:
        return [until for nodes in self.refused.values() for until in nodes.values()]

    def ruled_out(self, pods: Iterable[Pod], now: float) -> dict[PodSignature, set[str]]:
        """The nodes that each of these members must avoid.

        One that was refused for a member with other volumes or claims counts until it is offered
        for this one. Else each member of a large gang would cost a failed plan to learn the same.
        """
        own = {
            signature: {node for node, until in nodes.items() if until > now}
            for signature, nodes in self.refused.items()
        }
        shared: dict[Needs, set[str]] = {}
        for signature, nodes in own.items():
            shared.setdefault(signature.needs, set()).update(nodes)
        return {
            each: own.get(each, set()) | shared[each.needs].difference(self.offered.get(each, ()))
            for each in (set(map(signature_of, pods)) if shared else ())
            if each.needs in shared
        }

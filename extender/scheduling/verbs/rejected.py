"""The one register of pending pods that kube-scheduler will not try again unless it is told to."""

from collections.abc import Iterable
from dataclasses import dataclass

from extender.objects.pod import Pod
from extender.scheduling.component import Component, Environment
from extender.scheduling.reporting.autoscalers import scale_up_notes
from extender.scheduling.writes import Annotate


@dataclass(slots=True)
class Rejection:
    """A member has none of these details: its plan wakes it."""

    nodes: frozenset[str] = frozenset()  # that gangsat has refused it
    at_limit: frozenset[str] = frozenset()  # the node types on which its team's limit stops it
    passed_over: bool = False  # kube-scheduler found it no node, and it has not had a plan since


class Rejected(Component):
    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.pods: dict[str, Rejection] = {}  # by UID
        self.lone: dict[str, Rejection] = {}  # those of them that have details

    def add(self, pod: Pod) -> Rejection:
        """Also for a pod that has been patched: only another patch is sure to land after that."""
        pending = self.cluster.pending
        if len(self.pods) > 2 * len(pending) + 1024:  # the watch never showed some of them
            for uid in self.pods.keys() - pending.keys():
                self.forget(uid)
        return self.pods.setdefault(pod.uid, Rejection())

    def add_lone(self, pod: Pod) -> Rejection:
        return self.lone.setdefault(pod.uid, self.add(pod))

    def forget(self, uid: str) -> None:
        self.pods.pop(uid, None)
        self.lone.pop(uid, None)

    def pending(self) -> Iterable[tuple[Pod, Rejection]]:
        """The lone pods."""
        pending = self.cluster.pending
        return [(pending[uid], each) for uid, each in self.lone.items() if uid in pending]

    def wake(self, pod: Pod) -> None:
        rejection = self.add(pod)
        rejection.nodes = rejection.at_limit = frozenset()
        self.outbox.wake(pod.ref)
        self.tell_autoscaler(pod, in_vain=False)

    def tell_autoscaler(self, pod: Pod, *, in_vain: bool) -> None:
        if notes := scale_up_notes(pod, in_vain=in_vain and pod.uid in self.cluster.pending):
            self.outbox.send(Annotate(pod.ref, notes))

"""What a victim's job or group is told: one event for each eviction."""

from collections import Counter
from collections.abc import Iterable

from extender.cluster.state import Cluster
from extender.objects.group import Ref
from extender.objects.pod import Pod
from extender.planning.trees.tree import root_of
from extender.scheduling.component import Component
from extender.scheduling.writes import Event
from solver.amounts import counted


class Notice:
    """Of one eviction, or of all in a plan. Each job or group hears when its first pod goes."""

    def __init__(self, event: str, why: str, pods: Iterable[Pod]) -> None:
        self.event, self.why, self.pods = event, why, list(pods)
        self.untold: Counter[Ref | None] | None = None


class VictimEvents(Component):
    def tell(self, notice: Notice, pod: Pod) -> None:
        if notice.untold is None:
            notice.untold = Counter(subject_of(self.cluster, each) for each in notice.pods)
        if (about := subject_of(self.cluster, pod)) and (pods := notice.untold.pop(about, 0)):
            message = f"{counted(pods, 'pod')} {notice.why}"
            self.outbox.send(Event(about, notice.event, message, warning=True, history=True))


def subject_of(cluster: Cluster, pod: Pod) -> Ref | None:
    """The group or job that hears what befalls a pod."""
    if root := cluster.forest.groups.get(root_of(cluster, pod)):
        return root.ref
    return next((job.ref for job in reversed(cluster.controllers.above(pod))), None)

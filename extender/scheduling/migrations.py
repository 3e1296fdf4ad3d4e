"""What earlier releases stored, in today's terms."""

from collections.abc import Iterable

from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.scheduling.reasons import Code, Report, Status


def report_from_waiting(root: GroupKey, pods: Iterable[Pod]) -> Report | None:
    """A snapshot taken with bce7868 has `gangsat.io/waiting`, and no `gangsat.io/report`."""
    for text in (pod.waiting for pod in pods if pod.waiting):
        return Report.plain(
            Status.WAITING, Code.QUOTED(text=text.removeprefix(f"gangsat: {root}: "))
        )
    return None

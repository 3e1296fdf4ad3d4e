"""What keeps Cluster Autoscaler from buying nodes for a pending pod that no node would help."""

from extender.objects import names
from extender.objects.pod import Pod


def scale_up_notes(
    pod: Pod, *, in_vain: bool, request: str = "", of_class: str = ""
) -> dict[str, str | None]:
    """The annotations that have to change. Values of the pod's own stay as they are."""
    (delay, consumed), notes = pod.scale_up, dict[str, str | None]()
    if in_vain and not delay:
        notes[names.SCALE_UP_DELAY] = names.NO_SCALE_UP
    elif not in_vain and delay == names.NO_SCALE_UP:
        notes[names.SCALE_UP_DELAY] = None
    if consumed != request and (not consumed or consumed.startswith("gangsat-")):
        notes[names.CONSUMES_REQUEST] = request or None
        notes[names.REQUEST_CLASS] = of_class if request else None
    return notes

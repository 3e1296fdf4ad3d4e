"""The checkpoint annotations. One that cannot be read is ignored, and never stops its pod."""

import math

from extender.objects.checkpoints import UNDECLARED, Checkpoints
from extender.objects.kind import Json
from extender.objects.names import CHECKPOINT_INTERVAL, CHECKPOINTED_AT
from extender.translate.duration import parse_duration
from extender.translate.errors import show
from extender.translate.fields import INT32, Fields


def read_checkpoints(annotations: Json) -> Checkpoints:
    interval, at = annotations.get(CHECKPOINT_INTERVAL), annotations.get(CHECKPOINTED_AT)
    if interval is None and at is None:
        return UNDECLARED
    seconds = parse_duration(str(interval).strip()) or 0
    moment = max(0, Fields({"at": str(at).strip().upper()}).time("at"))
    faults = (
        f"{name} is ignored: {show(text)} is not {wanted}"
        for name, text, value, wanted in (
            (CHECKPOINT_INTERVAL, interval, seconds, "a duration such as 90s or 1h30m"),
            (CHECKPOINTED_AT, at, moment, "a time such as 2026-01-31T12:00:00Z"),
        )
        if text is not None and not value
    )
    return Checkpoints(min(math.ceil(seconds), INT32), int(moment), tuple(faults))

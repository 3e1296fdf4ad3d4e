"""A job over its whole life: whether it runs, ends or is deleted, and what has befallen it."""

import math
from dataclasses import dataclass

from extender.objects.checkpoints import UNDECLARED, Checkpoints
from extender.objects.group import OnDisruption, Ref
from extender.objects.selectors import Selector
from extender.objects.wishes import NO_WISHES, Wishes


@dataclass(frozen=True, slots=True)
class JobState:
    """Of every object that makes pods, gang or not. Most is read only if it can be suspended."""

    ref: Ref
    version: str = ""
    created: float = 0.0
    made_by: str = ""  # the UID of the object that controls it
    made_by_kind: tuple[str, str] = ("", "")  # API group and kind
    steered: bool = False  # Kueue or another controller decides whether it is suspended
    going: bool = False  # it is being deleted, with its pods
    orphaning: bool = False  # it is being deleted, without them
    suspended: bool = False
    suspended_by_us: bool = False
    label_outdated: bool = False  # it has our label, but someone else has set `suspend` since
    suspended_at: float = 0.0  # by us
    vital: Selector | None = None  # the pods whose deletion would fail it
    scheduler: str = ""  # of a Job's pods
    stopped: bool = False  # its controller has acted on the suspension
    ended: str = ""  # "Complete" or "Failed"
    ended_because: str = ""
    on_disruption: OnDisruption | None = None
    checkpoints: Checkpoints = UNDECLARED
    wishes: Wishes = NO_WISHES
    requeues: int = 0
    max_runtime: float = math.inf  # by its annotation
    priority_class: str = ""  # of a Job's pods
    deadline: float = 0.0  # `activeDeadlineSeconds`
    active_since: float = 0.0  # when that began to count
    mistake: str = ""  # a misplaced key that was meant to make it a gang
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Disruption:
    """An event that gangsat left on a victim's job or group."""

    about: str  # a UID
    at: float
    reason: str
    message: str
    subject: str = ""  # NAMESPACE/NAME, which outlasts the job

"""The union of all records."""

from typing import TypeAlias

from extender.objects.admission import Admission
from extender.objects.devices import DeviceRecord
from extender.objects.group import PodGroup
from extender.objects.job import Job
from extender.objects.job_state import Disruption, JobState
from extender.objects.leader_state import LeaderState
from extender.objects.node import Node
from extender.objects.others import (
    Budget,
    Namespace,
    PriorityClass,
    Quota,
    RuntimeClass,
    UnknownKeys,
    Volume,
    VolumeClaim,
)
from extender.objects.pod import Pod
from extender.objects.provisioning import Provisioning
from extender.objects.team import Team

Record: TypeAlias = (
    Pod
    | Node
    | PodGroup
    | Team
    | Budget
    | Quota
    | Namespace
    | PriorityClass
    | VolumeClaim
    | Volume
    | DeviceRecord
    | JobState
    | Disruption
    | Job
    | RuntimeClass
    | Admission
    | LeaderState
    | UnknownKeys
    | Provisioning
)

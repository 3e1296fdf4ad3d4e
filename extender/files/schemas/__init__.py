"""The shape of each kind's scheduling fields."""

from extender.files.schemas.cluster import (
    BUDGET,
    CLAIM_SPEC,
    NODE,
    PRIORITY_CLASS,
    TEAM,
    VOLUME_SPEC,
)
from extender.files.schemas.common import top
from extender.files.schemas.groups import COMPOSITE, GROUP, MODE, OLD_GROUP, old_mode, workload
from extender.files.schemas.jobs import COSCHEDULING, JOB, JOBSET, LWS, VOLCANO
from extender.files.schemas.pods import POD
from extender.files.shapes import Object
from extender.objects.names import KAI_API, NATIVE_API, OWN_API
from extender.translate.kinds import OPERATORS

# Their readers name what is wrong, and the pods that they make are checked as pods.
_UNCHECKED = top("foreign", {}, "spec status")

# By API group and kind; an entry for one version comes first.
SCHEMAS: dict[tuple[str, str], Object] = {
    ("", "Pod"): POD,
    ("", "Node"): NODE,
    ("", "PersistentVolumeClaim"): top("other", {"spec": CLAIM_SPEC}, "status"),
    ("", "PersistentVolume"): top("other", {"spec": VOLUME_SPEC}, "status"),
    ("policy", "PodDisruptionBudget"): BUDGET,
    (NATIVE_API, "PriorityClass"): PRIORITY_CLASS,
    (NATIVE_API, "PodGroup"): GROUP,
    (f"{NATIVE_API}/v1alpha2", "PodGroup"): OLD_GROUP,
    (NATIVE_API, "CompositePodGroup"): COMPOSITE,
    (NATIVE_API, "Workload"): workload(MODE),
    (f"{NATIVE_API}/v1alpha2", "Workload"): workload(old_mode),
    (OWN_API, "Team"): TEAM,
    (OWN_API, "PodGroup"): GROUP,
    (OWN_API, "CompositePodGroup"): COMPOSITE,
    ("scheduling.x-k8s.io", "PodGroup"): COSCHEDULING,
    ("scheduling.volcano.sh", "PodGroup"): VOLCANO,
    ("batch", "Job"): JOB,
    ("jobset.x-k8s.io", "JobSet"): JOBSET,
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): LWS,
    (KAI_API, "PodGroup"): _UNCHECKED,
    **{(kind.group, kind.name): _UNCHECKED for kind in OPERATORS},
}

"""Jobs of every kind, and pods with the marks that their operators really give them."""

from extender.sandbox.builders import pod
from tests.extender.views.helpers import gangsat, manifest, plans

GANG = {"gangsat.io/gang": "true"}
COSCHEDULING = "scheduling.x-k8s.io/v1alpha1/PodGroup"
VOLCANO = "scheduling.volcano.sh/v1beta1/PodGroup"
NATIVE = "scheduling.k8s.io/v1beta1/PodGroup"
JOB = "batch/v1/Job"
JOBSET = "jobset.x-k8s.io/v1alpha2/JobSet"
LWS = "leaderworkerset.x-k8s.io/v1/LeaderWorkerSet"
SPARK = "sparkoperator.k8s.io/v1beta2/SparkApplication"
IN_COSCHEDULING = {"scheduling.x-k8s.io/pod-group": "job"}
IN_VOLCANO = {"scheduling.k8s.io/group-name": "job"}
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"


def thing(kind, annotations=None, name="job", status=None, meta=None, **spec):
    version, _, kind = kind.rpartition("/")
    metadata = {"name": name, "annotations": annotations or {}} | (meta or {})
    raw = {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
    return raw | ({"status": status} if status else {})


def owned(raw, kind, name="job"):
    version, _, kind = kind.rpartition("/")
    owner = {"apiVersion": version, "kind": kind, "name": name, "uid": name, "controller": True}
    return raw | {"metadata": raw["metadata"] | {"ownerReferences": [owner]}}


def template(gpus=1, labels=None, annotations=None, **options):
    metadata = {"labels": labels or {}, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": pod("", gpus, **options)["spec"]}


def role(name, size=1, replicas=1, pods=None, annotations=None, **after):
    spec = {"parallelism": size, "completions": size, "template": pods or template()}
    return {
        "name": name,
        "replicas": replicas,
        "dependsOn": [{"name": other, "status": status} for other, status in after.items()] or None,
        "template": {"metadata": {"annotations": annotations or {}}, "spec": spec},
    }


def jobset_pod(name, role, index=0, labels=None, **options):
    own = {"jobset-name": "job", "replicatedjob-name": role, "job-index": str(index)}
    marks = {f"jobset.sigs.k8s.io/{key}": value for key, value in own.items()}
    return owned(pod(name, labels=marks | (labels or {}), **options), JOB, f"job-{role}-{index}")


def lws(size, annotations=GANG, pods=None, status=None, subgroups=None, **spec):
    templates = {"size": size, "workerTemplate": pods or template()}
    templates |= {"subGroupPolicy": subgroups} if subgroups else {}
    return thing(LWS, annotations, status=status, leaderWorkerTemplate=templates, **spec)


def lws_pod(index, size, annotations=None, **options):
    """Of the first replica, whose leader has the index 0."""
    own = {"name": "job", "group-index": "0", "worker-index": str(index)}
    return pod(
        f"job-0-{index}" if index else "job-0",
        labels={f"leaderworkerset.sigs.k8s.io/{key}": value for key, value in own.items()},
        annotations={"leaderworkerset.sigs.k8s.io/size": str(size)} | (annotations or {}),
        **options,
    )


def planned(*objects, exits=0, flags=()):
    """The plan of the only waiting tree."""
    [found] = plans("-f", "-", *flags, stdin=manifest(*objects), exits=exits).values()
    return found


def said(*objects, exits=0):
    """The notes and errors."""
    return gangsat("plan", "-f", "-", stdin=manifest(*objects), exits=exits).stderr


def workload(*owners, count=1, gpus=8, conditions=("Admitted",)):
    """Kueue's, named w. `owners` are UIDs."""
    container = {"name": "main", "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    references = [{"apiVersion": "v1", "kind": "Pod", "name": "o", "uid": uid} for uid in owners]
    pods = {"name": "main", "count": count, "template": {"spec": {"containers": [container]}}}
    return {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Workload",
        "metadata": {"name": "w", "ownerReferences": references},
        "spec": {"podSets": [pods]},
        "status": {"conditions": [{"type": each, "status": "True"} for each in conditions]},
    }

"""KubeRay's RayCluster and RayJob."""

from extender.objects.kind import Json
from extender.translate.fields import INT32, Fields, copied, part
from extender.translate.groups.common import Definition
from extender.translate.groups.jobs import Workings, replicas

# What KubeRay asks for the containers that it adds.
_AUTOSCALER = {"requests": {"cpu": "500m", "memory": "512Mi"}}
_SUBMITTER = {"name": "submitter", "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}}}


def workings(source: Definition) -> Workings:
    is_job = source.ref.kind == "RayJob"
    if is_job and not source.spec.has("rayClusterSpec"):
        source.notes.append("it runs on an existing RayCluster, so it has no gang")
        return Workings([])
    cluster = source.spec.child("rayClusterSpec") if is_job else source.spec
    mode = source.spec.text("submissionMode", "K8sJobMode") if is_job else ""
    scaling = cluster.flag("enableInTreeAutoscaling")
    added: list[Json] = [_SUBMITTER] if mode == "SidecarMode" else []
    if scaling:
        resources = cluster.child("autoscalerOptions").mapping("resources") or _AUTOSCALER
        added.append({"name": "autoscaler", "resources": resources})
    head = cluster.child("headGroupSpec").child("template")
    containers = [*head.child("spec").mappings("containers"), *added]
    head = Fields(copied(head.raw), head.path, head.errors)
    part(head.raw, "spec")["containers"] = containers

    pod_sets = [replicas(source, head, "head", 1, _marks("headgroup"))]
    minimums = {"headgroup": 1}
    for group in cluster.children("workerGroupSpecs"):
        name, fewest = group.required("groupName"), group.integer("minReplicas", 0, 0)
        count = max(
            fewest, min(group.integer("replicas", 0, 0), group.integer("maxReplicas", INT32))
        )
        hosts = 0 if group.flag("suspend") else group.integer("numOfHosts", 1, 0)
        pod_sets.append(
            replicas(source, group.child("template"), name, count * hosts, _marks(name))
        )
        minimums[name] = (fewest if scaling else count) * hosts
    size = sum(minimums.values())
    gang: Json = {"minMember": size} | ({"minTaskMember": minimums} if scaling else {})
    if mode != "K8sJobMode":
        return Workings(pod_sets, gang)
    # The submitter is created once the cluster is ready. KubeRay counts it in minResources alone.
    submitter = source.spec.child("submitterPodTemplate")
    if not submitter.raw:
        submitter = Fields({"spec": {"containers": [_SUBMITTER]}})
    marks = {"ray.io/originated-from-crd": "RayJob"}
    pod_sets.append(replicas(source, submitter, "submitter", 1, marks, late=True))
    return Workings(pod_sets, gang, size + 1)


def _marks(group: str) -> dict[str, str]:
    return {"ray.io/group": group}

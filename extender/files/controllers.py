"""Creates what the Job, JobSet and LeaderWorkerSet controllers would, so that a manifest alone
can be planned. Each function takes an admitted object and leaves it resumed.
"""

from collections.abc import Iterator

from extender.files.admission import part
from extender.files.yaml_reader import copied
from extender.objects.kind import Json
from extender.objects.names import NATIVE_API, PREFERRED_TOPOLOGY
from extender.translate.errors import BadInput
from extender.translate.fields import Fields
from extender.translate.groups import jobset, leaderworkerset
from extender.translate.groups.jobs import job_size


def _child(owner: Json, template: Json, kind: str, name: str, labels: Json) -> Json:
    child: Json = copied(template)
    meta = part(child, "metadata")
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    child["metadata"] = {
        "name": name,
        "namespace": owner["metadata"]["namespace"],
        "labels": {**(meta.get("labels") or {}), **labels},
        "annotations": meta.get("annotations") or {},
        "ownerReferences": [{**reference, "name": owner["metadata"]["name"], "controller": True}],
    }
    return {**child, "apiVersion": "batch/v1" if kind == "Job" else "v1", "kind": kind}


def _template(parent: Fields, key: str) -> Json:
    template = parent.child(key)
    if not template.child("spec").raw.get("containers"):
        raise BadInput(f"{template.path}spec.containers", "is required")
    return template.raw


def _resume(raw: Json) -> Fields:
    spec = part(raw, "spec")
    if spec.get("suspend"):
        spec["suspend"] = False
    return Fields(spec, "spec.")


def job_pods(job: Json) -> Iterator[Json]:
    """Its pods, after the PodGroup that `spec.scheduling` asks for."""
    spec, name = _resume(job), job["metadata"]["name"]
    template, size = _template(spec, "template"), job_size(spec)
    spec.check()
    grouped = spec.has("scheduling") and not template["spec"].get("schedulingGroup") and size > 0
    if grouped:
        yield _native_group(job, size)
    for index in range(size):
        labels = {"job-name": name, "batch.kubernetes.io/job-name": name}
        if spec.text("completionMode") == "Indexed":
            labels["batch.kubernetes.io/job-completion-index"] = str(index)
        pod = _child(job, template, "Pod", f"{name}-{index}", labels)
        pod["spec"].setdefault("restartPolicy", "Never")
        if grouped:
            pod["spec"]["schedulingGroup"] = {"podGroupName": name}
        yield pod


def _native_group(job: Json, size: int) -> Json:
    spec = copied(job["spec"]["scheduling"])
    policy = part(spec, "schedulingPolicy")
    if "gang" in policy:
        gang = part(policy, "gang")
        if gang.setdefault("minCount", size) not in range(1, size + 1):
            raise BadInput(
                "spec.scheduling.schedulingPolicy.gang.minCount",
                f"must be from 1 to the {size} pods that the Job runs at once",
            )
    else:
        policy["basic"] = {}
    group = _child(job, {"spec": spec}, "PodGroup", job["metadata"]["name"], {})
    if preferred := (job["metadata"].get("annotations") or {}).get(PREFERRED_TOPOLOGY):
        group["metadata"]["annotations"][PREFERRED_TOPOLOGY] = preferred
    return {**group, "apiVersion": f"{NATIVE_API}/v1beta1"}


def jobset_jobs(raw: Json) -> Iterator[Json]:
    """All its Jobs, also those that would only start later: their room counts from the first."""
    spec, name = _resume(raw), raw["metadata"]["name"]
    if not spec.mappings("replicatedJobs"):
        raise BadInput("spec.replicatedJobs", "is required")
    for role in spec.children("replicatedJobs"):
        _template(role.child("template").child("spec"), "template")
        role_name, replicas = role.required("name"), role.integer("replicas", 1, 0)
        spec.check()
        for index in range(replicas):
            labels = {
                jobset.NAME_LABEL: name,
                jobset.ROLE_LABEL: role_name,
                jobset.INDEX_LABEL: str(index),
            }
            job = _child(raw, role.raw["template"], "Job", f"{name}-{role_name}-{index}", labels)
            job["spec"].setdefault("completionMode", "Indexed")
            part(part(job["spec"]["template"], "metadata"), "labels").update(labels)
            yield job


def leader_worker_pods(raw: Json) -> Iterator[Json]:
    spec, name = _resume(raw), raw["metadata"]["name"]
    templates = spec.child("leaderWorkerTemplate")
    worker = _template(templates, "workerTemplate")
    leader = _template(templates, "leaderTemplate") if templates.has("leaderTemplate") else worker
    replicas, size = spec.integer("replicas", 1, 0), templates.integer("size", 1, 1)
    spec.check()
    for replica in range(replicas):
        for index in range(size):
            labels = {
                leaderworkerset.NAME_LABEL: name,
                leaderworkerset.INDEX_LABEL: str(replica),
                leaderworkerset.WORKER_LABEL: str(index),
            }
            pod = f"{name}-{replica}-{index}" if index else f"{name}-{replica}"
            yield _child(raw, worker if index else leader, "Pod", pod, labels)

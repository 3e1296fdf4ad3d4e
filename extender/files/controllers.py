"""Creates what the Job, JobSet and LeaderWorkerSet controllers would, so that a manifest alone
can be planned. Each function takes an admitted object and leaves it resumed.
"""

from collections.abc import Iterator

from extender.files.admission import part
from extender.objects import names
from extender.objects.kind import Json
from extender.objects.names import NATIVE_API, PREFERRED_TOPOLOGY
from extender.translate.errors import BadInput
from extender.translate.fields import Fields, copied
from extender.translate.groups.jobs import job_size
from extender.translate.templates import made_from


def _template(parent: Fields, key: str) -> Fields:
    template = parent.child(key)
    if not template.child("spec").raw.get("containers"):
        raise BadInput(f"{template.path}spec.containers", "is required")
    return template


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
    grouped = (
        spec.has("scheduling") and not template.child("spec").has("schedulingGroup") and size > 0
    )
    if grouped:
        yield _native_group(job, size)
    for index in range(size):
        labels = dict.fromkeys(names.JOB_LABELS, name)
        if spec.text("completionMode") == "Indexed":
            labels["batch.kubernetes.io/job-completion-index"] = str(index)
        pod = made_from(template, job, f"{name}-{index}", labels)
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
    group = made_from(Fields({"spec": spec}), job, job["metadata"]["name"], {})
    if preferred := (job["metadata"].get("annotations") or {}).get(PREFERRED_TOPOLOGY):
        group["metadata"]["annotations"][PREFERRED_TOPOLOGY] = preferred
    return {**group, "apiVersion": f"{NATIVE_API}/v1beta1", "kind": "PodGroup"}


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
                names.JOBSET_NAME: name,
                names.JOBSET_ROLE: role_name,
                names.JOBSET_INDEX: str(index),
            }
            job = made_from(role.child("template"), raw, f"{name}-{role_name}-{index}", labels)
            job["spec"].setdefault("completionMode", "Indexed")
            part(part(job["spec"]["template"], "metadata"), "labels").update(labels)
            yield job | {"apiVersion": "batch/v1", "kind": "Job"}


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
                names.LWS_NAME: name,
                names.LWS_REPLICA: str(replica),
                names.LWS_WORKER: str(index),
            }
            pod = f"{name}-{replica}-{index}" if index else f"{name}-{replica}"
            yield made_from(worker if index else leader, raw, pod, labels)

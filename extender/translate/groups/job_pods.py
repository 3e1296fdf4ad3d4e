"""A Job's pods, as its controller and JobSet's webhook make them."""

from extender.objects import names
from extender.objects.kind import Json
from extender.translate.fields import Fields
from extender.translate.templates import keep_together, made_from

EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
BY_NODE_SELECTOR = "alpha.jobset.sigs.k8s.io/node-selector"
JOB_KEY = "jobset.sigs.k8s.io/job-key"


def is_exclusive(meta: Fields) -> bool:
    """JobSet's webhook then refuses a Job's other pods until its first has a node."""
    annotations = meta.child("annotations")
    marked = annotations.has(EXCLUSIVE) and JOB_KEY in meta.labels("labels")
    return marked and not annotations.has(BY_NODE_SELECTOR)


def make_pod(job: Json, spec: Fields, index: int) -> Json:
    name, template = job["metadata"]["name"], spec.child("template")
    labels = dict.fromkeys(names.JOB_LABELS, name)
    if spec.text("completionMode") == "Indexed":
        labels["batch.kubernetes.io/job-completion-index"] = str(index)
    if JOB_KEY in template.child("metadata").labels("labels"):
        labels[names.JOBSET_PRIORITY] = ""  # known on admission
    pod = made_from(template, job, f"{name}-{index}", labels)
    pod["spec"].setdefault("restartPolicy", "Never")
    if is_exclusive(template.child("metadata")):
        # Only the first pod repels, and only the Jobs of its own priority.
        repel = {"namespaceSelector": {}, "matchLabelKeys": [names.JOBSET_PRIORITY]}
        topology = pod["metadata"]["annotations"][EXCLUSIVE]
        keep_together(pod, JOB_KEY, topology, None if index else repel)
    return pod

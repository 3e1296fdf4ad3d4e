"""The kinds of job that can be stopped by suspending them, as their controllers' source shows."""

from typing import NamedTuple

from extender.objects.group import Ref
from extender.objects.names import JOB_API, JOBSET_API, TRAINER_API
from extender.objects.selectors import Requirement, Selector

KUBEFLOW_KINDS = ("PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob")


class Suspendable(NamedTuple):
    manager: str = ""  # the `managedBy` that names its own controller
    under: tuple[str, ...] = ()  # the path from `spec` to `suspend`, `managedBy` and the deadline
    vital: Selector | None = None  # the pods whose deletion fails the job


def _with(label: str, value: str) -> Selector:
    return Selector((Requirement(label, "In", frozenset({value})),))


_TRAINING = Suspendable("kubeflow.org/training-operator", ("runPolicy",), Selector())
_KUBERAY = "ray.io/kuberay-operator"

# By apiVersion and kind. The Training Operator's MPIJob, kubeflow.org/v1, is not among them.
SUSPENDABLE = {
    (f"{JOB_API}/v1", "Job"): Suspendable("kubernetes.io/job-controller"),
    (f"{JOBSET_API}/v1alpha2", "JobSet"): Suspendable("jobset.sigs.k8s.io/jobset-controller"),
    (f"{TRAINER_API}/v1alpha1", "TrainJob"): Suspendable(f"{TRAINER_API}/trainjob-controller"),
    **{("kubeflow.org/v1", kind): _TRAINING for kind in KUBEFLOW_KINDS},
    ("kubeflow.org/v2beta1", "MPIJob"): _TRAINING._replace(manager="kubeflow.org/mpi-operator"),
    ("ray.io/v1", "RayJob"): Suspendable(_KUBERAY, vital=_with("ray.io/node-type", "head")),
    ("ray.io/v1", "RayCluster"): Suspendable(_KUBERAY),
    ("sparkoperator.k8s.io/v1beta2", "SparkApplication"): Suspendable(
        vital=_with("spark-role", "driver")
    ),
}


def suspendable(job: Ref) -> Suspendable | None:
    return SUSPENDABLE.get((job.api_version, job.kind))

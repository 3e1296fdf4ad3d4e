"""The PyTorchJob of Kubeflow's Training Operator v1, and the MPIJob of its MPI Operator."""

from extender.translate.groups.common import Definition
from extender.translate.groups.jobs import Workings, replicas

_PREFIX = "training.kubeflow.org/"


def workings(source: Definition) -> Workings:
    mpi = source.ref.kind == "MPIJob"
    roles = source.spec.child("mpiReplicaSpecs" if mpi else "pytorchReplicaSpecs")
    waits = source.spec.text("launcherCreationPolicy") == "WaitForWorkersReady"
    pod_sets = []
    for name in sorted(roles.raw):
        role = roles.child(name)
        count = role.integer("replicas", 0 if mpi and name == "Worker" else 1, 0)
        marks = {
            f"{_PREFIX}job-name": source.name,
            _PREFIX + ("job-role" if mpi else "replica-type"): name.lower(),
        }
        late = waits and name == "Launcher"
        pod_sets.append(replicas(source, role.child("template"), name, count, marks, late))
    policy = source.spec.child("runPolicy").child("schedulingPolicy")
    size = sum(len(pods.numbers) for pods in pod_sets)
    stated = {key: policy.raw[key] for key in ("queue", "minResources") if policy.has(key)}
    return Workings(pod_sets, stated | {"minMember": policy.integer("minAvailable", size, 0)})

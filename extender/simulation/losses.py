"""What a plan's victims lose, summed by job."""

from collections.abc import Callable
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.decision import Decision
from extender.planning.problem.work import lost_by
from extender.planning.trees.tree import root_of
from extender.scheduling.viewing.ordinary import ordinary_tree, owner_of
from extender.scheduling.viewing.usage import gpus_of


class Loss(NamedTuple):
    job: str
    team: str  # empty if it is in none
    pods: int
    gpus: int
    work: int  # accelerator-seconds


def losses_of(
    cluster: Cluster, policy: Policy, now: float, decision: Decision, team_of: Callable[[str], str]
) -> tuple[Loss, ...]:
    """The largest first."""
    jobs: dict[str, list[Pod]] = {}
    for pod in decision.victim_pods:
        root = root_of(cluster, pod)
        root = root if root.api else ordinary_tree(owner_of(cluster, pod), 0.0).root
        jobs.setdefault(str(root), []).append(pod)
    losses = (
        Loss(
            job,
            team_of(pods[0].namespace),
            len(pods),
            sum(map(gpus_of, pods)),
            sum(lost_by(cluster, policy, now, pod) for pod in pods),
        )
        for job, pods in jobs.items()
    )
    return tuple(sorted(losses, key=lambda loss: (-loss.gpus, -loss.pods, loss.job)))

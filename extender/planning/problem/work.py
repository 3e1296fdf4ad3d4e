"""The work that evicting a running pod loses, in accelerator-seconds.

What a pod, its groups or its jobs declare can only lower it, so nobody gains by lying.
"""

from typing import Any

import numpy as np

from extender.cluster import running as rows
from extender.cluster.state import Cluster
from extender.objects.checkpoints import CLOCK_SKEW, Checkpoints
from extender.objects.devices import Claim
from extender.objects.needs import Amounts
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.objects.resources import accelerators_in
from solver.problem import MAX_WORK, Ints

_CPU_WEIGHT = 0.01  # of one core, in a pod without an accelerator


def lost_work(cluster: Cluster, policy: Policy, now: float, found: Ints) -> Ints:
    """For these rows of the running table."""
    running, table = cluster.running, cluster.running.table[found]
    numbers, number = np.unique(table[:, rows.REQUESTS], return_inverse=True)
    weight = np.array([_weight(running.requests.values[n], 0) for n in numbers.tolist()])[number]
    for index in np.flatnonzero(np.isin(found, list(running.special))).tolist():
        pod = running.pod(found[index])
        weight[index] = _weight(pod.needs.requests, _devices(cluster, pod))
    # Pods inherit alike if they have one group and, where some job declares anything, one maker.
    maker = np.zeros(len(running.pods), dtype=np.int64)
    makers: dict[str, int] = {}
    for job in cluster.controllers.jobs.values():
        for uid in cluster.controllers.pods_of(job.ref.uid) if any(job.checkpoints) else ():
            if (row := running.rows.get(uid)) is not None:
                maker[row] = makers.setdefault(running.pod(row).made_by, len(makers) + 1)
    alike = table[:, rows.GROUP] * (len(makers) + 1) + maker[found]
    _, sample, number = np.unique(alike, return_index=True, return_inverse=True)
    pods = map(running.pod, found[sample].tolist())
    above = np.array([_inherited(cluster, pod, now)[:2] for pod in pods]).reshape(-1, 2)[number]
    own = table[:, rows.SAVES_EVERY], table[:, rows.SAVED]
    return price(policy, now, weight, table[:, rows.STARTED], own, tuple(above.T))


def lost_by(cluster: Cluster, policy: Policy, now: float, pod: Pod) -> int:
    """The same for one pod, which may be gone already."""
    weight = _weight(pod.needs.requests, _devices(cluster, pod))
    above = _inherited(cluster, pod, now)
    return int(price(policy, now, weight, int(pod.started) or now, pod.checkpoints, above))


def price(policy: Policy, now: float, weight: Any, started: Any, own: Any, above: Any) -> Ints:
    """Of numbers or of arrays. `own` and `above` are an interval and a time; the pod's own win."""
    interval = np.where(own[0] > 0, own[0], above[0])
    saved = np.maximum(own[1] * (own[1] <= now + CLOCK_SKEW), above[1])
    unsaved = np.maximum(now - np.maximum(started, saved), 0)
    # With no report since it started, a pod is taken to have saved on time.
    regular = np.where(
        saved > started, np.minimum(unsaved, interval), unsaved % np.maximum(interval, 1)
    )
    unsaved = np.where(interval > 0, regular, unsaved)
    unsaved = np.minimum(unsaved, policy.assume_checkpoint_interval or np.inf)
    work = np.rint(weight * (np.floor(unsaved) + policy.restart_cost))
    priced: Ints = np.clip(work, 1, MAX_WORK).astype(np.int64)
    return priced


def _inherited(cluster: Cluster, pod: Pod, now: float) -> Checkpoints:
    """The nearest interval and the latest time, among the groups and jobs above a pod."""
    key = cluster.forest.group_of(pod)
    groups = map(cluster.forest.groups.get, cluster.forest.chain(key) if key else ())
    said = [group.checkpoints for group in groups if group]
    said += [job.checkpoints for job in cluster.controllers.above(pod)]
    at = max((each.at for each in said if each.at <= now + CLOCK_SKEW), default=0)
    return Checkpoints(next((each.interval for each in said if each.interval), 0), at)


def _weight(requests: Amounts, devices: float) -> float:
    cores = dict(requests).get("cpu", 0) / 1000
    return float(accelerators_in(requests) + devices) or _CPU_WEIGHT * cores


def _devices(cluster: Cluster, pod: Pod) -> float:
    """Those of its claims. Pods that share a claim share its devices."""
    claims = filter(None, (cluster.table(Claim).get((pod.namespace, u.claim)) for u in pod.claims))
    return sum(len(claim.devices) / max(1, len(claim.pods)) for claim in claims)

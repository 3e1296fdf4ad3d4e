"""Which pods Kueue has admitted.

A pod's own marks prove nothing, and a tenant can also name any owner. So a pod counts only beneath
an owner of an admitted Workload, and only while that owner has no more than it was admitted with.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from extender.cluster.controllers import Controllers
from extender.objects.admission import Admission
from extender.objects.pod import Pod
from extender.objects.resources import accelerators_in

_DEEPEST = 6  # it only bounds a forged cycle


@dataclass(slots=True)
class _Allowance:
    admissions: list[Admission] = field(default_factory=list)
    covered: set[str] = field(default_factory=set)  # UIDs, as are `beyond`
    beyond: dict[str, None] = field(default_factory=dict)  # in the order in which they came
    accelerators: int = 0  # of those that are covered

    def has_room(self, accelerators: int) -> bool:
        return len(self.covered) < sum(each.pods for each in self.admissions) and (
            self.accelerators + accelerators <= sum(each.accelerators for each in self.admissions)
        )


class Admitted:
    def __init__(self, pods: Mapping[str, Pod], controllers: Controllers) -> None:
        self._pods, self._controllers = pods, controllers
        self._allowances: dict[tuple[str, str], _Allowance] = {}  # by namespace and owner
        self._seen: dict[str, tuple[_Allowance, int]] = {}  # by UID, with its accelerators

    def __bool__(self) -> bool:
        return bool(self._allowances or self._seen)

    def put(self, old: Admission | None, new: Admission | None) -> set[str]:
        """Returns the owners whose pods have to be looked at again."""
        if new is not None:
            for owner in new.owners:
                allowance = self._allowances.setdefault((new.namespace, owner), _Allowance())
                allowance.admissions.append(new)
        if old is not None:
            for owner in old.owners:
                admissions = self._allowances[old.namespace, owner].admissions
                admissions.remove(old)
                if not admissions:
                    del self._allowances[old.namespace, owner]
        return {owner for each in (old, new) if each for owner in each.owners}

    def covers(self, pod: Pod) -> bool:
        """The first to come are covered. A pod that is on its way out takes up nothing."""
        self.release(pod.uid)
        known = (self._allowances.get((pod.namespace, owner)) for owner in self._owners(pod))
        allowance = next(filter(None, known), None)
        if allowance is None or pod.terminating or pod.finished:
            return allowance is not None
        accelerators = accelerators_in(pod.needs.requests)
        self._seen[pod.uid] = allowance, accelerators
        if not allowance.has_room(accelerators):
            allowance.beyond[pod.uid] = None
            return False
        allowance.covered.add(pod.uid)
        allowance.accelerators += accelerators
        return True

    def release(self, uid: str) -> list[str]:
        """Returns the pods that may be covered in its place."""
        if uid not in self._seen:
            return []
        allowance, accelerators = self._seen.pop(uid)
        if uid not in allowance.covered:
            del allowance.beyond[uid]
            return []
        allowance.covered.remove(uid)
        allowance.accelerators -= accelerators
        return list(allowance.beyond)

    def _owners(self, pod: Pod) -> Iterator[str]:
        """From the pod itself upward. A Spark executor belongs to a pod, its driver."""
        yield from (pod.uid, f"Pod/{pod.name}", f"{pod.controller}/{pod.controller_name}")
        uid = pod.made_by
        for _ in range(_DEEPEST):
            yield uid
            if job := self._controllers.jobs.get(uid):
                yield f"{job.ref.kind}/{job.ref.name}"
            if (maker := job or self._pods.get(uid)) is None:
                break
            uid = maker.made_by
        yield f"Workload/{pod.kueue_workload}"

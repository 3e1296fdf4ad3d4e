"""A replay whose services were placed at random, as by a scheduler that does not pack."""

from random import Random

from extender.simulation.replay import Simulator, _Active


class Scattering(Simulator):
    def _make_pods(self, active: _Active) -> None:
        super()._make_pods(active)
        if active.fate.job.service and not active.fate.stretches:
            [pod] = self.cluster.pending.values()
            nodes = self._kube._with_room(pod)
            self._kube._bind(pod, [Random(active.name).choice(nodes)])

"""Serving a saved cluster: writes change the copy in memory, and nothing else."""

import asyncio

from extender.objects.pod import Pod
from extender.scheduling.writes import Result, Write
from extender.service.leader import clock
from extender.service.replica import Replica
from extender.simulation.memory import apply_write


class SavedReplica(Replica):
    async def run(self) -> None:
        self._lead(self._write)
        await asyncio.Future()

    def unready(self) -> str:
        return "" if self.leader else "starting"

    def adopt(self, pod: Pod) -> bool:
        """With no watch to bring it, the scheduler's copy of a pod is the only one."""
        self._observe(self.cluster.put_pod((pod.namespace, pod.name), pod))
        return True

    async def _write(self, write: Write) -> Result:
        result, changes = apply_write(self.cluster, write, clock())
        self._observe(changes)
        return result

"""Serving a saved cluster: writes change the copy in memory, and nothing else."""

import asyncio
from dataclasses import replace

from extender.lifecycle.writes import Bind, Delete, Result, Write
from extender.objects.pod import Pod
from extender.service.replica import Replica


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
        if isinstance(write, Bind | Delete):
            pod = self.cluster.pods.get(write.pod.uid)
            if pod is None:
                return Result(410, "the pod does not exist")
            after = replace(pod, node=write.node) if isinstance(write, Bind) else None
            self._observe(self.cluster.put_pod((pod.namespace, pod.name), after))
        return Result()

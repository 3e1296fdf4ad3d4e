"""The sandbox's kubelet, with pods that are slow to terminate."""

from extender.sandbox.kubelet import Kubelet


class HoldingKubelet(Kubelet):
    def __init__(self, api):
        super().__init__(api)
        self._held = set()

    def hold(self, *names):
        """Pods of these names will stay terminating until they are released."""
        self._held.update(names)

    def release(self, *names):
        self._held.difference_update(names)
        for pod in self._api.items("Pod"):
            if pod["metadata"]["name"] in names:
                self._sync("MODIFIED", pod)

    def _sync(self, change, pod):
        metadata = pod["metadata"]
        if not ("deletionTimestamp" in metadata and metadata["name"] in self._held):
            super()._sync(change, pod)

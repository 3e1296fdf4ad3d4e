"""The scheduler and the extender that tests share, and the wipe between tests."""

import contextlib

from extender.sandbox.client import ALL_NAMESPACES
from extender.sandbox.components import Extender, KubeScheduler
from extender.sandbox.errors import RequestFailed
from extender.sandbox.process import free_port

# A killed extender need not wait for its own lease, and a refusal is seen in seconds.
FLAGS = ("--no-leader-elect", "--wake-interval", "1")

# Owners come before their pods. Append a kind here if tests leave objects of it behind.
WIPED = ["apps/v1/Deployment", "apps/v1/ReplicaSet", "Job", "Pod", "PodGroup", "CompositePodGroup"]
WIPED += ["PodDisruptionBudget", "ResourceQuota", "Node", "Team"]


class Stack:
    """Keeps both processes running for as long as tests ask for the same flags."""

    def __init__(self, plane):
        self.plane = plane
        self.kubeconfig = plane.write_kubeconfig("extender")
        self.port = free_port()
        self.extender = self.scheduler = None
        self._flags = self._options = None

    def ensure(self, flags=(), options=None):
        options = options or {}
        if flags != self._flags or not self._resumed(self.extender):
            self.replace_extender(flags, wait=False)
        if options != self._options or not self._resumed(self.scheduler):
            self.replace_scheduler(options, wait=False)
        self.extender.wait_ready()
        self.scheduler.wait_ready()

    def replace_extender(self, flags=(), wait=True, **options):
        if self.extender:
            self.extender.kill()
        self._flags = None if options else flags
        options = {"kubeconfig": self.kubeconfig, "port": self.port} | options
        self.extender = Extender(self.plane, [*FLAGS, *flags], **options)
        return self.extender.start(wait)

    def replace_scheduler(self, options, wait=True):
        if self.scheduler:
            self.scheduler.kill()
        self._options = options
        options = {"extender_url": f"http://127.0.0.1:{self.port}"} | options
        self.scheduler = KubeScheduler(self.plane, **options)
        return self.scheduler.start(wait)

    def stop(self):
        for process in filter(None, (self.scheduler, self.extender)):
            process.kill()

    @staticmethod
    def _resumed(process):
        process.resume()
        return process.running


def wipe(api):
    """Deletes all objects of the `WIPED` kinds. Namespaces stay: ending them takes a controller."""
    everywhere = api.within(ALL_NAMESPACES)
    for kind in WIPED:
        try:
            items = everywhere.items(kind)
        except RequestFailed as error:
            if error.status == 404:  # this release does not serve the kind
                continue
            raise
        for item in items:
            if item["metadata"].get("finalizers"):
                _drop_finalizers(api, kind, item["metadata"])
        for namespace in {item["metadata"].get("namespace", "") for item in items}:
            api.within(namespace).delete(kind)


def _drop_finalizers(api, kind, metadata):
    with contextlib.suppress(RequestFailed):  # gone meanwhile
        patch = {"metadata": {"finalizers": None}}
        api.within(metadata.get("namespace", "")).patch(kind, metadata["name"], patch)

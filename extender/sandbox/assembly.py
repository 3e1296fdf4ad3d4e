"""The usual pieces put together, as `gangsat sandbox` and `gangsat demo` run them."""

import contextlib
import signal
from collections.abc import Iterator, Sequence
from types import FrameType

from extender.objects.kind import Json
from extender.sandbox.binaries import Binaries
from extender.sandbox.client import ALL_NAMESPACES
from extender.sandbox.components import Extender, KubeScheduler
from extender.sandbox.kubelet import Kubelet
from extender.sandbox.nodes import HEARTBEAT
from extender.sandbox.plane import ControlPlane

AS_INSTALLED = "--pod-max-in-unschedulable-pods-duration=30s"
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def running_cluster(
    binaries: Binaries,
    objects: Sequence[Json],
    serve_flags: Sequence[str] = (),
    heartbeat: float = HEARTBEAT,
) -> Iterator[ControlPlane]:
    """A control plane that holds `objects`, with gangsat, kube-scheduler and a stand-in kubelet."""
    with ControlPlane(binaries) as plane, Kubelet(plane.api.within(ALL_NAMESPACES), heartbeat):
        extender = Extender(plane, serve_flags).start(wait=False)
        scheduler = KubeScheduler(plane, extender.url, flags=[AS_INSTALLED]).start(wait=False)
        for each in objects:
            plane.api.apply(each)
        extender.wait_ready()
        scheduler.wait_ready()
        yield plane


@contextlib.contextmanager
def signals_interrupt() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP act as Ctrl-C does. Only the first counts, so clean-up finishes."""

    def interrupt(_: int, __: FrameType | None) -> None:
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in _ENDING_SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

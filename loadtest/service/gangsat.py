"""gangsat, as the benchmarks start it."""

from collections.abc import Sequence

from extender.sandbox.components import Extender
from extender.sandbox.plane import ControlPlane


class Gangsat(Extender):
    """With a Lease of its own, so that it need not wait for that of an earlier, killed process."""

    def __init__(self, plane: ControlPlane, flags: Sequence[str] = ()) -> None:
        super().__init__(plane, ["--lease-name", plane.unique("lease"), *flags])

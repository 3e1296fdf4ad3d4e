"""gangsat as the benchmarks start it, and the servers that it is compared with."""

import sys
from collections.abc import Sequence
from pathlib import Path

from extender.sandbox.components import Extender
from extender.sandbox.plane import ControlPlane
from extender.sandbox.process import Process, free_port


class Gangsat(Extender):
    """With a Lease of its own, so that it need not wait for that of an earlier, killed process."""

    def __init__(self, plane: ControlPlane, flags: Sequence[str] = ()) -> None:
        super().__init__(plane, ["--lease-name", plane.unique("lease"), *flags])


class Earlier(Gangsat):
    """The gangsat of another checkout."""

    def __init__(self, plane: ControlPlane, checkout: Path) -> None:
        super().__init__(plane)
        python, *rest = self.command
        self.command = ["env", f"PYTHONPATH={checkout.resolve()}", python, "-P", *rest]


class Echo(Process):
    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        script = str(Path(__file__).with_name("echo.py"))
        super().__init__("echo", [sys.executable, script, str(self.port)], folder)

    def ready(self) -> bool:
        return self.get("/")[0] > 0


class Mock(Process):
    def __init__(self, plane: ControlPlane, gang: int) -> None:
        port, keys = free_port(), plane.credentials
        self.url = f"http://127.0.0.1:{port}"
        arguments = port, gang, plane.server.url, keys.certificate, keys.tokens["extender"]
        script = str(Path(__file__).with_name("mock.py"))
        super().__init__("mock", [sys.executable, script, *map(str, arguments)], plane.folder)

    def ready(self) -> bool:
        return self.get("/")[0] > 0

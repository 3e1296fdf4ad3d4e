"""A child process that logs to a file, can be restarted, and never outlives its parent."""

import contextlib
import os
import secrets
import signal
import socket
import ssl
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import urllib3

from extender.sandbox.errors import SandboxError

START_TIMEOUT = 120.0
STOP_TIMEOUT = 30.0

# `read` returns when the parent's end of the pipe closes, however the parent died. Unlike Linux's
# parent-death signal, this works on macOS too, and does not fire when the starting thread ends.
_GUARD = 'read -r _; kill -s KILL -- "-$0"'

# Below the ports of outgoing connections, one of which could take ours during a restart.
_PORTS = range(11000, 30000)
_ports_given: set[int] = set()


def free_port() -> int:
    """A loopback port that nothing listens on and that this process has not handed out before."""
    while True:
        port = _PORTS[secrets.randbelow(len(_PORTS))]
        if port not in _ports_given:
            with socket.socket() as probe, contextlib.suppress(OSError):
                probe.bind(("127.0.0.1", port))
                _ports_given.add(port)
                return port


def fetch(url: str, tls: ssl.SSLContext | None = None, token: str = "") -> tuple[int, str]:
    """One GET on a new connection. The status is 0 if nothing answered."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    name = None if tls and tls.check_hostname else False
    try:
        with urllib3.PoolManager(ssl_context=tls, assert_hostname=name) as pool:
            response = pool.request("GET", url, headers=headers, retries=False, timeout=5)
    except urllib3.exceptions.HTTPError as error:
        return 0, str(error)
    return response.status, response.data.decode(errors="replace")


def wait_until(done: Callable[[], object], problem: str, timeout: float = START_TIMEOUT) -> None:
    deadline = time.monotonic() + timeout
    while not done():
        if time.monotonic() > deadline:
            raise SandboxError(f"{problem} within {timeout:g} s")
        time.sleep(0.03)


class Process:
    """With a `url`, it is ready once `health` answers. `command` may change between starts."""

    url = ""
    health = "/readyz"
    tls: ssl.SSLContext | None = None
    token = ""

    def __init__(self, name: str, command: list[str], folder: Path) -> None:
        self.name = name
        self.command = command
        self.log = folder / f"{name}.log"
        self._child: subprocess.Popen[bytes] | None = None
        self._guard: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self if self.running else self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def pid(self) -> int:
        if self._child is None:
            raise SandboxError(f"{self.name} was never started")
        return self._child.pid

    def get(self, path: str) -> tuple[int, str]:
        return fetch(self.url + path, self.tls, self.token)

    def ready(self) -> bool:
        return self.get(self.health)[0] == 200 if self.url else self.running

    def start(self, wait: bool = True) -> Self:
        if self.running:
            raise SandboxError(f"{self.name} is already running")
        self.kill()  # what is left of a child that died by itself
        with self.log.open("ab") as log:
            # In a session of its own, Ctrl-C reaches only the parent, which stops things in order.
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        return self.wait_ready() if wait else self

    def wait_ready(self, timeout: float = START_TIMEOUT) -> Self:
        deadline = time.monotonic() + timeout
        while not self.ready():
            if not self.running or time.monotonic() > deadline:
                problem = f"was not ready after {timeout:g} s" if self.running else "exited"
                self.kill()
                raise SandboxError(f"{self.name} {problem}. The end of {self.log}:\n{self.tail()}")
            time.sleep(0.05)
        return self

    def stop(self, timeout: float = STOP_TIMEOUT) -> int | None:
        """SIGTERM, then SIGKILL after `timeout`. Returns the exit code."""
        if self._child is None:
            return None
        self._child.terminate()
        self.resume()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout)
        self.kill()
        return self._child.returncode

    def kill(self) -> None:
        """SIGKILL for the child and whatever it started."""
        if self._child is None or self._guard is None:
            return
        guard, self._guard = self._guard, None
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        guard.kill()
        guard.communicate()
        self._child.wait()

    def restart(self, wait: bool = True) -> Self:
        """A crash and a new start, on the same port."""
        self.kill()
        return self.start(wait)

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def tail(self, lines: int = 30) -> str:
        if not self.log.exists():
            return ""
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 1000 * lines))
            return "\n".join(log.read().decode(errors="replace").splitlines()[-lines:])

    def _signal(self, number: int) -> None:
        if self.running:
            os.killpg(self.pid, number)

"""A child process that logs to a file, can be restarted, and never outlives its parent."""

import contextlib
import http.client
import os
import secrets
import signal
import socket
import ssl
import subprocess
import time
import urllib.parse
from collections.abc import Mapping
from pathlib import Path
from typing import Self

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


def fetch(
    url: str, tls: ssl.SSLContext | None = None, token: str = "", timeout: float = 5.0
) -> tuple[int, str]:
    """One GET that ignores proxy settings. The status is 0 if nothing answered."""
    parts = urllib.parse.urlsplit(url)
    connection = connect(url, tls, timeout)
    try:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("GET", f"{parts.path}?{parts.query}".rstrip("?"), headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")
    except (OSError, http.client.HTTPException) as error:
        return 0, str(error)
    finally:
        connection.close()


def connect(
    url: str, tls: ssl.SSLContext | None, timeout: float | None
) -> http.client.HTTPConnection:
    parts = urllib.parse.urlsplit(url)
    if parts.scheme == "https":
        return http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=tls)
    return http.client.HTTPConnection(parts.netloc, timeout=timeout)


class Process:
    """Subclasses say when they are ready. `command` and `env` may change between starts."""

    def __init__(
        self, name: str, command: list[str], folder: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self.command = command
        self.env = dict(env or {})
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

    def ready(self) -> bool:
        return self.running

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
                env=os.environ | self.env,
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

"""Running the command line and kubectl as a user would."""

import os
import subprocess
import sys

import psutil

GANGSAT = [sys.executable, "-m", "extender"]


def run(command, *, env=None, cwd=None, exits=0):
    """Returns all that the command printed, on a terminal wide enough not to wrap it."""
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | {"COLUMNS": "300"} | (env or {}),
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=180,
    )
    assert done.returncode == exits, done.stdout
    return done.stdout


def kubectl(plane, *arguments, exits=0):
    command = [plane.binaries.path("kubectl"), "--kubeconfig", plane.kubeconfig]
    return run([*command, "--cache-dir", plane.folder / "kubectl", *arguments], exits=exits)


def gangsat(cluster, *arguments, exits=0):
    """In the test's namespace, with an administrator's rights."""
    scope = (
        ["-n", cluster.namespace] if arguments[0] in ("status", "hold", "release", "bump") else []
    )
    return run(
        [*GANGSAT, *arguments, *scope, "--kubeconfig", cluster.plane.kubeconfig], exits=exits
    )


def ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

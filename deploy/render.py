"""Writes the kustomize manifests from the Helm chart, which is their only source."""

import shutil
import subprocess
import sys
from pathlib import Path

from extender.sandbox.binaries import cache_folder, installed
from extender.sandbox.errors import SandboxError

DEPLOY = Path(__file__).resolve().parent
RENDERED = {
    "second-scheduler": DEPLOY / "manifests.yaml",
    "default-scheduler": DEPLOY / "default-scheduler" / "manifests.yaml",
}
_HEADER = "# Rendered from deploy/chart by `make manifests`. Change the chart, not this file.\n"
TOOLS = {"helm": "kubernetes-helm", "prometheus": "prometheus"}  # program: package


def find_tool(program: str) -> str:
    """The path of one of `TOOLS`: on PATH, else in the cache, where it is installed once."""
    prefix = cache_folder() / program
    return shutil.which(program) or str(installed(prefix, program, [TOOLS[program]]) / program)


def render(*options: str) -> str:
    """The chart's manifests under these options of `helm template`."""
    command = [find_tool("helm"), "template", "gangsat", str(DEPLOY / "chart")]
    command += ["--namespace=gangsat-system", "--kube-version=1.34.3", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SandboxError(done.stderr.strip())
    return done.stdout


if __name__ == "__main__":
    try:
        for mode, path in RENDERED.items():
            path.write_text(_HEADER + render(f"--set=mode={mode}"))
    except SandboxError as error:
        sys.exit(f"error: {error}")

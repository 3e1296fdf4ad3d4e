"""Builds the wheel and the packaged chart into dist/, and the image, all at the package's version.

ENGINE chooses among docker, podman and buildah, and BUILD_ARGS adds options to its build.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from render import DEPLOY, find_tool

ROOT = DEPLOY.parent
ENGINES = ("docker", "podman", "buildah")


def release(repository: str = "gangsat") -> None:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    image, dist = f"{repository}:{version}", ROOT / "dist"
    if not (engine := os.environ.get("ENGINE") or next(filter(shutil.which, ENGINES), "")):
        sys.exit(f"error: building the image needs one of {', '.join(ENGINES)}")
    _run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", f"--wheel-dir={dist}", ROOT)
    with tempfile.TemporaryDirectory() as folder:
        chart = shutil.copytree(DEPLOY / "chart", Path(folder) / "gangsat")
        values = chart / "values.yaml"
        values.write_text(
            values.read_text().replace(f"image: gangsat:{version}", f"image: {image}")
        )
        _run(find_tool("helm"), "package", chart, f"--destination={dist}")
    options = shlex.split(os.environ.get("BUILD_ARGS", ""))
    _run(engine, "build", *options, "-f", DEPLOY / "Dockerfile", "-t", image, ROOT)
    print(f"Built the image {image}, and the wheel and the chart in {dist}")


def _run(*command: object) -> None:
    if code := subprocess.run(list(map(str, command))).returncode:
        sys.exit(code)


if __name__ == "__main__":
    release(*sys.argv[1:])

"""Installs that start from the repository: the Dockerfile's steps, and a git URL.

No container engine is needed, and nothing is downloaded: each new environment borrows the
libraries of the one that runs the tests.
"""

import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from extender.sandbox.shipped import read_manifests, shipped
from tests.e2e.harness.commands import run

ROOT = shipped(".").resolve()
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_NO_DEPS": "1",
    "PIP_IGNORE_INSTALLED": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


def lend_libraries(venv):
    """A folder that a .pth file names has its own .pth files ignored, so the checkout stays out."""
    [site] = venv.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))


def test_the_dockerfiles_steps_install_a_whole_gangsat_for_a_user_who_is_not_root(tmp_path):
    lines = (ROOT / "deploy/Dockerfile").read_text().splitlines()
    steps = [line.split(" ", 1) for line in lines if line and not line.startswith("#")]
    source, venv = tmp_path / "source", tmp_path / "opt/gangsat"
    source.mkdir()
    for instruction, text in steps:
        if instruction == "COPY" and not text.startswith("--from"):
            *names, target = text.split()
            for name in names:
                copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                copy(ROOT / name, source / target)
        elif instruction == "RUN":
            python, *arguments = text.replace("/opt/gangsat", str(venv)).split()
            assert python == "python"
            run([sys.executable, *arguments], cwd=source, env=OFFLINE)
            lend_libraries(venv)
    shutil.rmtree(source)

    last = dict(steps)
    [program] = json.loads(last["ENTRYPOINT"])
    command = [venv / "bin" / program, *json.loads(last["CMD"]), "--help"]
    assert "--beside-lease" in run(command, cwd=tmp_path)
    assert list(venv.glob("lib/*/site-packages/extender/sandbox/data/deploy/crds/podgroups.yaml"))
    for part in ("ui/static", "ui/templates", "views/templates"):
        [folder] = venv.glob(f"lib/*/site-packages/extender/{part}")
        assert sorted(os.listdir(folder)) == sorted(os.listdir(ROOT / "extender" / part))
    assert last["COPY"] == "--from=build /opt/gangsat /opt/gangsat"
    assert last["ENV"].startswith("PATH=/opt/gangsat/bin:")
    [deployment] = (o for o in read_manifests(ROOT / "deploy") if o["kind"] == "Deployment")
    user = deployment["spec"]["template"]["spec"]["securityContext"]
    assert last["USER"] == f"{user['runAsUser']}:{user['runAsGroup']}" != "0:0"


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_an_install_from_a_git_url_runs_the_demo_outside_the_checkout(tmp_path):
    venv = tmp_path / "venv"
    run([sys.executable, "-m", "venv", "--without-pip", venv])
    lend_libraries(venv)
    python = venv / "bin/python"
    run([python, "-m", "pip", "install", "--no-compile", f"git+{ROOT.as_uri()}"], env=OFFLINE)
    bare = {"GANGSAT_BIN_DIR": "", "PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}

    shown = run([venv / "bin/gangsat", "demo"], env=bare, cwd=tmp_path)

    assert all(name in shown for name in ["driver", "worker-3", "finetune-0"])
    where = run([python, "-c", "import extender; print(extender.__file__)"], cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(venv)

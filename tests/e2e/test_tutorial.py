"""The tutorial's commands print what it shows, in the sandbox that it starts."""

import re
import shlex
import subprocess
from functools import partial

from tests.e2e.harness.commands import GANGSAT, run
from tests.e2e.harness.waiting import eventually
from tests.extender.views.helpers import ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text()
STEPS = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", PAGE, re.M)
READING = ("gangsat top", "gangsat explain", "kubectl get")


def shows(call, shown):
    """The page leaves lines out, but keeps their order."""
    printed = (line.split() for line in call().splitlines())
    return all(line.split() in printed for line in shown.splitlines())


def test_the_tutorial_prints_what_it_shows(binaries, tmp_path):
    flags = re.search(r"make sandbox ARGS='(.*)'", PAGE)[1].split()
    programs = {
        "gangsat": GANGSAT,
        "kubectl": [binaries.path("kubectl"), "--cache-dir", tmp_path / "kubectl"],
    }
    sandbox = subprocess.Popen([*GANGSAT, "sandbox", *flags], stdout=subprocess.PIPE, text=True)
    try:
        export = next(line for line in sandbox.stdout if line.startswith("export KUBECONFIG="))
        variables = {"KUBECONFIG": export.strip().partition("=")[2]}
        for command, shown in STEPS:
            program, *arguments = shlex.split(command)
            call = partial(run, [*programs[program], *arguments], env=variables, cwd=ROOT)
            if command.startswith(READING):
                eventually(partial(shows, call, shown), command, timeout=150)
            else:
                assert shows(call, shown), command
    finally:
        sandbox.terminate()
        sandbox.communicate()

    assert len(STEPS) > 10

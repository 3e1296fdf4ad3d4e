import signal
import subprocess
import sys

import psutil
import pytest

from extender.sandbox.errors import SandboxError
from extender.sandbox.process import Process
from tests.e2e.harness.commands import ended
from tests.e2e.harness.waiting import eventually

PARENT = """
import pathlib, sys
from extender.sandbox.process import Process
child = Process("child", ["sh", "-c", "sleep 600 & wait"], pathlib.Path(sys.argv[1])).start()
print(child.pid, flush=True)
sys.stdin.read()
"""


def test_a_child_and_its_own_children_end_when_the_parent_is_killed(tmp_path):
    command = [sys.executable, "-c", PARENT, str(tmp_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        family = [child, *eventually(child.children)]
        parent.kill()
    assert eventually(lambda: all(map(ended, family)))


def test_a_child_that_exits_while_starting_is_reported_with_its_log(tmp_path):
    class NeverReady(Process):
        def ready(self):
            return False

    with pytest.raises(SandboxError, match=r"(?s)broken exited.*no such flag"):
        NeverReady("broken", ["sh", "-c", "echo no such flag"], tmp_path).start()


def test_a_paused_child_can_be_stopped_and_started_again(tmp_path):
    with Process("sleeper", ["sleep", "600"], tmp_path) as child:
        first = psutil.Process(child.pid)
        child.pause()
        eventually(lambda: first.status() == psutil.STATUS_STOPPED)
        assert child.stop() == -signal.SIGTERM
        assert child.start().pid != first.pid
    assert not child.running

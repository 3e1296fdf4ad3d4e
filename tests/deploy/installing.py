"""A cluster to install into: a page's commands run in a shell, and containers as processes."""

import base64
import os
import re
import shutil
import sys
from pathlib import Path

import yaml

from extender.sandbox.components import Extender, KubeScheduler
from extender.sandbox.process import fetch, free_port
from extender.sandbox.shipped import shipped
from tests.e2e.harness.commands import run
from tests.e2e.harness.rights import NAMESPACE, service_account_token


def blocks(page, heading, language="sh"):
    """The code blocks between that heading and the next."""
    section = re.split(r"^#+ ", shipped(page).read_text(), flags=re.MULTILINE)
    [text] = (each for each in section if each.startswith(f"{heading}\n"))
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


class Site:
    def __init__(self, plane, folder, helm):
        self.plane = plane
        self.folder = folder
        self.api = plane.api.within(NAMESPACE)
        for name in ("deploy", "scheduler-config"):
            shutil.copytree(shipped(name), folder / name, symlinks=True)
        for edited in (folder / "deploy").glob("**/kustomization.yaml"):  # as the page asks
            release = f"releases/1.{plane.binaries.minor} "
            edited.write_text(edited.read_text().replace("releases/1.34 ", release))
        programs = (sys.executable, plane.binaries.path("kubectl"), helm)
        path = [*(str(Path(each).parent) for each in programs), os.environ["PATH"]]
        self._env = {
            "KUBECONFIG": str(plane.kubeconfig),
            "HOME": str(plane.folder),
            "PATH": os.pathsep.join(path),
        }

    def shell(self, script):
        return run(["sh", "-ec", script], env=self._env, cwd=self.folder)

    def containers(self, name="gangsat"):
        deployment = self.api.get("apps/v1/Deployment", name)
        return deployment["spec"]["template"]["spec"]["containers"]

    def account(self):
        token = service_account_token(self.plane, NAMESPACE, "gangsat")
        return self.plane.write_kubeconfig("account", token=token)

    def scheduler_user(self):
        """A kubeconfig with the rights of the cluster's own scheduler."""
        path = self.plane.write_kubeconfig()
        config = yaml.safe_load(path.read_text())
        config["users"][0]["user"]["as"] = "system:kube-scheduler"
        path.write_text(yaml.safe_dump(config))
        return path

    def mount_secret(self, name):
        (folder := self.folder / "tls").mkdir()
        for key, data in self.api.get("Secret", name)["data"].items():
            (folder / key).write_bytes(base64.b64decode(data))

    def gangsat(self, name="gangsat"):
        """The Deployment's container, stopped, on loopback. It is ready when its probe passes."""
        container, probes = self.containers(name)[0], free_port()
        command, *flags = (
            each.replace("$(POD_IP)", "127.0.0.1")
            .replace("/etc/gangsat", str(self.folder))
            .replace("=8080", f"={probes}")
            for each in container["args"]
            if each != "--port=8888"
        )
        probe = container["readinessProbe"]["httpGet"]
        assert (command, probe["port"]) == ("serve", 8080)
        process = Extender(self.plane, flags, kubeconfig=self.account())
        process.ready = lambda: fetch(f"http://127.0.0.1:{probes}{probe['path']}")[0] == 200
        return process

    def scheduler(self, text, kubeconfig, flags=(), port=0):
        """kube-scheduler with that configuration, but for its addresses and paths."""
        text = re.sub(r"//[\d.]+:8888", f"//127.0.0.1:{port}", text)
        config = yaml.safe_load(text.replace("/etc/kubernetes", str(self.folder)))
        config["clientConnection"]["kubeconfig"] = str(kubeconfig)
        flags = [each for each in flags if not each.startswith("--config=")]
        process = KubeScheduler(self.plane, None, flags=flags)
        process.config.write_text(yaml.safe_dump(config))
        return process.start(wait=False)

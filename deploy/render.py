"""Writes the kustomize manifests from the Helm chart, which is their only source."""

import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from extender.sandbox.binaries import cache_folder, installed
from extender.sandbox.errors import SandboxError

DEPLOY = Path(__file__).resolve().parent
RENDERED = {
    "second-scheduler": DEPLOY / "manifests.yaml",
    "default-scheduler": DEPLOY / "default-scheduler" / "manifests.yaml",
}
_TAGS = "1.29.15 1.30.14 1.31.14 1.32.10 1.33.6 1.34.3 1.35.0 1.36.0 1.37.0".split()  # noqa: SIM905
BETA_DEVICES = "--api-versions=resource.k8s.io/v1beta1/ResourceClaim"
# Each folder of deploy/releases, with the options under which the chart renders the same.
RELEASES = {
    **{tag[:4]: [f"--kube-version={tag}", "--api-versions=v1/Pod"] for tag in _TAGS},
    **{f"{tag[:4]}-dra": [f"--kube-version={tag}", BETA_DEVICES] for tag in _TAGS[3:5]},
}
# The Deployment, if it holds a kube-scheduler.
_BESIDE = {"kind": "Deployment", "annotationSelector": "app.kubernetes.io/component=scheduler"}
_HEADER = "# Rendered from deploy/chart by `make manifests`. Change the chart, not this file.\n"
TOOLS = {"helm": "kubernetes-helm", "prometheus": "prometheus"}  # program: package


def find_tool(program: str) -> str:
    """The path of one of `TOOLS`: on PATH, else in the cache, where it is installed once."""
    prefix = cache_folder() / program
    return shutil.which(program) or str(installed(prefix, program, [TOOLS[program]]) / program)


def render(*options: str, usual: tuple[str, ...] = ("--kube-version=1.34.3", "--no-hooks")) -> str:
    """The chart's manifests under these options of `helm template`."""
    command = [find_tool("helm"), "template", "gangsat", str(DEPLOY / "chart")]
    command += ["--namespace=gangsat-system", *usual, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SandboxError(done.stderr.strip())
    return done.stdout


def by_name(text: str) -> dict[tuple[str, str], dict]:
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(text) if o}


def files() -> dict[Path, str]:
    """Every file that is rendered, with its text."""
    found = {}
    hooks = by_name(
        render("--show-only=templates/uninstall.yaml", usual=("--kube-version=1.34.3",))
    )
    for mode, path in RENDERED.items():
        documents = render(f"--set=mode={mode}").split("---\n")
        [account] = (text for text in documents if "\nkind: ServiceAccount\n" in text)
        documents.remove(account)
        found[path] = "---\n".join(documents)
        found[path.with_name("account.yaml")] = _account(yaml.safe_load(account), hooks)
    usual = by_name(render())
    for name, options in RELEASES.items():
        component = _component(usual, by_name(render(*options)))
        found[DEPLOY / "releases" / name / "kustomization.yaml"] = _dump(component)
    return {path: _HEADER + text for path, text in found.items()}


def _account(account: dict, hooks: dict[tuple[str, str], dict]) -> str:
    """kubectl runs no hook, so gangsat resumes jobs as it stops, with rights that outlast it."""
    role, binding = (
        hooks[kind, "gangsat-resume"] for kind in ("ClusterRole", "ClusterRoleBinding")
    )
    for each in (role, binding):
        each["metadata"].pop("annotations", None)
    binding["subjects"][0]["name"] = account["metadata"]["name"]
    return "---\n".join(map(_dump, (account, role, binding)))


def _component(usual: dict[tuple[str, str], dict], wanted: dict[tuple[str, str], dict]) -> dict:
    """What turns the usual manifests into the wanted ones. A patch with no target does nothing."""
    patches = []
    for (kind, name), each in usual.items():
        target = {"kind": kind, "name": name}
        head = {"apiVersion": each["apiVersion"], "kind": kind, "metadata": {"name": name}}
        if (kind, name) not in wanted:
            patches.append({"target": target, "patch": _dump(head | {"$patch": "delete"})})
        elif kind == "ConfigMap" and each != wanted[kind, name]:
            patch = head | {"data": wanted[kind, name]["data"]}
            patches.append({"target": target, "patch": _dump(patch)})
        elif kind == "Deployment":
            patches += _scheduler_patches(each, wanted[kind, name])
    return {
        "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "kind": "Component",
        "patches": patches,
    }


def _scheduler_patches(usual: dict, wanted: dict) -> list[dict]:
    template = wanted["spec"]["template"]
    scheduler = template["spec"]["containers"][1]
    container = {key: scheduler[key] for key in ("name", "image", "command")}
    patch = {key: usual[key] for key in ("apiVersion", "kind")} | {"metadata": {"name": "gangsat"}}
    containers = [{"name": "gangsat"}, container]
    patch["spec"] = {
        "template": {"metadata": template["metadata"], "spec": {"containers": containers}}
    }
    return [{"target": _BESIDE, "patch": _dump(patch)}]


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def _dump(document: dict) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False)


if __name__ == "__main__":
    try:
        for path, text in files().items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    except SandboxError as error:
        sys.exit(f"error: {error}")

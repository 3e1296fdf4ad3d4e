"""Running the read-only commands in this process."""

import json
from pathlib import Path

from typer.testing import CliRunner

from extender.cli import app
from extender.objects.names import SIZES_ANNOTATION
from extender.sandbox.builders import GPU, PRIORITIES, pod, priority_classes
from tests.e2e.harness.cluster import flatten

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples"


def gangsat(*arguments, exits=0, stdin=None, kubeconfig="/nonexistent"):
    """No cluster but the one in `kubeconfig` can be reached."""
    env = {"KUBECONFIG": str(kubeconfig), "KUBERNETES_SERVICE_HOST": None}
    result = CliRunner().invoke(
        app, list(map(str, arguments)), input=stdin, env=env, catch_exceptions=False
    )
    assert result.exit_code == exits, result.output
    return result


def as_json(*arguments, **options):
    return json.loads(gangsat(*arguments, "-o", "json", **options).stdout)


def plans(*arguments, **options):
    """By group, and without the one key that differs from run to run."""
    found = as_json("plan", *arguments, **options)["plans"]
    return {plan["group"]: {k: v for k, v in plan.items() if k != "seconds"} for plan in found}


def manifest(*objects):
    """For standard input, with the usual priority classes."""
    return json.dumps([*priority_classes(), *flatten(objects)])


def within(namespace, *objects):
    return [o | {"metadata": o["metadata"] | {"namespace": namespace}} for o in flatten(objects)]


def sized_job():
    """A suspended Job of two pods, each of 8 GPUs or else 2."""
    annotations = {SIZES_ANNOTATION: json.dumps([{GPU: 8}, {GPU: 2}])}
    template = {"spec": pod("fit", priority="high")["spec"]}
    spec = {
        "suspend": True,
        "parallelism": 2,
        "podReplacementPolicy": "Failed",
        "template": template,
    }
    metadata = {"name": "fit", "annotations": annotations}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def rows(text):
    return [line.split() for line in text.splitlines()]


def stored(*objects, created="2030-01-01T00:00:00Z"):
    """As if from an API server, so that they are taken as they are. The UID is the name."""
    found = []
    for raw in flatten(objects):
        meta = {
            "uid": raw["metadata"]["name"],
            "resourceVersion": "1",
            "creationTimestamp": created,
        }
        found.append(raw | {"metadata": meta | raw["metadata"]})
        if name := raw.get("spec", {}).get("priorityClassName"):
            found[-1]["spec"] = raw["spec"] | {"priority": PRIORITIES[name]}
    return found

"""Each file of examples/jobs plans as its comment and its page say."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from extender.cli import app

EXAMPLES = Path(__file__).parents[3] / "examples"
PLACED = {  # file: how many pods each of its trees places
    "coscheduling": {"allreduce": 2},
    "job": {"train": 3},
    "job-scheduling": {"train": 3},
    "jobset": {"pretrain": 5},
    "kueue": {"queued": 4},
    "leaderworkerset": {"inference-0": 3, "inference-1": 3},
    "pytorch": {"finetune": 3},
    "ray": {"rollout": 3},
    "spark": {"etl": 1},
    "volcano": {"ray": 3},
    "workload": {"tune-all": 3},
}
TINY = (
    "{apiVersion: v1, kind: Node, metadata: {name: n, labels: {example.com/rack: r}}, status: %s}"
)
every_example = pytest.mark.parametrize(
    "name", sorted(path.stem for path in (EXAMPLES / "jobs").glob("*.yaml") if path.stem != "sizes")
)


def plans(name, cluster, exits):
    runner, path = CliRunner(), str(EXAMPLES / "jobs" / f"{name}.yaml")
    text = None
    if name == "workload":
        path, text = "-", runner.invoke(app, ["convert", "-f", path, "--to", "gangsat"]).stdout
    result = runner.invoke(app, ["plan", "-f", str(cluster), "-f", path, "-o", "json"], input=text)
    assert result.exit_code == exits, result.output
    return {
        plan["group"].removeprefix("default/"): plan for plan in json.loads(result.stdout)["plans"]
    }


@every_example
def test_it_fits_the_example_cluster(name):
    found = plans(name, EXAMPLES / "cluster.yaml", exits=0)
    assert {group: len(plan["placements"]) for group, plan in found.items()} == PLACED[name]
    assert {plan["outcome"] for plan in found.values()} == {"Placed"}


@every_example
def test_nothing_is_placed_where_only_its_first_pod_fits(name, tmp_path):
    cluster = tmp_path / "cluster.yaml"
    gpus = 0 if name == "leaderworkerset" else 8
    cluster.write_text(TINY % f"{{capacity: {{cpu: 8, memory: 32Gi, nvidia.com/gpu: {gpus}}}}}")
    found = plans(name, cluster, exits=1)
    assert {group: plan["outcome"] for group, plan in found.items()} == dict.fromkeys(
        PLACED[name], "Unschedulable"
    )

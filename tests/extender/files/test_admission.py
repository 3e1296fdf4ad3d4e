"""A pod from a file reads the same as that pod from a real API server."""

import json

from extender.files import load
from extender.translate.needs import REQUIRED
from extender.translate.pod import read_pod
from tests.e2e.harness.releases import needs


def container(name="main", requests=None, limits=None, **fields):
    resources = {"requests": requests, "limits": limits}
    return {"name": name, "image": "pause", "resources": resources} | fields


TERM = {"topologyKey": "rack", "labelSelector": {"matchLabels": {"app": "a"}}}
SPECS = {
    "limits": {"containers": [container("a", {"cpu": "1"}, {"cpu": "2", "x.io/gpu": 1})]},
    "rounding": {"containers": [container(n, {"cpu": "100u", "memory": "1.3Ki"}) for n in "abc"]},
    "init": {"initContainers": [container("a", limits={"memory": "1e9"}, restartPolicy="Always")]},
    "pod-level": {
        "containers": [container(requests={"cpu": "1"})],
        "resources": {"limits": {"cpu": "4", "memory": "1Gi"}},
    },
    "host": {"hostNetwork": True, "containers": [container(ports=[{"containerPort": 80}])]},
    "priority": {"priorityClassName": "high-polite"},
    "affinity": {
        "affinity": {
            "podAffinity": {REQUIRED: [TERM | {"matchLabelKeys": ["job", "absent"]}]},
            "podAntiAffinity": {REQUIRED: [TERM | {"mismatchLabelKeys": ["job"]}]},
        }
    },
    "spread": {
        "topologySpreadConstraints": [
            TERM | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "matchLabelKeys": ["job"]}
        ]
    },
}


def test_defaults_match_the_api_servers(api, control_plane, tmp_path):
    needs(control_plane, 34, "pod-level resources")
    tolerant = {"containers": [container()], "tolerations": [{"operator": "Exists"}]}
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "namespace": api.namespace, "labels": {"job": "j"}},
            "spec": tolerant | spec,
        }
        for name, spec in SPECS.items()
    ]
    (path := tmp_path / "pods.json").write_text(json.dumps(pods))
    classes = [api.get("PriorityClass", "high-polite")]

    def facts(objects):
        return {
            p.name: (p.needs, p.priority, p.may_preempt, p.error) for p in map(read_pod, objects)
        }

    assert facts(load([str(path)], classes)) == facts(map(api.create, pods))

"""Seeded nodes, volumes and pods that use every rule, as JSON that the API server accepts."""

import random

from extender.sandbox.builders import GPU, RACK, node, pod
from tests.extender.planning.rules.builders import (
    HOST,
    REQUIRED,
    bound_volume,
    container,
    mounting,
)

ZONE = "topology.kubernetes.io/zone"
NODE_LABELS = {ZONE: ["z0", "z1", "z2"], RACK: ["r0", "r1", "r2", "r3"], "size": ["1", "5", "x"]}
POD_LABELS = {"app": ["a", "b", "c", "d", "e", "rare"], "tier": ["front", "back"]}
TAINTS = [
    {"key": key, "value": value, "effect": effect}
    for key, value, effect in [
        ("pool", "a", "NoSchedule"),
        ("pool", "b", "NoExecute"),
        ("soft", "a", "PreferNoSchedule"),
    ]
]
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
RUNTIME = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "with-overhead"},
    "handler": "sandboxed",
    "overhead": {"podFixed": {"cpu": "750m", "memory": "1Gi"}},
}


class Generator(random.Random):
    """`namespaces` have the labels team=0, team=1 and so on."""

    def __init__(self, seed, namespaces):
        super().__init__(seed)
        self.namespaces = namespaces
        self.names = [f"node-{i}" for i in range(14)]
        self.claims = [f"disk-{seed}-{i}" for i in range(8)]

    def nodes(self):
        return [self._node(name) for name in self.names]

    def volumes(self):
        """In the first namespace. The last claim does not exist."""
        terms = ([self._node_term() for _ in range(self.randrange(3))] for _ in self.claims)
        items = [bound_volume(name, *next(terms)) for name in self.claims[:-1]]
        for _, claim in items:
            claim["metadata"]["namespace"] = self.namespaces[0]
        return [item for pair in items for item in pair]

    def running(self, name):
        built = self._pod(name, repels=0.15, node=self.choice(self.names))
        built["metadata"]["labels"] = self._labels(POD_LABELS | {"app": POD_LABELS["app"][:-1]})
        if self._chance(0.2):  # in mid-resize
            has = {"cpu": self._cpu()}
            report = {"name": "main", "allocatedResources": has, "resources": {"requests": has}}
            refused = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
            del built["spec"]["containers"][1:]
            built["spec"]["containers"][0]["resources"] = {"requests": {"cpu": self._cpu()}}
            built["spec"].pop("initContainers", None)
            built["status"] = {
                "containerStatuses": [report],
                "conditions": [refused] if self._chance(0.3) else [],
            }
        elif self._chance(0.1):
            built["status"] = {"phase": self.choice(["Succeeded", "Failed"])}
        return built

    def pending(self, name):
        built = self._pod(name, repels=0.25)
        spec = built["spec"]
        if self._chance(0.25):
            spec["affinity"]["podAffinity"] = {REQUIRED: self._some(self._pod_term)}
        if self._chance(0.2):
            terms = {"nodeSelectorTerms": self._some(self._node_term)}
            spec["affinity"]["nodeAffinity"] = {REQUIRED: terms}
        if self._chance(0.1):
            spec["nodeSelector"] = {ZONE: self.choice(NODE_LABELS[ZONE])}
        if self._chance(0.35):
            keys = self.sample([HOST, ZONE, RACK], self.choice([1, 1, 2]))
            spec["topologySpreadConstraints"] = [self._spread(key) for key in keys]
        if self._chance(0.25) and built["metadata"]["namespace"] == self.namespaces[0]:
            spec["volumes"] = mounting(*self.sample(self.claims, self.choice([1, 1, 2])))
        tolerations = [*TAINTS, {"operator": "Exists"}, {"key": "pool", "operator": "Exists"}]
        spec["tolerations"] = self.sample(tolerations, self.randrange(3))
        return built

    def _node(self, name):
        taints = self.sample(TAINTS, self.choice([0, 0, 0, 1]))
        cordoned = self._chance(0.07)
        return node(
            name,
            self.choice([0, 4, 8]),
            cpu=self.choice([8, 12, 16]),
            memory=self.choice(["12Gi", "24Gi"]),
            labels=self._labels(NODE_LABELS),
            resources={"pods": self.choice(["3", "110", "110", "110"])},
            taints=taints + [CORDON] * cordoned,  # as the node controller would add it
            unschedulable=cordoned,
        )

    def _pod(self, name, repels, **options):
        main, *more = (self._container(n) for n in ["main", "second"][: self.choice([1, 1, 2])])
        spec = {"containers": [main, *more], "affinity": {}}
        if self._chance(0.15):
            gpus = {GPU: str(self.randint(1, 4))}
            main["resources"]["limits"] = gpus
        if self._chance(0.3):
            spec["initContainers"] = [
                self._container(f"init-{i}", self._chance(0.5)) for i in range(self.randint(1, 3))
            ]
        elif self._chance(0.2):
            spec["resources"] = {"requests": {"cpu": str(self.randint(4, 7))}}
        if self._chance(0.3):
            self.choice([main, *spec.get("initContainers", [])])["ports"] = [self._port()]
        if self._chance(0.2):
            spec["runtimeClassName"] = RUNTIME["metadata"]["name"]
        if self._chance(repels):
            spec["affinity"]["podAntiAffinity"] = {REQUIRED: self._some(self._pod_term)}
        built = pod(name, labels=self._labels(POD_LABELS), **spec, **options)
        built["metadata"]["namespace"] = self.choice([self.namespaces[0], *self.namespaces])
        return built

    def _container(self, name, sidecar=False):
        requests = {"cpu": self._cpu(), "memory": f"{self.randint(0, 12) * 256}Mi"}
        return container(name, sidecar=sidecar, **{k: requests[k] for k in self._labels(requests)})

    def _cpu(self):
        return f"{self.randint(0, 8) * 250}m"

    def _port(self):
        return {
            "containerPort": 80,
            "hostPort": self.choice([80, 80, 81]),
            "protocol": self.choice(["TCP", "TCP", "UDP"]),
            "hostIP": self.choice(["", "0.0.0.0", "10.0.0.1", "10.0.0.2"]),
        }

    def _node_term(self):
        if self._chance(0.15):
            operator, values = self.choice(["In", "NotIn"]), [self.choice(self.names)]
            return {
                "matchFields": [{"key": "metadata.name", "operator": operator, "values": values}]
            }
        if self._chance(0.15):
            compared = {"key": "size", "operator": self.choice(["Gt", "Lt"]), "values": ["3"]}
            return {"matchExpressions": [compared]}
        return {"matchExpressions": self._some(lambda: self._requirement(NODE_LABELS))}

    def _pod_term(self):
        term = {"topologyKey": self.choice([HOST, HOST, RACK, ZONE])} | self._selecting()
        if self._chance(0.2):
            term["namespaces"] = [self.choice(self.namespaces)]
        if self._chance(0.25):
            term["namespaceSelector"] = self.choice([{}, {"matchLabels": {"team": "1"}}])
        return term

    def _spread(self, key):
        constraint = self._selecting() | {
            "topologyKey": key,
            "maxSkew": self.choice([1, 1, 2]),
            "whenUnsatisfiable": "ScheduleAnyway" if self._chance(0.1) else "DoNotSchedule",
            "nodeAffinityPolicy": self.choice([None, "Honor", "Ignore"]),
            "nodeTaintsPolicy": self.choice([None, "Honor", "Ignore"]),
        }
        if constraint["whenUnsatisfiable"] == "DoNotSchedule" and self._chance(0.25):
            constraint["minDomains"] = self.randint(2, 5)
        return constraint

    def _selecting(self):
        """A `labelSelector`, now and then null or empty, or with `matchLabelKeys`."""
        if self._chance(0.1):
            return {"labelSelector": self.choice([None, {}])}
        if self._chance(0.5):
            selector = {"matchLabels": {"app": self.choice(POD_LABELS["app"])}}
            keys = {"matchLabelKeys": ["tier"]} if self._chance(0.2) else {}
            return {"labelSelector": selector} | keys
        return {"labelSelector": {"matchExpressions": [self._requirement(POD_LABELS)]}}

    def _requirement(self, labels):
        key = self.choice(list(labels))
        operator = self.choice(["In", "In", "In", "NotIn", "Exists", "DoesNotExist"])
        values = self.sample(labels[key], self.randint(1, 2)) if "In" in operator else []
        return {"key": key, "operator": operator, "values": values}

    def _labels(self, labels):
        return {key: self.choice(values) for key, values in labels.items() if self._chance(0.85)}

    def _some(self, make):
        return [make() for _ in range(self.choice([1, 1, 2]))]

    def _chance(self, probability):
        return self.random() < probability

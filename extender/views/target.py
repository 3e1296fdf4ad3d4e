"""The argument of `gangsat explain`: NAME, KIND/NAME as for kubectl, or NAMESPACE/NAME."""

from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.planning.tree import root_of
from extender.views.text import natural

_SHORT = {"po": "pod", "pg": "podgroup", "cpg": "compositepodgroup", "lws": "leaderworkerset"}
_KINDS = frozenset({*_SHORT.values(), "job", "jobset"})


class Target(NamedTuple):
    name: str
    kind: str = ""  # in lower case
    namespace: str = ""


def parse_target(text: str) -> Target:
    first, slash, rest = text.partition("/")
    if not slash:
        return Target(text)
    word = first.lower().partition(".")[0]  # `kubectl get -o name` adds the API group
    kind = _SHORT.get(word, word.removesuffix("s"))
    return Target(rest, kind) if kind in _KINDS else Target(rest, namespace=first)


def roots_named(cluster: Cluster, target: Target, namespace: str | None) -> list[GroupKey]:
    """The trees with a group of that name, or defined by an object of it; else a pod's tree."""
    forest = cluster.forest

    def matches(key: GroupKey) -> bool:
        group = forest.groups.get(key)  # pods may name a group that does not exist
        kind, name = (group.ref.kind, group.ref.name) if group else ("PodGroup", key.name)
        return (
            namespace in (None, key.namespace)
            and target.name in (name, key.name)
            and target.kind in ("", kind.lower())
        )

    roots = {forest.root_of(key) for key in (*forest.groups, *forest.members) if matches(key)}
    # A LeaderWorkerSet defines spare replicas, and a JobSet later stages.
    roots = roots & {forest.root_of(key) for key in forest.members} or roots
    if not roots and target.kind in ("", "pod"):
        roots = {
            root_of(cluster, pod)
            for pod in cluster.pods.values()
            if pod.name == target.name and namespace in (None, pod.namespace)
        }
    return sorted(roots, key=lambda root: (natural(str(root)), root))

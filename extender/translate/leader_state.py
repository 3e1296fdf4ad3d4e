"""A LeaderState, to and from JSON."""

from extender.objects.group import GroupKey
from extender.objects.kind import Json
from extender.objects.leader_state import KeptPod, KeptRoom, LeaderState
from extender.objects.names import OWN_API
from extender.objects.needs import Amounts
from extender.translate.fields import Fields, named


def leader_state_json(state: LeaderState) -> Json:
    return {
        "apiVersion": f"{OWN_API}/v1alpha1",
        "kind": "LeaderState",
        "metadata": {"name": state.name},
        "schedulerNames": sorted(state.schedulers),
        "flags": dict(state.flags),
        "holds": [_hold_json(hold) for hold in state.holds],
    }


def _hold_json(hold: KeptRoom) -> Json:
    shapes: dict[Amounts, dict[str, str]] = {}
    for pod in hold.pods:
        shapes.setdefault(pod.requests, {})[pod.name] = pod.node
    return {
        "group": hold.root._asdict(),
        "kind": hold.kind,
        "expires": int(hold.expires) + 1,
        "pods": [{"requests": dict(asks), "nodes": nodes} for asks, nodes in shapes.items()],
    }


def read_leader_state(raw: Json) -> LeaderState:
    top, _, name = named(raw)
    holds = tuple(map(_hold, top.children("holds")))
    return LeaderState(name, frozenset(top.texts("schedulerNames")), top.mapping("flags"), holds)


def _hold(hold: Fields) -> KeptRoom:
    group, pods = hold.child("group"), list[KeptPod]()
    for shape in hold.children("pods"):
        asks, nodes = shape.child("requests"), shape.child("nodes")
        requests = tuple((name, asks.integer(name, high=2**63)) for name in sorted(asks.raw))
        pods += [KeptPod(name, nodes.text(name), requests) for name in nodes.raw]
    root = GroupKey(
        group.text("api"), group.text("namespace"), group.text("name"), group.flag("composite")
    )
    return KeptRoom(root, hold.text("kind"), hold.integer("expires", high=2**63), tuple(pods))

"""The flags that change decisions, declared once for every command that decides."""

import functools
import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from extender.cli.options import bad_input_exits, note
from extender.objects.group import OnDisruption
from extender.objects.policy import Policy, VictimCost

if TYPE_CHECKING:
    from extender.cluster.state import Cluster

_USUAL = Policy()


def seconds(text: str, least: float = 0.01) -> Any:
    return Annotated[float, seconds_option(text, least)]


def seconds_option(text: str, least: float) -> Any:
    def checked(value: float) -> float:
        if not least <= value <= 1e9:  # which also refuses nan
            raise typer.BadParameter(f"must be from {least:g} to 1e9 seconds")
        return value

    return typer.Option(help=text, parser=_in_seconds, callback=checked, metavar="SECONDS")


def _in_seconds(text: str | float) -> float:
    with suppress(ValueError):
        return float(text)
    from extender.translate.duration import parse_duration

    if (seconds := parse_duration(str(text))) is None:
        raise typer.BadParameter("must be seconds, or a duration such as 1h30m")
    return seconds


def _count(text: str, least: int) -> Any:
    return Annotated[int, typer.Option(help=text, min=least, metavar="N")]


def _switch(flag: str, text: str) -> Any:
    return Annotated[bool, typer.Option(flag, help=text)]


def _names(text: str) -> Any:
    return Annotated[list[str] | None, typer.Option(help=f"{text}; repeatable.", metavar="NAME")]


# By the parameter's name. Those that `Policy` has a field for go there as they are.
DECIDING: dict[str, Any] = {
    "node_selector": Annotated[
        str, typer.Option(metavar="SELECTOR", help="Use only these nodes, such as pool=gpu.")
    ],
    "topology": Annotated[
        str,
        typer.Option(
            metavar="LABEL,LABEL", help="Node labels, tightest first. Jobs span few values."
        ),
    ],
    "node_type_label": Annotated[
        str, typer.Option(metavar="LABEL", help="The node label whose values are the node types.")
    ],
    "time_limit": seconds("The longest search for one job's plan.", 0.001),
    "preempt_after": seconds("How long a job waits before it may evict.", 0),
    "reserve_after": seconds("How long a job waits before freed room is kept for it.", 0),
    "move_interval": seconds("How long a pod that was moved is left alone.", 0),
    "victim_cost": Annotated[
        VictimCost, typer.Option(help="Evict the fewest pods, or lose the least work.")
    ],
    "restart_cost": seconds("The time that an evicted pod needs to start again.", 0),
    "assume_checkpoint_interval": seconds("The most that a victim loses; 0 for no limit.", 0),
    "max_victims": _count("The most pods that one plan may evict.", 0),
    "protected_namespace": _names("Evict nothing here, as in kube-system"),
    "evict_kueue": _switch("--evict-kueue", "Also evict pods that Kueue admitted."),
    "min_runtime": seconds("How long a pod runs before it may be evicted.", 0),
    "on_disruption": Annotated[
        OnDisruption,
        typer.Option(help="Suspend a job that is evicted whole, or delete its pods."),
    ],
    "recover_after": seconds("How long a gang runs below its minimum before it is requeued."),
    "node_timeout": seconds("How long a node is not Ready before its jobs are requeued."),
    "victim_timeout": seconds("How long to wait for a pod past its grace period."),
    "expect_timeout": seconds("How long to hold room for pods that do not exist yet."),
}
SERVING: dict[str, Any] = {
    "scheduler_name": _names("Plan for this schedulerName (default: gangsat)"),
    "dry_run": _switch("--dry-run", "Log plans for every scheduler; write nothing."),
    "provisioning_class": Annotated[
        str, typer.Option(metavar="NAME", help="Ask for a gang's nodes by a ProvisioningRequest.")
    ],
    "evictions_per_minute": _count("The rate limit. A large gang may overdraw it.", 1),
    "wake_interval": seconds("How often to ask kube-scheduler to try a planned pod."),
    "sweep_interval": seconds("How often, at most, to look at a job that no event concerns."),
    "wakes": _count("After so many such tries, its node counts as refused.", 1),
    "bind_timeout": seconds("How long a bind waits for its gang. Keep it below httpTimeout."),
    "suspend_timeout": seconds("How long a suspended job's controller may delete no pod."),
    "release_after": seconds("How long a gang stays bound in part before it is released."),
}
_DEFAULTS = {
    "node_selector": "",
    "topology": "",
    "protected_namespace": None,
    "scheduler_name": None,
}


def with_policy(flags: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command these flags in place of its keyword parameter `policy`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(invocation: typer.Context, **given: Any) -> None:
            values = {name: given.pop(name) for name in flags}
            sources = {name: invocation.get_parameter_source(name) for name in flags}
            stated = frozenset(
                n for n, source in sources.items() if source and source.name != "DEFAULT"
            )
            with bad_input_exits():
                policy = _policy(values, stated)
            command(**given, policy=policy)

        own = dict(inspect.signature(command).parameters)
        model = own.pop("policy")
        for name, flag in flags.items():
            own[name] = model.replace(name=name, annotation=flag, default=_default(name))
        own["invocation"] = model.replace(name="invocation", annotation=typer.Context)
        run.__annotations__ = {name: each.annotation for name, each in own.items()}
        run.__signature__ = inspect.Signature(list(own.values()))  # type: ignore[attr-defined]
        return run

    return decorate


def as_served(
    policy: Policy, cluster: "Cluster", schedulers: Collection[str], *, quietly: bool = False
) -> Policy:
    """With the flags that `serve` has published, but for those that the user gave.

    Of several instances, it is the one that serves most of `schedulers`. Raises `BadInput`.
    """
    from extender.objects.leader_state import LeaderState
    from extender.translate.errors import BadInput

    states = sorted(cluster.table(LeaderState).values(), key=lambda state: state.name)
    state = max(states, key=lambda each: len(each.schedulers & {*schedulers}), default=None)
    if state is None or (len(states) > 1 and state.schedulers.isdisjoint(schedulers)):
        return policy
    taken = {}
    for name in (DECIDING.keys() & state.flags.keys()) - policy.stated:
        usual, value = _default(name), state.flags[name]
        try:
            if value != usual and value not in (None, []):
                taken[name] = value if usual is None else type(usual)(value)
        except (TypeError, ValueError):
            raise BadInput(f"flags.{name}", "cannot be read", f"LeaderState {state.name}") from None
    if (used := sorted(taken.keys() & policy.flags.keys())) and not quietly:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in used)
        note(f"this uses the same {flags} as the running gangsat serve ({state.name})")
    return _policy({**policy.flags, **taken}, policy.stated)


def _default(name: str) -> Any:
    return _DEFAULTS[name] if name in _DEFAULTS else getattr(_USUAL, name)


def _policy(values: dict[str, Any], stated: frozenset[str]) -> Policy:
    """It plans for every scheduler, unless some are named."""
    from extender.translate.errors import BadInput, show
    from extender.translate.selectors import is_label_key, parse_selector

    try:
        pool = parse_selector(values["node_selector"])
    except BadInput as error:
        raise error.at("--node-selector") from None
    levels = tuple(
        dict.fromkeys(filter(None, map(str.strip, values.get("topology", "").split(","))))
    )
    for level in levels:
        if not is_label_key(level):
            raise BadInput("", f"{show(level)} is not a label key", "--topology")
    if not is_label_key(label := values.get("node_type_label", _USUAL.node_type_label)):
        raise BadInput("", f"{show(label)} is not a label key", "--node-type-label")
    return Policy(
        topology=levels,
        schedulers=frozenset(values.get("scheduler_name") or ()) or None,
        pool=pool,
        protected_namespaces=_USUAL.protected_namespaces.union(
            values.get("protected_namespace") or ()
        ),
        flags={name: value for name, value in values.items() if name in DECIDING},
        stated=stated,
        **{name: value for name, value in values.items() if name not in _DEFAULTS},
    )

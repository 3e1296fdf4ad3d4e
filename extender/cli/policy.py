"""The flags that change decisions, declared once for every command that decides."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from extender.cli.options import bad_input_exits
from extender.objects.group import OnDisruption
from extender.objects.policy import Policy, VictimCost

_USUAL = Policy()


def seconds(text: str, least: float = 0.01) -> Any:
    def checked(value: float) -> float:
        if not least <= value <= 1e9:  # which also refuses nan
            raise typer.BadParameter(f"must be from {least:g} to 1e9 seconds")
        return value

    return Annotated[float, typer.Option(help=text, callback=checked, metavar="SECONDS")]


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
        str, typer.Option(metavar="LABEL,LABEL", help="The cluster's levels, tightest first.")
    ],
    "time_limit": seconds("For one tree's solve.", 0.001),
    "preempt_after": seconds("Before a tree may evict, so that scale-up can go first.", 0),
    "reserve_after": seconds("Before a waiting tree keeps freed room.", 0),
    "victim_cost": Annotated[
        VictimCost, typer.Option(help="Evict the fewest pods, or lose the least work.")
    ],
    "restart_cost": seconds("Added to each victim's lost time.", 0),
    "assume_checkpoint_interval": seconds("The most time that a victim loses; 0 for no limit.", 0),
    "max_victims": _count("Pods that one plan may evict.", 0),
    "protected_namespace": _names("Evict nothing here, as in kube-system"),
    "evict_kueue": _switch("--evict-kueue", "Also evict pods that Kueue admitted."),
    "min_runtime": seconds("Before a unit may be evicted.", 0),
    "on_disruption": Annotated[
        OnDisruption, typer.Option(help="For a gang Job or JobSet: suspend it, or delete its pods.")
    ],
    "recover_after": seconds("Before a gang that runs below its minimum is requeued."),
    "victim_timeout": seconds("For a terminating pod, past its grace period."),
    "expect_timeout": seconds("For members that do not exist yet."),
}
SERVING: dict[str, Any] = {
    "scheduler_name": _names("Plan for this schedulerName (default: gangsat)"),
    "dry_run": _switch("--dry-run", "Log plans for every scheduler; write nothing."),
    "evictions_per_minute": _count("The eviction rate limit.", 1),
    "wake_interval": seconds("Between wakes of an absent member."),
    "wakes": _count("Unanswered wakes that mean a refusal.", 1),
    "bind_timeout": seconds("At the barrier; keep it below the bind httpTimeout."),
    "suspend_timeout": seconds("For a suspended job's pods to go, before they are deleted."),
    "release_after": seconds("Before a gang that was bound in part is released."),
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
        def run(**given: Any) -> None:
            with bad_input_exits():
                policy = _policy(**{name: given.pop(name) for name in flags})
            command(**given, policy=policy)

        own = dict(inspect.signature(command).parameters)
        model = own.pop("policy")
        for name, flag in flags.items():
            default = _DEFAULTS[name] if name in _DEFAULTS else getattr(_USUAL, name)
            own[name] = model.replace(name=name, annotation=flag, default=default)
        run.__annotations__ = {name: each.annotation for name, each in own.items()}
        run.__signature__ = inspect.Signature(list(own.values()))  # type: ignore[attr-defined]
        return run

    return decorate


def _policy(
    node_selector: str,
    topology: str,
    protected_namespace: list[str] | None,
    scheduler_name: list[str] | None = None,
    **fields: Any,
) -> Policy:
    """It plans for every scheduler, unless some are named."""
    from extender.translate.errors import BadInput, show
    from extender.translate.selectors import is_label_key, parse_selector

    try:
        pool = parse_selector(node_selector)
    except BadInput as error:
        raise error.at("--node-selector") from None
    levels = tuple(dict.fromkeys(filter(None, map(str.strip, topology.split(",")))))
    for level in levels:
        if not is_label_key(level):
            raise BadInput("", f"{show(level)} is not a label key", "--topology")
    return Policy(
        topology=levels,
        schedulers=frozenset(scheduler_name) if scheduler_name else None,
        pool=pool,
        protected_namespaces=_USUAL.protected_namespaces.union(protected_namespace or ()),
        **fields,
    )

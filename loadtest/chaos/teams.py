"""Teams in a chaos run: their terms, and the judge's account of them."""

import math
from collections import Counter

from extender.objects.kind import Json
from extender.sandbox.builders import GPU, namespace, team

_SHARES = {"a": (0.4, None), "b": (0.25, 0.5), "c": (0.1, 0.35)}  # guarantee and limit
_LARGEST_TREE = 25  # GPUs. Under a lower limit it would wait for ever


def teams_for(prefix: str, gpus: int) -> list[Json]:
    """Three teams with a namespace each. The run's own namespace is in none."""
    made = []
    for number, (letter, (least, most)) in enumerate(_SHARES.items()):
        name, limit = f"{prefix}-{letter}", most and max(_LARGEST_TREE, int(most * gpus))
        made += [namespace(name), team(name, int(least * gpus), limit or None, weight=number + 1)]
    return made


class TeamAccount:
    """By namespace. Its terms are those of the Team of the same name."""

    def __init__(self) -> None:
        self.taken: Counter[str] = Counter()  # GPUs of bound pods, terminating ones included
        self._specs: dict[str, Json] = {}
        self._quotas: dict[str, int] = {}
        # By root and team: the most that was taken since the root began to wait.
        self._most: dict[tuple[str, str], int] = {}

    def see_team(self, item: Json) -> None:
        self._specs[item["metadata"]["name"]] = item["spec"]

    def see_quota(self, item: Json) -> None:
        self._quotas[item["metadata"]["namespace"]] = int(item["spec"]["hard"][f"requests.{GPU}"])

    def see_waiting(self, root: str) -> None:
        """A tree that waits may decide on its victims at any time from now on."""
        for name in self._specs:
            self._most.setdefault((root, name), self.taken[name])

    def forget(self, root: str) -> None:
        for name in self._specs:
            self._most.pop((root, name), None)

    def take(self, name: str, gpus: int) -> None:
        self.taken[name] += gpus
        for key in self._most if gpus > 0 else ():
            self._most[key] = max(self._most[key], self.taken[key[1]])

    def limit(self, name: str) -> int:
        return self._term(name, "limit", 2**62)

    def ceiling(self, name: str) -> float:
        """The most that its Team and its ResourceQuota allow."""
        return min(self.limit(name), self._quotas.get(name, math.inf))

    def was_borrowed(self, name: str, root: str) -> bool:
        """Whether the team has been above its guarantee while that tree waited."""
        most = self._most.get((root, name), self.taken[name])
        return most > self._term(name, "guaranteed", -1)

    def is_guaranteed(self, name: str) -> bool:
        return self._term(name, "guaranteed", 0) > 0

    def _term(self, name: str, key: str, default: int) -> int:
        return int(self._specs.get(name, {}).get(key, {}).get(GPU, default))

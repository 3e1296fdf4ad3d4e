"""What happened to pods, as the API told it, including pods that are gone."""

from extender.objects.kind import Json
from extender.sandbox.client import SyncClient
from extender.sandbox.watch import Watch


def condition(item: Json, kind: str) -> Json:
    """The object's condition of that type, or an empty dictionary."""
    conditions: list[Json] = item.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == kind), {})


class History(Watch):
    def __init__(self, api: SyncClient) -> None:
        super().__init__(api, "Pod", self._record)
        self.changes: list[tuple[str, Json]] = []  # (event type, pod), in the API's order

    def last_states(self) -> list[Json]:
        """Every pod that was ever seen, as it was seen last."""
        return list({pod["metadata"]["uid"]: pod for _, pod in list(self.changes)}.values())

    def victims(self) -> list[Json]:
        """The pods that were marked as a disruption's target and then deleted."""
        return [
            pod
            for pod in self.last_states()
            if "deletionTimestamp" in pod["metadata"]
            and condition(pod, "DisruptionTarget").get("status") == "True"
        ]

    def _record(self, change: str, pod: Json) -> None:
        self.changes.append((change, pod))

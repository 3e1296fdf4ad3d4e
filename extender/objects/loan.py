"""Reserved room that a pod was let into, because it was to end before that room is needed."""

from typing import NamedTuple

import orjson

_VERSION = 1


class Loan(NamedTuple):
    """Kept in a condition of the pod, since tenants cannot write its status."""

    node: str
    seconds: float  # the run time that the pod declared then; 0 for a movable pod
    lenders: tuple[str, ...]  # the roots of the trees that the room is reserved for

    def encode(self) -> str:
        return orjson.dumps({"version": _VERSION, **self._asdict()}).decode()


def decode_loan(text: object) -> Loan | None:
    try:
        data = orjson.loads(str(text))
        loan = Loan(str(data["node"]), float(data["seconds"]), tuple(map(str, data["lenders"])))
        return loan if data["version"] == _VERSION and loan.seconds >= 0 else None
    except (KeyError, TypeError, ValueError):
        return None

"""What a pod or a group says about saving its work."""

from typing import NamedTuple

from extender.objects.names import CHECKPOINTED_AT

CLOCK_SKEW = 5  # seconds by which a node's clock may be ahead of gangsat's


class Checkpoints(NamedTuple):
    """In whole seconds; 0 where nothing is declared."""

    interval: int = 0
    at: int = 0
    faults: tuple[str, ...] = ()  # of annotations that could not be read

    def notes(self, now: float) -> tuple[str, ...]:
        """What is ignored."""
        if self.at > now + CLOCK_SKEW:
            return *self.faults, f"{CHECKPOINTED_AT} is ignored: it is in the future"
        return self.faults


UNDECLARED = Checkpoints()

"""How a run unwinds without an error. `except Exception` in a user's code catches neither."""

from collections.abc import Sequence
from typing import Any

from stepgraph.graph.commands import Command
from stepgraph.record.models import PauseReason


class Pause(BaseException):
    """A task waits for an answer, or a graph is at `interrupt_before` or `interrupt_after`."""

    def __init__(self, reason: PauseReason = "question") -> None:
        super().__init__(reason)
        self.reason: PauseReason = reason


class ToParent(BaseException):
    """Carries a step's `Command(graph=Command.PARENT)`s out of a subgraph."""

    def __init__(self, commands: list[Command[Any]]) -> None:
        super().__init__(commands)
        self.commands = commands
        self.has_left = False
        """Whether it is out of that subgraph, so that the next job it meets is the addressee."""

    @classmethod
    def joined(cls, signals: Sequence[ToParent]) -> ToParent:
        """One signal for those that were raised side by side."""
        joined = cls([command for signal in signals for command in signal.commands])
        joined.has_left = all(signal.has_left for signal in signals)
        return joined

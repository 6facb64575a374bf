"""Every error that Stepgraph raises, under one base class."""

from collections.abc import Iterable
from typing import Any, Literal
lazy import difflib


class StepgraphError(Exception):
    """The base of all Stepgraph errors."""


class InvalidGraphError(StepgraphError, ValueError):
    """The graph's nodes, edges or schemas do not fit together."""


class UsageError(StepgraphError, ValueError):
    """A call lacks something it needs, or names something that does not exist."""


class UnsupportedError(StepgraphError, TypeError):
    """A LangGraph parameter or feature that this engine does not have."""


class InvalidUpdateError(StepgraphError, ValueError):
    """An input, a node's update, a route or an edit cannot be applied."""


class EmptyInputError(StepgraphError):
    """There is no input, and no checkpoint to continue from."""


class GraphRecursionError(StepgraphError, RecursionError):
    """The run used all the steps that `recursion_limit` allows."""


class AnswerError(StepgraphError, RuntimeError):
    """An answer was refused, and not stored."""


class NodeCancelledError(StepgraphError):
    """A node raised `CancelledError` although nobody had cancelled the run."""


class NodeTimeoutError(StepgraphError):
    """A node ran, or stayed idle, for longer than its `TimeoutPolicy` allows."""

    def __init__(
        self,
        node: str,
        elapsed: float,
        *,
        kind: Literal["idle", "run"],
        idle_timeout: float | None = None,
        run_timeout: float | None = None,
    ) -> None:
        self.node, self.elapsed, self.kind = node, elapsed, kind
        self.idle_timeout, self.run_timeout = idle_timeout, run_timeout
        self.timeout = idle_timeout if kind == "idle" else run_timeout
        super().__init__(
            f"Node {node!r} passed its {kind} timeout of {self.timeout} s after {elapsed:.3f} s."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets it cross processes, although its constructor does not take its `args`."""
        return Exception.__new__, (type(self), *self.args), vars(self)


class RecordError(StepgraphError):
    """The record cannot be opened, read or written."""


class ThreadBusyError(RecordError):
    """Another run is writing to this thread."""


class DisconnectedError(RecordError):
    """The record's server cannot be reached. What it holds is whole, so try again later."""


class CodecError(RecordError):
    """A value cannot be stored, or a stored one cannot be rebuilt."""


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence naming the right name nearest to a wrong one."""
    nearest = difflib.get_close_matches(str(name), list(known), n=1, cutoff=0)
    return f"The nearest name is {nearest[0]!r}." if nearest else "There are none."

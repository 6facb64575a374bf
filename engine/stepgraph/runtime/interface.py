"""The small interface behind which both runtimes stand for a debugger.

A `Runner` wraps one graph and one record. Its calls block, and are made from a plain thread. They
take the thread's claim, and leave all that happened in the record, the outcome included: they raise
only for a call that was refused (bad input, a refused answer, a busy thread).

Stepping is a `Watcher` that blocks in `gate`. The run stays alive there, so the functions that
enclose a subgraph do not run again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from stepgraph.record.models import Origin, Output, PauseReason
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record


class Halted(BaseException):
    """Raised by a watcher's `gate` to leave the run paused at its last checkpoint."""

    def __init__(self, reason: PauseReason = "stopped") -> None:
        super().__init__(reason)
        self.reason: PauseReason = reason


@dataclass(slots=True, eq=False)
class LiveTask:
    """A task while it runs. What is added to `output` is stored with it."""

    id: str
    ns: str
    node: str
    started: float
    output: list[Output] = field(default_factory=list)


@dataclass(slots=True, frozen=True)
class Gate:
    """A step that is about to start."""

    ns: str
    checkpoint: int
    """The number of the checkpoint before it, which is on disk."""
    nodes: Sequence[str]
    reentry: bool
    """Whether the run only passes here on its way back into a subgraph that had begun."""


class Watcher:
    """Follows a run. Its methods may be called from any thread, several at once."""

    def gate(self, gate: Gate) -> None:
        """Called once before each step of the graph and its subgraphs, but not before START's.

        It may block for as long as it likes, or raise `Halted`.
        """

    def supplied(self, task: str) -> Any:
        """The update that stands in for a task's node, which is then not called, or `None`.

        It is asked after the task's gate. The node's routers run as usual.
        """

    def saved(self) -> None:
        """Something new is in the record."""

    def task_started(self, task: LiveTask) -> None:
        """A node's function is about to be called."""

    def task_ended(self, task: LiveTask) -> None:
        """It has returned, raised or paused, and is about to be stored."""

    def token(self, task: LiveTask, text: str) -> None:
        """A chat model in the task produced more text."""


@dataclass(slots=True, kw_only=True)
class Request:
    """Where a call acts, and with what settings."""

    thread: str
    checkpoint: int | None = None
    """A checkpoint's number, in any namespace. By default, the tip of the current branch."""
    afresh: bool = False
    """Whether to branch just after `checkpoint` even if it is its namespace's open tip."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """`configurable`, `recursion_limit` and the like; never a thread or checkpoint id."""
    context: Any = None
    origin: Origin = "studio"
    watcher: Watcher = field(default_factory=Watcher)


@dataclass(slots=True, frozen=True)
class Edited:
    checkpoint: int | None
    """The new checkpoint's number, or `None` for a preview."""
    next: Sequence[str]
    """The nodes due after the edit, in the edited namespace."""
    notes: Sequence[str] = ()
    """What a person should know before saving, such as what the runtime cannot do."""


@dataclass(slots=True, frozen=True)
class Entry:
    """A state to start from, and the one node to start at."""

    values: Mapping[str, Any]
    node: str
    sent: Sequence[Any] = ()
    """The argument of the Send that leads to the node, if one does."""


class Runner(Protocol):
    def describe(self) -> Shape: ...

    def state_types(self, ns: str = "") -> Mapping[str, Any]:
        """The declared type of each state key in a namespace, without reducers."""

    def start(self, request: Request, input: Any) -> None:
        """Runs the graph on new input. A checkpoint that is not a tip starts a branch."""

    def resume(self, request: Request, answers: Mapping[str, Any] | None = None) -> None:
        """Goes on, with answers by question id.

        From a checkpoint whose step had completed it starts a branch: at the pause where those
        questions were open, or with no answers just after the checkpoint, to run its tasks afresh.
        """

    def edit(self, request: Request, values: Mapping[str, Any], *, preview: bool = False) -> Edited:
        """Replaces keys, reduced ones too, in a new checkpoint. A preview stores nothing.

        It acts in the namespace of the request's checkpoint, and leaves the thread paused for the
        reason it had, or as `stopped`, or finished if nothing is due.
        """

    def trial(self, ns: str, record: Record) -> Runner:
        """A runner for a namespace's graph alone, which writes to nothing but this other record.

        It has no cache, and none of the graph's static pauses before a node.
        """

    def enter(self, request: Request, entry: Entry) -> None:
        """Starts a new thread in the middle of the graph. It is for a `trial` runner only."""

    def end(self, request: Request) -> None:
        """Finishes the current branch without the tasks that are due, in subgraphs too."""

    def current_task(self) -> LiveTask | None:
        """The task that the calling code is running in, for attributing prints and logs."""

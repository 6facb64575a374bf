"""What a workspace tells its callers. Each is a snapshot, and holds no object of the user's."""

from typing import Any, Literal

from msgspec import Struct

from stepgraph.record.models import Failure, Output, node_path
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis.outcomes import Outcome

type NodePath = tuple[str, ...]
"""A node's name, after those of the nodes that enclose it: `("research", "search")`."""


class Example(Struct, frozen=True):
    label: str
    text: str
    """The input, as JSON."""


class GraphInfo(Struct, frozen=True):
    id: str
    state: Literal["loading", "ready", "failed", "recorded"]
    """A `recorded` graph is known only from the record: it can be read, but not run."""
    shape: Shape | None = None
    """While it reloads, or fails to, the last shape that it had."""
    error: Failure | None = None
    notices: tuple[str, ...] = ()
    examples: tuple[Example, ...] = ()
    description: str = ""
    file: str = ""
    variables: tuple[str, ...] = ()
    """The names that it has in that file."""


class Settings(Struct, frozen=True):
    """Two JSON objects, as text, which are laid over what the thread last ran with."""

    config: str = ""
    """`{"configurable": {...}, "recursion_limit": 50}`. Other keys count as configurable."""
    context: str = ""


class RunningTask(Struct, frozen=True):
    id: str
    ns: str
    node: str
    started: float
    output: tuple[Output, ...] = ()
    tokens: str = ""
    """The text that its chat models have produced so far."""

    @property
    def path(self) -> NodePath:
        return (*node_path(self.ns), self.node)


class Watch(Struct, frozen=True):
    expression: str
    pause: Literal["", "true", "change"] = ""
    """Whether runs hold when it becomes true, or when its value changes."""


class Reading(Struct, frozen=True, array_like=True, gc=False):
    """A watch at one checkpoint."""

    text: str
    """Its value in short, or why it has none."""
    holds: bool = False
    failed: bool = False
    changed: bool = False
    rose: bool = False
    """Whether it holds, and did not at the checkpoint before."""


class Tried(Struct, frozen=True):
    outcome: Outcome
    printed: list[Output]
    asked: list[bytes]
    """Encoded, the questions that it stopped at, for want of an earlier answer."""


class StackFrame(Struct, frozen=True):
    file: str
    line: int
    function: str
    text: str


class HeldGate(Struct, frozen=True):
    """A step that waits for Step or Continue."""

    ns: str
    checkpoint: int
    nodes: tuple[str, ...]
    reason: Literal["step", "breakpoint"]
    watch: Watch | None = None
    """The watch that asked for the pause, if one did."""


class Live(Struct, frozen=True):
    """What this workspace is doing with a thread. Once it is `idle`, the record says the rest."""

    state: Literal["idle", "starting", "running", "held", "stopping"] = "idle"
    tasks: tuple[RunningTask, ...] = ()
    """Tasks that enclose a running subgraph are among them."""
    gates: tuple[HeldGate, ...] = ()
    refusal: str = ""
    """Why the last call was refused, such as input that fails the schema."""
    notice: str = ""
    """Why a run that was sent to a team's workers stands still."""

    @property
    def working(self) -> bool:
        return self.state not in ("idle", "held")


class EditPreview(Struct, frozen=True):
    errors: tuple[str, ...] = ()
    """Why the edit cannot be saved. If there are any, the other fields are empty."""
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    """With `before`, the keys that change, as inert values."""
    next_before: tuple[str, ...] = ()
    next_after: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class StoreItem(Struct, frozen=True):
    namespace: tuple[str, ...]
    key: str
    text: str
    """The value, as JSON."""
    updated: float

"""The rows of a record, the same for both runtimes.

- A thread is an append-only log. Every row takes the thread's next number, `n`, and rows refer to
  each other by it, so a thread can move to another database unchanged.
- Every checkpoint and task lies on a branch, and a branch leaves its parent just after some row.
  The rows that lead to a point form a `Line`. Nothing off the line exists for a run on it, which is
  all that forking takes: subgraph positions, finished tasks and answers rewind together.
- A subgraph's checkpoints lie on the same line as its parent's, under another namespace (`ns`).
- Rows are stored as arrays: add new fields at the end, with a default.
"""

from typing import Any, Literal

from msgspec import Struct

START = "__start__"
END = "__end__"
EDIT = "__edit__"
"""The node named by the task that holds a person's edit."""
ROOT_KEY = "__root__"
"""The only key of a state whose schema is a bare type."""

type Ref = bytes | int
"""An encoded value: the bytes themselves when short, or else the number of a value row."""

type Status = Literal["running", "paused", "finished", "failed"]
type PauseReason = Literal["", "question", "before", "after", "step", "breakpoint", "stopped"]
"""The graph asks for the first three. The last three are a debugger's doing."""
type Origin = Literal["app", "studio", "cli", "review", "import"]


class Row(Struct, array_like=True, omit_defaults=True, gc=False):
    """The base of everything stored as a MessagePack array."""


class Why(Struct, array_like=True, omit_defaults=True, gc=False, frozen=True):
    """One reason that a node was scheduled."""

    kind: Literal["input", "edge", "join", "route", "goto"]
    source: str = ""
    label: str = ""
    """What the router returned."""
    router: str = ""


class Due(Row):
    """A task that a checkpoint schedules."""

    id: str
    node: str
    why: list[Why]
    payload: Ref | None = None
    """The argument of the Send that made it. A task without one reads the state."""


class Waiting(Row):
    """A node held back: by a join that has `seen` only some of its `needs`, or by `defer`."""

    node: str
    needs: list[str]
    seen: list[str]
    why: list[Why]


class Checkpoint(Row):
    """The state between two steps, and what runs next."""

    n: int
    branch: int
    ns: str
    """`""` in the root graph, `node:task id` in a subgraph; levels are joined by `|`."""
    parent: int | None
    """The checkpoint before this one in its namespace."""
    opened: int
    """Tasks are filed under this number: its own, or after an edit that of the edited step."""
    step: int
    source: Literal["input", "loop", "update", "fork"]
    run: int
    created: float
    state: Ref
    """A map from each state key to the `Ref` of its value; see `History.refs`."""
    due: list[Due]
    ran: list[int] = []
    """The task rows whose writes made it from its parent, in the order applied."""
    ended: list[Why] = []
    """The routes of that step that led to END."""
    waiting: list[Waiting] = []
    outer: int | None = None
    """In a subgraph, the enclosing graph's checkpoint."""
    outer_task: str = ""
    """In a subgraph, the id of the task that runs it."""
    private: bytes = b""
    """Scheduling data that only the runtime reads."""
    alias: str | None = None
    """The runtime's own id for it, if it has one. Edits and forks may share it."""


class Write(Row):
    key: str
    value: Ref
    overwrite: bool = False
    """Whether it replaced the value, passing the key's reducer by."""


class Question(Row):
    """One call of `interrupt`."""

    id: str
    value: Ref
    asked: float
    schema: Ref | None = None
    """The JSON Schema of a valid answer."""
    answer: Ref | None = None
    """An encoded `None` is an answer; no `Ref` is an open question."""
    inner: bool = False
    """Whether this is a copy of a question from the task's subgraph."""
    typed: bool = False
    """Whether the schema stands for a Python type, which only the node can check."""
    lane: str = ""
    concurrent: bool = False


class Failure(Row):
    type: str
    message: str
    traceback: str = ""


class Output(Row):
    stream: Literal["stdout", "stderr", "log"]
    text: str
    level: str = ""


class Call(Row):
    """A model or tool call made inside a node."""

    kind: Literal["model", "tool"]
    name: str
    started: float
    ended: float
    request: Ref
    reply: Ref | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str = ""


class Task(Row):
    """What became of a due task. Each change adds a whole new row; the last on a line counts."""

    n: int
    branch: int
    opened: int
    """The `opened` of the checkpoint that scheduled it."""
    id: str
    node: str
    status: Literal["done", "failed", "paused", "answered"]
    started: float
    ended: float
    writes: list[Write] = []
    """Of a START task, the run's input."""
    in_place: list[Write] = []
    """Keys that it changed without returning them, each with the changed value."""
    attempts: int = 1
    questions: list[Question] = []
    """All that it has asked so far, with their answers."""
    error: Failure | None = None
    output: list[Output] = []
    calls: list[Call] = []
    cached: bool = False
    private: bytes = b""
    supplied: bool = False
    """Whether its node was skipped, and a person gave the writes."""


class Run(Row):
    """One call that wrote to the thread."""

    n: int
    kind: Literal["start", "resume", "edit"]
    origin: Origin
    graph: str
    shape: str
    """The digest of the graph's shape, or `""` if it is unknown."""
    started: float
    config: Ref
    """A dict of `configurable`, `metadata`, `tags`, `recursion_limit` and `max_concurrency`."""
    context: Ref | None = None
    """A dict of the context's fields."""
    omitted: list[str] = []
    """What was left out, as secret or as not storable: `context.api_key`, `configurable.db`."""
    input: list[Write] = []
    ended: float | None = None
    status: Status = "running"
    error: Failure | None = None


class Branch(Row):
    """Branch 0 is implied. Any other starts on branch `parent`, just after row `at`."""

    n: int
    parent: int
    at: int
    origin: Origin
    created: float


class Thread(Struct):
    key: int
    """Its number in this database, or 0 until it is stored."""
    id: str
    salt: str
    """The random tail of its checkpoints' public ids."""
    runtime: str
    """`stepgraph` or `langgraph`."""
    graph: str = ""
    title: str = ""
    status: Status = "running"
    """A thread that is `running` and not `Record.is_busy` has lost its process."""
    reason: PauseReason = ""
    branch: int = 0
    """The current branch."""
    last: int = 0
    """The highest row number."""
    created: float = 0.0
    updated: float = 0.0

    def checkpoint_id(self, n: int) -> str:
        """The public id of a checkpoint: shaped like a UUID, and sorting by age."""
        return f"{n:08x}-{self.salt}"

    def checkpoint_number(self, public: Any) -> int | None:
        """The inverse of `checkpoint_id`, which also takes an id's first eight digits or more."""
        text = str(public)
        try:
            n = int(text[:8], 16)
        except ValueError:
            return None
        return n if len(text) >= 8 and n > 0 and self.checkpoint_id(n).startswith(text) else None


LAST_ROW = 2**32 - 1
"""A row's database id is `thread key << 32 | n`, so a thread's rows are one range of each table."""


class Line(Struct):
    """The rows that lead to a point: per branch, newest first, the last row that counts."""

    upto: dict[int, int]

    @property
    def branch(self) -> int:
        return next(iter(self.upto))

    @property
    def tip(self) -> int:
        return self.upto[self.branch]

    def holds(self, row: Checkpoint | Task) -> bool:
        return row.n <= self.upto.get(row.branch, -1)


def node_path(ns: str) -> tuple[str, ...]:
    """The names of the nodes that enclose a namespace, outermost first."""
    return tuple(part.partition(":")[0] for part in ns.split("|") if part and not part.isdigit())

"""What the studio and a worker say to each other.

Messages hold ids, JSON text and the record's own encoding, never a user's object. To ask a worker
something new, add a struct to `Query`, and its function to `worker.queries.answer`.
"""

from collections.abc import Callable, Iterator
from typing import IO, Any, Protocol

import msgspec
from msgspec import Struct

from stepgraph.record import codec
from stepgraph.record.models import Failure, Origin, Output, Ref
from stepgraph_studio.workspace.models import (
    EditPreview,
    GraphInfo,
    HeldGate,
    NodePath,
    RunningTask,
    Settings,
    Watch,
)
from stepgraph_studio.workspace.project import Project


class Message(Struct, tag=True, frozen=True):
    pass


class Place(Struct, frozen=True):
    """Where a call acts, and with what settings."""

    graph: str
    thread: str
    checkpoint: int | None
    settings: Settings
    origin: Origin


class Edit(Message, frozen=True):
    place: Place
    texts: dict[str, str]
    preview: bool = False


class Edited(Struct, frozen=True):
    """The answer to `Edit`. Values are encoded as in the record."""

    checkpoint: int
    before: dict[str, bytes]
    after: dict[str, bytes]
    next_before: tuple[str, ...]
    next_after: tuple[str, ...]
    notes: tuple[str, ...]

    def as_preview(self) -> EditPreview:
        before, after = (
            {key: codec.decode_inert(data) for key, data in side.items()}
            for side in (self.before, self.after)
        )
        return EditPreview((), before, after, self.next_before, self.next_after, self.notes)


class PutItem(Message, frozen=True):
    namespace: tuple[str, ...]
    key: str
    text: str


class Evaluate(Message, frozen=True):
    thread: str
    expression: str
    checkpoints: list[int]


class Try(Message, frozen=True):
    place: Place
    node: str
    task: str
    answers: list[Ref]


class Stacks(Message, frozen=True):
    """It goes to the worker that runs the thread, which may be a retired one."""

    thread: str
    graph: str
    node: NodePath


class Skip(Struct, frozen=True):
    """A task that is due at a checkpoint, and the JSON to take as its node's output."""

    checkpoint: int
    task: str
    text: str


type Query = Evaluate | Try | Stacks | Edit | PutItem


class FindSecrets(Message, frozen=True):
    """Asks which settings could not be recorded. Only a worker knows the values of `.env`."""

    settings: Settings


class Open(Message, frozen=True):
    """A worker's first command."""

    project: Project
    db: str
    """May hold a password, so it goes only over the pipe."""
    echo: bool
    hold_seconds: float
    """How long a run held in the root graph keeps its thread's claim."""
    debug_port: int | None = None


class Order(Message, frozen=True):
    """Starts a run on `input`, or without it resumes one."""

    place: Place
    input: str | None = None
    answers: dict[str, str] = {}
    afresh: bool = False
    step: bool = False
    breakpoints: frozenset[NodePath] = frozenset()
    watches: tuple[Watch, ...] = ()
    skip: Skip | None = None
    decided: bool = False
    """Whether to carry out the thread's stored decisions instead. No breakpoint holds those."""
    ticket: str = ""
    """Its id in the record, if it came from there. Another worker may then have begun it."""


class Proceed(Message, frozen=True):
    """Step or Continue, for a run that is under way."""

    thread: str
    step: bool


class Halt(Message, frozen=True):
    """Ends a run at its next gate. Unless it is a `stop`, the thread keeps its reason to pause."""

    thread: str
    stop: bool


class Breakpoints(Message, frozen=True):
    thread: str
    paths: frozenset[NodePath]
    watches: tuple[Watch, ...] = ()


class Retire(Message, frozen=True):
    """A newer worker takes over: held runs are let go, and the others move between two steps."""


class Ask(Message, frozen=True):
    id: int
    query: Query | FindSecrets


type Command = Open | Order | Proceed | Halt | Breakpoints | Retire | Ask


class Loaded(Message, frozen=True):
    """One for each of the project's sources, in order."""

    source: str
    graphs: tuple[GraphInfo, ...]


class Read(Message, frozen=True):
    """The worker depends on this file, as it was at `stamp`."""

    file: str
    stamp: str


class Reply(Message, frozen=True):
    id: int
    body: bytes = b""
    refusal: str = ""


class RunEvent(Message, frozen=True):
    thread: str


class Gates(RunEvent, frozen=True):
    gates: tuple[HeldGate, ...]
    held: bool
    """Whether the whole run stands still."""
    seen: int
    """How many `Proceed` commands it has taken in."""


class TaskStarted(RunEvent, frozen=True):
    task: RunningTask


class TaskEnded(RunEvent, frozen=True):
    task: str


class Printed(RunEvent, frozen=True):
    task: str
    output: Output


class Token(RunEvent, frozen=True):
    task: str
    text: str


class Saved(RunEvent, frozen=True):
    pass


class Ended(RunEvent, frozen=True):
    refusal: str = ""
    halted: bool = False
    """Whether it left at a gate, and so has more to do."""
    moved: bool = False
    """Whether it left only to go on in a newer worker."""
    seen: int = 0
    unsettled: bool = False
    """Whether the refusal lies with the record and not the order, so that a later try may work."""


class Progress(RunEvent, frozen=True):
    """All that the other events say, at once. It is how a team's worker reports."""

    begun: bool = False
    tasks: tuple[RunningTask, ...] = ()
    gates: tuple[HeldGate, ...] = ()
    held: bool = False
    seen: int = 0
    notice: str = ""


class Exited(Message, frozen=True):
    """A worker's last event, which its handle makes."""

    cause: Failure


type Event = (
    Loaded
    | Read
    | Reply
    | Gates
    | TaskStarted
    | TaskEnded
    | Printed
    | Token
    | Saved
    | Ended
    | Exited
)


class Worker(Protocol):
    """The studio's handle on a worker. Neither method blocks."""

    def send(self, command: Command) -> None: ...

    def kill(self) -> None:
        """Ends it at once. `Exited` follows, after every event that it had sent."""


type Listener = Callable[[Worker, Event], None]


def write(pipe: IO[bytes], message: Message) -> None:
    body = msgspec.msgpack.encode(message)
    pipe.write(len(body).to_bytes(4) + body)
    pipe.flush()


def read(pipe: IO[bytes], kind: Any) -> Iterator[Any]:
    """Messages, until the other side has gone."""
    decoder = msgspec.msgpack.Decoder(kind)
    while size := int.from_bytes(pipe.read(4)):
        body = pipe.read(size)
        if len(body) < size:
            return
        yield decoder.decode(body)

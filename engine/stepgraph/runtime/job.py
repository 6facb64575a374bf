"""One task of a step while it is in memory, and what its code is given."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextvars import Context
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from stepgraph.graph.action import Action
from stepgraph.graph.blueprint import Node
from stepgraph.graph.commands import Interrupt, NodeError, Send
from stepgraph.graph.policies import TimeoutPolicy
from stepgraph.record.models import Call, PauseReason, Question, Ref, Why, Write
from stepgraph.runtime.context import (
    JOB_KEY,
    Config,
    ConfigOf,
    ExecutionInfo,
    Runtime,
    langchain_config,
    running,
)
from stepgraph.runtime.drivers import Place
from stepgraph.runtime.interface import LiveTask

if TYPE_CHECKING:
    from stepgraph.record.values import Stored
    from stepgraph.runtime.callbacks import Tap
    from stepgraph.runtime.questions import Asked, Slot
    from stepgraph.runtime.run import Run

type Target = tuple[str | Send, Why]
PULL, PUSH = "__pregel_pull", "__pregel_push"
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Job:
    """Most fields keep their class-level default, which makes a job cheap to create."""

    index = 0
    """Its place among the step's jobs; Sends come first."""
    payload: Ref | None = None
    """Where its Send's argument is stored."""
    resumed = False
    """Whether an earlier run may have begun it."""

    # Its outcome.
    returned = False
    """Whether its node is through, and need never run again."""
    writes: Sequence[tuple[str, Any]] = ()
    results: Sequence[tuple[str, Any]] = ()
    """The writes as the node returned them. Under a checkpointer, `writes` are copies."""
    in_place: Mapping[str, Any] = _NOTHING
    """Its own changed copies of state values, to be merged with its siblings'."""
    gotos: Sequence[Target] = ()
    routes: Sequence[Target] = ()
    error: BaseException | None = None
    handled: BaseException | None = None
    """The error that `node`, now its handler, is dealing with."""
    paused: PauseReason = ""
    interrupts: Sequence[Interrupt] = ()
    cached = False
    supplied = False
    started = ended = 0.0
    attempts = 0

    # What the record has of it.
    row = 0
    unsaved = False
    stored_writes: Sequence[Write] = ()
    stored_in_place: Mapping[str, Stored] = _NOTHING
    asked: Sequence[Asked] = ()
    inner: Sequence[Question] = ()
    calls: Sequence[Call] = ()
    stored_calls = 0

    # While its code runs.
    active = False
    phase = ""
    """`router` or `handler` once its node is through."""
    in_thread = False
    place: Place | None = None
    progress = 0.0
    view: Mapping[str, Any] = _NOTHING
    """The state that its routers see."""
    slots: list[Slot] | None = None
    """The subgraph calls that it has made, by number."""
    free_slots: list[Slot]
    """Those of an earlier run that this attempt has not made again."""
    open_calls: Sequence[threading.Lock] = ()
    """A lock for each subgraph call that is running, held until it ends."""
    broken_off = 0
    """How many of its attempts have failed or paused, which halts the subgraphs that they left."""
    taken: frozenset[int] = frozenset()
    """The `id` of each question that this attempt has reached."""
    foreign: frozenset[str] = frozenset()
    """The keys of the graphs that it called, which it may return unfiltered."""
    live: LiveTask | None = None
    tap: Tap | None = None
    _id = ""
    _context: Context | None = None
    _config: Config | None = None

    def __init__(self, run: Run, node: Node, why: list[Why], send: Send | None = None) -> None:
        self.run, self.node, self.name, self.why, self.send = run, node, node.name, why, send

    def __deepcopy__(self, memo: object) -> Job:
        """A copy of a node's config still belongs to the same task."""
        return self

    @property
    def id(self) -> str:
        if not self._id:
            self.number(self.run.step, self.run.salt)
        return self._id

    @id.setter
    def id(self, value: str) -> None:
        self._id = value

    def number(self, serial: int, salt: str) -> None:
        self._id = task_id(serial, self.index, salt)

    @property
    def ns(self) -> str:
        """The namespace of a subgraph that it runs."""
        outer = self.run.ns
        return f"{outer}|{self.name}:{self.id}" if outer else f"{self.name}:{self.id}"

    @property
    def timeout(self) -> TimeoutPolicy | None:
        return (self.send and self.send.timeout) or self.node.timeout

    @property
    def triggers(self) -> tuple[str, ...]:
        return (PUSH,) if self.send or self.handled else self.node.triggers

    def reset(self) -> None:
        """Forgets the attempt before."""
        self.reset_context()
        self.paused, self.interrupts, self.inner, self.taken = "", (), (), frozenset()
        self.slots = None

    def reset_context(self) -> None:
        self._context = self._config = None

    def release(self) -> None:
        """Breaks its reference cycles, which would keep old states until a garbage collection."""
        self._context = self._config = self.tap = self.error = self.handled = None

    def enter(self) -> Context:
        """The context that its code runs in, which keeps its context variables to itself."""
        if self._context is None:
            self._context = context = self.run.variables.copy()
            context.run(running.set, self)
            if variable := langchain_config():
                context.run(variable.set, ConfigOf(self))
        return self._context

    def arguments(self, action: Action) -> dict[str, Any]:
        if not action.wants:
            return {}
        return {name: _ARGUMENTS[name](self) for name in action.wants}

    @property
    def config(self) -> Config:
        if self._config is None:
            run, base, ns = self.run, self.run.config, self.ns
            self._config = config = base.copy()
            config["metadata"] = {
                **base["metadata"],
                "langgraph_step": run.step,
                "langgraph_node": self.node.name,
                "langgraph_triggers": self.triggers,
                "langgraph_path": task_path(self.name, self.index if self.send else None),
                "langgraph_checkpoint_ns": ns,
                **self.node.metadata,
            }
            config["configurable"] = {
                **base["configurable"],
                "checkpoint_ns": ns,
                "checkpoint_id": None,
                "checkpoint_map": run.checkpoint_map(),
                JOB_KEY: self,
            }
            if self.tap is not None:
                config["callbacks"] = self.tap.callbacks()
        return self._config

    @property
    def runtime(self) -> Runtime[Any]:
        run = self.run
        info = ExecutionInfo(
            run.checkpoint_id(),
            self.ns,
            self.id,
            run.config["configurable"].get("thread_id"),
            run.run_id,
            self.attempts,
            self.started,
        )
        return Runtime(
            context=run.context,
            store=run.store,
            stream_writer=self.write,
            heartbeat=self.heartbeat,
            execution_info=info,
        )

    def graph_state(self) -> Any:
        """The graph's whole state, for a job that was sent something else."""
        run = self.run
        return run.blueprint.state.build(run.values, run.stop - run.step)

    def write(self, chunk: Any) -> None:
        """The stream writer. Only the nearest reader who wants it gets the chunk."""
        self.touch()
        for sink in self.run.sinks:
            if "custom" in sink.modes:
                sink.send(self.run.path, "custom", chunk)
                return

    def heartbeat(self) -> None:
        self.progress = time.monotonic()

    def touch(self) -> None:
        """Notes a sign of life, for the idle timeouts of this job and those around it."""
        job: Job | None = self
        while job is not None:
            if (timeout := job.timeout) and timeout.refresh_on == "auto":
                job.heartbeat()
            job = job.run.outer


def task_id(serial: int, index: int, salt: str) -> str:
    return "%08x-%04x-%04x%s" % (serial, index >> 16, index & 0xFFFF, salt[9:])  # noqa: UP031


def task_path(name: str, send_index: int | None) -> tuple[str | int, ...]:
    return (PULL, name) if send_index is None else (PUSH, send_index, False)


_ARGUMENTS: dict[str, Any] = {
    "config": lambda job: job.config,
    "runtime": lambda job: job.runtime,
    "store": lambda job: job.run.store,
    "writer": lambda job: job.write,
    "error": lambda job: NodeError(job.name, job.handled),
}

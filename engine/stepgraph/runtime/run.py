"""One call of one graph while it is in memory. A subgraph's call is a `Run` of its own."""

import contextvars
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stepgraph.graph.blueprint import Blueprint, Join
from stepgraph.graph.commands import Interrupt
from stepgraph.graph.schema import Schema, Values
from stepgraph.record.models import ROOT_KEY, Why
from stepgraph.runtime.context import Config
from stepgraph.runtime.drivers import Driver
from stepgraph.runtime.interface import Watcher
from stepgraph.runtime.job import Job

if TYPE_CHECKING:
    from stepgraph.record.longterm import BaseStore
    from stepgraph.runtime.cache import InMemoryCache
    from stepgraph.runtime.keeper import Keeper
    from stepgraph.runtime.questions import Slot
    from stepgraph.runtime.streams import Sink
    from stepgraph.runtime.subgraphs import Written


class Run:
    # Where it stands among other runs.
    outer: Job | None = None
    slot: Slot | None = None
    """Which of the outer job's subgraph calls it is."""
    ns = ""
    path: tuple[str, ...] = ()
    """`ns`, split into levels."""
    written: Written | None = None
    """What it has written so far, if it is a node of its parent."""

    # Its settings.
    context: Any = None
    store: BaseStore | None = None
    cache: InMemoryCache | None = None
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    output_keys: str | Sequence[str] = ()
    run_id: str | None = None

    # Who follows it.
    keeper: Keeper | None = None
    recorded = False
    """Whether it, or a graph around it, has a checkpointer."""
    watcher: Watcher | None = None
    sink: Sink | None = None
    """Its own reader's, if it was started by `stream`."""
    sinks: Sequence[Sink] = ()
    """Also those of the graphs around it that asked for subgraphs."""
    hears_messages = False
    """Whether one of `sinks` is in messages mode."""
    trace: Any = None
    """LangChain's manager for this run, if anyone has callbacks."""

    # Its progress.
    step = -1
    """The number of the step that `jobs` make up."""
    stop = 0
    resumed = False
    """Whether `jobs` were due before this call, which has therefore passed their pause."""
    lost = ""
    """A node that the checkpoint expects and the graph no longer has."""
    has_output = False
    paused = halted = False
    attempt = 0
    """The outer job's `broken_off` when it began."""
    interrupts: Sequence[Interrupt] = ()
    """The questions that it paused on."""
    _salt = ""

    def __init__(self, blueprint: Blueprint, driver: Driver, config: Config) -> None:
        self.blueprint, self.driver, self.config = blueprint, driver, config
        self.variables = contextvars.copy_context()
        self.values: Values = {}
        self.jobs: list[Job] = []
        self.joins: dict[Join, set[str]] = {}
        """The sources that each join has seen."""
        self.deferred: dict[str, list[Why]] = {}
        self.outbox: list[tuple[Sink, Any]] = []
        """Events held back until what they report is on disk."""

    @property
    def salt(self) -> str:
        """The random part of ids, for a run with no thread."""
        if not self._salt:
            digits = os.urandom(8).hex()
            self._salt = f"0000-0000-{digits[:4]}-{digits[4:]}"
        return self._salt

    def checkpoint_id(self) -> str:
        return self.keeper.checkpoint_id if self.keeper else f"{self.step:08x}-{self.salt}"

    def checkpoint_map(self) -> dict[str, str]:
        return self.keeper.parents | {self.ns: self.keeper.checkpoint_id} if self.keeper else {}

    def is_halted(self) -> bool:
        outer = self.outer
        if outer is None or self.halted:
            return self.halted
        return outer.broken_off != self.attempt or outer.run.is_halted()

    def release(self) -> None:
        """Breaks its reference cycles, so that its state is freed as soon as the call returns."""
        for job in self.jobs:
            job.release()
        self.jobs, self.keeper, self.written = [], None, None

    def output(self) -> Any:
        return select(self.values, self.output_keys)


def select(values: Values, keys: str | Sequence[str]) -> Any:
    if isinstance(keys, str):
        return values.get(keys)
    return {key: values[key] for key in keys if key in values}


def keys_of(schema: Schema) -> str | Sequence[str]:
    return ROOT_KEY if schema.kind == "root" else schema.names


def all_keys(blueprint: Blueprint) -> str | Sequence[str]:
    names = tuple(blueprint.keys)
    return ROOT_KEY if names == (ROOT_KEY,) else names

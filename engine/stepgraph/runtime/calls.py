"""One call of a graph from end to end: placing it, opening its thread, running it and closing."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from stepgraph.errors import ThreadBusyError, UsageError
from stepgraph.graph.describe import RUNTIME
from stepgraph.graph.schema import is_model
from stepgraph.record.models import START, Origin
from stepgraph.record.store import Record
from stepgraph.runtime import events, opening, reduce, settings, taps
from stepgraph.runtime.context import JOB_KEY, langchain_config, running
from stepgraph.runtime.drivers import Driver
from stepgraph.runtime.interface import Watcher
from stepgraph.runtime.job import Job
from stepgraph.runtime.keeper import Keeper
from stepgraph.runtime.questions import open_call, take_slot
from stepgraph.runtime.run import Run, all_keys, keys_of
from stepgraph.runtime.session import Durability, Session, thread_of
from stepgraph.runtime.signals import Pause, ToParent
from stepgraph.runtime.streams import Sink
from stepgraph.runtime.subgraphs import Written
from stepgraph.runtime.supersteps import advance
lazy from stepgraph.runtime.callbacks import end_trace, start_trace

if TYPE_CHECKING:
    from stepgraph.runtime.compiled import CompiledGraph


@dataclass(slots=True)
class Options:
    context: Any = None
    output_keys: str | Sequence[str] | None = None
    interrupt_before: str | Sequence[str] | None = None
    interrupt_after: str | Sequence[str] | None = None
    durability: Durability | None = None
    origin: Origin = "app"
    watcher: Watcher | None = None
    afresh: bool = False
    by_id: bool = False
    """Whether the input's `resume` is known to map question ids to answers."""


class GraphCall:
    record: Record | None = None
    """The record whose thread it claims; a subgraph shares its parent's claim."""
    session: Session | None = None
    refused = True
    """Whether nothing has happened that is worth storing."""
    stored = False
    """Whether its outcome is in the record."""

    def __init__(
        self,
        graph: CompiledGraph,
        driver: Driver,
        config: Mapping[str, Any] | None,
        options: Options,
        sink: Sink | None = None,
        outer: Job | None = None,
    ) -> None:
        """`outer` is given for a graph that is a node; one called from a node finds it itself."""
        self.graph, self.options, self._as_node = graph, options, outer is not None
        around = (variable := langchain_config()) and variable.get()
        if outer is not None:
            around = None
        elif (caller := _caller(config)) is not None:
            if _has_own_thread(graph, config, caller):
                around = settings.without_place(caller.config)
                config = _without_job(config)
            else:
                outer, around = caller, around or caller.config
        merged = settings.merged(around, graph.config, config)
        self._name, self._run_id = settings.finish(merged)
        self.run = run = Run(graph.blueprint, driver, merged)
        run.run_id = None if self._run_id is None else str(self._run_id)
        run.context = _typed(graph.blueprint.context_type, options.context)
        run.store, run.cache, run.watcher, run.sink = (
            graph.store,
            graph.cache,
            options.watcher,
            sink,
        )
        run.before = graph.pauses(options.interrupt_before) or graph.interrupt_before
        run.after = graph.pauses(options.interrupt_after) or graph.interrupt_after
        default = all_keys(run.blueprint) if sink else keys_of(run.blueprint.output)
        run.output_keys = options.output_keys or default
        run.sinks = [sink] if sink else ()
        if outer is not None:
            self._nest(outer)
        elif graph.checkpointer is True:
            raise UsageError("checkpointer=True is for subgraphs. Give this graph a saver.")
        elif graph.checkpointer:
            self.record, run.recorded = graph.checkpointer.record, True
        if run.sinks:
            run.hears_messages = any("messages" in sink.modes for sink in run.sinks)

    def _nest(self, outer: Job) -> None:
        run, parent = self.run, outer.run
        run.outer, run.watcher, run.recorded = outer, parent.watcher, parent.recorded
        run.attempt = outer.broken_off
        run.context = parent.context if run.context is None else run.context
        run.store = run.store if parent.store is None else parent.store
        run.cache = run.cache or parent.cache
        run.sinks = [*run.sinks, *(sink for sink in parent.sinks if sink.subgraphs)]
        if run.config.get("callbacks") == [outer.tap]:  # Its jobs bring their own.
            del run.config["callbacks"]
        outer.foreign |= run.blueprint.keys.keys()
        if self._as_node:
            run.written = Written(run, outer)

    async def execute(self, given: Any) -> Run:
        """Runs to the end or to a pause."""
        run = self.run
        try:
            if run.outer is None or run.sink is not None or self._as_node:
                await self._execute(given)
            else:
                with open_call(run.outer):
                    await self._execute(given)
            if run.written is not None:
                run.written.hand_up()
        finally:
            run.release()
        if self.session is not None and self.session.refusal is not None:
            raise self.session.refusal
        return run

    async def _execute(self, given: Any) -> None:
        run = self.run
        thread = await self._claim()
        try:
            if taps.is_traced(run.config):
                await start_trace(run, self._name or self.graph.name, given, self._run_id)
            await self._open(thread, given)
            await advance(run)
        except BaseException as error:
            await self._finish(thread, error)
            if run.outer is not None or not isinstance(error, Pause):
                raise
        else:
            await self._finish(thread, None)

    async def _finish(self, thread: str, outcome: BaseException | None) -> None:
        run = self.run
        try:
            await self._close(outcome)
        finally:
            self._release(thread)
            events.deliver(run, pausing=isinstance(outcome, Pause))
            if run.trace is not None:
                await end_trace(run.trace, run.output(), outcome)

    async def _claim(self) -> str:
        if self.record is None:
            return ""
        thread = thread_of(self.run.config["configurable"])
        for _ in range(8 * self.run.driver.is_async):
            if not self.record.is_busy(thread):
                break
            await self.run.driver.sleep(0)  # An abandoned `astream` takes a few turns to close.
        self.record.db.claims.take(thread)
        return thread

    def _release(self, thread: str) -> None:
        if self.record is not None:
            self.record.db.claims.release(thread)

    def open_session(self, thread: str) -> Session:
        assert self.record is not None
        journal, options = self.record.journal(thread, RUNTIME), self.options
        lazy = options.durability == "exit"
        self.session = Session(self.record, journal, options.origin, lazy, options.watcher)
        return self.session

    def begin(self, kind: Literal["start", "resume", "edit"]) -> None:
        assert self.record is not None and self.session is not None
        graph, run = self.graph, self.run
        shape = graph.shape_in(self.record)
        self.session.journal.begin(
            kind, self.options.origin, graph.label, shape, run.config, run.context
        )

    async def _open(self, thread: str, given: Any) -> None:
        run = self.run
        if run.outer is not None:
            self._enter(run.outer, given)
            await opening.open_subgraph(run, given, self.graph.checkpointer is True)
        elif self.record is None:
            await opening.open_plain(run, given)
        elif self.record.db.shared:
            await run.driver.with_record(opening.open_thread, self, thread, given)
        else:
            opening.open_thread(self, thread, given)
        if self.record is not None:
            await opening.apply_command(run, given)
        self.refused = False

    def _enter(self, outer: Job, given: Any) -> None:
        run = self.run
        run.slot = slot = take_slot(outer, run.blueprint.signature, given)
        run.ns = f"{outer.ns}|{slot.number}" if slot.number else outer.ns
        keeper = outer.run.keeper
        if keeper is not None and self.graph.checkpointer is True:
            run.ns = "|".join(part.partition(":")[0] for part in run.ns.split("|"))
            if run.ns in keeper.session.in_use:
                raise ThreadBusyError(
                    f"The subgraph in {outer.name!r} has checkpointer=True, so it has one state, "
                    "and cannot run twice at once."
                )
            keeper.session.in_use.add(run.ns)
        run.path = tuple(run.ns.split("|"))
        if keeper is not None and self.graph.checkpointer is not False:
            run.keeper = Keeper(run, keeper.session)

    async def _close(self, outcome: BaseException | None) -> None:
        run, session = self.run, self.session
        if isinstance(outcome, Pause):
            _pause(run, outcome)
        elif isinstance(outcome, ToParent):
            outcome.has_left = True
        if run.outer is not None and run.keeper is not None:
            run.keeper.session.in_use.discard(run.ns)
            if outcome is None and (run.outbox or not self._as_node):
                await run.keeper.session.flush(run.driver)
        elif session is not None and not self._is_refused():
            try:
                if session.record.db.shared and isinstance(outcome, Exception | Pause | None):
                    await run.driver.with_record(session.close, outcome)
            finally:
                if not session.closed:  # A call that is being cancelled cannot wait its turn.
                    session.close(outcome)
            self.stored = True
        elif session is not None:
            run.outbox.clear()

    def _is_refused(self) -> bool:
        """Input that cannot be applied leaves no trace."""
        jobs = self.run.jobs
        self.refused |= bool(jobs) and jobs[0].name == START and not jobs[0].returned
        return self.refused


def _pause(run: Run, pause: Pause) -> None:
    """Tells the enclosing job, or else the caller, who also sees what finished jobs wrote."""
    run.interrupts = interrupts = [interrupt for job in run.jobs for interrupt in job.interrupts]
    run.paused = True
    if run.outer is not None:
        opening.pass_pause_up(run, pause, interrupts)
        return
    if finished := [job for job in run.jobs if job.returned and not job.paused]:
        finished = reduce.in_write_order(finished)
        values = reduce.with_changes_in_place(run.values, finished)
        run.values = reduce.apply(run.blueprint, values, finished)
        events.values_after(run, finished)
    if not interrupts:
        events.static_pause(run)


def _caller(config: Mapping[str, Any] | None) -> Job | None:
    """The job whose code makes this call."""
    job: Job | None = running.get()
    if job is None and config:
        job = (config.get("configurable") or {}).get(JOB_KEY)
    return job if job is not None and job.active else None


def _has_own_thread(graph: CompiledGraph, config: Mapping[str, Any] | None, caller: Job) -> bool:
    given = settings.merged(graph.config, config)["configurable"]
    if "thread_id" not in given:
        return False
    if given["thread_id"] != caller.run.config["configurable"].get("thread_id"):
        return True
    keeper, saver = caller.run.keeper, graph.checkpointer
    if JOB_KEY in given or isinstance(saver, bool | None):
        return False
    return keeper is None or not keeper.session.record.db.is_same(saver.record.db)


def _without_job(config: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """A node's config with another thread put in still holds the node's own place."""
    given = (config or {}).get("configurable") or {}
    if config is None or JOB_KEY not in given:
        return config
    own = {k: v for k, v in given.items() if k != JOB_KEY and not k.startswith("checkpoint_")}
    return settings.without_place(config) | {"configurable": own}


def _typed(cls: Any, context: Any) -> Any:
    if isinstance(context, dict) and (is_model(cls) or dataclasses.is_dataclass(cls)):
        return cls(**context)
    return context

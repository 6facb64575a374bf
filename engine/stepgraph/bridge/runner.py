"""The user's own LangGraph behind the debugger's interface.

LangGraph is never told of a checkpoint to go back to. Time travel happens in the record, by making
another line the current one, and LangGraph then simply goes on from what it takes for the latest.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from langchain_core.runnables.config import merge_configs, var_child_runnable_config
from langgraph.graph import StateGraph
from langgraph.runtime import Runtime

from stepgraph.bridge import answers as answering
from stepgraph.bridge import checks, driving, routers
from stepgraph.bridge import values as coding
from stepgraph.bridge.describe import describe, state_channels, subgraphs
from stepgraph.bridge.edits import Draft
from stepgraph.bridge.gates import GatedSaver
from stepgraph.bridge.internals import RUNTIME, entered_at, is_refusal
from stepgraph.bridge.loading import check_version
from stepgraph.bridge.session import Session
from stepgraph.bridge.store import adapt
from stepgraph.bridge.wiring import wiring_of
from stepgraph.errors import (
    AnswerError,
    EmptyInputError,
    InvalidUpdateError,
    RecordError,
    UsageError,
    suggest,
)
from stepgraph.graph.schema import converted_keys
from stepgraph.record import positions
from stepgraph.record.history import Moment
from stepgraph.record.longterm import BaseStore
from stepgraph.record.models import START, Checkpoint, node_path
from stepgraph.record.overlay import OverlayStore
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Edited, Entry, LiveTask, Request

_RECURSION_LIMIT = 10_000
"""Only for what `RemainingSteps` tells a router that an edit asks again."""


class LangGraphRunner:
    def __init__(
        self, graph: Any, record: Record, *, name: str, store: BaseStore | None = None
    ) -> None:
        """The graph's own checkpointer is left untouched. `store` serves if it has none."""
        check_version()
        self._graph = graph.compile() if isinstance(graph, StateGraph) else graph
        self._store = adapt(store) if self._graph.store is None else self._graph.store
        self._record, self._name = record, name
        self._is_sync = driving.is_sync_only(self._graph)
        self._shape: Shape | None = None
        self._graphs: dict[tuple[str, ...], Any] = {}

    def describe(self) -> Shape:
        if self._shape is None:
            self._shape = describe(self._graph, self._name)
        return self._shape

    def state_types(self, ns: str = "") -> Mapping[str, Any]:
        graph = self._graph_at(ns)
        if graph is None:
            return {}
        types = {key: channel.ValueType for key, channel in state_channels(graph).items()}
        schema = getattr(getattr(graph, "builder", None), "state_schema", None)
        return types | dict.fromkeys(converted_keys(schema), Any)

    def current_task(self) -> LiveTask | None:
        config = var_child_runnable_config.get() or {}
        saver = config.get("configurable", {}).get("__pregel_checkpointer")
        traced = isinstance(saver, GatedSaver) and saver.tracer.traced_at(config.get("metadata"))
        return traced.live if traced else None

    def trial(self, ns: str, record: Record) -> LangGraphRunner:
        graph = self._graph_at(ns)
        if not hasattr(graph, "builder"):
            raise UsageError("Only a node of a StateGraph whose code is known can be tried alone.")
        real = graph.store if self._store is None else self._store
        store = None if real is None else adapt(OverlayStore(real))
        bare = graph.copy({"store": store, "cache": None, "interrupt_before_nodes": ()})
        return LangGraphRunner(bare, record, name=self._name)

    def enter(self, request: Request, entry: Entry) -> None:
        self._graph = entered_at(self._graph, entry)
        self.start(request, {})

    def start(self, request: Request, input: Any) -> None:
        checks.check_input(self._graph, input)
        with self._session(request) as session:
            target = _addressed(session, request)
            with session.writing():
                self._begin(session, "start", request, input)
                if target is not None and not target.ns:
                    _go_to(session, target, _open_tip(session, target, request))
            self._run(session, request, input)

    def resume(self, request: Request, answers: Mapping[str, Any] | None = None) -> None:
        with self._session(request) as session:
            history, target = session.scribe.journal.history, _addressed(session, request)
            tip = _open_tip(session, target, request)
            pause = None
            if answers and target is not None and not request.afresh and not _asks(tip, answers):
                pause = positions.pause_row(history, target, answers)
                tip = history.moment(history.line(pause.branch, pause.n)) if pause else tip
            if target is None and (tip is None or tip.root is None):
                raise EmptyInputError(f"Thread {request.thread!r} has nothing to go on from.")
            moment = tip or Moment(history.line())
            accepted, refusal = answering.sort_out(history, moment, answers or {})
            if refusal is not None and not accepted:
                raise refusal
            self._check_due(moment if tip else target)
            with session.writing() as scribe:
                self._begin(session, "resume", request)
                if pause is not None:
                    scribe.fork(pause)
                elif target is not None:
                    _go_to(session, target, tip)
                if tip is None and target is not None:
                    wiring = wiring_of(self._graph_at(target.ns))
                    Draft(scribe, scribe.load(target), wiring, "fork", None).store()
                answering.store(scribe, moment, accepted)
            self._run(session, request, answering.command(session.scribe.journal.history))
            if refusal is not None:
                raise refusal

    def edit(self, request: Request, values: Mapping[str, Any], *, preview: bool = False) -> Edited:
        with self._session(request, claim=not preview) as session:
            target = _addressed(session, request)
            tip = _open_tip(session, target, request)
            if (target := target or (tip.root if tip else None)) is None:
                raise UsageError(
                    f"Thread {request.thread!r} has no state to edit yet. Run it first."
                )
            if tip is not None:
                session.scribe.switch(tip.line.branch)
            graph = self._graph_at(target.ns)
            draft = self._draft(session, request, graph, target, tip, values)
            row = draft.row()
            due = tip.unfinished(row) if tip else row.due
            edited = Edited(None, [task.node for task in due], _notes(graph, row, tip))
            if preview:
                return edited
            reason = session.scribe.journal.thread.reason if tip else ""
            with session.writing():
                self._begin(session, "edit", request)
                if tip is None:
                    session.scribe.fork(target)
                row = draft.store()
                guarded = graph.interrupt_before_nodes if graph else ()
                held = guarded == "*" or any(task.node in guarded for task in row.due)
                stands = reason != "question" and (reason != "before" or held) and row.due
                session.reason = reason if stands else ""
                session.end()
            request.watcher.saved()
            return dataclasses.replace(edited, checkpoint=row.n)

    def end(self, request: Request) -> None:
        with self._session(request) as session:
            scribe = session.scribe
            tip = scribe.journal.history.moment()
            if tip.root is None:
                raise UsageError(f"Thread {request.thread!r} has no run to end.")
            tasks = (tip.tasks.get(due.id) for due in tip.root.due)
            draft = Draft(scribe, scribe.load(tip.root), wiring_of(self._graph), "update", None)
            draft.drop_all([task for task in tasks if task and task.status == "done"])
            with session.writing():
                self._begin(session, "edit", request)
                draft.store()
                session.end()
            request.watcher.saved()

    def _draft(
        self,
        session: Session,
        request: Request,
        graph: Any,
        target: Checkpoint,
        tip: Moment | None,
        values: Mapping[str, Any],
    ) -> Draft:
        scribe = session.scribe
        level = scribe.load(target)
        draft = Draft(scribe, level, wiring_of(graph), "update", tip)
        before = dict(draft.state)
        keys = state_channels(graph) if graph else dict.fromkeys(before)
        checks.check_keys(values, keys, "edit")
        draft.replace(
            {k: coding.encode(checks.coerced(keys[k], v), f"key {k!r}") for k, v in values.items()}
        )
        if hasattr(graph, "builder"):
            checks.check_state(graph.builder.state_schema, draft.state)
            ran = routers.deciders(scribe.journal.history, target)
            runtime: Any = Runtime(context=_typed(self._graph, request.context), store=self._store)
            config = merge_configs(
                {"recursion_limit": _RECURSION_LIMIT},
                self._graph.config,
                self._config(request),
                {"configurable": {RUNTIME: runtime}},
            )
            config.setdefault("recursion_limit", _RECURSION_LIMIT)
            asker = routers.Routers(graph, config, level.schedule.step, ran, before, draft.state)
            draft.reroute(list(dict.fromkeys(ran)), asker.ask)
        return draft

    @contextlib.contextmanager
    def _session(self, request: Request, *, claim: bool = True) -> Iterator[Session]:
        with self._record.claim(request.thread) if claim else contextlib.nullcontext():
            yield Session(self._record, request.thread, request.origin, claimed=claim)

    def _begin(
        self,
        session: Session,
        kind: Literal["start", "resume", "edit"],
        request: Request,
        input: Any = None,
    ) -> None:
        graph = self._name, self._record.put_shape(self.describe())
        session.begin(kind, graph, request.config, request.context, input)

    def _config(self, request: Request) -> Any:
        given = request.config.get("configurable") or {}
        return {**request.config, "configurable": {**given, "thread_id": request.thread}}

    def _run(self, session: Session, request: Request, input: Any) -> None:
        request.watcher.saved()
        saver = GatedSaver(session, request.watcher, self._graphs)
        graph = self._graph.copy({"checkpointer": saver, "store": self._store})
        config = merge_configs(self._config(request), {"callbacks": [saver.tracer]})
        outcome: BaseException | None = None
        try:
            if self._is_sync:
                graph.invoke(input, config, context=request.context)
            else:
                driving.complete(graph.ainvoke(input, config, context=request.context))
        except (Exception, SystemExit) as error:
            outcome = error
        try:
            saver.close()
        except RecordError as error:
            outcome = outcome or error
        with session.writing():
            if saver.halted is not None:
                session.reason = saver.halted.reason
            session.end(outcome, cut_short=saver.halted is not None)
        request.watcher.saved()
        if is_refusal(outcome):
            raise AnswerError(f"The answer does not fit its question: {outcome}")

    def _graph_at(self, ns: str) -> Any:
        """The graph that runs in a namespace, if it has been seen to or its caller names it."""
        graph, path = self._graph, node_path(ns)
        for depth, node in enumerate(path, 1):
            named = subgraphs(graph, node) if graph else []
            graph = named[0] if len(named) == 1 else self._graphs.get(path[:depth])
        return graph

    def _check_due(self, place: Moment | Checkpoint | None) -> None:
        """LangGraph would pass over a due node that is gone, and call the run finished."""
        for level in place.levels.values() if isinstance(place, Moment) else filter(None, [place]):
            graph = self._graph_at(level.ns)
            for due in level.due if graph else ():
                if due.node not in graph.nodes:
                    raise InvalidUpdateError(
                        f"Node {due.node!r} is due, but the graph no longer has it. "
                        f"{suggest(due.node, graph.nodes.keys() - {START})}"
                    )


def _addressed(session: Session, request: Request) -> Checkpoint | None:
    if request.checkpoint is None:
        return None
    return session.scribe.journal.history.find(f"{request.checkpoint:08x}")


def _open_tip(session: Session, target: Checkpoint | None, request: Request) -> Moment | None:
    history = session.scribe.journal.history
    if target is None:
        return history.moment()
    return None if request.afresh else positions.open_tip(history, target)


def _go_to(session: Session, target: Checkpoint, tip: Moment | None) -> None:
    if tip is None:
        session.scribe.fork(target)
    else:
        session.scribe.switch(tip.line.branch)


def _asks(tip: Moment | None, answers: Mapping[str, Any]) -> bool:
    return tip is not None and any(question.id in answers for _, question in tip.questions())


def _typed(graph: Any, context: Any) -> Any:
    schema = graph.context_schema
    return schema(**context) if isinstance(context, dict) and schema is not None else context


def _notes(graph: Any, row: Checkpoint, tip: Moment | None) -> list[str]:
    notes = []
    if graph is None:
        notes.append("This subgraph's code cannot be found, so its routers are not asked again.")
    begun = {inner.outer_task for inner in tip.levels.values()} if tip else set()
    for node in dict.fromkeys(due.node for due in row.due if due.id in begun):
        notes.append(
            f"The subgraph in {node!r} has already begun. LangGraph does not show it this edit, "
            "and its result may overwrite it. To change what it sees, edit one of its own steps."
        )
    return notes

"""What LangChain's callbacks add to a debugged run: timing, attempts, routes, calls and tokens."""

import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler

from stepgraph.bridge import values
from stepgraph.bridge.arrivals import Observed
from stepgraph.bridge.session import Session
from stepgraph.bridge.visits import Visit
from stepgraph.bridge.wiring import wiring_of
from stepgraph.errors import CodecError
from stepgraph.record.models import START, Write
from stepgraph.record.values import Stored
from stepgraph.runtime.interface import LiveTask, Watcher
from stepgraph.runtime.model_calls import CallRecorder

_NS = "langgraph_checkpoint_ns"


@dataclass(slots=True)
class _Traced:
    live: LiveTask
    visit: Visit
    observed: Observed
    recorder: CallRecorder
    attempt: UUID | None = None
    error: BaseException | None = None


def _passed_on(name: str) -> Callable[..., None]:
    """A callback that goes to the recorder of the task that made the call."""

    def callback(self: Tracer, *given: Any, run_id: UUID, **more: Any) -> None:
        if name.endswith("_start"):
            if (traced := self.traced_at(more.get("metadata"))) is not None:
                self.callers[run_id] = traced
        else:
            traced = self.callers.pop(run_id, None)
        if traced is not None:
            getattr(traced.recorder, name)(*given, run_id=run_id, **more)

    return callback


class Tracer(BaseCallbackHandler):
    run_inline = True

    def __init__(self, session: Session, watcher: Watcher) -> None:
        self._session, self._watcher = session, watcher
        self._tasks: dict[str, _Traced] = {}
        self._attempts: dict[UUID, _Traced] = {}
        self._routers: dict[UUID, tuple[_Traced, str]] = {}
        self._prompts: dict[str, Stored] = {}
        self.callers: dict[UUID, _Traced] = {}

    on_chat_model_start = _passed_on("on_chat_model_start")
    on_llm_start = _passed_on("on_llm_start")
    on_llm_end = _passed_on("on_llm_end")
    on_llm_error = _passed_on("on_llm_error")
    on_tool_start = _passed_on("on_tool_start")
    on_tool_end = _passed_on("on_tool_end")
    on_tool_error = _passed_on("on_tool_error")

    def tap_output_iter(self, run_id: UUID, output: Iterator[Any]) -> Iterator[Any]:
        """Having this method and its twin is what makes a chat model stream."""
        return output

    def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[Any]) -> AsyncIterator[Any]:
        return output

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **more: Any) -> None:
        traced, message = self.callers.get(run_id), getattr(more.get("chunk"), "message", None)
        text = token if message is None else message.text
        if traced is not None and text and "nostream" not in (more.get("tags") or ()):
            self._watcher.token(traced.live, str(text))

    def traced_at(self, metadata: Mapping[str, Any] | None) -> _Traced | None:
        """The innermost task that is on record: a subgraph may have no checkpointer."""
        parts = reversed((metadata or {}).get(_NS, "").split("|"))
        return next(filter(None, (self._tasks.get(p.partition(":")[2]) for p in parts)), None)

    def on_chain_start(
        self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **more: Any
    ) -> None:
        ns, _bar, part = (more.get("metadata") or {}).get(_NS, "").rpartition("|")
        node, _colon, task = part.partition(":")
        traced = self._tasks.get(task)
        if traced is not None and traced.attempt is not None:
            name = more.get("name") or "condition"
            routers = wiring_of(traced.visit.graph).routers(node)
            is_node = node != START and "seq:step:1" in (more.get("tags") or ())
            if parent_run_id == traced.attempt and not is_node:
                name = name if name in routers else "condition"
                if name in routers:
                    self._routers[run_id] = traced, name
            return
        if traced is not None:
            traced.observed.attempts += 1
            traced.observed.routers.clear()
        elif (visit := self._session.visits.get(ns)) is not None and task in visit.loop.tasks:
            traced = self._tasks[task] = self._begin(visit, node, task)
        else:
            return
        traced.attempt, self._attempts[run_id] = run_id, traced

    def _begin(self, visit: Visit, node: str, task: str) -> _Traced:
        live = LiveTask(task, visit.ns, node, time.time())
        recorder = CallRecorder(self._session.scribe.journal, node, self._prompts)
        observed = Observed(live.started, output=live.output, calls=recorder.calls)
        observed.supplied = self._watcher.supplied(task) is not None
        if node != START:
            self._watcher.task_started(live)
        return _Traced(live, visit, observed, recorder)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **more: Any) -> None:
        if router := self._routers.pop(run_id, None):
            router[0].observed.routers[router[1]] = outputs
        elif traced := self._attempts.pop(run_id, None):
            traced.attempt = None
            if len(traced.visit.loop.tasks) == 1 and traced.live.node != START:
                traced.observed.in_place = self._changed_in_place(traced.visit)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        self._routers.pop(run_id, None)
        if traced := self._attempts.pop(run_id, None):
            traced.attempt, traced.error = None, error

    def _changed_in_place(self, visit: Visit) -> list[Write]:
        """The keys that no longer match the checkpoint, although no write has been applied yet."""
        with self._session.changed:
            scribe = self._session.scribe
            level = scribe.tip(visit.ns)
            stored = {key: scribe.value(level, key) for key in level.refs} if level else {}
        changed = []
        for key, before in stored.items():
            channel = visit.loop.channels.get(key)
            if before is None or channel is None or not channel.is_available():
                continue
            try:
                now = values.encode(channel.get(), key)
                if now != before.data and now != values.encode(values.decode(before.data), key):
                    changed.append(Write(key, now))
            except CodecError:  # Saving the next checkpoint will say so.
                continue
        return changed

    def finish(self, task: str) -> Observed | None:
        """Takes a task that is about to be stored off the list."""
        if (traced := self._tasks.pop(task, None)) is None:
            return None
        if traced.live.node != START:
            self._watcher.task_ended(traced.live)
        return traced.observed

    def unsaved(self) -> list[tuple[str, Visit, BaseException | None]]:
        """The tasks that began and never reached the checkpointer, and what ended them."""
        return [(task, traced.visit, traced.error) for task, traced in self._tasks.items()]

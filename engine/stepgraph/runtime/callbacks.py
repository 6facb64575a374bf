"""LangChain's callbacks around runs and nodes: passing the caller's on, and hearing tokens."""

import dataclasses
import uuid
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager, BaseCallbackManager, CallbackManager
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult

from stepgraph.graph.commands import Command, Overwrite
from stepgraph.runtime.drivers import settled
from stepgraph.runtime.job import Job
from stepgraph.runtime.model_calls import CallRecorder
from stepgraph.runtime.run import Run
from stepgraph.runtime.signals import Pause, ToParent
from stepgraph.runtime.updates import is_pair


async def start_trace(run: Run, name: str, given: Any, run_id: Any) -> None:
    config = run.config
    kind = AsyncCallbackManager if run.driver.is_async else CallbackManager
    manager = kind.configure(
        config.get("callbacks"),
        inheritable_tags=config.get("tags"),
        inheritable_metadata=config["metadata"],
    )
    for tap in [handler for handler in manager.handlers if isinstance(handler, Tap)]:
        manager.remove_handler(tap)  # An outer job's; this run's jobs bring their own.
    if manager.handlers:
        run.trace = await settled(manager.on_chain_start(None, given, run_id, name=name))
    config.pop("callbacks", None)


async def end_trace(trace: Any, output: Any, error: BaseException | None = None) -> None:
    if error is None or isinstance(error, Pause | ToParent):
        await settled(trace.on_chain_end(output))
    else:
        await settled(trace.on_chain_error(error))


class Tap(CallRecorder):
    """Listens inside one attempt of one job."""

    def __init__(self, job: Job) -> None:
        keeper = job.run.keeper
        journal, prompts = (keeper.journal, keeper.session.prompts) if keeper else (None, {})
        super().__init__(journal, job.name, prompts)
        self.calls += job.calls
        self.job, job.calls = job, self.calls
        self._trace: Any = None

    def callbacks(self) -> Any:
        trace = self._trace or self.job.run.trace
        if trace is None:
            return [self]
        manager: BaseCallbackManager = trace.get_child()
        manager.add_handler(self)
        return manager

    async def begin(self, state: Any) -> None:
        job, run = self.job, self.job.run
        if run.trace is not None:
            manager = run.trace.get_child(f"graph:step:{run.step}")
            manager.add_metadata(job.config["metadata"])
            self._trace = await settled(manager.on_chain_start(None, state, name=job.node.name))
            job.config["callbacks"] = self.callbacks()

    async def finish(self, result: Any, error: BaseException | None = None) -> None:
        trace, self._trace = self._trace, None
        if trace is not None:
            await end_trace(trace, result, error)
            self.job.reset_context()

    def on_llm_new_token(self, token: Any, **more: Any) -> None:
        self.job.touch()

    def on_chain_start(self, *_: Any, **more: Any) -> None:
        self.job.touch()

    def on_chain_end(self, *_: Any, **more: Any) -> None:
        self.job.touch()

    def _end(self, run_id: uuid.UUID) -> Any:
        self.job.touch()
        return super()._end(run_id)


class TokenTap(Tap):
    """Its two `tap_output` methods are what makes a chat model stream."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._sinks = [sink for sink in job.run.sinks if "messages" in sink.modes]
        self._models: dict[uuid.UUID, dict[str, Any]] = {}

    def tap_output_iter(self, run_id: uuid.UUID, output: Iterator[Any]) -> Iterator[Any]:
        return output

    def tap_output_aiter(self, run_id: uuid.UUID, output: AsyncIterator[Any]) -> AsyncIterator[Any]:
        return output

    async def begin(self, state: Any) -> None:
        await super().begin(state)
        for sink in self._sinks:
            sink.seen.update(message.id for message in _messages(_parts(state)) if message.id)

    async def finish(self, result: Any, error: BaseException | None = None) -> None:
        if error is None and self._sinks:
            job = self.job
            returned = _parts(result)
            for message in _messages(returned):
                self._send(message, job.config["metadata"])
        await super().finish(result, error)

    def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[Any]],
        *,
        run_id: uuid.UUID,
        **more: Any,
    ) -> None:
        super().on_chat_model_start(serialized, messages, run_id=run_id, **more)
        tags = [tag for tag in more.get("tags") or () if not tag.startswith("seq:step")]
        if "nostream" not in tags:
            self._models[run_id] = (more.get("metadata") or {}) | ({"tags": tags} if tags else {})

    def on_llm_new_token(self, token: Any, **more: Any) -> None:
        super().on_llm_new_token(token)
        job, message = self.job, getattr(more.get("chunk"), "message", None)
        if message is not None and (metadata := self._models.get(more["run_id"])) is not None:
            self._send(message, metadata, again=True)
            if job.run.watcher is not None and job.live is not None and message.text:
                job.run.watcher.token(job.live, str(message.text))

    def on_llm_end(self, response: LLMResult, *, run_id: uuid.UUID, **more: Any) -> None:
        if (metadata := self._models.pop(run_id, None)) is not None and response.generations:
            for message in _messages(
                getattr(g, "message", None) for g in response.generations[0][:1]
            ):
                self._send(message, metadata)
        super().on_llm_end(response, run_id=run_id, **more)

    def _send(self, message: BaseMessage, metadata: dict[str, Any], again: bool = False) -> None:
        for sink in self._sinks:
            if again or message.id not in sink.seen:
                message.id = message.id or str(uuid.uuid4())
                sink.seen.add(message.id)
                sink.send(self.job.run.path, "messages", (message, metadata))


def tap_for(job: Job) -> Tap:
    return TokenTap(job) if job.run.hears_messages or job.run.watcher else Tap(job)


def _parts(update: Any) -> Iterable[Any]:
    """The values in a state, or in what a node returned."""
    if isinstance(update, Command):
        pairs = isinstance(update.update, list | tuple) and all(map(is_pair, update.update))
        return [value for _, value in update.update] if pairs else _parts(update.update)
    if isinstance(update, list | tuple):
        return [part for item in update for part in _parts(item)]
    if isinstance(update, dict):
        return update.values()
    if isinstance(update, BaseMessage):
        return [update]
    if dataclasses.is_dataclass(update):
        return [getattr(update, field.name, None) for field in dataclasses.fields(update)]
    return getattr(update, "__dict__", {}).values()


def _messages(values: Iterable[Any]) -> Iterator[BaseMessage]:
    for value in values:
        plain = value.value if isinstance(value, Overwrite) else value
        for item in plain if isinstance(plain, list | tuple) else (plain,):
            if isinstance(item, BaseMessage):
                yield item

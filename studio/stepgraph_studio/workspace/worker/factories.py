"""A loaded graph: the object itself, or a factory that makes one for each run."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any
lazy import asyncio
lazy import queue

from stepgraph.errors import UsageError
from stepgraph.graph import hints
from stepgraph.record.longterm import BaseStore
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Runner
from stepgraph_studio.workspace.worker import runtimes


class LoadedGraph:
    def __init__(self, id: str, value: Any, record: Record, store: BaseStore) -> None:
        self._id, self._value, self._record, self._store = id, value, record, store
        self._fixed: Runner | None = None
        with self.runner({"configurable": {}}) as runner:
            self.shape = runner.describe()

    def renamed(self, id: str) -> LoadedGraph:
        """The same graph, with its runs filed under another id."""
        return LoadedGraph(id, self._value, self._record, self._store)

    @contextlib.contextmanager
    def runner(self, config: Mapping[str, Any]) -> Iterator[Runner]:
        """A factory is called anew if it takes arguments or must be left afterwards."""
        if self._fixed is not None:
            yield self._fixed
            return
        with contextlib.ExitStack() as stack:
            graph, varies = self._value, False
            if not runtimes.is_graph(graph):
                graph, varies = self._make(config, stack)
            runner = runtimes.make_runner(graph, self._record, self._id, self._store)
            if not varies:
                self._value, self._fixed = graph, runner
            yield runner

    def _make(self, config: Mapping[str, Any], stack: contextlib.ExitStack) -> tuple[Any, bool]:
        arguments = self._arguments(config)
        made = self._value(*arguments.args, **arguments.kwargs)
        if inspect.isawaitable(made):
            made = _wait(made)
        if inspect.isgenerator(made):
            made = contextlib.contextmanager(functools.partial(iter, made))()
        elif inspect.isasyncgen(made):
            made = contextlib.asynccontextmanager(functools.partial(aiter, made))()
        if isinstance(made, contextlib.AbstractAsyncContextManager):
            made = _entered_on_loop(made)
        is_context = isinstance(made, contextlib.AbstractContextManager)
        graph = stack.enter_context(made) if is_context else made
        if not runtimes.is_graph(graph):
            raise UsageError(
                f"The factory of {self._id!r} gave a {type(graph).__name__}, and not a graph."
            )
        return graph, is_context or bool(arguments.arguments)

    def _arguments(self, config: Mapping[str, Any]) -> inspect.BoundArguments:
        signature = hints.signature(self._value)
        bound = signature.bind_partial()
        for name, parameter in signature.parameters.items():
            hint = str(parameter.annotation)
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            if "Runtime" in hint or name == "runtime":
                bound.arguments[name] = runtimes.server_runtime(self._store)
            elif "RunnableConfig" in hint or name in ("config", "cfg", "_config", "_"):
                bound.arguments[name] = dict(config)
            elif parameter.default is parameter.empty and name == "checkpointer":
                bound.arguments[name] = None
            elif parameter.default is parameter.empty:
                raise UsageError(
                    f"The factory of {self._id!r} needs {name!r}, and Stepgraph can give it only "
                    "`config` and `runtime`. Give it a default, or assign its graph to a variable."
                )
        return bound


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """It keeps running, since what a factory opens on it may serve the graph's nodes."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="stepgraph-factories", daemon=True).start()
    return loop


def _wait(awaitable: Awaitable[Any]) -> Any:
    return _start(awaitable)()


def _start(awaitable: Awaitable[Any]) -> Callable[[], Any]:
    """Returns the function that waits for its result."""

    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await awaitable, None
        except BaseException as error:  # SystemExit would end the loop, and strand the caller.
            return None, error

    future = asyncio.run_coroutine_threadsafe(outcome(), _loop())

    def result() -> Any:
        value, error = future.result()
        if error is not None:
            raise error
        return value

    return result


@contextlib.contextmanager
def _entered_on_loop(manager: contextlib.AbstractAsyncContextManager[Any]) -> Iterator[Any]:
    """Enters and leaves in one task, as task groups and MCP sessions require."""
    entered: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
    finished = asyncio.Event()

    async def hold() -> None:
        try:
            async with manager as value:
                entered.put([value])
                await finished.wait()
        finally:
            entered.put([])

    left = _start(hold())
    try:
        yield (entered.get() or left())[0]
    finally:
        _loop().call_soon_threadsafe(finished.set)
        left()

"""All that the bridge takes from below LangGraph's public surface.

A checkpointer is told neither which graph calls it nor when a run ends. But LangGraph asks for a
checkpoint from inside the loop that is about to run, so the call stack holds both the graph and the
loop. Where they are not found the bridge does without, and records less.
"""

import dataclasses
import inspect
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from types import FrameType
from typing import Any, NamedTuple

from langgraph import types
from langgraph._internal._runnable import RunnableCallable, RunnableSeq
from langgraph.pregel import Pregel
from langgraph.pregel._algo import _uuid5_str, _xxhash_str, task_path_str
from langgraph.pregel._loop import AsyncPregelLoop, PregelLoop
from langgraph.pregel._write import ChannelWrite, ChannelWriteEntry
from langgraph.types import Send

from stepgraph.errors import UnsupportedError
from stepgraph.record.models import START
from stepgraph.runtime.interface import Entry

TASKS = "__pregel_tasks"
PULL = "__pregel_pull"
PUSH = "__pregel_push"
INTERRUPT = "__interrupt__"
RESUME = "__resume__"
ERROR = "__error__"
HANDLED = "__error_source_node__"
HANDLER = "__error_handler__"
"""With a node's name after it, the name of that node's error handler."""
RETURN = "__return__"
PREVIOUS = "__previous__"
CONTROL = frozenset({INTERRUPT, RESUME, ERROR, HANDLED})
"""Writes that tell of a task's progress, and are not its result."""
NULL_TASK = "00000000-0000-0000-0000-000000000000"
"""The writer of what a caller's `Command` holds."""
RUNTIME = "__pregel_runtime"
RESUMING = "__pregel_resuming"
TO = "branch:to:"
JOIN = "join:"

SAVES_CACHE_HITS = "cached" in inspect.signature(PregelLoop.put_writes).parameters
"""Older versions do not tell a checkpointer of results that came from the cache."""

_DEPTH = 40


class Caller(NamedTuple):
    graph: Any = None
    loop: Any = None
    """Set if the graph is about to run."""
    updating: bool = False
    """Whether the call is part of `update_state`."""


def find_caller() -> Caller:
    """The nearest LangGraph method on the call stack. Users' frames are never opened."""
    frame: FrameType | None = sys._getframe(1)
    loop = None
    for _ in range(_DEPTH):
        if frame is None:
            break
        if str(frame.f_globals.get("__name__")).startswith("langgraph.pregel."):
            owner, name = frame.f_locals.get("self"), frame.f_code.co_name
            if isinstance(owner, PregelLoop):
                if name not in ("__enter__", "__aenter__"):
                    break
                loop = owner
            elif isinstance(owner, Pregel):
                return Caller(owner, loop, name.endswith("perform_superstep"))
        frame = frame.f_back
    return Caller()


def entered_at(graph: Any, entry: Entry) -> Any:
    """A copy of a graph whose START sets the whole state, and leads to one node only."""
    if not hasattr(types, "Overwrite"):
        raise UnsupportedError("Trying a node alone needs LangGraph 1.0.2 or later.")
    writes: list[Any] = []
    for key, value in entry.values.items():
        channel = graph.channels[key]
        # An Overwrite sent to a channel that holds nothing yet would be kept as the value itself.
        reduces = hasattr(channel, "operator") and channel.is_available()
        writes.append(ChannelWriteEntry(key, types.Overwrite(value) if reduces else value))
    if entry.sent:
        writes.append(Send(entry.node, *entry.sent))
    else:
        writes.append(ChannelWriteEntry(TO + entry.node, None))
    start = graph.nodes[START].copy({"writers": [ChannelWrite(writes)]})
    return graph.copy({"nodes": {**graph.nodes, START: start}})


def stand_in(task: Any, update: Any) -> Any:
    """The same task, with an update in place of its node's function. Its routers stay."""

    async def later(_: Any) -> Any:
        return update

    given = RunnableCallable(lambda _: update, later, name=task.name, trace=False)
    return dataclasses.replace(task, proc=RunnableSeq(given, *task.writers), cache_key=None)


def follow(
    loop: Any,
    before_step: Callable[[], Callable[[], None] | None],
    cached: Callable[[Any], None],
    closed: Callable[[BaseException | None], None],
    offload: Callable[[Callable[[], None]], Awaitable[None]],
) -> None:
    """Has a loop report each step before any of its tasks starts, and its own end.

    `before_step` must be quick, and returns any blocking work, which an async loop hands to
    `offload`. The hook is the cache look-up, which comes after LangGraph's own breakpoints and
    before timeouts start to count. `closed` runs once all of the loop's saves are done.
    """
    is_async = isinstance(loop, AsyncPregelLoop)
    name = "amatch_cached_writes" if is_async else "match_cached_writes"
    match = getattr(loop, name)

    def step() -> Any:
        if work := before_step():
            work()
        hits = match()
        for task in hits:
            cached(task)
        return hits

    async def astep() -> Any:
        if work := before_step():
            await offload(work)
        hits = await match()
        for task in hits:
            cached(task)
        return hits

    def leave(kind: object, error: BaseException | None, trace: object) -> None:
        delattr(loop, name)
        closed(error)

    async def aleave(kind: object, error: BaseException | None, trace: object) -> None:
        await offload(lambda: leave(kind, error, trace))

    setattr(loop, name, astep if is_async else step)
    if is_async:
        loop.stack.push_async_exit(aleave)
    else:
        loop.stack.push(leave)


def save_inline(loop: Any) -> bool:
    """Has a sync loop that is about to start call its checkpointer directly.

    Handing a save to a thread costs more than the save does.
    """
    if isinstance(loop, AsyncPregelLoop):
        return False
    saves = [loop.checkpointer_put_writes, loop._checkpointer_put_after_previous]

    def first(**options: Any) -> Any:  # The loop has its executor by now, and has saved nothing.
        del loop._first
        loop.submit = _Inline(loop.submit, saves).submit
        return loop._first(**options)

    loop._first = first
    loop.stack.callback(saves.clear)  # Or the loop would hold itself.
    return True


@dataclasses.dataclass
class _Inline:
    background: Callable[..., Any]
    saves: list[Any]

    def submit(self, work: Any, /, *args: Any, **options: Any) -> Any:
        """A save that fails goes to the background after all, for LangGraph to raise in time."""
        if options or work not in self.saves:
            return self.background(work, *args, **options)
        done: Future[Any] = Future()
        try:
            done.set_result(work(*args))
        except Exception as error:
            done.set_exception(error)
            return self.background(done.result)
        return done


def is_refusal(error: object) -> bool:
    """Whether `interrupt` raised it because an answer does not fit its `response_schema`."""
    return getattr(error, "_langgraph_invalid_resume", False) is True


def task_id(version: int, checkpoint: str, ns: str, step: int, node: str, *tail: str) -> str:
    """LangGraph's id for a task; the tail is PULL and its triggers, or PUSH and its position."""
    digest = _xxhash_str if version > 1 else _uuid5_str
    seed = bytes.fromhex(checkpoint.replace("-", ""))
    return digest(seed, f"{ns}|{node}" if ns else node, str(step), node, *tail)


def task_ns(ns: str, node: str, task: str) -> str:
    return f"{ns}|{node}:{task}" if ns else f"{node}:{task}"


def question_id(ns: str, position: int) -> str:
    """The id of the question that the task with this namespace asks after so many answers."""
    return _xxhash_str(b"", f"{ns}|{position}" if position else ns).replace("-", "")


def path_of(task: Any) -> str:
    return task_path_str(task.path)


def handled_path(path: str) -> str:
    """For an error handler's path, that of the task that failed. For any other, `""`."""
    return path.rpartition(", node_error_handler, ")[0]


def pull_path(node: str) -> str:
    return f"~{PULL}, {node}"


def send_path(position: int) -> str:
    return task_path_str((PUSH, position, False))


def next_version(current: Any) -> Any:
    """Threads that began under another checkpointer keep their kind of version."""
    if isinstance(current, str):
        return f"{int(current.partition('.')[0]) + 1:032}.0"
    return 1 if current is None else current + 1

"""Where a running node is at this moment."""

import gc
import itertools
import linecache
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from stepgraph.record.failures import is_machinery
from stepgraph.record.secrets import scrub
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis.picture import walk
from stepgraph_studio.workspace.models import NodePath, StackFrame

_MOST_STACKS = 6


def stacks_of(shape: Shape, path: NodePath) -> list[list[StackFrame]]:
    """Each distinct stack that runs through a node's function, from there inwards.

    A node without source of its own, such as a tool node, gets every stack in the project's files.
    """
    sources = {at: node.source for at, node in walk(shape) if node.source}
    files = {source.file for source in sources.values() if not is_machinery(source.file)}
    own = sources.get(path)

    def enters(frame: FrameType) -> bool:
        code = frame.f_code
        if own is None or is_machinery(own.file):
            return code.co_filename in files
        return (code.co_filename, code.co_firstlineno) == (own.file, own.line)

    def among(stacks: Iterator[list[FrameType]]) -> list[list[StackFrame]]:
        inner = (itertools.dropwhile(lambda f: not enters(f), frames) for frames in stacks)
        shown = (
            tuple(_described(f) for f in frames if not is_machinery(f.f_code.co_filename))
            for frames in inner
        )
        return [list(stack) for stack in dict.fromkeys(shown) if stack][:_MOST_STACKS]

    return among(_of_threads()) or among(_of_waiting_coroutines())


def _of_threads() -> Iterator[list[FrameType]]:
    for innermost in sys._current_frames().values():
        frames = [innermost]
        while frames[-1].f_back is not None:
            frames.append(frames[-1].f_back)
        yield frames[::-1]


def _of_waiting_coroutines() -> Iterator[list[FrameType]]:
    import asyncio  # Late, as it would slow the start of every worker.

    # No registry lists the event loops of all threads.
    for loop in (one for one in gc.get_objects() if issubclass(type(one), asyncio.BaseEventLoop)):
        for task in asyncio.all_tasks(loop):
            waiting: Any = task.get_coro()
            frames = []
            while frame := getattr(waiting, "cr_frame", None) or getattr(waiting, "gi_frame", None):
                frames.append(frame)
                waiting = getattr(waiting, "cr_await", None) or getattr(
                    waiting, "gi_yieldfrom", None
                )
            yield frames


def _described(frame: FrameType) -> StackFrame:
    file, line = frame.f_code.co_filename, frame.f_lineno or 0
    return StackFrame(
        file, line, frame.f_code.co_name, scrub(linecache.getline(file, line).strip())
    )

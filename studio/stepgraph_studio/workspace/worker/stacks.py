"""Where a running node is at this moment."""

import gc
import itertools
import linecache
import sys
from collections.abc import Iterator
from types import CoroutineType, FrameType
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
    """No registry lists them, and a task's chain of awaits ends at any custom awaitable."""
    waiting = {one for one in gc.get_objects() if type(one) is CoroutineType and one.cr_suspended}
    awaited = {id(one.cr_await) for one in waiting}
    for outermost in (one for one in waiting if id(one) not in awaited):
        link: Any = outermost
        frames = []
        while frame := getattr(link, "cr_frame", None):
            frames.append(frame)
            link = link.cr_await
        yield frames


def _described(frame: FrameType) -> StackFrame:
    file, line = frame.f_code.co_filename, frame.f_lineno or 0
    return StackFrame(
        file, line, frame.f_code.co_name, scrub(linecache.getline(file, line).strip())
    )

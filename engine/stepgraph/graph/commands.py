"""What nodes, routers and callers return to steer a run."""

import dataclasses
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, Generic, Literal

from stepgraph.graph.policies import TimeoutPolicy

_NO_ANSWER: Any = object()


@dataclass(slots=True, init=False, repr=False, unsafe_hash=True)
class Send:
    """Runs `node` in the next step with `arg` in place of the state."""

    node: str
    arg: Any
    timeout: TimeoutPolicy | None

    def __init__(
        self, node: str, arg: Any, *, timeout: float | timedelta | TimeoutPolicy | None = None
    ) -> None:
        self.node, self.arg = node, arg
        self.timeout = None if timeout is None else TimeoutPolicy.coerce(timeout)

    def __repr__(self) -> str:
        timeout = f", timeout={self.timeout!r}" if self.timeout else ""
        return f"Send(node={self.node!r}, arg={self.arg!r}{timeout})"


class _ToolOutput:
    """Gives `Command` LangChain's `ToolOutputMixin` as a base, once LangChain is loaded.

    A LangChain tool turns any other return value into text, and the mixin cannot be named as a base
    without importing LangChain.
    """

    _adopted: ClassVar[bool] = False

    @staticmethod
    def _adopt() -> None:
        module = sys.modules.get("langchain_core.messages.tool")
        if mixin := getattr(module, "ToolOutputMixin", None):
            Command.__bases__ = (_ToolOutput, mixin, Generic)
            _ToolOutput._adopted = True


@dataclass(init=False, repr=False)
class Command[N: Hashable](_ToolOutput):
    """From a node: an update, and where to go. As a run's input: also an answer to `interrupt`."""

    PARENT: ClassVar[Literal["__parent__"]] = "__parent__"

    graph: str | None
    update: Any
    resume: Any
    goto: Send | Sequence[Send | N] | N

    def __init__(
        self,
        *,
        graph: str | None = None,
        update: Any = None,
        resume: Any = _NO_ANSWER,
        goto: Send | Sequence[Send | N] | N = (),
    ) -> None:
        if not self._adopted:
            self._adopt()
        self.graph, self.update, self.goto = graph, update, goto
        self.answers = resume is not _NO_ANSWER
        """Whether `resume` was given, since `None` is an answer too."""
        self.resume = resume if self.answers else None

    def __repr__(self) -> str:
        given = ((field.name, getattr(self, field.name)) for field in dataclasses.fields(self))
        shown = (
            f"{name}={value!r}"
            for name, value in given
            if (self.answers if name == "resume" else value)
        )
        return f"Command({', '.join(shown)})"


@dataclass(slots=True)
class Overwrite:
    """A write that replaces a key's value, passing its reducer by."""

    value: Any


@dataclass(slots=True)
class Interrupt:
    """A question that a node asked with `interrupt`."""

    value: Any
    id: str = "placeholder-id"
    response_schema: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class NodeError:
    """What an error handler's `error` parameter receives."""

    node: str
    error: BaseException

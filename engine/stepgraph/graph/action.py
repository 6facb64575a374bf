"""A user's function, callable object or runnable, as the engine calls it."""

import functools
import inspect
import re
import typing
from collections.abc import Callable
from typing import Any

lazy from langchain_core.runnables import RunnableLambda, RunnableParallel

from stepgraph.errors import InvalidGraphError
from stepgraph.graph import hints
from stepgraph.graph.commands import Command
from stepgraph.graph.schema import has_fields
from stepgraph.graph.source import function_of, name_of

_INJECTED = ("config", "runtime", "store", "writer", "error")
_INJECTED_TYPES = re.compile(r"\b(RunnableConfig|Runtime|BaseStore|StreamWriter|Callable)\b")


class Action:
    __slots__ = ("coroutine", "function", "name", "origin", "quick", "wants")

    def __init__(self, origin: Any, *, handles_errors: bool = False) -> None:
        self.origin = origin
        self.name = name_of(origin)
        self.function: Callable[..., Any] | None = None
        self.coroutine: Callable[..., Any] | None = None
        self.wants: tuple[str, ...] = ("config",)
        """The keyword parameters to fill in."""
        self.quick = False
        """Whether its last call, as a router, was too short to be worth a thread or a commit."""
        yields = inspect.isgeneratorfunction(origin) or inspect.isasyncgenfunction(origin)
        if yields or isinstance(origin, dict):
            self.origin = origin = RunnableLambda(origin) if yields else RunnableParallel(origin)
        if hasattr(origin, "invoke") and hasattr(origin, "ainvoke"):
            self.function, self.coroutine = origin.invoke, origin.ainvoke
            return
        if not callable(origin):
            hint = " Compile it first." if hasattr(origin, "compile") else ""
            raise InvalidGraphError(f"A {type(origin).__name__} cannot be called.{hint}")
        if inspect.iscoroutinefunction(origin) or inspect.iscoroutinefunction(origin.__call__):
            self.coroutine = origin
        else:
            self.function = origin
        names = _INJECTED if handles_errors else _INJECTED[:-1]
        self.wants = tuple(
            parameter.name
            for parameter in _parameters(origin)[1:]
            if parameter.name in names and _is_open(parameter, origin)
        )

    @property
    def needs_loop(self) -> bool:
        """Whether only the async driver can run it, as for a runnable or tool with no sync half."""
        tools = getattr(self.origin, "tools_by_name", {}).values()
        return self.function is None or any(
            getattr(part, "func", None) is None
            and (hasattr(part, "afunc") or getattr(part, "coroutine", None) is not None)
            for part in (self.origin, *tools)
        )

    def state_type(self) -> Any:
        """The schema that its first parameter is annotated with, if any."""
        parameters = _parameters(self.origin) if callable(self.origin) else []
        hint = self._hint(parameters[0].name) if parameters else None
        return hint if isinstance(hint, type) and has_fields(hint) else None

    def returned_labels(self) -> list[Any]:
        """The values of its `Literal` return type."""
        return _literals(self._hint("return"))

    def goto_names(self) -> list[str]:
        """The names in its `Command[Literal[...]]` return type."""
        returned = hints.arms(self._hint("return"))
        items = (
            item for arm in returned for part in typing.get_args(arm) for item in hints.arms(part)
        )
        commands = (hint for hint in (*returned, *items) if typing.get_origin(hint) is Command)
        return [name for command in commands for name in _literals(typing.get_args(command)[0])]

    def _hint(self, name: str) -> Any:
        function = function_of(self.origin)
        return function and hints.hint_of(function, name)


def _parameters(fn: Any) -> list[inspect.Parameter]:
    try:
        return list(hints.signature(fn).parameters.values())
    except ValueError:  # Built-ins.
        return []


def _is_open(parameter: inspect.Parameter, fn: Any) -> bool:
    """Whether a parameter waits for the engine's value, and does not hold one of the user's own."""
    if isinstance(fn, functools.partial) and parameter.name in fn.keywords:
        return False
    if parameter.default is None or parameter.default is parameter.empty:
        return True
    return _INJECTED_TYPES.search(str(parameter.annotation)) is not None


def _literals(hint: Any) -> list[Any]:
    arms = hints.arms(hint)
    if any(typing.get_origin(arm) is not typing.Literal for arm in arms):
        return []
    return [value for arm in arms for value in typing.get_args(arm)]

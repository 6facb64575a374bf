"""Tool arguments that the graph fills in, and that the model neither sees nor can set."""

import dataclasses
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args, get_origin, get_type_hints

from langchain_core.tools import BaseTool, InjectedToolArg
from langchain_core.tools.base import _DirectlyInjectedToolArg, get_all_basemodel_annotations
from pydantic_core import core_schema

from stepgraph.errors import UsageError
from stepgraph.graph import hints
from stepgraph.record.items import BaseStore
from stepgraph.runtime.context import Config, ExecutionInfo, StreamWriter

_ABSENT = object()


class InjectedState(InjectedToolArg):
    """In `Annotated`, marks an argument that receives the state, or one field of it."""

    def __init__(self, field: str | None = None) -> None:
        self.field = field


class InjectedStore(InjectedToolArg):
    """In `Annotated`, marks an argument that receives the graph's store."""


@dataclass
class ToolRuntime[ContextT = Any, StateT = Any](_DirectlyInjectedToolArg):
    """What a tool's argument of this type receives."""

    state: StateT
    context: ContextT
    config: Config
    stream_writer: StreamWriter
    tool_call_id: str | None
    store: BaseStore | None
    tools: list[BaseTool] = field(default_factory=list)
    execution_info: ExecutionInfo | None = None

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        """LangChain validates and dumps every argument, which must not walk the whole state."""
        skipped = core_schema.plain_serializer_function_ser_schema(lambda _: None)
        return core_schema.any_schema(serialization=skipped)


class Injection:
    """One tool's injected arguments.

    Markers are known by name, so that those from `langchain.tools` work as ours do.
    """

    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool.name
        self._markers: dict[str, tuple[str, Any]] = {}
        self.names: set[str] = set()
        schema = tool.get_input_schema()
        fields = getattr(schema, "model_fields", {})
        self._optional = {name for name, info in fields.items() if not info.is_required()}
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
        own = get_type_hints(function, include_extras=True) if inspect.isroutine(function) else {}
        for name, hint in {**own, **get_all_basemodel_annotations(schema)}.items():
            if name == "runtime" and hint in (Any, inspect.Parameter.empty):
                hint = ToolRuntime
            for marker in _parts(hint):
                cls = marker if isinstance(marker, type) else type(marker)
                if issubclass(cls, InjectedToolArg | _DirectlyInjectedToolArg):
                    self.names.add(name)
                    kinds = {base.__name__ for base in cls.__mro__}
                    for kind in kinds & {"InjectedState", "InjectedStore", "ToolRuntime"}:
                        self._markers[name] = kind, marker

    def arguments(
        self, given: Mapping[str, Any], runtime: ToolRuntime, messages_key: str
    ) -> dict[str, Any]:
        """The model's arguments, less any that it has no right to set, with ours added."""
        arguments = {name: value for name, value in given.items() if name not in self.names}
        for name, (kind, marker) in self._markers.items():
            if kind == "ToolRuntime":
                arguments[name] = runtime if marker is ToolRuntime else _recast(runtime, marker)
            elif kind == "InjectedStore":
                if runtime.store is None:
                    raise UsageError(f"Tool {self._tool!r} needs a store: compile(store=...).")
                arguments[name] = runtime.store
            elif (value := self._state(name, marker, runtime.state, messages_key)) is not _ABSENT:
                arguments[name] = value
        return arguments

    def _state(self, name: str, marker: Any, state: Any, messages_key: str) -> Any:
        state = {messages_key: state} if isinstance(state, list) else state
        key = getattr(marker, "field", None)
        if not key:
            return state
        value = state.get(key, _ABSENT) if isinstance(state, dict) else getattr(state, key, _ABSENT)
        if value is _ABSENT and name not in self._optional:
            raise UsageError(f"Tool {self._tool!r} needs the state key {key!r}, which is not set.")
        return value


def _parts(hint: Any) -> Iterator[Any]:
    hint = hints.unwrapped(hint)
    yield get_origin(hint) or hint
    for argument in get_args(hint):
        yield from _parts(argument)


def _recast(runtime: ToolRuntime, cls: Any) -> Any:
    names = {own.name for own in dataclasses.fields(cls)}
    return cls(**{name: value for name, value in vars(runtime).items() if name in names})

"""What a tool's return value or exception becomes: a message for the model, or a command."""

import copy
import inspect
import json
from collections.abc import Callable, Collection
from typing import Any

from langchain_core.messages import RemoveMessage, ToolCall, ToolMessage, convert_to_messages
from langchain_core.tools import ToolException
from langchain_core.tools.base import TOOL_MESSAGE_BLOCK_TYPES
from pydantic import ValidationError

from stepgraph.errors import InvalidUpdateError, UsageError
from stepgraph.graph import hints
from stepgraph.graph.commands import Command, Send
from stepgraph.graph.source import function_of
from stepgraph.prebuilt.messages import REMOVE_ALL_MESSAGES

type Result = ToolMessage | Command[Any]
type Handling = bool | str | Callable[..., str] | type[Exception] | tuple[type[Exception], ...]


class ToolInvocationError(ToolException):
    """The model's arguments do not fit the tool's schema."""

    def __init__(self, call: ToolCall, source: ValidationError, injected: Collection[str]) -> None:
        faults = "\n".join(
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
            for fault in source.errors()
            if not (fault["loc"] and fault["loc"][0] in injected)
        )
        self.tool_name, self.tool_kwargs, self.source = call["name"], call["args"], source
        self.message = (
            f"Error invoking tool '{call['name']}' with kwargs {call['args']} with error:\n"
            f" {faults}\n Please fix the error and try again."
        )
        super().__init__(self.message)


def explain_arguments(error: ToolInvocationError) -> str:
    """The default handling: the model hears of its own mistakes, and other errors fail the node."""
    return error.message


def error_policy(handling: Handling) -> tuple[tuple[type[Exception], ...], Callable[[Any], str]]:
    """Which exceptions are told to the model, and in what words."""
    if isinstance(handling, str):
        return (Exception,) if handling else (), lambda _: handling
    if isinstance(handling, bool):
        return (Exception,) if handling else (), _ask_to_mend
    if isinstance(handling, type) or not callable(handling):
        return _exceptions(handling if isinstance(handling, tuple) else (handling,)), _ask_to_mend
    first = next(iter(hints.signature(handling).parameters), "")
    function = function_of(handling) if inspect.isroutine(handling) else None
    hint = function and hints.hint_of(function, first)
    return _exceptions(tuple(hints.arms(hint or Exception))), handling


def _exceptions(kinds: tuple[Any, ...]) -> tuple[type[Exception], ...]:
    for kind in kinds:
        if not (isinstance(kind, type) and issubclass(kind, Exception)):
            raise UsageError(f"handle_tool_errors names {kind!r}, which is not an exception class.")
    return kinds


def _ask_to_mend(error: Exception) -> str:
    return f"Error: {error!r}\n Please fix your mistakes."


def error_message(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")


def checked(returned: Any, call: ToolCall, key: str | None) -> Result | list[Result]:
    """What a tool returned, once it is known to answer the call.

    `key` is the state's messages key, or `None` where the state is itself the list.
    """
    results: list[Result] = []
    replies: list[ToolMessage] = []
    excused = False
    for result in returned if isinstance(returned, list) else [returned]:
        if isinstance(result, ToolMessage):
            result.content = _content(result.content)
            replies.append(result)
        elif isinstance(result, Command):
            result, messages = _with_own_messages(result, call, key)
            replies += [m for m in messages or () if getattr(m, "tool_call_id", 0) == call["id"]]
            cleared = messages == [RemoveMessage(id=REMOVE_ALL_MESSAGES)]
            excused |= messages is None or result.graph is not None or cleared
        else:
            kind = f"{type(result).__module__}.{type(result).__name__}"
            raise TypeError(f"Tool {call['name']!r} returned a {kind}, not Stepgraph's Command.")
        results.append(result)
    if isinstance(returned, list):
        count = sum(reply.tool_call_id == call["id"] for reply in replies)
    else:
        count = int(bool(replies) or excused)
    if count != 1:
        raise InvalidUpdateError(
            f"Tool {call['name']!r} must answer its call with one ToolMessage, and gave {count}. "
            "A Command's update holds it as ToolMessage(..., tool_call_id=runtime.tool_call_id)."
        )
    return results if isinstance(returned, list) else results[0]


def _content(content: Any) -> Any:
    if isinstance(content, str) or all(
        isinstance(block, dict) and block.get("type") in TOOL_MESSAGE_BLOCK_TYPES
        for block in content
    ):
        return content
    return json.dumps(content, ensure_ascii=False, default=str)


def _with_own_messages(
    command: Command[Any], call: ToolCall, key: str | None
) -> tuple[Command[Any], list[Any] | None]:
    """A copy whose reply bears the tool's name, and the messages that it writes."""
    update = command.update
    if not isinstance(update, dict | list):
        return command, None
    if isinstance(update, list) != (key is None):
        wanted = "a list of messages" if key is None else "a dict"
        raise InvalidUpdateError(f"Tool {call['name']!r} must give {wanted} as Command.update.")
    written = update if isinstance(update, list) else update.get(key, [])
    if not isinstance(written, list):
        return command, convert_to_messages([written]) if isinstance(written, ToolMessage) else None
    named = [
        m.model_copy(update={"name": call["name"]})
        if isinstance(m, ToolMessage) and m.tool_call_id == call["id"]
        else m
        for m in written
    ]
    if named:
        command = copy.copy(command)
        command.update = named if isinstance(update, list) else {**update, key: named}
    return command, convert_to_messages(named)


def combine(outputs: list[Result | list[Result]], key: str | None) -> Any:
    """The node's return value. Sends to the parent graph go together, as one command leaves."""
    results = [r for output in outputs for r in (output if isinstance(output, list) else [output])]
    if not any(isinstance(result, Command) for result in results):
        return results if key is None else {key: results}
    combined: list[Any] = []
    sends: list[Send] = []
    for result in results:
        if not isinstance(result, Command):
            combined.append([result] if key is None else {key: [result]})
        elif (
            result.graph == Command.PARENT
            and result.update is None
            and isinstance(result.goto, list)
            and all(isinstance(target, Send) for target in result.goto)
        ):
            sends += result.goto
        else:
            combined.append(result)
    return [*combined, Command(graph=Command.PARENT, goto=sends)] if sends else combined

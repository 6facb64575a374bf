"""`ToolNode`, which runs the tool calls of a model's last message, and `tools_condition`."""

import asyncio
import contextlib
import contextvars
import dataclasses
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal, Self, cast

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as make_tool
from pydantic import ValidationError

from stepgraph.errors import UnsupportedError, UsageError
from stepgraph.prebuilt import tool_results
from stepgraph.prebuilt.injection import InjectedState, InjectedStore, Injection, ToolRuntime
from stepgraph.prebuilt.tool_results import Handling, ToolInvocationError
from stepgraph.runtime.context import JOB_KEY, Config, Runtime, running
from stepgraph.runtime.questions import Pause, lane
from stepgraph.runtime.signals import ToParent

__all__ = [
    "InjectedState",
    "InjectedStore",
    "ToolCallRequest",
    "ToolInvocationError",
    "ToolNode",
    "ToolRuntime",
    "tools_condition",
]

_THREADS = 32


@dataclass(frozen=True)
class ToolCallRequest:
    """One call, as `wrap_tool_call` receives it. `tool` is `None` if the name is unknown."""

    tool_call: ToolCall
    tool: BaseTool | None
    state: Any
    runtime: ToolRuntime

    def override(self, **changes: Any) -> Self:
        if "state" in changes:
            changes["runtime"] = dataclasses.replace(self.runtime, state=changes["state"])
        return dataclasses.replace(self, **changes)


@dataclass
class _Outcome:
    value: Any = None
    raised: BaseException | None = None


class ToolNode:
    """A node that runs tool calls, side by side, and returns a `ToolMessage` for each.

    Its input is a state with messages, a list of messages, or a list of tool calls.
    `handle_tool_errors` says which exceptions go back to the model: all (`True`, or the text to
    send), none (`False`), some classes, or those that a function's parameter is annotated with.
    """

    def __init__(
        self,
        tools: Sequence[BaseTool | Callable[..., Any]],
        *,
        name: str = "tools",
        tags: list[str] | None = None,
        handle_tool_errors: Handling = tool_results.explain_arguments,
        messages_key: str = "messages",
        wrap_tool_call: Callable[..., Any] | None = None,
        awrap_tool_call: Callable[..., Awaitable[Any]] | None = None,
        **unsupported: Any,
    ) -> None:
        if unsupported:
            raise UnsupportedError(f"ToolNode does not support {', '.join(unsupported)}.")
        self.name, self.tags, self.messages_key = name, tags or [], messages_key
        made = [tool if isinstance(tool, BaseTool) else make_tool(tool) for tool in tools]
        self.tools_by_name = {tool.name: tool for tool in made}
        self._injections = {id(tool): Injection(tool) for tool in made}
        self._handled, self._explain = tool_results.error_policy(handle_tool_errors)
        self._wrap, self._awrap = wrap_tool_call, awrap_tool_call

    def __call__(self, input: Any, config: Config | None = None) -> Any:
        return self.invoke(input, config)

    def invoke(self, input: Any, config: Config | None = None) -> Any:
        if self._awrap and not self._wrap:
            raise UsageError("This ToolNode has only awrap_tool_call, so run it with ainvoke.")
        requests, key, width = self._requests(input, config)
        if len(requests) < 2:
            return _finish([self._run(request, key) for request in requests], key)
        with ThreadPoolExecutor(width or _THREADS, "stepgraph-tool") as pool:
            futures = [
                pool.submit(contextvars.copy_context().run, self._run, request, key)
                for request in requests
            ]
        return _finish([future.result() for future in futures], key)

    async def ainvoke(self, input: Any, config: Config | None = None) -> Any:
        requests, key, width = self._requests(input, config)
        slots = asyncio.Semaphore(width or len(requests))

        async def run(request: ToolCallRequest) -> _Outcome:
            async with slots:
                if self._wrap and not self._awrap:
                    return await asyncio.to_thread(self._run, request, key)
                return await self._arun(request, key)

        if len(requests) == 1:
            return _finish([await run(requests[0])], key)
        return _finish(await asyncio.gather(*map(run, requests)), key)

    def _requests(
        self, input: Any, config: Config | None
    ) -> tuple[list[ToolCallRequest], str | None, int | None]:
        """The calls to make, the key that their replies go under, and how many may run at once."""
        shared = ensure_config(cast(RunnableConfig, config))
        job = running.get() or shared["configurable"].get(JOB_KEY)
        runtime: Runtime[Any] = job.runtime if job else Runtime()
        key: str | None = self.messages_key
        if isinstance(input, dict) and input.get("__type") == "tool_call_with_context":
            calls, state = [input["tool_call"]], input["state"]
        elif isinstance(input, list) and input and _is_call(input[-1]):
            calls, state = input, job.graph_state() if job else {}
        else:
            calls, state = _last_calls(_messages_of(input, self.messages_key)), input
            key = None if isinstance(input, list) else key
        requests = []
        for call in calls:
            metadata = {**shared["metadata"], "lc_tool_call_id": call["id"]}
            own = {**shared, "tags": shared["tags"] + self.tags, "metadata": metadata}
            given = ToolRuntime(
                state=state,
                context=runtime.context,
                config=own,
                stream_writer=runtime.stream_writer,
                tool_call_id=call["id"],
                store=runtime.store,
                tools=list(self.tools_by_name.values()),
                execution_info=runtime.execution_info,
            )
            requests.append(
                ToolCallRequest(call, self.tools_by_name.get(call["name"]), state, given)
            )
        return requests, key, shared.get("max_concurrency")

    def _run(self, request: ToolCallRequest, key: str | None) -> _Outcome:
        def execute(request: ToolCallRequest) -> Any:
            if request.tool is None:
                return self._unknown(request.tool_call)
            call, config = self._filled(request.tool, request)
            with self._handling(request) as outcome:
                returned = request.tool.invoke(call, config)
                outcome.value = tool_results.checked(returned, request.tool_call, key)
            return outcome.value

        with self._apart(request) as outcome:
            outcome.value = self._wrap(request, execute) if self._wrap else execute(request)
        return outcome

    async def _arun(self, request: ToolCallRequest, key: str | None) -> _Outcome:
        async def execute(request: ToolCallRequest) -> Any:
            if request.tool is None:
                return self._unknown(request.tool_call)
            call, config = self._filled(request.tool, request)
            with self._handling(request) as outcome:
                returned = await request.tool.ainvoke(call, config)
                outcome.value = tool_results.checked(returned, request.tool_call, key)
            return outcome.value

        with self._apart(request) as outcome:
            outcome.value = await (
                self._awrap(request, execute) if self._awrap else execute(request)
            )
        return outcome

    def _unknown(self, call: ToolCall) -> Any:
        known = ", ".join(self.tools_by_name)
        text = f"Error: {call['name']} is not a valid tool, try one of [{known}]."
        return tool_results.error_message(call, text)

    def _injection(self, tool: BaseTool) -> Injection:
        return self._injections.get(id(tool)) or Injection(tool)

    def _filled(self, tool: BaseTool, request: ToolCallRequest) -> tuple[Any, Any]:
        call, runtime = request.tool_call, request.runtime
        arguments = self._injection(tool).arguments(call["args"], runtime, self.messages_key)
        return {**call, "args": arguments, "type": "tool_call"}, runtime.config

    @contextlib.contextmanager
    def _handling(self, request: ToolCallRequest) -> Iterator[_Outcome]:
        """Turns the errors that the model should hear of into its reply."""
        outcome, call = _Outcome(), request.tool_call
        try:
            try:
                yield outcome
            except ValidationError as error:
                injected = self._injection(request.tool).names if request.tool else ()
                raise ToolInvocationError(call, error, injected) from error
        except self._handled as error:
            outcome.value = tool_results.error_message(call, self._explain(error))

    @contextlib.contextmanager
    def _apart(self, request: ToolCallRequest) -> Iterator[_Outcome]:
        """Gives a call its own lane, and holds what it raises until the others have ended."""
        outcome, call = _Outcome(), request.tool_call
        try:
            with lane(call["id"] or call["name"]):
                yield outcome
        except (Exception, Pause, ToParent) as error:
            if (self._wrap or self._awrap) and isinstance(error, self._handled):
                outcome.value = tool_results.error_message(call, self._explain(error))
            else:
                outcome.raised = error


def tools_condition(state: Any, messages_key: str = "messages") -> Literal["tools", "__end__"]:
    """A router: to the node `tools` if the last message calls any, or else to END."""
    last = _messages_of(state, messages_key)[-1]
    return "tools" if getattr(last, "tool_calls", None) else "__end__"


def _finish(outcomes: Sequence[_Outcome], key: str | None) -> Any:
    raised = [outcome.raised for outcome in outcomes if outcome.raised is not None]
    if troubles := [error for error in raised if not isinstance(error, ToParent)]:
        # A failure comes first, so that no pause hides it; no jump hides a question.
        raise min(troubles, key=lambda error: isinstance(error, Pause))
    if raised:
        raise ToParent.joined([error for error in raised if isinstance(error, ToParent)])
    return tool_results.combine([outcome.value for outcome in outcomes], key)


def _is_call(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") == "tool_call"


def _messages_of(state: Any, key: str) -> Sequence[Any]:
    found = state.get(key) if isinstance(state, dict) else getattr(state, key, None)
    messages: Sequence[Any] | None = state if isinstance(state, list) else found
    if not messages:
        raise UsageError(f"There are no messages under {key!r}. For another key, set messages_key.")
    return messages


def _last_calls(messages: Sequence[Any]) -> list[ToolCall]:
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return message.tool_calls
    raise UsageError("A ToolNode needs an AIMessage among its messages, to take the calls from.")

"""Recording the model and tool calls that LangChain reports, on either runtime."""

import time
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from stepgraph.errors import CodecError
from stepgraph.record import codec, secrets
from stepgraph.record.journal import Journal
from stepgraph.record.models import Call, Ref
from stepgraph.record.values import Stored


class CallRecorder(BaseCallbackHandler):
    """One task's calls. `prompts` holds each node's last request, which its next will resemble."""

    run_inline = True

    def __init__(self, journal: Journal | None, node: str, prompts: dict[str, Stored]) -> None:
        self.calls: list[Call] = []
        self._journal, self._node, self._prompts = journal, node, prompts
        self._open: dict[UUID, Call] = {}

    def __deepcopy__(self, memo: object) -> CallRecorder:
        """A copy of a node's config still reports to the same task."""
        return self

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[Any]], *, run_id: UUID, **more: Any
    ) -> None:
        self._start_model(run_id, serialized, messages[0], more)

    def on_llm_start(
        self, serialized: dict[str, Any], prompts: list[str], *, run_id: UUID, **more: Any
    ) -> None:
        self._start_model(run_id, serialized, prompts[0], more)

    def _start_model(self, run_id: UUID, about: Any, request: Any, more: dict[str, Any]) -> None:
        if self._journal is not None:
            name = (more.get("metadata") or {}).get("ls_model_name") or _name(about, more)
            stored = self._journal.put(_encode(request), self._prompts.get(self._node))
            self._prompts[self._node] = stored
            self._start(run_id, Call("model", str(name), time.time(), 0, stored.ref))

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any
    ) -> None:
        if self._journal is not None:
            request = self._put(more.get("inputs") or input_str)
            self._start(run_id, Call("tool", _name(serialized, more), time.time(), 0, request))

    def _start(self, run_id: UUID, call: Call) -> None:
        self._open[run_id] = call
        self.calls.append(call)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **more: Any) -> None:
        if (call := self._end(run_id)) and response.generations and response.generations[0]:
            first = response.generations[0][0]
            reply = getattr(first, "message", first.text)
            usage = getattr(reply, "usage_metadata", None) or {}
            call.reply = self._put(reply)
            call.input_tokens, call.output_tokens = map(
                usage.get, ("input_tokens", "output_tokens")
            )

    def on_tool_end(self, output: Any, *, run_id: UUID, **more: Any) -> None:
        if call := self._end(run_id):
            call.reply = self._put(output)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        if call := self._end(run_id):
            call.error = secrets.scrub(f"{type(error).__name__}: {error}")

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        self.on_llm_error(error, run_id=run_id)

    def _end(self, run_id: UUID) -> Call | None:
        if call := self._open.pop(run_id, None):
            call.ended = time.time()
        return call

    def _put(self, value: Any) -> Ref:
        assert self._journal is not None
        return self._journal.put(_encode(value)).ref


def _name(about: Any, more: dict[str, Any]) -> str:
    return str(more.get("name") or (about or {}).get("name") or "model")


def _encode(value: Any) -> bytes:
    """These values are only shown, so text will do for one that has secrets or cannot be kept."""
    try:
        data = codec.encode(value)
        text = data.decode(errors="replace")
        if secrets.scrub(text) == text:
            return data
    except CodecError:
        pass
    return codec.encode(secrets.scrub(value if isinstance(value, str) else repr(value)))

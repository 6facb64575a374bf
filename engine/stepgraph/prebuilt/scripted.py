"""A LangChain chat model that follows a script, so that a graph runs with no account or network."""

import hashlib
import importlib
import inspect
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCall, UsageMetadata
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

from stepgraph.errors import UsageError
from stepgraph.record import secrets

SETTING = "STEPGRAPH_MODEL"
LABEL = "scripted"
type Script = Callable[[list[BaseMessage]], str | list[ToolCall]]
"""From the conversation so far to the reply: text, or a list of `call`s."""
_TOKEN = re.compile(r"\s*\S+|\s+")


def chat_model(script: Script) -> BaseChatModel:
    """A model that follows `script`, or the real one that `STEPGRAPH_MODEL` names.

    The setting has the form `provider:model`. It is read from the environment, or from a `.env`
    file in the current folder or beside the script, whose other entries are then loaded too.
    """
    for folder in (Path.cwd(), Path(inspect.getfile(script)).parent):
        _load_settings(folder / ".env")
    name = os.environ.get(SETTING, "").strip()
    if name in ("", LABEL):
        return ScriptedChatModel(script=script)
    try:
        model: BaseChatModel = importlib.import_module("langchain.chat_models").init_chat_model(
            name
        )
    except (ImportError, ValueError) as error:
        raise UsageError(
            f"Cannot use {SETTING}={name}: {error}\nIt needs the form provider:model, and the "
            "packages langchain and langchain-PROVIDER. Unset it to use the scripted model."
        ) from error
    return model


def call(tool: str, /, **arguments: Any) -> ToolCall:
    """A tool call, for a script to return."""
    return ToolCall(name=tool, args=arguments, id=None, type="tool_call")


def _load_settings(file: Path) -> None:
    entries = {k: v for k, v in dotenv_values(file, encoding="utf-8-sig").items() if v}
    if os.environ.get(SETTING, entries.get(SETTING, "")) not in ("", LABEL):
        secrets.register(value for name, value in entries.items() if name != SETTING)
        for name, value in entries.items():
            os.environ.setdefault(name, value)


class ScriptedChatModel(BaseChatModel):
    """Streams its script's reply word by word, and counts each word as a token."""

    script: Script
    name: str | None = LABEL

    @property
    def _llm_type(self) -> str:
        return LABEL

    def _get_ls_params(self, stop: list[str] | None = None, **_: Any) -> LangSmithParams:
        return LangSmithParams(ls_provider=LABEL, ls_model_name=LABEL, ls_model_type="chat")

    def bind_tools(
        self, tools: Sequence[Any], **options: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **options)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **_: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **_: Any,
    ) -> Iterator[ChatGenerationChunk]:
        reply = self.script(messages)
        chunks = _words(reply, stop) if isinstance(reply, str) else _calls(reply, messages)
        read = sum(len(message.text.split()) for message in messages)
        usage = UsageMetadata(
            input_tokens=read, output_tokens=len(chunks), total_tokens=read + len(chunks)
        )
        reason = "stop" if isinstance(reply, str) else "tool_calls"
        last = AIMessageChunk(
            content="",
            usage_metadata=usage,
            response_metadata={"model_name": LABEL, "finish_reason": reason},
            chunk_position="last",
        )
        for chunk in (*chunks, last):
            yield ChatGenerationChunk(message=chunk)


def _words(text: str, stop: list[str] | None) -> list[AIMessageChunk]:
    for ending in stop or ():
        text = text.partition(ending)[0]
    return [AIMessageChunk(content=token) for token in _TOKEN.findall(text)]


def _calls(calls: list[ToolCall], messages: list[BaseMessage]) -> list[AIMessageChunk]:
    """Ids follow from the conversation, so that a replay gives the same ones."""
    said = ascii([message.content for message in messages])
    turn = hashlib.blake2b(said.encode(), digest_size=5).hexdigest()
    parts = (
        tool_call_chunk(
            name=one["name"],
            args=json.dumps(one["args"]),
            id=one["id"] or f"call_{turn}_{n}",
            index=n,
        )
        for n, one in enumerate(calls)
    )
    return [AIMessageChunk(content="", tool_call_chunks=[part]) for part in parts]

"""Stepgraph: state graphs under LangGraph's names, with a true record of every run."""

from stepgraph.errors import (
    AnswerError,
    CodecError,
    DisconnectedError,
    EmptyInputError,
    GraphRecursionError,
    InvalidGraphError,
    InvalidUpdateError,
    NodeCancelledError,
    NodeTimeoutError,
    RecordError,
    StepgraphError,
    ThreadBusyError,
    UnsupportedError,
    UsageError,
)
from stepgraph.graph.commands import Command, Interrupt, NodeError, Overwrite, Send
from stepgraph.graph.policies import CachePolicy, RetryPolicy, TimeoutPolicy
from stepgraph.graph.schema import RemainingSteps
from stepgraph.record.models import END, START
from stepgraph.runtime.cache import InMemoryCache
from stepgraph.runtime.compiled import CompiledGraph, GraphOutput, StateGraph
from stepgraph.runtime.context import (
    Runtime,
    StreamWriter,
    get_config,
    get_runtime,
    get_store,
    get_stream_writer,
)
from stepgraph.runtime.questions import interrupt
from stepgraph.runtime.savers import InMemorySaver, PostgresSaver, SqliteSaver
from stepgraph.runtime.snapshots import PregelTask, StateSnapshot
lazy from stepgraph.prebuilt.messages import REMOVE_ALL_MESSAGES, MessagesState, add_messages
lazy from stepgraph.prebuilt.tools import (
    InjectedState,
    InjectedStore,
    ToolCallRequest,
    ToolNode,
    ToolRuntime,
    tools_condition,
)
lazy from stepgraph.record.longterm import (
    BaseStore,
    InMemoryStore,
    Item,
    PostgresStore,
    SearchItem,
    SqliteStore,
)

__all__ = [
    "END",
    "REMOVE_ALL_MESSAGES",
    "START",
    "AnswerError",
    "BaseStore",
    "CachePolicy",
    "CodecError",
    "Command",
    "CompiledGraph",
    "DisconnectedError",
    "EmptyInputError",
    "GraphOutput",
    "GraphRecursionError",
    "InMemoryCache",
    "InMemorySaver",
    "InMemoryStore",
    "InjectedState",
    "InjectedStore",
    "Interrupt",
    "InvalidGraphError",
    "InvalidUpdateError",
    "Item",
    "MessagesState",
    "NodeCancelledError",
    "NodeError",
    "NodeTimeoutError",
    "Overwrite",
    "PostgresSaver",
    "PostgresStore",
    "PregelTask",
    "RecordError",
    "RemainingSteps",
    "RetryPolicy",
    "Runtime",
    "SearchItem",
    "Send",
    "SqliteSaver",
    "SqliteStore",
    "StateGraph",
    "StateSnapshot",
    "StepgraphError",
    "StreamWriter",
    "ThreadBusyError",
    "TimeoutPolicy",
    "ToolCallRequest",
    "ToolNode",
    "ToolRuntime",
    "UnsupportedError",
    "UsageError",
    "add_messages",
    "get_config",
    "get_runtime",
    "get_store",
    "get_stream_writer",
    "interrupt",
    "tools_condition",
]

import asyncio
import subprocess
import sys
import threading
import types
from typing import Annotated, Any

import langgraph.graph
import langgraph.prebuilt
import langgraph.types
import pytest
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.store.memory import InMemoryStore

import stepgraph
from stepgraph import START, Command, InMemorySaver, MessagesState, StateGraph, ToolNode, interrupt

LANGGRAPH = types.SimpleNamespace(
    **{**vars(langgraph.types), **vars(langgraph.graph), **vars(langgraph.prebuilt)},
    InMemoryStore=InMemoryStore,
)
THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    if request.param == "sync":
        return lambda runnable, *args, **more: runnable.invoke(*args, **more)
    return lambda runnable, *args, **more: asyncio.run(runnable.ainvoke(*args, **more))


def asking(*calls):
    made = [{"name": name, "args": args, "id": f"c{n}"} for n, (name, args) in enumerate(calls)]
    return AIMessage("", tool_calls=made)


def graph_of(node, lib=stepgraph, state=MessagesState, **options):
    return lib.StateGraph(state).add_node(node).add_edge(START, "tools").compile(**options)


def divide(a: int, b: int) -> float:
    """Divides."""
    return a / b


def tools_of(lib, markers):
    def peek(
        whole: Annotated[dict, markers.InjectedState],
        user: Annotated[str, markers.InjectedState("user")],
        store: Annotated[Any, markers.InjectedStore()],
        call: Annotated[str, InjectedToolCallId],
        n: int,
        mood: Annotated[str, markers.InjectedState("mood")] = "calm",
    ):
        """Reports what it was given."""
        return [sorted(whole), user, store.get(("n",), "k"), call, n, mood]

    def rename(name: str, runtime: markers.ToolRuntime):
        """Changes the state."""
        text = f"{runtime.state['user']} {runtime.context} {len(runtime.tools)}"
        reply = ToolMessage(text, tool_call_id=runtime.tool_call_id)
        return lib.Command(update={"user": name, "messages": [reply]})

    def forget():
        """Leaves its call unanswered."""
        return lib.Command(update={"user": "nobody"})

    return [divide, peek, rename, forget]


def only_zero(error: ZeroDivisionError | KeyError):
    return f"handled {type(error).__name__}"


def outcome(lib, markers, invoke, message, **options):
    class State(lib.MessagesState):
        user: str
        mood: str

    node = lib.ToolNode(tools_of(lib, markers), **options)
    graph = graph_of(node, lib, State, store=lib.InMemoryStore())
    try:
        result = invoke(graph, {"messages": [message], "user": "u1"})
    except Exception as error:
        return "ValueError" if isinstance(error, ValueError) else type(error).__name__
    replies = result["messages"][1:]
    return result["user"], [(m.content, m.name, m.tool_call_id, m.status) for m in replies]


@pytest.mark.parametrize(
    "handling",
    [
        "default",
        True,
        False,
        "Try again.",
        ZeroDivisionError,
        (KeyError,),
        only_zero,
        lambda e: "no",
    ],
)
@pytest.mark.parametrize(
    "calls",
    [
        [("divide", {"a": 1, "b": 2}), ("divide", {"a": 6, "b": 3})],
        [("divide", {"a": 1, "b": 0})],
        [("divide", {"a": "one"}), ("absent", {})],
    ],
)
def test_results_and_errors_match_langgraph(invoke, calls, handling):
    options = {} if handling == "default" else {"handle_tool_errors": handling}
    ours = outcome(stepgraph, stepgraph, invoke, asking(*calls), **options)
    assert ours == outcome(LANGGRAPH, LANGGRAPH, invoke, asking(*calls), **options)


@pytest.mark.parametrize("markers", [stepgraph, LANGGRAPH], ids=["ours", "langchain's"])
@pytest.mark.parametrize(
    "calls",
    [
        [("peek", {"n": 1, "user": "forged", "mood": "forged"})],
        [("peek", {"n": "x"})],
        [("rename", {"name": "u2"}), ("divide", {"a": 1, "b": 1})],
        [("forget", {})],
        [],
    ],
)
def test_injected_arguments_and_commands_match_langgraph(invoke, calls, markers):
    ours = outcome(stepgraph, markers, invoke, asking(*calls))
    assert ours == outcome(LANGGRAPH, LANGGRAPH, invoke, asking(*calls))


def test_the_model_is_not_shown_injected_arguments():
    shown = {
        t.name: list(t.tool_call_schema.model_fields)
        for t in map(tool, tools_of(stepgraph, stepgraph))
    }
    assert (shown["peek"], shown["rename"]) == (["n"], ["name"])


def test_it_takes_a_list_another_key_or_bare_calls_outside_a_graph(invoke):
    message, node = asking(("divide", {"a": 4, "b": 2})), ToolNode([divide], messages_key="log")
    assert invoke(node, [message])[0].content == "2.0"
    for given in ({"log": [message]}, types.SimpleNamespace(log=[message]), message.tool_calls):
        assert invoke(node, given)["log"][0].content == "2.0"
    with pytest.raises(stepgraph.UsageError, match="messages_key"):
        node({"messages": [message]})


def test_a_call_that_was_sent_alone_still_gets_the_state(invoke):
    def count(messages: Annotated[list[BaseMessage], stepgraph.InjectedState("messages")]):
        """Counts."""
        return len(messages)

    builder = StateGraph(MessagesState).add_node(ToolNode([count]))
    builder.add_conditional_edges(
        START, lambda s: [stepgraph.Send("tools", [c]) for c in s["messages"][-1].tool_calls]
    )
    result = invoke(builder.compile(), {"messages": ["hi", asking(("count", {}), ("count", {}))]})
    assert [message.content for message in result["messages"][2:]] == ["2", "2"]


def test_calls_run_at_the_same_time_each_with_its_config(invoke):
    barrier = threading.Barrier(3, timeout=20)

    def meet():
        """Waits for the others."""
        barrier.wait()
        return stepgraph.get_config()["metadata"]["lc_tool_call_id"]

    result = invoke(graph_of(ToolNode([meet])), {"messages": [asking(*[("meet", {})] * 3)]})
    assert [message.content for message in result["messages"][1:]] == ["c0", "c1", "c2"]


def test_parallel_calls_all_ask_at_once_and_each_gets_its_own_answer(invoke):
    def confirm():
        """Asks the very same question each time."""
        return interrupt("Sure?", response_schema=int)

    graph = graph_of(ToolNode([confirm], handle_tool_errors=True), checkpointer=InMemorySaver())
    paused = invoke(graph, {"messages": [asking(("confirm", {}), ("confirm", {}))]}, THREAD)
    first, second = paused["__interrupt__"]
    with pytest.raises(ValueError, match="valid integer"):
        invoke(graph, Command(resume={first.id: "not a number"}), THREAD)
    (left,) = invoke(graph, Command(resume={second.id: 2}), THREAD)["__interrupt__"]
    assert left.id == first.id
    done = invoke(graph, Command(resume={first.id: 1}), THREAD)
    assert sorted(message.content for message in done["messages"][1:]) == ["1", "2"]


def test_a_tool_hands_over_to_a_node_of_the_parent_graph(invoke):
    def hand_over():
        """Leaves."""
        return Command(graph=Command.PARENT, goto="other")

    builder = StateGraph(MessagesState).add_node("agent", graph_of(ToolNode([hand_over])))
    builder.add_node("other", lambda _: {"messages": "taken"}).add_edge(START, "agent")
    result = invoke(builder.compile(), {"messages": [asking(("hand_over", {}))]})
    assert result["messages"][-1].content == "taken"


def test_a_wrapper_can_change_a_call(invoke):
    def halve(request, execute):
        return execute(request.override(tool_call={**request.tool_call, "args": {"a": 1, "b": 2}}))

    node = ToolNode([divide], wrap_tool_call=halve)
    assert invoke(node, [asking(("divide", {"a": 1, "b": 0}))])[0].content == "0.5"


def test_an_unknown_option_is_refused_by_name():
    with pytest.raises(stepgraph.UnsupportedError, match="retries"):
        ToolNode([divide], retries=2)


def test_tools_condition_follows_the_last_message():
    assert stepgraph.tools_condition({"messages": [asking(("divide", {}))]}) == "tools"
    assert stepgraph.tools_condition([asking(("divide", {})), asking()]) == stepgraph.END


def test_a_command_passes_through_a_langchain_tool_that_was_imported_later():
    code = """if True:
        import sys
        from stepgraph import Command
        Command(goto="early")
        assert not {"langchain_core", "pydantic", "langgraph"} & sys.modules.keys()
        from langchain_core.tools import tool
        jump = tool("jump", description="Jumps.")(lambda: Command(goto="a"))
        assert jump.invoke({"name": "jump", "args": {}, "id": "1", "type": "tool_call"}).goto == "a"
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_async_tools_and_an_async_wrapper_keep_to_max_concurrency():
    running, peaks = set(), []

    async def fetch(runtime: stepgraph.ToolRuntime):
        """Notes how many calls are under way."""
        await asyncio.sleep(0)
        peaks.append(len(running))
        return runtime.tool_call_id

    async def count(request, execute):
        running.add(request.tool_call["id"])
        reply = await execute(request)
        running.remove(request.tool_call["id"])
        return reply

    node = ToolNode([fetch], awrap_tool_call=count)
    replies = asyncio.run(node.ainvoke([asking(*[("fetch", {})] * 4)], {"max_concurrency": 2}))
    assert [reply.content for reply in replies] == ["c0", "c1", "c2", "c3"]
    assert max(peaks) == 2

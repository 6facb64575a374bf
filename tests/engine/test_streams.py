"""What a reader hears, and when; and LangChain's models, tools and callbacks inside nodes."""

import asyncio
import subprocess
import sys
import threading
from typing import Annotated

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import tool
from pydantic import BaseModel

import stepgraph
from stepgraph import START, MessagesState, StateGraph, get_stream_writer
from tests.engine.graphs import THREAD, counted, line, say
from tests.engine.programs import langgraph_api


def model(text="one two"):
    return GenericFakeChatModel(messages=iter(lambda: AIMessage(text), None))


def test_a_custom_event_arrives_while_its_node_runs():
    heard = threading.Event()

    def node(state, writer):
        writer("working")
        return {"box": heard.wait(10)}

    graph = line(inner=line(node=node).compile()).compile()
    chunks = []
    for ns, mode, data in graph.stream({}, stream_mode=["custom", "updates"], subgraphs=True):
        heard.set()
        chunks.append((len(ns), mode, data))
    assert chunks[:2] == [(1, "custom", "working"), (1, "updates", {"node": {"box": True}})]


def test_a_subgraphs_custom_events_are_only_for_those_who_asked(plain):
    app = plain(line(inner=line(a=lambda state: get_stream_writer()(1)).compile()))
    assert app.stream({}, stream_mode="custom") == []


def test_a_reader_who_leaves_stops_the_run_and_frees_the_thread(saver):
    calls = []
    graph = line(a=counted(calls, "a"), b=counted(calls, "b")).compile(saver)
    for _ in graph.stream({}, THREAD):
        assert graph.get_state(THREAD).values == {"seen": ["a"]}
        break
    assert calls == ["a"]
    assert graph.invoke(None, THREAD) == {"seen": ["a", "b"]}


def test_an_async_reader_who_leaves_does_too(saver):
    calls = []
    graph = line(a=counted(calls, "a"), b=counted(calls, "b")).compile(saver)

    async def main():
        async for _ in graph.astream({}, THREAD):
            break
        assert calls == ["a"]
        return await graph.ainvoke(None, THREAD)

    assert asyncio.run(main()) == {"seen": ["a", "b"]}


def test_debug_events_wrap_checkpoints_and_tasks(saved):
    events = saved(line(a=say("a"))).stream({}, stream_mode="debug")
    assert [(event["step"], event["type"]) for event in events] == [
        (-1, "checkpoint"),
        (0, "checkpoint"),
        (1, "task"),
        (1, "task_result"),
        (1, "checkpoint"),
    ]


def test_version_2_gives_typed_parts(plain):
    class State(BaseModel):
        n: int = 0

    app = plain(line(State, a=lambda state: {"n": 1}))
    assert app.run({}, version="v2").value == State(n=1)
    assert app.stream({}, stream_mode="values", version="v2") == [
        {"type": "values", "ns": (), "data": State(n=1), "interrupts": ()}
    ]


def test_a_bare_type_is_a_state(saved):
    graph = StateGraph(Annotated[list, stepgraph.add_messages]).add_node("model", model())
    app = saved(graph.add_edge(START, "model"))
    assert [message.content for message in app.run([("user", "hi")])] == ["hi", "one two"]
    assert len(app.state().values) == 2


def chat(api):
    def talk(state):
        model("unheard").with_config(tags=["nostream"]).invoke("x")
        return {"messages": [model().invoke(state["messages"]), HumanMessage("added")]}

    inner = api.StateGraph(api.MessagesState).add_node("talk", talk).add_edge(START, "talk")
    graph = api.StateGraph(api.MessagesState).add_sequence(
        [("first", talk), ("inner", inner.compile())]
    )
    return graph.add_edge(START, "first")


@pytest.mark.parametrize("subgraphs", [False, True])
def test_tokens_and_messages_stream_as_in_langgraph(plain, subgraphs):
    def heard(api):
        chunks = plain(chat(api)).stream(
            {"messages": "hi"}, stream_mode="messages", subgraphs=subgraphs
        )
        pairs = [chunk[1] if subgraphs else chunk for chunk in chunks]
        return [
            (type(m), m.content, about["langgraph_node"], about["langgraph_step"])
            for m, about in pairs
        ]

    assert heard(stepgraph) == heard(langgraph_api())
    assert len(heard(stepgraph)) >= 6


def test_callbacks_tags_and_config_reach_what_a_node_calls(plain):
    started = []

    class Listener(BaseCallbackHandler):
        run_inline = True

        def on_chain_start(self, serialized, inputs, *, run_id, parent_run_id=None, **more):
            started.append((run_id, parent_run_id, more["name"], "mine" in more["tags"]))

        def on_tool_start(self, serialized, text, **more):
            self.on_chain_start(**more | {"name": serialized["name"], "serialized": None})

    @tool
    def whoami(config: RunnableConfig) -> str:
        """Names the user."""
        return config["configurable"]["user"]

    inner = line(b=RunnableLambda(lambda state: {"box": whoami.invoke({})}, name="lambda"))
    app = plain(line(a=inner.compile(name="inner")), name="outer")
    config = {"callbacks": [Listener()], "tags": ["mine"], "configurable": {"user": "u"}}
    assert app.run({}, config)["box"] == "u"
    assert [name for _, _, name, _ in started] == ["outer", "a", "inner", "b", "lambda", "whoami"]
    assert [parent for _, parent, _, _ in started[1:]] == [run for run, _, _, _ in started[:-1]]
    assert all(tagged for *_, tagged in started)


def test_the_record_has_model_calls_reasons_and_the_shape_but_no_secret(tmp_path):
    graph = line(MessagesState, talk=lambda state: {"messages": model().invoke(state["messages"])})
    graph.add_conditional_edges("talk", lambda state: "enough", {"enough": stepgraph.END})
    config = {"configurable": {"thread_id": "t", "api_key": "sk-private", "max_tokens": 9}}
    with stepgraph.SqliteSaver(tmp_path / "runs.db") as saver:
        graph.compile(saver).invoke({"messages": "hi"}, config, context={"token": "sk-private"})
        history = saver.record.history("t")
        [call], [run] = history.task_rows()[-1].calls, history.runs()
        assert (history.value(call.request)[0].content, history.value(call.reply).content) == (
            "hi",
            "one two",
        )
        assert [why.label for why in history.checkpoints()[-1].ended] == ["enough"]
        assert run.omitted == ["configurable.api_key", "context.token"]
        assert history.value(run.config)["configurable"] == {"max_tokens": 9}
        assert "lambda state" in saver.record.shape(run.shape).nodes[0].source.text
    assert b"sk-private" not in (tmp_path / "runs.db").read_bytes()


def test_importing_and_running_loads_nothing_heavy():
    program = """
import sys, typing, stepgraph
State = typing.TypedDict("State", {"n": int})
graph = stepgraph.StateGraph(State).add_node("a", lambda state: {"n": 1}).set_entry_point("a")
graph.compile(stepgraph.InMemorySaver()).invoke({}, {"configurable": {"thread_id": "t"}})
heavy = {"langgraph", "langchain_core", "pydantic", "asyncio", "streamlit"}
print(sorted(heavy & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_a_model_in_a_router_is_heard_and_recorded(saved):
    def route(state):
        return model(stepgraph.END).invoke("x").content

    graph = line(MessagesState, a=lambda state: None).add_conditional_edges("a", route)
    app = saved(graph.set_conditional_entry_point(route))
    assert len(app.stream({"messages": "hi"}, stream_mode="messages")) == 2
    ran = [app.record.task(n) for checkpoint in app.record.checkpoints() for n in checkpoint.ran]
    assert [(task.node, len(task.calls)) for task in ran] == [(START, 1), ("a", 1)]


def test_only_what_a_node_returns_as_a_message_is_streamed_as_one(plain):
    update = {"messages": [("user", "plain"), AIMessage("object")]}
    app = plain(line(MessagesState, a=lambda state: stepgraph.Command(update=update)))
    assert [m.content for m, _ in app.stream({}, stream_mode="messages")] == ["object"]


def test_a_node_that_streams_a_subgraph_hears_it_as_in_langgraph(plain):
    inner = line(a=lambda state: get_stream_writer()("inner")).compile()

    def relay(state, config):
        for chunk in inner.stream({}, stream_mode="custom"):
            get_stream_writer()(chunk)
        return {"box": list(line(a=say("a")).compile().stream({"box": 1}, config))[-1]}

    app = plain(line(relay=relay))
    assert app.stream({}, stream_mode="custom", subgraphs=True) == [((), "inner")]
    assert app.run({})["box"] == {"seen": ["a"], "box": 1}

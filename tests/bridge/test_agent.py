"""`create_agent` with the real OpenAI client, against a mock of that API."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call, wrap_tool_call
from langchain_openai import ChatOpenAI

from stepgraph.bridge.runner import LangGraphRunner
from stepgraph.errors import AnswerError
from stepgraph.runtime.interface import Request, Watcher
from tests.bridge import rows
from tests.bridge.mock_openai import USAGE, MockOpenAI

HELLO = {"messages": [{"role": "user", "content": "Oslo"}]}


class Listener(Watcher):
    def __init__(self):
        self.events, self.tokens = [], []

    def task_started(self, task):
        self.events.append(f"+{task.node}")

    def task_ended(self, task):
        self.events.append(f"-{task.node}")

    def token(self, task, text):
        self.tokens.append((task.node, text))


def weather(city: str) -> str:
    """Looks the weather up."""
    return f"rain in {city}"


@pytest.fixture
def agent(record, monkeypatch):
    with MockOpenAI() as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)

        def make(*middleware):
            model = ChatOpenAI(model="mock", base_url=api.url, stream_usage=True, max_retries=0)
            graph = create_agent(model, [weather], middleware=middleware)
            return LangGraphRunner(graph, record, name="agent")

        yield make


def said(record):
    return rows.state(record)["messages"][-1].content


def test_tokens_stream_and_calls_are_recorded(agent, record):
    listener = Listener()
    agent().start(Request(thread="t", watcher=listener), HELLO)
    assert said(record) == "The tool said: rain in Oslo"
    assert listener.events == ["+model", "-model", "+tools", "-tools", "+model", "-model"]
    assert listener.tokens[:2] == [("model", "The "), ("model", "tool ")]
    calls = [call for row in record.history("t").task_rows() for call in row.calls]
    assert [call.name for call in calls] == ["mock", "weather", "mock"]
    assert calls[0].input_tokens == USAGE["prompt_tokens"]


def test_a_tool_call_is_approved_and_then_edited_on_another_branch(agent, record):
    runner = agent(HumanInTheLoopMiddleware({"weather": True}))
    runner.start(Request(thread="t"), HELLO)
    (question,) = rows.questions(record)
    paused = record.history("t").moment().root
    for wrong in ("yes", {"decisions": []}, {"decisions": [{"type": "edit"}]}):
        with pytest.raises(AnswerError):
            runner.resume(Request(thread="t"), {question: wrong})
    runner.resume(Request(thread="t"), {question: {"decisions": [{"type": "approve"}]}})
    assert said(record) == "The tool said: rain in Oslo"
    edit = {"type": "edit", "edited_action": {"name": "weather", "args": {"city": "Rome"}}}
    runner.resume(Request(thread="t", checkpoint=paused.n), {question: {"decisions": [edit]}})
    assert said(record).endswith("rain in Rome")
    assert len(record.history("t").branches()) == 1


def test_editing_the_models_tool_call_changes_what_the_tool_gets(agent, record):
    runner = agent()
    runner.start(Request(thread="t"), HELLO)
    checkpoint = rows.before(record, "tools")
    messages = record.history("t").values(checkpoint)["messages"]
    messages[-1].tool_calls[0]["args"] = {"city": "Lima"}
    runner.edit(Request(thread="t", checkpoint=checkpoint.n), {"messages": messages})
    runner.resume(Request(thread="t"))
    assert said(record) == "The tool said: rain in Lima"


def passing(request, handler):
    return handler(request)


async def apassing(request, handler):
    return await handler(request)


@pytest.mark.parametrize("hook", [passing, apassing])
@pytest.mark.parametrize("wrap", [wrap_model_call, wrap_tool_call])
def test_middleware_may_be_only_sync_or_only_async(wrap, hook, agent, record):
    agent(wrap(hook)).start(Request(thread="t"), HELLO)
    assert said(record) == "The tool said: rain in Oslo"

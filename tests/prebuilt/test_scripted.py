import asyncio
import os

import pytest
from pydantic import BaseModel

from stepgraph import UsageError
from stepgraph.prebuilt.scripted import ScriptedChatModel, call, chat_model
from stepgraph.record import secrets


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("STEPGRAPH_", "OPENAI_"))}
    monkeypatch.setattr(os, "environ", kept)
    monkeypatch.setattr(secrets, "_known", [])
    monkeypatch.chdir(tmp_path)


def shout(messages):
    return f"{messages[-1].text.upper()}!\n"


def test_a_reply_follows_the_input_is_labelled_and_reports_usage():
    reply = chat_model(shout).invoke("one two")
    assert reply.content == "ONE TWO!\n"
    assert reply.response_metadata["model_name"] == "scripted"
    assert reply.usage_metadata == {"input_tokens": 2, "output_tokens": 3, "total_tokens": 5}
    assert asyncio.run(chat_model(shout).ainvoke("a b", stop=["B"])).content == "A "


def test_a_reply_streams_word_by_word():
    assert [c.content for c in chat_model(shout).stream("a b")] == ["A", " B!", "\n", ""]


def test_tool_calls_have_ids_that_differ_by_turn_and_repeat_on_a_replay():
    model = chat_model(lambda _: [call("f", n=1), call("f", n=2)])
    first, again, other = (model.invoke(text).tool_calls for text in "aab")
    assert [one["args"] for one in first] == [{"n": 1}, {"n": 2}]
    assert first == again
    assert len({one["id"] for one in first + other}) == 4


def test_structured_output_comes_from_a_tool_call():
    class Count(BaseModel):
        n: int

    model = chat_model(lambda messages: [call("Count", n=len(messages[-1].text))])
    assert model.with_structured_output(Count).invoke("abc") == Count(n=3)


def test_one_setting_in_a_dotenv_file_swaps_in_a_real_model(tmp_path):
    settings = "\ufeffSTEPGRAPH_MODEL=openai:some-model\r\nOPENAI_API_KEY=not-a-real-key\r\n"
    (tmp_path / ".env").write_bytes(settings.encode())
    model = chat_model(shout)
    assert (type(model).__name__, model.model_name) == ("ChatOpenAI", "some-model")
    assert secrets.scrub("not-a-real-key") == "[secret]"


def test_a_dotenv_file_without_the_setting_is_not_loaded(tmp_path):
    (tmp_path / ".env").write_text("OPENAI_API_KEY=not-a-real-key")
    assert isinstance(chat_model(shout), ScriptedChatModel)
    assert "OPENAI_API_KEY" not in os.environ


def test_a_model_that_cannot_be_made_says_how_to_mend_the_setting():
    os.environ["STEPGRAPH_MODEL"] = "nonsense"
    with pytest.raises(UsageError, match=r"(?s)STEPGRAPH_MODEL=nonsense.*provider:model"):
        chat_model(shout)

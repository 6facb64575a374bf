import copy
from typing import Annotated, TypedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage
from langgraph.graph import add_messages as theirs

from stepgraph import (
    REMOVE_ALL_MESSAGES,
    START,
    InMemorySaver,
    InvalidUpdateError,
    MessagesState,
    Overwrite,
    StateGraph,
    UsageError,
    add_messages,
)

ids = st.sampled_from(["0", "1", "2", "69", "new", "newer"])
texts = st.sampled_from("xyz")
messages = st.one_of(
    st.builds(lambda text, id: HumanMessage(text, id=id), texts, ids),
    st.builds(lambda text, id: AIMessageChunk(text, id=id), texts, ids),
    st.fixed_dictionaries({"role": st.just("assistant"), "content": texts, "id": ids}),
    ids.map(RemoveMessage),
)


def chat(length):
    return [HumanMessage(f"message {n}", id=str(n)) for n in range(length)]


def attempt(reducer, left, right):
    try:
        return reducer(left, right)
    except ValueError:
        return None


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.sampled_from([0, 3, 70]),
    st.lists(st.tuples(messages | st.lists(messages, max_size=3), st.booleans()), max_size=8),
)
def test_any_run_of_writes_gives_langgraphs_list_and_leaves_the_old_one_alone(length, writes):
    left = chat(length)
    for right, go_on in writes:  # Not going on reuses an old list, as a fork does.
        before = copy.deepcopy(left)
        merged = attempt(add_messages, left, right)
        assert left == before
        assert merged == attempt(theirs, before, right)
        left = merged if go_on and merged is not None else left


@pytest.mark.parametrize("length", [2, 100])
def test_remove_all_keeps_only_what_follows(length):
    left, last = add_messages(chat(length), []), AIMessage("summary", id="0")
    assert add_messages(left, ["lost", RemoveMessage(REMOVE_ALL_MESSAGES), last]) == [last]


def test_a_long_list_that_was_changed_in_place_is_read_afresh():
    left = add_messages(chat(100), [])
    del left[0]
    left = add_messages(left, AIMessage("new", id="50"))
    assert (len(left), left[49].content) == (99, "new")
    left[3].id = "renamed"
    assert add_messages(left, left[3]) == left


def test_messages_without_ids_get_them_in_the_result_only():
    bare = HumanMessage("hi")
    bare.id = None
    merged = add_messages([bare], ["text", ("ai", "pair"), {"role": "user", "content": "dict"}])
    assert bare.id is None
    assert [message.type for message in merged] == ["human", "human", "ai", "human"]
    assert len({message.id for message in merged} - {None}) == 4


@pytest.mark.parametrize("reducer", [add_messages, add_messages(format="langchain-openai")])
@pytest.mark.parametrize("write", ["text", ("ai", "pair"), [{"role": "user", "content": "dict"}]])
def test_the_stream_the_state_and_the_record_agree_on_ids(reducer, write):
    state = TypedDict("state", {"messages": Annotated[list, reducer]})  # noqa: UP013
    builder = StateGraph(state).add_node("say", lambda _: {"messages": write})
    graph = builder.add_edge(START, "say").compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    (update,) = graph.stream({"messages": []}, config)
    assert reducer.pure
    assert graph.get_state(config).values["messages"] == reducer([], update["say"]["messages"])


def test_an_overwrite_is_given_ids_too():
    (message,) = add_messages.prepare(Overwrite([{"role": "user", "content": "hi"}])).value
    assert message["id"]


def test_the_openai_format_matches_langgraph_and_keeps_ids():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "1"}}
    left = [HumanMessage([{"type": "text", "text": "Look"}, image], id="a")]
    right = [AIMessage([{"type": "text", "text": "Nice"}], id="b")]
    ours = add_messages(format="langchain-openai")(left, right)
    expected = theirs(format="langchain-openai")(left, right)
    assert [(m.type, m.content) for m in ours] == [(m.type, m.content) for m in expected]
    assert [m.id for m in ours] == ["a", "b"]


def test_a_bad_write_names_its_cause():
    graph = StateGraph(MessagesState).add_node("say", lambda _: {"messages": [42]})
    with pytest.raises(InvalidUpdateError, match="42 is not a message"):
        graph.add_edge(START, "say").compile().invoke({"messages": []})
    with pytest.raises(InvalidUpdateError, match="'absent'"):
        add_messages(chat(1), RemoveMessage("absent"))
    with pytest.raises(UsageError, match="'other'"):
        add_messages(format="other")

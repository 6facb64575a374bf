import enum
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from stepgraph.record import codec
from stepgraph_studio.analysis.diff import diff, diff_words
from stepgraph_studio.analysis.values import LongList, as_message, spell, spell_path

quick = settings(max_examples=150, derandomize=True, deadline=None)


@dataclass
class Point:
    x: int
    y: int


class Colour(enum.Enum):
    RED = 1


def inert(value):
    return codec.decode_inert(codec.encode(value))


def listed(before, after):
    return [(spell_path(c.path), c.kind, c.before, c.after) for c in diff(before, after)]


def test_nested_values_are_added_removed_and_changed():
    before = {"order": {"items": [{"price": 1}], "gone": True}}
    after = {"order": {"items": [{"price": 2}, "new"], "a b": None}}
    assert listed(before, after) == [
        ("order.items[0].price", "changed", 1, 2),
        ("order.items[1]", "added", None, "new"),
        ("order['a b']", "added", None, None),
        ("order.gone", "removed", True, None),
    ]


def test_an_item_put_in_the_middle_leaves_the_others_alone():
    assert listed(["a", "b", "c"], ["a", "x", "b", "c"]) == [("[1]", "added", None, "x")]


@pytest.mark.parametrize("before, after", [(1, 1.0), (1, True), ([1], (1,)), ([0], [False])])
def test_equal_values_of_different_types_differ(before, after):
    assert len(listed(before, after)) == 1


def test_nan_and_the_order_of_keys_are_no_change():
    assert listed({"a": float("nan"), "b": 1}, {"b": 1, "a": float("nan")}) == []


def test_members_of_a_set_are_never_changed_into_each_other():
    assert [kind for _, kind, *_ in listed({1, 2}, {1, 3})] == ["removed", "added"]


def test_users_classes_are_compared_by_field():
    assert listed(inert(Point(1, 2)), inert(Point(1, 3))) == [("y", "changed", 2, 3)]
    assert spell(inert(Colour.RED)) == "Colour.RED"


def test_a_long_list_is_compared_without_being_decoded_whole():
    items = [Point(n, n) for n in range(100)]
    before, after = LongList(codec.encode(items)), LongList(codec.encode([*items[1:], 5]))
    assert listed(before, after) == [
        ("[0]", "removed", inert(items[0]), None),
        ("[99]", "added", None, 5),
    ]
    assert listed(before, LongList(codec.encode([*items, 5]))) == [("[100]", "added", None, 5)]


def test_a_rewritten_phrase_is_one_change():
    assert diff_words("We will not pay you.", "We shall gladly pay you.") == [
        ("same", "We "),
        ("removed", "will not"),
        ("added", "shall gladly"),
        ("same", " pay you."),
    ]


@quick
@given(st.text("ab 字\n."), st.text("ab 字\n."))
def test_a_word_diff_holds_both_texts(before, after):
    spans = diff_words(before, after)
    assert "".join(text for kind, text in spans if kind != "added") == before
    assert "".join(text for kind, text in spans if kind != "removed") == after


@quick
@given(st.lists(st.integers(0, 3)), st.lists(st.integers(0, 3)))
def test_a_lists_changes_turn_the_old_into_the_new(before, after):
    changes = list(diff(before, after))
    removed = {change.path[0] for change in changes if change.kind == "removed"}
    result = [item for at, item in enumerate(before) if at not in removed]
    for change in changes:
        if change.kind != "removed":
            at = change.path[0]
            result[at : at + (change.kind == "changed")] = [change.after]
    assert result == after


def test_messages_are_recognised_as_classes_and_as_dicts():
    image = {"type": "image_url", "image_url": "picture.png"}
    calls = [{"name": "add", "args": {"a": 1}, "id": "1"}]
    message = as_message(
        inert(AIMessage([{"type": "text", "text": "Hi"}, image], tool_calls=calls))
    )
    assert (message.role, message.text, message.blocks) == ("assistant", "Hi", [image])
    assert message.tool_calls == [("add", {"a": 1})]
    assert as_message({"role": "user", "content": "Hello"}).role == "user"
    assert as_message({"type": "article", "content": "Not a message"}) is None

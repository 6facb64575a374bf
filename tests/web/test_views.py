"""Views are drawn from a record alone, with no server or workspace."""

import datetime
import decimal
from collections import deque

import numpy
import pytest
from pydantic import SecretStr

from stepgraph import InMemorySaver
from stepgraph.graph.describe import describe
from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.web.views import frames
from stepgraph_studio.web.views.scene import NO_SHAPE, Focus, Scene
from stepgraph_studio.web.views.tabs import TABS
from stepgraph_studio.web.views.values import Folding
from tests.analysis.runs import THREAD, side_by_side, timeline

MARKUP = '<i onclick="x">'


def scene_of(before, after, name="write"):
    saver = InMemorySaver()
    graph = side_by_side(saver, **{name: lambda state: {"data": after}})
    graph.invoke({"data": before}, THREAD)
    steps = timeline(saver)
    return Scene(describe(graph), Trail(steps, 0))


def panel(scene, tab, **limits):
    return frames.frame(scene, 1, Focus(tab, folding=Folding(limits))).panel


def test_markup_in_names_keys_and_values_is_escaped_in_every_view():
    message = {"role": MARKUP, "content": MARKUP, "tool_calls": [{"name": MARKUP, "args": {}}]}
    scene = scene_of({"a": "x y"}, {"a": f"x {MARKUP}", MARKUP: [message]}, name=MARKUP)
    for html in (frames.graph(scene), frames.page(scene, 0), *(panel(scene, tab) for tab in TABS)):
        assert "&lt;i" in html
        assert "<i " not in html


@pytest.mark.parametrize(
    "value, shown",
    [
        (2**70 + 1, "1180591620717411303425"),
        (decimal.Decimal("1.10"), "1.10"),
        (datetime.date(2020, 1, 2), "2020, 1, 2"),
        ({(1, 2): {3}}, "set · 1 item"),
        (deque([1]), "deque · 1 item"),
        (numpy.arange(3), "array([0, 1, 2])"),
        (ValueError("bad"), "ValueError("),
        (SecretStr("hunter2"), "**********"),
        ("", "&#39;&#39;"),
    ],
)
def test_values_of_any_type_are_shown(value, shown):
    scene = scene_of(None, value)
    assert shown in panel(scene, "state")
    assert shown in panel(scene, "changes")


@pytest.mark.parametrize(
    "before, after",
    [
        ("a " * 500_000, "b " * 500_000),
        ([], list(range(50_000))),
        ({}, {str(n): list(range(200)) for n in range(200)}),
        ([], [{"role": "user", "content": f"message {n}"} for n in range(5_000)]),
    ],
    ids=["text", "list", "nested", "conversation"],
)
def test_a_large_value_makes_a_small_panel_that_offers_more(before, after):
    scene = scene_of(before, after)
    for html in (panel(scene, "changes"), panel(scene, "state")):
        assert len(html) < 60_000
        assert "data-more" in html


def test_raising_a_limit_shows_the_rest():
    scene = scene_of(None, [f"item {n}" for n in range(30)])
    assert "item 29" not in panel(scene, "state")
    assert "item 29" in panel(scene, "state", **{"state/data": 100})


def test_a_thread_with_no_recorded_graph_is_drawn_from_the_edges_it_took():
    scene = Scene(NO_SHAPE, scene_of(1, 2).trail)
    assert 'data-edge="__start__|write|"' in frames.graph(scene)
    assert frames.frame(scene, 1, Focus()).marks["write"] == "lit"

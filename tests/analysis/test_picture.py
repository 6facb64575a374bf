from xml.etree import ElementTree

import pytest

from stepgraph.record.models import END, START
from stepgraph.record.shape import UNKNOWN, EdgeShape, NodeShape, Shape
from stepgraph_studio.analysis.drawing import draw, flatten
from stepgraph_studio.analysis.layout import lay_out
from stepgraph_studio.analysis.picture import Hop, Picture


def shape(nodes, *edges):
    nodes = [NodeShape(node) if isinstance(node, str) else node for node in nodes]
    return Shape("test", "stepgraph", nodes, [EdgeShape(*edge) for edge in edges])


INNER = shape(["x"], (START, "x"), ("x", END))
NESTED = shape(["a", NodeShape("sub", subgraph=INNER)], (START, "a"), ("a", "sub"), ("sub", END))


def test_an_edge_that_a_run_took_is_added_and_none_is_invented():
    hop = Hop((), "a", "b", "route", "b")
    picture = Picture(shape(["a", "b"], (START, "a"), ("a", UNKNOWN, "route")), [hop])
    assert [(a.source, a.target, a.basis) for a in picture.arrows.values()] == [
        (START, "a", "declared"),
        ("a", f"{UNKNOWN}a", "declared"),
        ("a", "b", "observed"),
    ]


def test_of_two_labels_that_lead_to_one_node_the_returned_one_is_taken():
    hop = Hop((), "a", "b", "route", "no")
    picture = Picture(
        shape(["a", "b"], ("a", "b", "route", "yes"), ("a", "b", "route", "no")), [hop]
    )
    assert picture.taken == {hop: "a|b|no"}


def test_a_closed_subgraph_is_one_box():
    assert "sub:x" in [box.key for box in flatten(Picture(NESTED).boxes)]
    closed = Picture(NESTED, closed={"sub"})
    assert [box.key for box in flatten(closed.boxes)] == [START, "a", "sub", END]


def test_a_subgraphs_nodes_are_laid_out_inside_it():
    layout = lay_out(Picture(NESTED))
    boxes = {placed.box.key: placed for placed in layout.boxes}
    outer, inner = boxes["sub"], boxes["sub:x"]
    assert outer.x < inner.x < inner.x + inner.width < outer.x + outer.width
    assert boxes["a"].y < outer.y < inner.y < inner.y + inner.height < outer.y + outer.height
    assert all(len(arrow.curve) % 3 == 1 for arrow in layout.arrows)


@pytest.mark.parametrize("name", ['say "hi"', "<b>bold</b>", "a&amp;b", "back\\N\\", "图 -> {x}"])
def test_names_and_labels_stay_text(name):
    svg = ElementTree.fromstring(draw(shape([name], (START, name, "route", name)), "svg"))
    texts = [element.text.strip() for element in svg.iterfind(".//{*}text")]
    assert texts == ["start", name, name]


def test_a_graph_is_drawn_as_dot_and_png():
    assert draw(NESTED, "dot").startswith(b"digraph")
    assert draw(NESTED, "png").startswith(b"\x89PNG")

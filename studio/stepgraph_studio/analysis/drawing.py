"""Drawing a graph with Graphviz: `graphviz` writes the DOT, and `pygraphviz` lays it out."""

import colorsys
import functools
import threading
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import graphviz
lazy import pygraphviz

from stepgraph.record.shape import Shape
from stepgraph_studio.analysis.picture import Arrow, Box, Hop, Picture

_FONT = {"fontname": "Helvetica", "fontcolor": "#1f2430"}
_GREY = "#8a93a3"
_one_at_a_time = threading.Lock()  # The Graphviz library keeps global state.


def draw(shape: Shape, format: Literal["dot", "svg", "png"], hops: Iterable[Hop] = ()) -> bytes:
    """The content of a picture file, with all subgraphs open."""
    dot = to_dot(Picture(shape, hops))
    return dot.encode() if format == "dot" else render(dot, format)


@functools.lru_cache(maxsize=32)
def render(dot: str, format: str) -> bytes:
    with _one_at_a_time:
        data: bytes = pygraphviz.AGraph(string=dot).draw(format=format, prog="dot")
    return data


def flatten(boxes: Iterable[Box]) -> Iterator[Box]:
    """Each box, followed by those inside it."""
    for box in boxes:
        yield box
        yield from flatten(box.inside)


def to_dot(picture: Picture) -> str:
    """Users' text appears in labels only. Each `id` is a position among the boxes or arrows."""
    dot = graphviz.Digraph(
        graph_attr={"compound": "true", "nodesep": "0.35", "ranksep": "0.36", "pad": "0.2"} | _FONT,
        node_attr={"shape": "box", "style": "rounded,filled", "fontsize": "13"} | _FONT,
        edge_attr={"color": _GREY, "arrowsize": "0.7", "fontsize": "11"} | _FONT,
    )
    boxes = {box.key: box for box in flatten(picture.boxes)}
    ids = {key: f"n{i}" for i, key in enumerate(boxes)}
    _add_boxes(dot, picture.boxes, ids)
    pairs = {(arrow.source, arrow.target) for arrow in picture.arrows.values()}
    for i, arrow in enumerate(picture.arrows.values()):
        source, target = boxes[arrow.source], boxes[arrow.target]
        style = _arrow_style(arrow)
        if (arrow.target, arrow.source) in pairs:
            style.setdefault("label", "  ")  # A label takes room, which keeps the two apart.
        if source.inside or target.inside:
            style["minlen"] = "2"
        if source.inside and source is not target:
            style["ltail"] = f"cluster_{ids[source.key]}"
        if target.inside and source is not target:
            style["lhead"] = f"cluster_{ids[target.key]}"
        dot.edge(ids[_port(source, -1).key], ids[_port(target, 0).key], id=f"e{i}", **style)
    text: str = dot.source
    return text


def _port(box: Box, side: int) -> Box:
    """Graphviz joins only nodes, so an open subgraph is entered and left by one inside it."""
    while box.inside:
        ends = [inner for inner in box.inside if inner.kind == "end" and side]
        box = (ends or box.inside)[side]
    return box


def _add_boxes(dot: Any, boxes: list[Box], ids: dict[str, str], nested: bool = False) -> None:
    for box in boxes:
        name, label = ids[box.key], _text(box.label)
        colours = {"color": _colour(box.hue, 0.5), "fillcolor": _colour(box.hue, 0.95)}
        if box.kind == "open":
            with dot.subgraph(name=f"cluster_{name}") as cluster:
                cluster.attr(id=name, label=label, labeljust="l", style="rounded", margin="16")
                cluster.attr(color=colours["color"], fontsize="13")
                _add_boxes(cluster, box.inside, ids, nested=True)
        elif box.kind in ("node", "closed"):
            dot.node(name, label, id=name, height="0.48", width="1.3", margin="0.3,0.05", **colours)
        elif nested and box.kind != "unknown":
            dot.node(name, "", id=name, shape="circle", width="0.14", color=_GREY, fillcolor=_GREY)
        else:
            style = "rounded,dashed" if box.kind == "unknown" else "rounded"
            dot.node(name, label, id=name, height="0.32", fontsize="11", color=_GREY, style=style)


def _arrow_style(arrow: Arrow) -> dict[str, str]:
    style = {"label": _text(f" {arrow.label} ")} if arrow.label else {}
    if arrow.basis != "declared":
        style["style"] = "dotted"
    elif arrow.kind in ("route", "goto"):
        style["style"] = "dashed"
    return style


def _text(text: str) -> str:
    """Graphviz reads backslashes, entities and angle brackets in a label as instructions."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    escaped: str = graphviz.escape(printable.replace("&", "&amp;"))
    return escaped


def _colour(hue: int, lightness: float) -> str:
    channels = colorsys.hls_to_rgb(hue / 360, lightness, 0.65)
    return "#" + bytes(round(channel * 255) for channel in channels).hex()

"""What `get_graph()` returns, and a shape as Mermaid text."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from stepgraph.graph.builder import refuse
from stepgraph.record.models import END, START
from stepgraph.record.shape import UNKNOWN, Shape


class PictureNode(NamedTuple):
    id: str
    name: str
    data: Any = None
    metadata: dict[str, Any] | None = None


class PictureEdge(NamedTuple):
    source: str
    target: str
    data: str | None = None
    """Its label."""
    conditional: bool = False


@dataclass
class Picture:
    nodes: dict[str, PictureNode]
    edges: list[PictureEdge]

    def draw_mermaid(self, *, with_styles: bool = True, **unsupported: Any) -> str:
        refuse("draw_mermaid", unsupported)
        ids = {name: _identifier(name, index) for index, name in enumerate(self.nodes)}
        lines = ["graph TD;"]
        for name, node in self.nodes.items():
            text = _quoted("?" if node.name.endswith(UNKNOWN) else node.name)
            lines.append(
                f"\t{ids[name]}([{text}])" if name in (START, END) else f"\t{ids[name]}({text})"
            )
        for edge in self.edges:
            arrow = "-.->" if edge.conditional else "-->"
            label = f"|{_quoted(edge.data)}|" if edge.data else ""
            lines.append(f"\t{ids[edge.source]} {arrow}{label} {ids[edge.target]};")
        if with_styles:
            lines.append("\tclassDef default fill:#eef2ff,stroke:#6366f1,color:#1e1b4b")
        return "\n".join(lines) + "\n"


def picture_of(shape: Shape, depth: float = 0, prefix: str = "") -> Picture:
    """Opens subgraphs down to `depth`, naming their nodes `outer:inner`."""
    names = [START, *(node.name for node in shape.nodes)]
    names += [end for end in (END, UNKNOWN) if any(edge.target == end for edge in shape.edges)]
    picture = Picture({prefix + n: PictureNode(prefix + n, prefix + n) for n in names}, [])
    entries, exits = {}, {}
    for node in shape.nodes:
        name = prefix + node.name
        if depth and node.subgraph:
            inner = picture_of(node.subgraph, depth - 1, f"{name}:")
            entries[name] = _border(inner, f"{name}:{START}")
            exits[name] = _border(inner, f"{name}:{END}")
            del picture.nodes[name]
            picture.nodes |= inner.nodes
            picture.edges += inner.edges
        else:
            picture.nodes[name] = picture.nodes[name]._replace(metadata=node.metadata or None)
    for edge in shape.edges:
        source, target = prefix + edge.source, prefix + edge.target
        label = edge.label if edge.label not in ("", edge.target) else None
        picture.edges.append(
            PictureEdge(
                exits.get(source, source),
                entries.get(target, target),
                label,
                edge.kind in ("route", "goto"),
            )
        )
    picture.edges = sorted(dict.fromkeys(picture.edges), key=lambda edge: edge[:2])
    return picture


def _border(inner: Picture, end: str) -> str:
    """Where outer edges meet a subgraph: its START or END, or the one node that adjoins it."""
    match [edge for edge in inner.edges if end in edge[:2]]:
        case [edge] if not edge.conditional and len(inner.edges) > 1:
            inner.edges.remove(edge)
            del inner.nodes[end]
            return edge.target if edge.source == end else edge.source
    inner.nodes.setdefault(end, PictureNode(end, end))
    return end


def mermaid(shape: Shape) -> str:
    return picture_of(shape, float("inf")).draw_mermaid()


_KEYWORDS = {"end", "graph", "subgraph", "style", "class", "classDef", "click", "call", "default"}


def _identifier(name: str, index: int) -> str:
    plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name not in _KEYWORDS
    return name if plain else f"__node_{index}"


def _quoted(text: str) -> str:
    """Mermaid reads `#number;` as one character, so nothing in the text acts as markup."""
    return '"' + re.sub(r"[^\w ?.,-]", lambda match: f"#{ord(match[0])};", text) + '"'

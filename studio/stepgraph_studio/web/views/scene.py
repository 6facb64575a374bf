"""All that the views draw from: a graph, one branch of a thread, and what the reader looks at."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass, field

from stepgraph.record.shape import NodeShape, Shape
from stepgraph_studio.analysis import versions
from stepgraph_studio.analysis.picture import HUES, Picture, hues, node_key, shape_at, walk
from stepgraph_studio.analysis.standing import Pending, pending
from stepgraph_studio.analysis.timeline import Step, TreeRow
from stepgraph_studio.analysis.trail import Trail, hops_to
from stepgraph_studio.web.views.values import Folding

NO_SHAPE = Shape("", "", [], [])
"""For a thread whose graph was not recorded: the picture then holds only the edges it took."""


@dataclass(slots=True, frozen=True)
class Focus:
    """The reader's choices, which come with each request for frames."""

    tab: str = "changes"
    node: str = ""
    folding: Folding = field(default_factory=Folding)
    subject: str = ""
    """What the blame panel is about."""


class Scene:
    """A snapshot: make a new one when the trail, the shape or the closed subgraphs change."""

    def __init__(self, shape: Shape, trail: Trail | None, closed: Collection[str] = ()) -> None:
        self.shape, self.trail = shape, trail
        self.steps: list[Step] = trail.steps if trail else []
        self.pending: list[Pending] = []
        """The tasks at the branch's tip."""
        self.tree: list[TreeRow] = []
        self.notes: dict[int, str] = {}
        """By checkpoint number. Whoever makes the scene gives them."""
        hops = {}
        if trail:
            self.pending = pending(trail.timeline.history.moment(trail.line))
            self.tree = trail.timeline.tree()
            ahead = (hop for item in self.pending for hop in hops_to(item.scope, [item.due]))
            hops = trail.hops | dict.fromkeys(ahead, 0)
        self.row_of = {row.step: index for index, row in enumerate(self.tree)}
        self.picture = Picture(shape, hops, closed)
        self.nodes: dict[str, NodeShape] = {node_key(*path): node for path, node in walk(shape)}
        self._hues = hues(shape)
        self._is_current: dict[int, bool] = {}

    def hue(self, key: str) -> int:
        return self._hues.get(key) or HUES[zlib.crc32(ascii(key).encode()) % len(HUES)]

    def reducer(self, scope: tuple[str, ...], key: str) -> str:
        shape = shape_at(self.shape, scope)
        return next((k.reducer for k in shape.keys if k.name == key), "") if shape else ""

    def changed_since(self, step: Step) -> list[str]:
        """The nodes of a step whose code is no longer what it was."""
        assert self.trail is not None
        timeline, run = self.trail.timeline, step.checkpoint.run
        if run not in self._is_current:
            self._is_current[run] = timeline.shape(step.checkpoint) == self.shape
        return [] if self._is_current[run] else versions.changed_since(timeline, step, self.shape)

    def next_at(self, position: int) -> list[Pending]:
        """The tasks after a step. Only at the tip do they have outcomes of their own."""
        if position == len(self.steps) - 1:
            return self.pending
        checkpoint = self.steps[position].checkpoint
        return [Pending(checkpoint, due) for due in checkpoint.due]

"""Every frame of a thread, rendered ahead by the Debug page's own views."""

import json
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from stepgraph.record.notes import read_notes
from stepgraph.record.store import Record
from stepgraph_studio.analysis.timeline import Timeline
from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.web.debugger.status import Status, at_rest
from stepgraph_studio.web.player.fragments import Fragments
from stepgraph_studio.web.player.unfolded import Held, HoldingView, Unfolded
from stepgraph_studio.web.views import frames
from stepgraph_studio.web.views.scene import NO_SHAPE, Focus, Scene
from stepgraph_studio.web.views.tabs import TABS, Tab
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.web.views.values import Folding

_BLANK = {"": Tab("", "", lambda scene, focus, view: "")}
"""Its panel is the step's note, if it has one."""


class Track(Struct):
    """One branch. Each `int` that stands for text is the number of a fragment."""

    regions: dict[str, int]
    rows: int
    pages: list[int]
    checkpoints: list[int]
    stills: list[int]
    """By position, the frame as JSON. Its `panel` holds only the note."""
    panels: dict[str, list[list[int]]]
    """By tab and position: the panel, and then its uncut form if it has one."""
    nodes: dict[str, list[int]]
    """The same for the Node tab, by node, as it does not change from step to step."""


class Reel(Struct):
    branch: int
    tracks: dict[int, Track]
    fragments: list[str | tuple[int, ...]]


def film(record: Record, thread: str) -> Reel:
    history = record.history(thread)
    timeline, camera = Timeline(history), _Camera()
    digest = next((run.shape for run in reversed(timeline.runs.values()) if run.shape), "")
    shape, notes = record.shape(digest) or NO_SHAPE, read_notes(record, thread)
    tracks = {}
    for branch in (0, *timeline.branches):
        scene = Scene(shape, Trail(timeline, branch))
        scene.notes = notes
        tracks[branch] = camera.track(scene)
    return Reel(history.thread.branch, tracks, camera.fragments.table)


class _Camera:
    def __init__(self) -> None:
        self.fragments = Fragments()
        self._foldings = Folding(), Unfolded(fragments=self.fragments)
        self._held: tuple[dict[str, Held], ...] = {}, {}

    def track(self, scene: Scene) -> Track:
        put = self.fragments.put
        tabs = [tab for tab in TABS.values() if not tab.needs and tab.name != "node"]
        stills: list[int] = []
        panels: dict[str, list[list[int]]] = {tab.name: [] for tab in tabs}
        for position in range(max(1, len(scene.steps))):  # In order, which keeps reads warm.
            frame = msgspec.to_builtins(frames.frame(scene, position, Focus(""), _BLANK))
            stills.append(put(json.dumps(frame, indent=0).replace("<", "\\u003c")))
            for tab, forms in zip(tabs, self._panels(scene, position, tabs), strict=True):
                panels[tab.name].append(forms)
        pages = range(-(-len(scene.tree) // frames.PAGE_ROWS))
        return Track(
            {name: put(html) for name, html in _regions(scene).items()},
            len(scene.tree),
            [put(frames.page(scene, number)) for number in pages],
            [step.checkpoint.n for step in scene.steps],
            stills,
            panels,
            {key: self._node(scene, key) for key in ("", *scene.nodes)},
        )

    def _panels(self, scene: Scene, position: int, tabs: list[Tab]) -> Iterator[list[int]]:
        put = self.fragments.put
        if not (scene.trail and scene.steps):
            yield from ([put(render("player", "no_step"))] for _ in tabs)
            return
        cut, whole = (
            HoldingView(scene, scene.trail, position, Focus(folding=folding), self.fragments, held)
            for folding, held in zip(self._foldings, self._held, strict=True)
        )
        for tab in tabs:
            html = frames.panel(tab, cut)
            yield [put(html), put(frames.panel(tab, whole))] if cut.has_cut(html) else [put(html)]

    def _node(self, scene: Scene, key: str) -> list[int]:
        looks = (Focus("node", key, folding) for folding in self._foldings)
        return [self.fragments.put(TABS["node"].render(scene, focus, None)) for focus in looks]


def _regions(scene: Scene) -> dict[str, str]:
    trail, failure = scene.trail, None
    if trail and trail.timeline.runs and trail.branch == trail.timeline.history.thread.branch:
        has_own = any(item.status == "failed" for item in scene.pending)
        failure = None if has_own else trail.timeline.runs[max(trail.timeline.runs)].error
    status = Status("failed", "failed") if failure else at_rest(scene.pending)
    return {
        "graph": frames.graph(scene),
        "status": render("session", "status", status),
        "branches": render("session", "branches", trail),
        "notices": render("player", "failure", failure),
    }

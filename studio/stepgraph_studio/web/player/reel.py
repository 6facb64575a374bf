"""Every frame of a thread, rendered ahead by the Debug page's own views."""

import json
import re

import msgspec
from msgspec import Struct

from stepgraph.record.notes import read_notes
from stepgraph.record.store import Record
from stepgraph_studio.analysis.picture import node_key
from stepgraph_studio.analysis.timeline import Timeline
from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.web.debugger.status import Status, at_rest
from stepgraph_studio.web.player.fragments import Fragments
from stepgraph_studio.web.player.unfolded import Unfolded
from stepgraph_studio.web.views import frames
from stepgraph_studio.web.views.scene import NO_SHAPE, Focus, Scene
from stepgraph_studio.web.views.tabs import TABS
from stepgraph_studio.web.views.templates import render

_IS_CUT = re.compile(r'data-more="(?![^"]*/fields")')


class Track(Struct):
    """One branch. Each `int` that stands for text is the number of a fragment."""

    regions: dict[str, int]
    rows: int
    pages: list[int]
    checkpoints: list[int]
    stills: list[int]
    """By position, as JSON: the frame, with `panels` in place of its panel."""
    nodes: dict[str, int]
    """Each node's tab, at steps in which it did not run."""


class Reel(Struct):
    branch: int
    tracks: dict[int, Track]
    fragments: list[str | tuple[int, ...]]


def offline_tabs() -> list[str]:
    return [name for name, tab in TABS.items() if not getattr(tab, "needs", "")]


def film(record: Record, thread: str) -> Reel:
    history = record.history(thread)
    timeline, fragments = Timeline(history), Fragments()
    digest = next((run.shape for run in reversed(timeline.runs.values()) if run.shape), "")
    shape, unfolded = record.shape(digest) or NO_SHAPE, Unfolded(fragments=fragments)
    tracks = {}
    for branch in (0, *timeline.branches):
        scene = Scene(shape, Trail(timeline, branch))
        scene.notes = read_notes(record, thread)
        tracks[branch] = _track(scene, unfolded)
    return Reel(history.thread.branch, tracks, fragments.table)


def _track(scene: Scene, unfolded: Unfolded) -> Track:
    put = unfolded.fragments.put
    pages = range(-(-len(scene.tree) // frames.PAGE_ROWS))
    return Track(
        {name: put(html) for name, html in _regions(scene).items()},
        len(scene.tree),
        [put(frames.page(scene, number)) for number in pages],
        [step.checkpoint.n for step in scene.steps],
        [_still(scene, position, unfolded) for position in range(max(1, len(scene.steps)))],
        {
            key: put(TABS["node"].render(scene, Focus("node", key, unfolded), None))
            for key in scene.nodes
        },
    )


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


def _still(scene: Scene, position: int, unfolded: Unfolded) -> int:
    """`panels` has, by tab or by `node KEY`, the panel and then its uncut form if it has one."""
    put = unfolded.fragments.put
    ran = [node_key(*step.scope, t.node) for step in scene.steps[position:][:1] for t in step.ran]
    looks = {tab: (tab, "") for tab in offline_tabs()}
    looks |= {f"node {key}": ("node", key) for key in ran if key in scene.nodes}
    panels = {}
    for name, (tab, node) in looks.items():
        html = frames.frame(scene, position, Focus(tab, node)).panel
        panels[name] = [put(html)]
        if tab != "node" and _IS_CUT.search(html):
            panels[name].append(
                put(frames.frame(scene, position, Focus(tab, node, unfolded)).panel)
            )
    still = msgspec.to_builtins(frames.frame(scene, position, Focus()))
    text = json.dumps(still | {"panel": "", "panels": panels}, indent=0)
    return put(text.replace("<", "\\u003c"))

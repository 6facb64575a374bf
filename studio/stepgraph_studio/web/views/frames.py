"""What the browser swaps in as the timeline moves: frames, pages of the step list, the graph."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from stepgraph.errors import RecordError
from stepgraph.record.models import END
from stepgraph_studio.analysis.layout import lay_out
from stepgraph_studio.analysis.picture import node_key
from stepgraph_studio.analysis.sentence import sentence
from stepgraph_studio.analysis.timeline import Step
from stepgraph_studio.analysis.trail import hops_to
from stepgraph_studio.web.views.scene import Focus, Scene
from stepgraph_studio.web.views.tabs import TABS, StepView, Tab
from stepgraph_studio.web.views.templates import node_name, render

PAGE_ROWS = 6
_NAMED_TASKS = 3
_MARKS = {"failed": "failed", "paused": "asking", "done": "done"}


class Frame(Struct, kw_only=True):
    """The screen at one position of the timeline."""

    position: int
    panel: str
    checkpoint: int = 0
    id: str = ""
    """The checkpoint's public id, for the address bar."""
    label: str = ""
    sentence: str = ""
    row: int = 0
    """Its row in the step list."""
    marks: dict[str, str] = {}
    """By node or arrow key: `lit`, `next`, `failed`, `asking`, `done` or `taken`."""
    visits: dict[str, int] = {}
    watched: list[str] = []
    """Each watch's value. Only a live session has any."""


def frame(scene: Scene, position: int, focus: Focus, tabs: Mapping[str, Tab] = TABS) -> Frame:
    """With no steps, the one frame there is has position 0."""
    tab = tabs[focus.tab]
    if not scene.trail or not scene.steps:
        return Frame(position=0, panel=tab.render(scene, focus, None))
    view = StepView(scene, scene.trail, position, focus)
    try:
        said = sentence(view.history, view.step, view.changes, view.next)
    except RecordError, RecursionError:
        said = ""
    checkpoint = view.step.checkpoint
    return Frame(
        position=position,
        panel=panel(tab, view),
        checkpoint=checkpoint.n,
        id=view.history.thread.checkpoint_id(checkpoint.n),
        label=", ".join(node_name(key) for key, _ in title(view.step)) or view.step.kind,
        sentence=said,
        row=scene.row_of[view.step],
        marks=_marks(view),
        visits=scene.trail.visits(position),
    )


def panel(tab: Tab, view: StepView) -> str:
    try:
        html = tab.render(view.scene, view.focus, view)
    except (RecordError, RecursionError) as error:
        html = render("tabs", "unreadable", str(error))
    note = view.scene.notes.get(view.step.checkpoint.n)
    return render("teaching", "note", note) + html if note else html


def page(scene: Scene, number: int) -> str:
    """`PAGE_ROWS` rows of the step list."""
    start = number * PAGE_ROWS
    return render("steps", "rows", scene, scene.tree[start : start + PAGE_ROWS], start, title)


def graph(scene: Scene) -> str:
    if not scene.picture.arrows and not scene.nodes:
        return ""
    return render("graph", "graph", lay_out(scene.picture), scene.shape.name)


def title(step: Step) -> list[tuple[str, int]]:
    """The first few nodes that ran in a step, each with its number of tasks."""
    if step.kind != "nodes":
        return []
    tasks = Counter(node_key(*step.scope, task.node) for task in step.tasks)
    return list(tasks.items())[:_NAMED_TASKS]


def _marks(view: StepView) -> dict[str, str]:
    arrows, step = view.scene.picture.taken, view.step
    marks = {arrows[hop]: "taken" for hop in view.trail.taken(view.position) if hop in arrows}
    for item in view.next:
        marks |= {arrows[hop]: "next" for hop in hops_to(item.scope, [item.due]) if hop in arrows}
        if marks.get(item.key) not in ("failed", "asking"):
            marks[item.key] = _MARKS.get(item.status, "next")
    for task in step.ran:
        if marks.get(view.key(task)) not in ("failed", "asking"):
            marks[view.key(task)] = "lit"
    if not view.next and not step.scope:
        marks[END] = "done"
    return marks

"""The tabs of the panel beside the steps. To add one, write its macro and list it in `TABS`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from stepgraph.record.history import History
from stepgraph.record.models import Ref, Task
from stepgraph.record.shape import RouterShape
from stepgraph_studio.analysis.changes import KeyChange, StepChanges, step_changes
from stepgraph_studio.analysis.picture import node_key, shape_at
from stepgraph_studio.analysis.standing import Pending
from stepgraph_studio.analysis.timeline import Step
from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.analysis.values import read
from stepgraph_studio.web.views import why
from stepgraph_studio.web.views.scene import Focus, Scene
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.web.views.values import More, Shown, ShownChange


@dataclass(frozen=True)
class StepView:
    """One step, as the tabs' templates see it."""

    scene: Scene
    trail: Trail
    position: int
    focus: Focus

    @property
    def step(self) -> Step:
        return self.trail.steps[self.position]

    @property
    def history(self) -> History:
        return self.trail.timeline.history

    @property
    def next(self) -> list[Pending]:
        return self.scene.next_at(self.position)

    @cached_property
    def refs(self) -> dict[str, Ref]:
        return self.history.refs(self.step.checkpoint)

    @cached_property
    def refs_before(self) -> dict[str, Ref]:
        return self.history.refs(self.step.parent) if self.step.parent else {}

    @cached_property
    def changes(self) -> StepChanges:
        return step_changes(self.refs_before, self.refs, self.step.tasks)

    def key(self, task: Task) -> str:
        return node_key(*self.step.scope, task.node)

    def value(self, ref: Ref, key: str) -> Shown:
        return self.focus.folding.value(read(self.history, ref), key)

    def glance(self, ref: Ref, key: str) -> Shown:
        return self.focus.folding.glance(read(self.history, ref), key)

    def differences(self, change: KeyChange) -> tuple[list[ShownChange], More | None]:
        return self.focus.folding.changes(change.changes(self.history), f"changes/{change.key}")


@dataclass(slots=True, frozen=True)
class Tab:
    name: str
    title: str
    render: Callable[[Scene, Focus, StepView | None], str]
    """Gives the panel's HTML. There is no step until the thread has one."""
    needs: str = ""
    """`server` keeps it out of exported players."""
    advanced: bool = False
    """Whether lessons hide it."""


def _of_step(macro: str) -> Callable[[Scene, Focus, StepView | None], str]:
    return lambda scene, focus, view: (
        render("tabs", macro, view) if view else render("tabs", "no_step", scene)
    )


def _node_tab(scene: Scene, focus: Focus, view: StepView | None) -> str:
    keys: Iterable[str] = [focus.node]
    if view:
        failed = (item.key for item in view.next if item.status == "failed")
        ran = map(view.key, view.step.ran)
        keys = [focus.node, *failed, *ran, *(item.key for item in view.next)]
    key = next((key for key in keys if key in scene.nodes), None)
    if key is None:
        return render("node", "no_node")
    visits = list(dict.fromkeys(scene.trail.visited.get(key, ()))) if scene.trail else []
    return render("node", "node", scene, focus, view, key, _routers(scene, key), visits)


def _routers(scene: Scene, key: str) -> list[RouterShape]:
    *scope, name = key.split(":")
    shape = shape_at(scene.shape, scope)
    return [router for router in shape.routers if router.node == name] if shape else []


TABS = {
    tab.name: tab
    for tab in (
        Tab("changes", "Changes", _of_step("changes")),
        Tab("state", "State", _of_step("state")),
        Tab("node", "Node", _node_tab),
        Tab("output", "Output", _of_step("output")),
        Tab("why", "Why", why.why_tab, advanced=True),
        Tab("cost", "Cost", why.cost_tab, needs="server", advanced=True),
    )
}

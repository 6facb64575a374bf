"""The Why and Cost tabs, and the blame panel. All are drawn from the record alone."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from stepgraph.errors import UsageError
from stepgraph_studio.analysis import routes
from stepgraph_studio.analysis.blame import Blame, Version
from stepgraph_studio.analysis.cost import Cost
from stepgraph_studio.analysis.values import (
    as_message,
    fields_of,
    items_of,
    name_of,
    spell,
    spell_path,
    type_name,
)
from stepgraph_studio.web.views import charts
from stepgraph_studio.web.views.charts import Chart, Point
from stepgraph_studio.web.views.scene import Focus, Scene
from stepgraph_studio.web.views.templates import add_filters, code, count, render

if TYPE_CHECKING:
    from stepgraph_studio.web.views.tabs import StepView

_WATERFALL_STEPS = 12
_VERSIONS = 8
_PARTS = 24


def why_tab(scene: Scene, focus: Focus, view: StepView | None) -> str:
    if view is None:
        return render("tabs", "no_step", scene)
    trail, step = view.trail, view.step
    before: list[routes.Decision] = []
    earlier = trail.position(step.parent.n) if step.parent else view.position
    if step.kind == "nodes" and earlier < view.position:
        ran = {task.node for task in step.ran}
        decided = routes.decisions(trail.timeline, trail.steps[earlier], scene.shape)
        before = [one for one in decided if any(route.target in ran for route in one.taken)]
    idle, more = focus.folding.first(
        routes.not_run(trail, view.position, scene.shape), "idle", "node", 8
    )
    absent = [routes.absence(trail, view.position, scene.shape, node) for node in idle]
    after = routes.decisions(trail.timeline, step, scene.shape)
    return render("why", "why", view, before, earlier, after, absent, more)


def absence_of(view: StepView | None, key: str) -> routes.Absence | None:
    """Why a node neither ran in a step nor is due after it, if it is of that step's graph."""
    *scope, node = key.split(":")
    if view is None or tuple(scope) != view.step.scope:
        return None
    if node in {task.node for task in view.step.ran} | {d.node for d in view.step.checkpoint.due}:
        return None
    return routes.absence(view.trail, view.position, view.scene.shape, node)


@dataclass(slots=True, frozen=True)
class _Costs:
    cost: Cost
    tokens: Chart
    sizes: Chart
    growing: dict[str, list[int]]


@functools.lru_cache(maxsize=2)
def _costs(scene: Scene) -> _Costs:
    assert scene.trail is not None
    cost, steps = Cost(scene.trail), len(scene.steps)
    by_step: dict[int, Point] = {}
    for use in cost.usage:
        known = by_step.get(use.position, Point(use.position, 0, scene.hue(use.node), 0, use.node))
        by_step[use.position] = known._replace(
            value=known.value + use.input_tokens, extra=known.extra + use.output_tokens
        )
    sizes = (Point(position, size) for position, size in enumerate(cost.sizes))
    return _Costs(cost, Chart(by_step.values(), steps), Chart(sizes, steps), cost.growing())


def cost_tab(scene: Scene, focus: Focus, view: StepView | None) -> str:
    if view is None:
        return render("tabs", "no_step", scene)
    costs = _costs(scene)
    start = view.position - view.position % _WATERFALL_STEPS
    steps = scene.steps[start : start + _WATERFALL_STEPS]
    tasks = [(view.key(t), t) for t in (*view.trail.unfinished(view.step), *view.step.ran)]
    tasks += [(item.key, item.task) for item in view.next if item.task]
    calls = [(key, task.n, call) for key, task in tasks for call in task.calls]
    nodes = sorted(costs.cost.by_node.items(), key=lambda n: (-n[1].input_tokens, -n[1].seconds))
    span = start, start + len(steps) - 1
    return render("cost", "cost", view, costs, calls, nodes, span, *charts.waterfall(steps, start))


@functools.lru_cache(maxsize=2)
def _blame(scene: Scene, subject: str) -> tuple[Blame, Chart | None]:
    """`subject` is a JSON list: a checkpoint's number, then a key and the parts within it."""
    assert scene.trail is not None
    checkpoint, *names = json.loads(subject)
    blame = Blame(scene.trail, scene.trail.position(checkpoint), names)
    return blame, _numbers(blame, len(scene.steps))


def _numbers(blame: Blame, steps: int) -> Chart | None:
    versions = [version for version in blame.versions if version.path]
    stride = len(versions) // 600 + 1  # Ten to a column are enough to draw it.
    points = []
    for version in (*versions[::stride], *versions[-1:]):
        value = blame.value(version)
        if type(value) in (int, float) and abs(value) < 1e300:
            points.append(Point(version.position, value))
        elif value is not None and not isinstance(value, float):
            return None
    return Chart(points, steps, from_zero=False) if len(versions) > 1 and points else None


def blame_panel(scene: Scene, focus: Focus, view: StepView | None) -> str:
    if view is None:
        return render("tabs", "no_step", scene)
    try:
        blame, chart = _blame(scene, focus.subject)
    except UsageError as error:
        return render("blame", "lost", str(error))
    index = blame.at(view.position)
    limit = focus.folding.limits.get("versions", _VERSIONS)
    end = min(len(blame.versions), max(index + limit // 2, limit))
    listed = [(i, blame.versions[i]) for i in reversed(range(max(0, end - limit), end))]
    return render("blame", "blame", view, blame, chart, index, listed, limit)


def brief(value: Any) -> str:
    """A value in a few words."""
    if message := as_message(value):
        said = message.text or ", ".join(name for name, _ in message.tool_calls)
        return f"{message.role}: {said[:160]}"
    if (fields := fields_of(value)) is not None:
        parts = (f"{name_of(k)}: {_word(v)}" for k, v in list(fields.items())[:4])
        return "{" + ", ".join(parts) + (", …}" if len(fields) > 4 else "}")
    if (items := items_of(value)) is not None:
        words = [_word(items[i]) for i in range(max(0, len(items) - 3), len(items))]
        if len(items) > 3:
            return f"{count(len(items), 'item')}, the last {words[-1]}"
        return f"[{', '.join(words)}]"
    return value[:160] if isinstance(value, str) and value else spell(value)[:160]


def _word(value: Any) -> str:
    if message := as_message(value):
        return f"{message.role}: {message.text[:40]}"
    is_whole = fields_of(value) is None and items_of(value) is None
    return spell(value)[:60] if is_whole else type_name(value)


def _subject(path: Sequence[Any], checkpoint: int) -> str:
    return json.dumps([checkpoint, *map(name_of, path)])


def _parts(value: Any) -> list[Any]:
    fields = fields_of(value)
    return list(fields)[:_PARTS] if fields else list(range(len(items_of(value) or ())))[-_PARTS:]


def _marked(decision: routes.Decision) -> Markup:
    """Its source, with the lines marked that gave what it chose."""
    assert decision.source is not None
    html = str(code(decision.source))
    for number in decision.lines:
        line = f'<span id="line-{decision.source.line + number - 1}"'
        html = html.replace(line, f'{line} class="chosen"')
    return Markup(html)


def _size(size: float) -> str:
    if abs(size) < 1000:
        return f"{size:.0f} B"
    return f"{size / 1000:.1f} kB" if abs(size) < 1e6 else f"{size / 1e6:.1f} MB"


def _inner_step(version: Version, blame: Blame, task: str) -> int | None:
    """The last checkpoint of the subgraph that a task ran, if it holds the same key."""
    for step in reversed(blame.trail.steps[: version.position]):
        if step.checkpoint.ns == blame.ns:
            break
        if step.checkpoint.outer_task == task:
            has_key = blame.key in blame.trail.timeline.history.refs(step.checkpoint)
            return step.checkpoint.n if has_key else None
    return None


add_filters(
    brief=brief,
    subject=_subject,
    parts=_parts,
    part_name=name_of,
    spell_path=spell_path,
    marked=_marked,
    size=_size,
    number=lambda value: f"{value:,.0f}" if value == int(value) else f"{value:,.4g}",
    inner_step=_inner_step,
    absence_of=absence_of,
)

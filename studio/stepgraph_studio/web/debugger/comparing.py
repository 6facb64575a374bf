"""The Compare dialog."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from stepgraph.errors import UsageError
from stepgraph_studio.analysis import versions
from stepgraph_studio.analysis.changes import differences
from stepgraph_studio.analysis.compare import Comparison, Pair, settings_of
from stepgraph_studio.analysis.timeline import Timeline
from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.analysis.values import read
from stepgraph_studio.web.debugger.actions import action, open_dialog
from stepgraph_studio.web.debugger.dialogs import Dialog
from stepgraph_studio.web.debugger.protocol import Act
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.web.views.templates import count, render
from stepgraph_studio.web.views.values import Folding

_THREADS = 30
_LONGEST_RUN = 12
_MOST_LINES = 400


@dataclass(slots=True, kw_only=True)
class CompareDialog(Dialog):
    comparison: Comparison


@action
def compare(session: Session, act: Act) -> None:
    trail, options = session.trail, _options(session)
    if not options:
        raise UsageError(
            "There is nothing to compare this with yet. Run the graph again, or make a branch "
            "with Edit state or Run from here."
        )
    chosen = act.value if act.value in options else next(iter(options))
    kind, _, which = chosen.partition(":")
    if kind == "branch":
        other = Trail(trail.timeline, int(which))
    else:
        history = session.workspace.record.history(which)
        other = Trail(Timeline(history), history.thread.branch)
    if not other.steps:
        raise UsageError("Nothing has run on that thread.")
    comparison = Comparison(trail, other)
    name = trail.timeline.branch_name(trail.branch) if kind == "branch" else "this thread"
    lines = list(itertools.islice(_lines(comparison), _MOST_LINES))
    if len(lines) == _MOST_LINES:
        lines += ["Later steps are left out, but for the last", len(comparison.pairs) - 1]
    html = render("experiments", "compare", session.scene, comparison, name, options, chosen, lines)
    note = _difference(comparison, comparison.first.row if comparison.first else 0)
    session.dialog = CompareDialog(html=html, checkpoint=0, note=note, comparison=comparison)


@action
def compare_row(session: Session, act: Act) -> None:
    dialog = open_dialog(session, CompareDialog)
    dialog.note = _difference(dialog.comparison, int(act.value))


def _options(session: Session) -> dict[str, str]:
    """The branch that this one left comes first."""
    timeline, own = session.trail.timeline, session.trail.branch
    parent = [timeline.branches[own].parent] if own else []
    options = {
        f"branch:{branch}": timeline.branch_name(branch)
        for branch in (*parent, *reversed(timeline.branches), 0)
        if branch != own
    }
    for thread in session.workspace.threads(session.info.id, limit=_THREADS):
        if thread.id != session.thread_id:
            options[f"thread:{thread.id}"] = f"{thread.title[:50] or 'thread'} · {thread.id[:8]}"
    return options


def _lines(comparison: Comparison) -> Iterator[int | str]:
    """The rows to show, with a few words in place of the middle of a long run of like ones."""

    def kind(row: int) -> tuple[bool, bool, tuple[str, ...]]:
        pair = comparison.pairs[row]
        return pair.left is None, pair.right is None, pair.keys

    for _, run in itertools.groupby(range(len(comparison.pairs)), kind):
        rows = list(run)
        if len(rows) <= _LONGEST_RUN:
            yield from rows
        else:
            yield from rows[:3]
            yield f"{count(len(rows) - 6, 'more step')} like these"
            yield from rows[-3:]


def _difference(comparison: Comparison, row: int) -> str:
    """A step that only one side took is set against where the other side then stood."""
    so_far: list[Pair] = comparison.pairs[row::-1]
    left = next((pair.left for pair in so_far if pair.left is not None), 0)
    right = next((pair.right for pair in so_far if pair.right is not None), 0)
    sides = (comparison.left, left), (comparison.right, right)
    keys = comparison.differing(*(side.states[at] for side, at in sides))
    states = [
        {k: read(side.trail.timeline.history, r) for k, r in side.states[at].items() if k in keys}
        for side, at in sides
    ]
    causes: list[dict[str, object]] = [{}, {}]
    if (first := comparison.first) and first.row == row:
        for cause, (side, at) in zip(causes, sides, strict=True):
            step = side.trail.steps[at]
            if first.cause == "settings":
                cause |= settings_of(side.trail, step)
            elif first.cause == "code":
                shape = side.trail.timeline.shape(step.checkpoint)
                cause["code"] = versions.code_of(shape, step.scope, first.node)
    shown = (Folding().by_key(differences(*pair)) for pair in (states, causes))
    return render("experiments", "pair", left, right, *shown)

"""A session's watches: their readings along the branch in view, asked for as it grows."""

from dataclasses import dataclass, field

from stepgraph.errors import UsageError
from stepgraph_studio.analysis.timeline import Step
from stepgraph_studio.workspace import Reading, Watch, Workspace
from stepgraph_studio.workspace.inquiries import Inquiry

_MARKS = 50
_QUICK = 0.02
"""An answer that comes this soon is shown with its step, and not a moment later."""


@dataclass(slots=True, frozen=True)
class Row:
    watch: Watch
    summary: str = ""
    first: int | None = None
    marks: tuple[tuple[int, int], ...] = ()
    """The stretches of steps in which it holds or, if it is no condition, changes."""
    fault: str = ""


@dataclass(slots=True)
class _Watched:
    readings: dict[int, Reading] = field(default_factory=dict)
    asked: tuple[list[int], Inquiry[list[Reading]]] | None = None
    refusal: str = ""


class Watches:
    def __init__(self, workspace: Workspace) -> None:
        self.rows: list[Row] = []
        self._workspace, self._thread = workspace, ""
        self._watched: dict[str, _Watched] = {}
        self._drawn: object = None

    def refresh(self, graph: str, thread: str, steps: list[Step]) -> bool:
        """Says whether the readings of steps on screen may have changed."""
        watches = self._workspace.watches(graph)
        kept = {watch.expression for watch in watches} if thread == self._thread else set()
        for expression in self._watched.keys() - kept:
            asked = self._watched.pop(expression).asked
            if asked and thread == self._thread:  # It may have been removed because it never ends.
                asked[1].cancel()
        self._thread = thread
        for watch in watches:
            watched = self._watched.setdefault(watch.expression, _Watched())
            self._catch_up(watch.expression, watched, steps)
        progress = [(len(w.readings), w.refusal) for w in self._watched.values()]
        state = (thread, watches, progress, steps[-1:])
        if state == self._drawn:
            return False
        had_rows, self._drawn = bool(self.rows), state
        self.rows = [_row(watch, self._watched[watch.expression], steps) for watch in watches]
        return had_rows or bool(watches)

    def at(self, checkpoint: int) -> list[str]:
        found = (self._watched[row.watch.expression].readings.get(checkpoint) for row in self.rows)
        return ["" if one is None else "–" if one.failed else one.text for one in found]

    def _catch_up(self, expression: str, watched: _Watched, steps: list[Step]) -> None:
        _take_answer(watched, 0)
        if watched.asked is None and not watched.refusal:
            known = watched.readings
            if missing := [n for step in steps if (n := step.checkpoint.n) not in known]:
                probes = self._workspace.probes
                watched.asked = missing, probes.watch(self._thread, expression, missing)
                _take_answer(watched, _QUICK)


def _take_answer(watched: _Watched, patience: float) -> None:
    if watched.asked is not None and watched.asked[1].wait(patience):
        (numbers, inquiry), watched.asked = watched.asked, None
        try:
            watched.readings.update(zip(numbers, inquiry.result(), strict=True))
        except UsageError as error:
            watched.refusal = str(error)


def _row(watch: Watch, watched: _Watched, steps: list[Step]) -> Row:
    found = (watched.readings.get(step.checkpoint.n) for step in steps)
    readings = [(at, reading) for at, reading in enumerate(found) if reading is not None]
    good = [(at, reading) for at, reading in readings if not reading.failed]
    if watched.refusal or not good:
        fault = watched.refusal or (readings[-1][1].text if readings else "")
        return Row(watch, "evaluating…" if watched.asked else "", fault=fault)
    if all(reading.text in ("True", "False") for _, reading in good):
        hits = [at for at, reading in good if reading.holds]
        summary = f"first true at {hits[0]:,}" if hits else "never true"
        return Row(watch, summary, next(iter(hits), None), _stretches(hits, len(steps)))
    changes = [at for at, reading in good[1:] if reading.changed]
    held = next((at for at, reading in good if reading.holds), None)
    summary = "never true" if held is None else f"first held at {held:,}"
    return Row(watch, summary, held, _stretches(changes, len(steps)))


def _stretches(positions: list[int], steps: int) -> tuple[tuple[int, int], ...]:
    width = -(-steps // _MARKS)
    firsts = {position // width: position for position in reversed(positions)}
    return tuple((at, (slot + 1) * width - at) for slot, at in sorted(firsts.items()))

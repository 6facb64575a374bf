"""Doing what a card's cue says, in a real workspace.

Nothing here blocks on a run. `Take.play` is a generator that yields while it waits, and is to be
advanced whenever the workspace changes, so the debugger shows the run as it happens.
"""

from collections.abc import Iterator

from msgspec import UNSET

from stepgraph.errors import UsageError
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.standing import Pending, pending
from stepgraph_studio.analysis.timeline import Timeline
from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.lessons.format import Card, Cue
from stepgraph_studio.lessons.library import Desk


class Take:
    """One run of a lesson's graph, which several cards in a row take further."""

    def __init__(self, desk: Desk, first: Card) -> None:
        self._desk, self.workspace = desk, desk.workspace
        self.graph, self._input = desk.graph_id(first), first.cue.input
        self.thread = ""
        self.branch = 0
        """The branch that the cards have played on."""

    def input(self) -> str:
        """The cue's own, or else the graph file's first example."""
        if self._input is not UNSET:
            return plain.to_text(self._input, indent=2)
        return next((e.text for e in self.workspace.graph(self.graph).examples), "{}")

    def trail(self) -> Trail:
        history = self.workspace.record.history(self.thread)
        return Trail(Timeline(history), history.thread.branch)

    def is_diverted(self) -> bool:
        """Whether the learner has branched off, so that later cards would not fit the run."""
        thread = self.workspace.record.thread(self.thread)
        return bool(self.thread) and (thread is None or thread.branch != self.branch)

    def wait_loaded(self) -> Iterator[None]:
        while self.workspace.graph(self.graph).state == "loading":
            yield

    def play(self, cue: Cue) -> Iterator[None]:
        if not cue.moves:
            return
        yield from self._rest()
        if not self.thread:
            at_once = cue.step == "end" and cue.back is None and not cue.kill
            self.thread = self.workspace.run(self.graph, self.input(), step=not at_once)
            yield from self._rest(cue.kill)
            if at_once and cue.answer is UNSET:
                return
        if cue.back is not None:
            yield from self._go_back(cue, cue.back)
        if cue.answer is not UNSET:
            yield from self._answer(cue)
        if cue.kill and self._can_go_on() and not self._has_failed():
            self.workspace.resume(self.thread)
            yield from self._rest(cue.kill)
        if cue.step == "end" and self._can_go_on():
            self.workspace.resume(self.thread)
            yield from self._rest()
        elif isinstance(cue.step, int):
            yield from self._reach(cue.step)
        self.branch = self.trail().branch

    def _go_back(self, cue: Cue, position: int) -> Iterator[None]:
        yield from self._reach(position)
        steps = self.trail().steps
        if position >= len(steps):
            raise UsageError(f"The lesson goes back to step {position}, which the run never had.")
        checkpoint = steps[position].checkpoint.n
        if cue.edit:
            texts = {key: plain.to_text(value) for key, value in cue.edit.items()}
            self.workspace.save_edit(self.thread, texts, checkpoint)
        else:
            self.workspace.resume(self.thread, step=True, checkpoint=checkpoint, afresh=True)
            yield from self._rest()

    def _answer(self, cue: Cue) -> Iterator[None]:
        if self._can_go_on():
            self.workspace.resume(self.thread)
            yield from self._rest()
        text = plain.to_text(cue.answer)
        if answers := {q.id: text for item in self._ahead() for q in item.questions}:
            self.workspace.resume(self.thread, step=True, answers=answers)
            yield from self._rest()

    def _reach(self, position: int) -> Iterator[None]:
        while len(self.trail().steps) <= position and self._can_go_on():
            self.workspace.resume(self.thread, step=True)
            yield from self._rest()
            if self._has_failed():
                return

    def _rest(self, kill: str = "") -> Iterator[None]:
        while (live := self.workspace.live(self.thread)).working:
            if kill and any(kill in out.text for task in live.tasks for out in task.output):
                self._desk.kill_workers()
                kill = ""
            yield
        if live.refusal and self.workspace.record.thread(self.thread) is None:
            self.thread = ""
        if live.refusal:
            raise UsageError(live.refusal)

    def _ahead(self) -> list[Pending]:
        return pending(self.workspace.record.history(self.thread).moment())

    def _can_go_on(self) -> bool:
        ahead = self._ahead()
        return bool(ahead) and not any(item.questions for item in ahead)

    def _has_failed(self) -> bool:
        return self.workspace.record.history(self.thread).thread.status == "failed"

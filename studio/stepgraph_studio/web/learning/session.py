"""A debugger session that a lesson leads, and what the learner can do in the lesson's pane."""

from collections.abc import Callable

from stepgraph.errors import StepgraphError, UsageError
from stepgraph_studio.lessons.course import Course
from stepgraph_studio.lessons.facts import Verdict
from stepgraph_studio.lessons.library import Desk
from stepgraph_studio.web.debugger import protocol
from stepgraph_studio.web.debugger.actions import action
from stepgraph_studio.web.debugger.draft import Draft
from stepgraph_studio.web.debugger.session import Session


class LessonSession(Session):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk.workspace)
        self.desk, self.course = desk, Course(desk)
        self.is_editing = self.course.card.cue.code
        self.problem = ""
        """Why the lesson could not do what was asked of it."""
        self.turns = 0
        """Grows whenever the page should turn to the card's tab."""
        self.leads = True
        """False while a card follows the learner's own move along the timeline."""
        self._drafted = -1

    def open(self, place: protocol.Open) -> None:
        """The lesson says where to be. For a checkpoint, the page gives its card's number."""
        if place.checkpoint.isdecimal():
            self.turn_to(int(place.checkpoint[:9]) - 1)

    def turn_to(self, index: int) -> None:
        self.course.go(index)
        self.is_editing = self.course.card.cue.code and self.course.index not in self.course.spots

    def refresh(self) -> None:
        if self.course.is_busy:
            self._advance()
        super().refresh()
        if self.thread:
            self.course.adopt(self.thread.id)

    def verdicts(self) -> list[Verdict] | None:
        """On the thread in view, once it is at rest."""
        course, trail = self.course, self.scene.trail
        if not (course.card.is_task and trail and trail.steps) or course.is_busy:
            return None
        return None if self.live.working else course.check(trail)

    def _advance(self) -> None:
        course = self.course
        try:
            has_ended = course.advance()
        except StepgraphError as error:
            self.problem, has_ended = str(error), True
            self.is_editing = course.card.cue.code  # It did not load, and needs mending.
        take = course.take
        if take.graph != self.info.id:
            self.info = self.workspace.graph(take.graph)
        if take.thread != self.thread_id:
            self.switch_thread(take.thread)
        if not has_ended:
            return
        if self._drafted != course.card.begins:
            self.draft = Draft(take.input(), is_blank=False, revision=self.draft.revision + 1)
            self._drafted = course.card.begins
        if self.leads:
            self.turns += 1
            if (checkpoint := course.spot.checkpoint) is not None:
                self.branch = None
                self.view_checkpoint(checkpoint)


def _lesson_action(function: Callable[[LessonSession, protocol.Act], None]) -> None:
    def perform(session: Session, act: protocol.Act) -> None:
        if isinstance(session, LessonSession):
            session.problem, session.leads = "", True
            try:
                function(session, act)
            except StepgraphError as error:
                session.problem = str(error)

    perform.__name__ = function.__name__
    action(perform)


@_lesson_action
def turn_card(session: LessonSession, act: protocol.Act) -> None:
    session.turn_to(int(act.value))


@_lesson_action
def follow_step(session: LessonSession, act: protocol.Act) -> None:
    if int(act.value) in session.course.cues().values():
        session.leads = False
        session.course.follow(int(act.value))


@_lesson_action
def guess(session: LessonSession, act: protocol.Act) -> None:
    if not (text := act.value or act.fields.get("guess", "").strip()):
        raise UsageError("Type a guess first.")
    session.course.guess(text)


@_lesson_action
def play_card(session: LessonSession, act: protocol.Act) -> None:
    if session.course.card.cue.code and "code" in act.fields:
        session.is_editing = True  # It stays so if the code is refused.
        session.desk.save_code(act.fields["code"])
    session.is_editing = False
    session.workspace.stop(session.thread_id)
    session.course.play()


@_lesson_action
def toggle_code(session: LessonSession, act: protocol.Act) -> None:
    session.is_editing = not session.is_editing

"""The Try dialog: one node on a recorded state with today's code, or skipped."""

from dataclasses import dataclass, replace
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.record import codec
from stepgraph.record.models import ROOT_KEY, Checkpoint, Task
from stepgraph_studio.analysis import plain, versions
from stepgraph_studio.analysis.changes import differences
from stepgraph_studio.analysis.compare import alike
from stepgraph_studio.analysis.outcomes import Outcome, outcome_of
from stepgraph_studio.analysis.picture import node_key
from stepgraph_studio.web.debugger.actions import action, follow, open_dialog
from stepgraph_studio.web.debugger.dialogs import Dialog
from stepgraph_studio.web.debugger.protocol import Act
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.web.views.templates import node_name, render
from stepgraph_studio.web.views.values import Folding, Shown
from stepgraph_studio.workspace import Tried
from stepgraph_studio.workspace.inquiries import Inquiry

_MOST_CHOICES = 40


@dataclass(slots=True, frozen=True)
class Subject:
    """A node, and the state to try it on."""

    position: int
    before: Checkpoint
    scope: tuple[str, ...]
    node: str
    task_id: str = ""
    task: Task | None = None
    """What was recorded of it there."""
    after: Checkpoint | None = None

    @property
    def key(self) -> str:
        return node_key(*self.scope, self.node)


@dataclass(slots=True, kw_only=True)
class TryDialog(Dialog):
    subjects: dict[str, Subject]
    chosen: str
    recorded: Outcome | None
    output: str
    """The JSON that the form for skipping was drawn with."""
    inquiry: Inquiry[Tried] | None = None

    @property
    def subject(self) -> Subject:
        return self.subjects[self.chosen]

    def refresh(self) -> None:
        if self.inquiry is not None and self.inquiry.wait():
            inquiry, self.inquiry = self.inquiry, None
            try:
                self.note = _outcomes(self.subject, self.recorded, inquiry.result())
            except UsageError as error:
                self.note = render("dialogs", "errors", str(error).splitlines())

    def close(self) -> None:
        if self.inquiry is not None:
            self.inquiry.cancel()


@action
def try_node(session: Session, act: Act) -> None:
    """`value` is a node's key, or one of the dialog's own choices."""
    subjects = _subjects(session, session.trail.position(act.checkpoint), act.value)
    named = (id for id, subject in subjects.items() if act.value in (id, subject.key, ""))
    if (chosen := next(named, None)) is None:
        raise UsageError("Go to a step of the graph that holds this node, and try it there.")
    session.close_dialog()
    subject, history = subjects[chosen], session.trail.timeline.history
    recorded = outcome_of(history, subject.task, subject.after) if subject.task else None
    values = _values(recorded)
    output = plain.to_text(values.get(ROOT_KEY, values), indent=2)
    session.dialog = TryDialog(
        html=_html(session, subjects, chosen, output),
        checkpoint=subject.before.n,
        note=_outcomes(subject, recorded, None),
        subjects=subjects,
        chosen=chosen,
        recorded=recorded,
        output=output,
    )


@action
def run_trial(session: Session, act: Act) -> None:
    dialog = open_dialog(session, TryDialog)
    if dialog.inquiry is None:
        subject, probes = dialog.subject, session.workspace.probes
        dialog.inquiry = probes.try_node(
            session.thread_id, dialog.checkpoint, subject.node, subject.task_id
        )
        dialog.note = _outcomes(subject, dialog.recorded, None, running=True)


@action
def skip_node(session: Session, act: Act) -> None:
    dialog = open_dialog(session, TryDialog)
    output, subject = act.fields.get("skip", dialog.output), dialog.subject
    session.workspace.skip(session.thread_id, dialog.checkpoint, subject.task_id, output)
    html = _html(session, dialog.subjects, dialog.chosen, output)
    again = replace(dialog, html=html, output=output, inquiry=None)
    follow(session, "step")
    session.if_refused = again, session.trail.branch, act.checkpoint


def _html(session: Session, subjects: dict[str, Subject], chosen: str, output: str) -> str:
    subject, code = subjects[chosen], {}
    then = session.trail.timeline.shape(subject.after or subject.before)
    if subject.task and versions.differs(then, session.scene.shape, subject.scope, subject.node):
        texts = (
            {"code": versions.code_of(shape, subject.scope, subject.node)}
            for shape in (then, session.scene.shape)
        )
        code = Folding().by_key(differences(*texts))
    options = {id: f"{node_name(s.key)}, after step {s.position}" for id, s in subjects.items()}
    return render("experiments", "trial", session.scene, subject, options, chosen, output, code)


def _subjects(session: Session, position: int, asked: str) -> dict[str, Subject]:
    """What failed comes first, then what ran in this step, then what is due after it."""
    trail, step = session.trail, session.trail.steps[position]
    found = []
    if step.kind == "nodes" and step.parent is not None:
        at = trail.position(step.parent.n)
        found = [
            Subject(at, step.parent, step.scope, task.node, task.id, task, step.checkpoint)
            for task in step.ran
        ]
    later = (s for s in trail.steps[position + 1 :] if s.parent is step.checkpoint)
    following = next(later, None)
    ran = {task.id: task for task in following.ran} if following else {}
    for item in session.scene.next_at(position):
        task = ran.get(item.due.id, item.task if item.status in ("done", "failed") else None)
        after = following.checkpoint if following else None
        due = Subject(
            position, item.checkpoint, item.scope, item.due.node, item.due.id, task, after
        )
        found.insert(0 if item.status == "failed" else len(found), due)
    subjects = {f"task {subject.task_id}": subject for subject in found[:_MOST_CHOICES]}
    *scope, node = asked.split(":")
    is_other = asked in session.scene.nodes and all(s.key != asked for s in subjects.values())
    if is_other and tuple(scope) == step.scope:
        subjects[asked] = Subject(position, step.checkpoint, step.scope, node)
    return subjects


def _values(outcome: Outcome | None) -> dict[str, Any]:
    """Several writes to one key, as a subgraph makes, are shown as the list of them."""
    decoded = {
        key: [codec.decode_inert(data) for data in writes]
        for key, writes in (outcome.writes if outcome else {}).items()
    }
    return {key: values[0] if len(values) == 1 else values for key, values in decoded.items()}


def _shown(values: dict[str, Any]) -> dict[str, Shown]:
    return {key: Folding().value(value, key) for key, value in values.items()}


def _outcomes(
    subject: Subject, recorded: Outcome | None, tried: Tried | None, *, running: bool = False
) -> str:
    then, now = _values(recorded), _values(tried.outcome if tried else None)
    keys = {}
    if recorded and tried:
        old, new = (
            {key: b"".join(writes) for key, writes in one.writes.items()}
            for one in (recorded, tried.outcome)
        )
        same = {key for key in old.keys() & new.keys() if alike(old[key], new[key])}
        found = differences(then, now)
        keys = Folding().by_key({key: found[key] for key in found if key not in same})
    asked = [Folding().value(codec.decode_inert(q), "asked") for q in tried.asked] if tried else []
    printed = subject.task.output if subject.task else ()
    shown = recorded, _shown(then), printed, tried, _shown(now), asked, keys, running
    return render("experiments", "outcomes", *shown)

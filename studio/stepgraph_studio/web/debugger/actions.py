"""What the reader can do. An element with `data-action="name"` calls the function of that name.

An action is a function under `@action`, here or in one of `socket.ACTION_MODULES`. It may raise a
`StepgraphError`, whose message is shown in the open dialog, or else over the graph.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from stepgraph.errors import StepgraphError, UsageError, suggest
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.picture import node_key
from stepgraph_studio.web.debugger import forms
from stepgraph_studio.web.debugger.answers import answer_form
from stepgraph_studio.web.debugger.dialogs import AnswerDialog, Dialog
from stepgraph_studio.web.debugger.draft import is_chat
from stepgraph_studio.web.debugger.protocol import Act
from stepgraph_studio.web.debugger.session import TIP, Session
from stepgraph_studio.web.views.templates import render

type Action = Callable[[Session, Act], None]
_ACTIONS: dict[str, Action] = {}


def action(function: Action) -> Action:
    _ACTIONS[function.__name__.removesuffix("_")] = function
    return function


def perform(session: Session, act: Act) -> None:
    if not act.quiet:
        session.error = ""
    try:
        _ACTIONS[act.action](session, act)
    except StepgraphError as error:
        if not act.quiet:
            session.refuse(str(error))


# Running


@action
def run(session: Session, act: Act) -> None:
    _start(session, act, step=False)


@action
def step(session: Session, act: Act) -> None:
    """Goes on from the tip, wherever the timeline stands. With nothing left to run, starts anew."""
    scene = session.scene
    if session.live.working or scene.pending:
        resume(session, act, _tip(session), step=True, answers=_answers(session, act))
    elif scene.steps and act.checkpoint != scene.steps[-1].checkpoint.n:
        rerun(session, act)
    else:
        _start(session, act, step=True)


@action
def continue_(session: Session, act: Act) -> None:
    resume(session, act, _tip(session), answers=_answers(session, act))


@action
def answer(session: Session, act: Act) -> None:
    if not (answers := _answers(session, act)):
        raise UsageError("Fill in an answer first.")
    resume(session, act, _tip(session), step=act.value == "step", answers=answers)


@action
def stop(session: Session, act: Act) -> None:
    session.workspace.stop(session.thread_id)


@action
def breakpoint_(session: Session, act: Act) -> None:
    workspace, graph = session.workspace, session.info.id
    workspace.set_breakpoints(graph, workspace.breakpoints(graph) ^ {tuple(act.value.split(":"))})


@action
def reload(session: Session, act: Act) -> None:
    session.workspace.reload()


def _start(session: Session, act: Act, *, step: bool) -> None:
    shape, draft = session.scene.shape, session.draft
    text = draft.input(shape, act.fields)
    if is_chat(shape) and not plain.parse(text, "The input"):
        raise UsageError("Type a message first.")
    same = act.fields.get("same_thread", "on" if is_chat(shape) else "")
    adds = bool(same and session.thread)
    if session.live.working or (adds and session.scene.pending):
        raise UsageError("This thread has not finished. Let it finish, or press New thread.")
    thread = session.workspace.run(
        session.info.id,
        text,
        thread=session.thread_id if adds else None,
        checkpoint=_tip(session) if adds else None,
        step=step,
        settings=draft.settings(shape, act.fields),
    )
    example = session.remember_input(text)
    if not adds:
        session.switch_thread(thread, example.label)
    if any(field.kind == "chat" for field in draft.form(shape) or ()):
        rest = {k: v for k, v in plain.parse_object(text, "The input").items() if k != "messages"}
        draft.replace(plain.to_text(rest), shape, act.fields)
    follow(session, "step" if step else "run")


def resume(
    session: Session,
    act: Act,
    checkpoint: int | None,
    *,
    step: bool = False,
    afresh: bool = False,
    answers: Mapping[str, str] | None = None,
) -> None:
    session.workspace.resume(
        session.thread_id,
        step=step,
        answers=answers,
        checkpoint=checkpoint,
        afresh=afresh,
        settings=session.draft.settings(session.scene.shape, act.fields),
    )
    follow(session, "step" if step else "run")


def follow(session: Session, order: str) -> None:
    """Goes to the tip, to see what comes of an order."""
    session.close_dialog()
    session.awaiting, session.branch, session.go, session.if_refused = order, None, TIP, None


def _tip(session: Session) -> int | None:
    return None if session.branch is None else session.trail.steps[-1].checkpoint.n


def _answers(session: Session, act: Act) -> dict[str, str]:
    texts = ((form.id, form.read(act.fields)) for form in session.open_questions())
    return {question: text for question, text in texts if text is not None}


# Time travel


@action
def rerun(session: Session, act: Act) -> None:
    position = session.trail.position(act.checkpoint)
    if not session.trail.steps[position].checkpoint.due:
        raise UsageError("Nothing runs after this step. Go back to an earlier one, or edit it.")
    html = render("dialogs", "rerun", session.scene, position, would_rerun(session, act.checkpoint))
    session.dialog = Dialog(html=html, checkpoint=act.checkpoint)


@action
def confirm_rerun(session: Session, act: Act) -> None:
    checkpoint = open_dialog(session, Dialog).checkpoint
    resume(session, act, checkpoint, step=act.value == "step", afresh=True)


@action
def ask_again(session: Session, act: Act) -> None:
    trail = session.trail
    step = trail.steps[trail.position(act.checkpoint)]
    for task in step.tasks:
        for question in task.questions:
            if question.id == act.value and step.parent:
                key = node_key(*step.scope, task.node)
                form = answer_form(trail.timeline.history, key, question, session.folding)
                html = render("dialogs", "answer", session.scene, form)
                session.dialog = AnswerDialog(html=html, checkpoint=step.parent.n, form=form)


@action
def confirm_answer(session: Session, act: Act) -> None:
    dialog = open_dialog(session, AnswerDialog)
    typed, branch = {**dialog.typed, **act.fields}, session.trail.branch
    if (text := dialog.form.read(typed)) is None:
        raise UsageError("Fill in an answer first.")
    resume(session, act, dialog.checkpoint, answers={dialog.form.id: text})
    html = render("dialogs", "answer", session.scene, dialog.form.holding(typed))
    session.if_refused = replace(dialog, html=html, typed=typed), branch, act.checkpoint


@action
def close(session: Session, act: Act) -> None:
    """Closes the dialog, or the message that `perform` has just cleared."""
    session.close_dialog()


def open_dialog[D: Dialog](session: Session, kind: type[D]) -> D:
    if not isinstance(session.dialog, kind):
        raise UsageError("That dialog has closed. Open it again.")
    return session.dialog


def would_rerun(session: Session, checkpoint: int) -> list[str]:
    paths = session.workspace.would_rerun(session.thread_id, checkpoint)
    return [node_key(*path) for path in paths]


# Looking around


@action
def view_branch(session: Session, act: Act) -> None:
    session.branch, session.go = int(act.value), TIP


@action
def view_checkpoint(session: Session, act: Act) -> None:
    session.view_checkpoint(int(act.value))


@action
def fold(session: Session, act: Act) -> None:
    session.toggled ^= {act.value}


# The input form


@action
def use_input(session: Session, act: Act) -> None:
    group, _, index = act.value.partition(":")
    examples = session.info.examples if group == "example" else session.earlier
    for example in examples[int(index) :][:1]:
        text = plain.to_text(plain.parse(example.text, "The example"), indent=2)
        session.draft.replace(text, session.scene.shape, act.fields)


@action
def mirror_input(session: Session, act: Act) -> None:
    session.draft.mirror(act.value, session.scene.shape, act.fields)


@action
def input_mode(session: Session, act: Act) -> None:
    shape, draft = session.scene.shape, session.draft
    if act.value == ("json" if draft.form(shape) is None else "form"):
        return  # Drawing it again would drop what has been typed since the press.
    text = draft.input(shape, act.fields)
    if act.value == "form":
        keys = forms.properties(shape.input_schema)
        if not keys:
            raise UsageError("This graph's input has no fields, so it is given as JSON.")
        if extra := sorted(plain.parse_object(text, "The input").keys() - keys.keys()):
            raise UsageError(f"The form has no field {extra[0]!r}. {suggest(extra[0], keys)}")
    draft.replace(text, shape, act.fields)
    draft.raw = act.value == "json"

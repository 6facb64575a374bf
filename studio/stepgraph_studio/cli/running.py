"""Running and resuming a thread until it finishes, pauses or fails."""

import contextlib
import signal
import sys
import uuid
from collections.abc import Iterator
from typing import Annotated

import typer

from stepgraph.errors import UsageError
from stepgraph.record.history import History
from stepgraph.record.models import ROOT_KEY, Question
from stepgraph_studio.analysis import plain
from stepgraph_studio.cli.options import Broker, Db, Target, ThreadId, json_text, main_graph
from stepgraph_studio.workspace import Live, Settings, Workspace, find_target, recorded

Config = Annotated[
    str | None, typer.Option(metavar="JSON", help="`configurable` values, `recursion_limit`...")
]
Context = Annotated[str | None, typer.Option(metavar="JSON", help="The context's fields.")]


def run(
    target: Target,
    input: Annotated[str, typer.Option(metavar="JSON", help="The input, or @file.")],
    thread: Annotated[str | None, typer.Option(metavar="ID", help="By default, a new one.")] = None,
    config: Config = None,
    context: Context = None,
    db: Db = None,
    broker: Broker = None,
) -> None:
    """Run a graph, and print the outcome as JSON."""
    text, settings = json_text(input), Settings(json_text(config), json_text(context))
    plain.parse(text, "The input")
    with _open(target, db, broker) as workspace:
        graph = main_graph(workspace).id
        thread = thread or str(uuid.uuid4())
        with _followed(workspace, thread):
            workspace.run(graph, text, thread=thread, settings=settings)
        _report(workspace.record.history(thread))


def resume(
    target: Target,
    thread: ThreadId,
    answer: Annotated[
        str | None, typer.Option(metavar="JSON", help="The answer, or answers by question id.")
    ] = None,
    replace: Annotated[
        str | None, typer.Option("--set", metavar="JSON", help="State keys to replace first.")
    ] = None,
    origin: Annotated[
        str | None, typer.Option("--from", metavar="CHECKPOINT", help="Fork from this checkpoint.")
    ] = None,
    config: Config = None,
    context: Context = None,
    db: Db = None,
    broker: Broker = None,
) -> None:
    """Go on with a thread, and print the outcome as JSON."""
    settings = Settings(json_text(config), json_text(context))
    reply = None if answer is None else json_text(answer)
    edits = {} if replace is None else plain.parse_object(json_text(replace), "--set")
    with _open(target, db, broker) as workspace:
        history = workspace.record.history(thread)
        checkpoint = None if origin is None else history.find(origin).n
        answers = _answers(reply, recorded.questions_at(history, checkpoint))
        recorded.require_settings(history, settings)
        graph = main_graph(workspace).id
        if edits:
            texts = {key: plain.to_text(value) for key, value in edits.items()}
            workspace.save_edit(thread, texts, checkpoint, settings=settings, graph=graph)
            checkpoint = None
            if answers and origin and not _open_questions(workspace, thread):
                with _followed(workspace, thread):  # The fork asks again.
                    workspace.resume(thread, settings=settings, graph=graph)
            answers = _answers(reply, _open_questions(workspace, thread))
        afresh = checkpoint is not None and not answers
        with _followed(workspace, thread):
            workspace.resume(
                thread,
                answers=answers,
                checkpoint=checkpoint,
                afresh=afresh,
                settings=settings,
                graph=graph,
            )
        _report(workspace.record.history(thread))


def _open(target: str, db: str | None, broker: str | None) -> Workspace:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return Workspace(find_target(target), db, broker=broker, origin="cli", watch=False, echo=True)


def _open_questions(workspace: Workspace, thread: str) -> list[Question]:
    return recorded.questions_at(workspace.record.history(thread), None)


def _answers(text: str | None, questions: list[Question]) -> dict[str, str]:
    if text is None:
        return {}
    value, ids = plain.parse(text, "The answer"), [question.id for question in questions]
    if not ids:
        raise UsageError("No question is open there. Leave out --answer to go on.")
    if isinstance(value, dict) and value.keys() & set(ids):
        return {id: plain.to_text(item) for id, item in value.items()}
    if len(ids) > 1:
        example = plain.to_text(dict.fromkeys(ids, "..."))
        raise UsageError(f"{len(ids)} questions are open. Answer by id: --answer '{example}'")
    return {ids[0]: text}


@contextlib.contextmanager
def _followed(workspace: Workspace, thread: str) -> Iterator[None]:
    """Waits for the run that is started inside it."""
    shown = found.last if (found := workspace.record.thread(thread)) else 0
    yield
    try:
        live = _relay(workspace, thread, shown) if workspace.has_team else workspace.wait(thread)
    except KeyboardInterrupt:
        print(f"Stopping. Go on later with: resume --thread {thread}", file=sys.stderr)
        workspace.stop(thread)
        workspace.wait(thread)
        raise typer.Exit(130) from None
    if live.refusal:
        raise UsageError(live.refusal)


def _relay(workspace: Workspace, thread: str, shown: int) -> Live:
    """Waits, and shows what nodes printed on the worker's host as each is stored."""
    notice = ""
    while True:
        live = workspace.wait(thread, 0.25)
        if live.notice not in ("", notice):
            print(f"{live.notice} (The run waits. Ctrl-C stops it.)", file=sys.stderr)
        notice = live.notice
        if workspace.record.thread(thread) is not None:
            for task in workspace.record.history(thread).task_rows(after=shown):
                shown = task.n
                for output in task.output if task.status != "answered" else ():
                    print(output.text, end="\n" * (output.stream == "log"), file=sys.stderr)
        if not live.working:
            return live


def _report(history: History) -> None:
    moment, thread = history.moment(), history.thread
    values = history.values(moment.root, inert=True) if moment.root else {}
    outcome = {
        "thread": thread.id,
        "status": thread.status,
        "values": values.get(ROOT_KEY, values),
        "next": [due.node for due in moment.unfinished(moment.root)] if moment.root else [],
        "interrupts": [
            {"id": question.id, "node": task.node, "value": history.inert(question.value)}
            for task, question in moment.questions()
        ],
    }
    print(plain.to_text(outcome, indent=2 if sys.stdout.isatty() else None))
    if thread.status == "failed":
        failed = [task for task in moment.tasks.values() if task.status == "failed"]
        where = f" in node {failed[-1].node!r}" if failed else ""
        if (error := history.runs()[-1].error) is not None:
            print(error.traceback, end="", file=sys.stderr)
            print(f"The run failed{where}. {error.type}: {error.message}", file=sys.stderr)
        raise typer.Exit(1)

"""What a thread's record says about going on with it."""

from collections.abc import Mapping
from typing import Any

from stepgraph.errors import DisconnectedError, UsageError
from stepgraph.record import secrets
from stepgraph.record.answers import check_answer
from stepgraph.record.history import History, Moment
from stepgraph.record.models import EDIT, START, Checkpoint, Question, Run, node_path
from stepgraph_studio.analysis import plain
from stepgraph_studio.workspace.models import NodePath, Settings

_CONFIG_KEYS = ("metadata", "tags", "recursion_limit", "max_concurrency", "run_name")
_POSITION_KEYS = ("thread_id", "checkpoint_id", "checkpoint_ns")


def checkpoint_at(history: History, n: int | None) -> Checkpoint:
    """A checkpoint by number, or else the root graph's last on the current branch."""
    found = history.latest("", history.line()) if n is None else history.checkpoint(n)
    if found is None:
        raise UsageError(f"Thread {history.thread.id!r} has no checkpoint yet.")
    return found


def moment_at(history: History, n: int | None) -> Moment:
    """What is in flight at the tip, or just after a checkpoint was saved."""
    return history.moment(None if n is None else history.line(history.checkpoint(n).branch, n))


def next_nodes(history: History, checkpoint: Checkpoint) -> list[str]:
    """What a resume from a checkpoint would run: at an open tip, only what is unfinished."""
    moment = history.moment()
    is_tip = any(level.n == checkpoint.n for level in moment.levels.values())
    return [due.node for due in (moment.unfinished(checkpoint) if is_tip else checkpoint.due)]


def questions_at(history: History, n: int | None) -> list[Question]:
    """The open questions, or those at which the step after a checkpoint first paused."""
    moment = history.moment()
    if n is None or any(level.n == n for level in moment.levels.values()):
        return [question for _, question in moment.questions()]
    checkpoint = history.checkpoint(n)
    line = moment.line if moment.line.holds(checkpoint) else history.line(checkpoint.branch)
    paused = [row for row in history.step_rows(checkpoint, line) if row.status == "paused"]
    first = {row.id: row for row in reversed(paused)}
    return [asked for row in first.values() for asked in row.questions if asked.answer is None]


def check_answers(history: History, n: int, answers: Mapping[str, Any]) -> None:
    for question in questions_at(history, n):
        if question.id in answers and question.schema is not None:
            check_answer(history.inert(question.schema), answers[question.id])


def ran_after(history: History, n: int) -> list[NodePath]:
    """The nodes that finished after a checkpoint on its line, each once, in order."""
    checkpoint, line = history.checkpoint(n), history.line()
    line = line if line.holds(checkpoint) else history.line(checkpoint.branch)
    later = history.checkpoints(after=n - 1)
    spaces = {row.opened: row.ns for row in later}
    paths = (
        (*node_path(spaces.get(task.opened) or ""), task.node)
        for task in history.task_rows(after=n)
        if task.status == "done" and task.node not in (START, EDIT) and line.holds(task)
    )
    return list(dict.fromkeys(paths))


def was_cut_short(history: History) -> bool:
    """Whether the last run ended for a reason that lies outside the graph."""
    thread, error = history.thread, history.runs()[-1].error
    if thread.status == "failed" and error is not None and error.type == "WorkerExited":
        return not any(task.status == "failed" for task in history.moment().tasks.values())
    return thread.status == "running" or thread.reason == "stopped" or lost_its_record(history)


def lost_its_record(history: History) -> bool:
    """Whether the last run failed only because the database was away."""
    error = history.runs()[-1].error if history.thread.status == "failed" else None
    return error is not None and error.type == DisconnectedError.__name__


def run_to_follow(history: History, n: int | None) -> Run | None:
    """The run whose settings hold at a checkpoint, or at the tip."""
    runs = [run for run in history.runs() if run.kind != "edit"]
    earlier = [run for run in runs if n is None or run.n <= n]
    return (earlier or runs)[-1] if runs else None


def missing_settings(history: History, given: Settings) -> list[str]:
    run = run_to_follow(history, None)
    config, context = parse_settings(given)
    have = {f"context.{name}" for name in context}
    have |= {f"configurable.{name}" for name in config["configurable"]}
    omitted = run.omitted if run else []
    return [name for name in omitted if name not in have and not name.startswith("metadata.")]


def require_settings(history: History, given: Settings) -> None:
    if missing := missing_settings(history, given):
        raise UsageError(
            f"The run had settings that are never recorded: {', '.join(missing)}. Give them again "
            "in the context or config, as null to use a default or go without."
        )


def unstorable_settings(settings: Settings) -> list[str]:
    """The names of those that are secret."""
    config, context = parse_settings(settings)
    names: list[str] = []
    for section in ("configurable", "metadata"):
        secrets.storable(config.pop(section, {}), section, names)
    secrets.storable(config, "config", names)
    secrets.storable(context, "context", names)
    return names


def parse_settings(settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """A config, which always has `configurable`, and the fields of a context."""
    given = plain.parse_object(settings.config.strip() or "{}", "The config")
    context = plain.parse_object(settings.context.strip() or "{}", "The context")
    config = {key: given.pop(key) for key in _CONFIG_KEYS if key in given}
    nested = given.pop("configurable", {})
    if not isinstance(nested, dict) or not isinstance(config.get("metadata", {}), dict):
        raise UsageError("In the config, `configurable` and `metadata` must be JSON objects.")
    for key in ("recursion_limit", "max_concurrency"):
        if type(limit := config.get(key, 1)) is not int or limit < 1:
            raise UsageError(f"In the config, {key} must be a whole number above 0.")
    config["configurable"] = given | nested
    if placed := [key for key in _POSITION_KEYS if key in config["configurable"]]:
        raise UsageError(f"Leave {placed[0]} out of the config: Stepgraph sets it.")
    return config, context

"""What a thread waits for a person to decide.

A wait's key covers the thread, the branch, the checkpoints and the question's very content. So a
key that is still there means that nothing has changed under the person who read it.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from stepgraph.record.history import History, Moment
from stepgraph.record.models import Branch, Checkpoint, Question, node_path
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis.picture import node_key, shape_at
from stepgraph_studio.analysis.standing import Pending, pending

_DEBUGGERS = ("studio", "cli")


@dataclass(slots=True, frozen=True)
class Wait:
    """An open question, or else a pause before some nodes."""

    key: str
    checkpoint: Checkpoint
    nodes: list[str]
    """As node keys."""
    since: float
    question: Question | None = None


def recorded_shape(history: History, find: Callable[[str], Shape | None]) -> Shape | None:
    return find(next((run.shape for run in reversed(history.runs()) if run.shape), ""))


def waits(history: History, shape: Shape | None) -> list[Wait]:
    """Those of the current branch, unless a developer is stepping through it or forked it."""
    thread = history.thread
    if thread.status == "paused" and thread.reason not in ("question", "before"):
        return []
    if thread.status == "running" and [r.origin for r in history.runs()[-1:]] != ["review"]:
        return []
    if debugging_fork(history) is not None:
        return []
    moment = history.moment()
    if thread.reason != "before":
        return questions(history, moment)
    # A pause that the caller asked for, and not the graph, is before all that is due.
    held = guarded(moment, shape) or [item for item in pending(moment) if item.status == "due"]
    return _before(history, moment, held)


def set_aside(history: History, shape: Shape | None) -> list[Wait]:
    """What an app's thread was waiting for when a developer's fork became its current branch."""
    fork = debugging_fork(history)
    earlier = [run for run in history.runs() if fork and run.n < fork.n]
    if fork is None or not any(run.origin in ("app", "import") for run in earlier):
        return []
    moment = history.moment(history.line(fork.parent))
    return questions(history, moment) or _before(history, moment, guarded(moment, shape))


def debugging_fork(history: History) -> Branch | None:
    """Where the current branch left the real run. A fork that the app went on with is real."""
    if not history.thread.branch:
        return None
    line = history.line()
    adopted = max((run.n for run in history.runs() if run.origin == "app"), default=0)
    forks = (fork for fork in history.branches() if fork.n in line.upto and fork.n > adopted)
    return next((fork for fork in forks if fork.origin in _DEBUGGERS), None)


def questions(history: History, moment: Moment) -> list[Wait]:
    levels = {level.opened: level for level in moment.levels.values()}
    found = []
    for task, question in moment.questions():
        level = levels[task.opened]
        answered = sum(q.answer is not None and q.lane == question.lane for q in task.questions)
        content = history.stored(question.value).data
        key = _key(
            history, moment, level.n, question.id, answered * (not question.concurrent), content
        )
        node = node_key(*node_path(level.ns), task.node)
        found.append(Wait(key, level, [node], question.asked or level.created, question))
    return found


def guarded(moment: Moment, shape: Shape | None) -> list[Pending]:
    """The tasks that have not begun, and that their graph pauses before."""
    return [
        item
        for item in pending(moment)
        if item.status == "due"
        and (graph := shape_at(shape, item.scope)) is not None
        and not {item.due.node, "*"}.isdisjoint(graph.interrupt_before)
    ]


def _before(history: History, moment: Moment, held: list[Pending]) -> list[Wait]:
    """One wait for them all, since a resume lets them all run."""
    if not held:
        return []
    level = held[0].checkpoint
    key = _key(history, moment, sorted(level.n for level in moment.levels.values()))
    since = level.created if level.opened == level.n else history.checkpoint(level.opened).created
    return [Wait(key, level, list(dict.fromkeys(item.key for item in held)), since)]


def _key(history: History, moment: Moment, *parts: object) -> str:
    place = (history.thread.salt, moment.line.branch, moment.root and moment.root.n)
    return hashlib.blake2b(repr((place, parts)).encode(), digest_size=16).hexdigest()

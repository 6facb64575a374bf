"""What an export will hold, to show before it is made."""

from dataclasses import dataclass

from stepgraph.record.notes import read_notes
from stepgraph.record.store import Record
from stepgraph_studio.exchange.copies import NOTHING, Omit, require_keys, state_keys
from stepgraph_studio.exchange.redacted_shape import graphs_in


@dataclass(slots=True, frozen=True)
class Summary:
    keys: tuple[str, ...]
    """All the thread's state keys, for choosing which to leave out."""
    included: tuple[str, ...]
    left_out: tuple[str, ...]
    """With `included`, phrases for a list, as plain text."""
    resumable: bool


def summarize(record: Record, thread: str, omit: Omit = NOTHING) -> Summary:
    history = record.history(thread)
    runs, tasks = history.runs(), history.task_rows()
    shapes = [shape for digest in {run.shape for run in runs} if (shape := record.shape(digest))]
    keys = state_keys(history, shapes)
    require_keys(omit, keys)
    graphs = [graph for shape in shapes for graph in graphs_in(shape)]
    sources = [node.source for graph in graphs for node in graph.nodes]
    sources += [router.source for graph in graphs for router in graph.routers]
    files = ", ".join(sorted({source.file for source in sources if source}))
    settings = any(run.context is not None or history.inert(run.config) for run in runs)
    questions = {question.id for task in tasks for question in task.questions}
    texts = [
        _count(sum(len(task.calls) for task in tasks), "The prompts and replies of", "call"),
        _count(sum(bool(task.output) for task in tasks), "The prints and logs of", "task"),
        _count(sum(task.error is not None for task in tasks), "The text of", "error"),
    ]
    source = f"The source of the nodes and routers, from {files}" if files else ""
    included = [
        _count(len(history.checkpoints()), "The graph and", "checkpoint"),
        _count(len(history.branches()), "The steps of", "further branch", "es"),
        _keys([key for key in keys if key not in omit.keys]),
        _count(len(questions), "The text and answers of", "question"),
        _count(len(read_notes(record, thread)), "The text of", "note"),
        "The config and context, without secrets" if settings else "",
        *(() if omit.keys else texts),
        "" if omit.source else source,
    ]
    left_out = [
        _keys([key for key in keys if key in omit.keys]),
        *(texts if omit.keys else ()),
        source if omit.source else "",
        "The long-term store, and values from .env",
    ]
    resumable = not omit.keys and " " not in history.thread.runtime
    return Summary(
        tuple(keys), tuple(filter(None, included)), tuple(filter(None, left_out)), resumable
    )


def _keys(keys: list[str]) -> str:
    return f"Every value of {', '.join(keys)}" if keys else ""


def _count(count: int, opening: str, noun: str, plural: str = "s") -> str:
    return f"{opening} {count:,} {noun}{plural * (count != 1)}" if count else ""

"""One thing to decide, read from the record with none of the graph's code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stepgraph.record.history import History
from stepgraph.record.models import Checkpoint, node_path
from stepgraph.record.queue import Entry
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis import waiting
from stepgraph_studio.analysis.picture import shape_at
from stepgraph_studio.analysis.values import as_message, items_of, read
from stepgraph_studio.review import wording
from stepgraph_studio.review.requests import (
    Notes,
    Request,
    is_conversation,
    read_pause,
    read_question,
)

ShapeFinder = Callable[[str], Shape | None]
_SEARCHED = 4000
"""How many characters of an item a search looks in."""
_MESSAGES = 40


@dataclass(slots=True, frozen=True)
class Item:
    history: History
    shape: Shape | None
    wait: waiting.Wait
    request: Request
    notes: Notes

    @property
    def key(self) -> str:
        return self.wait.key

    @property
    def thread(self) -> str:
        return self.history.thread.id

    def facts(self) -> list[Any]:
        """Each part's, ready to read."""
        return [wording.readable(part.facts) for part in self.request.parts]

    def conversation(self) -> tuple[list[dict[str, Any]], int]:
        """The latest messages that the reviewer may see, and how many came before them."""
        level: Checkpoint | None = self.wait.checkpoint
        while level is not None:
            refs = self.history.refs(level)
            for key in sorted(self.notes.visible(list(refs)), key=lambda key: key != "messages"):
                if is_conversation(value := read(self.history, refs[key])):
                    items = items_of(value) or ()
                    said = filter(None, map(_said, items[-_MESSAGES:]))
                    return list(said), max(0, len(items) - _MESSAGES)
            level = self.history.checkpoint(level.outer) if level.outer else None
        return [], 0

    def entry(self, kind: str = "") -> Entry:
        thread, request, facts = self.history.thread, self.request, self.facts()
        title, gist = wording.storable(request.title), wording.gist(facts)
        named = (thread.id, thread.title, thread.graph, *self.wait.nodes, title)
        about = (part.description for part in request.parts)
        words = " ".join((*named, *wording.texts(facts), *about))[:_SEARCHED].casefold()
        return Entry(
            self.key,
            thread.id,
            thread.graph,
            thread.checkpoint_id(self.wait.checkpoint.n),
            ", ".join(self.wait.nodes),
            self.wait.since,
            kind or request.kind,
            title,
            gist or thread.title,
            int(request.approvable),
            words,
        )


def items_in(history: History, find: ShapeFinder, *, aside: bool = False) -> list[Item]:
    """What a thread waits for; or with `aside`, what it did before a debugging fork."""
    shape = waiting.recorded_shape(history, find)
    found = (waiting.set_aside if aside else waiting.waits)(history, shape)
    return [_item(history, shape, wait) for wait in found]


def _item(history: History, shape: Shape | None, wait: waiting.Wait) -> Item:
    scope = node_path(wait.checkpoint.ns)
    graph = shape_at(shape, scope)
    # Only nodes of this graph have a say over its state.
    paths = {tuple(key.split(":")) for key in wait.nodes}
    nodes = [node for node in (graph.nodes if graph else ()) if (*scope, node.name) in paths]
    notes = Notes.of([node.metadata for node in nodes])
    if (question := wait.question) is not None:
        schema = None if question.schema is None else history.inert(question.schema)
        request = read_question(history.inert(question.value), schema, wait.nodes[0], notes.title)
    else:
        refs = history.refs(wait.checkpoint)
        state = {key: history.inert(refs[key]) for key in notes.visible(list(refs))}
        request = read_pause(wait.nodes, notes, state, graph.state_schema if graph else {})
    return Item(history, shape, wait, request, notes)


def _said(value: Any) -> dict[str, Any] | None:
    """A message with only what was said in it. The app's own instructions are left out."""
    message = as_message(value)
    if message is None or message.role in ("system", "developer"):
        return None
    return {
        "role": message.role,
        "name": wording.storable(message.name),
        "text": wording.storable(message.text),
        "attachments": len(message.blocks) if message.role == "user" else 0,
        "calls": [{"name": n, "args": wording.readable(args)} for n, args in message.tool_calls],
    }

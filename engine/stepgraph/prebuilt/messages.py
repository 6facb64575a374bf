"""`add_messages`: the reducer that appends messages, and replaces or removes them by id.

Finding ids costs a pass over the conversation. To spare it, the positions of the last few long
results are remembered, and used again if the next call's left side is still that very result.
"""

import functools
import threading
import uuid
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from langchain_core.messages import (
    AnyMessage,
    BaseMessage,
    BaseMessageChunk,
    RemoveMessage,
    convert_to_messages,
    convert_to_openai_messages,
    message_chunk_to_message,
)
from typing_extensions import TypedDict  # As in LangGraph: a class cannot mix it with typing's.

from stepgraph.errors import InvalidUpdateError, UsageError
from stepgraph.graph.commands import Overwrite

REMOVE_ALL_MESSAGES = "__remove_all__"
"""As the id of a `RemoveMessage`, drops every message before it."""

_LONG = 64
_REMEMBERED = 16
_NOT_GIVEN: Any = object()


def add_messages(
    left: Any = _NOT_GIVEN,
    right: Any = _NOT_GIVEN,
    *,
    format: Literal["langchain-openai"] | None = None,
) -> Any:
    """A new list of `left` with `right` merged in; neither is changed.

    Either is a message or a list of them, also as text, `(role, text)` or a dict. With `format`
    alone, returns a reducer that keeps the messages in OpenAI's form.
    """
    if format not in (None, "langchain-openai"):
        raise UsageError(f"add_messages has no format {format!r}; use 'langchain-openai' or None.")
    if left is _NOT_GIVEN and right is _NOT_GIVEN:
        return _marked(functools.partial(add_messages, format=format))
    if left is _NOT_GIVEN or right is _NOT_GIVEN or right is None:
        raise InvalidUpdateError("add_messages needs messages on both sides; write [] for none.")
    new = _messages(right, format)
    chat = _recall(left, new, format) or _Chat.of(_messages(left or [], format), format)
    for message in new:
        chat.add(message)
    if chat.removed:
        return [message for message in chat.messages if message.id not in chat.removed]
    return _remember(chat)


def _prepare(write: Any) -> Any:
    """The write with an id on each message, so that stream, record and state all agree on it."""
    if isinstance(write, Overwrite):
        many = isinstance(write.value, tuple) and not isinstance(next(iter(write.value), 0), str)
        return Overwrite(tuple(map(_identified, write.value)) if many else _prepare(write.value))
    if isinstance(write, dict) and write.keys() == {"__overwrite__"}:
        return {"__overwrite__": _prepare(write["__overwrite__"])}
    return list(map(_identified, write)) if isinstance(write, list) else _identified(write)


def _marked(reducer: Any) -> Any:
    """Tells the engine that the reducer changes nothing in place, and how to prepare its writes."""
    reducer.pure, reducer.prepare, reducer.__name__ = True, _prepare, "add_messages"
    return reducer


_marked(add_messages)


class MessagesState(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]


def _identified(item: Any) -> Any:
    if isinstance(item, dict):
        is_message = "role" in item or "type" in item
        return {**item, "id": str(uuid.uuid4())} if is_message and item.get("id") is None else item
    if not isinstance(item, BaseMessage):
        try:
            item = _convert(item)
        except InvalidUpdateError:  # The reducer raises it again, where node and key are known.
            return item
    if item.id is None:
        item.id = str(uuid.uuid4())
    return item


def _convert(item: Any) -> BaseMessage:
    try:
        return message_chunk_to_message(convert_to_messages([item])[0])
    except (ValueError, NotImplementedError, KeyError, TypeError) as error:
        cause = str(error).partition("\nFor troubleshooting")[0]
        raise InvalidUpdateError(f"{item!r:.200} is not a message: {cause}") from error


@functools.lru_cache(maxsize=256)
def _is_whole(kind: type) -> bool:
    return issubclass(kind, BaseMessage) and not issubclass(kind, BaseMessageChunk)


def _messages(given: Any, format: str | None) -> list[BaseMessage]:
    """A new list of whole messages with ids."""
    items = given if isinstance(given, list) else [given]
    if not all(map(_is_whole, set(map(type, items)))):
        items = [item if _is_whole(item.__class__) else _convert(item) for item in items]
    items = [
        m if m.id is not None else m.model_copy(update={"id": str(uuid.uuid4())}) for m in items
    ]
    return [part for message in items for part in _as_openai(message)] if format else items


def _as_openai(message: BaseMessage) -> list[BaseMessage]:
    """Tool results among a message's content become messages of their own."""
    if isinstance(message, RemoveMessage):
        return [message]
    parts = convert_to_messages(convert_to_openai_messages([message]))
    for n, part in enumerate(parts):
        part.id = f"{message.id}-{n}" if n else message.id
    return parts


@dataclass(slots=True)
class _Chat:
    messages: list[BaseMessage]
    format: str | None
    positions: dict[str | None, int]
    objects: set[int]
    removed: set[str | None]

    @classmethod
    def of(cls, messages: list[BaseMessage], format: str | None) -> _Chat:
        positions = {message.id: n for n, message in enumerate(messages)}
        return cls(messages, format, positions, set(map(id, messages)), set())

    def add(self, message: BaseMessage) -> None:
        position = self.positions.get(message.id)
        if message.type == "remove":
            self._remove(message.id)
            return
        if position is None:
            self.positions[message.id] = len(self.messages)
            self.messages.append(message)
        else:
            self.objects.discard(id(self.messages[position]))
            self.messages[position] = message
            self.removed.discard(message.id)
        self.objects.add(id(message))

    def _remove(self, name: str | None) -> None:
        if name == REMOVE_ALL_MESSAGES:
            self.messages, self.positions, self.objects, self.removed = [], {}, set(), set()
        elif name in self.positions:
            self.removed.add(name)
        else:
            raise InvalidUpdateError(f"There is no message with id {name!r} to remove.")

    def places(self, message: BaseMessage) -> bool:
        """Whether what is remembered of this message holds, as a node may change ids in place."""
        position = self.positions.get(message.id)
        if position is None:
            return id(message) not in self.objects and message.type != "remove"
        return self.messages[position].id == message.id


_recent: dict[int, _Chat] = {}
"""By the identity of their last message. A chat in use is taken out, so it has one user."""
_recent_lock = threading.Lock()


def _recall(left: Any, new: list[BaseMessage], format: str | None) -> _Chat | None:
    if type(left) is not list or len(left) < _LONG:
        return None
    with _recent_lock:
        chat = _recent.pop(id(left[-1]), None)
    # Comparing lists of the same objects takes a pointer check for each.
    if chat and chat.format == format and chat.messages == left and all(map(chat.places, new)):
        chat.messages = left.copy()
        return chat
    return None


def _remember(chat: _Chat) -> list[BaseMessage]:
    if len(chat.messages) < _LONG:
        return chat.messages
    result = chat.messages.copy()
    with _recent_lock:
        _recent[id(result[-1])] = chat
        if len(_recent) > _REMEMBERED:
            del _recent[next(iter(_recent))]
    return result

"""The long-term store, as a person browses and edits it."""

from collections.abc import Callable

from stepgraph.record.store import Record
from stepgraph_studio.analysis import plain
from stepgraph_studio.workspace import protocol
from stepgraph_studio.workspace.models import StoreItem
from stepgraph_studio.workspace.supervisor import Supervisor
lazy from stepgraph.record.longterm import RecordStore


class Items:
    def __init__(self, record: Record, supervisor: Supervisor, changed: Callable[[], None]) -> None:
        self._record, self._supervisor, self._changed = record, supervisor, changed

    @property
    def _store(self) -> RecordStore:
        return RecordStore(self._record.db)

    def namespaces(self, limit: int = 1000) -> list[tuple[str, ...]]:
        return self._store.list_namespaces(limit=limit)

    def search(
        self, namespace: tuple[str, ...] = (), text: str = "", limit: int = 50, offset: int = 0
    ) -> list[StoreItem]:
        """The items under a namespace, newest first. `text` is looked for in keys and values."""
        return [
            StoreItem(
                item.namespace,
                item.key,
                plain.to_text(item.value, indent=2),
                item.updated_at.timestamp(),
            )
            for item in self._store.browse(tuple(namespace), text, limit=limit, offset=offset)
        ]

    def put(self, namespace: tuple[str, ...], key: str, text: str) -> None:
        """Adds or replaces an item. What the JSON leaves as it was keeps its type."""
        plain.parse_object(text, "An item")
        self._supervisor.ask(protocol.PutItem(tuple(namespace), key, text), bool)
        self._changed()

    def delete(self, namespace: tuple[str, ...], key: str) -> None:
        self._store.delete(tuple(namespace), key)
        self._changed()

"""Reading a file of LangGraph's SqliteSaver without touching it."""

import contextlib
import json
import os
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
lazy import sqlite_utils
lazy from sqlite_utils import Database

from stepgraph.bridge import values
from stepgraph.errors import RecordError

_COLUMNS = {
    "checkpoints": {"thread_id", "checkpoint_ns", "checkpoint_id", "parent_checkpoint_id", "type"},
    "writes": {"thread_id", "checkpoint_ns", "checkpoint_id", "task_id", "idx", "channel"},
}
_TRIES = 5


class SavedTask(NamedTuple):
    id: str
    path: str
    writes: list[tuple[str, Any]]


class SavedCheckpoint(NamedTuple):
    ns: str
    id: str
    parent: str | None


class SaverFile:
    def __init__(self, db: Database) -> None:
        self._db = db

    def threads(self) -> list[str]:
        sql = "select thread_id from checkpoints group by 1 order by max(checkpoint_id)"
        return [str(thread) for (thread,) in self._db.execute(sql).fetchall()]

    def checkpoints(self, thread: str) -> list[SavedCheckpoint]:
        """Oldest first, since ids sort by time."""
        sql = (
            "select checkpoint_ns, checkpoint_id, parent_checkpoint_id from checkpoints"
            " where thread_id = ? order by checkpoint_id"
        )
        return msgspec.convert(self._db.execute(sql, [thread]).fetchall(), list[SavedCheckpoint])

    def content(self, thread: str, saved: SavedCheckpoint) -> tuple[Any, Any]:
        """A checkpoint and its metadata."""
        (row,) = self._rows("checkpoints", thread, saved)
        return values.unpack(row["type"], row["checkpoint"]), json.loads(row["metadata"] or "{}")

    def tasks(self, thread: str, saved: SavedCheckpoint) -> list[SavedTask]:
        found: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        for row in self._rows("writes", thread, saved, "task_id, idx"):
            found[row["task_id"]].append(row)
        return [
            SavedTask(
                task,
                rows[-1].get("task_path") or "",  # Older files lack the column.
                [(row["channel"], values.unpack(row["type"], row["value"])) for row in rows],
            )
            for task, rows in found.items()
        ]

    def _rows(
        self, table: str, thread: str, saved: SavedCheckpoint, order: str | None = None
    ) -> list[dict[str, Any]]:
        where = "thread_id = ? and checkpoint_ns = ? and checkpoint_id = ?"
        return list(self._db[table].rows_where(where, [thread, saved.ns, saved.id], order))


@contextlib.contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[SaverFile]:
    try:
        with _connection(Path(path).resolve()) as connection:
            db = sqlite_utils.Database(connection, execute_plugins=False)
            if not all(
                needed <= db[table].columns_dict.keys() for table, needed in _COLUMNS.items()
            ):
                raise RecordError(f"{path} is not a file of LangGraph's SqliteSaver.")
            yield SaverFile(db)
    except OSError as error:
        raise RecordError(f"Cannot read {path}: {error.strerror}.") from error
    except sqlite3.Error as error:
        raise RecordError(f"Cannot read {path} as a LangGraph SQLite file: {error}.") from error


@contextlib.contextmanager
def _connection(path: Path) -> Iterator[sqlite3.Connection]:
    """Reads a copy: even a read-only connection leaves files beside a database in WAL mode."""
    with tempfile.TemporaryDirectory(prefix="stepgraph-") as folder:
        copy = Path(folder, "copy.db")
        for _ in range(_TRIES):
            before = _stamp(path)
            shutil.copyfile(path, copy)
            Path(f"{copy}-wal").unlink(missing_ok=True)
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{path}-wal", f"{copy}-wal")
            if (
                _stamp(path) == before
            ):  # The log may grow meanwhile; SQLite takes its whole commits.
                break
        else:
            raise RecordError(f"{path} keeps changing. Import it when its app is idle.")
        with contextlib.closing(sqlite3.connect(copy)) as connection:
            yield connection


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size

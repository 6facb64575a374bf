"""A thread as a `.db` file, which is an ordinary record that holds nothing else.

SQLite does not notice a changed byte inside a value, so the header's `user_version` holds a
checksum of the file. It binds until the file is opened as a record, which switches it to WAL.
"""

import contextlib
import itertools
import sqlite3
import zlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from stepgraph.errors import RecordError
from stepgraph.record.migrations import MIGRATIONS, THREAD_TABLES
from stepgraph.record.models import LAST_ROW, Thread
from stepgraph.record.sqlite import SqliteDatabase
from stepgraph.record.store import Record
from stepgraph_studio.exchange.belongings import Belongings
from stepgraph_studio.exchange.copies import NOTHING, Omit, copy_of
from stepgraph_studio.exchange.rows import Rows
from stepgraph_studio.exchange.soundness import verify

_APPLICATION = b"SGrn"
_WAL_FLAG, _CHECKSUM, _APPLICATION_ID = 18, slice(60, 64), slice(68, 72)
_UNREADABLE = (sqlite3.Error, UnicodeDecodeError)
"""SQLite's complaint about a damaged schema quotes it, and so may not be UTF-8."""
_TABLES = {*THREAD_TABLES, "sg_threads", "sg_shapes", "sg_format"}


@dataclass(slots=True, frozen=True)
class Arrival:
    thread: str
    """Its id here, which differs from `original` if another thread had that."""
    original: str
    checkpoints: int
    new: bool
    """False if the very same thread was there already."""


@dataclass(slots=True, frozen=True)
class Contents:
    threads: list[Rows]
    belongings: Belongings
    """An exported run has none."""


def as_db(record: Record, thread: str, omit: Omit = NOTHING) -> bytes:
    with contextlib.closing(copy_of(record, thread, omit)) as copy:
        assert isinstance(copy.db, SqliteDatabase)
        data = bytearray(copy.db.connection.serialize())
    data[_APPLICATION_ID] = _APPLICATION
    data[_CHECKSUM] = _checksum(data)
    return bytes(data)


def is_run_file(path: Path) -> bool:
    """False only for a database that has the tables of LangGraph's SqliteSaver."""
    with contextlib.suppress(*_UNREADABLE), contextlib.closing(_read_only(path)) as file:
        return not file.execute("select 1 from sqlite_master where name = 'writes'").fetchall()
    return True


def import_run(path: Path, record: Record, graph: str = "") -> list[Arrival]:
    """Adds all that a file holds, or raises `RecordError` and adds nothing. It runs no code."""
    return add_run(read_run(path), record, graph)


def add_run(contents: Contents, record: Record, graph: str = "") -> list[Arrival]:
    with record.db:
        arrivals = [_add(rows, record, graph) for rows in contents.threads]
        contents.belongings.write(record, {each.original: each.thread for each in arrivals})
    return arrivals


def _add(rows: Rows, record: Record, graph: str) -> Arrival:
    thread, original = rows.thread, rows.thread.id
    thread.graph = graph or thread.graph
    for number in itertools.count(2):
        if (there := record.thread(thread.id)) is None:
            rows.write(record)
            break
        if _version(there) == _version(thread):
            _add_notes(rows, record, there)
            break
        thread.id = f"{original}-{number}"
    return Arrival(thread.id, original, len(rows.tables["sg_checkpoints"]), there is None)


def _version(thread: Thread) -> tuple[object, ...]:
    return thread.salt, thread.runtime, thread.last, thread.updated


def _add_notes(rows: Rows, record: Record, thread: Thread) -> None:
    """Notes change without changing their thread. Those already here are kept."""
    notes = [((thread.key << 32) + n, *rest) for n, *rest in rows.tables["sg_notes"]]
    record.db.change("insert into sg_notes values (?, ?, ?) on conflict do nothing", notes)


def read_run(path: Path) -> Contents:
    """What a file holds, once all of it has proved sound."""
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as memory:
        try:
            with contextlib.closing(_read_only(path)) as file:
                file.backup(memory)
            _check_file(path, memory)
            return _contents(path, memory)
        except OSError as error:
            raise RecordError(f"Cannot read {path}: {error.strerror}.") from None
        except _UNREADABLE as error:
            raise _damaged(path, error) from None


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)


def _check_file(path: Path, copy: sqlite3.Connection) -> None:
    copy.execute("pragma trusted_schema = off")
    listed = "select name from sqlite_master where type = 'table' and rootpage > 0"
    tables = {name for (name,) in copy.execute(listed)}
    if "sg_format" not in tables:
        raise RecordError(f"{path} is neither an exported run nor a file of LangGraph's saver.")
    [(version,)] = copy.execute("select max(version) from sg_format")
    if isinstance(version, int) and version > len(MIGRATIONS):
        raise RecordError(
            f"{path} has format {version}, and this Stepgraph reads up to {len(MIGRATIONS)}. "
            "Upgrade Stepgraph."
        )
    data = path.read_bytes()
    sealed = data[_APPLICATION_ID] == _APPLICATION and data[_WAL_FLAG] == 1
    if sealed and data[_CHECKSUM] != _checksum(data):
        raise _damaged(path, "it has changed since it was exported")
    if missing := _TABLES - tables:
        raise _damaged(path, f"table {min(missing)} is missing")
    if copy.execute("pragma quick_check").fetchall() != [("ok",)]:
        raise _damaged(path, "its tables do not hold together")


def _checksum(data: bytes | bytearray) -> bytes:
    view = memoryview(data)
    return zlib.crc32(view[_CHECKSUM.stop :], zlib.crc32(view[: _CHECKSUM.start])).to_bytes(4)


def _contents(path: Path, copy: sqlite3.Connection) -> Contents:
    try:
        source = Record(copy)
        ids = [thread.id for thread in reversed(source.threads(limit=LAST_ROW))]
        threads = [Rows.read(source, thread) for thread in ids]
        for rows in threads:
            verify(source.history(rows.thread.id), rows)
        belongings = Belongings.read(source)
    except (RecordError, msgspec.MsgspecError, TypeError, ValueError, OverflowError) as error:
        raise _damaged(path, str(error).rstrip(".")) from None
    if not (threads or belongings.decisions or belongings.items):
        raise RecordError(f"{path} holds no thread.")
    return Contents(threads, belongings)


def _damaged(path: Path, cause: object) -> RecordError:
    return RecordError(f"{path} is damaged, or is not a run ({cause}). Nothing was imported.")

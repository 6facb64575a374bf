"""An index of what waits for a person, so that a long queue sorts and searches in SQL.

It is derived from the threads, and runs never write to it. A mark says at which row a thread was
read; one whose mark is missing or behind is read again. No decision relies on it.
"""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from stepgraph.record.database import Database
from stepgraph.record.migrations import MAY_WAIT
from stepgraph.record.models import Thread


class Entry(Struct):
    item: str
    thread: str
    graph: str
    checkpoint: str
    node: str
    since: float
    kind: str
    """`approval`, `action` or `question`; or `aside`, if a debugging fork has displaced it."""
    title: str
    gist: str
    approvable: int
    words: str = ""


class Filter(Struct, frozen=True):
    text: str = ""
    graph: str = ""
    kind: str = ""


_LISTED = ", ".join(Entry.__struct_fields__[:-1])
_INSERT = f"insert into sg_queue values ({', '.join('?' * len(Entry.__struct_fields__))})"
_THREAD = ", ".join(f"t.{name}" for name in Thread.__struct_fields__)
_UNREAD = f"""from sg_threads t where ({MAY_WAIT}) and not exists (
select 1 from sg_queue_marks m
where m.thread = t.id and m.thread_key = t.key and m.seen = t.last)"""
# A thread's other questions stay listed while one decision is being carried out.
_LEFT = f"""select thread from sg_queue_marks m where not exists (
select 1 from sg_threads t where t.key = m.thread_key and ({MAY_WAIT}))
and thread not in (select thread from sg_errands)"""
_MARK = """insert into sg_queue_marks values (?, ?, ?)
on conflict (thread) do update set thread_key = excluded.thread_key, seen = excluded.seen"""


class Queue:
    def __init__(self, db: Database) -> None:
        self._db = db

    def entries(self, wanted: Filter, limit: int, offset: int = 0) -> list[Entry]:
        """Oldest first, without those that have been decided."""
        test, parameters = _where(wanted)
        sql = f"select {_LISTED} from sg_queue where {test} order by since, item limit ? offset ?"
        return [Entry(*row) for row in self._db.rows(sql, *parameters, limit, offset)]

    def entry(self, item: str) -> Entry | None:
        sql = f"select {_LISTED} from sg_queue where item = ? and kind <> 'aside'"
        return next((Entry(*row) for row in self._db.rows(sql, item)), None)

    def count(self, wanted: Filter) -> int:
        test, parameters = _where(wanted)
        return int(self._db.rows(f"select count(*) from sg_queue where {test}", *parameters)[0][0])

    def graphs(self) -> list[str]:
        return [name for (name,) in self._db.rows("select distinct graph from sg_queue order by 1")]

    def unread(self, limit: int) -> list[Thread]:
        """The threads that may have something new waiting, those left longest first."""
        sql = f"select {_THREAD} {_UNREAD} order by updated limit ?"
        return [Thread(*row) for row in self._db.rows(sql, limit)]

    def put(self, read: Sequence[tuple[Thread, Sequence[Entry]]]) -> None:
        """Replaces threads' entries, unless a thread has changed since it was read."""
        unchanged = "select 1 from sg_threads where key = ? and last = ?"
        with self._db.writing("sg_queue"):
            for thread, entries in read:
                if self._db.rows(unchanged, thread.key, thread.last):
                    self._db.send("delete from sg_queue where thread = ?", [(thread.id,)])
                    self._db.send(_INSERT, list(map(msgspec.structs.astuple, entries)))
                    self._db.send(_MARK, [(thread.id, thread.key, thread.last)])

    def drop_departed(self) -> bool:
        """Forgets the threads that wait no longer, and tells whether there were any."""
        if departed := self._db.rows(_LEFT):
            with self._db.writing("sg_queue"):
                for table in ("sg_queue", "sg_queue_marks"):
                    self._db.send(f"delete from {table} where thread = ?", departed)
        return bool(departed)

    def withdraw(self, thread: str, item: str) -> None:
        """Takes an item out, until its thread has been read again."""
        with self._db.writing("sg_queue"):
            self._db.send("delete from sg_queue where item = ?", [(item,)])
            self._db.send("update sg_queue_marks set seen = 0 where thread = ?", [(thread,)])


def word_tests(column: str, text: str) -> tuple[list[str], list[str]]:
    """Tests that a case-folded column holds each word of a text, and their parameters."""
    escaped = text.casefold().replace("!", "!!").replace("%", "!%").replace("_", "!_")
    words = [f"%{word}%" for word in escaped.encode(errors="replace").decode().split()[:20]]
    return [f"{column} like ? escape '!'"] * len(words), words


def _where(wanted: Filter) -> tuple[str, list[str]]:
    tests, parameters = word_tests("words", wanted.text)
    tests += [
        "item not in (select item from sg_errands)",
        "kind = ?" if wanted.kind else "kind <> ?",
    ]
    parameters.append(wanted.kind or "aside")
    if wanted.graph:
        tests.append("graph = ?")
        parameters.append(wanted.graph)
    return " and ".join(tests), parameters

"""People's notes on steps, one for each checkpoint.

They lie outside the thread's log, so writing one takes no claim and cannot disturb a run.
"""

import time

from stepgraph.errors import UsageError
from stepgraph.record.models import LAST_ROW
from stepgraph.record.store import Record

_PUT = """insert into sg_notes values (?, ?, ?)
on conflict (id) do update set text = excluded.text, updated = excluded.updated"""


def read_notes(record: Record, thread: str) -> dict[int, str]:
    """A thread's notes by checkpoint number, in that order."""
    first = record.history(thread).thread.key << 32
    sql = "select id, text from sg_notes where id between ? and ? order by id"
    return {row - first: text for row, text in record.db.rows(sql, first, first + LAST_ROW)}


def write_note(record: Record, thread: str, checkpoint: int, text: str) -> None:
    """Replaces a checkpoint's note. Blank text deletes it."""
    with record.db.writing(thread):
        row = (record.history(thread).thread.key << 32) + checkpoint
        exists = "select 1 from sg_checkpoints where id = ?"
        if not (0 < checkpoint <= LAST_ROW and record.db.rows(exists, row)):
            raise UsageError(f"Thread {thread!r} has no checkpoint {checkpoint} to put a note on.")
        if text.strip():
            record.db.change(_PUT, [(row, text, time.time())])
        else:
            record.db.change("delete from sg_notes where id = ?", [(row,)])


def delete_note(record: Record, thread: str, checkpoint: int) -> None:
    write_note(record, thread, checkpoint, "")

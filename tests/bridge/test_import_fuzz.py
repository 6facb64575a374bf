"""However a SqliteSaver file is damaged, a thread comes in readable or is left out whole."""

import contextlib
import random
import shutil
import sqlite3

import msgpack
import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from stepgraph.bridge.importer import import_file
from stepgraph.record.store import Record
from tests.bridge import graphs
from tests.bridge.test_import import finish

ROUNDS = 100
STRANGERS = [None, True, -1, 2**63, 1.5, "", "é|:", b"", [], [None], [[]], {}, {"a": None}]


def with_a_stranger(value, chance):
    """The value, with one of its parts replaced or missing."""
    if not (isinstance(value, list | dict) and value) or chance.random() < 0.15:
        return chance.choice(STRANGERS)
    place = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.15:
        del value[place]
    else:
        value[place] = with_a_stranger(value[place], chance)
    return value


def damaged(cell, chance):
    kind = chance.random()
    if not isinstance(cell, bytes) or not cell or kind < 0.1:
        return chance.choice([None, 7, "", "x|y:z", "null", "[]", b"\xff"])
    if kind < 0.7 and not cell.startswith(b"{"):
        return msgpack.packb(with_a_stranger(msgpack.unpackb(cell), chance))
    at = chance.randrange(len(cell))
    return cell[:at] + (chance.randbytes(1) + cell[at + 1 :] if kind < 0.9 else b"")


def damage(file, chance):
    with contextlib.closing(sqlite3.connect(file)) as connection, connection:
        table, blob = chance.choice([("checkpoints", "checkpoint"), ("writes", "value")])
        found = connection.execute(f"select rowid, * from {table}")
        names = [column[0] for column in found.description]
        row = dict(zip(names, chance.choice(found.fetchall()), strict=True))
        name = blob if chance.random() < 0.6 else chance.choice(names)
        if name == "rowid":
            connection.execute(f"delete from {table} where rowid = ?", [row["rowid"]])
        else:
            change = f"update or ignore {table} set {name} = ? where rowid = ?"
            connection.execute(change, [damaged(row[name], chance), row["rowid"]])


@pytest.mark.parametrize("build", [graphs.uneven, graphs.fanning, graphs.nested])
def test_a_damaged_thread_is_readable_or_left_out(build, tmp_path):
    whole, file = tmp_path / "whole.sqlite", tmp_path / "damaged.sqlite"
    with SqliteSaver.from_conn_string(str(whole)) as saver:
        finish(build(checkpointer=saver))
    refused = 0
    for seed in range(ROUNDS):
        shutil.copy(whole, file)
        damage(file, random.Random(seed))
        with contextlib.closing(Record(":memory:")) as record:
            summary = import_file(file, record)
            assert {thread.id for thread in record.threads()} == set(summary.threads), seed
            for history in map(record.history, summary.threads):
                for checkpoint in history.checkpoints():
                    assert isinstance(history.values(checkpoint, inert=True), dict)
                history.moment().questions()
            refused += len(summary.skipped)
    assert 0 < refused < ROUNDS

"""Files damaged at random. With no checksum, only the importer's own checks are left."""

import contextlib
import random
import sqlite3

import pytest

from stepgraph.errors import RecordError
from stepgraph.record.store import Record
from stepgraph_studio.exchange import Omit, as_db, as_json, import_run, is_run_file
from stepgraph_studio.web.player.page import as_html
from tests.exchange.test_export import paused

ROUNDS = 60
ODD = [
    None,
    0,
    -1,
    1,
    3,
    2**32,
    2**62,
    1.5,
    "",
    "text",
    b"",
    b"\xc1",
    b"\x90",
    b"\x80",
    b"\xff" * 9,
]


def damage_bytes(file, chance):
    data = bytearray(file.read_bytes())
    filled = [at for at, byte in enumerate(data) if byte]
    at, size = chance.choice(filled), chance.choice([1, 1, 1, 4, 40])
    if chance.random() < 0.1:
        del data[at:]
    else:
        data[at : at + size] = chance.randbytes(size)
    file.write_bytes(data)


def damage_cell(file, chance):
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as db:
        tables = [
            name for (name,) in db.execute("select name from sqlite_master where type='table'")
        ]
        rows = [(name, row) for name in tables for row in db.execute(f"select * from {name}")]
        table = chance.choice(
            sorted({name for name, _ in rows}) + ["sg_checkpoints", "sg_tasks"] * 3
        )
        row = chance.choice([row for name, row in rows if name == table])
        columns = [column[1] for column in db.execute(f"pragma table_info({table})")]
        index = chance.choice([chance.randrange(len(row)), len(row) - 1])
        value, where = chance.choice(ODD), f"where {columns[0]} = ?"
        if isinstance(old := row[index], bytes) and old and chance.random() < 0.9:
            at = chance.randrange(len(old))
            value = (
                old[:at]
                + bytes([chance.choice([old[at] ^ 1, chance.randrange(256)])])
                + old[at + 1 :]
            )
        with contextlib.suppress(sqlite3.IntegrityError):
            if chance.random() < 0.1:
                db.execute(f"delete from {table} {where}", row[:1])
            else:
                db.execute(f"update {table} set {columns[index]} = ? {where}", (value, row[0]))


@pytest.mark.parametrize("damage", [damage_bytes, damage_cell])
def test_a_damaged_file_is_refused_whole_or_else_can_be_read(project, record, tmp_path, damage):
    paused(project)
    sound = bytearray(as_db(record, "t"))
    sound[68:72] = bytes(4)  # Without its application id, it has no checksum.
    file, refused = tmp_path / "damaged.db", 0
    for seed in range(ROUNDS):
        print("seed", seed)  # Shown if it fails.
        file.write_bytes(sound)
        damage(file, random.Random(seed))
        assert is_run_file(file)
        with contextlib.closing(Record(":memory:")) as target:
            before = target.db.connection.serialize()
            try:
                arrivals = import_run(file, target)
            except RecordError as error:
                assert "damaged.db" in str(error)
                assert target.db.connection.serialize() == before
                refused += 1
            else:  # A changed letter in a text is a sound file.
                for arrival in arrivals:
                    assert as_json(target, arrival.thread)
                    assert as_html(target, arrival.thread, Omit())
    assert refused > ROUNDS // 5


@pytest.mark.parametrize("runtime", ["stepgraph"])
@pytest.mark.parametrize(
    "sql",
    [
        "update sg_values set data = 'text'",
        "update sg_values set data = x''",
        "update sg_checkpoints set branch = 7",
        "update sg_tasks set opened = opened + 1",
        "update sg_threads set updated = 1e300",
        "update sqlite_master set sql = cast(x'ff' as text) where name = 'sg_runs'",
    ],
)
def test_rows_that_disagree_are_refused(project, record, tmp_path, sql):
    paused(project)
    (file := tmp_path / "damaged.db").write_bytes(as_db(record, "t"))
    Record(file).close()
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.executescript(f"pragma writable_schema = on; {sql}")
    assert is_run_file(file)
    with pytest.raises(RecordError, match="is damaged"):
        import_run(file, record)
    assert len(record.threads()) == 1

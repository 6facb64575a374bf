"""The server keeps a statement's plan, which must suit the tables as they will be."""

import random

SCANNED = "select seq_tup_read from pg_stat_xact_user_tables where relname = 'sg_values'"


def test_a_value_is_read_by_its_index_though_the_table_is_small(record):
    journal, data, stored = record.journal("t", "stepgraph"), b"", None
    for n in range(20):
        data += random.Random(n).randbytes(200)
        stored = journal.put(data, stored)
    journal.flush()
    record.db.rows("analyze sg_values")
    with record.db:
        before = record.db.rows(SCANNED)
        assert record.history("t").stored(stored.ref).data == data
        assert record.db.rows(SCANNED) == before

import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stepgraph.errors import RecordError
from stepgraph.record.codec import encode
from tests.record.kinds import seeded


def text(n, size=500):
    return random.Random(n).randbytes(size // 2).hex()


def store_all(record, versions):
    journal, near, refs = record.journal("t", "stepgraph"), None, []
    for version in versions:
        near = journal.put(encode(version), near)
        refs.append(near.ref)
    journal.mark("finished")
    journal.flush()
    return refs


def stored_bytes(record):
    return record.db.rows("select sum(length(data)) from sg_values")[0][0]


@settings(seeded, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(st.integers(0, 6), max_size=8), min_size=1, max_size=12), st.randoms())
def test_every_version_is_read_back_in_any_order(record, versions, rng):
    versions = [[text(n, 60) for n in version] for version in versions]
    pairs = list(zip(store_all(record, versions), versions, strict=True))
    rng.shuffle(pairs)
    history = record.history("t")
    assert [history.value(ref) for ref, _ in pairs] == [version for _, version in pairs]
    record.delete("t")


def test_a_growing_list_costs_little_more_than_its_last_version(record):
    messages = [text(n) for n in range(1000)]
    refs = store_all(record, (messages[:n] for n in range(1, 1001)))
    assert stored_bytes(record) < 1.2 * len(encode(messages))
    assert record.history("t").value(refs[-1]) == messages


def test_an_unchanged_value_is_stored_once(record):
    assert len(set(store_all(record, [text(0, 100_000)] * 50))) == 1
    assert stored_bytes(record) < 100_010


def test_reading_a_version_fetches_a_bounded_amount_however_long_the_thread(record, monkeypatch):
    versions = [{"fixed": text(0, 2000), "note": text(n, 40)} for n in range(3000)]
    refs = store_all(record, versions)
    assert stored_bytes(record) < 3000 * 200
    fetched, rows = [], record.db.rows
    monkeypatch.setattr(record.db, "rows", lambda *a: fetched.extend(found := rows(*a)) or found)
    for n in range(0, 3000, 97):
        history = record.history("t")
        fetched.clear()
        assert history.value(refs[n]) == versions[n]
        assert sum(len(row[-1]) for row in fetched) < 5 * len(encode(versions[n]))


@pytest.mark.parametrize(
    "damage",
    [
        "delete from sg_values where base is null",
        "delete from sg_values where base is not null",
        "update sg_values set data = substr(data, 1, 1) where base is not null",
        "update sg_values set base = id & 65535",
    ],
)
def test_a_broken_chain_is_a_record_error(record, damage):
    refs = store_all(record, ([text(n) for n in range(count)] for count in (3, 4, 5)))
    record.db.rows(damage)
    with pytest.raises(RecordError, match=r"Value \d"):
        record.history("t").value(refs[-1])

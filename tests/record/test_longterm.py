import asyncio
import contextlib
import sqlite3
import threading
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.embeddings import DeterministicFakeEmbedding
from langgraph.store import base as theirs
from langgraph.store.memory import InMemoryStore as TheirStore

from stepgraph.errors import CodecError, UnsupportedError, UsageError
from stepgraph.record import longterm
from stepgraph.record.longterm import (
    GetOp,
    InMemoryStore,
    PostgresStore,
    PutOp,
    RecordStore,
    SqliteStore,
)
from stepgraph.record.store import Record

labels = st.sampled_from(["a", "ab", "a-b", "b", "%", "é"])
namespaces = st.lists(labels, min_size=1, max_size=3).map(tuple)
patterns = st.lists(labels | st.just("*"), max_size=2).map(tuple)
numbers = st.integers(0, 3)
values = st.fixed_dictionaries(
    {"n": numbers, "in": st.fixed_dictionaries({"x": numbers}), "l": st.lists(numbers, max_size=1)}
)
tests = numbers | st.dictionaries(
    st.sampled_from(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]), numbers, min_size=1, max_size=2
)
filters = st.fixed_dictionaries(
    {},
    optional={"n": tests, "in": st.fixed_dictionaries({"x": tests}), "l": st.just([1])},
)


@dataclass
class Note:
    text: str


def letters(texts):
    return [[text.count(letter) for letter in "abc"] for text in texts]


def keys(items):
    return [item.key for item in items]


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def new_store(request, tmp_path):
    """Makes stores of one kind. Those that are not in memory share their items."""

    def new(**options):
        if request.param == "memory":
            return InMemoryStore(**options)
        kind = SqliteStore if request.param == "sqlite" else PostgresStore
        return stack.enter_context(kind.from_conn_string(place, **options))

    on_server = request.param == "postgres"
    place = request.getfixturevalue("postgres_url") if on_server else str(tmp_path / "s.db")
    with contextlib.ExitStack() as stack:
        yield new


@pytest.fixture
def store(new_store):
    return new_store()


@settings(
    derandomize=True,
    deadline=None,
    max_examples=100,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.tuples(namespaces, st.sampled_from("xy"), values), max_size=12),
    patterns,
    patterns,
    filters,
    numbers,
)
def test_searches_and_listings_match_langgraph(store, puts, prefix, suffix, filter, n):
    def observe(store):
        for put in puts:
            store.put(*put)
        found = store.search(prefix, filter=filter, limit=4, offset=n // 2)
        return (
            [(item.namespace, item.key, item.value, item.score) for item in found],
            store.list_namespaces(prefix=prefix, max_depth=n or None),
            store.list_namespaces(suffix=suffix, offset=n // 2, limit=3),
        )

    store.db.rows("delete from sg_items")
    store._order = InMemoryStore._order  # That of the store it is compared with.
    assert observe(store) == observe(TheirStore())


@pytest.mark.parametrize(
    "fields", [None, ["title"], ["pages[*].text"], ["pages[-1]"], ["{title,meta.note}"], ["meta.*"]]
)
def test_ranking_by_meaning_matches_langgraph(new_store, fields):
    def rank(kind):
        store = kind(
            index={"dims": 8, "embed": DeterministicFakeEmbedding(size=8), "fields": fields}
        )
        for n in range(5):
            pages = [{"text": f"first {n}"}, {"text": f"last {n}"}]
            value = {"title": f"title {n}", "pages": pages, "meta": {"note": f"note {n}"}}
            store.put(("docs",), str(n), value, index=False if n == 2 else None)
        return store.search(("docs",), query="title 3")

    ours, expected = rank(new_store), rank(TheirStore)
    assert keys(ours) == keys(expected)
    assert [i.score for i in ours] == pytest.approx([i.score for i in expected], abs=1e-6)


def test_the_async_twins_work_with_an_async_embedder(new_store):
    async def embed(texts):
        return letters(texts)

    async def use(store):
        await store.aput(("n",), "a", {"text": "aaa"})
        await store.aput(("n",), "b", {"text": "bbb"})
        assert keys(await store.asearch(("n",), query="a")) == ["a", "b"]
        await store.adelete(("n",), "a")
        assert await store.aget(("n",), "a") is None
        assert await store.alist_namespaces() == [("n",)]

    store = new_store(index={"embed": embed, "fields": ["text"]})
    asyncio.run(use(store))
    with pytest.raises(UsageError, match="aput"):
        store.put(("n",), "c", {"text": "c"})


def test_a_store_shares_a_database_with_a_record_and_is_read_inert(source):
    with RecordStore.from_conn_string(source) as store:
        store.setup()
        store.put(("user", "1"), "old", {"note": Note("Likes TEA"), "at": (1, 2)})
        store.put(("user", "1"), "new", {"note": "coffee"})
        assert store.get(("user", "1"), "old").value == {"note": Note("Likes TEA"), "at": (1, 2)}
    record = Record(source)
    reader = RecordStore(record.db)
    assert keys(reader.browse()) == ["new", "old"]
    (item,) = reader.browse(("user",), "tea")
    assert (item.value["note"].name, item.value["note"].fields) == ("Note", {"text": "Likes TEA"})
    reader.close()
    assert record.threads() == []
    record.close()


def test_a_store_takes_a_given_connection():
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        SqliteStore(connection).put(("n",), "k", {})
        assert keys(SqliteStore(connection).search(())) == ["k"]


def test_an_item_is_a_copy_and_keeps_its_creation_time(store):
    store.put(("n",), "k", {"list": [1]})
    first = store.get(("n",), "k")
    first.value["list"].append(2)
    assert store.get(("n",), "k").value == {"list": [1]}
    store.put(("n",), "k", {})
    second = store.get(("n",), "k")
    assert first.created_at == second.created_at < second.updated_at


def test_items_expire_unless_they_are_read(new_store, monkeypatch):
    minute = 0
    monkeypatch.setattr(longterm, "_now", lambda: minute * 60_000_000)
    store = new_store(ttl={"default_ttl": 10})
    for key in ("read", "peeked"):
        store.put(("n",), key, {})
    store.put(("n",), "kept", {}, ttl=None)
    minute = 8
    store.get(("n",), "read")
    store.get(("n",), "peeked", refresh_ttl=False)
    minute = 12
    assert sorted(keys(store.browse())) == ["kept", "read"]
    minute = 19
    assert store.get(("n",), "read") is None
    assert store.sweep_ttl() == 2


def test_a_batch_is_written_whole_or_not_at_all(store):
    with pytest.raises(CodecError, match="item 'bad'"):
        store.batch([PutOp(("n",), "good", {}), PutOp(("n",), "bad", {"f": print})])
    assert store.batch([theirs.PutOp(("n",), "k", {}), GetOp(("n",), "k")]) == [None, None]
    assert keys(store.search(())) == ["k"]


def test_an_order_filter_passes_over_items_without_the_field(store):
    for key, value in {"none": {}, "text": {"n": "x"}, "high": {"n": "10"}}.items():
        store.put(("n",), key, value)
    assert keys(store.search(("n",), filter={"n": {"$gt": 9}})) == ["high"]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda s: s.put((), "k", {}), UsageError, "at least one label"),
        (lambda s: s.put(("a.b",), "k", {}), UsageError, "periods"),
        (lambda s: s.put("users", "k", {}), UsageError, "tuple of labels"),
        (lambda s: s.put(("n",), "k", "text"), UsageError, "must be a dict"),
        (lambda s: s.search(("n",), filter={"n": {"$in": [1]}}), UsageError, r"\$in"),
        (lambda s: InMemoryStore(index={"embed": letters, "hnsw": 1}), UnsupportedError, "hnsw"),
        (lambda s: InMemoryStore(index={"dims": 3}), UsageError, "needs `embed`"),
    ],
)
def test_a_bad_call_names_its_cause(store, call, error, words):
    with pytest.raises(error, match=words):
        call(store)


def test_the_sweeper_runs_until_the_store_is_closed(new_store, monkeypatch):
    store, swept = new_store(ttl={"sweep_interval_minutes": 1e-5}), threading.Event()
    monkeypatch.setattr(store, "sweep_ttl", swept.set)
    before = set(threading.enumerate())
    store.start_ttl_sweeper()
    (sweeper,) = set(threading.enumerate()) - before
    assert swept.wait(20)
    store.close()
    sweeper.join(20)
    assert not sweeper.is_alive()

import contextlib
import subprocess
import sys
import traceback
from pathlib import Path

import psycopg
import psycopg_pool
import pytest

from stepgraph import PostgresSaver, PostgresStore, RecordError, StepgraphError, UsageError
from stepgraph.record.decisions import Decisions
from stepgraph.record.store import Record
from tests.engine.graphs import THREAD, line, say
from tests.record import logs
from tests.services.postgres import PASSWORD


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("postgresql://tester:xyzzy@{at}/postgres", "password authentication failed"),
        ("postgres://tester@{at}/postgres?password=xyzzy", "password authentication failed"),
        ("host=127.0.0.1 port={port} user=tester password=xyzzy", "authentication failed"),
        ("postgresql://tester:{password}@{at}/absent", '"absent" does not exist'),
        ("postgresql://tester:xyzzy@xyzzy@{at}/postgres", "%40"),
        ("postgresql://tester:xyzzy/xyzzy@{at}/postgres", "%2F"),
        ("postgresql://tester:xyzzy%zz@{at}/postgres", "%25"),
        ("postgresql://tester:xyzzy@{at}/postgres?colour=red", "cannot be read"),
        ("postgresql+psycopg://tester:xyzzy@{at}/postgres", "starts with postgresql://"),
        (" postgresql://tester:xyzzy@{at}/postgres", "starts with postgresql://"),
    ],
)
def test_a_bad_address_names_its_cause_and_never_its_password(postgres, given, words):
    source = given.format(at=f"127.0.0.1:{postgres.port}", port=postgres.port, password=PASSWORD)
    with pytest.raises(StepgraphError, match=words) as caught:
        Record(source)
    report = "".join(traceback.format_exception(caught.value))
    assert "xyzzy" not in report and PASSWORD not in report


def test_a_url_made_into_a_path_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="starts with postgresql://"):
        Record(Path("postgresql://tester:xyzzy@127.0.0.1/runs"))
    with pytest.raises(UsageError, match="starts with postgresql://"):
        PostgresSaver("runs.db")
    assert list(tmp_path.iterdir()) == []


def test_psycopg_is_imported_only_for_a_url_which_says_what_to_install(postgres_url):
    code = """if True:
        import sys
        from stepgraph import InMemorySaver, PostgresSaver, PostgresStore
        import stepgraph_studio.cli
        InMemorySaver()
        assert "psycopg" not in sys.modules
        sys.modules["psycopg"] = None
        PostgresSaver(input())"""
    done = subprocess.run(
        [sys.executable, "-c", code], input=postgres_url, capture_output=True, text=True
    )
    assert done.stderr.strip().endswith('pip install "stepgraph[postgres]"')


@pytest.mark.parametrize("opener", [psycopg.connect, psycopg_pool.ConnectionPool])
def test_a_connection_or_pool_stands_for_its_address_and_stays_open(record, opener):
    with opener(record.db.source) as theirs:
        with PostgresSaver(theirs) as saver, contextlib.closing(PostgresStore(theirs)) as store:
            line(a=say("a")).compile(saver, store=store).invoke({}, THREAD)
        assert not theirs.closed
    assert record.thread("t").status == "finished"


def test_a_subgraph_with_its_own_saver_on_the_same_database_joins_its_parents_thread(record):
    with PostgresSaver(record.db.source) as one, PostgresSaver(record.db.source) as other:
        inner = line(b=say("b")).compile(other)
        graph = line(a=lambda state: inner.invoke({}, THREAD)).compile(one)
        assert graph.invoke({}, THREAD) == {"seen": ["b"]}


def test_records_in_two_schemas_share_neither_threads_nor_claims(postgres, record):
    postgres.sql("create schema staging; create table staging.checkpoints ()", record.db.source)
    with contextlib.closing(Record(f"{record.db.source}?options=-csearch_path%3Dstaging")) as other:
        logs.thread(other)
        with record.claim("t"), other.claim("t"):
            assert record.threads() == []


def test_a_role_that_may_only_read_opens_a_record_and_is_told_when_it_writes(postgres, record):
    logs.thread(record)
    grant = "create role reader login password 'reader'; grant pg_read_all_data to reader"
    postgres.sql(grant)
    url = record.db.source.replace(f"tester:{PASSWORD}", "reader:reader")
    with contextlib.closing(Record(url)) as own:
        assert own.history("t").moment().root is not None
        with pytest.raises(RecordError, match="permission denied"):
            own.rename("t", "Mine")


@pytest.mark.parametrize("sql", ["delete from sg_decisions", "update sg_decisions set reason = ''"])
def test_the_server_refuses_to_change_the_decision_log(record, sql):
    logs.decision(record, "t")
    with pytest.raises(RecordError, match="only ever added to"), record.db:
        record.db.send(sql, [()])
    assert len(Decisions(record.db).search("approved")) == 1

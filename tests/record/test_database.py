import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from stepgraph.errors import RecordError
from stepgraph.record.store import Record
from tests.record import logs, processes


def sqlite_file(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("create table invoices (id)", "another program's database"),
        ("create table checkpoints (id); create table writes (id)", "stepgraph import"),
        ("create table sg_format (version); insert into sg_format values (999)", "Upgrade"),
        (None, "not a Stepgraph record"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_and_left_untouched(tmp_path, script, words):
    path = tmp_path / "other.db"
    sqlite_file(path, script) if script else path.write_text("name,price\n" * 100)
    before = path.read_bytes()
    with pytest.raises(RecordError, match=words):
        Record(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_is_refused_by_name(tmp_path):
    with pytest.raises(RecordError, match=tmp_path.name):
        Record(tmp_path)


def test_a_file_cut_short_is_a_record_error(tmp_path):
    path = tmp_path / "runs.db"
    with contextlib.closing(Record(path)) as record:
        logs.thread(record, text="x" * 100_000)
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(RecordError, match=r"runs\.db"), contextlib.closing(Record(path)) as record:
        record.history("t").moment()


def test_a_given_connection_keeps_its_tables_and_stays_open(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "app.db")) as connection:
        connection.row_factory = sqlite3.Row
        connection.execute("create table invoices (id)")
        record = Record(connection)
        logs.thread(record)
        record.close()
        assert connection.execute("select count(*) from invoices").fetchone()[0] == 0
    with contextlib.closing(Record(tmp_path / "app.db")) as record:
        assert record.thread("t") is not None


def test_a_failed_transaction_undoes_the_ones_inside_it(record):
    with pytest.raises(ZeroDivisionError), record.db:
        logs.thread(record)
        raise ZeroDivisionError
    assert record.threads() == []


def test_processes_create_and_fill_one_record_together(source):
    code = """if True:
        import sys
        from stepgraph.record.store import Record
        from tests.record import logs
        print(flush=True)
        sys.stdin.read()
        record = Record(sys.argv[1])
        for n in range(10):
            logs.thread(record, sys.argv[2], n=n)"""
    with contextlib.ExitStack() as stack:
        started = [processes.start(code, source, n) for n in range(4)]
        for process in started:
            stack.enter_context(process)
        for process in started:
            process.stdout.readline()
        for process in started:
            process.stdin.close()
    assert [process.returncode for process in started] == [0] * 4
    with contextlib.closing(Record(source)) as record:
        assert [len(record.history(str(n)).checkpoints()) for n in range(4)] == [10] * 4


def test_a_newer_format_is_refused(record):
    with record.db:
        record.db.send("insert into sg_format values (?)", [(999,)])
    with pytest.raises(RecordError, match=r"format 999.*Upgrade"):
        Record(record.db.source)


@pytest.mark.parametrize("scopes", [("t", "t"), ("t", None), (None, None)])
def test_a_transaction_keeps_other_writers_out_between_its_read_and_its_write(record, scopes):
    def count_up(scope):
        with contextlib.closing(Record(record.db.source)) as own:
            for _ in range(20):
                with own.db.writing(scope) if scope else own.db:
                    own.rename("t", own.thread("t").title + "x")

    logs.thread(record)
    with ThreadPoolExecutor() as pool:
        list(pool.map(count_up, scopes))
    assert record.thread("t").title == "x" * 40


def test_the_stamp_changes_only_when_another_connection_commits(record):
    before = record.db.stamp()
    logs.thread(record)
    assert record.db.stamp() == before
    with contextlib.closing(Record(record.db.source)) as other:
        logs.thread(other, "u")
    assert record.db.stamp() != before


def test_any_text_is_kept_and_found_as_it_is(record):
    names = ["a", "a\0", "a\0b", "a\1", "a\1\1", "a\1\2", "? $1 %s '; --", "École 🙂", "\\"]
    for name in names:
        logs.thread(record, name)
    assert [record.thread(name).id for name in names] == names
    assert record.db.rows("select id from sg_threads order by id") == [(n,) for n in sorted(names)]
    assert [thread.id for thread in record.threads(search="ÉCOLE")] == ["École 🙂"]
    with pytest.raises(RecordError, match="surrogates"):
        record.thread("\ud800")


def test_times_and_large_values_keep_every_bit(record):
    data = bytes(range(256)) * 40_000
    thread = logs.thread(record, data=data).thread
    history = record.history("t")
    assert history.thread == thread
    assert history.values(history.moment().root) == {"data": data}


def test_a_saver_that_is_dropped_unclosed_or_cannot_open_says_nothing(tmp_path):
    code = f"""if True:
        import contextlib, gc, sys, warnings
        from stepgraph import InMemorySaver, RecordError, SqliteSaver
        sys.stderr = sys.stdout
        warnings.simplefilter("always")
        InMemorySaver(), SqliteSaver({str(tmp_path / "runs.db")!r})
        with contextlib.suppress(RecordError):
            SqliteSaver({str(tmp_path)!r})
        gc.collect()"""
    assert processes.run(code) == b""

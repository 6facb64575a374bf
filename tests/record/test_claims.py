import contextlib

import pytest

from stepgraph.errors import ThreadBusyError
from stepgraph.record.store import Record
from tests.record import processes

HOLD = """if True:
    import sys
    from stepgraph.record.store import Record
    with Record(sys.argv[1]).claim("t"):
        print("held", flush=True)
        sys.stdin.read()"""


def take(record, thread):
    with record.claim(thread):
        return record.is_busy(thread)


def test_a_claim_keeps_out_other_writers_of_that_thread_only(record):
    with contextlib.closing(Record(record.db.source)) as other, record.claim("t"):
        with pytest.raises(ThreadBusyError, match="'t' is busy"):
            take(other, "t")
        with pytest.raises(ThreadBusyError):
            other.delete("t")
        assert take(other, "u")
    assert not record.is_busy("t")


def test_a_claim_holds_across_processes_and_is_free_once_its_process_dies(record):
    with processes.start(HOLD, record.db.source) as holder:
        assert holder.stdout.readline().strip() == b"held"
        assert record.is_busy("t")
        with pytest.raises(ThreadBusyError):
            take(record, "t")
        assert take(record, "u")
        holder.kill()
    while record.is_busy("t"):  # A server takes a moment to see that the process has gone.
        pass
    assert take(record, "t")


def test_looking_at_or_releasing_other_threads_does_not_drop_a_claim(record):
    look = f"""if True:
        from stepgraph.record.store import Record
        print(Record({record.db.source!r}).is_busy("t"))"""
    with record.claim("t"):
        with contextlib.closing(Record(record.db.source)) as other:
            assert not other.is_busy("u") and take(other, "u")
        assert processes.run(look).strip() == b"True"
    assert processes.run(look).strip() == b"False"

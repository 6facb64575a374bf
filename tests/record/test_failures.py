import pytest

from stepgraph.record import codec
from stepgraph.record.failures import failure_of


def users_node():
    codec.encode(print)


def raised():
    with pytest.raises(Exception, match="cannot be stored") as caught:
        users_node()
    return caught.value


def chained():
    error = ValueError("outer")
    error.__cause__ = raised()
    return error


@pytest.mark.parametrize("make", [raised, chained, lambda: ExceptionGroup("many", [raised()])])
def test_a_traceback_shows_the_users_frames_and_not_ours(make):
    traceback = failure_of(make()).traceback
    assert "users_node" in traceback
    assert "codec.py" not in traceback


def test_a_failure_holds_no_secret(secret):
    failure = failure_of(ValueError(f"bad key {secret}"))
    assert (failure.type, failure.message) == ("ValueError", "bad key [secret]")
    assert secret not in failure.traceback


def test_an_error_that_cannot_be_printed_is_still_recorded():
    class MuteError(Exception):
        def __str__(self):
            raise RuntimeError

    assert failure_of(MuteError()).type == "MuteError"

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepgraph.record import delta
from stepgraph.record.codec import encode
from tests.record.kinds import seeded


def patched(old, new):
    """Checks the difference, and returns the number of bytes in it."""
    buffer, splices = bytearray(old), delta.diff(old, new)
    delta.apply(buffer, splices)
    assert buffer == new
    return sum(len(data) for _, _, data in splices)


def lines(count, seed=0):
    rng = random.Random(seed)
    return [{"role": "user", "content": rng.randbytes(100).hex()} for _ in range(count)]


scraps = st.lists(st.sampled_from([b"\xdc", b"\xdb", b"\0", b"ab" * 20]), max_size=8).map(b"".join)


@seeded
@given(scraps | st.binary(), scraps | st.binary())
def test_a_difference_turns_any_bytes_into_any_others(old, new):
    patched(old, new)


@seeded
@given(
    st.sampled_from([encode(lines(40)), b"\0" * 9000, b"abc" * 3000]),
    st.lists(st.tuples(st.integers(0, 9000), st.integers(0, 2000), st.binary()), max_size=6),
)
def test_a_difference_survives_edits_anywhere(old, edits):
    new = bytearray(old)
    for start, length, data in edits:
        new[start : start + length] = data
    patched(old, bytes(new))


@pytest.mark.parametrize(
    "change",
    [
        lambda old, one: [*old, one],
        lambda old, one: [one, *old],
        lambda old, one: [*old[:500], one, *old[500:]],
        lambda old, one: [*old[:500], one, *old[501:]],
        lambda old, one: [*old[1:], one],
        lambda old, one: [one, *old[:100], *old[900:]],
        lambda old, one: old[:15],
    ],
    ids=["append", "prepend", "insert", "replace", "slide", "cut", "truncate"],
)
def test_a_difference_is_about_the_size_of_the_change(change):
    old, (one,) = lines(1000), lines(1, seed=1)
    assert patched(encode(old), encode(change(old, one))) < 3 * len(encode(one))

import collections
import contextlib
import dataclasses
import datetime as dt
import io
import sys
import threading
import time
import types
from typing import NamedTuple

import msgpack
import numpy as np
import pydantic
import pytest
from dateutil import tz
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from stepgraph.errors import CodecError
from stepgraph.record.codec import Foreign, decode, decode_inert, encode
from tests.record import kinds, processes
from tests.record.kinds import same, seeded

CATALOGUE = kinds.catalogue()


def check_round_trip(value):
    data = encode(value)
    assert same(decode(data), value)
    assert encode(decode(data)) == data
    assert encode(decode(data), known=True) == data
    assert encode(decode_inert(data)) == data


@seeded
@given(kinds.values)
def test_a_value_keeps_its_type_value_and_bytes_at_any_depth(value):
    check_round_trip(value)


@pytest.mark.parametrize("value", CATALOGUE, ids=lambda value: type(value).__name__)
def test_each_kind_of_value_is_kept(value):
    check_round_trip(value)


def test_a_fresh_process_reads_the_same_values_and_writes_the_same_bytes():
    code = """if True:
        import sys
        from stepgraph.record.codec import decode, encode
        from tests.record import kinds
        assert kinds.same(decode(sys.stdin.buffer.read()), kinds.catalogue())
        sys.stdout.buffer.write(encode(kinds.catalogue()))"""
    assert processes.run(code, encode(CATALOGUE)) == encode(CATALOGUE)


def test_a_process_without_the_classes_reads_inert_data_and_imports_none_of_them():
    code = """if True:
        import sys
        from stepgraph.record.codec import decode_inert, encode
        sys.stdout.buffer.write(encode(decode_inert(sys.stdin.buffer.read())))
        assert not {"tests", "numpy", "pydantic", "langchain_core"} & sys.modules.keys()"""
    assert processes.run(code, encode(CATALOGUE)) == encode(CATALOGUE)


def test_a_fresh_process_finds_messages_and_classes_made_in_functions():
    make = """if True:
        import dataclasses, sys
        from stepgraph.record.codec import decode, encode
        def make():
            @dataclasses.dataclass
            class Local:
                n: int
            return Local
        First = make()
    """
    write = """
        from langchain_core.messages import AIMessage
        sys.stdout.buffer.write(encode([First(1), AIMessage("hi")]))"""
    read = """
        data = sys.stdin.buffer.read()
        local, message = decode(data)
        assert local == First(1) and encode([local, message]) == data
        print(message.content)"""
    assert processes.run(make + read, processes.run(make + write)).strip() == b"hi"


def test_classes_with_one_name_stay_apart():
    first, second = (dataclasses.make_dataclass("Twin", ["n"]) for _ in range(2))
    assert [type(value) for value in decode(encode([first(1), second(2)]))] == [first, second]


def test_the_inert_form_names_the_class_and_its_fields():
    model, pair = decode_inert(encode([kinds.Model(item=(1,), other=2), kinds.Pair(1)]))
    assert (model.name, model.fields) == ("Model", {"item": (1,), "aliased": 0, "other": 2})
    assert (pair.name, pair.fields) == ("Pair", {"left": 1, "right": 0})


def test_the_text_of_a_message_is_kept_as_plain_text():
    texts = [AIMessage(text).text for text in ("b", "aa")]
    assert encode([texts, set(texts)]) == encode([["b", "aa"], {"b", "aa"}])


@pytest.mark.parametrize("cls", [kinds.Plain, kinds.Model])
def test_reading_a_cached_property_is_no_change(cls):
    value = cls(item=1)
    before = encode(value)
    assert value.lock
    assert encode(value) == before


@pytest.fixture
def module(monkeypatch):
    """Makes a class the one that the module `shop` holds."""
    shop = types.ModuleType("shop")
    monkeypatch.setitem(sys.modules, "shop", shop)

    def hold(cls):
        cls.__module__, cls.__qualname__ = "shop", "Order"
        shop.Order = cls
        return cls

    return hold


def test_a_class_that_has_gained_a_field_gets_its_default(module):
    class Longer(NamedTuple):
        new: int = 7
        n: int = 0

    field = ("new", int, dataclasses.field(default=7))
    for old, new in [
        (collections.namedtuple("Order", "n"), Longer),
        (
            dataclasses.make_dataclass("Order", ["n", ("lost", int, 0)], slots=True),
            dataclasses.make_dataclass("Order", ["n", field], slots=True),
        ),
        (
            pydantic.create_model("Order", n=int),
            pydantic.create_model("Order", n=int, new=(int, 7)),
        ),
    ]:
        data = encode(module(old)(n=1))
        module(new)
        value = decode(data)
        assert (type(value), value.n, value.new) == (new, 1, 7)


def test_a_class_is_found_after_its_script_became_a_module():
    assert decode(encode(Foreign("dataclass", "__main__:Mixed", {"item": 1}))).item == 1


def test_rebuilding_runs_no_constructor_validator_or_setter(module):
    calls = []

    @module
    @dataclasses.dataclass
    class Order:
        n: int

        def __post_init__(self):
            calls.append("init")

        hook = property(fset=lambda *_: calls.append("setter"))

    assert decode(encode(Foreign("dataclass", "shop:Order", {"n": 1, "hook": 2}))).n == 1
    assert calls == []


def looped():
    value = []
    value.append(value)
    return value


def validation_error():
    with pytest.raises(pydantic.ValidationError) as caught:
        kinds.Page[int](items=["x"])
    return caught.value


@pytest.mark.parametrize("wrap", [lambda v: v, lambda v: {"a": (kinds.Plain([v]),)}])
@pytest.mark.parametrize(
    ("value", "words"),
    [
        (threading.Lock(), "lock cannot be stored"),
        (lambda: 1, "function cannot be stored"),
        (object(), "object cannot be stored"),
        (int, "type cannot be stored"),
        (io.StringIO(), "StringIO cannot be stored"),
        (time.gmtime(0), "struct_time cannot be stored"),
        (np.ma.array([1]), "MaskedArray cannot be stored"),
        (validation_error(), "ValidationError cannot be stored"),
        (dt.datetime(2024, 1, 1, tzinfo=tz.tzstr("EST5EDT")), "tzstr cannot be stored"),
        (memoryview(b"x"), "memoryview"),
        (collections.defaultdict(lambda: 1), "factory"),
        (looped(), "contains itself"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_cannot_be_kept_is_refused_by_name(value, words, wrap):
    with pytest.raises(CodecError, match=words):
        encode(wrap(value))
    assert decode(encode([1])) == [1]


@pytest.mark.parametrize("depth", [200, 500, 1000, 1030])
def test_deep_nesting_is_either_kept_or_refused(depth):
    value = 0
    for _ in range(depth):
        value = (value,)
    try:
        data = encode(value)
    except CodecError:
        assert depth > 200
    else:
        assert encode(decode(data)) == data


@pytest.mark.parametrize("kind", ["model", "enum", "error", "dataclass", "namedtuple", "subclass"])
@pytest.mark.parametrize("name", ["builtins:print", "io:StringIO", "this:s", "builtins:list[int]"])
def test_a_name_in_a_record_is_neither_imported_nor_called(kind, name, capsys):
    data = encode(Foreign(kind, name, [["called"], {}]))
    with pytest.raises(CodecError, match="loaded no such"):
        decode(data)
    assert decode_inert(data).qualified == name
    assert "this" not in sys.modules
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xc1",
        encode([1, 2])[:-1],
        encode(1) + encode(2),
        msgpack.packb([msgpack.ExtType(100, b"tuple")]),
        msgpack.packb({msgpack.ExtType(99, b"tuple"): []}),
        encode(Foreign("fixed", "eval", "1")),
        encode(Foreign("fixed", "bytearray", 10**6)),
        encode(Foreign("fixed", "tzfile", "../zoneinfo/UTC")),
    ],
)
def test_bytes_that_are_no_value_are_refused(data):
    for read in (decode, decode_inert):
        with pytest.raises(CodecError):
            read(data)


@pytest.mark.filterwarnings("ignore")
@seeded
@given(st.lists(st.tuples(st.integers(0, 999), st.binary(max_size=2)), min_size=1, max_size=2))
def test_damaged_bytes_raise_nothing_but_codec_errors_and_import_nothing(damage):
    whole = [encode(value) for value in CATALOGUE[::4]]
    packages = {name.partition(".")[0] for name in sys.modules}
    for data in whole:
        for position, replacement in damage:
            at = position % len(data)
            data = data[:at] + replacement + data[at + 1 :]
        for read in (decode, decode_inert):
            with contextlib.suppress(CodecError):
                read(data)
    assert {name.partition(".")[0] for name in sys.modules} <= packages | {"tzdata"}

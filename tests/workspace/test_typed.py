import dataclasses
import datetime
import decimal
import enum
import json
from typing import Annotated, Any, Literal, TypedDict
from zoneinfo import ZoneInfo

import numpy
import pytest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from pydantic import BaseModel, BeforeValidator, Field, SecretStr

from stepgraph.errors import UsageError
from stepgraph.record import codec
from stepgraph_studio.analysis import plain
from stepgraph_studio.workspace.worker.typed import fit


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Order(BaseModel):
    count: int = Field(gt=0)
    key: SecretStr = SecretStr("s")
    extra: Any = None


class Rush(Order):
    by: str = "air"
    via: Annotated[list[str], BeforeValidator(lambda v: v.split() if type(v) is str else v)] = []


@dataclasses.dataclass(frozen=True)
class Point:
    x: float
    tags: Any = ()


class Row(TypedDict):
    name: str
    colour: Colour


type Many[T] = list[T]


def noon(day):
    return datetime.datetime(2024, 1, day, 12, tzinfo=ZoneInfo("Europe/Oslo"))


def edited(old, hint, before, after):
    text = plain.to_text(codec.decode_inert(codec.encode(old)))
    assert before in text
    return fit(json.loads(text.replace(before, after, 1)), old, hint, "key")


ODD = {(1, 2): {b"\xff"}, 1: float("nan"), "1": decimal.Decimal("1.10")}
CHAT = [HumanMessage("hi", id="1"), AIMessage("yes", id="2")]


@pytest.mark.parametrize(
    ("old", "hint", "before", "after", "expected"),
    [
        (Rush(count=7, extra=ODD), Order, "7", "8", Rush(count=8, extra=ODD)),
        (Rush(count=1), Order, "[]", '"a b"', Rush(count=1, via=["a", "b"])),
        ([Point(1.5, ODD)], Any, "1.5", "2.5", [Point(2.5, ODD)]),
        ([Point(1.5)], list, "[{", '[{"x": 3.0}, {', [Point(3.0), Point(1.5)]),
        ({3: (1, 2)}, dict, "2]", '5], "4": 1.0', {3: (1, 5), 4: 1.0}),
        (frozendict(a=(1,)), Any, "1", "2", frozendict(a=(2,))),
        (None, frozendict[str, Colour], "null", '{"a": "red"}', frozendict(a=Colour.RED)),
        ([], Many[Colour], "[]", '["red"]', [Colour.RED]),
        ({"a"}, set[str], '"a"', '"a", "b"', {"a", "b"}),
        (noon(1), Any, "01T", "02T", noon(2)),
        (Colour.RED, Colour | None, "red", "blue", Colour.BLUE),
        (None, Order | None, "null", '{"count": 1}', Order(count=1)),
        (
            [],
            list[Row],
            "[]",
            '[{"name": "", "colour": "red"}]',
            [{"name": "", "colour": Colour.RED}],
        ),
        (numpy.array([1, 2], "int8"), Any, "2", "3", numpy.array([1, 3], "int8")),
        (CHAT, list[AnyMessage], "yes", "no", [CHAT[0], AIMessage("no", id="2")]),
    ],
)
def test_an_edit_changes_only_what_was_typed(old, hint, before, after, expected):
    assert codec.encode(edited(old, hint, before, after)) == codec.encode(expected)


def test_a_new_message_is_written_with_a_role():
    added = edited(CHAT, list, "}]", '}, {"role": "user", "content": "more"}]')
    assert added == [*CHAT, HumanMessage("more")]


@pytest.mark.parametrize(
    ("old", "hint", "before", "after", "cause"),
    [
        (Order(count=1), Order, "1", "0", r"key\.count: .*greater than 0"),
        (Order(count=1), Order, "count", "cont", "nearest name is 'count'"),
        ([1], list[int], "1", '"1"', r"key\[0\]: .*valid integer"),
        ("a", Literal["a", "b"], "a", "c", "'a' or 'b'"),
        (1, Annotated[int, Field(le=5)], "1", "6", "less than or equal"),
        ([], list[Row], "[]", '[{"name": ""}]', "colour: this field is required"),
    ],
)
def test_an_edit_that_fails_the_schema_names_the_place(old, hint, before, after, cause):
    with pytest.raises(UsageError, match=cause):
        edited(old, hint, before, after)


def test_json_keeps_numbers_exact_and_refuses_a_repeated_key():
    text = "[1.0, NaN, 123456789012345678901234567890]"
    assert plain.to_text(plain.parse(text, "It")) == text
    with pytest.raises(UsageError, match="twice"):
        plain.parse('{"a": 1, "a": 2}', "It")

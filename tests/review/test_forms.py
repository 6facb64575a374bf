"""Forms from schemas and from values, and what the log's export makes of text."""

import csv
import datetime
import io
import json
from typing import Literal

import pytest
from pydantic import BaseModel

from stepgraph.record.decisions import Decision
from stepgraph_studio.review import exports, schemas
from stepgraph_studio.review.forms import Form
from stepgraph_studio.review.requests import read_question


def name(*path):
    return json.dumps(path)


def faults(form):
    form.check()
    return {control.path: control.error for control in form.tree.walk() if control.error}


def editing(value):
    return Form(schemas.infer(value), {}, value)


def test_what_was_not_typed_in_stays_exact_and_what_was_keeps_its_type():
    value = {"big": 2**70 + 1, "none": None, "rate": 1.5, "zip": "007", "text": "a\r\nb", "n": 1}
    form = editing(value)
    form.take({name("rate"): "2", name("zip"): "010", name("text"): "a\nc", name("n"): " 5 "})
    assert faults(form) == {}
    assert repr(form.value) == repr(value | {"rate": 2.0, "zip": "010", "text": "a\r\nc", "n": 5})


@pytest.mark.parametrize("text", ["1,5", "nan", "1e999", "$4", ""])
def test_what_is_no_number_is_a_fault_and_stays_as_typed(text):
    form = editing({"rate": 1.5})
    form.take({name("rate"): text})
    assert list(faults(form)) == [("rate",)]
    assert (form.tree.parts[0].text, form.value) == (text, {"rate": 1.5})


def test_a_date_must_stay_a_date():
    form = Form(schemas.infer({"on": datetime.date(2030, 1, 1)}), {}, {"on": "2030-01-01"})
    form.take({name("on"): "tomorrow"})
    assert "a date" in faults(form)["on",]


def test_items_are_added_like_their_neighbours_and_removed():
    form = editing({"lines": [{"sku": "a", "n": 1}, {"sku": "b", "n": 2}]})
    form.reshape("remove", name("lines", 0))
    form.reshape("add", name("lines"))
    form.take({name("lines", 1, "sku"): "c", name("lines", 1, "n"): "3"})
    assert faults(form) == {}
    assert form.value == {"lines": [{"sku": "b", "n": 2}, {"sku": "c", "n": 3}]}


def test_a_list_of_mixed_values_can_be_edited():
    form = editing({"mixed": [1, "a", None, {"k": True}]})
    form.take({name("mixed", 0): "2", name("mixed", 3, "k"): "1"})
    assert (faults(form), form.value) == ({}, {"mixed": [2, "a", None, {"k": False}]})


class Card(BaseModel):
    kind: Literal["card"]
    digits: int


class Cash(BaseModel):
    kind: Literal["cash"]


class Payment(BaseModel):
    how: Card | Cash
    tags: dict[str, int]
    then: Payment | None = None


def test_unions_maps_and_types_that_hold_themselves_are_filled_in():
    schema = Payment.model_json_schema()
    form = Form(schema, schema)
    assert form.tree.parts[0].variants == ["Card", "Cash"]
    assert list(faults(form)) == [("how", "digits")]
    form.reshape("vary", name("how"), "1")
    form.reshape("add", name("tags"), "rush")
    form.take({name("tags", "rush"): "4"})
    assert (faults(form), form.value) == ({}, {"how": {"kind": "cash"}, "tags": {"rush": 4}})
    form.reshape("add", name("then"))
    assert list(faults(form)) == [("then", "how", "digits")]


def test_a_plain_question_offers_its_options_and_needs_an_answer():
    form = Form(schemas.free_answer({"question": "Which?", "options": ["red", 2]}), {})
    assert list(faults(form)) == [()]
    form.take({name(): "1"})
    assert (faults(form), form.value) == ({}, 2)


@pytest.mark.parametrize(
    "value",
    ["Go on?", None, [], {"action_requests": 1, "review_configs": []}, {"type": "tool_approval"}],
)
def test_a_request_of_unknown_form_is_never_approved_or_rejected(value):
    request = read_question(value, None, "ask")
    assert [part.verbs for part in request.parts] == [("answer",)]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2", "@SUM(A1)", "\t=1", " =1", "00123"])
def test_a_cell_stays_text_in_a_spreadsheet_and_exact_in_json(text):
    shown = json.dumps({"parts": [{"description": text, "details": ""}], "conversation": []})
    made = Decision(1, 0, text, "g", text, "c", "i", text, "", "rejected", text, shown, "[]", "")
    [row] = csv.DictReader(io.StringIO("".join(exports.as_csv([made]))[1:], newline=""))
    assert {row[column] for column in ("who", "thread", "title", "reason", "shown")} == {f"'{text}"}
    assert json.loads("".join(exports.as_json([made])))[0]["reason"] == text

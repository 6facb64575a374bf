import enum

import pytest
from pydantic import BaseModel

from stepgraph.errors import UsageError
from stepgraph.record.shape import KeyShape, Shape
from stepgraph_studio.web.debugger import forms
from stepgraph_studio.web.debugger.draft import Draft
from stepgraph_studio.web.debugger.editing import EditDialog, edit_fields


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Input(BaseModel):
    name: str
    age: int | None = None
    size: Size = Size.SMALL
    tags: list[str] = []
    api_key: str = ""
    messages: list = []


SCHEMA = Input.model_json_schema()
SHAPE = Shape("test", "stepgraph", [], [], input_schema=SCHEMA)


def test_each_type_gets_its_kind_of_field():
    kinds = [field.kind for field in forms.fields(SCHEMA, {}, "input")]
    assert kinds == ["text", "number", "choice", "json", "secret", "chat"]


def test_untouched_values_stay_exact_and_emptied_ones_are_left_out():
    values = {"name": "a\r\nb", "api_key": "", "tags": ["x"]}
    typed = {"input.age": str(2**70), "input.tags": " ", "input.messages": "Hi"}
    assert forms.read(forms.fields(SCHEMA, values, "input"), values, typed) == {
        "name": "a\r\nb",
        "api_key": "",
        "age": 2**70,
        "messages": [{"role": "user", "content": "Hi"}],
    }


class Order(BaseModel):
    buyer: Input
    gift_for: Input | None = None
    follows: Order | None = None


def test_a_nested_object_gets_a_field_for_each_of_its_keys():
    values = {"buyer": {"name": "A", "tags": ["x"]}, "gift_for": {"age": 3}}
    form = forms.fields(Order.model_json_schema(), values, "input")
    assert [field.label for field in form if field.wanted] == [
        "buyer.name",
        "buyer.tags",
        "gift_for.age",
    ]
    assert {field.label: field.kind for field in form}["follows.follows.follows"] == "json"
    typed = {"input.buyer.age": "40", "input.gift_for.age": "", "input.buyer.messages": "[1]"}
    assert forms.read(form, values, typed) == {
        "buyer": {"name": "A", "tags": ["x"], "age": 40, "messages": [1]}
    }
    assert values == {"buyer": {"name": "A", "tags": ["x"]}, "gift_for": {"age": 3}}


@pytest.mark.parametrize("value", [None, {"surplus": 1}, "text"])
def test_a_nested_value_that_its_fields_cannot_hold_stays_json(value):
    form = forms.fields(Order.model_json_schema(), {"buyer": value}, "input")
    assert (form[0].label, form[0].kind) == ("buyer", "json")


def test_a_fault_names_its_field():
    with pytest.raises(UsageError, match="'tags' is not valid JSON"):
        forms.read(forms.fields(SCHEMA, {}, "input"), {}, {"input.tags": "[oops"})


def test_a_value_that_its_field_cannot_show_is_shown_as_json():
    two = [{"role": "system", "content": "a"}, {"role": "user", "content": "b"}]
    fields = forms.fields(SCHEMA, {"name": None, "messages": two}, "input")
    assert (fields[0].kind, fields[0].text, fields[-1].kind) == ("json", "null", "json")


@pytest.mark.parametrize("text", ['{"unknown": 1}', "[1]", "{oops"])
def test_input_that_the_form_cannot_hold_is_kept_as_json(text):
    assert Draft(text).form(SHAPE) is None
    assert Draft(text).input(SHAPE, {}) == text


def test_the_editor_shows_text_plainly_and_sends_only_what_changed():
    keys = [KeyShape("draft", "str"), KeyShape("note", "str | None"), KeyShape("unset", "int")]
    fields = edit_fields({"draft": '"a\\nb"', "note": '"c"'}, Shape("", "", [], [], keys))
    assert [field.text for field in fields] == ["a\nb", '"c"', ""]
    dialog = EditDialog(html="", checkpoint=1, fields=fields)
    assert dialog.texts({"edit.draft": 'say "5"'}) == {"draft": '"say \\"5\\""'}

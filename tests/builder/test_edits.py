"""What single edits write, in files of many styles."""

import asyncio
import difflib
import subprocess
import sys

import pytest

from stepgraph.errors import UsageError
from stepgraph.record.models import END, START
from stepgraph_studio.builder import (
    brackets,
    edges,
    functions,
    nodes,
    policies,
    routers,
    shapes,
    state,
)
from stepgraph_studio.builder.templates import pattern_source
from tests.browser.studio import SAMPLES
from tests.builder.files import CHAINED, FACTORY, LOOPED, RUNTIMES, File, ruff_faults

HEAD = """\
from typing import Literal, TypedDict

from stepgraph import END, START, Command, StateGraph


class S(TypedDict):
    n: int


def a(state):
    return {}


def b(state):
    return {}


"""
STYLES = {
    "one line": "graph = StateGraph(S).add_node(a).add_edge(START, 'a').compile()\n",
    "reassigned": "w = StateGraph(S)\nw = w.add_node(a)\nw = w.add_edge(START, 'a')\n"
    "graph = w.compile()",
    "same name": "graph = StateGraph(S)\ngraph.add_node(a).set_entry_point('a')\n"
    "graph = graph.compile()\n",
    "backslashes": "graph = StateGraph(S) \\\n  .add_node(a) \\\n"
    "  .add_edge(START, 'a') \\\n  .compile()\n",
    "returned": "def make():\n    return (StateGraph(S)\n        .add_node('a', a)\n"
    "        .add_edge(START, 'a'))\n\ngraph = make().compile()\n",
    "in a class": "class Bot:\n    def __init__(self):\n        self.g = StateGraph(S)\n"
    "        self.g.add_node('a', self.a)\n        self.g.add_edge(START, 'a')\n\n"
    "    def a(self, state):\n        return {}\n\ngraph = Bot().g.compile()\n",
    "in a block": "if True:\n    w: StateGraph = StateGraph(state_schema=S)\n    w.add_node(a)\n"
    "    w.add_edge(start_key=START, end_key='a')\n    graph = w.compile()\n",
    "enum": "import enum\nclass N(enum.StrEnum):\n    A = 'a'\nw = StateGraph(S)\n"
    "w.add_node(N.A, a)\n"
    "w.add_edge(START, N.A)\ngraph = w.compile()\n",
}


def changes(file, edit, *arguments, **named):
    before = file.text.splitlines()
    file.do(edit, *arguments, **named)
    lines = difflib.ndiff(before, file.text.splitlines())
    return [line for line in lines if line[0] in "+-" and line[1:].strip()]


def links(shape):
    return {(edge.source, edge.target) for edge in shape.edges if not shapes.is_implied(edge)}


@pytest.mark.parametrize("style", STYLES)
def test_wiring_of_any_style_is_edited(tmp_path, style):
    file = File(tmp_path, HEAD + STYLES[style])
    file.do(nodes.add_node, "c", "function", "a")
    file.do(nodes.add_node, "d", "function", "c")
    file.do(nodes.rename_node, "a", "first")
    file.do(routers.add_router, "d", "n > 1: first\notherwise: end")
    file.do(nodes.remove_node, "c")
    assert links(file.shape()) == {(START, "first"), ("first", "d"), ("d", "first"), ("d", END)}


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_a_sample_reads_as_it_loads_and_its_nodes_can_be_renamed(tmp_path, sample):
    file = File(tmp_path, sample.read_bytes())
    loaded = file.shape()
    extra = shapes.beyond(read := shapes.shape_of(file.draft), loaded)
    assert links(shapes.merged(read, extra)) == links(loaded)
    assert bool(extra.edges) == bool(file.draft.wiring.opaque)
    bound = {name for edge in extra.edges for name in (edge.source, edge.target)}
    new = {name: f"{name} 2" for name in file.draft.wiring.nodes if name not in bound}
    for old, name in new.items():
        file.do(nodes.rename_node, old, name)
    assert links(file.shape()) == {(new.get(a, a), new.get(b, b)) for a, b in links(loaded)}


def test_a_new_node_follows_the_files_quotes_indentation_and_chaining(tmp_path):
    assert changes(File(tmp_path, FACTORY), nodes.add_node, "third") == [
        "+ def third(state: Ticket):",
        "+ \treturn {}",
        "+ \tflow.add_node('third', third)",
    ]
    assert changes(File(tmp_path, CHAINED), edges.connect, START, "second") == [
        '+     .add_edge(START, "second")'
    ]


def test_renaming_reaches_constants_annotations_and_gotos(tmp_path):
    assert changes(File(tmp_path, FACTORY), nodes.rename_node, "first", "1st") == [
        "- FIRST = 'first'",
        "+ FIRST = '1st'",
    ]
    jump = (
        'def c(state) -> Command[Literal["b"]]:\n    return Command(goto="b", update={"n": "b"})\n'
    )
    wiring = "w = StateGraph(S).add_node(b).add_node(c).add_edge(START, 'c')\ngraph = w.compile()\n"
    file = File(tmp_path, HEAD + jump + wiring)
    file.do(nodes.rename_node, "b", "last")
    assert 'goto="last", update={"n": "b"}' in file.text.replace("'", '"')
    assert links(file.shape()) == {(START, "c"), ("c", "last")}


def test_a_node_that_a_loop_names_is_left_to_the_code(tmp_path):
    file = File(tmp_path, LOOPED)
    for edit in (
        lambda d: nodes.rename_node(d, "plan", "x"),
        lambda d: nodes.remove_node(d, "wiki"),
    ):
        with pytest.raises(UsageError, match="Edit it as code, at line 23"):
            file.do(edit)
    file.do(nodes.add_node, "check", "function", "report")
    assert ("check", END) in links(file.shape())


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_imports_come_and_go_with_what_needs_them(tmp_path, runtime):
    file = File(tmp_path, original := pattern_source("blank", runtime))
    file.do(nodes.add_node, "ask", "person", START)
    file.do(policies.set_attempts, "ask", 3)
    file.do(state.add_key, "chat", "list[AnyMessage]", "", "merge messages")
    file.do(state.add_key, "total", "float", "", "sum")
    assert ruff_faults(file.path) == ""
    file.do(nodes.remove_node, "ask")
    for key in ("chat", "total", "answer"):
        file.do(state.remove_key, key)
    assert file.text == original


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_model_node_with_a_timeout_becomes_async_and_still_runs_with_python(tmp_path, runtime):
    file = File(tmp_path, pattern_source("blank", runtime))
    file.do(nodes.add_node, "Ask the model", "model", START)
    assert "now async" in file.do(policies.set_timeout, "Ask the model", 30)[0]
    file.do(nodes.add_node, "review", "person", "Ask the model")
    assert "reply = await model.ainvoke(prompt)" in file.text
    assert ruff_faults(file.path) == ""
    ran = subprocess.run([sys.executable, file.path], capture_output=True, text=True)
    assert "You asked: Answer briefly: state graphs" in ran.stdout, ran.stderr
    assert "What do you say?" in ran.stdout


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("scor > 1: judge\notherwise: end", "nearest name is 'score'"),
        ("score > 1: jugde\notherwise: end", "nearest name is 'judge'"),
        ("score = 1: judge\notherwise: end", "Cannot read"),
        ("score > 1: judge", "one rule for all other cases"),
        ("score: go -> judge\notherwise: go -> end", "leads to two nodes"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(tmp_path, rules, reason):
    file = File(tmp_path, pattern_source("loop", "stepgraph"))
    with pytest.raises(UsageError, match=reason):
        file.do(routers.set_rules, "judge", 0, rules)
    assert not file.past


def test_a_condition_may_hold_colons_strings_and_calls(tmp_path):
    file = File(tmp_path, pattern_source("loop", "stepgraph"))
    file.do(
        routers.set_rules, "judge", 0, '"score: 1" in text[:9].lower(): a: b -> end\nelse: improve'
    )
    assert 'if "score: 1" in state.text[:9].lower():\n        return "a: b"' in file.text
    assert '{"a: b": END, "improve": "improve"}' in file.text


def test_renaming_a_key_reaches_its_readers_writers_and_examples(tmp_path):
    file = File(tmp_path, pattern_source("loop", "stepgraph"))
    file.do(state.change_key, "topic", "subject", "str", "a mug", "replace")
    file.do(state.change_key, "score", "mark", "float", "0", "replace")
    assert "topic" not in file.text
    result = file.load().invoke({})
    assert (result["text"], result["mark"]) == ("a mug, now better, now better", 8)
    with pytest.raises(UsageError, match="still used by judge, after_judge"):
        file.do(state.remove_key, "mark")


def test_defaults_are_fresh_for_each_run_and_may_be_taken_away(tmp_path):
    file = File(tmp_path, pattern_source("blank", "stepgraph"))
    assert changes(file, state.add_key, "tags", "list[str]", '["a"]', "replace")[-1] == (
        '+     tags: list[str] = field(default_factory=lambda: ["a"])'
    )
    file.do(state.change_key, "tags", "tags", "list[str]", "", "append")
    assert file.shape().input_schema["required"] == ["tags"]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (("my key", "str", "", "replace"), "must be a Python name"),
        (("n", "strr", "", "replace"), "no name 'strr'"),
        (("n", "int # x", "", "replace"), "more in it"),
        (("n", "str", "", "sum"), "To sum"),
        (("n", "int", "1", "replace"), "TypedDict has no defaults"),
    ],
)
def test_a_wrong_key_is_refused_with_its_cause(tmp_path, row, reason):
    with pytest.raises(UsageError, match=reason):
        File(tmp_path, FACTORY).do(state.add_key, *row)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_key_added_to_messages_state_makes_a_subclass(tmp_path, runtime):
    file = File(tmp_path, pattern_source("chat", runtime))
    file.do(state.add_key, "turns", "int", "", "sum")
    assert [key.name for key in file.shape().keys] == ["messages", "turns"]
    assert ruff_faults(file.path) == ""


def test_a_function_renamed_in_its_code_keeps_its_node_and_gets_its_imports(tmp_path):
    file = File(tmp_path, CHAINED)
    typed = "async def last(state):\n    return Command(update={'score': 5})"
    file.do(functions.retype, "second", "def second(state):\n    return {}", typed)
    assert '.add_sequence([first, ("second", last)])' in file.text
    assert asyncio.run(file.load().ainvoke({})) == {"score": 5}


def test_reading_a_class_state_as_a_dict_is_pointed_out(tmp_path):
    typed = "def second(state):\n    return {'score': state['score']}"
    notes = File(tmp_path, CHAINED).do(
        functions.retype, "second", "def second(state):\n    return {}", typed
    )
    assert notes == ["This state is not a dict: write state.score for state['score']."]


@pytest.mark.parametrize(
    ("short", "item", "long"),
    [
        ("f()", "k=1", "f(k=1)"),
        ("f(\n  a, b\n)", "k=1", "f(\n  a, b, k=1\n)"),
        ("f(\n  a,  # one\n  b,  # two\n)", "k=1", "f(\n  a,  # one\n  b,  # two\n  k=1,\n)"),
        ("[\n  a,\n  b  # two\n]", "c", "[\n  a,\n  b,  # two\n  c\n]"),
        ("{\n  1: a,  # one\n}", "2: b", "{\n  1: a,  # one\n  2: b,\n}"),
        ("{1: a,\n 2: b}", "3: c", "{1: a,\n 2: b,\n 3: c}"),
    ],
)
def test_items_come_and_go_in_the_layout_of_their_neighbours(short, item, long):
    assert brackets.with_item(short, item) == long
    last = len(brackets._items(brackets._parse(long))) - 1
    assert brackets.without_item(long, last) == short

"""One graph, written in many people's styles: an edit changes only what it says that it changes."""

import codecs
import re
import sys

import pytest

from stepgraph.errors import UsageError
from stepgraph.record.models import END
from stepgraph_studio.builder import edges, functions, nodes, policies, routers, state
from tests.builder.files import RUNTIMES, File, on

IMPORTS = """\
import operator
from typing import Annotated, Literal, TypedDict

from stepgraph import END, START, StateGraph

"""
STATE = """
class State(TypedDict):
    count: int  # keep 1
    log: Annotated[list, operator.add]

"""
WORK = """
def work(state: State):
    return {"count": state["count"] + 1, "log": ["w"]}

"""
CHECK = """
def check(state: State):
    return {"log": ["c"]}

"""
ROUTE = """
def route(state: State):
    if state["count"] < 2:
        return "work"
    return "done"

"""
WIRING = """
g = StateGraph(State)
g.add_node("work", work)
g.add_node("check", check)
g.add_edge(START, "work")
g.add_edge("work", "check")
g.add_conditional_edges("check", route, {"work": "work", "done": END})
graph = g.compile()
"""
PLAIN = IMPORTS + STATE + WORK + CHECK + ROUTE + WIRING


def written(*swaps, source=PLAIN):
    for old, new in zip(swaps[::2], swaps[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    return source


def indented(text, depth=1):
    return re.sub(r"(?m)^(?=.)", "    " * depth, text)


STYLES = {
    "two spaces": PLAIN.replace("    ", "  ").rstrip(),
    "tabs and CRLF": codecs.BOM_UTF8.decode() + PLAIN.replace("    ", "\t").replace("\n", "\r\n"),
    "commented": written(
        'g.add_node("check"',
        '# keep 2\ng.add_node("check"',
        '{"work": "work", "done": END}',
        '{  # keep 3\n    "work": "work",  # again\n    # keep 4\n    "done": END,  # keep 5\n}',
        "g.compile()",
        "g.compile(\n    checkpointer=None,  # keep 6\n    interrupt_before=None\n)",
    ),
    "chained": written(
        WIRING,
        "\ngraph = (\n    StateGraph(State)\n"
        + indented(re.sub(r"(?m)^(graph = )?g\.", ".", WIRING.split("\n", 2)[2]))
        + ")\n",
    ),
    "class": IMPORTS
    + STATE
    + "\nclass Bot:"
    + indented(WORK + CHECK + ROUTE).replace("(state:", "(self, state:")
    + "    def build(self):"
    + indented(re.sub(r", (work|check|route)\b", r", self.\1", WIRING), 2)
    + "        return graph\n\n\ngraph = Bot().build()\nassert Bot().work\n",
    "closures": "#!/usr/bin/env python\ndef make():\n"
    + indented(PLAIN)
    + "    return graph\n\n\ngraph = make()\n",
    "state as an argument": written(
        WIRING,
        "\ndef make(schema):"
        + indented(WIRING.replace("(State)", "(schema)"))
        + "    return graph\n\n\ngraph = make(State)\n",
    ),
    "modules by alias": written(
        "from stepgraph import END, START, StateGraph",
        "import stepgraph as lib",
        "= StateGraph",
        "= lib.StateGraph",
        "(START",
        "(lib.START",
        ": END",
        ": lib.END",
    ),
    "constants": written('"work"', "WORK", "\nclass", 'WORK = "work"\n\n\nclass'),
    "a constant that is also data": written(
        '"work"', "WORK", "\nclass", 'WORK = "work"\n\n\nclass', '["w"]', "[WORK[:1]]"
    ),
    "a constant and its literal": written(
        '{"work": "work"', "{WORK: WORK", "\nclass", 'WORK = "work"\n\n\nclass'
    ),
    "enum labels": written(
        "\nclass",
        'import enum\n\n\nclass Way(enum.Enum):\n    ON = "work"\n    OUT = "done"\n\n\nclass',
        'return "work"',
        "return Way.ON",
        'return "done"',
        "return Way.OUT",
        '{"work": "work", "done"',
        '{Way.ON: "work", Way.OUT',
    ),
    "updates built up": written(
        '    return {"count": state["count"] + 1, "log": ["w"]}',
        '    update = dict(log=["w"], count=0)\n    if "count" in state:\n'
        '        update["count"] = following(state)\n    return update\n\n\n'
        'def following(now: State):\n    return now.get("count", 9) + 1',
    ),
    "state in another module": written(
        STATE,
        "from their_state import State\n\n",
        'state["count"]',
        "state.count",
    ),
    "notebook": written(
        "graph = g.compile()\n",
        "graph = g.compile()\ngraph = g.compile(name='again')\n"
        "from typing import Any\n\n\ndef route(state):\n    return 1 / 0\n",
    ),
    "aliases and lazy imports": written(
        "from typing import",
        "lazy from typing import",
        "log: Annotated[list, operator.add]",
        "log: Log",
        "\nclass",
        'Log = Annotated[list, operator.add]\ntype Way = Literal["work", "done"]\n\n\nclass',
        "def route(state: State)",
        "def route(state: State) -> Way",
    ),
    "names that the builder needs": written(
        '    return {"log": ["c"]}',
        '    RetryPolicy = interrupt = "c"\n    return {"log": [RetryPolicy and interrupt]}',
    ),
}
THEIR_STATE = """\
import operator
from typing import Annotated
from pydantic import BaseModel

class State(BaseModel):
    count: int = 0
    log: Annotated[list, operator.add] = []
"""
EDITS = {
    "rename": ([(nodes.rename_node, "work", "toil"), (nodes.rename_node, "check", "a b")], "wcwc"),
    "add": ([(nodes.add_node, "x", "function", "work"), (nodes.remove_node, "x")], "wcwc"),
    "ask": ([(nodes.add_node, "x", "person", "work")], "w"),
    "retry": ([(policies.set_attempts, "work", 2)], "wcwc"),
    "pause": ([(lambda d: policies.set_pauses(d, "check", before=True, after=False),)], "w"),
    "rules": ([(routers.set_rules, "check", 0, "count < 3: work\nelse: done")], "wcwcwc"),
    "label": ([(routers.relabel, "check", 0, "work", "again")], "wcwc"),
    "route": ([(routers.set_route, "check", 0, "work", END)], "wc"),
    "router": ([(routers.add_router, "work", "count > 1: end\nelse: check")], "wcw"),
    "edge": ([(edges.retarget, "work", "check", END)], "w"),
    "delete": ([(nodes.remove_node, "check")], "w"),
}


@pytest.fixture(autouse=True)
def their_state(tmp_path, monkeypatch):
    (tmp_path / "their_state.py").write_text(THEIR_STATE)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("their_state", None)


def for_runtime(runtime, source):
    module = "stepgraph" if runtime == "stepgraph" else "langgraph.graph"
    return on(runtime, source).replace("import stepgraph as", f"import {module} as")


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("style", STYLES)
def test_each_edit_gives_the_run_that_it_should_and_keeps_the_rest(tmp_path, style, runtime):
    file = File(tmp_path, source := for_runtime(runtime, STYLES[style]))
    for name, (steps, log) in EDITS.items():
        for step in steps:
            file.do(*step)
        ran = "".join(file.load().invoke({"count": 0})["log"])
        assert (name, ran) == (name, log), file.text
        if name != "delete":
            assert re.findall("# keep.*", file.text) == re.findall("# keep.*", source), name
        assert file.text.startswith("#!") == source.startswith("#!")
        assert ("\n" in file.text.replace("\r\n", "")) != ("\r" in source)
        while file.past:
            file.undo()
        assert file.path.read_bytes() == source.encode()


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("style", [style for style in STYLES if "state " not in style])
def test_a_renamed_key_is_still_read_and_written(tmp_path, style, runtime):
    file = File(tmp_path, for_runtime(runtime, STYLES[style]))
    assert file.do(state.change_key, "count", "turns", "int", "", "replace") == []
    assert file.load().invoke({"turns": 0}) == {"turns": 2, "log": list("wcwc")}


def test_a_constant_changes_with_its_node_only_if_it_means_nothing_else(tmp_path):
    for style, value in (("constants", "toil"), ("a constant that is also data", "work")):
        file = File(tmp_path, STYLES[style])
        file.do(nodes.rename_node, "work", "toil")
        assert f'WORK = "{value}"' in file.text


def test_renaming_reaches_helpers_and_the_script(tmp_path):
    script = """
STOPS = ["check"]

def hand_over() -> Command[Literal["check"]]:
    return Command(goto="check", graph=Command.PARENT)

def main():
    app = g.compile(interrupt_after=STOPS if DEBUG else [], interrupt_before=STOPS)
    app.update_state({}, {"log": ["check"]}, as_node="check")
"""
    file = File(tmp_path, PLAIN + script)
    file.do(nodes.rename_node, "check", "x")
    assert file.text.endswith(script.replace('"check"', '"x"').replace('["x"]}', '["check"]}'))


def test_a_name_that_is_worked_out_is_pointed_out(tmp_path):
    file = File(tmp_path, written('return {"log": ["c"]}', 'return Command(goto=state["log"][0])'))
    [note] = file.do(nodes.rename_node, "work", "toil")
    assert note.startswith("Line 17 works out a node's name")


@pytest.mark.parametrize(
    ("given", "left"), [("STOPS", ["work"]), ('"*"', ["work"]), ('("work", "check")', ["work"])]
)
def test_a_pause_is_taken_away_however_it_is_written(tmp_path, given, left):
    ending = f'STOPS = ["work", "check"]\ngraph = g.compile(interrupt_before={given})'
    file = File(tmp_path, written("graph = g.compile()", ending))
    file.do(policies.set_pauses, "check", before=False, after=False)
    assert file.shape().interrupt_before == left


def test_a_router_from_another_file_is_pointed_out(tmp_path):
    source = written(ROUTE, "from elsewhere import route\n", ', {"work": "work", "done": END}', "")
    notes = File(tmp_path, source).do(nodes.rename_node, "work", "toil")
    assert notes == ["See that route no longer returns 'work'."]


def test_a_node_added_beside_a_router_is_said_to_run_regardless(tmp_path):
    [note] = File(tmp_path, PLAIN).do(nodes.add_node, "x", "function", "check")
    assert note.startswith("'x' runs whatever the router")


def test_one_attempt_keeps_the_rest_of_a_retry_policy(tmp_path):
    tuned = '"work", work, retry_policy=RetryPolicy(max_attempts=5, retry_on=OSError)'
    file = File(tmp_path, source := written('"work", work', tuned))
    file.do(policies.set_attempts, "work", 1)
    assert file.text == source.replace("=5", "=1")


@pytest.mark.parametrize(
    "swap", [("def check", "@app.get('/')\ndef check"), ("g = S", '__all__ = ["check"]\ng = S')]
)
def test_a_function_that_others_are_offered_outlasts_its_node(tmp_path, swap):
    file = File(tmp_path, written(*swap))
    file.do(nodes.rename_node, "check", "x")
    file.do(nodes.remove_node, "x")
    assert "def check(" in file.text


def test_an_import_that_a_string_names_is_kept(tmp_path):
    file = File(tmp_path, PLAIN + 'def f(x: "Annotated[int, 1]"): ...\n')
    file.do(state.change_key, "log", "log", "list", "", "replace")
    assert "import Annotated" in file.text
    assert "operator" not in file.text


def test_a_function_imported_by_alias_gives_its_own_name_to_its_node(tmp_path):
    source = written('"check", check', "other", "import op", "from a import b as other\nimport op")
    assert list(File(tmp_path, source).draft.wiring.nodes) == ["work", "b"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_join_goes_on_to_what_followed_its_deleted_node(tmp_path, runtime):
    wiring = """
g = StateGraph(State).add_node(work).add_node(check).add_node("meet", check)
g.add_edge(START, "work").add_edge(START, "check")
g.add_edge(["work", "check"], "meet")
g.add_node("last", work)
g.add_edge("meet", "last")
graph = g.compile()
"""
    file = File(tmp_path, on(runtime, written(WIRING, wiring)))
    file.do(nodes.remove_node, "meet")
    assert file.load().invoke({"count": 0})["count"] == 2


def test_a_default_of_several_lines_outlasts_a_row_that_holds_one(tmp_path):
    default = '"""Be brief.\nBe kind."""'
    source = written("class State(TypedDict):", f"@dataclass\nclass State:\n    x: str = {default}")
    file = File(tmp_path, source)
    file.do(state.change_key, "x", "prompt", "str", default.replace("\n", ""), "replace")
    assert f"prompt: str = {default}" in file.text
    with pytest.raises(UsageError, match="several lines"):
        file.do(state.change_key, "prompt", "prompt", "str", '"""Be brief."""', "replace")


def test_a_key_that_another_schema_shares_is_not_renamed_alone(tmp_path):
    given = "class Given(TypedDict):\n    count: int\ng = StateGraph(State, input_schema=Given)"
    file = File(tmp_path, written("g = StateGraph(State)", given))
    with pytest.raises(UsageError, match="Given declares 'count' too"):
        file.do(state.change_key, "count", "turns", "int", "", "replace")


def test_what_may_be_a_renamed_key_is_pointed_out(tmp_path):
    file = File(tmp_path, PLAIN + 'def show(result):\n    print(result["count"])\n')
    notes = file.do(state.change_key, "count", "turns", "int", "", "replace")
    assert notes == ["Line 34: if 'count' there means this key, change it too."]


def test_rules_take_a_built_ins_or_a_functions_name_for_a_key_that_they_cannot_see(tmp_path):
    file = File(tmp_path, STYLES["state in another module"].replace("    ", "  "))
    file.do(routers.add_router, "work", 'next == "a  b" and len(check) > 1: end\nelse: check')
    assert '\n  if state.next == "a  b" and len(state.check) > 1:\n    return' in file.text
    with pytest.raises(UsageError, match="'next' is not a key"):
        File(tmp_path, PLAIN).do(routers.add_router, "work", 'next == "a": end\nelse: check')


def test_rules_say_when_they_guess_the_kind_of_state(tmp_path):
    source = IMPORTS + "from elsewhere import State, check, route, work\n" + WIRING
    [note] = File(tmp_path, source).do(routers.add_router, "work", "count: end\nelse: check")
    assert "read it as a dict" in note


def test_a_timeout_leaves_a_generator_plain(tmp_path):
    file = File(tmp_path, written('["c"]', '["".join(m.invoke(x) for x in "ab"), m.invoke("c")]'))
    file.do(policies.set_timeout, "check", 1234567)
    assert '(m.invoke(x) for x in "ab"), await m.ainvoke("c")' in file.text
    assert "timeout=1234567)" in file.text


def test_a_method_renamed_in_its_code_leaves_a_function_of_its_name_alone(tmp_path):
    file = File(tmp_path, STYLES["class"] + "work = print\nwork()\n")
    base = file.code.block(file.draft.node("work").function).rstrip()
    file.do(functions.retype, "work", base, base.replace("def work", "def toil"))
    assert file.text.endswith("assert Bot().toil\nwork = print\nwork()\n")


def test_renaming_a_node_reaches_a_literal_behind_an_alias(tmp_path):
    source = written(
        "\nclass",
        'type Way = Literal["work", "__end__"]\n\n\nclass',
        "def route(state: State)",
        "def route(state: State) -> Way",
        'return "done"',
        "return END",
        ', {"work": "work", "done": END}',
        "",
    )
    file = File(tmp_path, source)
    file.do(nodes.rename_node, "work", "toil")
    assert file.load().invoke({"count": 0})["log"] == list("wcwc")


@pytest.mark.parametrize(
    ("runtime", "keyword", "merge"),
    [("stepgraph", "type ", "sum"), ("langgraph", "type ", "replace"), ("langgraph", "", "sum")],
)
def test_the_table_shows_a_reducer_behind_an_alias_if_the_runtime_uses_it(
    tmp_path, runtime, keyword, merge
):
    alias = f"{keyword}Total = Annotated[int, operator.add]\n\n\nclass"
    file = File(tmp_path, on(runtime, written("\nclass", alias, "count: int", "count: Total")))
    assert state.table(file.draft).key("count").merge == merge
    assert file.load().invoke({"count": 1})["count"] == {"sum": 3, "replace": 2}[merge]
    if merge == "sum":
        with pytest.raises(UsageError, match="Total holds the reducer"):
            file.do(state.change_key, "count", "count", "float", "", "sum")


def test_an_import_that_gains_a_name_stays_lazy(tmp_path):
    file = File(tmp_path, written("from stepgraph", "lazy from stepgraph"))
    file.do(policies.set_attempts, "work", 2)
    assert "lazy from stepgraph import END, START, RetryPolicy, StateGraph" in file.text

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.build_page import BuildPage
from tests.browser.debug_page import DebugPage
from tests.browser.studio import SAMPLES, Studio
from tests.builder.files import CHAINED, FACTORY, LOOPED, ruff_faults

FILES = {"factory": FACTORY, "chained": CHAINED, "looped": LOOPED, "typed": CHAINED}
DRAFT = """\
def draft(state: State):
    return {"text": f"Draft {state.attempts + 1} on {state.topic}", "attempts": 1}"""
BUILT = '''\
"""A state graph."""

import operator
from dataclasses import dataclass
from typing import Annotated

from stepgraph import END, START, StateGraph

EXAMPLES = {"Example": {"topic": "state graphs"}}


@dataclass
class State:
    topic: str = ""
    text: str = ""
    score: int = 0
    attempts: Annotated[int, operator.add] = 0


def draft(state: State):
    return {"text": f"Draft {state.attempts + 1} on {state.topic}", "attempts": 1}


def score(state: State):
    return {"score": 2 * state.attempts}


def accept(state: State):
    return {}


def after_score(state: State) -> str:
    if state.score >= 7:
        return "accept"
    if state.attempts >= 3:
        return "give up"
    return "revise"


builder = StateGraph(State)
builder.add_node("draft", draft)
builder.add_node("score", score)
builder.add_node("accept", accept)
builder.add_edge(START, "draft")
builder.add_edge("draft", "score")
builder.add_edge("accept", END)
builder.add_conditional_edges(
    "score", after_score, {"accept": "accept", "give up": END, "revise": "draft"}
)
graph = builder.compile()

if __name__ == "__main__":
    print(graph.invoke(EXAMPLES["Example"]))
'''


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my project")
    for name, source in FILES.items():
        (folder / f"{name}.py").write_text(source, encoding="utf-8")
    graphs = {name: f"./{name}.py:graph" for name in FILES}
    (folder / "langgraph.json").write_text(json.dumps({"graphs": graphs}, indent=2))
    with Studio(folder, tmp_path_factory.mktemp("record") / "runs.db") as studio:
        yield studio


@pytest.fixture
def build(page, project):
    return BuildPage(page, project)


def test_draft_score_revise_is_built_from_a_blank_file_and_stops_after_three_attempts(
    build, runtime
):
    build.open().new_graph(f"essay_on_{runtime}", runtime=runtime)
    build.add_key("text", "str")
    build.add_key("score", "int")
    build.add_key("attempts", "int", "sum")
    build.tab("Inspect")
    build.add_node("draft")
    build.write(DRAFT)
    build.add_node("score")
    build.write('def score(state: State):\n    return {"score": 2 * state.attempts}')
    build.drag("score")
    build.add_node("accept")
    build.drag("score", "draft", shift=True)
    rules = "score >= 7: accept\nattempts >= 3: give up -> end\notherwise: revise -> draft"
    build.field("Rules").fill(rules)
    build.press("Add router")
    expect(build.edge("score", "draft", "revise")).to_be_attached()
    expect(build.checks).to_contain_text("Nothing found")
    build.button("Run").click()

    debug = DebugPage(build.page, build.studio)
    debug.wait("finished", position=6)
    expect(debug.node("draft")).to_have_attribute("data-visits", "3")
    expect(debug.node("accept")).to_have_attribute("data-visits", "0")

    file = build.studio.project / f"essay_on_{runtime}.py"
    module = "stepgraph" if runtime == "stepgraph" else "langgraph.graph"
    assert file.read_text() == BUILT.replace("from stepgraph", f"from {module}")
    assert ruff_faults(file) == ""
    ran = subprocess.run([sys.executable, file], capture_output=True, text=True, check=True)
    assert "'text': 'Draft 3 on state graphs', 'score': 6, 'attempts': 3" in ran.stdout
    assert file.stem in json.loads(file.with_name("langgraph.json").read_text())["graphs"]


def test_a_handwritten_file_is_edited_on_the_picture_and_undone_to_its_bytes(build):
    file = build.studio.project / "factory.py"
    original = file.read_bytes()
    build.open("factory").node("second").dblclick()
    expect(build.field("Node name")).to_be_focused()
    build.enter("Node name", "<b>it's</b> 二")
    expect(build.node("<b>it's</b> 二")).to_contain_text("<b>it's</b> 二")
    build.field("Pause before").check()
    expect(build.node("<b>it's</b> 二").locator(".pauses")).to_be_visible()
    build.enter("Attempts", "4")
    assert "retry_policy=RetryPolicy(max_attempts=4)" in file.read_text(encoding="utf-8")
    build.drag("__start__", "<b>it's</b> 二")
    build.click_edge("__start__", "first")
    build.key("Delete")
    expect(build.edge("__start__", "first")).to_have_count(0)
    expect(build.checks).to_contain_text("first")
    build.select("first")
    build.key("Delete")
    expect(build.node("first")).to_have_count(0)
    for _ in range(6):
        build.key("Control+z")
    assert file.read_bytes() == original
    expect(build.button("Undo")).to_be_disabled()
    build.press("Redo")
    expect(build.node("<b>it's</b> 二")).to_be_visible()


def test_a_join_and_a_subgraph_are_made_with_the_keyboard_and_forms(build):
    build.open().new_graph("inner_loop", "Loop until good")
    build.new_graph("outer", "Fan-out and join")
    expect(build.status).to_have_text("ready")
    build.node("pros").focus()
    build.key("Enter")
    build.key("n")
    build.dialog.get_by_role("radio", name="Subgraph").check()
    build.dialog.get_by_role("combobox").last.select_option("inner_loop")
    build.add_node("polish", "Subgraph")
    build.field("New edge to").select_option("sum_up")
    build.press("Connect")
    build.select("sum_up")
    build.page.get_by_role("checkbox", name="polish").check()
    build.settle()
    text = (build.studio.project / "outer.py").read_text()
    assert "from inner_loop import graph as inner_loop_graph\n" in text
    assert 'builder.add_edge(["pros", "cons", "polish"], "sum_up")' in text
    build.button("Run").click()
    debug = DebugPage(build.page, build.studio)
    debug.wait("finished")
    expect(debug.node("polish:judge")).to_have_attribute("data-visits", "2")


def test_parts_made_in_a_loop_are_drawn_and_lead_to_their_code(build):
    build.open("looped")
    expect(build.node("wiki")).to_contain_class("locked")
    build.select("plan")
    build.key("Delete")
    expect(build.alert).to_contain_text("Edit it as code, at line 23")
    build.select("wiki")
    build.press("Edit as code")
    build.write(LOOPED.replace('("news", "wiki")', '("news", "wiki", "books")'), "File code")
    expect(build.node("books")).to_contain_class("locked")


def test_typed_code_outlasts_a_refusal_a_reload_and_a_change_on_disk(build):
    file, editor = build.studio.project / "typed.py", build.field("Function code")
    build.open("typed").select("second")
    editor.fill("def second(state):")
    build.key("Enter")
    build.page.keyboard.type("return {'score': 2")
    typed = "def second(state):\n    return {'score': 2"
    build.key("Control+s")
    expect(build.alert).to_contain_text("Line 15 does not parse")
    expect(build.page.locator("[data-editor=part] .code .k").first).to_have_text("def")
    assert file.read_text() == CHAINED
    build.open("typed").select("second")
    expect(editor).to_have_value(typed)

    theirs = CHAINED.replace("return {}", "return {'score': 9}").replace("first", "opening")
    file.write_text(theirs)
    expect(build.node("opening")).to_be_visible()
    build.write(typed + "}")
    expect(build.alert).to_contain_text("changed in the file")
    assert file.read_text() == theirs
    build.press("Save mine over it")
    assert file.read_text() == theirs.replace("9", "2")


def test_renaming_a_node_saves_the_code_typed_for_it_first(build):
    build.open().new_graph("renamed", "Loop until good")
    build.select("judge")
    build.field("Function code").fill('def judge(state: State):\n    return {"score": 9}')
    build.enter("Node name", "mark")
    expect(build.node("mark")).to_be_visible()
    written = 'def mark(state: State):\n    return {"score": 9}'
    expect(build.field("Function code")).to_have_value(written)
    assert written in (build.studio.project / "renamed.py").read_text()


def test_nodes_are_added_found_renamed_and_deleted_by_keys_alone(build):
    build.open().new_graph("keys_only")
    for presses in ("n o n e Enter", "n t w o Enter", "/ o n e", "Tab F2 u n o Enter"):
        for key in presses.split():
            build.key(key)
    expect(build.edge("uno", "two")).to_be_attached()
    for key in ("F2", "x", "Escape"):
        build.key(key)
    expect(build.field("Node name")).to_have_value("uno")
    build.key("Delete")
    expect(build.edge("__start__", "two")).to_be_attached()


@pytest.mark.parametrize("size", [(1440, 900), (1280, 720)])
def test_the_page_does_not_scroll(build, size):
    build.page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    build.open("chained").select("first")
    main = build.page.get_by_test_id("stMain")
    assert main.evaluate("main => main.scrollHeight - main.clientHeight") == 0
    expect(build.field("Function code")).to_be_in_viewport()


def test_editing_a_sample_makes_a_copy_in_the_users_folder(page, tmp_path):
    sample = (SAMPLES / "revise.py").read_bytes()
    with Studio(SAMPLES, tmp_path / "runs.db") as studio:
        build = BuildPage(page, studio).open("revise")
        build.select("accept")
        build.enter("Node name", "draft")
        assert not list(tmp_path.glob("*.py"))
        build.enter("Node name", "publish")
        expect(build.field("Graph")).to_have_value("my_revise")
        build.button("Run").click()
        DebugPage(page, studio).wait("finished")
        expect(build.node("publish")).to_have_attribute("data-visits", "1")
    assert b"def publish(" in (tmp_path / "my_revise.py").read_bytes()
    assert (SAMPLES / "revise.py").read_bytes() == sample

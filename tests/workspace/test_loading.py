import json
import os
import subprocess
import sys

import pytest

from stepgraph.errors import UsageError
from stepgraph_studio.workspace import Settings, find_project
from tests.workspace.projects import configure, until, values, write

FORMS = """
    import contextlib
    from . import names
    import bare
    builder = chain(names.NODE)
    graph = builder.compile()
    def plain(): return graph
    async def awaited(): return builder
    def configured(config): return chain(config["configurable"].get("node", os.environ["NODE"]))
    def served(runtime, config): return graph
    @contextlib.contextmanager
    def managed(): yield graph
    @contextlib.asynccontextmanager
    async def amanaged(config): yield graph
"""


def test_every_form_of_langgraph_json_loads_and_failures_spare_the_rest(tmp_path, opened):
    package = tmp_path / "my src" / "shop"
    write(package / "flow.py", FORMS, "langgraph")
    for name, text in {"__init__": "", "names": "NODE = 'a'", "bare": ""}.items():
        (package / f"{name}.py").write_text(text)
    broken = {
        "exits": ("import os; os._exit(4)", "status 4"),
        "syntax": ("def f(:", "SyntaxError"),
        "missing": ("import no_such_package", "pip install no-such-package"),
        "empty": ("", "has no graph 'graph'"),
    }
    for name, (text, _) in broken.items():
        (tmp_path / f"{name}.py").write_text(text)
    forms = ("builder", "plain", "awaited", "configured", "served", "managed", "amanaged")
    graphs = {name: f"./{name}.py:graph" for name in broken} | {"js": "./graph.ts:graph"}
    graphs |= {name: f"./my src/shop/flow.py:{name}" for name in forms}
    graphs["module"] = {"path": "shop.flow:graph", "description": "By module."}
    configure(tmp_path, graphs=graphs, dependencies=["./my src", "numpy"], env={"NODE": "a"})

    workspace = opened()
    for name, (_, cause) in (broken | {"js": ("", "TypeScript")}).items():
        assert cause in workspace.graph(name).error.message
    for name in (*forms, "module"):
        assert workspace.graph(name).error is None
        assert not workspace.wait(thread := workspace.run(name, '{"n": 0}')).refusal
        assert values(workspace, thread)["log"] == ["a"]
    workspace.wait(
        thread := workspace.run("configured", '{"n": 0}', settings=Settings('{"node": "b"}'))
    )
    assert values(workspace, thread)["log"] == ["b"]
    assert "did not load" in workspace.wait(workspace.run("syntax", "{}")).refusal
    assert "NODE" not in os.environ

    write(tmp_path / "exits.py", 'graph = chain("a")')
    until(workspace, lambda: workspace.graph("exits").state == "ready")


def test_a_tutorial_file_is_not_run_and_its_input_becomes_an_example(tmp_path, opened, runtime):
    body = """
        EXAMPLES = {"Small": {"n": 1}}
        def touch(state):
            open("ran", "w").close()
        inner = chain(touch).compile()
        app = chain(("inner", inner)).compile()
        try:
            print(app.invoke({"n": 7}))
        except Exception:
            open("ran", "w").close()
    """
    write(tmp_path / "lesson.py", body, runtime)
    main, inner = opened().graphs()
    assert (main.id, inner.id) == ("lesson", "lesson:inner")
    assert "Loading stopped at invoke()" in main.notices[0]
    assert [json.loads(example.text) for example in main.examples] == [{"n": 1}, {"n": 7}]
    assert not (tmp_path / "ran").exists()


def test_a_folder_is_searched_without_importing_unrelated_files(tmp_path, opened):
    (tmp_path / "deploy.py").write_text("open('ran', 'w')")
    write(tmp_path / ".venv" / "lib.py", "graph = chain('a')")
    write(tmp_path / "vendor" / "lib.py", "graph = chain('a')")
    (tmp_path / "vendor" / "lib-1.0.dist-info").mkdir()
    for lesson in ("one", "two"):
        write(tmp_path / lesson / "main.py", "import names\ngraph = chain(names.NODE)")
        (tmp_path / lesson / "names.py").write_text(f"NODE = {lesson!r}")
    write(tmp_path / "queue.py", "graph = chain('q')")
    nodes = {info.id: info.shape.nodes[0].name for info in opened().graphs()}
    assert nodes == {"queue": "q", "one/main": "one", "two/main": "two"}
    assert not (tmp_path / "ran").exists()
    assert (tmp_path / ".stepgraph" / ".gitignore").read_text() == "*\n"
    assert os.name != "posix" or (tmp_path / ".stepgraph").stat().st_mode & 0o077 == 0


def test_an_apps_threads_are_read_without_code_and_matched_to_it(tmp_path, opened):
    body = """
        from stepgraph import SqliteSaver
        if __name__ == "__main__":
            app = chain("a", "b").compile(SqliteSaver("app.db"), interrupt_before=["b"])
            app.invoke({"n": 1}, {"configurable": {"thread_id": "t"}})
        graph = chain("a", "b").compile(SqliteSaver("own.db"))
    """
    app = write(tmp_path / "shop.py", body)
    subprocess.run([sys.executable, app], cwd=tmp_path, check=True)
    db = str(tmp_path / "app.db")
    without = opened(write(tmp_path / "other.py", "graph = chain('z')"), db=db)
    assert [node.name for node in without.graph_of("t").shape.nodes] == ["a", "b"]
    with pytest.raises(UsageError, match="can only be read"):
        without.resume("t")
    workspace = opened(app, db=db)
    assert [thread.id for thread in workspace.threads("shop")] == ["t"]
    workspace.resume("t")
    workspace.wait("t")
    assert values(workspace, "t")["log"] == ["a", "b"]
    assert opened(app, db=str(tmp_path / "own.db")).threads() == []


def test_a_missing_langgraph_says_what_to_install(tmp_path, opened):
    (tmp_path / "g.py").write_text("import sys\nsys.modules['langgraph'] = None\nimport langgraph")
    assert "stepgraph[langgraph]" in opened(tmp_path / "g.py").graph("g").error.message


@pytest.mark.parametrize(("text", "cause"), [("{", "line 1"), ("{}", "lists no graphs")])
def test_a_bad_langgraph_json_is_explained(tmp_path, text, cause):
    (tmp_path / "langgraph.json").write_text(text)
    with pytest.raises(UsageError, match=cause):
        find_project(tmp_path)


def test_a_file_with_lazy_imports_is_drawn_whole_and_is_not_run(tmp_path, opened, runtime):
    (tmp_path / "names.py").write_text("NEXT = 'b'")
    home = {"stepgraph": "stepgraph", "langgraph": "langgraph.graph"}[runtime]
    source = f"""if True:
        from typing import TYPE_CHECKING, TypedDict
        lazy from {home} import START, StateGraph
        lazy from names import NEXT
        if TYPE_CHECKING:
            from absent import Graph
        class State(TypedDict):
            n: int
        def make() -> Graph:
            builder = StateGraph(State).add_node("b", lambda state: open("ran", "w").close())
            return builder.add_conditional_edges(START, lambda state: NEXT).compile()
        make().invoke({{"n": 1}})
    """
    (tmp_path / "flow.py").write_text(source)
    configure(tmp_path, graphs={"flow": "./flow.py:make"})
    edges = opened().graph("flow").shape.edges
    assert [edge.target for edge in edges] == ["b", "__end__"]
    assert not (tmp_path / "ran").exists()

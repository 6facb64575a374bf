import pytest

from stepgraph.runtime.interface import Request
from stepgraph.testing import load
from stepgraph_studio.analysis.checks import CODES, access_table, check, gather
from stepgraph_studio.workspace.worker.runtimes import make_runner
from tests.exchange.correct import CORRECT, INPUT
from tests.exchange.faults import FAULTS
from tests.exchange.projects import SAMPLE_FILES, SAMPLES


def findings(made, input=None):
    if input is None:
        return check(made.shape)
    made.start(input, config={"recursion_limit": 20})
    return check(made.shape, gather(made.shape, made.record, ["t"]))


def test_every_code_has_a_faulty_graph():
    assert {fault.code for fault in FAULTS.values()} == set(CODES)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_and_its_mended_twin_is_not(project, record, runtime, name):
    fault = FAULTS[name]
    found = findings(project(fault.body), fault.input)
    applies = fault.code != "doubled-subgraph" or runtime == "langgraph"
    if applies or fault.input is None:
        assert [(f.code, f.node) for f in found] == [(fault.code, fault.node)] * applies
    assert all(f.path[-1] in f.harm and f.mend and f.example for f in found)

    twin = project(fault.body.replace(fault.wrong, fault.right))
    if fault.input is not None:
        assert check(twin.shape) == []
        record.delete("t")
    assert findings(twin, fault.input) == []


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_graph_has_no_findings_before_or_after_it_runs(project, record, name):
    made = project(CORRECT[name])
    assert findings(made) == []
    assert findings(made, INPUT) == []
    assert record.thread("t").status != "failed"


@pytest.mark.parametrize("file", SAMPLE_FILES)
def test_the_samples_have_no_findings(record, monkeypatch, file):
    monkeypatch.syspath_prepend(SAMPLES)
    module = load(SAMPLES / file)
    runner = make_runner(module.graph, record, file, None)
    for thread, input in module.EXAMPLES.items():
        runner.start(Request(thread=thread), input)
    shape = runner.describe()
    assert check(shape, gather(shape, record, module.EXAMPLES)) == []


@pytest.mark.parametrize("runtime", ["langgraph"])
def test_a_prebuilt_agent_with_middleware_has_no_findings(project):
    made = project("""
        from langchain.agents import create_agent, middleware as m
        def add(a: int) -> int:
            "Adds one."
            return a + 1
        model = chat_model(lambda seen: "Done." if len(seen) > 4 else [call("add", a=1)] * 2)
        extras = [m.ModelCallLimitMiddleware(run_limit=9), m.TodoListMiddleware()]
        graph = create_agent(model, [add], middleware=extras)
    """)
    assert findings(made, {"messages": ["Add."]}) == []


def test_runs_of_an_earlier_version_of_the_graph_do_not_count(project, record):
    fault = FAULTS["a run that used up its steps"]
    assert findings(project(fault.body), fault.input)
    shape = project(fault.body.replace(fault.wrong, fault.right)).shape
    assert check(shape, gather(shape, record, ["t"])) == []


def test_the_table_joins_what_source_and_runs_show(project, record):
    made = project("""
        def helper(state): return {"text": "b"}
        def a(state): return {"n": state["n"] + 1, "log": [state.get("text")]}
        def b(state): return helper(state)
        def route(state): return "b" if state["n"] else END
        graph = build("START>a b>END").add_conditional_edges("a", route)
    """).start({"n": 0})
    rows = access_table(made.shape, gather(made.shape, record, ["t"]))
    assert [(r.path, r.router, r.reads, r.writes, r.reads_more) for r in rows] == [
        (("a",), "", ("n", "text"), ("n", "log"), False),
        (("a",), "route", ("n",), (), False),
        (("b",), "", (), ("text",), True),
    ]

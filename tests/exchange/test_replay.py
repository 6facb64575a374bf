import runpy
import subprocess
import sys

import pytest

from stepgraph.errors import UsageError
from stepgraph.runtime.interface import Request
from stepgraph.testing import load
from stepgraph_studio.exchange import GraphPlace, as_test
from stepgraph_studio.workspace.worker.runtimes import make_runner
from tests.exchange.correct import CORRECT, INPUT
from tests.exchange.projects import SAMPLE_FILES, SAMPLES

REVISE = """
    CALLS = []
    def draft(state):
        CALLS.append("draft")
        return {"n": state["n"] + 1, "log": ["draft"]}
    def ask(state):
        CALLS.append("ask")
        return {"text": interrupt("Title?") + interrupt("Body?")}
    def route(state): return "draft" if state["n"] < 3 else "ask"
    builder = build("START>draft ask>send").add_conditional_edges("draft", route)
    graph = builder.compile(interrupt_before=["send"])
"""
NESTED = """
    class Part(TypedDict, total=False):
        text: str
        log: Annotated[list, operator.add]
    def first(state): return {"log": [state["text"]]}
    def second(state): return {"log": [interrupt("Sure?")]}
    class Output(TypedDict):
        log: Annotated[list, operator.add]
    part = build("START>first second>END", Part, schemas={"output_schema": Output})
    part.add_conditional_edges("first", lambda s: "second" if s["text"] == "y" else END)
    def fan(state): return [Send("inner", {"text": item}) for item in state["items"]]
    graph = build("inner>done", inner=part.compile()).add_conditional_edges(START, fan, ["inner"])
"""

UNUSUAL = {
    "a bare list as state": (
        """
        graph = build("START>a", Annotated[list, operator.add], a=lambda state: ["a"])
        """,
        ["given"],
    ),
    "async nodes and routers": (
        """
        async def a(state): return {"n": state["n"] + 1}
        async def route(state): return "a" if state["n"] < 2 else END
        graph = build("START>a").add_conditional_edges("a", route)
        """,
        INPUT,
    ),
    "an error handler": (
        """
        def a(state): raise ValueError
        def mend(state): return Command(update={"text": "mended"}, goto="b")
        graph = build("b>END c>END").add_node(a, error_handler=mend)
        graph.add_edge(START, "a").add_edge("a", "c")
        """,
        INPUT,
    ),
    "Sends from a Command, a deferred node and an Overwrite": (
        """
        def a(state): return Command(goto=[Send("b", n) for n in range(12)])
        def b(n): return [Command(update={"log": [n]}), Command(update={"log": ["again"]})]
        def c(state): return {"log": Overwrite(state["log"][::-1])}
        graph = build("START>a b>c", defer="c")
        """,
        INPUT,
    ),
}


def export(made, *real):
    file = made.file.with_name(f"test_{made.file.name}")
    place = GraphPlace(made.file, "graph")
    file.write_bytes(as_test(made.record, "t", place, file.parent, real))
    return file


def play(file):
    runpy.run_path(str(file))["test_flow_replays_as_recorded"]()


def change(made, old, new):
    """Saves the graph's file with one change, for the next import to find."""
    text = made.file.read_text("utf-8")
    assert old in text
    made.file.write_text(text.replace(old, new) + "\n", "utf-8")
    del sys.modules[made.module.__name__]


def revised(project):
    return project(REVISE).start({"n": 0}).answer("A").answer("B").edit(score=9).resume()


def test_a_run_with_answers_and_an_edit_replays_without_calling_its_nodes(project):
    made = revised(project)
    made.module.CALLS.clear()
    file = export(made)
    play(file)
    assert made.module.CALLS == []
    assert 'Edit({"score": 9})' in file.read_text("utf-8")


def test_chosen_nodes_run_for_real_and_get_the_recorded_answers(project):
    made = revised(project)
    made.module.CALLS.clear()
    file = export(made, "ask")
    play(file)
    assert set(made.module.CALLS) == {"ask"}
    change(made, '+ interrupt("Body?")', '+ " " + interrupt("Body?")')
    with pytest.raises(AssertionError):
        play(file)
    with pytest.raises(UsageError, match="nearest name is 'ask'"):
        export(made, "aks")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("< 3", "< 4", "After 'draft', the recorded run went on to 'ask', but now goes to 'draft'"),
        ("< 3", "< 2", "went on to 'draft', but now goes to 'ask'"),
        ('else "ask"', "else END", "now ends where the recorded one went on to 'ask'"),
        ("ask>send", "ask>send send>extra", None),
        ("operator.add]", "lambda old, new: new]", None),
        ('state["n"] < 3', "1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_changed_route_or_reducer_fails_the_test(project, old, new, complaint):
    made = revised(project)
    file = export(made)
    change(made, old, new)
    with pytest.raises(AssertionError, match=complaint):
        play(file)


@pytest.mark.parametrize("name", CORRECT)
def test_graphs_of_every_style_replay(project, name):
    play(export(project(CORRECT[name]).start(INPUT, config={"recursion_limit": 20})))


@pytest.mark.parametrize("real", [(), ("inner/second",), ("inner",)])
def test_subgraphs_that_are_sent_to_replay_through_their_own_routers(project, real):
    made = project(NESTED).start(INPUT).answer("yes")
    file = export(made, *real)
    play(file)
    change(made, '== "y"', '== "x"')
    with pytest.raises(AssertionError, match="in 'inner'"):
        play(file)


def test_a_changed_send_fails_the_test(project):
    made = project(NESTED).start(INPUT).answer("yes")
    file = export(made)
    change(made, '{"text": item}', '{"text": item, "log": ["more"]}')
    with pytest.raises(AssertionError, match="but now sends"):
        play(file)


def test_an_edit_inside_a_subgraph_replays(project):
    play(export(project(NESTED).start(INPUT).edit(log=["edited"]).answer("yes")))


def test_an_edit_that_turns_the_run_aside_on_a_branch_replays(project, record):
    made = project(REVISE).start({"n": 0})
    early = next(row for row in record.history("t").checkpoints() if row.step == 1)
    made.runner.edit(Request(thread="t", checkpoint=early.n), {"n": 7})
    file = export(made.resume())
    play(file)
    assert 'assert run.path == ["draft"]\n    assert run.next == ["ask"]' in file.read_text("utf-8")


def test_an_apps_updates_replay(project, runtime, tmp_path):
    import stepgraph
    from stepgraph.bridge import Saver

    made = project(REVISE)
    keeper = Saver if runtime == "langgraph" else stepgraph.SqliteSaver
    app = made.module.builder.compile(checkpointer=keeper(made.record.db.connection))
    config = {"configurable": {"thread_id": "t"}}
    app.invoke({"n": 0}, config)
    app.update_state(config, {"log": ["added"]})
    app.update_state(config, {"text": "supplied"}, as_node="ask")
    app.invoke(made.module.Command(update={"log": ["more"]}), config)
    made.record.db.rows("update sg_threads set graph = 'flow'")
    play(export(made))


def test_turns_of_a_chat_keep_their_messages_ids_and_their_context(project):
    made = project("""
        from langchain_core.messages import RemoveMessage
        @dataclasses.dataclass
        class Context:
            keep: int
            api_key: str
        def say(state): return {"messages": ("ai", "Hello.")}
        def trim(state): return {"messages": [RemoveMessage(id=state["messages"][0].id)]}
        def route(state, runtime):
            return "trim" if len(state["messages"]) > runtime.context.keep else END
        graph = build("START>say trim>END", MessagesState, schemas={"context_schema": Context})
        graph.add_conditional_edges("say", route)
    """)
    for text in ("Hi", "Again"):
        input = {"messages": [{"role": "user", "content": text}]}
        made.start(input, context={"keep": 3, "api_key": "sk-private"})
    file = export(made)
    play(file)
    assert "sk-private" not in file.read_text("utf-8")


def test_any_value_is_written_as_clean_source_and_text_stays_text(project):
    made = project(r'''
        import decimal, pathlib, uuid
        class Tone(enum.Enum):
            WARM = 1
        class Order(BaseModel):
            order_id: int = Field(alias="orderId")
            tone: Tone = Tone.WARM
        @dataclasses.dataclass(frozen=True)
        class Point:
            x: float
        def a(state):
            state["items"].append("in place")
            return {"log": [
                Order(orderId=1), {Point(1e30): (1,)}, {2, 3}, set(), b"\xff" * 99, 2**300,
                datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), datetime.timedelta(1),
                decimal.Decimal("1.10"), uuid.UUID(int=5), pathlib.PurePosixPath("a"), float("inf"),
                '"""\'); raise SystemExit #\n{x}\\ \u2028\x00 é', "some long words " * 30,
                "x" * 200, frozendict(a=[1]),
            ]}
        graph = build("START>a")
    ''').start(INPUT)
    file = export(made)
    play(file)
    ruff = [sys.executable, "-m", "ruff"]
    for command in (["check", "--select", "E,F,W,I,B,UP,C4,SIM"], ["format", "--diff"]):
        done = subprocess.run(
            [*ruff, *command, "--isolated", "--target-version=py315", "--no-cache", file],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("file", SAMPLE_FILES)
def test_every_example_of_the_samples_replays(record, tmp_path, monkeypatch, file):
    monkeypatch.syspath_prepend(SAMPLES)
    module = load(SAMPLES / file)
    runner, test = make_runner(module.graph, record, "flow", None), tmp_path / "test_sample.py"
    for thread, input in module.EXAMPLES.items():
        runner.start(Request(thread=thread), input)
        if record.thread(thread).reason == "before":
            runner.resume(Request(thread=thread))
        test.write_bytes(as_test(record, thread, GraphPlace(SAMPLES / file, "graph"), tmp_path))
        play(test)


@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_graphs_replay(project, record, name):
    body, input = UNUSUAL[name]
    made = project(body).start(input)
    assert record.thread("t").status == "finished"
    play(export(made))

import json
import runpy
import shutil
import sys
import types
from pathlib import Path

import langgraph.graph
import langgraph.prebuilt
import langgraph.types
import pytest
from langgraph.checkpoint.memory import InMemorySaver as TheirSaver

import stepgraph
from stepgraph import Command
from stepgraph.prebuilt import scripted

FOLDER = Path(__file__).parents[2] / "sample_graphs"
NAMES = ["refund", "revise", "research", "dispatch", "searches", "subgraph", "chat"]
THEIR_NAMES = [f"langgraph_project/{name}" for name in ("refund", "subgraph", "agent")]
THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("STEPGRAPH_MODEL", "scripted")


def load(name):
    """A sample's examples, and its graph with a checkpointer."""
    sample = runpy.run_path(str(FOLDER / f"{name}.py"))
    assert sample["graph"].checkpointer is None
    if "build" in sample:
        return sample["EXAMPLES"], sample["build"](TheirSaver())
    saver = sample.get("InMemorySaver") or sys.modules["stepgraph"].InMemorySaver
    if name in THEIR_NAMES:
        saver = TheirSaver
    pauses = ["send_email"] if name.endswith("refund") else None
    return sample["EXAMPLES"], sample["builder"].compile(saver(), interrupt_before=pauses)


def run(name, label):
    examples, graph = load(name)
    return graph.invoke(examples[label], THREAD), graph


def outcomes(name):
    """What each example leads to, run one after another on one thread."""
    examples, graph = load(name)
    found = []
    for example in json.loads(json.dumps(examples)).values():
        result = dict(graph.invoke(example, THREAD))
        result["messages"] = [(m.type, m.content) for m in result.get("messages", ())]
        result["__interrupt__"] = [question.value for question in result.get("__interrupt__", ())]
        found.append((result, graph.get_state(THREAD).next))
    return found


@pytest.mark.parametrize(("project", "names"), [("", NAMES), ("langgraph_project", THEIR_NAMES)])
def test_the_project_file_lists_the_samples_with_refund_first(project, names):
    graphs = json.loads((FOLDER / project / "langgraph.json").read_text())["graphs"]
    paths = [entry["path"] if isinstance(entry, dict) else entry for entry in graphs.values()]
    assert list(graphs) == [Path(name).name for name in names]
    assert paths == [f"./{name}.py:graph" for name in graphs]


@pytest.mark.parametrize("name", NAMES + THEIR_NAMES)
def test_a_copied_sample_runs_alone_as_a_script(name, tmp_path, capsys):
    runpy.run_path(shutil.copy(FOLDER / f"{name}.py", tmp_path), run_name="__main__")
    assert len(capsys.readouterr().out) > 30


@pytest.mark.parametrize("name", NAMES)
def test_every_example_gives_what_langgraph_gives(name, monkeypatch):
    ours = outcomes(name)
    assert len({repr(outcome) for outcome in ours}) == len(ours) > 1
    swapped = types.ModuleType("stepgraph")
    for module in (langgraph.types, langgraph.graph, langgraph.prebuilt):
        vars(swapped).update({k: v for k, v in vars(module).items() if k in stepgraph.__all__})
    swapped.InMemorySaver = TheirSaver
    monkeypatch.setitem(sys.modules, "stepgraph", swapped)
    assert outcomes(name) == ours


@pytest.mark.parametrize("name", ["refund", "subgraph"])
def test_the_langgraph_twins_give_the_same_results(name):
    assert outcomes(f"langgraph_project/{name}") == outcomes(name)


def test_refund_waits_and_sends_the_edited_draft():
    paused, graph = run("refund", "Broken on arrival")
    assert "$89.00" in paused["draft"] and "sent" not in paused
    assert graph.get_state(THREAD).next == ("send_email",)
    graph.update_state(THREAD, {"draft": "Edited."})
    assert graph.invoke(None, THREAD)["sent"] == "Edited."
    assert run("refund", "Too late")[0]["amount"] == 0


def test_revise_accepts_at_seven_and_asks_a_person_after_three_attempts():
    for label, attempts in {"Passes at once": 1, "Passes after a revision": 2}.items():
        result, _ = run("revise", label)
        assert (result["outcome"], result["attempts"]) == ("accepted", attempts)
    paused, graph = run("revise", "Needs a person")
    assert (paused["attempts"], paused["score"]) == (3, 5)
    assert "publish" in paused["__interrupt__"][0].response_schema["properties"]
    done = graph.invoke(Command(resume={"publish": True, "text": "Mine."}), THREAD)
    assert (done["outcome"], done["draft"]) == ("published by a person", "Mine.")


def test_research_redoes_only_when_something_is_missing():
    redone, once = run("research", "Needs a redo")[0], run("research", "Right first time")[0]
    assert [(r["rounds"], len(r["findings"])) for r in (redone, once)] == [(2, 3), (1, 3)]


def test_dispatch_picks_each_desk():
    assert [r["category"] for r, _ in outcomes("dispatch")] == ["billing", "technical", "general"]


def test_searches_gather_from_the_sources_that_know():
    assert [sum(map(bool, r["hits"].values())) for r, _ in outcomes("searches")] == [3, 2, 0]


def test_the_subgraph_keeps_its_own_key_to_itself():
    result, _ = run("subgraph", "Launch meeting")
    assert [action.split()[0] for action in result["actions"]] == ["Support", "Design"]
    assert "candidates" not in result


def test_chat_calls_two_tools_and_streams_its_answer():
    examples, graph = load("chat")
    events = list(graph.stream(examples["Two tools at once"], THREAD, stream_mode="messages"))
    tokens = [chunk.content for chunk, about in events if about["langgraph_node"] == "assistant"]
    assert "".join(tokens) == "Oslo: snow, -3 °C. 12 * 7 = 84."
    assert len(tokens) > 9


def test_the_agent_asks_before_each_refund():
    paused, graph = run("langgraph_project/agent", "Two refunds")
    assert len(paused["__interrupt__"][0].value["action_requests"]) == 2
    answer = {"decisions": [{"type": "approve"}, {"type": "reject"}]}
    said = graph.invoke(langgraph.types.Command(resume=answer), THREAD)["messages"][-1].text
    assert "Refunded $89.00" in said and "Refunded $420" not in said


@pytest.mark.parametrize(
    ("name", "reply", "key", "expected"),
    [
        ("revise", "**Score:** 8.5 / 10\n\nGood, but cut 2 words.", "score", 8),
        ("revise", "Of 3 points it has 2, so 7 out of 10.", "score", 7),
        ("revise", "I cannot judge this.", "score", 0),
        ("dispatch", "**Billing**.", "category", "billing"),
        ("dispatch", "", "category", "general"),
        ("research", "Sure:\n\n1. **Why?**\n- How so?\n", "sub_questions", ["Why?", "How so?"]),
        ("research", "Never good enough.", "rounds", 2),
        ("subgraph", "Here:\r\n* Call back\r\n2) Pay\r\n", "actions", ["Call back", "Pay"]),
    ],
)
def test_a_sample_copes_with_the_ways_real_models_reply(name, reply, key, expected, monkeypatch):
    model = scripted.ScriptedChatModel(script=lambda _: reply)
    monkeypatch.setattr(scripted, "chat_model", lambda _: model)
    examples, graph = load(name)
    assert graph.invoke(next(iter(examples.values())), THREAD)[key] == expected

"""An edit makes a new checkpoint and loses nothing; an old checkpoint can always be forked."""

import pytest

from stepgraph import (
    END,
    START,
    Command,
    InvalidUpdateError,
    Overwrite,
    Send,
    UsageError,
    interrupt,
)
from tests.engine.graphs import THREAD, ask, counted, fan, line, say


@pytest.mark.parametrize("pause", ["static", "question"])
def test_a_target_of_a_command_stays(saved, pause):
    graph = line(pick=lambda state: Command(goto="review"))
    graph.add_node("review", ask("ok?") if pause == "question" else say("review"))
    app = saved(graph, interrupt_before=["review"] if pause == "static" else [])
    app.run({"box": "draft"})
    old = app.state()
    app.edit({"box": "edited"})
    assert app.state().next == ("review",)
    assert app.state().parent_config == old.config
    assert app.state(old.config).values["box"] == "draft"


def test_routers_are_asked_again(saved):
    graph = line(a=say("a")).add_node("low", say("low")).add_node("high", say("high"))
    graph.add_conditional_edges("a", lambda state: "high" if state["box"] > 5 else "low")
    app = saved(graph, interrupt_after=["a"])
    app.run({"box": 1})
    app.edit({"box": 9})
    assert app.run()["seen"] == ["a", "high"]


def test_new_sends_replace_old_ones_and_unchanged_ones_keep_their_work(saved):
    calls = []

    def work(item):
        calls.append(item)
        return {"seen": [interrupt(item) if item == "b" else item]}

    graph = line(plan=lambda state: None).add_node("work", work)
    graph.add_conditional_edges("plan", lambda state: [Send("work", item) for item in state["box"]])
    app = saved(graph)
    app.run({"box": ["a", "b", "c"]})
    question = app.questions()["b"]
    app.edit({"box": ["d", "b", "a"]})
    assert app.run(Command(resume={question: "B"}))["seen"] == ["d", "B", "a"]
    assert sorted(calls) == ["a", "b", "b", "c", "d"]


def test_an_edit_that_a_parallel_steps_routers_do_not_read_keeps_their_choices(saved):
    graph = fan(a=say("a"), b=say("b")).add_node("after a", say("x")).add_node("after b", say("y"))
    for name in "ab":
        graph.add_conditional_edges(name, lambda state: f"after {state['seen'][-1]}")
    app = saved(graph, interrupt_after=["a"])
    app.run({})
    app.edit({"box": 1})
    assert app.state().next == ("after a", "after b")


def test_questions_answers_siblings_and_subgraph_progress_survive(saved):
    calls = []
    form = lambda state: {"seen": [interrupt("name"), interrupt("age")]}  # noqa: E731
    inner = line(work=counted(calls, "work"), form=form).compile()
    app = saved(fan(charge=counted(calls, "charge"), inner=inner))
    app.run({"box": 1})
    app.run(Command(resume="Ada"))
    waiting = app.questions()
    app.edit({"box": 2})
    app.edit({"box": 3})
    assert app.questions() == waiting
    assert app.record.thread.reason == "question"
    assert app.run(Command(resume=36)) == {"seen": ["charge", "work", "Ada", 36], "box": 3}
    assert sorted(calls) == ["charge", "work"]


def test_an_edit_is_not_undone_by_a_finished_siblings_write(saved):
    app = saved(fan(a=lambda state: {"box": "theirs", "seen": ["a"]}, gate=ask("?")))
    app.run({})
    app.edit({"box": "mine"})
    assert app.state().values == {"box": "mine", "seen": ["a"]}
    assert app.run(Command(resume=1)) == {"box": "mine", "seen": ["a", ("?", 1)]}


def test_an_edit_inside_a_subgraph_reaches_its_nodes_and_its_parent(saved):
    inner = line(a=say("a"), b=lambda state: {"seen": [state["box"]]})
    app = saved(line(inner=inner.compile(interrupt_before=["b"])))
    app.run({"box": "old"})
    app.edit({"box": "new"}, app.state(subgraphs=True).tasks[0].state.config)
    assert app.run() == {"box": "new", "seen": ["a", "new"]}


def test_as_node_completes_a_paused_task_with_its_finished_siblings(saved):
    graph = fan(gate=ask("?"), sibling=say("sibling")).add_node("last", say("last"))
    app = saved(graph.add_edge(["gate", "sibling"], "last"))
    app.run({})
    app.edit({"seen": ["by hand"]}, as_node="gate")
    assert app.run()["seen"] == ["by hand", "sibling", "last"]


def test_as_node_does_not_lose_a_complete_join(saved):
    graph = fan(a=say("a"), b=say("b")).add_node("last", say("last")).add_edge(["a", "b"], "last")
    app = saved(graph, interrupt_before=["last"])
    app.run({})
    app.edit({"box": 1}, as_node="a")
    assert app.run()["seen"] == ["a", "b", "last"]


def test_an_edit_needs_no_author(saved):
    app = saved(fan(a=say("a"), b=say("b")))
    app.edit({"box": 1}, as_node=START)
    app.edit({"box": 2})
    assert app.run() == {"box": 2, "seen": ["a", "b"]}
    app.edit({"seen": Overwrite(["only"])})
    assert (app.state().values, app.state().next) == ({"box": 2, "seen": ["only"]}, ())


def test_as_node_end_clears_what_is_due(saved):
    app = saved(fan(gate=ask("?"), sibling=say("sibling")))
    app.run({})
    app.edit(None, as_node=END)
    assert (app.state().values, app.state().next, app.questions()) == (
        {"seen": ["sibling"]},
        (),
        {},
    )


def test_a_command_input_edits_and_answers_at_once(saved):
    app = saved(line(gate=lambda state: {"seen": [(state["box"], interrupt("?"))]}))
    app.run({"box": 1})
    assert app.run(Command(update={"box": 2}, resume="yes"))["seen"] == [(2, "yes")]
    assert app.before("gate").values["box"] == 2


@pytest.mark.parametrize("how", ["replay", "edit", "copy"])
def test_a_completed_step_runs_afresh_and_asks_again(saved, how):
    calls = []
    inner = line(work=counted(calls, "work"), gate=ask("?")).compile()
    app = saved(fan(inner=inner, sibling=counted(calls, "sibling")))
    app.run({})
    app.edit({"box": 1})
    app.run(Command(resume="old"))
    finished, config = app.state().config, app.before("inner").config
    if how != "replay":
        config = app.edit(
            None if how == "copy" else {"box": 2}, config, as_node={"copy": "__copy__"}.get(how)
        )
    assert [i.value for i in app.run(None, config)["__interrupt__"]] == ["?"]
    assert app.run(Command(resume="new"))["seen"] == ["work", ("?", "new"), "sibling"]
    assert sorted(calls) == ["sibling", "sibling", "work", "work"]
    assert app.state(finished).values["seen"] == ["work", ("?", "old"), "sibling"]


@pytest.mark.parametrize("edited", [False, True])
def test_a_fork_inside_a_subgraph_repeats_only_what_follows(saved, edited):
    calls = []
    inner = line(a=counted(calls, "a"), b=counted(calls, "b", lambda s: {"seen": [s["box"]]}))
    app = saved(line(first=counted(calls, "first"), inner=inner.compile(), last=say("last")))
    app.run({"box": "old"})
    inside = app.history(app.before("inner").tasks[0].state)
    config = next(snapshot.config for snapshot in inside if snapshot.next == ("b",))
    config = app.edit({"box": "new"}, config) if edited else config
    assert app.run(None, config)["seen"] == ["first", "a", "new" if edited else "old", "last"]
    assert calls == ["first", "a", "b", "b"]


def test_an_old_branch_can_be_taken_up_again(saved):
    app = saved(line(a=say("a"), gate=ask("?")))
    app.run({"box": 1})
    first = app.state().config
    app.run(None, app.edit({"box": 2}, app.before("a").config))
    assert app.run(Command(resume="yes"), first)["box"] == 1
    assert app.state().values["box"] == 1


def test_a_refused_edit_stores_nothing(saved):
    app = saved(line(a=say("a")))
    app.run({})
    before = app.history()
    with pytest.raises(InvalidUpdateError, match=r"'bxo'.*nearest name is 'box'"):
        app.edit({"bxo": 1})
    with pytest.raises(InvalidUpdateError, match="no node 'b'"):
        app.edit({"box": 1}, as_node="b")
    with pytest.raises(UsageError, match="no checkpoint 'nonsense'"):
        app.edit(
            {"box": 1}, {"configurable": THREAD["configurable"] | {"checkpoint_id": "nonsense"}}
        )
    assert app.history() == before


def test_history_can_be_filtered_and_paged(saved):
    app = saved(line(a=say("a"), b=say("b")))
    app.run({}, THREAD | {"metadata": {"turn": 1}})
    app.run({}, THREAD | {"metadata": {"turn": 2}})
    steps = lambda **options: [s.metadata["step"] for s in app.history(**options)]  # noqa: E731
    assert steps(filter={"source": "input"}) == [3, -1]
    assert steps(filter={"turn": 1}, limit=2) == [2, 1]
    assert steps(before=app.history()[5].config) == [0, -1]

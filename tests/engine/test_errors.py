"""Nothing is dropped or doubled in silence, and a thread stays repairable after an error."""

import operator
from typing import Annotated, Literal, TypedDict

import pytest
from pydantic import BaseModel, Field, ValidationError

import stepgraph
from stepgraph import END, START, Command, InvalidGraphError, InvalidUpdateError, Send, StateGraph
from tests.engine.graphs import THREAD, Notes, ask, counted, fan, line, say


@pytest.mark.parametrize(
    "update", [{"bxo": 1}, Command(update={"bxo": 1}), [Command(), {"bxo": 1}]]
)
def test_an_unknown_key_names_the_node_and_the_nearest_key(plain, update):
    with pytest.raises(InvalidUpdateError, match=r"Node 'a' has key 'bxo'.*nearest name is 'box'"):
        plain(line(a=lambda state: update)).run({})


def test_bad_input_is_refused_and_leaves_no_trace(saved):
    app = saved(line(a=say("a")))
    for given in ({"bxo": 1}, "text", Command(update={"bxo": 1})):
        with pytest.raises(InvalidUpdateError):
            app.run(given)
    with pytest.raises(stepgraph.EmptyInputError):
        app.run(None)
    with pytest.raises(stepgraph.UsageError, match="thread_id"):
        app.run({}, {})
    assert app.graph.checkpointer.record.threads() == []


@pytest.mark.parametrize(
    ("node", "route"),
    [
        (Command(goto="shp"), END),
        (Command(goto=Send("shp", 1)), END),
        (None, "shp"),
        (None, [Send("shp", 1)]),
    ],
)
def test_a_route_to_a_missing_node_is_an_error(plain, node, route):
    graph = line(a=lambda state: node).add_node("ship", say("ship"))
    with pytest.raises(InvalidUpdateError, match=r"'a' leads to 'shp'.*nearest name is 'ship'"):
        plain(graph.add_conditional_edges("a", lambda state: route)).run({})


def test_a_label_outside_the_path_map_is_an_error(plain):
    graph = line(a=say("a")).add_conditional_edges("a", lambda state: "acept", {"accept": END})
    with pytest.raises(InvalidUpdateError, match=r"returned 'acept'.*nearest name is 'accept'"):
        plain(graph).run({})


@pytest.mark.parametrize("shape", [line, fan])
@pytest.mark.parametrize("warmed", [False, True])
def test_a_router_that_failed_is_asked_again_and_its_node_is_not(saved, shape, warmed):
    calls, failures = [], []

    def route(state):
        if failures:
            raise failures.pop()
        return "deliver"

    pack = counted(calls, "pack", lambda state: state["box"].append(1) or {"seen": ["pack"]})
    graph = shape(other=lambda state: None, pack=pack).add_node("deliver", say("deliver"))
    app = saved(graph.add_conditional_edges("pack", route))
    if warmed:
        app.run({"box": []}, {"configurable": {"thread_id": "other"}})
    calls.clear()
    failures.append(TimeoutError())
    with pytest.raises(TimeoutError):
        app.run({"box": []})
    assert app.state().next == ("pack",)
    assert app.run() == {"box": [1], "seen": ["pack", "deliver"]}
    assert calls == ["pack"]


def test_two_writers_of_a_plain_key_are_named(saved):
    app = saved(fan(a=lambda state: {"box": 1}, b=lambda state: {"box": 2}))
    with pytest.raises(InvalidUpdateError, match="Node 'a' and node 'b' both wrote key 'box'"):
        app.run({})
    assert saved(fan(a=say("unused"), b=say("b"))).run() == {"box": 1, "seen": ["b"]}


class Stock(BaseModel):
    units: int = 0
    tags: Annotated[list[str], operator.add, Field(alias="Tags")] = ["new"]


@pytest.mark.parametrize("shape", [line, fan])
def test_an_update_that_fails_the_schema_fails_its_node(saved, shape):
    app = saved(shape(Stock, fine=lambda state: {"tags": ["x"]}, spoil=lambda s: {"units": "many"}))
    with pytest.raises(InvalidUpdateError, match=r"Node 'spoil' does not fit Stock\. units: "):
        app.run({"units": 1})
    assert (app.state().values["units"], app.state().next) == (1, ("spoil",))
    with pytest.raises(InvalidUpdateError, match="The edit does not fit"):
        app.edit({"units": "more"})
    app.edit({"units": 2}, as_node="spoil")
    assert app.state().values == {"units": 2, "tags": ["new", "x"]}


def test_input_that_fails_the_schema_leaves_no_trace(saved):
    app = saved(line(Stock, a=lambda state: None))
    with pytest.raises(ValidationError, match="units"):
        app.run({"units": "many"})
    assert app.history() == []


def test_an_alias_holds_for_a_reduced_key(plain):
    app = plain(line(Stock, a=lambda state: {"Tags": [f"saw {state.tags}"]}))
    assert app.run({"Tags": ["given"]}) == {"tags": ["given", "saw ['given']"]}


def test_a_pending_node_that_was_renamed_is_named_and_can_be_repaired(saved):
    saved(line(a=say("a"), review=ask("ok"))).run({})
    app = saved(line(a=say("a"), reviewed=say("reviewed")))
    with pytest.raises(InvalidUpdateError, match=r"'review' is due.*nearest name is 'reviewed'"):
        app.run(Command(resume="yes"))
    assert list(app.questions()) == ["ok"]
    app.edit(None, as_node="a")
    assert app.run()["seen"] == ["a", "reviewed"]


def test_the_recursion_limit_stops_a_loop_that_can_then_go_on(saved):
    class State(Notes):
        left: stepgraph.RemainingSteps

    app = saved(line(State, a=lambda state: {"seen": [state["left"]]}).add_edge("a", "a"))
    with pytest.raises(stepgraph.GraphRecursionError, match="limit of 3"):
        app.run({}, THREAD | {"recursion_limit": 3})
    assert (app.state().values, app.state().next) == ({"seen": [2, 1, 0]}, ("a",))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda g: g.add_edge("a", "drfat").compile(), "'drfat'.*nearest name is 'draft'"),
        (lambda g: g.add_edge(["a", "nope"], "draft").compile(), "starts at 'nope'"),
        (lambda g: g.compile(interrupt_before=["drfat"]), "pause is set at 'drfat'"),
        (lambda g: g.add_node("a", say("a")), "already a node 'a'"),
        (lambda g: g.add_node("a:b", say("a")), "cannot be named"),
        (lambda g: g.add_node("b", line(c=say("c"))), "Compile it first"),
        (lambda g: g.add_edge(END, "a"), "cannot start at END"),
        (lambda g: g.add_node("b", say("b"), timeout=1).compile(), "sync function"),
        (lambda g: StateGraph(Notes).add_node("a", say("a")).compile(), "no entry point"),
    ],
)
def test_a_faulty_graph_is_refused_with_its_cause(mistake, message):
    with pytest.raises(InvalidGraphError, match=message):
        mistake(line(a=say("a"), draft=say("draft")))


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda g: StateGraph(Notes, config_schema=dict), "config_schema.*Use 'context_schema'"),
        (lambda g: g.add_node("b", say("b"), trace_policy=object()), "trace_policy"),
        (lambda g: g.compile(transformers=[]), "transformers"),
        (lambda g: g.compile(checkpointer=object()), "Import the saver"),
        (lambda g: g.compile().invoke({}, print_mode="values"), "print_mode"),
        (lambda g: g.compile().invoke({}, checkpoint_during=False), "checkpoint_during"),
        (lambda g: list(g.compile().stream({}, stream_mode="tools")), "tools"),
        (lambda g: g.compile().update_state(THREAD, {}, task_id="x"), "task_id"),
        (lambda g: stepgraph.InMemorySaver(serde=object()), "serde"),
    ],
)
def test_an_unsupported_parameter_is_refused_by_name(use, name):
    with pytest.raises(stepgraph.UnsupportedError, match=name):
        use(line(a=say("a")))


def edges(graph):
    return {(edge.source, edge.target) for edge in graph.compile().get_graph().edges}


TABLE = {"x": "fix", "y": END}


def by_variable(state):
    chosen = "fix"
    if state:
        chosen = "done"
    return chosen


def declared(state) -> Literal["fix", "done"]: ...


@pytest.mark.parametrize(
    ("router", "targets"),
    [
        (declared, {"fix", "done"}),
        (lambda state: "done" if state else "fix", {"fix", "done"}),
        (by_variable, {"fix", "done"}),
        (lambda state: TABLE[state["box"]], {"fix", END}),
        (lambda state: [Send("fix", item) for item in state["box"]], {"fix"}),
        (lambda state: state["box"] or END, {"__unknown__", END}),
    ],
)
def test_the_picture_has_the_edges_that_a_router_can_take_and_no_others(router, targets):
    graph = line(check=say("check")).add_node("fix", say("fix")).add_node("done", say("done"))
    graph.add_conditional_edges("check", router).add_edge("fix", "check").add_edge("done", END)
    fixed = {(START, "check"), ("fix", "check"), ("done", END)}
    assert edges(graph) == fixed | {("check", target) for target in targets}


def test_the_picture_has_the_targets_of_commands():
    def typed(state) -> Command[Literal["untyped"]]: ...

    graph = line(typed=typed).add_node("untyped", lambda state: Command(goto=END))
    assert edges(graph) == {(START, "typed"), ("typed", "untyped"), ("untyped", END)}


def test_names_stay_text_in_mermaid():
    class State(TypedDict):
        n: int

    name = 'x"]; click x call alert() <b>'
    text = line(State, **{name: say("a"), "end": say("b")}).compile().get_graph().draw_mermaid()
    assert "<b>" not in text
    assert '__node_1("x#34;#93;#59; click x call alert#40;#41; #60;b#62;")' in text
    assert "__node_1 --> __node_2;" in text


def test_an_initial_value_that_cannot_be_kept_is_named(saved):
    class Client:
        pass

    class State(TypedDict):
        anything: Annotated[object, max]
        client: Annotated[Client, lambda old, new: new]

    with pytest.raises(stepgraph.CodecError, match="key 'client'"):
        saved(line(State, a=lambda state: None)).run({})

"""A checkpoint is what the next nodes were given, and a pause changes nothing."""

import collections
import dataclasses
import datetime
import enum
import fractions
import functools
import operator
import os
import random
import threading
import zoneinfo
from typing import Annotated, TypedDict, TypeVar

import numpy
import pytest
from hypothesis import HealthCheck, given, settings
from pydantic import BaseModel

import stepgraph
from stepgraph import END, CodecError, Command, InvalidUpdateError, RetryPolicy, Send, interrupt
from tests.engine import programs
from tests.engine.graphs import THREAD, ask, fan, line, say

AT_ONCE = RetryPolicy(0, jitter=False)


def push(word, key="box"):
    return lambda state: state[key].append(word)


def look(state):
    return {"seen": [repr(state["box"])]}


def in_place(app):
    return [(t.node, [w.key for w in t.in_place]) for t in app.record.task_rows() if t.in_place]


def test_the_callers_input_is_left_alone(plain, saved):
    for app in (plain(line(a=push("a"))), saved(line(a=push("a")))):
        mine = {"box": ["seed"]}
        assert app.run(mine)["box"] == ["seed", "a"]
        assert mine == {"box": ["seed"]}


@pytest.mark.parametrize("pause", [[], "*"])
def test_a_change_in_place_is_kept_and_marked(saved, pause):
    app = saved(line(a=push("a"), b=push("b", "seen"), look=look), interrupt_before=pause)
    output = app.run({"box": []})
    while app.state().next:
        output = app.run()
    assert output == {"box": ["a"], "seen": ["b", "['a']"]}
    assert [app.before(name).values["box"] for name in "ab"] == [[], ["a"]]
    assert in_place(app) == [("a", ["box"]), ("b", ["seen"])]


@pytest.mark.parametrize("key", ["box", "seen"])
def test_a_change_in_place_is_marked_when_the_key_is_also_written(saved, key):
    def node(state):
        state[key].append("x")
        return {key: state[key] if key == "box" else ["y"]}

    app = saved(line(first=say("first"), second=say("second"), node=node))
    app.run({"box": []})
    assert in_place(app) == [("node", [key])]
    assert "x" not in app.before("node").values[key]


def test_values_never_share_objects_with_each_other_or_with_a_node(saved):
    constant = []
    app = saved(
        line(a=lambda state: {"box": [constant, constant]}, b=lambda s: s["box"][0].append(1))
    )
    assert app.run({})["box"] == [[1], []]
    assert constant == []


def test_a_send_has_its_own_copy_of_its_argument(saved):
    graph = line(a=say("a")).add_node("work", lambda item: item.append("x") or {"seen": item})
    graph.add_conditional_edges("a", lambda state: [Send("work", state["box"])] * 2)
    assert saved(graph).run({"box": []}) == {"box": [], "seen": ["a", "x", "x"]}


def test_parallel_changes_in_place_are_kept_once_each_across_a_pause(saved):
    def paused(state):
        state["box"]["log"].append("b")
        state["box"]["answer"] = interrupt("?")

    app = saved(fan(a=lambda state: state["box"]["log"].append("a"), b=paused))
    assert app.run({"box": {"log": []}})["box"] == {"log": ["a"]}
    assert app.run(Command(resume=1))["box"] == {"log": ["a", "b"], "answer": 1}


def test_parallel_changes_to_the_same_place_are_an_error(saved):
    def count(state):
        state["box"]["n"] += 1

    with pytest.raises(
        InvalidUpdateError, match=r"\['a', 'b'\] changed the same part of key 'box'"
    ):
        saved(fan(a=count, b=count)).run({"box": {"n": 0}})


@pytest.mark.parametrize("pause", [[], ["b"]])
def test_a_change_in_place_in_a_subgraph_reaches_its_parent(saved, pause):
    inner = line(a=push("a"), b=push("b", "seen"), c=say("c")).compile(interrupt_before=pause)
    app = saved(line(first=say("first"), inner=inner))
    output = app.run({"box": []})
    assert (app.run() if pause else output) == {"box": ["a"], "seen": ["first", "b", "c"]}


class Basket(BaseModel):
    items: list[str] = []


@dataclasses.dataclass
class Bag:
    items: list[str] = dataclasses.field(default_factory=list)


@pytest.mark.parametrize("schema", [Basket, Bag])
@pytest.mark.parametrize("given", [{}, {"items": ["seed"]}])
def test_a_change_in_place_is_kept_in_typed_state(plain, saved, schema, given):
    graph = line(
        schema, a=lambda state: state.items.append("a"), b=lambda state: state.items.append("b")
    )
    for app in (plain(graph), saved(graph)):
        assert app.run(given) == {"items": [*given.get("items", []), "a", "b"]}


def test_a_retry_starts_clean(plain, saved):
    def flaky(state):
        state["box"].append("try")
        if stepgraph.get_runtime().execution_info.node_attempt < 3:
            raise ConnectionError

    graph = line(flaky=flaky).set_node_defaults(retry_policy=AT_ONCE)
    for app in (plain(graph), saved(graph)):
        assert app.run({"box": []})["box"] == ["try"]


def test_a_reducer_runs_once_per_write_even_with_routers(plain, saved):
    calls = []

    def extend(old, new):
        calls.append(new)
        old.extend(new)
        return old

    class State(TypedDict):
        seen: Annotated[list, extend]

    alone = line(State, a=say("a")).add_conditional_edges("a", lambda state: END)
    views = []
    beside = fan(State, a=say("a"), b=say("b"))
    for name in "ab":
        beside.add_conditional_edges(name, lambda state: views.append(list(state["seen"])) or END)
    assert plain(alone).run({})["seen"] == ["a"]
    assert calls == [["a"]]
    assert saved(beside).run({})["seen"] == ["a", "b"]
    assert sorted(views) == [["a"], ["b"]]


def test_with_no_checkpointer_clients_pass_by_reference(plain):
    @dataclasses.dataclass
    class Client:
        lock: object

    client = Client(threading.Lock())
    graph = line(a=lambda state: {"seen": [state["box"]["client"]]})
    graph.set_node_defaults(retry_policy=AT_ONCE)
    assert plain(graph).run({"box": {"client": client}})["seen"][0] is client


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Total:
    net: int
    gross: int = dataclasses.field(init=False, default=0)


class Animal(BaseModel):
    name: str


class Cat(Animal):
    lives: int


T = TypeVar("T")


class Held[T](BaseModel):
    item: T


VALUES = [
    {("a", 1)},
    Colour.RED,
    Total(5),
    collections.Counter("aa"),
    collections.defaultdict(list, k=[1]),
    collections.deque([1], maxlen=2),
    datetime.datetime(2026, 10, 24, 9, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo")),
    Held[Animal](item=Cat(name="c", lives=9)),
    "half\ud83d",
    2**100,
    numpy.float64(2),
    fractions.Fraction(2, 7),
    2j,
    range(3),
]


def test_values_keep_their_type_across_a_pause(saved):
    app = saved(line(put=lambda state: {"box": VALUES}, look=look), interrupt_before=["look"])
    app.run({})
    assert app.run()["seen"] == [repr(VALUES)]


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda state: {"box": threading.Lock()}, "Node 'bad' put a value in key 'box'"),
        (
            lambda state: state["box"].append(threading.Lock()),
            "Node 'bad' put a value in key 'box'",
        ),
        (lambda state: Command(goto=Send("bad", threading.Lock())), "A Send to 'bad'"),
    ],
)
@pytest.mark.parametrize("shape", [line, fan])
def test_a_value_that_cannot_be_kept_fails_the_step(saved, shape, node, message):
    app = saved(shape(a=say("a"), bad=node))
    with pytest.raises(CodecError, match=message):
        app.run({"box": []})
    state = app.state()
    assert (state.values["box"], state.next) == ([], ("bad",))
    assert "CodecError" in state.tasks[-1].error


def test_snapshots_of_a_growing_list_are_independent(saved):
    graph = line(add=lambda state: {"seen": [{"n": len(state["seen"])}]})
    app = saved(graph.add_conditional_edges("add", lambda s: "add" if len(s["seen"]) < 40 else END))
    app.run({})
    for size, snapshot in zip(range(40, -1, -1), app.graph.get_state_history(THREAD), strict=False):
        assert snapshot.values["seen"] == [{"n": n} for n in range(size)]
        for item in snapshot.values["seen"]:
            item["n"] = "spoilt"


@pytest.mark.parametrize("nested", [False, True])
def test_storage_grows_with_what_changed(tmp_path, nested):
    def add(state):
        return {"seen": [os.urandom(500).hex()]}

    graph = line(add=line(inner=add).compile() if nested else add)
    graph.add_conditional_edges("add", lambda state: "add" if len(state["seen"]) < 200 else END)
    with stepgraph.SqliteSaver(tmp_path / "runs.db") as saver:
        graph.compile(saver).invoke({"box": [os.urandom(50_000).hex()]}, THREAD)
    assert (tmp_path / "runs.db").stat().st_size < (1_700_000 if nested else 1_000_000)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(programs.programs(pauses=False))
def test_pausing_at_every_step_gives_the_unbroken_run(program):
    def pause_everywhere(program):
        program.before = "*"
        for step in program.steps.values():
            if step.inner:
                pause_everywhere(step.inner)

    def run():
        log, saver, given = [], stepgraph.InMemorySaver(), {"topic": "x"}
        while True:
            graph = programs.build(stepgraph, program, log=log, checkpointer=saver)
            output = graph.invoke(given, THREAD)
            if not (snapshot := graph.get_state(THREAD)).tasks:
                return output, sorted(log), [s.values for s in graph.get_state_history(THREAD)]
            given = programs.answers(stepgraph, snapshot)

    unbroken = run()
    pause_everywhere(program)
    assert run() == unbroken


class Wallet(BaseModel):
    credit: Annotated[int, operator.add] = 100


@pytest.mark.parametrize(("given", "left"), [({}, 70), (Wallet(), 70), ({"credit": 50}, 20)])
def test_a_default_holds_for_a_reduced_key(plain, saved, given, left):
    spend = line(Wallet, spend=lambda state: {"credit": -30})
    for app in (plain(spend), saved(line(Wallet, inner=spend.compile()))):
        assert app.run(given) == {"credit": left}


def test_durability_exit_keeps_only_where_the_run_stopped(saved):
    app = saved(line(a=say("a"), inner=line(b=say("b"), gate=ask("?")).compile(), c=say("c")))
    app.run({}, durability="exit")
    assert [snapshot.next for snapshot in app.history()] == [("inner",)]
    assert app.run(Command(resume=1), durability="exit")["seen"] == ["a", "b", ("?", 1), "c"]
    newest, older = app.history()
    assert newest.parent_config == older.config


def test_a_long_input_is_copied_with_its_sharing_intact(plain):
    shared = {"n": 0}
    mine = {"box": [shared] * 20}
    output = plain(line(a=lambda state: state["box"][0].update(n=1))).run(mine)
    assert (output["box"], shared) == ([{"n": 1}] * 20, {"n": 0})


@pytest.mark.parametrize("fault", ["limit is 256 MB", "nested too deeply"])
def test_a_value_past_a_limit_is_refused_and_the_thread_is_intact(tmp_path, fault):
    value = (
        bytes(257 << 20) if "MB" in fault else functools.reduce(lambda v, _: [v], range(2000), 0)
    )
    with stepgraph.SqliteSaver(tmp_path / "runs.db") as saver:
        with pytest.raises(CodecError, match=f"Node 'b' .* key 'box' .*{fault}"):
            line(a=say("a"), b=lambda state: {"box": value}).compile(saver).invoke({}, THREAD)
        mended = line(a=say("unused"), b=say("b")).compile(saver)
        assert mended.invoke(None, THREAD) == {"seen": ["a", "b"]}


@pytest.mark.parametrize("seed", range(5))
def test_history_is_true_however_a_long_list_changes(seed):
    dice, given = random.Random(seed), []

    def change(state):
        rows, new = state["box"], [{"n": dice.random(), "text": "words " * dice.randrange(9)}]
        given.append(repr(rows))
        at = dice.randrange(len(rows) + 1)
        rare = [rows[1:] + new, rows[:at] + new + rows[at:], rows[:-1], rows[:-1] + new * 2]
        return {"box": rows + new if dice.random() < 0.8 else dice.choice(rare)}

    graph = line(change=change)
    graph.add_conditional_edges("change", lambda state: "change" if len(given) < 150 else END)
    app = graph.compile(stepgraph.InMemorySaver())
    app.invoke({"box": []}, THREAD)
    past = [repr(s.values["box"]) for s in app.get_state_history(THREAD) if s.next == ("change",)]
    assert past[::-1] == given


def put_in_place(state):
    state["seen"].append(frozendict(a=1))
    return {"seen": ["a"]}


class Freezing(TypedDict):
    seen: Annotated[list, lambda old, new: old + [frozendict(item) for item in new]]


@pytest.mark.parametrize(
    "graph",
    [
        line(a=lambda state: frozendict(seen=[frozendict(a=1)])),
        line(a=put_in_place),
        line(Freezing, a=say({"a": 1})),
    ],
    ids=["written", "in place", "by a reducer"],
)
def test_the_first_frozendict_of_a_process_is_kept_as_one(saved, monkeypatch, graph):
    monkeypatch.setattr("stepgraph.record.codec._Lookalike.seen", False)
    app = saved(graph)
    app.run({"seen": []})
    assert repr(app.graph.get_state(THREAD).values["seen"][0]) == "frozendict({'a': 1})"


def test_parallel_changes_inside_a_frozendict_are_merged_and_spare_the_input(plain):
    given = {"box": frozendict(a=[], b=[])}
    graph = fan(a=lambda s: s["box"]["a"].append(1), b=lambda s: s["box"]["b"].append(2))
    assert repr(plain(graph).run(given)["box"]) == "frozendict({'a': [1], 'b': [2]})"
    assert given == {"box": {"a": [], "b": []}}

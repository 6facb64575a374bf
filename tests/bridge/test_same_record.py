"""The same calls leave the same record on LangGraph as on the engine."""

import contextlib

import pytest

import stepgraph
from stepgraph.bridge.runner import LangGraphRunner
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request, Watcher
from stepgraph.runtime.runner import EngineRunner
from tests.bridge import graphs, rows


class Gates(Watcher):
    def __init__(self):
        self.seen = []

    def gate(self, gate):
        self.seen.append((gate.ns.partition(":")[0], list(gate.nodes), gate.reentry))


def answer(runner, record, watcher, value):
    runner.resume(
        Request(thread="t", watcher=watcher), dict.fromkeys(rows.questions(record), value)
    )


def plain(runner, record, watcher):
    runner.start(Request(thread="t", watcher=watcher), {"n": 0, "items": ["a", "b"]})


def answered(runner, record, watcher):
    runner.start(Request(thread="t", watcher=watcher), {"n": 1, "items": ["a", "ask"]})
    while rows.questions(record):
        answer(runner, record, watcher, "yes")


def twice(runner, record, watcher):
    plain(runner, record, watcher)
    plain(runner, record, watcher)


def replayed(runner, record, watcher):
    plain(runner, record, watcher)
    runner.resume(Request(thread="t", checkpoint=rows.before(record, "add").n, watcher=watcher))


def edited_in_the_past(runner, record, watcher):
    plain(runner, record, watcher)
    runner.edit(Request(thread="t", checkpoint=rows.before(record, "report").n), {"n": -1})
    runner.resume(Request(thread="t", watcher=watcher))


def edited_at_a_pause(runner, record, watcher):
    runner.start(Request(thread="t", watcher=watcher), {"n": 1, "items": ["a", "ask"]})
    runner.edit(Request(thread="t"), {"log": ["edited"]})
    while rows.questions(record):
        answer(runner, record, watcher, "yes")


def answered_again(runner, record, watcher):
    runner.start(Request(thread="t", watcher=watcher), {"n": 1})
    asked = rows.questions(record)
    answer(runner, record, watcher, "yes")
    old = Request(thread="t", checkpoint=rows.before(record, "confirm").n, watcher=watcher)
    runner.resume(old, dict.fromkeys(asked, "not at all"))


@pytest.mark.parametrize(
    ("build", "script"),
    [
        (graphs.counting, plain),
        (graphs.counting, twice),
        (graphs.counting, replayed),
        (graphs.counting, edited_in_the_past),
        (graphs.uneven, plain),
        (graphs.fanning, plain),
        (graphs.fanning, answered),
        (graphs.fanning, edited_at_a_pause),
        (graphs.asking, answered),
        (graphs.asking, edited_at_a_pause),
        (graphs.nested, answered),
        (graphs.nested, answered_again),
    ],
)
def test_both_runtimes_leave_the_same_rows_and_pass_the_same_gates(build, script):
    found = []
    for kind, lib in ((EngineRunner, stepgraph), (LangGraphRunner, graphs.LANGGRAPH)):
        with contextlib.closing(Record(":memory:")) as record:
            gates = Gates()
            script(kind(build(lib), record, name="g"), record, gates)
            runs = [(run.kind, run.status) for run in record.history("t").runs()]
            found.append((rows.outline(record), gates.seen, runs, rows.status(record)))
    for ours, theirs in zip(found[0][0], found[1][0], strict=True):
        assert theirs == ours
    assert found[1] == found[0]


@pytest.mark.parametrize(
    "build", [graphs.counting, graphs.uneven, graphs.fanning, graphs.asking, graphs.nested]
)
def test_both_runtimes_draw_the_same_picture(build, record):
    ours = EngineRunner(build(stepgraph), record, name="g").describe()
    theirs = LangGraphRunner(build(), record, name="g").describe()
    assert sorted(map(repr, theirs.edges)) == sorted(map(repr, ours.edges))
    assert theirs.keys == ours.keys
    assert theirs.input_schema == ours.input_schema
    assert [(n.name, n.source, n.defer, bool(n.subgraph)) for n in theirs.nodes] == [
        (n.name, n.source, n.defer, bool(n.subgraph)) for n in ours.nodes
    ]

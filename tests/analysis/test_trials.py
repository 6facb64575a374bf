"""Trying one node, and skipping one."""

import pytest

from stepgraph.errors import UsageError
from stepgraph.record import codec


def tried(bench, thread, position, node=None, rank=0):
    """Without `node`, the task that was due there."""
    checkpoint = bench.checkpoint(thread, position)
    task = () if node else (checkpoint.due[rank].id,)
    node = node or checkpoint.due[rank].node
    return bench.workspace.probes.try_node(thread, checkpoint.n, node, *task).result()


def writes(trial):
    return {key: codec.decode_inert(data) for key, (data,) in trial.outcome.writes.items()}


def skip(bench, thread, position, output, rank=0):
    checkpoint = bench.checkpoint(thread, position)
    bench.workspace.skip(thread, checkpoint.n, checkpoint.due[rank].id, output)
    return bench.wait(thread)


def test_a_trial_gives_the_writes_the_prints_and_the_route_and_stores_nothing(bench):
    thread, record = bench.run("loop", {"n": 0, "limit": 2}), bench.workspace.record
    before = record.thread(thread), len(record.threads(limit=1000))
    trial = tried(bench, thread, 1)
    assert writes(trial) == {"n": 2, "log": ["tick 1"]}
    assert trial.outcome.next == ("report",)
    assert "".join(output.text for output in trial.printed) == "at 1\n"
    assert (record.thread(thread), len(record.threads(limit=1000))) == before


def test_a_node_can_be_tried_where_it_was_not_due(bench):
    thread = bench.run("loop", {"n": 0, "limit": 2})
    assert writes(tried(bench, thread, 4, "tick"))["n"] == 3
    with pytest.raises(UsageError, match="nearest name is 'tick'"):
        tried(bench, thread, 4, "tock")


def test_a_trial_is_given_its_send_and_its_earlier_answer(bench):
    assert writes(tried(bench, bench.run("fanning", {"n": 4}), 0, rank=3)) == {"log": [9]}
    thread = bench.run("asking", {})
    assert list(map(codec.decode_inert, tried(bench, thread, 0).asked)) == ["How many?"]
    bench.answer(thread, "7")
    assert writes(tried(bench, thread, 0)) == {"n": 7}


def test_a_node_inside_a_subgraph_is_tried_on_the_subgraphs_state(bench):
    assert writes(tried(bench, bench.run("nested", {"n": 3}), 2)) == {"n": 12}


def test_a_trial_that_raises_gives_the_error(bench, tmp_path):
    (file := tmp_path / "number").write_text("1")
    thread = bench.run("reading", {"path": str(file)})
    file.write_text("one")
    assert tried(bench, thread, 1).outcome.error.type == "ValueError"
    assert bench.workspace.record.thread(thread).status == "finished"


def test_a_change_in_place_is_reported(bench):
    assert tried(bench, bench.run("scribbling", {"data": {}}), 0).outcome.in_place == ("data",)


def test_a_trial_runs_the_code_as_it_is_now(own_bench):
    thread = own_bench.run("loop", {"n": 0, "limit": 2})
    own_bench.rewrite("STRIDE = 1", "STRIDE = 50")
    trial = tried(own_bench, thread, 0)
    assert (writes(trial)["n"], trial.outcome.next) == (50, ("report",))


def test_a_skipped_nodes_output_goes_through_reducers_and_routers_on_a_new_branch(bench):
    thread = bench.run("loop", {"n": 0, "limit": 3})
    live = skip(bench, thread, 1, '{"n": 9, "log": ["given"]}')
    assert [gate.nodes for gate in live.gates] == [("report",)]
    bench.resume(thread)
    assert bench.values(thread)["log"] == ["tick 0", "given", "report", "file"]
    supplied = [t for step in bench.trail(thread).steps for t in step.ran if t.supplied]
    assert [(task.node, task.output) for task in supplied] == [("tick", [])]
    assert len(bench.trail(thread, 0).steps) == 6


def test_only_the_chosen_one_of_parallel_tasks_is_skipped(bench):
    thread = bench.run("fanning", {"n": 3})
    skip(bench, thread, 0, '{"log": [-1]}', rank=1)
    assert bench.values(thread)["log"] == [0, -1, 4]


def test_a_node_that_failed_can_be_skipped(bench):
    thread = bench.run("reading", {"path": ""})
    assert bench.workspace.record.thread(thread).status == "failed"
    skip(bench, thread, 1, '{"n": 5}')
    assert (bench.values(thread)["n"], bench.workspace.record.thread(thread).status) == (
        5,
        "finished",
    )


def test_a_node_inside_a_subgraph_can_be_skipped(bench):
    thread = bench.run("nested", {"n": 1})
    skip(bench, thread, 1, '{"n": 50}')
    bench.resume(thread)
    assert bench.values(thread)["n"] == 100


@pytest.mark.parametrize(
    "output, said", [('{"m": 1}', "'m'"), ('{"n": "x"}', "integer"), ("[1]", "object")]
)
def test_an_output_that_does_not_fit_is_refused_and_nothing_is_stored(bench, output, said):
    thread = bench.run("loop", {"n": 0, "limit": 2})
    before = bench.workspace.record.thread(thread)
    assert said in skip(bench, thread, 1, output).refusal
    assert bench.workspace.record.thread(thread) == before

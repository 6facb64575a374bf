import random
import uuid

import pytest

from stepgraph_studio.analysis import versions
from stepgraph_studio.analysis.compare import Comparison, align
from stepgraph_studio.workspace import Settings
from tests.analysis.runs import recorded


def compared(bench, left, right):
    return Comparison(bench.trail(left), bench.trail(right))


def cause(comparison):
    return comparison.first.row, comparison.first.cause, comparison.first.node


def test_runs_that_differ_only_in_their_message_ids_are_alike(bench):
    threads = (bench.run("talking", {"messages": [["user", "hi"]]}) for _ in range(2))
    assert compared(bench, *threads).first is None


def test_what_follows_a_loop_lines_up_however_often_each_went_round(bench):
    threads = (bench.run("loop", {"n": 0, "limit": limit}) for limit in (2, 4))
    comparison = compared(bench, *threads)
    assert cause(comparison) == (0, "input", "")
    assert comparison.pairs[0].keys == ("limit",)
    assert [(pair.left, pair.right) for pair in comparison.pairs] == [
        *[(0, 0), (1, 1), (2, 2), (None, 3), (None, 4), (3, 5), (4, 6)]
    ]


def test_an_edit_is_the_cause_between_a_branch_and_the_one_it_left(bench):
    thread = bench.run("loop", {"n": 0, "limit": 3})
    bench.edit(thread, 1, n=2)
    comparison = Comparison(bench.trail(thread), bench.trail(thread, 0))
    assert cause(comparison) == (2, "edit", "")


def test_a_replay_is_like_what_it_replays(bench):
    thread = bench.run("loop", {"n": 0, "limit": 3})
    bench.resume(thread, checkpoint=bench.checkpoint(thread, 1).n, afresh=True)
    assert bench.trail(thread).branch != 0
    assert Comparison(bench.trail(thread), bench.trail(thread, 0)).first is None


def test_a_node_that_gives_something_else_on_the_same_state_is_the_cause(bench, tmp_path):
    file, threads = tmp_path / "number", []
    for text in "12":
        file.write_text(text)
        threads.append(bench.run("reading", {"path": str(file)}))
    assert cause(compared(bench, *threads)) == (2, "output", "read_file")


def test_an_answer_is_the_cause(bench):
    threads = [bench.run("asking", {}) for _ in range(2)]
    for thread, text in zip(threads, "12", strict=True):
        bench.answer(thread, text)
    assert cause(compared(bench, *threads)) == (1, "answer", "ask")


def test_the_settings_are_the_cause(bench):
    configs = ('{"name": "a"}', '{"name": "b"}')
    threads = (bench.run("configured", {}, settings=Settings(config)) for config in configs)
    assert cause(compared(bench, *threads)) == (1, "settings", "greet")


def test_a_thread_that_is_only_behind_is_said_to_be(bench):
    threads = [bench.run("loop", {"n": 0, "limit": 2}, step=step) for step in (True, False)]
    assert cause(compared(bench, *threads)) == (2, "length", "")


def test_changed_code_is_the_cause_and_marks_the_steps_that_it_made(own_bench):
    bench, given = own_bench, {"n": 0, "limit": 2}
    first = bench.run("loop", given)
    trail = bench.trail(first)

    def marks():
        now = bench.shape("loop")
        return [versions.changed_since(trail.timeline, step, now) for step in trail.steps]

    bench.rewrite("def tick", "\n\n\ndef tick")
    assert marks() == [[]] * 5
    bench.rewrite('>= state["limit"]', '> state["limit"]')
    assert marks() == [[], ["tick"], ["tick"], [], []]
    second = bench.run("loop", given)
    assert cause(compared(bench, first, second)) == (3, "code", "tick")
    bench.rewrite("STRIDE = 1", "STRIDE = 2")
    assert cause(compared(bench, second, bench.run("loop", given))) == (1, "code", "tick")


def test_long_lists_are_alike_until_an_item_differs_in_more_than_its_id():
    def trail(odd):
        items = [{"id": str(uuid.uuid4()), "text": "ab"[n == odd] * 80} for n in range(60)]
        return recorded([items[:n] for n in range(60)])

    pairs = Comparison(trail(None), trail(40)).pairs
    assert [pair.same for pair in pairs] == [True] * 41 + [False] * 19


@pytest.mark.parametrize("seed", range(20))
def test_an_alignment_has_each_step_once_in_order_and_pairs_only_like_ones(seed):
    dice = random.Random(seed)
    left, right = (dice.choices("abc", k=dice.randrange(30)) for _ in range(2))
    pairs = list(align(left, right))
    assert [i for i, _ in pairs if i is not None] == list(range(len(left)))
    assert [j for _, j in pairs if j is not None] == list(range(len(right)))
    assert all(left[i] == right[j] for i, j in pairs if None not in (i, j))

import random

import pytest

from stepgraph import START
from stepgraph.errors import UsageError
from stepgraph_studio.analysis.blame import Blame
from tests.analysis.runs import recorded


def life(trail, position, *names):
    """Each version's step, authors and value."""
    blame = Blame(trail, position, names)
    return [
        (
            version.position,
            [author.task.node for author in blame.authors(version)],
            blame.value(version) if version.path else "removed",
        )
        for version in blame.versions
    ]


def test_a_key_has_a_version_for_each_step_that_changed_it(bench):
    trail = bench.trail(bench.run("loop", {"n": 0, "limit": 2}))
    assert life(trail, 1, "n") == [(0, [START], 0), (1, ["tick"], 1), (2, ["tick"], 2)]
    assert [Blame(trail, 1, ["n"]).at(position) for position in range(5)] == [0, 1, 2, 2, 2]


def test_a_nested_value_is_blamed_only_on_the_steps_that_changed_it(bench):
    trail = bench.trail(bench.run("order", {"data": {"items": ["a", "b"]}}))
    for position in (1, 2, 3):
        assert life(trail, position, "data", "price") == [(1, ["price"], 5), (3, ["discount"], 4)]


def test_a_list_item_keeps_its_author_when_it_moves_and_names_who_removed_it(bench):
    trail = bench.trail(bench.run("order", {"data": {"items": ["a", "b"]}}))
    assert life(trail, 3, "data", "items", "0") == [(0, [START], "b")]
    assert life(trail, 0, "data", "items", "0") == [(0, [START], "a"), (2, ["shift"], "removed")]


def test_the_raw_write_is_told_from_the_reducers_result(bench):
    trail = bench.trail(bench.run("loop", {"n": 0, "limit": 2}))
    blame, history = Blame(trail, 4, ["log", "1"]), trail.timeline.history
    (version,) = blame.versions
    assert history.inert(blame.authors(version)[0].write.value) == ["tick 1"]
    assert history.inert(version.ref) == ["tick 0", "tick 1"]


def test_of_parallel_writers_only_the_one_that_wrote_the_item_is_blamed(bench):
    trail = bench.trail(bench.run("joining", {}))
    for index in "01":
        ((position, authors, item),) = life(trail, 3, "log", index)
        assert (position, authors) == (1, [item])


def test_an_edit_is_the_author_on_its_own_branch_alone(bench):
    thread = bench.run("loop", {"n": 0, "limit": 3})
    bench.edit(thread, 1, n=-1)
    trail = bench.trail(thread)
    blame = Blame(trail, 2, ["n"])
    version = blame.versions[blame.at(2)]
    assert blame.value(version) == -1
    assert [one.task in trail.steps[2].ran for one in blame.authors(version)] == [False]
    assert [value for *_, value in life(bench.trail(thread, 0), 2, "n")] == [0, 1, 2, 3]


def test_a_subgraph_has_its_own_authors(bench):
    trail = bench.trail(bench.run("nested", {"n": 1}))
    assert life(trail, len(trail.steps) - 1, "n") == [(0, [START], 1), (4, ["inner"], 4)]
    assert life(trail, 3, "n")[1:] == [(2, ["double"], 2), (3, ["again"], 4)]


def test_a_message_is_blamed_on_the_node_that_said_it(bench):
    trail = bench.trail(bench.run("talking", {"messages": [["user", "hi"]]}))
    authors = [life(trail, 7, "messages", str(index))[0][:2] for index in range(3)]
    assert authors == [(0, [START]), (1, ["think"]), (2, ["search"])]


def test_a_key_that_is_not_there_is_refused(bench):
    trail = bench.trail(bench.run("loop", {"n": 0, "limit": 1}))
    with pytest.raises(UsageError, match="no key 'data'"):
        Blame(trail, 1, ["data"])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("within", [(), ("items",)], ids=["key", "field"])
def test_each_item_of_a_long_list_is_blamed_on_the_step_that_added_it(seed, within):
    dice, lists = random.Random(seed), [[]]
    for step in range(1, 80):
        items = list(lists[-1])
        if items and dice.random() < 0.15:
            del items[dice.randrange(len(items))]
        else:
            items += [f"{step} {n} {'x' * 40}" for n in range(dice.randint(1, 3))]
        lists.append(items)
    trail = recorded([{"size": len(items), "items": items} if within else items for items in lists])
    assert [value[:] for *_, value in life(trail, 40, "data", *within)] == lists
    for position in dice.sample(range(20, 80), 12):
        index = dice.randrange(len(lists[position]))
        item = lists[position][index]
        gone = [(at, ["put"], "removed") for at in range(position, 80) if item not in lists[at]]
        born = int(item.split()[0]), ["put"], item
        assert life(trail, position, "data", *within, str(index)) == [born, *gone[:1]]


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: {"inner": x}], ids=["flat", "nested"])
def test_a_field_that_goes_and_comes_back_keeps_its_history(wrap):
    trail = recorded(
        [wrap(one) for one in ({"a": 1}, {"a": 1, "b": 0}, {}, {"a": 1.0}, {"a": 1.0})]
    )
    names = [name for name in wrap({"a": 0}) if name != "a"]
    for position in (0, 4):
        found = life(trail, position, "data", *names, "a")
        assert [(at, repr(value)) for at, _, value in found] == [
            (0, "1"),
            (2, "'removed'"),
            (3, "1.0"),
        ]

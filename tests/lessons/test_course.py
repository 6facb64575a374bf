import contextlib
import threading

import pytest

from stepgraph.errors import UsageError
from stepgraph_studio.lessons.course import Course
from stepgraph_studio.lessons.facts import Expression, facts_of, is_right
from stepgraph_studio.lessons.library import Desk, find_lessons
from stepgraph_studio.workspace import find_project

TASK = """
    input = { n = 1 }
    code = true
    check = { "It ends at 16" = "state.n == 16" }
"""


def desk_of(file):
    return contextlib.closing(Desk(find_lessons(find_project(file.parent))[0]))


def settle(course):
    changed = threading.Event()
    unsubscribe = course.desk.workspace.subscribe(changed.set)
    try:
        while not course.advance():
            assert changed.wait(60)
            changed.clear()
    finally:
        unsubscribe()
    return course


@pytest.mark.parametrize("library", ["stepgraph", "langgraph.graph"])
def test_a_prediction_waits_for_its_guess_and_a_card_can_go_back(write, library):
    guess = 'step = 2\npredict = "state.n"'
    fork = 'back = 1\nedit = { n = 5 }\nstep = "end"\npredict = "state.n"'
    with desk_of(write("input = { n = 1 }\nstep = 1", guess, fork, library=library)) as desk:
        course = settle(Course(desk))
        course.go(1)
        assert len(settle(course).take.trail().steps) == 2
        course.guess("4")
        assert settle(course).is_guessed(1) is True
        course.go(2)
        course.guess("8")
        assert (settle(course).is_guessed(2), course.spots[2].actual) == (False, "10")


def test_a_code_task_is_not_passed_by_editing_the_state(write):
    with desk_of(write(TASK)) as desk:
        course = Course(desk)
        course.play()
        [verdict] = course.check(settle(course).take.trail())
        assert (verdict.holds, verdict.found) == (False, "8")
        desk.workspace.save_edit(course.take.thread, {"n": "16"})
        assert [verdict.holds for verdict in course.check(course.take.trail())] == [True, False]
        assert not desk.entry.is_done

        desk.save_code(desk.code().replace("< 8", "< 16"))
        course.play()
        assert [verdict.holds for verdict in course.check(settle(course).take.trail())] == [True]
        assert desk.entry.is_done

        facts = facts_of(course.take.trail())
        assert Expression("state.__class__.__mro__").value(facts) is None
        assert Expression("state.missing > 1").value(facts) is None


def test_a_copy_follows_the_teachers_file_until_the_learner_changes_it(write):
    file = write(TASK)
    graph = file.with_suffix(".py")
    for line in ("# First\n", "# Second\n"):
        graph.write_text(graph.read_text() + line)
        with desk_of(file) as desk:
            assert desk.code().endswith(line)
    with desk_of(file) as desk:
        desk.save_code("mine = 1\n")
        with pytest.raises(UsageError, match="Line 1"):
            desk.save_code("mine = = 2\n")
    graph.write_text(graph.read_text() + "# Third\n")
    with desk_of(file) as desk:
        assert desk.code() == "mine = 1\n"


@pytest.mark.parametrize(
    ("guess", "actual", "expected"),
    [
        (" 'Paused' ", "paused", True),
        ("a,b", "a, b", True),
        ('["a", "b"]', "a, b", True),
        ("4.0", "4", True),
        ("1,000", "1000", True),
        ("40", "4", False),
        ("1, 2", "12", False),
    ],
)
def test_a_guess_counts_however_it_is_spelt(guess, actual, expected):
    assert is_right(guess, actual) is expected

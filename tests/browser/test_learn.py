import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from stepgraph_studio.lessons.format import read_lesson
from stepgraph_studio.lessons.library import PACKAGED
from tests.browser.lesson_page import LessonPage
from tests.browser.studio import Studio

MANUAL = Path(__file__).parents[2] / "docs" / "teaching.md"
LESSONS = {file.stem.partition("_")[2]: file for file in sorted(PACKAGED.glob("*.md"))}
ANSWERS = {
    "state": ["4"],
    "loops": ["search", "5"],
    "reducers": ["1", "failed"],
    "parallel": ["1", "1"],
    "send": ["3", "1"],
    "dispatch": ["billing", "person"],
    "pausing": ["paused", "pay"],
    "time_travel": ["free_post", "60"],
    "crash": ["1"],
    "subgraphs": ["2", "no"],
    "context": ["30", "250"],
}


def rewriting(old, wrong, right):
    return lambda lesson, is_right: lesson.rewrite(old, right if is_right else wrong)


def answering(lesson, is_right):
    lesson.field("amount").fill("300")
    lesson.press("Run", "waits for an answer")
    lesson.page.locator("form[name=answers] textarea").fill("no" if is_right else "yes")
    lesson.press("Send answer")


def editing(lesson, is_right):
    lesson.go_to(1)
    lesson.press("Edit state")
    lesson.dialog.locator('[name="edit.price"]').fill("50" if is_right else "49")
    lesson.press("Save and continue")


SHOUT = (
    "builder.add_node(shout)\nbuilder.add_edge({!r}, 'shout')\nbuilder.add_edge('shout', {!r})\n"
)
OBEY = 'state["reply"] == "search"'
JOIN = 'builder.add_edge("hotels", "flights")\nbuilder.add_edge(["weather", "flights"], "plan")'
AT_ONCE = 'builder.add_edge(START, "flights")\nbuilder.add_edge({}, "plan")'
DESK = "builder.add_node(shipping)\nDESKS[{!r}] = 'shipping'\nbuilder.add_node(person)"
CHECKOUT = 'builder.add_node(checkout)\nbuilder.add_edge(START, "checkout")'
# By lesson: a way to try the task rightly or wrongly, and the check that the wrong way fails.
TASKS = {
    "state": (
        rewriting(
            'builder.add_edge("count", "report")',
            SHOUT.format("report", "__end__") + 'builder.add_edge("count", "report")',
            SHOUT.format("count", "report"),
        ),
        "This run: the cat sat down (4 words)",
    ),
    "loops": (
        rewriting(OBEY, 'state["searches"] <= 3', f'{OBEY} and state["searches"] < 3'),
        "This run: 4",
    ),
    "reducers": (
        rewriting(
            "bid: int",
            "bid: Annotated[int, operator.add]",
            "bid: Annotated[int, lambda old, new: max(old, new)]",
        ),
        "This run: 165",
    ),
    "parallel": (
        rewriting(
            JOIN,
            JOIN.replace('"weather", "flights"', '"weather", "hotels"'),
            AT_ONCE.format(["weather", "hotels", "flights"]),
        ),
        "All three searches run in one step",
    ),
    "send": (rewriting("in cities]", "in cities[:3]]", "in set(cities)]"), "This run: 4, 4, 19"),
    "dispatch": (
        rewriting("builder.add_node(person)", DESK.format("late"), DESK.format("parcel")),
        "This run: classify, person",
    ),
    "pausing": (answering, "This run: paid 300"),
    "time_travel": (editing, "This run: 54"),
    "crash": (
        rewriting(
            CHECKOUT,
            CHECKOUT,
            'builder.add_sequence([charge, ship])\nbuilder.add_edge(START, "charge")',
        ),
        "This run: 2",
    ),
    "subgraphs": (
        rewriting("page: str", "page: str\n    typo: int", "page: str\n    typos: int"),
        "The outer state has typos",
    ),
    "context": (
        rewriting(
            'invoke(state["messages"])',
            'invoke(state["messages"][-1:])',
            'invoke(state["messages"][-3:])',
        ),
        "This run: 10",
    ),
}


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    """A project that holds the manual's example of a teacher's lesson."""
    folder, data = tmp_path_factory.mktemp("course"), tmp_path_factory.mktemp("data")
    (lessons := folder / "lessons").mkdir()
    blocks = r"`lessons/([\w.]+)`:\n\n(`{3,})\w+\n(.*?\n)\2\n"
    for name, _, text in re.findall(blocks, MANUAL.read_text("utf-8"), re.DOTALL):
        (lessons / name).write_text(text, "utf-8")
    env = dict.fromkeys(("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"), str(data))
    with Studio(folder, data / "runs.db", env=env) as studio:
        yield studio


@pytest.fixture
def lesson(page, school):
    return LessonPage(page, school)


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_is_completed_and_a_wrong_solution_fails_its_task(lesson, name):
    lesson.start(name)
    answers, (attempt, complaint) = list(ANSWERS[name]), TASKS[name]
    for number, card in enumerate(read_lesson(LESSONS[name]).cards[:-1], 1):
        if card.cue.predict:
            expect(lesson.verdict).to_have_count(0)
            lesson.guess(answer := answers.pop(0))
            is_timed = "seconds" in card.cue.predict  # A busy machine may take longer.
            expect(lesson.verdict).to_contain_text(answer if is_timed else f"Right: {answer}.")
        elif card.cue.kill:
            lesson.press("Run, and kill the worker", "failed")
            expect(lesson.card).to_contain_text("The worker is gone")
        lesson.press("Next")
        lesson.settle(number + 1)
    assert answers == []

    attempt(lesson, False)
    expect(lesson.unmet.filter(has_text=complaint)).to_be_visible()
    lesson.wait("finished")
    expect(lesson.verdict).to_have_count(0)
    attempt(lesson, True)
    expect(lesson.verdict).to_have_text("Task complete.")
    lesson.press("All lessons")
    expect(lesson.button(f"Repeat lesson {list(LESSONS).index(name) + 1}").last).to_be_visible()


def test_the_manuals_lesson_is_listed_and_can_be_completed(lesson):
    lesson.page.goto(lesson.studio.url)
    lesson.page.get_by_role("link", name="Learn").click()
    expect(lesson.page.get_by_text("A loop that ends by itself.")).to_be_visible()
    lesson.button("Start lesson 1").first.click()
    expect(lesson.key("n")).to_contain_text("40 → 20")
    lesson.page.keyboard.press("PageDown")
    lesson.settle(2)
    expect(lesson.card).not_to_contain_text("20, 10, 5, 2, 1.")
    lesson.guess("3")
    expect(lesson.verdict).to_have_text("You said 3. It is 5.")
    expect(lesson.card).to_contain_text("20, 10, 5, 2, 1.")
    lesson.turn(3)

    lesson.rewrite("> 1", "> >")
    expect(lesson.pane.get_by_role("alert")).to_contain_text("Line 15: ")
    expect(lesson.code).to_have_value(re.compile("> >"))
    lesson.rewrite("builder.add_node(halve)", "builder.add_node(half)")
    expect(lesson.pane.get_by_role("alert")).to_contain_text("'half' is not defined")
    expect(lesson.code).to_be_visible()
    lesson.rewrite("> 1", "% 2 == 0")
    expect(lesson.verdict).to_have_text("Task complete.")
    assert "% 2" not in (lesson.studio.project / "lessons" / "halving.py").read_text()


def test_the_cards_follow_the_debugger_and_outlast_a_reload(lesson):
    lesson.start("state")
    lesson.press("Run", "finished")
    lesson.go_to(1)
    expect(lesson.card).to_contain_text("A node returns a change")
    lesson.page.keyboard.press("ArrowLeft")
    expect(lesson.card).to_contain_text("A run starts with an input")
    lesson.turn(3)
    lesson.page.reload()
    lesson.settle(3)
    lesson.press("Step", "paused before report", 2)
    expect(lesson.verdict).to_have_text("The answer is 4.")
    lesson.turn(6)
    lesson.code.fill("# Not yet run")
    lesson.page.reload()
    expect(lesson.code).to_have_value("# Not yet run")
    lesson.press("Skip")
    expect(lesson.card).to_contain_text("An edge can lead back")


def test_a_run_in_a_lesson_causes_no_rerun_that_could_swallow_a_press(lesson):
    sent = []
    lesson.page.on("websocket", lambda socket: socket.on("framesent", sent.append))
    lesson.start("state")
    lesson.press("Run", "finished")
    lesson.turn(6)
    assert [frame for frame in sent if isinstance(frame, bytes) and b'"place"' in frame] == []
    lesson.press("Skip")
    expect(lesson.card).to_contain_text("An edge can lead back")
    assert any(isinstance(frame, bytes) and b'"next"' in frame for frame in sent)


def test_a_mistake_in_a_lesson_is_named(lesson):
    file = lesson.studio.project / "lessons" / "broken.md"
    file.with_suffix(".py").write_text("")
    file.write_text("# Broken\n\n## Card\n\n```lesson\nstpe = 1\n```\n")
    try:
        lesson.page.goto(lesson.studio.url.replace("/?", "/learn?"))
        expect(lesson.alert).to_contain_text("broken.md, in the card at line 3")
        expect(lesson.page.get_by_role("heading", name="Halving")).to_be_visible()
    finally:
        file.unlink()

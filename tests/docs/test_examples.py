"""The manual's examples, run beside a copy of the samples."""

import shlex
import shutil
import subprocess
import sys

import pytest

from tests.commands import stepgraph
from tests.docs.manual import PAGES, ROOT, blocks

RUN_ELSEWHERE = {
    "README.md": "tests/install/test_install.py",
    "teaching.md": "tests/browser/test_learn.py",
    "teams.md": "tests/browser/test_teams_manual.py",
}
REFUND = '{"order_id": "A-1001", "message": "Broken."}'
COMMANDS = {
    "checks.md": "No findings.",
    "cli.md": "We are sorry.",
    "exporting.md": "t1-2",
    "reviewing.md": "Send this refund e-mail?",
    "sign-in.md": "https://review.example.com/?token=",
}
"""By page, something that its commands print."""

BUILDER = """
from {} import START, StateGraph
builder = StateGraph(dict).add_node("write", lambda state: state).add_edge(START, "write")
thread = {{"configurable": {{"thread_id": "t"}}}}
"""
PROGRAMS = {
    "building.md": (
        "from types import SimpleNamespace as State",
        "assert after_score(State(score=6, attempts=3)) == 'give up'",
    ),
    "engine.md": ("", "assert graph.get_state(thread).values['approved']"),
    "exporting.md": ("", "test_revise_replays_as_recorded()"),
    "investigating.md": ("attempts, messages, state = 4, [], {'odd key': 1}", ""),
    "langgraph.md": (
        BUILDER.format("langgraph.graph"),
        "graph.invoke({'n': 1}, thread)\nassert graph.get_state(thread).values == {'n': 1}",
    ),
    "projects.md": ("", "import refund\nassert refund.graph.invoke(EXAMPLES['Too late'])['draft']"),
    "record.md": (
        "from stepgraph import SqliteStore\nembeddings = lambda texts: [[1.0, 2.0] for _ in texts]",
        "assert [item.key for item in store.search(('users',), query='drinks')] == ['tea']",
    ),
    "reviewing.md": (
        BUILDER.format("stepgraph") + "from refund import send_email",
        "assert 'send_email' in graph.get_graph().nodes",
    ),
    "samples.md": ("", "assert model.invoke('Oslo').tool_calls[0]['args'] == {'city': 'Oslo'}"),
}
"""By page, what its Python takes for granted, and what holds after it."""


@pytest.fixture
def folder(tmp_path):
    for name in ("refund.py", "revise.py"):
        shutil.copy(ROOT / "sample_graphs" / name, tmp_path)
    (tmp_path / "tests").mkdir()
    return tmp_path


@pytest.mark.parametrize("page", COMMANDS)
def test_commands(page, folder):
    if page != "cli.md":
        stepgraph(folder, "run", "refund.py", "--input", REFUND, "--thread", "t1")
    lines = "".join(blocks(page, "sh")).splitlines()
    printed = ""
    for program, *arguments in (shlex.split(line, comments=True) for line in lines):
        assert program == "stepgraph"
        if arguments[0] != "review":  # It serves until it is stopped; the browser tests start it.
            done = stepgraph(folder, *arguments)
            printed += done.stdout + done.stderr
    assert COMMANDS[page] in printed


@pytest.mark.parametrize("page", PROGRAMS)
def test_programs(page, folder):
    before, after = PROGRAMS[page]
    file = folder / "tests" / "example.py"
    text = ["import sys\nsys.path.append('.')", before, *blocks(page, "python"), after]
    file.write_text("\n".join(text), encoding="utf-8")
    done = subprocess.run([sys.executable, file], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_no_page_has_examples_that_nothing_runs():
    names = [page.name for page in PAGES if page.name not in RUN_ELSEWHERE]
    assert {name for name in names if blocks(name, "sh")} == set(COMMANDS)
    assert {name for name in names if blocks(name, "python")} == set(PROGRAMS)
    assert all((ROOT / test).exists() for test in RUN_ELSEWHERE.values())

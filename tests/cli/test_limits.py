"""What is within a stated limit works in every command, and what is past it is refused."""

import subprocess
import sys

from tests.commands import stepgraph
from tests.workspace.projects import write

NESTING = """
    def nest(state):
        value = "core"
        for level in range(state["n"]):
            value = {"k": value} if level % 2 else [value]
        return {"log": [value]}
    graph = chain(nest).compile()
"""


def test_a_deeply_nested_value_is_printed_and_exported(tmp_path):
    write(tmp_path / "g.py", NESTING)
    thread = ["--thread", "t"]
    assert "core" in stepgraph(tmp_path, "run", "g.py", "--input", '{"n": 600}', *thread).stdout
    assert "core" in stepgraph(tmp_path, "history", "--json", *thread).stdout
    for file in ("run.json", "run.html"):
        stepgraph(tmp_path, "export", "-o", file, *thread)


def test_a_value_nested_deeper_than_python_can_spell_is_replayed(tmp_path):
    write(tmp_path / "g.py", NESTING)
    stepgraph(tmp_path, "run", "g.py", "--input", '{"n": 250}', "--thread", "t")
    stepgraph(tmp_path, "export", "-o", "test_run.py", "--thread", "t")
    replay = subprocess.run([sys.executable, "-m", "pytest", "test_run.py"], cwd=tmp_path)
    assert replay.returncode == 0


def test_a_value_nested_past_the_limit_fails_its_step_and_the_thread_can_be_mended(tmp_path):
    write(tmp_path / "g.py", NESTING)
    thread = ["--thread", "t"]
    done = stepgraph(tmp_path, "run", "g.py", "--input", '{"n": 5000}', *thread, status=1)
    assert "'nest' put a value in key 'log' that cannot be kept" in done.stderr
    assert "nested too deeply" in done.stderr
    done = stepgraph(tmp_path, "resume", "g.py", "--set", '{"n": 1}', *thread)
    assert '"log": [["core"]]' in done.stdout

import functools
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from stepgraph_studio.cli import app
from tests.commands import COMMAND, stepgraph
from tests.workspace.projects import configure, write

ASKING = """
    def ask(state):
        print("asking")
        return {"log": [interrupt("which?")]}
    graph = chain("a", ask).compile()
"""


@pytest.fixture
def cli(tmp_path):
    return functools.partial(stepgraph, tmp_path)


@pytest.mark.parametrize("runtime", ["stepgraph", "langgraph"])
def test_a_thread_is_run_answered_listed_and_forked(tmp_path, cli, runtime):
    write(tmp_path / "g.py", ASKING, runtime)
    configure(tmp_path, graphs={"shop": "./g.py:graph"})
    (tmp_path / "in put.json").write_text('{"n": 1}', encoding="utf-8-sig")
    done = cli("run", "g.py", "--input", "@in put.json", "--thread", "t")
    paused = json.loads(done.stdout)
    assert list(paused) == ["thread", "status", "values", "next", "interrupts"]
    assert (paused["status"], paused["next"]) == ("paused", ["ask"])
    assert paused["interrupts"][0]["value"] == "which?"
    assert "asking" in done.stderr

    done = cli("resume", "shop", "--thread", "t", "--answer", "null", "--set", '{"n": 2}')
    assert json.loads(done.stdout)["values"] == {"n": 2, "log": ["a", None]}
    entries = json.loads(cli("history", "--thread", "t", "--json").stdout)
    assert list(entries[0]) == ["checkpoint", "parent", "step", "nodes", "next", "changes"]
    assert entries[-2]["changes"]["n"] == [
        {"path": "n", "kind": "changed", "before": 1, "after": 2}
    ]

    asked = next(entry for entry in entries if entry["next"] == ["ask"])["checkpoint"]
    done = cli("resume", "g:graph", "--thread", "t", "--from", asked[:8], "--answer", '"ü"')
    assert json.loads(done.stdout)["values"] == {"n": 1, "log": ["a", "ü"]}


@pytest.mark.parametrize(
    ("code", "cause"), [("1 / 0", "ZeroDivision"), ("os._exit(9)", "status 9")]
)
def test_a_node_that_raises_or_exits_fails_the_run(tmp_path, cli, code, cause):
    write(tmp_path / "g.py", f'graph = chain("a", ("bad", lambda state: {code}))')
    done = cli("run", "g.py", "--input", '{"n": 1}', status=1)
    assert json.loads(done.stdout)["status"] == "failed"
    assert cause in done.stderr and "'bad'" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "nope.py", "--input", "{}"], "no file"),
        (["run", "g.py:grap", "--input", "{}"], "nearest name is 'graph'"),
        (["run", "g.py", "--input", "{"], "not valid JSON"),
        (["run", "g.py", "--input", "{}", "--db", "g.py"], "not a Stepgraph record"),
        (["resume", "g.py", "--thread", "x"], "no thread 'x'"),
        (["history", "--thread", "x"], "no record"),
        (["draw", "g.py", "-o", "g.pdf"], ".svg"),
        (["import", "g.py"], "g.py"),
        (["nowhere"], "no file or folder"),
    ],
)
def test_a_bad_call_is_explained(tmp_path, cli, arguments, cause):
    write(tmp_path / "g.py", ASKING)
    done = cli(*arguments, status=2)
    assert cause in done.stderr and "Traceback" not in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(("name", "mark"), [("g.svg", b"<svg"), ("g.mmd", b"-->")])
def test_draw_writes_the_picture_and_no_record(tmp_path, cli, name, mark):
    write(tmp_path / "g.py", ASKING)
    cli("draw", "g.py", "-o", name)
    assert mark in (tmp_path / name).read_bytes()
    assert not (tmp_path / ".stepgraph").exists()


def test_an_imported_thread_resumes(tmp_path, cli):
    script = """
    if __name__ == "__main__":
        from langgraph.checkpoint.sqlite import SqliteSaver
        with SqliteSaver.from_conn_string("old.db") as saver:
            graph.builder.compile(saver).invoke({"n": 1}, {"configurable": {"thread_id": "t"}})
    """
    file = write(tmp_path / "g.py", ASKING + script, "langgraph")
    subprocess.run([sys.executable, file], cwd=tmp_path, check=True, capture_output=True)
    assert "Imported 1 " in cli("import", "old.db").stdout
    done = cli("resume", "g.py", "--thread", "t", "--answer", "5")
    assert json.loads(done.stdout)["values"]["log"] == ["a", 5]


@pytest.mark.skipif(sys.platform == "win32", reason="It sends POSIX signals.")
@pytest.mark.parametrize(("sent", "status"), [("SIGTERM", 130), ("SIGKILL", -9)])
def test_the_worker_ends_with_the_command(tmp_path, sent, status):
    hang = 'graph = chain(("hang", lambda state: print("in") or threading.Event().wait()))'
    write(tmp_path / "g.py", hang)
    arguments = [*COMMAND, "run", "g.py", "--input", '{"n": 1}']
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr.readline() == b"in\n"
            process.send_signal(getattr(signal, sent))
            process.stderr.read()  # The worker shares this pipe, so its end is the worker's too.
            process.wait()
        finally:
            process.kill()
    assert process.returncode == status


def test_every_command_and_option_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        section = re.search(rf"^## {name}\n(.*?)(?=^## |\Z)", manual, re.MULTILINE | re.DOTALL)
        assert section, f"docs/cli.md has no section for {name}"
        for option in (p.opts for p in command.params if p.opts[0].startswith("-")):
            assert any(flag in section[1] for flag in option), f"{name} {option} is undocumented"


def test_a_ctrl_c_that_does_not_wake_the_command_still_stops_it(tmp_path):
    """`interrupt_main` is such a one: it leaves the signal pending, and ends no system call."""
    hang = 'graph = chain(("hang", lambda state: print("in") or threading.Event().wait()))'
    write(tmp_path / "g.py", hang)
    program = """if True:
        import _thread, signal, sys, threading, time
        from stepgraph_studio.cli import main
        def later():
            sys.stdin.readline()
            time.sleep(0.5)  # For the command to be asleep again.
            _thread.interrupt_main(signal.SIGTERM)
        threading.Thread(target=later, daemon=True).start()
        main()"""
    arguments = [sys.executable, "-c", program, "run", "g.py", "--input", '{"n": 1}']
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, cwd=tmp_path, **pipes) as process:
        try:
            assert process.stderr.readline().strip() == b"in"
            process.communicate(b"\n", timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130

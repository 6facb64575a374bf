import json
import subprocess
import sys

import pytest

from tests.exchange.reels import unpacked
from tests.workspace.projects import write

GRAPH = """
    def ask(state):
        return {"log": [interrupt("which?")]}
    builder = chain("a", ask)
    builder.add_node("orphan", note("orphan"))
    shop = builder.compile()
"""


@pytest.fixture
def python(tmp_path):
    def call(*arguments, status=0):
        command = [sys.executable, "-P", "-m", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return call


def test_a_run_is_checked_exported_imported_resumed_and_made_a_test(tmp_path, python, runtime):
    def cli(line, status=0):
        return python("stepgraph_studio", *line.split(), status=status)

    write(tmp_path / "g.py", GRAPH, runtime)
    [finding] = json.loads(cli("check g.py --json", status=1).stdout)
    assert (finding["code"], finding["node"]) == ("unreachable", "orphan")
    assert not (tmp_path / ".stepgraph").exists()

    cli('run g.py --input {"n":1} --thread t --db first.db')
    assert "Every value of n, log" in cli("export --thread t -o run.db --db first.db").stderr
    assert "in use" in cli("export --thread t -o first.db --db first.db", status=2).stderr
    cli("export --thread t -o run.html --db first.db")
    assert b"ask waits for an answer" in unpacked((tmp_path / "run.html").read_bytes())
    cli("import run.db")
    assert json.loads(cli('resume g.py --thread t --answer "b"').stdout)["status"] == "finished"

    assert "is not an export" in cli("export --thread t -o g.py", status=2).stderr
    (tmp_path / "tests").mkdir()
    cli("export --thread t -o tests/test_shop.py --real ask")
    python("pytest", "-q", "-p", "no:cacheprovider", "tests")

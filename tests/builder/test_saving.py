import codecs
import os
import subprocess
import sys

import pytest

from stepgraph.errors import UsageError
from stepgraph_studio.builder import files, functions, nodes, templates
from stepgraph_studio.builder.code import with_line_feeds
from stepgraph_studio.builder.desk import Desk
from stepgraph_studio.builder.document import Document
from stepgraph_studio.web.building.protocol import Act
from stepgraph_studio.web.building.socket import Handler
from stepgraph_studio.workspace import Workspace, find_project
from tests.builder.files import CHAINED, FACTORY, RUNTIMES, File, ruff_faults

FORMS = {
    "plain": lambda text: text.encode(),
    "windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 5).encode(),
    "latin-1": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    "form feed": lambda text: f"\f\n# a\u2028b\n{text}".encode(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_edit_changes_only_its_own_bytes(tmp_path, form):
    file = File(tmp_path, form(FACTORY))
    file.do(nodes.rename_node, "second", "deuxième")
    assert file.path.read_bytes() == form(FACTORY.replace("second", "deuxième"))
    base = with_line_feeds(file.text)
    file.save(functions.retype_file(file.code, base, base.replace("accent", "âccent")), "type")
    expected = FACTORY.replace("second", "deuxième").replace("accent", "âccent")
    assert file.path.read_bytes() == form(expected)


def test_text_that_the_encoding_cannot_hold_is_refused(tmp_path):
    with pytest.raises(UsageError, match="cannot hold '二'"):
        File(tmp_path, FORMS["latin-1"](FACTORY)).do(nodes.rename_node, "second", "二")


@pytest.mark.parametrize("change", [lambda file: file.do(nodes.add_node, "x"), Document.undo])
def test_a_change_on_disk_is_never_overwritten(tmp_path, change):
    file = File(tmp_path, CHAINED)
    file.do(nodes.add_node, "third")
    file.path.write_text(theirs := f"{CHAINED}# Mine\n")
    with pytest.raises(UsageError, match="changed on disk"):
        change(file)
    assert file.path.read_text() == file.text == theirs
    assert not file.past


def test_a_failed_save_leaves_the_file_whole_and_nothing_beside_it(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file = File(tmp_path, CHAINED)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="No space left"):
        file.do(nodes.add_node, "x")
    assert [path.read_text() for path in tmp_path.iterdir()] == [CHAINED]
    assert (file.text, file.past) == (CHAINED, [])


@pytest.mark.skipif(os.name != "posix", reason="Links and modes")
def test_a_save_keeps_modes_and_links_and_stays_in_the_project(tmp_path):
    real = File(tmp_path, CHAINED).path
    real.chmod(0o750)
    (link := tmp_path / "project" / "link.py").parent.mkdir()
    link.symlink_to(real)
    with pytest.raises(UsageError, match="outside the project"):
        Document(link, link.parent).edit("graph", "", lambda draft: nodes.add_node(draft, "x"))
    Document(link, tmp_path).edit("graph", "", lambda draft: nodes.add_node(draft, "x"))
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o750)
    assert "def x(" in real.read_text()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_every_pattern_passes_ruff_and_runs_as_a_script(tmp_path, runtime):
    paths = [files.new_file(tmp_path / name, name, runtime) for name in templates.PATTERNS]
    assert ruff_faults(*paths) == ""
    script = (
        "import runpy, sys\nfor path in sys.argv[1:]: runpy.run_path(path, run_name='__main__')"
    )
    ran = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    results = ("state graphs", "'attempts': 2", "from home. Much", "pears has 5", "Billing will")
    assert [r for r in (*results, "Done: Refund", "is 4 words") if r not in ran.stdout] == [], ran


def test_the_new_command_writes_a_file_once_and_lists_it(tmp_path):
    config = '{\r\n\t"graphs": {\r\n\t\t"agent": "./a.py:graph"\r\n\t},\r\n\t"env": ".env"\r\n}'
    (tmp_path / "langgraph.json").write_bytes(codecs.BOM_UTF8 + config.encode())
    command = [
        sys.executable,
        "-m",
        "stepgraph_studio",
        "new",
        "my flows/agent",
        "--pattern",
        "loop",
    ]
    first, second = (subprocess.run(command, cwd=tmp_path, capture_output=True) for _ in "12")
    assert (first.returncode, second.returncode) == (0, 2)
    assert b"already exists" in second.stderr
    entry = '"./a.py:graph",\r\n\t\t"agent_2": "./my flows/agent.py:graph"'
    listed = config.replace('"./a.py:graph"', entry)
    assert (tmp_path / "langgraph.json").read_bytes() == codecs.BOM_UTF8 + listed.encode()


def test_the_page_goes_on_through_bad_names_and_a_broken_or_missing_file(tmp_path):
    (folder := tmp_path / "project").mkdir()
    path = File(folder, CHAINED).path
    with Workspace(find_project(path), watch=False) as workspace:
        page = Handler(Desk(workspace))
        assert 'data-node="second"' in page(Act("open")).regions["graph"]
        for name, reason in (("../out", "outside"), ("json", "would hide"), ("flow", "exists")):
            given = {"name": name, "pattern": "blank", "runtime": "stepgraph"}
            assert reason in page(Act("new_graph", fields=given)).error
        path.write_text(f"{CHAINED}def (")
        update = page(Act("select", "first"))
        assert "Line 25 does not parse" in update.regions["checks"]
        assert update.editors["file"].text.endswith("def (")
        assert "graph" not in update.regions, "The last picture stays."
        path.unlink()
        assert "Cannot read" in page(None).regions["checks"]
        path.write_text(CHAINED)
        made = page(Act("new_graph", fields=given | {"name": "fresh"}))
        assert (made.error, made.graph) == ("", "fresh")
        assert workspace.wait_loaded()[-1].state == "ready"


def test_the_page_guards_what_another_file_names_and_reads_labels_like_their_neighbours(tmp_path):
    (tmp_path / "ways.py").write_text(
        "from typing import Literal\ndef onward(state) -> Literal['second']: return 'second'\n"
    )
    routed = (
        '.add_conditional_edges("first", onward)'
        '.add_conditional_edges("second", lambda s: not s, {True: END}).compile'
    )
    source = CHAINED.replace("add_sequence([first, second])", "add_node(first).add_node(second)")
    path = File(tmp_path, "from ways import onward\n" + source.replace(".compile", routed)).path
    with Workspace(find_project(path), watch=False) as workspace:
        workspace.wait_loaded()
        page = Handler(Desk(workspace))
        page(Act("open"))
        page(Act("select", "second"))
        assert "in another file" in page(Act("rename", fields={"name": "x"})).error
        assert "not a number" in page(Act("settings", fields={"attempts": "inf"})).error
        page(Act("select_router", "0"))
        page(Act("route", fields={"label": "False", "target": "first"}))
    assert '{True: END, False: "first"}' in path.read_text()


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    file = File(tmp_path, CHAINED)
    monkeypatch.setattr(os, "access", lambda *_: False)  # A mode would not stop the superuser.
    with pytest.raises(UsageError, match="is read-only"):
        file.do(nodes.add_node, "x")
    assert file.path.read_text() == CHAINED

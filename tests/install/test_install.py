"""The package as users get it. Its dependencies are borrowed from this environment, for speed."""

import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.commands import stepgraph

CHECKOUT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if shutil.which("git") is None or not (CHECKOUT / ".git").exists():
        pytest.skip("It needs git and a clone.")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_a_sample_outside_the_checkout(tmp_path, source):
    home = tmp_path / "env"
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    python, packages = Path(paths["scripts"], Path(sys.executable).name), Path(paths["purelib"])
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source(tmp_path))
    # Folders named in a .pth file do not have their own read, so the checkout stays out of reach.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    studio = CHECKOUT / "studio"
    for folder in ("lessons/packaged", "web/static", "web/templates") if source is wheel else ():
        files = (studio / "stepgraph_studio" / folder).glob("*.*")
        assert [f.name for f in files if not (packages / f.relative_to(studio)).is_file()] == []
    assert len(list(packages.glob("stepgraph_studio/lessons/packaged/*.md"))) == 11

    sample = packages / "stepgraph_studio" / "sample_graphs" / "refund.py"
    given = json.dumps({"order_id": "A-1001", "message": "It arrived broken."})
    command = [Path(paths["scripts"], "stepgraph"), "run", sample, "--input", given]
    data = {"XDG_DATA_HOME": str(tmp_path / "data")}
    place = [] if sys.platform == "linux" else ["--db", tmp_path / "samples.db"]
    outcome = json.loads(run(*command, *place, cwd=tmp_path, env=os.environ | data))
    assert (outcome["status"], outcome["next"]) == ("paused", ["send_email"])
    assert list(tmp_path.rglob("samples.db"))
    assert not list(packages.rglob(".stepgraph"))


def test_a_sample_is_run_edited_and_resumed_on_the_oldest_langgraph(tmp_path):
    old = tmp_path / "old"  # Inside the project, whose own files these must not be taken for.
    wanted = ["langgraph==1.0.0", "langgraph-prebuilt==1.0.1"]
    run(sys.executable, "-m", "pip", "install", "--no-compile", "--target", old, *wanted)
    env = os.environ | {"PYTHONPATH": str(old)}
    assert "Overwrite" not in run(
        sys.executable, "-c", "import langgraph.types as t; print(dir(t))", env=env
    )
    shutil.copy(CHECKOUT / "sample_graphs" / "langgraph_project" / "refund.py", tmp_path)

    def refund(verb, *arguments):
        done = stepgraph(tmp_path, verb, "refund.py", "--thread", "t", *arguments, env=env)
        return json.loads(done.stdout)

    given = json.dumps({"order_id": "A-1001", "message": "It arrived broken."})
    assert refund("run", "--input", given)["next"] == ["send_email"]
    outcome = refund("resume", "--set", '{"draft": "Sorry."}')
    assert (outcome["status"], outcome["values"]["draft"]) == ("finished", "Sorry.")

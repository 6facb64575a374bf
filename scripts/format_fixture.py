"""Adds a record of the current format to tests/formats. Run it once for each new format.

`python -m scripts.format_fixture FOLDER` works in a new FOLDER, whose path the record keeps.
"""

import contextlib
import shutil
import subprocess
import sys
from pathlib import Path

from stepgraph.record.decisions import Decision, Decisions
from stepgraph.record.migrations import MIGRATIONS
from stepgraph.record.notes import write_note
from stepgraph.record.store import Record

FORMATS = Path(__file__).parents[1] / "tests" / "formats"


def fill(folder: Path, runtime: str) -> None:
    """A thread that finished, and then forked to wait at a question inside a subgraph."""

    def command(verb: str, *options: str) -> None:
        line = [sys.executable, "-m", "stepgraph_studio", verb, f"parcel.py:on_{runtime}"]
        line += ["--thread", runtime, "--db", "runs.db", *options]
        subprocess.run(line, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    command("run", "--input", '{"items": ["cup", "jug"]}')
    command("resume", "--answer", '"van"')
    with contextlib.closing(Record(folder / "runs.db")) as record:
        history = record.history(runtime)
        packed = next(c for c in history.checkpoints() if [d.node for d in c.due] == ["weigh"])
        write_note(record, runtime, packed.n, "Packed.")
        origin = history.thread.checkpoint_id(packed.n)
        where = ("Desk", f"parcel:on_{runtime}", runtime, origin, "item", "Choose", "", "replied")
        decision = Decision(0, 1.8e9, *where, "Nearest.", "{}", "[]", '"van"', "finished")
        Decisions(record.db).add_concluded(decision, 1.8e9)
    command("resume", "--from", origin, "--set", '{"items": ["cup"]}')


def main(place: str) -> None:
    (folder := Path(place)).mkdir()
    shutil.copy(FORMATS / "parcel.py", folder)
    for runtime in ("stepgraph", "langgraph"):
        fill(folder, runtime)
    with contextlib.closing(Record(folder / "runs.db")) as record:
        record.db.rows("vacuum into ?", str(FORMATS / f"format-{len(MIGRATIONS)}.db"))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])

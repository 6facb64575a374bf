"""A record of every format opens whole and goes on. `scripts/format_fixture.py` made each."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

from stepgraph import SqliteStore
from stepgraph.record.decisions import Decisions
from stepgraph.record.migrations import MIGRATIONS
from stepgraph.record.notes import read_notes
from stepgraph.record.store import Record
from tests.commands import stepgraph

HERE = Path(__file__).parent
LABEL = {"price": "4.50", "sent": "2027-01-04T09:00:00+00:00", "size": [30, 20]}
PACKED = ["cup in paper, " * 12, "jug in paper, " * 12]


@pytest.mark.parametrize("runtime", ["stepgraph", "langgraph"])
@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_stored_record_opens_whole_and_resumes(tmp_path, version, runtime):
    shutil.copy(HERE / "parcel.py", tmp_path)
    file = shutil.copy(HERE / f"format-{version}.db", tmp_path / "runs.db")
    with contextlib.closing(Record(file)) as record:
        history = record.history(runtime)
        states = [history.values(row, inert=True) for row in history.checkpoints() if not row.ns]
        assert [state["items"] for state in states if state.get("carrier") == "van"] == [
            ["cup", "jug"]
        ]
        [(_, question)] = history.moment().questions()
        assert history.inert(question.value) == "Who carries (30, 20)?"
        assert list(read_notes(record, runtime).values()) == ["Packed."]
        [decision] = [row for row in Decisions(record.db).every() if row.thread == runtime]
        assert (decision.reviewer, decision.sent, decision.outcome) == ("Desk", '"van"', "finished")
        assert "def weigh" in str(record.shape(history.runs()[0].shape))
        assert SqliteStore(file).get(("parcels",), "last").value == {"items": ["cup"]}

    place = ["--thread", runtime, "--db", file]
    done = stepgraph(tmp_path, "resume", f"parcel.py:on_{runtime}", "--answer", '"bike"', *place)
    outcome = json.loads(done.stdout)
    expected = {"items": ["cup"], "label": LABEL, "packed": PACKED, "carrier": "bike"}
    assert (outcome["status"], outcome["values"]) == ("finished", expected)

"""The engine behind the debugger's interface."""

from typing import Any

from pydantic import BaseModel, field_validator

from stepgraph.runtime.interface import Request
from stepgraph.runtime.runner import EngineRunner
from tests.engine.graphs import ask, line


def test_a_preview_needs_no_claim_and_stores_nothing(saver):
    runner = EngineRunner(line(gate=ask("?")), saver.record, name="graph")
    runner.start(Request(thread="t"), {"box": 1})
    last = saver.record.thread("t").last
    with saver.record.claim("t"):
        edited = runner.edit(Request(thread="t"), {"box": "x" * 1000}, preview=True)
    assert (edited.checkpoint, list(edited.next)) == (None, ["gate"])
    assert saver.record.thread("t").last == last


class Tagged(BaseModel):
    tags: list[str]
    count: int

    @field_validator("tags", mode="before")
    @classmethod
    def split(cls, tags):
        return tags.split(",") if isinstance(tags, str) else tags


def test_a_key_that_the_state_converts_takes_any_type(saver):
    runner = EngineRunner(line(Tagged, a=lambda state: None), saver.record, name="graph")
    assert runner.state_types() == {"tags": Any, "count": int}

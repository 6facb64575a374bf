"""The decision log, and the errands that say which decisions have yet to be carried out.

A decision and its outcome are each written once, and belong to no thread's rows, so they outlive
the thread. An errand is stored with its decision and removed with its outcome, in one transaction
each. A waiting item has at most one.
"""

import time
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from stepgraph.record.database import Database
from stepgraph.record.queue import Queue, word_tests

type Outcome = Literal["", "finished", "waiting", "failed", "stopped", "refused", "overtaken"]
"""What became of the run. After the last two, the decision had no effect."""


class Plan(Struct, omit_defaults=True):
    """What to do to a thread: answer a question, end the run, or else edit and go on."""

    salt: str
    checkpoint: int
    nodes: list[str]
    question: str = ""
    answer: str = ""
    """As JSON, like each of `edits`."""
    like: bytes = b""
    """An encoded value whose types the answer's parts take."""
    edits: dict[str, str] = {}
    end: bool = False


class Errand(Struct):
    decision: int
    thread: str
    item: str
    plan: Plan
    begun: int
    """The thread's last row when the plan was found to hold under its claim, or 0."""


class Decision(Struct):
    id: int
    decided: float
    reviewer: str
    graph: str
    thread: str
    checkpoint: str
    item: str
    title: str
    gist: str
    verdict: str
    reason: str
    shown: str
    """As JSON, like `changes` and `sent`."""
    changes: str
    sent: str
    outcome: Outcome = ""
    detail: str = ""


_COLUMNS = Decision.__struct_fields__[1:-2]
_INSERT = f"""insert into sg_decisions ({", ".join(_COLUMNS)}, words)
values ({"?, " * len(_COLUMNS)}?) returning id"""
_SELECT = f"""select id, {", ".join(_COLUMNS)}, coalesce(outcome, ''), coalesce(detail, '')
from sg_decisions left join sg_outcomes on decision = id"""
_SEARCHED = "words || ' ' || lower(coalesce(outcome || ' ' || detail, ''))"
_NEWEST = 2**62
_PAGE = 500


class Decisions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, decision: Decision, plan: Plan) -> int:
        with self._db:
            number = self._log(decision)
            errand = (number, decision.thread, decision.item, msgspec.msgpack.encode(plan))
            self._db.send("insert into sg_errands values (?, ?, ?, ?, 0)", [errand])
        return number

    def add_concluded(self, decision: Decision, when: float) -> None:
        """Adds a decision from another record, with the outcome that it had there."""
        with self._db:
            row = (self._log(decision), when, decision.outcome, decision.detail)
            self._db.send("insert into sg_outcomes values (?, ?, ?, ?)", [row])

    def _log(self, decision: Decision) -> int:
        fields = msgspec.structs.astuple(decision)[1:-2]
        words = " ".join(field for field in fields if isinstance(field, str)).casefold()
        return int(self._db.rows(_INSERT, *fields, words)[0][0])

    def get(self, number: int) -> Decision | None:
        return next(iter(self._select("id = ?", [number], 1)), None)

    def latest_on(self, item: str) -> Decision | None:
        return next(iter(self._select("item = ?", [item], 1)), None)

    def search(self, text: str = "", *, before: int = _NEWEST, limit: int = 50) -> list[Decision]:
        """Newest first, those that hold every word of `text`."""
        tests, words = word_tests(_SEARCHED, text)
        return self._select(" and ".join(["id < ?", *tests]), [before, *words], limit)

    def every(self, text: str = "") -> Iterator[Decision]:
        before = _NEWEST
        while page := self.search(text, before=before, limit=_PAGE):
            yield from page
            before = page[-1].id

    def errands(self, thread: str) -> list[Errand]:
        sql = "select decision, item, plan, begun from sg_errands where thread = ? order by 1"
        return [
            Errand(number, thread, item, msgspec.msgpack.decode(plan, type=Plan), begun)
            for number, item, plan, begun in self._db.rows(sql, thread)
        ]

    def threads_with_errands(self) -> list[str]:
        sql = "select thread from sg_errands group by thread order by min(decision)"
        return [thread for (thread,) in self._db.rows(sql)]

    def begin(self, errands: list[Errand], last_row: int) -> None:
        with self._db:
            rows = [(last_row, errand.decision) for errand in errands]
            self._db.send("update sg_errands set begun = ? where decision = ?", rows)

    def conclude(self, errand: Errand, outcome: Outcome, detail: str) -> None:
        """The first outcome stands. If the item still waits, it comes back to the queue."""
        with self._db:
            if self._db.change("delete from sg_errands where decision = ?", [(errand.decision,)]):
                row = (errand.decision, time.time(), outcome, detail)
                self._db.send("insert into sg_outcomes values (?, ?, ?, ?)", [row])
                Queue(self._db).withdraw(errand.thread, errand.item)

    def stop(self, thread: str) -> None:
        """Concludes the errands that had begun, so that nobody takes their run up again."""
        for errand in self.errands(thread):
            if errand.begun:
                self.conclude(errand, "stopped", "A developer stopped the run.")

    def _select(self, test: str, parameters: list[int | str], limit: int) -> list[Decision]:
        sql = f"{_SELECT} where {test} order by id desc limit ?"
        return [Decision(*row) for row in self._db.rows(sql, *parameters, limit)]

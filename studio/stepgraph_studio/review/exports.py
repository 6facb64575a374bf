"""The decision log as CSV and as JSON, newest first, made a piece at a time."""

import csv
import datetime
import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from stepgraph.record.decisions import Decision
from stepgraph_studio.analysis import plain
from stepgraph_studio.review import wording

_COLUMNS = (
    *("id", "when", "who", "decision", "title", "reason", "changes", "shown", "sent"),
    *("outcome", "detail", "graph", "thread", "checkpoint"),
)


def moment(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat(timespec="seconds")


def entry(decision: Decision) -> dict[str, Any]:
    d = decision
    stored = (json.loads(d.changes), json.loads(d.shown), json.loads(d.sent or "null"))
    head = (d.id, moment(d.decided), d.reviewer, d.verdict, d.title, d.reason)
    tail = (d.outcome or "pending", d.detail, d.graph, d.thread, d.checkpoint)
    return dict(zip(_COLUMNS, (*head, *stored, *tail), strict=True))


def as_json(decisions: Iterable[Decision]) -> Iterator[str]:
    yield "["
    for number, decision in enumerate(decisions):
        yield f"{',' if number else ''}\n{plain.to_text(entry(decision))}"
    yield "\n]\n"


def as_csv(decisions: Iterable[Decision]) -> Iterator[str]:
    yield "\ufeff" + _line(_COLUMNS)  # Without the mark, Excel does not read it as UTF-8.
    for decision in decisions:
        cells = entry(decision)
        cells["changes"] = "\n".join(
            f"{edit['field']}: {_flat(edit['before'])} → {_flat(edit['after'])}"
            for edit in cells["changes"]
        )
        parts = cells["shown"]["parts"]
        cells["shown"] = "\n".join(
            filter(
                None,
                (_flat(part[key], "\n") for part in parts for key in ("description", "details")),
            )
        )
        cells["sent"] = decision.sent
        yield _line([decision.id, *(_as_text(str(cell)) for cell in list(cells.values())[1:])])


FORMATS: dict[str, Callable[[Iterable[Decision]], Iterator[str]]] = {"csv": as_csv, "json": as_json}


def _flat(value: Any, separator: str = ", ") -> str:
    if isinstance(value, dict):
        return separator.join(f"{wording.label(key)}: {_flat(part)}" for key, part in value.items())
    return separator.join(map(_flat, value)) if isinstance(value, list) else value or ""


def _as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula, or rounding it."""
    start = cell.lstrip()[:1]
    is_risky = (
        (start and start in "=+-@＝＋－＠") or cell.startswith(("\t", "\r")) or cell.isdigit()
    )
    return f"'{cell}" if is_risky else cell


def _line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()

"""A thread's state in a few words."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from stepgraph_studio.analysis.standing import Pending
from stepgraph_studio.web.views.templates import node_name

Tone = Literal["idle", "running", "paused", "finished", "failed"]


@dataclass(slots=True, frozen=True)
class Status:
    tone: Tone
    text: str


def at_rest(pending: list[Pending], *, lead: str = "paused") -> Status:
    """Of a branch on which nothing is running."""
    if failed := [item.key for item in pending if item.status == "failed"]:
        return Status("failed", f"failed in {names(failed)}")
    if stopped := [item.key for item in pending if item.status == "stopped"]:
        return Status("paused", f"stopped in {names(stopped)}")
    if asking := [item.key for item in pending if item.questions]:
        return Status("paused", f"{names(asking)} waits for an answer")
    if due := [item.key for item in pending if item.status != "done"]:
        return Status("paused", f"{lead} before {names(due)}")
    if pending:
        return Status("paused", f"{lead} after {names(item.key for item in pending)}")
    return Status("finished", "finished")


def names(keys: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(keys))
    more = f" and {len(distinct) - 2} more" if len(distinct) > 2 else ""
    return ", ".join(map(node_name, distinct[:2])) + more

"""The debugger's dialogs. Each is drawn once; only its `note` changes while it is open."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stepgraph_studio.web.debugger.answers import AnswerForm


@dataclass(slots=True, kw_only=True)
class Dialog:
    html: str
    checkpoint: int
    """Where it acts, whatever the timeline does meanwhile."""
    note: str = ""

    def refresh(self) -> None:
        """Takes in what has been answered in the background."""

    def close(self) -> None:
        """Ends what it had started."""


@dataclass(slots=True, kw_only=True)
class AnswerDialog(Dialog):
    form: AnswerForm
    typed: Mapping[str, str] = field(default_factory=dict)
    """What its fields were drawn with."""

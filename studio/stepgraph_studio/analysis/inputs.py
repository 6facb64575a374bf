"""The inputs that threads were started with."""

from typing import Any

from stepgraph.record.history import History
from stepgraph.record.models import ROOT_KEY
from stepgraph_studio.analysis.plain import to_plain, to_text
from stepgraph_studio.analysis.values import as_message

_GIST = 60


def inputs_of(history: History) -> list[Any]:
    """Each run's input as plain data, oldest first."""
    inputs = (
        {write.key: to_plain(history.inert(write.value)) for write in run.input}
        for run in history.runs()
        if run.kind == "start" and run.input
    )
    return [given.get(ROOT_KEY, given) for given in inputs]


def gist(value: Any) -> str:
    """A few words that tell one input from another."""
    text = " ".join(_words(value).split())
    return text if len(text) <= _GIST else f"{text[: _GIST - 1]}…"


def _words(value: Any) -> str:
    if message := as_message(value):
        return message.text[: 2 * _GIST]
    if isinstance(value, dict | list):
        parts = list(value.values() if isinstance(value, dict) else value)[:6]
        return ", ".join(filter(None, map(_words, parts)))
    return value[: 2 * _GIST] if isinstance(value, str) else to_text(value)

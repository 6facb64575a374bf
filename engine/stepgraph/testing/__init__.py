"""Replaying a recorded run in a test, on either runtime. `stepgraph export` writes such tests."""

from stepgraph.graph.commands import Overwrite, Send
from stepgraph.record.codec import decode
from stepgraph.testing.loading import load, make
from stepgraph.testing.player import Replayed, replay
from stepgraph.testing.steps import Edit, Input, Node, Subgraph

__all__ = [
    "Edit",
    "Input",
    "Node",
    "Overwrite",
    "Replayed",
    "Send",
    "Subgraph",
    "decode",
    "load",
    "make",
    "replay",
]

"""The debugger as a Streamlit element."""

import functools
from dataclasses import dataclass
from typing import Any

import streamlit as st

from stepgraph_studio.web import assets
from stepgraph_studio.web.debugger import socket


@dataclass(slots=True)
class Location:
    """Where a debugger stands. Keep it in the session state, where the debugger updates it."""

    graph: str = ""
    thread: str = ""
    checkpoint: str = ""
    visit: int = 0

    def go(self, graph: str, thread: str = "", checkpoint: str = "") -> None:
        """Sends the debugger somewhere. With no thread, it is ready to start a new one."""
        self.graph, self.thread, self.checkpoint = graph, thread, checkpoint
        self.visit += 1


def debugger(location: Location, *, key: str, height: str) -> None:
    """`height` is in CSS. The address bar holds a link to what is on screen.

    Stepping and scrubbing cause no rerun. One follows when the thread or its status changes.
    """

    def moved() -> None:
        place = st.session_state.get(key, {}).get("place")  # It goes when the reader leaves.
        if place and place["visit"] == location.visit:  # An older one would undo `go`.
            location.graph, location.thread = place["graph"], place["thread"]
            location.checkpoint = ""

    place = {"graph": location.graph, "thread": location.thread, "checkpoint": location.checkpoint}
    data = {"place": place, "visit": location.visit, "height": height, "reports": True}
    _component()(key=key, data=data | {"socket": socket.PATH}, on_place_change=moved)


@functools.cache
def _component() -> Any:
    return st.components.v2.component(
        "stepgraph_debugger",
        html=assets.debugger_html(),
        css=assets.debugger_css(),
        js=assets.live_js(),
    )

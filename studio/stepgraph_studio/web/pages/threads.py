"""The list of a graph's threads: search, filter, open, rename and delete.

Users' text goes only through `st.text` and input values, since labels are read as Markdown.
"""

import functools
import time
from typing import Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from stepgraph.errors import StepgraphError
from stepgraph.record.models import Status, Thread
from stepgraph_studio.analysis.inputs import gist, inputs_of
from stepgraph_studio.web.pages.component import Location
from stepgraph_studio.web.pages.widgets import page_start, pager, showing_errors
from stepgraph_studio.workspace import Workspace

_PAGE = 8
_COLOURS: dict[Status, Literal["blue", "orange", "green", "red"]] = {
    "running": "blue",
    "paused": "orange",
    "finished": "green",
    "failed": "red",
}


def name(workspace: Workspace, thread: Thread) -> str:
    return thread.title or _first_input(workspace, thread.id, thread.salt) or "Untitled"


@functools.lru_cache(maxsize=1024)
def _first_input(workspace: Workspace, thread_id: str, salt: str) -> str:
    """The salt tells a thread from a deleted one that had the same id."""
    try:
        return next(map(gist, inputs_of(workspace.record.history(thread_id))), "")
    except StepgraphError:
        return ""  # Opening the thread says what is wrong with it.


def button(workspace: Workspace, location: Location, graph: str, bar: DeltaGenerator) -> None:
    """Opens the list, which stays open through the reruns that a running thread causes."""
    if bar.button("All threads") or st.session_state.get("listing_threads"):
        st.session_state.listing_threads = True
        _dialog(workspace, location, graph)


def _close() -> None:
    st.session_state.listing_threads = False


@st.dialog("Threads", width="large", on_dismiss=_close)
def _dialog(workspace: Workspace, location: Location, graph: str) -> None:
    with st.container(horizontal=True):
        search = st.text_input(
            "Search", placeholder="Search names and ids", label_visibility="collapsed"
        )
        status = st.segmented_control("Status", list(_COLOURS), label_visibility="collapsed")
    start = page_start("threads", (graph, search, status))
    found = workspace.threads(graph, status=status, search=search, limit=_PAGE + 1, offset=start)
    for thread in found[:_PAGE]:
        _row(workspace, location, graph, thread)
    if not found:
        st.info("No thread matches." if search or status else "Press Run to start a thread.")
    pager("threads", _PAGE, has_more=len(found) > _PAGE)


def _row(workspace: Workspace, location: Location, graph: str, thread: Thread) -> None:
    key = f"thread-{thread.key}"

    def rename() -> None:
        if (title := st.session_state.get(f"{key}-name")) is not None:
            workspace.rename(thread.id, title.strip())

    with st.container(horizontal=True, vertical_alignment="center", key=key):
        st.text_input(
            "Name",
            thread.title,
            placeholder=name(workspace, thread),
            key=f"{key}-name",
            on_change=rename,
            label_visibility="collapsed",
        )
        st.text(thread.id[:8], width=80)
        st.text(time.strftime("%d %b, %H:%M", time.localtime(thread.updated)), width=100)
        st.container(width=70).badge(thread.status, color=_COLOURS[thread.status])
        if st.button("Open", key=f"{key}-open"):
            location.go(graph, thread.id)
            _close()
            st.rerun()
        with st.popover("Delete"):
            st.write("This deletes the thread with all its branches, for good.")
            if st.button("Delete thread", key=f"{key}-delete", type="primary"):
                with showing_errors():
                    workspace.delete(thread.id)
                    st.rerun()

"""The Debug page: pickers for the graph and the thread, above the debugger."""

from collections.abc import Callable

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from stepgraph_studio.web.pages import threads
from stepgraph_studio.web.pages.component import Location, debugger
from stepgraph_studio.workspace import Workspace

_RECENT = 30
_KEYS = 16
_STATES = {"failed": " (cannot load)", "recorded": " (no code)"}


def show(workspace: Workspace, bar: DeltaGenerator) -> None:
    if "location" not in st.session_state:
        link = st.query_params.to_dict()
        st.session_state.location = Location(
            link.get("graph", ""), link.get("thread", ""), link.get("checkpoint", "")
        )
    location: Location = st.session_state.location
    debugger(location, key="debugger", height="calc(100dvh - 62px)")

    graphs = {info.id: info.id + _STATES.get(info.state, "") for info in workspace.graphs()}
    if not graphs:
        return
    graph = location.graph if location.graph in graphs else next(iter(graphs))
    with bar:
        _picker("Graph", graphs, graph, 210, location.go)
        names = _recent(workspace, graph, location.thread)
        _picker("Thread", names, location.thread, 400, lambda thread: location.go(graph, thread))
        st.button("New thread", on_click=location.go, args=(graph,))
    threads.button(workspace, location, graph, bar)


def _recent(workspace: Workspace, graph: str, current: str) -> dict[str, str]:
    recent = workspace.threads(graph, limit=_RECENT)
    if all(thread.id != current for thread in recent) and (old := workspace.record.thread(current)):
        recent.append(old)
    return {
        thread.id: f"{threads.name(workspace, thread)} · {thread.status} · {thread.id[:8]}"
        for thread in recent
    }


def _key(label: str, shown: object) -> str:
    """Another key whenever the debugger has moved, so that the box starts afresh.

    Streamlit never forgets a key's options, so a few keys take turns.
    """
    before, turn = st.session_state.get(label, (shown, 0))
    turn = turn if shown == before else (turn + 1) % _KEYS
    st.session_state[label] = shown, turn
    return f"{label}-{turn}"


def _picker(
    label: str, names: dict[str, str], current: str, width: int, choose: Callable[[str], None]
) -> None:
    key = _key(label, (current, names.get(current)))

    def changed() -> None:
        # Between quick reruns, Streamlit may report a box that has gone, as it was or as empty.
        if (chosen := st.session_state.get(key)) and chosen != current:
            choose(chosen)

    st.selectbox(
        label,
        names,
        index=list(names).index(current) if current in names else None,
        format_func=names.__getitem__,
        key=key,
        on_change=changed,
        placeholder="Open an earlier thread" if names else "No threads yet",
        label_visibility="collapsed",
        width=width,
    )

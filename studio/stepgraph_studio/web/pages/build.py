"""The Build page: one component, which hands over to the Debug page for a run."""

import functools
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from stepgraph_studio.web import assets
from stepgraph_studio.web.building import socket
from stepgraph_studio.web.pages import debug
from stepgraph_studio.web.pages.component import Location
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.workspace import Workspace


def show(workspace: Workspace, bar: DeltaGenerator) -> None:
    """The two pages share a location, so each opens on the graph that the other showed."""
    location = st.session_state.setdefault("location", Location(st.query_params.get("graph", "")))
    data = {"graph": location.graph, "socket": socket.PATH, "height": "calc(100dvh - 62px)"}
    place = _component()(key="builder", data=data, on_place_change=lambda: None).get("place")
    if place and place["thread"] is not None:
        location.go(place["graph"], place["thread"])
        page = functools.partial(debug.show, workspace, bar)
        st.switch_page(st.Page(page, title="Debug", url_path="debug"))
    elif place and place["graph"] != location.graph:
        location.go(place["graph"])


@functools.cache
def _component() -> Any:
    scripts = (
        "dom.js",
        "graph.js",
        "line.js",
        "mount.js",
        "code_area.js",
        "editor.js",
        "sketch.js",
        "builder.js",
    )
    return st.components.v2.component(
        "stepgraph_builder",
        html=render("builder", "frame"),
        css=assets.debugger_css() + assets.read("code_area.css", "builder.css"),
        js=assets.read(*scripts),
    )

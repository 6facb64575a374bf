"""The Review page: the reviewer console, inside the studio."""

import functools
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from stepgraph_studio.web.console import files, routes
from stepgraph_studio.workspace import Workspace


def show(workspace: Workspace, bar: DeltaGenerator) -> None:
    _component()(key="review", data={"socket": routes.PATH, "height": "calc(100dvh - 62px)"})


@functools.cache
def _component() -> Any:
    return st.components.v2.component(
        "stepgraph_review", html=files.html(), css=files.css(), js=files.js()
    )

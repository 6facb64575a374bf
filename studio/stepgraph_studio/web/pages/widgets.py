"""Small pieces that several pages use."""

import contextlib
from collections.abc import Hashable, Iterator
from html import escape

import streamlit as st

from stepgraph.errors import StepgraphError


@contextlib.contextmanager
def showing_errors() -> Iterator[None]:
    """Shows a refusal as plain text. `st.error` would read the user's words in it as Markdown."""
    try:
        yield
    except StepgraphError as error:
        st.html(f'<p class="refusal" role="alert">{escape(str(error))}</p>')


def page_start(name: str, query: Hashable) -> int:
    """The offset of the page of a list that is in view. A new query starts at the top."""
    if st.session_state.get(f"{name}-query") != query:
        st.session_state.update({f"{name}-query": query, f"{name}-start": 0})
    start: int = st.session_state[f"{name}-start"]
    return start


def pager(name: str, size: int, *, has_more: bool) -> None:
    key = f"{name}-start"
    start = st.session_state[key]
    if start or has_more:
        with st.container(horizontal=True):
            for label, to, works in (("Previous", -size, start > 0), ("Next", size, has_more)):
                moved = {key: start + to}
                st.button(label, disabled=not works, on_click=st.session_state.update, args=[moved])

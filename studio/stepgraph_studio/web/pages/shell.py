"""What all pages share: the bar on top, and navigation. To add a page, list it in `PAGES`."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import quote

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from stepgraph_studio.web import assets
from stepgraph_studio.web.pages import build, debug, learn, review, store
from stepgraph_studio.web.pages.widgets import showing_errors
from stepgraph_studio.workspace import Workspace


class Page(NamedTuple):
    title: str
    show: Callable[[Workspace, DeltaGenerator], None]
    """Draws the page, and may put its own controls in the bar that it is given."""


PAGES = (
    Page("Debug", debug.show),
    Page("Review", review.show),
    Page("Build", build.show),
    Page("Learn", learn.show),
    Page("Store", store.show),
)


def script(workspace: Workspace, pages: Sequence[Page] = PAGES) -> Callable[[], None]:
    """The function that Streamlit runs for each visitor. The first page is the home page."""
    icon, style = assets.read("icon.svg"), assets.read("shell.css")
    style += f'.brand::before {{ background: url("data:image/svg+xml,{quote(icon)}"); }}'

    def run() -> None:
        st.set_page_config("Stepgraph", icon, layout="wide")
        st.html(f"<style>{style}</style>")
        bar = st.container(key="bar", horizontal=True, vertical_alignment="center", wrap=False)
        links = [
            st.Page(functools.partial(show, workspace, bar), title=title, url_path=title.lower())
            for title, show in pages
        ]
        current = st.navigation(links, position="hidden")
        bar.html('<span class="brand">Stepgraph</span>', width="content")
        for link in links:
            bar.page_link(link)
        bar.space("stretch")
        with showing_errors():
            current.run()

    return run

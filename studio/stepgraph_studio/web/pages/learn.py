"""The Learn page: the list of lessons, or one of them beside the debugger."""

import functools
from html import escape
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from stepgraph.errors import StepgraphError
from stepgraph_studio.lessons.format import read_lesson
from stepgraph_studio.lessons.library import Entry, find_lesson, find_lessons
from stepgraph_studio.web import assets
from stepgraph_studio.web.learning import socket
from stepgraph_studio.web.learning.prose import phrase
from stepgraph_studio.web.pages.widgets import showing_errors
from stepgraph_studio.workspace import Workspace

_COLUMNS = 4


def show(workspace: Workspace, bar: DeltaGenerator) -> None:
    entries = find_lessons(workspace.project)
    if chosen := st.query_params.get("lesson"):
        bar.button("All lessons", on_click=_open, args=("",))
        with showing_errors():
            _lesson(find_lesson(workspace.project, chosen), entries)
        return
    st.html(f"<style>{assets.read('lessons.css')}</style>")
    with st.container(key="lessons"):
        if own := [entry for entry in entries if entry.project]:
            _shelf("This project's lessons", "", own)
        about = "Each takes a few minutes, and runs a real graph in the debugger. None needs a key."
        _shelf("How graphs work", about, [entry for entry in entries if not entry.project])


def _open(lesson: str) -> None:
    st.query_params.from_dict({"lesson": lesson} if lesson else {})


def _shelf(heading: str, about: str, entries: list[Entry]) -> None:
    st.html(f'<h1 class="shelf">{heading}</h1><p class="about">{about}</p>')
    first = next((entry for entry in entries if not entry.is_done), None)
    for start in range(0, len(entries), _COLUMNS):
        row = zip(st.columns(_COLUMNS), entries[start:], strict=False)
        for number, (column, entry) in enumerate(row, start + 1):
            with column.container(
                key=f"lesson-{int(not entry.project)}-{number}", height="stretch"
            ):
                _tile(number, entry, is_next=entry is first)


def _tile(number: int, entry: Entry, *, is_next: bool) -> None:
    try:
        lesson = read_lesson(entry.file)
    except StepgraphError as error:
        st.html(f'<p class="refusal" role="alert">{escape(str(error))}</p>')
        return
    mark = '<b class="done" title="Done">✓</b>' if entry.is_done else f"<b>{number}</b>"
    title, summary = phrase(lesson.title), phrase(lesson.summary)
    st.html(f'<div class="tile">{mark}<h2>{title}</h2><p>{summary}</p></div>')
    st.button(
        f"{'Repeat' if entry.is_done else 'Start'} lesson {number}",
        key=f"open-{entry.id}",
        type="primary" if is_next else "secondary",
        on_click=_open,
        args=(entry.id,),
    )


def _lesson(entry: Entry, entries: list[Entry]) -> None:
    read_lesson(entry.file)  # So that a fault in it is shown here.
    later = (other for other in entries[entries.index(entry) + 1 :])
    following = next((other.id for other in later if other.project == entry.project), "")
    address = f"{socket.PATH}?{urlencode({'lesson': entry.id})}"
    place = {"checkpoint": st.query_params.get("card", "")}
    _component()(
        key=f"lesson-{entry.folder.name.replace('_', '-')}",
        data={"place": place, "visit": 0, "height": "calc(100dvh - 62px)", "socket": address},
        on_next_change=lambda: _open(following),
    )


@functools.cache
def _component() -> Any:
    return st.components.v2.component(
        "stepgraph_lesson",
        html=assets.debugger_html(),
        css=assets.debugger_css() + assets.read("code_area.css", "learn.css"),
        js=assets.live_js() + assets.read("code_area.js", "editor.js", "learn.js"),
    )

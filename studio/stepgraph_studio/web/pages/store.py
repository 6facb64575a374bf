"""The Store page: browse, search and edit the long-term store that a project's graphs share."""

import json
import time

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from stepgraph_studio.web.pages.widgets import page_start, pager, showing_errors
from stepgraph_studio.workspace import StoreItem, Workspace

_PAGE = 10
_PREVIEW = 300


def show(workspace: Workspace, bar: DeltaGenerator) -> None:
    with st.container(key="store"):
        namespaces = workspace.store.namespaces()
        prefixes = {path[:n] for path in namespaces for n in range(1, len(path) + 1)}
        with st.container(horizontal=True, vertical_alignment="bottom"):
            namespace = st.selectbox(
                "Namespace", sorted(prefixes), None, " / ".join, placeholder="All", width=300
            )
            text = st.text_input("Search", placeholder="Words in keys and values")
            st.button("Refresh")
            if st.button("Add item", type="primary"):
                _add(workspace, namespace or ())
        start = page_start("store", (namespace, text))
        items = workspace.store.search(namespace or (), text, limit=_PAGE + 1, offset=start)
        for item in items[:_PAGE]:
            _row(workspace, item)
        if not namespaces:
            st.info(
                "The long-term store is empty. It keeps what should outlast a thread: a node that "
                "takes a `store` parameter saves with `store.put(namespace, key, value)`."
            )
        elif not items:
            st.info("No item matches.")
        pager("store", _PAGE, has_more=len(items) > _PAGE)


def _title(item: StoreItem) -> str:
    return " / ".join((*item.namespace, item.key))


def _row(workspace: Workspace, item: StoreItem) -> None:
    key = json.dumps([item.namespace, item.key])
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(_title(item), width="stretch")
            st.caption(time.strftime("%d %b %Y, %H:%M", time.localtime(item.updated)), width=140)
            if st.button("Edit", key=f"edit-{key}"):
                _edit(workspace, item)
            with st.popover("Delete"):
                arguments = (item.namespace, item.key)
                st.button(
                    "Delete item", f"delete-{key}", on_click=workspace.store.delete, args=arguments
                )
        flat = " ".join(line.strip() for line in item.text.splitlines())
        st.code(flat[:_PREVIEW] + "…" * (len(flat) > _PREVIEW), "json", wrap_lines=True)


@st.dialog("Edit item", width="medium")
def _edit(workspace: Workspace, item: StoreItem) -> None:
    with st.form("edit", border=False):
        st.text(_title(item))
        value = st.text_area("Value, as JSON", item.text, height=280)
        if st.form_submit_button("Save", type="primary"):
            _save(workspace, item.namespace, item.key, value)


@st.dialog("Add item", width="medium")
def _add(workspace: Workspace, namespace: tuple[str, ...]) -> None:
    with st.form("add", border=False):
        path = st.text_input("Namespace path", "/".join(namespace), placeholder="users/42")
        key = st.text_input("Key", help="An item that has this key already is replaced.")
        value = st.text_area("Value, as JSON", "{}", height=200)
        if st.form_submit_button("Save", type="primary"):
            _save(workspace, tuple(part.strip() for part in path.split("/")), key, value)


def _save(workspace: Workspace, namespace: tuple[str, ...], key: str, value: str) -> None:
    with showing_errors():
        workspace.store.put(namespace, key, value)
        st.rerun()

"""The Export dialog, and the address from which the browser fetches the file that it made."""

import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from stepgraph.record.store import Record
from stepgraph_studio import exchange
from stepgraph_studio.exchange import Omit
from stepgraph_studio.web.debugger.actions import action, open_dialog
from stepgraph_studio.web.debugger.dialogs import Dialog
from stepgraph_studio.web.debugger.protocol import Act
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.web.player.page import as_html
from stepgraph_studio.web.views.templates import render

_PATH = "/stepgraph/exports/{ticket}"
_KEPT = 3
_files: dict[str, bytes] = {}
"""The last few exports, by ticket."""


class Format(NamedTuple):
    title: str
    about: str
    write: Callable[[Record, str, Omit], bytes]


FORMATS = {
    ".html": Format("Player", "One file that plays in a browser, offline", as_html),
    ".db": Format("Run", "For another studio to import and resume", exchange.as_db),
    ".json": Format("Data", "Every step and value, for scripts", exchange.as_json),
}


@dataclass(slots=True, kw_only=True)
class ExportDialog(Dialog):
    suffix: str
    drawn: Omit
    """What its boxes were drawn with. The page sends only those that have changed since."""

    def omit(self, typed: Mapping[str, str]) -> Omit:
        boxes = {f"omit.{key}": "on" for key in self.drawn.keys} | dict(typed)
        keys = (name[5:] for name, ticked in boxes.items() if ticked and name.startswith("omit."))
        return Omit(frozenset(keys), bool(typed.get("omit-source", self.drawn.source)))


@action
def export(session: Session, act: Act) -> None:
    _draw(session, ".html", Omit())


@action
def preview_export(session: Session, act: Act) -> None:
    if not isinstance(dialog := session.dialog, ExportDialog):
        return  # It was closed while the reader ticked.
    if act.value in FORMATS:
        _draw(session, act.value, dialog.omit(act.fields))
    else:
        dialog.note = _contents(session, dialog.suffix, dialog.omit(act.fields))


@action
def download(session: Session, act: Act) -> None:
    dialog = open_dialog(session, ExportDialog)
    omit, ticket = dialog.omit(act.fields), secrets.token_urlsafe(12)
    data = FORMATS[dialog.suffix].write(session.workspace.record, session.thread_id, omit)
    _files[ticket] = data
    for old in list(_files)[:-_KEPT]:
        _files.pop(old, None)
    name = re.sub(r"[^\w-]+", "-", f"{session.info.id}-{session.thread_id[:8]}") + dialog.suffix
    link = render("teaching", "download", _PATH.format(ticket=ticket), name, len(data))
    dialog.note = _contents(session, dialog.suffix, omit) + link


def _draw(session: Session, suffix: str, omit: Omit) -> None:
    keys = exchange.summarize(session.workspace.record, session.thread_id).keys
    html = render("teaching", "export_dialog", FORMATS, suffix, keys, omit)
    note = _contents(session, suffix, omit)
    session.dialog = ExportDialog(html=html, checkpoint=0, note=note, suffix=suffix, drawn=omit)


def _contents(session: Session, suffix: str, omit: Omit) -> str:
    summary = exchange.summarize(session.workspace.record, session.thread_id, omit)
    return render("teaching", "contents", summary, suffix)


def route() -> Route:
    def endpoint(request: Request) -> Response:
        if (data := _files.get(request.path_params["ticket"])) is None:
            return PlainTextResponse("This export is no longer kept. Export it again.", 404)
        headers = {"Content-Disposition": "attachment", "Cache-Control": "no-store"}
        return Response(data, headers=headers, media_type="application/octet-stream")

    return Route(_PATH, endpoint)

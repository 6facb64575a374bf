"""The file itself: the debugger's markup, styles and script, around a compressed reel."""

import base64
import contextlib
import gzip
import hashlib
import json
from urllib.parse import quote

import msgspec
from markupsafe import Markup

from stepgraph.record.store import Record
from stepgraph_studio.exchange import Omit, copy_of
from stepgraph_studio.web import assets
from stepgraph_studio.web.player.reel import film
from stepgraph_studio.web.views.templates import render


def as_html(record: Record, thread: str, omit: Omit) -> bytes:
    """Made from the redacted copy alone, so what was left out cannot reach it."""
    with contextlib.closing(copy_of(record, thread, omit)) as copy:
        about = copy.history(thread).thread
        reel = msgspec.to_builtins(film(copy, thread))
    # The standard library's JSON, as it takes the lone surrogates that text may hold.
    packed = gzip.compress(json.dumps(reel, separators=(",", ":")).encode(), mtime=0)
    script = assets.debugger_js() + assets.read("player.js")
    html = render(
        "player",
        "page",
        graph=about.graph,
        title=about.title,
        icon=quote(assets.read("icon.svg")),
        style=Markup(assets.debugger_css() + assets.read("player.css")),
        debugger=Markup(assets.debugger_html()),
        reel=base64.b64encode(packed).decode(),
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return html.encode(errors="xmlcharrefreplace")

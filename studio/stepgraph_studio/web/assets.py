"""The browser component's files. They are joined, not imported, so that one page can hold them."""

from importlib import resources

from stepgraph_studio.web.views.frames import PAGE_ROWS
from stepgraph_studio.web.views.tabs import TABS
from stepgraph_studio.web.views.templates import render


def read(*names: str) -> str:
    folder = resources.files("stepgraph_studio.web") / "static"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def debugger_html() -> str:
    return render("debugger", "frame", TABS.values(), PAGE_ROWS)


def debugger_css() -> str:
    return read("base.css", "layout.css", "graph.css", "panel.css", "why.css", "teaching.css")


def debugger_js() -> str:
    """Defines the class `Debugger`. Whoever mounts it supplies its messages."""
    core = read("dom.js", "frames.js", "graph.js", "steps.js", "events.js", "debugger.js")
    return core + read("presenting.js", "download.js")


def live_js() -> str:
    """The debugger with all that needs a server, as a Streamlit component."""
    return debugger_js() + read("why.js", "line.js", "mount.js", "component.js")
